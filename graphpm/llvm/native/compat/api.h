// One spelling for each part of LLVM's C++ interface that its versions spell differently.
#pragma once

#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/DataExtractor.h"

namespace llvm {
class DIGlobalVariable;
class MCAsmInfo;
class MCAsmParser;
class MCContext;
class MCTargetAsmParser;
class MCRegisterInfo;
class MCSubtargetInfo;
class SourceMgr;
class TargetMachine;
} // namespace llvm

namespace graphpm::compat {

// A module's assembly. From LLVM 23 it is a list of pieces, each with its own processor's features.

std::string assemblyOf(const llvm::Module &M);
void setAssembly(llvm::Module &M, llvm::StringRef Text);
void copyAssembly(llvm::Module &To, const llvm::Module &From);
/// Replaces the text of each piece.
void editAssembly(llvm::Module &M, llvm::function_ref<std::string(llvm::StringRef)> Edit);
/// Puts text before the first piece and after the last. There must be one.
void encloseAssembly(llvm::Module &M, llvm::StringRef Before, llvm::StringRef After);

struct AssemblerTables {
  explicit AssemblerTables(const llvm::TargetMachine &TM);
  std::unique_ptr<llvm::MCContext> newContext(const llvm::Triple &TT,
                                              llvm::SourceMgr &Sources) const;

  const llvm::MCAsmInfo &Syntax;
  const llvm::MCRegisterInfo &Registers;
  const llvm::MCSubtargetInfo &Subtarget;
};

llvm::MCTargetAsmParser *newTargetParser(const llvm::TargetMachine &TM, llvm::MCAsmParser &Parser);

// Branches. From LLVM 23, those with and without a condition are two classes.

llvm::Instruction *newJump(llvm::BasicBlock *To);
llvm::Instruction *newBranch(llvm::Value *Condition, llvm::BasicBlock *Then,
                             llvm::BasicBlock *Else);
bool isBranch(const llvm::Instruction &I);

/// Null if the block has none yet. From LLVM 23, `getTerminator` takes it for granted.
inline llvm::Instruction *terminatorOf(const llvm::BasicBlock &Block) {
  return Block.empty() || !Block.back().isTerminator()
             ? nullptr
             : const_cast<llvm::Instruction *>(&Block.back());
}

/// From an operand's number in Python to LLVM's, or back. Python has LLVM 22's order on every
/// version, in which a conditional branch has its second target before its first.
inline unsigned operandPlace(const llvm::User &Of, unsigned Index) {
#if LLVM_VERSION_MAJOR >= 23
  if (Index && llvm::isa<llvm::CondBrInst>(Of))
    return 3 - Index;
#endif
  return Index;
}

// Scalar evolution.

#if LLVM_VERSION_MAJOR >= 23
using SCEVOperands = llvm::SmallVector<llvm::SCEVUse>;
#else
using SCEVOperands = llvm::SmallVector<const llvm::SCEV *>;
#endif
/// Python's name for each of `SCEVTypes`, in their order.
inline constexpr const char *ExpressionKinds[] = {
    "constant",  "vscale",     "trunc", "zext", "sext", "add",  "mul",
    "udiv",      "recurrence", "umax",  "smax", "umin", "smin", "umin_seq",
#if LLVM_VERSION_MAJOR >= 23
    "ptrtoaddr",
#endif
    "ptrtoint",  "value"};
/// For the kind "ptrtoint" or "ptrtoaddr". It gives null for any other.
const llvm::SCEV *pointerAsInteger(llvm::ScalarEvolution &SE, llvm::SCEVTypes Kind,
                                   const llvm::SCEV *Pointer, llvm::Type *To);

// Debug info. From LLVM 23 a function's static variables are among its retained nodes, and no
// longer in its unit's list. So they are described only in an object file that has some of its
// code.

/// A function that must be in the same object file for this variable to be described, if any.
llvm::Function *describingFunction(llvm::GlobalVariable &Variable,
                                   const llvm::DIGlobalVariable &Description);
/// The static variables of functions that this module describes.
llvm::SmallVector<llvm::DIGlobalVariable *> describedStatics(llvm::Module &M);

// The rest.

/// The kinds of metadata by which a call names functions that it does not use.
inline constexpr unsigned FunctionLists[] = {
    llvm::LLVMContext::MD_callees,
#if LLVM_VERSION_MAJOR >= 23
    llvm::LLVMContext::MD_inline_history,
#endif
};

/// From LLVM 23, a summary needs each definition to have its GUID as metadata.
void assignGUIDs(llvm::Module &M);
/// Lets go of a GUID that was made from another name.
void forgetGUID(llvm::GlobalValue &Global);
/// For a part that is to become code. A string's GUID is a hash of a name such as `.str.12`, so it
/// would make the part's key depend on every string before it.
void forgetGUIDsOfVariables(llvm::Module &M);
/// Whether the linker may put another body in its place. From LLVM 23, `isInterposable` also counts
/// `noipa`.
bool mayBeReplaced(const llvm::GlobalValue &Global);
std::optional<uint64_t> entryCount(const llvm::Function &F);
bool fitsIntrinsic(llvm::Intrinsic::ID Id, llvm::FunctionType *Signature,
                   llvm::SmallVectorImpl<llvm::Type *> &Overloads);
llvm::ConstantRange rangeOf(const llvm::Value *V, bool Signed, llvm::AssumptionCache &Assumed,
                            const llvm::Instruction *At, const llvm::DominatorTree &Tree);
void setProcessor(llvm::Module &M, llvm::StringRef CPU, llvm::StringRef Features);
llvm::DataExtractor littleEndianReader(llvm::StringRef Data, uint8_t AddressSize = 8);

} // namespace graphpm::compat
