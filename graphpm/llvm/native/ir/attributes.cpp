// What hangs on a value: its attributes and its metadata.
#include "handles.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/AttributeMask.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

namespace graphpm {
namespace {

/// Notes an edit to what hangs on `Owner`.
void edit(const ValueRef &Owner) {
  Function *F = isa<Function>(*Owner) ? cast<Function>(&*Owner) : homeOf(*Owner);
  if (!F || (isa<Function>(*Owner) && !Owner.S->Now.Reach.Functions.contains(F)))
    Owner.S->editModule("change another symbol");
  if (F)
    Owner.S->edit(*F);
}

struct Attributes {
  AttributeList list() const {
    auto *F = dyn_cast<Function>(&*Owner);
    return F ? F->getAttributes() : cast<CallBase>(*Owner).getAttributes();
  }

  void store(AttributeList List) const {
    if (List == list())
      return;
    edit(Owner);
    auto *F = dyn_cast<Function>(&*Owner);
    F ? F->setAttributes(List) : cast<CallBase>(*Owner).setAttributes(List);
  }

  static StringRef nameOf(Attribute A) {
    return A.isStringAttribute() ? A.getKindAsString()
                                 : Attribute::getNameFromAttrKind(A.getKindAsEnum());
  }

  Attribute find(StringRef Name) const {
    for (Attribute A : list().getAttributes(Index))
      if (nameOf(A) == Name)
        return A;
    return {};
  }

  std::string get(Text Name) const {
    Attribute A = find(Name);
    if (!A.isValid())
      throw nb::key_error(Name.c_str());
    if (A.isStringAttribute())
      return A.getValueAsString().str();
    return StringRef(A.getAsString()).drop_front(Name.size()).trim("() ").str();
  }

  void add(Text Given) const {
    LLVMContext &Context = Owner->getContext();
    AttributeSet Parsed = parseAttributes(Context, Given, Index == AttributeList::FunctionIndex);
    store(list().addAttributesAtIndex(Context, Index, AttrBuilder(Context, Parsed)));
  }

  void discard(Text Name) const {
    if (Attribute A = find(Name); A.isValid())
      store(list().removeAttributesAtIndex(Owner->getContext(), Index,
                                           AttributeMask().addAttribute(A)));
  }

  ValueRef Owner;
  unsigned Index;
};

/// A node cannot be watched as a value can, so this holds a value that holds the node.
struct MetadataRef {
  MetadataRef(const SessionPtr &S, MDNode *Node)
      : Holder(S, MetadataAsValue::get(Node->getContext(),
                                       MDTuple::get(Node->getContext(), {Node, nullptr}))) {}
  MDNode &get() const {
    return *cast<MDNode>(cast<MDNode>(cast<MetadataAsValue>(*Holder).getMetadata())->getOperand(0));
  }

  ValueRef Holder;
  std::string Kind; // Of the attachment that it was read from.
};

bool hasGap(const MDNode &Node, SmallPtrSetImpl<const MDNode *> &Seen) {
  return Seen.insert(&Node).second && any_of(Node.operands(), [&](const Metadata *Operand) {
           return !Operand || (isa<MDNode>(Operand) && hasGap(*cast<MDNode>(Operand), Seen));
         });
}

/// A loop's node has itself first, which is given as None, and then its hints.
MDNode *toLoopNode(MDNode &Given) {
  require(Given.getNumOperands() && !Given.getOperand(0), "'llvm.loop' must start with None");
  for (Metadata *Each : drop_begin(Given.operands())) {
    auto *Hint = dyn_cast_or_null<MDNode>(Each);
    if (isa_and_nonnull<DILocation>(Hint))
      continue;
    auto *Name =
        Hint && Hint->getNumOperands() ? dyn_cast_or_null<MDString>(Hint->getOperand(0)) : nullptr;
    require(Name, "a loop's hint is a tuple that starts with its name");
    StringRef Own = Name->getString(), Last = Own.rsplit('.').second;
    bool HasNumber = Hint->getNumOperands() == 2 && Hint->getOperand(1) &&
                     mdconst::hasa<ConstantInt>(Hint->getOperand(1));
    bool NeedsNumber = is_contained({"count", "width", "initiationinterval"}, Last) ||
                       (Last == "enable" && !Own.starts_with("llvm.loop.unroll"));
    require(HasNumber || (!NeedsNumber && Hint->getNumOperands() == 1),
            "the hint '" + Own + "' takes " +
                (NeedsNumber ? "one integer" : "at most one integer"));
  }
  MDNode *Own = MDNode::getDistinct(Given.getContext(), SmallVector<Metadata *>(Given.operands()));
  Own->replaceOperandWith(0, Own);
  return Own;
}

/// LLVM trusts the shape of its own kinds of metadata, beyond what its verifier checks.
MDNode *fitFor(Text Kind, const SessionPtr &S, nb::handle Given) {
  constexpr StringLiteral Own[] = {
#define LLVM_FIXED_MD_KIND(Id, Name, Number) Name,
#include "llvm/IR/FixedMetadataKinds.def"
  };
  constexpr StringLiteral Verified[] = {
      "align",          "alias.scope", "annotation", "dereferenceable", "fpmath",
      "invariant.load", "noalias",     "nonnull",    "nontemporal",     "nosanitize",
      "noundef",        "prof",        "range",      "unpredictable"};
  MDNode *Node = toNode(S, Given);
  MetadataRef *Copied;
  if (!is_contained(Own, Kind) || (nb::try_cast(Given, Copied) && Copied->Kind == Kind))
    return Node;
  if (Kind == "llvm.loop")
    return toLoopNode(*Node);
  SmallPtrSet<const MDNode *, 8> Seen;
  require(is_contained(Verified, Kind),
          "'" + Kind + "' can only be copied from another '" + Kind + "'");
  require(!hasGap(*Node, Seen), "'" + Kind + "' cannot hold None");
  return Node;
}

Metadata *toMetadata(const SessionPtr &S, nb::handle Given, unsigned Depth) {
  LLVMContext &Context = (S->requireOpen(), S->M.getContext());
  require(Depth < 100, "this metadata nests too deeply");
  if (Given.is_none())
    return nullptr;
  if (std::string Characters; nb::try_cast(Given, Characters))
    return MDString::get(Context, Characters);
  if (MetadataRef *Known; nb::try_cast(Given, Known)) {
    require(Known->Holder.S == S, "this metadata belongs to another module");
    return &Known->get();
  }
  if (!nb::isinstance<nb::tuple>(Given) && !nb::isinstance<nb::list>(Given))
    return ConstantAsMetadata::get(toConstant(
        S, Given, nb::isinstance<nb::int_>(Given) ? Type::getInt32Ty(Context) : nullptr));
  SmallVector<Metadata *> Items;
  for (nb::handle Item : Given)
    Items.push_back(toMetadata(S, Item, Depth + 1));
  return MDTuple::get(Context, Items);
}

struct Attachments {
  SmallVector<std::pair<unsigned, MDNode *>> all() const {
    SmallVector<std::pair<unsigned, MDNode *>> All;
    if (auto *I = dyn_cast<Instruction>(&*Owner)) {
      I->getAllMetadata(All);
      return All;
    }
    if (!Owner.S->Now.Reach.Functions.contains(dyn_cast<Function>(&*Owner)))
      Owner.S->readModule("another symbol's metadata");
    cast<GlobalObject>(*Owner).getAllMetadata(All);
    return All;
  }

  nb::dict byName() const {
    SmallVector<StringRef> Names;
    Owner->getContext().getMDKindNames(Names);
    nb::dict Found;
    for (auto [Kind, Node] : all()) {
      nb::object Handle = wrap(Owner.S, Node);
      Found[nb::cast(nb::cast<MetadataRef &>(Handle).Kind = Names[Kind].str())] = Handle;
    }
    return Found;
  }

  void set(Text Kind, MDNode *Node) const {
    auto *I = dyn_cast<Instruction>(&*Owner);
    require(!Kind.empty() && Kind != "DIAssignID", "'" + Kind + "' cannot be set");
    require(Kind != "dbg" || !Node || (I && isa<DILocation>(Node)),
            "'dbg' takes only another instruction's 'dbg'");
    edit(Owner);
    I ? I->setMetadata(Kind, Node) : cast<GlobalObject>(*Owner).setMetadata(Kind, Node);
  }

  ValueRef Owner;
};

std::string metadataText(const MetadataRef &Self) {
  std::string Out;
  raw_string_ostream OS(Out);
  Self.get().print(OS, &Self.Holder.S->M);
  return StringRef(Out).split(" = ").second.str();
}

} // namespace

AttributeSet parseAttributes(LLVMContext &Context, Text Given, bool ForFunction) {
  if (Given.empty())
    return {};
  // The parser insists on a context that keeps names, and that of a link does not.
  bool Discards = Context.shouldDiscardValueNames();
  Context.setDiscardValueNames(false);
  SMDiagnostic Problem;
  auto Sample = parseAssemblyString(ForFunction ? "declare void @f() " + Given
                                                : "declare void @f(ptr " + Given + ")",
                                    Problem, Context);
  Context.setDiscardValueNames(Discards);
  require(bool(Sample), "'" + Given + "' is not an attribute of a " +
                            (ForFunction ? "function" : "value") +
                            "; set one that LLVM does not know with attributes[key] = value");
  AttributeList List = Sample->getFunction("f")->getAttributes();
  return ForFunction ? List.getFnAttrs() : List.getParamAttrs(0);
}

nb::object wrap(const SessionPtr &S, Metadata *MD) {
  if (auto *Characters = dyn_cast_or_null<MDString>(MD))
    return nb::cast(Characters->getString().str());
  if (auto *Wrapped = dyn_cast_or_null<ValueAsMetadata>(MD))
    return wrap(S, Wrapped->getValue());
  return isa_and_nonnull<MDNode>(MD) ? nb::cast(MetadataRef(S, cast<MDNode>(MD))) : nb::none();
}

MDNode *toNode(const SessionPtr &S, nb::handle Given) {
  auto *Node = dyn_cast_or_null<MDNode>(toMetadata(S, Given, 0));
  require(Node, "expected a metadata node, or a tuple that makes one");
  return Node;
}

nb::object attributesOf(const ValueRef &Owner, std::optional<unsigned> Index) {
  return nb::cast(
      Attributes{ValueRef(Owner.S, &*Owner), Index.value_or(AttributeList::FunctionIndex)});
}

nb::object metadataOf(const ValueRef &Owner) {
  return nb::cast(Attachments{ValueRef(Owner.S, &*Owner)});
}

void bindAttributes(nb::module_ &Py) {
  using Set = const Attributes &;
  auto Printed = [](Set All) { return All.list().getAsString(All.Index); };
  refusingPickle(nb::class_<Attributes>(Py, "Attributes"))
      .def("__contains__", [](Set All, Text Name) { return All.find(Name).isValid(); })
      .def("__len__",
           [](Set All) { return All.list().getAttributes(All.Index).getNumAttributes(); })
      .def("__iter__",
           [](Set All) {
             nb::list Names;
             for (Attribute A : All.list().getAttributes(All.Index))
               Names.append(Attributes::nameOf(A).str());
             return nb::iter(Names);
           })
      .def("__getitem__", &Attributes::get)
      .def("__setitem__",
           [](Set All, Text Key, Text Value) {
             require(!Key.empty() && !Attribute::isExistingAttribute(Key),
                     "add LLVM's own attributes with add()");
             All.store(
                 All.list().addAttributeAtIndex(All.Owner->getContext(), All.Index, Key, Value));
           })
      .def("add", &Attributes::add, "text"_a)
      .def("discard", &Attributes::discard, "name"_a)
      .def("__str__", Printed)
      .def("__repr__", [=](Set All) { return "<Attributes " + Printed(All) + ">"; });

  using Node = const MetadataRef &;
  refusingPickle(nb::class_<MetadataRef>(Py, "Metadata"))
      .def_prop_ro("operands",
                   [](Node N) {
                     // A compile unit lists the whole module's variables and types.
                     if (isa<DICompileUnit, DICompositeType>(N.get()))
                       N.Holder.S->readModule("the content of a compile unit or debug type");
                     nb::list All;
                     for (Metadata *Operand : N.get().operands())
                       All.append(wrap(N.Holder.S, Operand));
                     return All;
                   })
      .def(
          "__eq__", [](Node N, Node Other) { return &N.get() == &Other.get(); }, nb::is_operator())
      .def("__hash__", [](Node N) { return N.Holder.S->number(*N.Holder); })
      .def("__str__", metadataText)
      .def("__repr__", [](Node N) { return "<Metadata " + metadataText(N) + ">"; });

  using Map = const Attachments &;
  refusingPickle(nb::class_<Attachments>(Py, "Attachments"))
      .def("__len__", [](Map All) { return All.all().size(); })
      .def("__iter__", [](Map All) { return nb::iter(All.byName()); })
      .def("__contains__", [](Map All, nb::str Kind) { return All.byName().contains(Kind); })
      .def("__getitem__",
           [](Map All, nb::str Kind) { return All.byName().attr("__getitem__")(Kind); })
      .def(
          "get", [](Map All, nb::str Kind) { return All.byName().attr("get")(Kind); }, "kind"_a)
      .def("__setitem__", [](Map All, Text Kind,
                             nb::handle Given) { All.set(Kind, fitFor(Kind, All.Owner.S, Given)); })
      .def("__delitem__", [](Map All, Text Kind) { All.set(Kind, nullptr); })
      .def("__repr__", [](Map All) { return nb::repr(All.byName()); });
}

} // namespace graphpm
