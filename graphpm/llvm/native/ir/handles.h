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
#include <nanobind/stl/vector.h>

namespace graphpm {

namespace nb = nanobind;
using namespace nb::literals;
using SessionPtr = std::shared_ptr<Session>;
using Text = const std::string &;

struct ValueRef {
  ValueRef(SessionPtr S, llvm::Value *V)
      : S(std::move(S)), Slot(std::make_unique<llvm::WeakVH>(V)), Address(V) {}
  ValueRef(ValueRef &&) = default;
  ~ValueRef();

  llvm::Value &get() const;
  llvm::Value &operator*() const { return get(); }
  llvm::Value *operator->() const { return &get(); }

  SessionPtr S;
  std::unique_ptr<llvm::WeakVH> Slot;
  const void *Address;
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
llvm::MDNode *toNode(const SessionPtr &S, nb::handle Given);
/// Attributes in LLVM's syntax, for a function or else for a parameter.
llvm::AttributeSet parseAttributes(llvm::LLVMContext &Context, Text Given, bool ForFunction);

using Cases = llvm::SmallVector<std::pair<llvm::ConstantInt *, llvm::BasicBlock *>>;
/// Of a switch on a value of that type.
Cases toCases(const SessionPtr &S, llvm::Function &In, nb::dict Given, llvm::Type *Ty);
llvm::Align toAlignment(uint64_t Bytes);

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

void require(bool Condition, const llvm::Twine &Complaint);
std::string text(const llvm::Type &Ty);
std::string brief(const llvm::Value &V);
nb::object location(llvm::StringRef File, unsigned Line, unsigned Column);

template <typename Class> Class refusingPickle(Class Bound) {
  Bound.def("__reduce_ex__", [](nb::handle, nb::handle) {
    throw Misuse("IR cannot leave its task: use names, numbers and other plain data");
  });
  return Bound;
}

/// Views of the attributes or metadata that belong to a value.
nb::object attributesOf(const ValueRef &Owner, std::optional<unsigned> Index);
nb::object metadataOf(const ValueRef &Owner);

void bindValues(nb::module_ &Py);
void bindCode(nb::module_ &Py);
void bindDetails(nb::class_<InstructionRef, ValueRef> &Class);
void bindGlobals(nb::module_ &Py);
void bindAttributes(nb::module_ &Py);
void bindBuilder(nb::module_ &Py);
void bindAnalyses(nb::module_ &Py);

} // namespace graphpm
