// The attributes of functions, calls, parameters and results, and their calling conventions.
#include "handles.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/AttributeMask.h"
#include "llvm/Support/SourceMgr.h"

#include <map>

using namespace llvm;

namespace graphpm {
namespace {

/// A module with one function, or null. LLVM has no parser for less.
std::unique_ptr<Module> sample(LLVMContext &Context, Text Declaration) {
  // The parser insists on a context that keeps names, and that of a link does not.
  bool Discards = Context.shouldDiscardValueNames();
  Context.setDiscardValueNames(false);
  SMDiagnostic Problem;
  auto Sample = parseAssemblyString(Declaration, Problem, Context);
  Context.setDiscardValueNames(Discards);
  return Sample && Sample->size() == 1 ? std::move(Sample) : nullptr;
}

/// Takes `byval(%pair)` and its like out of the text, as a sample would not know the type.
AttrBuilder takeTyped(const SessionPtr &S, std::string &Given) {
  AttrBuilder Typed(S->M.getContext());
  for (unsigned Kind = Attribute::FirstTypeAttr; Kind <= Attribute::LastTypeAttr; ++Kind) {
    std::string Opening = Attribute::getNameFromAttrKind(Attribute::AttrKind(Kind)).str() + "(";
    size_t Start = Given.find(Opening), End = Start + Opening.size();
    if (Start == std::string::npos || count(Given.substr(0, Start), '"') % 2)
      continue;
    bool Quoted = false;
    for (int Depth = 1; Depth; ++End) {
      require(End < Given.size(), "'" + Given + "' lacks a closing bracket");
      Quoted ^= Given[End] == '"';
      Depth += Quoted ? 0 : (Given[End] == '(') - (Given[End] == ')');
    }
    StringRef Inside = StringRef(Given).slice(Start + Opening.size(), End - 1);
    Typed.addTypeAttr(Attribute::AttrKind(Kind), toType(S, nb::cast(Inside.str())));
    Given.erase(Start, End - Start);
  }
  return Typed;
}

struct Attributes {
  AttributeList list() const {
    auto *F = dyn_cast<Function>(&*Owner);
    return F ? F->getAttributes() : cast<CallBase>(*Owner).getAttributes();
  }

  AttributeSet shown() const {
    return list().getAttributes(Index).removeAttribute(Owner->getContext(), EffectsMark);
  }

  void store(AttributeList List) const {
    if (List == list())
      return;
    editAttached(Owner);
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

  void add(std::string Given) const {
    LLVMContext &Context = Owner->getContext();
    AttrBuilder Typed = takeTyped(Owner.S, Given);
    Bearer Of = Index != AttributeList::FunctionIndex ? Bearer::Value
                : isa<Function>(*Owner)               ? Bearer::Function
                                                      : Bearer::Call;
    AttributeSet Parsed = parseAttributes(Context, Given, Of);
    store(list().addAttributesAtIndex(Context, Index, Typed.merge(AttrBuilder(Context, Parsed))));
  }

  void discard(Text Name) const {
    if (Attribute A = find(Name); A.isValid())
      store(list().removeAttributesAtIndex(Owner->getContext(), Index,
                                           AttributeMask().addAttribute(A)));
  }

  ValueRef Owner;
  unsigned Index;
};

} // namespace

void editAttached(const ValueRef &Owner) {
  Function *F = isa<Function>(*Owner) ? cast<Function>(&*Owner) : homeOf(*Owner);
  if (!F || (isa<Function>(*Owner) && !Owner.S->Now.Reach.Functions.contains(F)))
    Owner.S->editModule("change another symbol");
  if (F)
    Owner.S->edit(*F);
}

AttributeSet parseAttributes(LLVMContext &Context, Text Given, Bearer Of) {
  if (StringRef(Given).trim().empty())
    return {};
  static constexpr struct {
    const char *Name, *Before, *After;
  } Forms[] = {{"function", "declare void @f() ", ""},
               {"call", "define void @f() { call void @f() ", " ret void }"},
               {"value", "declare void @f(ptr ", ")"}};
  auto &Form = Forms[int(Of)];
  AttributeList List;
  if (auto Sample = sample(Context, Form.Before + Given + Form.After)) {
    Function &F = *Sample->begin();
    List =
        Of == Bearer::Call ? cast<CallBase>(F.front().front()).getAttributes() : F.getAttributes();
  }
  require(!List.isEmpty(), "'" + Given + "' is not an attribute of a " + Form.Name +
                               "; set one that LLVM does not know with attributes[key] = value");
  return Of == Bearer::Value ? List.getParamAttrs(0) : List.getFnAttrs();
}

CallingConv::ID toConvention(Text Name) {
  if (Name == "ccc")
    return CallingConv::C;
  LLVMContext Context;
  auto Sample = sample(Context, "declare " + Name + " void @f()");
  CallingConv::ID Id = Sample ? Sample->begin()->getCallingConv() : 0;
  require(Id, "'" + Name + "' is not a calling convention, such as ccc, fastcc or cc10");
  return Id;
}

std::string conventionName(CallingConv::ID Id) {
  static std::map<CallingConv::ID, std::string> Known{{CallingConv::C, "ccc"}};
  if (!Known.count(Id)) {
    LLVMContext Context;
    auto Sample = sample(Context, "declare cc" + std::to_string(Id) + " void @f()");
    std::string Printed;
    raw_string_ostream(Printed) << *Sample->begin();
    Known[Id] = StringRef(Printed).split("declare ").second.split(" void").first.trim();
  }
  return Known[Id];
}

nb::object attributesOf(const ValueRef &Owner, std::optional<unsigned> Index) {
  return nb::cast(
      Attributes{ValueRef(Owner.S, &*Owner), Index.value_or(AttributeList::FunctionIndex)});
}

void bindAttributes(nb::module_ &Py) {
  using Set = const Attributes &;
  auto Printed = [](Set All) { return All.shown().getAsString(); };
  refusingPickle(nb::class_<Attributes>(Py, "Attributes"))
      .def("__contains__", [](Set All, Text Name) { return All.find(Name).isValid(); })
      .def("__len__", [](Set All) { return All.shown().getNumAttributes(); })
      .def("__iter__",
           [](Set All) {
             nb::list Names;
             for (Attribute A : All.shown())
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
}

} // namespace graphpm
