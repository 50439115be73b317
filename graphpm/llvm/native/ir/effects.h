// Keeps attributes true when a Python pass edits a function.
//
// A pass that adds a call to a `memory(none)` function makes that attribute false. So are those
// that LLVM has inferred from it, on the function's callers and on the calls. LLVM would trust them
// all, and delete the calls.
//
// Only what the edit has added counts, as the source may promise more than the old code shows. The
// function loses its own attributes at once. Its callers may be in other shards, so the function
// carries its new effects as a mark, until `mendAllCallers` has had the whole module.
#pragma once

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"

#include <map>

namespace graphpm {

constexpr llvm::StringLiteral EffectsMark = "graphpm-new-effects";
/// Named metadata of a part of a link, whose marks are also for the other parts. A function there
/// gets the second mark if an edited call may give it other arguments.
constexpr llvm::StringLiteral KeepsMarks = "graphpm.keeps-marks";
constexpr llvm::StringLiteral OtherArgumentsMark = "graphpm-other-arguments";

/// A function's instructions as they were before a pass edited it.
class Unedited {
public:
  explicit Unedited(llvm::Function &F);

  /// Drops those of `F`'s attributes that the edits have made false, and marks it.
  /// Returns false if the edits have added nothing that an attribute could deny.
  bool mend(llvm::Function &F) const;

private:
  struct Record {
    llvm::hash_code Effects, Result; // Of all that decides them.
  };
  static Record describe(llvm::Instruction &I);
  /// The instructions that may now have other operands, or read other contents of memory.
  llvm::DenseSet<const llvm::Instruction *> withOtherValues(llvm::Function &F,
                                                            bool &HasLostWrite) const;

  /// If a new instruction gets an erased one's address and has its record too, it does the same.
  llvm::DenseMap<const llvm::Instruction *, Record> Records;
  unsigned Cycles = 0, Writes = 0;
  bool Returned = false;
};

/// A call's attributes, less those that describe its callee.
llvm::AttributeList forAnyCallee(llvm::AttributeList List, unsigned Arguments,
                                 const llvm::Function &Caller);

/// Before an operand is replaced: drops what its instruction says of the old value.
void forgetOperand(llvm::Use &Operand);

/// Mends the calls to the `Marked` functions, the callers, their callers, and so on. Those get
/// marks too. `FAM`, if given, forgets what rested on the attributes, except in `Busy`.
void mendCallers(llvm::ArrayRef<llvm::Function *> Marked, llvm::FunctionAnalysisManager *FAM,
                 const llvm::Function *Busy = nullptr);

/// Likewise for the calls through pointers, which takes a look at every instruction. Returns false
/// if the module has none that could need it.
bool mendIndirectCallers(llvm::Module &M, llvm::FunctionAnalysisManager *FAM,
                         const llvm::Function *Busy = nullptr);

bool hasTrustingIndirectCall(llvm::Module &M);

std::vector<llvm::Function *> markedFunctions(llvm::Module &M);

/// For a whole module: mends all that the marks ask for, and removes the marks.
void mendAllCallers(llvm::Module &M, llvm::FunctionAnalysisManager *FAM);

/// Gives these functions their marks, and their callers and theirs all that any call could pass on.
/// So it needs no real calls, and works on merged skeletons too. It mends no call.
void spreadMarks(llvm::Module &M, const std::map<std::string, std::string> &Marks,
                 const std::vector<std::string> &OtherArguments);
/// In a region: a call through another region's alias may lead to any marked function.
void mendCallsOfOpaqueAliases(llvm::Module &Region);
/// One mark for any function that has one of these, or that calls such a function.
std::string widestMark(const std::vector<std::string> &Marks);
/// Marks `F` as able to do anything, if a pass has itself changed the attributes of its parameters
/// or its result, which were `Before`.
void markLostAttributes(llvm::Function &F, llvm::AttributeList Before);

} // namespace graphpm
