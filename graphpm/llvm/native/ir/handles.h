// Python's handles on IR. `graphpm/ir.pyi` documents them.
//
// A handle never dangles: LLVM empties it when its value is deleted. Every use goes through `get`,
// which also asks the session whether this thread may see the value now.
#pragma once

#include "casters.h"
#include "session.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

namespace graphpm {

namespace nb = nanobind;
using namespace nb::literals;
using SessionPtr = std::shared_ptr<Session>;
using Text = const std::string &;

struct ValueRef : WeakValue {
  ValueRef(SessionPtr Owner, llvm::Value *V)
      : WeakValue(V, lastsWithContext(*V)), S(std::move(Owner)) {
    S->adopt(*this);
  }
  ValueRef(ValueRef &&Other);
  ~ValueRef();

  llvm::Value &get() const;
  llvm::Value &operator*() const { return get(); }
  llvm::Value *operator->() const { return &get(); }

  SessionPtr S;
  size_t Hash = 0;
};

template <typename T, typename Base> struct Ref : Base {
  using Base::Base;
  T &operator*() const { return llvm::cast<T>(this->get()); }
  T *operator->() const { return &**this; }
};

using ArgumentRef = Ref<llvm::Argument, ValueRef>;
using BlockRef = Ref<llvm::BasicBlock, ValueRef>;
using InstructionRef = Ref<llvm::Instruction, ValueRef>;
using ConstantRef = Ref<llvm::Constant, ValueRef>;
using GlobalRef = Ref<llvm::GlobalValue, ConstantRef>;
using FunctionRef = Ref<llvm::Function, GlobalRef>;
using VariableRef = Ref<llvm::GlobalVariable, GlobalRef>;

/// Operands that are neither results nor constants.
struct AssemblyRef : ValueRef {
  using ValueRef::ValueRef;
};
struct MetadataOperandRef : ValueRef {
  using ValueRef::ValueRef;
};

/// A node cannot be watched as a value can, so this holds a value that holds the node.
struct MetadataRef {
  MetadataRef(const SessionPtr &S, llvm::MDNode *Node);
  llvm::MDNode &get() const;

  ValueRef Holder;
  std::string Kind; // Of the attachment that it was read from.
};

struct TypeRef {
  llvm::Type *operator->() const { return S->requireOpen(), Ty; }

  SessionPtr S;
  llvm::Type *Ty;
};

struct ModuleRef {
  llvm::Module &operator*() const { return S->requireOpen(), S->M; }
  llvm::Module *operator->() const { return &**this; }

  SessionPtr S;
};

/// None for null.
nb::object wrap(const SessionPtr &S, llvm::Value *V);
nb::object wrap(const SessionPtr &S, llvm::Type *Ty);
nb::object wrap(const SessionPtr &S, llvm::Metadata *MD);

/// A list, so that Python can edit the IR as it walks.
template <typename Range> nb::list wrapAll(const SessionPtr &S, Range &&Items) {
  nb::list All;
  for (auto &&Item : Items)
    if constexpr (std::is_base_of_v<llvm::Value, std::decay_t<decltype(Item)>>)
      All.append(wrap(S, &Item));
    else
      All.append(wrap(S, &*Item));
  return All;
}

/// A `Type`, or its text.
llvm::Type *toType(const SessionPtr &S, nb::handle Given);
/// A `Value`, or plain data for a constant of the `Expected` type, if there is one.
llvm::Value *toValue(const SessionPtr &S, nb::handle Given, llvm::Type *Expected);
llvm::Constant *toConstant(const SessionPtr &S, nb::handle Given, llvm::Type *Expected);
llvm::Metadata *toMetadata(const SessionPtr &S, nb::handle Given, unsigned Depth = 0);
llvm::MDNode *toNode(const SessionPtr &S, nb::handle Given);
enum class Bearer { Function, Call, Value };
/// Attributes in LLVM's syntax.
llvm::AttributeSet parseAttributes(llvm::LLVMContext &Context, Text Given, Bearer Of);

using Cases = llvm::SmallVector<std::pair<llvm::ConstantInt *, llvm::BasicBlock *>>;
/// Of a switch on a value of that type.
Cases toCases(const SessionPtr &S, llvm::Function &In, nb::dict Given, llvm::Type *Ty);
/// Whether a plain number, or each of a list of them, is from `Least` to `Most`. Any other value
/// is.
bool isWithin(nb::handle Given, const llvm::APInt &Least, const llvm::APInt &Most);
/// LLVM's integers have no sign, so 200 is a fine `i8`. This throws if the instruction would read
/// that operand as another number, as `sdiv` would. `Signed` is for a comparison.
void requireAsWritten(nb::handle Given, llvm::Type *Ty, unsigned Opcode, unsigned Operand,
                      bool Signed = false);
llvm::Align toAlignment(uint64_t Bytes);
llvm::AtomicOrdering toOrdering(Text Name);
llvm::AtomicRMWInst::BinOp toOperation(Text Name);
llvm::CmpInst::Predicate toPredicate(Text Name, bool OfFloats);
using Lanes = std::vector<std::optional<int>>;
/// Of a shuffle of two such vectors.
std::vector<int> toMask(const Lanes &Given, llvm::Value *Vector);
llvm::CallingConv::ID toConvention(Text Name);
std::string conventionName(llvm::CallingConv::ID Id);
llvm::GlobalValue::LinkageTypes toLinkage(Text Name);
nb::object toPython(const llvm::APInt &Number, bool Signed);
/// Indices for a getelementptr, of which plain numbers are i32.
llvm::SmallVector<llvm::Value *> toIndices(const SessionPtr &S, llvm::Type *Ty, llvm::Value *Base,
                                           llvm::ArrayRef<nb::object> Given);

/// The member of an enumeration that LLVM prints as `Name`.
template <typename Enum, typename Namer>
Enum named(Text Name, unsigned First, unsigned Last, Namer NameOf, const char *What) {
  std::string Known;
  for (unsigned Member = First; Member <= Last; ++Member) {
    if (llvm::StringRef(NameOf(Enum(Member))) == Name)
      return Enum(Member);
    Known += (Known.empty() ? "'" : ", '") + llvm::StringRef(NameOf(Enum(Member))).str() + "'";
  }
  throw Misuse("'" + Name + "' is not " + What + " (" + Known + ")");
}

/// The same, with a table of the names.
template <typename Enum, size_t N>
Enum named(Text Name, const char *const (&Names)[N], const char *What) {
  return named<Enum>(Name, 0, N - 1, [&](Enum Member) { return Names[unsigned(Member)]; }, What);
}

/// The instruction, if it is of the kind that has `Property`.
template <typename Kind> Kind &having(const InstructionRef &I, const char *Property) {
  if (!llvm::isa<Kind>(*I))
    throw Misuse(llvm::Twine("'") + I->getOpcodeName() + "' has no " + Property);
  return llvm::cast<Kind>(*I);
}

/// The function that an argument, block or instruction is in; null for anything else.
llvm::Function *homeOf(llvm::Value &V);
/// Throws if `V` is local to another function.
llvm::Value *usableIn(llvm::Function &F, llvm::Value *V);

/// An instruction, a block or the like of `F`.
template <typename Kind>
Kind *localTo(const SessionPtr &S, llvm::Function &F, nb::handle Given, const char *What) {
  auto *Found = nb::isinstance<ValueRef>(Given)
                    ? llvm::dyn_cast<Kind>(usableIn(F, toValue(S, Given, nullptr)))
                    : nullptr;
  if (!Found)
    throw Misuse(llvm::Twine("expected ") + What + ", not " + nb::repr(Given).c_str());
  return Found;
}

/// For a symbol that is about to be made.
void requireFree(llvm::Module &M, Text Name);
void requireNotLLVMs(llvm::StringRef Name);
/// Notes an edit to the attributes or metadata of `Owner`.
void editAttached(const ValueRef &Owner);

void require(bool Condition, const llvm::Twine &Complaint);
std::string text(const llvm::Type &Ty);
std::string brief(const llvm::Value &V);
nb::object location(llvm::StringRef File, unsigned Line, unsigned Column);
/// A class of `graphpm/llvm/location.py`.
nb::handle recordClass(const char *Name);

/// To add members to a class that another file has bound.
template <typename T> nb::class_<T> classOf() { return nb::borrow<nb::class_<T>>(nb::type<T>()); }

template <typename Class> Class refusingPickle(Class Bound) {
  Bound.def("__reduce_ex__", [](nb::handle, nb::handle) {
    throw Misuse("IR cannot leave its task: use names, numbers and other plain data");
  });
  return Bound;
}

/// Views of the attributes or metadata that belong to a value.
nb::object attributesOf(const ValueRef &Owner, std::optional<unsigned> Index);
nb::object metadataOf(const ValueRef &Owner);

// Each is in the file of that name.
void bindAnalyses(nb::module_ &Py);
void bindAttributes(nb::module_ &Py);
void bindBuilder(nb::module_ &Py);
void bindCode(nb::module_ &Py);
void bindConstants(nb::module_ &Py);
void bindDebugInfo();
void bindDemote();
void bindDetails();
void bindEvolution(nb::module_ &Py);
void bindGlobals(nb::module_ &Py);
void bindJIT(nb::module_ &Py);
void bindLoopCopy(nb::module_ &Py);
void bindMetadata(nb::module_ &Py);
void bindOpened(nb::module_ &Py);
void bindOutline();
void bindSymbols();
void bindTypes(nb::module_ &Py);
void bindUtilities();
void bindValues(nb::module_ &Py);

} // namespace graphpm
