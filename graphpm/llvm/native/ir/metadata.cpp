// Metadata nodes, and their attachments to instructions and symbols.
#include "handles.h"

#include "printing.h"

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Verifier.h"

using namespace llvm;

namespace graphpm {
namespace {

bool hasGap(const MDNode &Node, SmallPtrSetImpl<const MDNode *> &Seen) {
  return Seen.insert(&Node).second && any_of(Node.operands(), [&](const Metadata *Operand) {
           return !Operand || (isa<MDNode>(Operand) && hasGap(*cast<MDNode>(Operand), Seen));
         });
}

/// A loop's node has itself first, which is given as None, and then its hints.
MDNode *toLoopNode(MDNode &Given) {
  require(Given.getNumOperands() && (!Given.getOperand(0) || Given.getOperand(0) == &Given),
          "'llvm.loop' must start with None");
  for (Metadata *Each : drop_begin(Given.operands())) {
    auto *Hint = dyn_cast_or_null<MDNode>(Each);
    if (isa_and_nonnull<DILocation>(Hint))
      continue;
    auto *Name =
        Hint && Hint->getNumOperands() ? dyn_cast_or_null<MDString>(Hint->getOperand(0)) : nullptr;
    require(Name, "a loop's hint is a tuple that starts with its name");
    StringRef Own = Name->getString(), Last = Own.rsplit('.').second;
    if (Last == "parallel_accesses" || Last.starts_with("followup")) {
      require(all_of(drop_begin(Hint->operands()),
                     [](const Metadata *Each) { return isa_and_nonnull<MDNode>(Each); }),
              "the hint '" + Own + "' takes nodes");
      continue;
    }
    bool HasNumber = Hint->getNumOperands() == 2 && Hint->getOperand(1) &&
                     mdconst::hasa<ConstantInt>(Hint->getOperand(1));
    bool NeedsNumber = is_contained({"count", "width", "initiationinterval"}, Last) ||
                       (Last == "enable" && !Own.starts_with("llvm.loop.unroll"));
    require(HasNumber || (!NeedsNumber && Hint->getNumOperands() == 1),
            "the hint '" + Own + "' takes " +
                (NeedsNumber ? "one integer" : "at most one integer"));
  }
  if (Given.getOperand(0))
    return &Given;
  MDNode *Own = MDNode::getDistinct(Given.getContext(), SmallVector<Metadata *>(Given.operands()));
  Own->replaceOperandWith(0, Own);
  return Own;
}

/// Whether the node is of a kind that is checked here, and has its shape.
bool hasShape(StringRef Kind, MDNode &Node, Value &Owner) {
  auto IsNumber = [&](unsigned At) { return mdconst::hasa<ConstantInt>(Node.getOperand(At)); };
  unsigned Count = Node.getNumOperands();
  if (Kind == "tbaa")
    return isa<Instruction>(Owner) && Count >= 3 && isa<MDNode>(Node.getOperand(0)) &&
           TBAAVerifier().visitTBAAMetadata(cast<Instruction>(&Owner), &Node);
  if (Kind == "tbaa.struct")
    return Count % 3 == 0 && all_of(seq(Count), [&](unsigned At) {
             return At % 3 == 2 ? isa<MDNode>(Node.getOperand(At)) : IsNumber(At);
           });
  if (Kind == "type")
    return Count == 2 && IsNumber(0);
  if (Kind == "callees")
    return all_of(Node.operands(),
                  [](const MDOperand &Each) { return mdconst::hasa<Function>(Each); });
  return Kind == "invariant.group" && !Count;
}

/// LLVM trusts the shape of its own kinds of metadata, beyond what its verifier checks.
MDNode *fitFor(Text Kind, const ValueRef &Owner, nb::handle Given) {
  constexpr StringLiteral Own[] = {
#define LLVM_FIXED_MD_KIND(Id, Name, Number) Name,
#include "llvm/IR/FixedMetadataKinds.def"
  };
  constexpr StringLiteral Verified[] = {
      "align",       "alias.scope",    "annotation",        "dereferenceable",
      "fpmath",      "invariant.load", "noalias",           "nonnull",
      "nontemporal", "nosanitize",     "noundef",           "prof",
      "range",       "unpredictable",  "llvm.access.group", "dereferenceable_or_null",
      "nofree"};
  MDNode *Node = toNode(Owner.S, Given);
  MetadataRef *Copied;
  if (Kind == "dbg") {
    require(isa<Instruction>(*Owner) ? isa<DILocation>(Node)
            : isa<Function>(*Owner)  ? isa<DISubprogram>(Node)
                                     : isa<DIGlobalVariableExpression>(Node),
            Twine("'dbg' takes only another ") +
                (isa<Instruction>(*Owner) ? "instruction"
                 : isa<Function>(*Owner)  ? "function"
                                          : "variable") +
                "'s 'dbg'");
    return Node;
  }
  if (!is_contained(Own, Kind) || (nb::try_cast(Given, Copied) && Copied->Kind == Kind))
    return Node;
  if (Kind == "llvm.loop")
    return toLoopNode(*Node);
  SmallPtrSet<const MDNode *, 8> Seen;
  require(!hasGap(*Node, Seen), "'" + Kind + "' cannot hold None");
  require(is_contained(Verified, Kind) || hasShape(Kind, *Node, *Owner),
          "that is no '" + Kind + "' that can be checked, so it can only be copied from another");
  return Node;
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
    editAttached(Owner);
    I ? I->setMetadata(Kind, Node) : cast<GlobalObject>(*Owner).setMetadata(Kind, Node);
  }

  ValueRef Owner;
};

nb::object newNode(const ModuleRef &M, nb::handle Given, bool Distinct) {
  MDNode *Node = toNode(M.S, Given);
  if (Distinct) {
    require(isa<MDTuple>(Node), "only a tuple can be made distinct");
    Node = MDNode::getDistinct(Node->getContext(), SmallVector<Metadata *>(Node->operands()));
    if (Node->getNumOperands() && !Node->getOperand(0))
      Node->replaceOperandWith(0, Node);
  }
  return wrap(M.S, Node);
}

} // namespace

MetadataRef::MetadataRef(const SessionPtr &S, MDNode *Node)
    : Holder(S, MetadataAsValue::get(Node->getContext(),
                                     MDTuple::get(Node->getContext(), {Node, nullptr}))) {}

MDNode &MetadataRef::get() const {
  return *cast<MDNode>(cast<MDNode>(cast<MetadataAsValue>(*Holder).getMetadata())->getOperand(0));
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

nb::object metadataOf(const ValueRef &Owner) {
  return nb::cast(Attachments{ValueRef(Owner.S, &*Owner)});
}

void bindMetadata(nb::module_ &Py) {
  using Node = const MetadataRef &;
  auto Printed = [](Node N) { return N.get(), Printer::of(*N.Holder.S).text(N.get()); };
  refusingPickle(nb::class_<MetadataRef>(Py, "Metadata"))
      .def_prop_ro("is_distinct", [](Node N) { return N.get().isDistinct(); })
      .def(
          "__eq__", [](Node N, Node Other) { return &N.get() == &Other.get(); }, nb::is_operator())
      .def("__hash__", [](Node N) { return N.Holder.S->number(*N.Holder); })
      .def("__str__", Printed)
      .def("__repr__", [=](Node N) {
        return N.Holder.S->isOpenHere() ? "<Metadata " + Printed(N) + ">" : "<Metadata>";
      });
  classOf<ModuleRef>().def("node", newNode, "items"_a, nb::kw_only(), "distinct"_a = false);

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
                             nb::handle Given) { All.set(Kind, fitFor(Kind, All.Owner, Given)); })
      .def("__delitem__", [](Map All, Text Kind) { All.set(Kind, nullptr); })
      .def("__repr__", [](Map All) { return nb::repr(All.byName()); });
}

} // namespace graphpm
