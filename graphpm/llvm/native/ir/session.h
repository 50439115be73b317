// What Python may do to a module at this moment, and what it has done.
//
// Python sees IR only while a visit is open, only on the thread that opened it, and only as far as
// the visit's scope reaches. Every handle checks that here, so no schedule can show a pass more
// than another would. All of this is guarded by the GIL.
#pragma once

#include "support.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"
#include "llvm/IR/ValueMap.h"

#include <thread>

namespace llvm {
class LazyCallGraph;
class Loop;
struct LoopStandardAnalysisResults;
} // namespace llvm

namespace graphpm {

/// Reaches Python as `graphpm.Error`.
struct Misuse : std::runtime_error {
  explicit Misuse(const llvm::Twine &Message) : std::runtime_error(Message.str()) {}
};

struct Scope {
  const char *Kind = "module"; // Or "cgscc", "function" or "loop", which see only `Functions`.
  llvm::SmallSetVector<llvm::Function *, 4> Functions;
  std::string ReadOnly; // Why nothing may be edited, if so.

  bool wholeModule() const { return Functions.empty(); }
};

struct Visit {
  Scope Reach;
  llvm::ModuleAnalysisManager *MAM = nullptr;
  llvm::FunctionAnalysisManager *FAM = nullptr;
  llvm::LazyCallGraph *CallGraph = nullptr; // Within a CGSCC nest.
  llvm::Loop *CurrentLoop = nullptr;
  llvm::LoopStandardAnalysisResults *LoopResults = nullptr;
};

class Session {
public:
  explicit Session(llvm::Module &M);
  ~Session();

  void open(Visit Given);
  void close() { Owner = {}; }
  bool isOpenHere() const { return Owner == std::this_thread::get_id(); }
  void requireOpen() const;

  // Each of these throws unless the scope allows it.
  void read(const llvm::Function &F) const;
  void readModule(const char *What) const;
  void edit(llvm::Function &F);
  void editControlFlow(llvm::Function &F);
  void editModule(const char *What);
  /// For a declaration or a private variable, which any pass may add.
  void addToModule();

  void forget(llvm::Function &F);
  bool edited() const { return ModuleEdited || Added || !Edits.empty(); }

  /// Makes LLVM's analyses of `F` safe to ask for in the middle of a pass.
  void refresh(llvm::Function &F, bool OnlyForControlFlow = false);

  /// Throws if the edits left invalid IR or broke the claim. Returns the edited functions.
  std::vector<llvm::Function *> finish(bool KeepsControlFlow);

  /// A number for each value, in the order of asking, so that sets never depend on addresses.
  size_t number(llvm::Value &V) { return Numbers.insert({&V, ++Numbered}).first->second; }

  /// A shard turns other shards' symbols into declarations. These say what they really are.
  llvm::GlobalValue::LinkageTypes linkage(const llvm::GlobalValue &Global) const;
  bool isDeclaration(const llvm::GlobalValue &Global) const;

  llvm::Module &M;
  Visit Now;
  /// Of handles that died while another thread might be using the context.
  std::vector<std::unique_ptr<llvm::WeakVH>> Garbage;

private:
  using ControlFlow = std::vector<const llvm::BasicBlock *>;
  struct Edit {
    bool Stale = true, ControlFlowStale = false;
    std::optional<ControlFlow> Before;
  };
  struct KeepOnReplacement : llvm::ValueMapConfig<const llvm::Value *> {
    enum { FollowRAUW = false };
  };

  void requireWritable() const;
  void requireValid(llvm::Function &F);
  void requireKnownCallees(llvm::Function &F) const;
  static ControlFlow controlFlow(const llvm::Function &F);

  std::thread::id Owner;
  llvm::MapVector<llvm::Function *, Edit> Edits;
  bool ModuleEdited = false, Added = false;
  size_t Numbered = 0;
  llvm::ValueMap<const llvm::Value *, size_t, KeepOnReplacement> Numbers;
  llvm::DenseMap<const llvm::GlobalValue *, llvm::GlobalValue::LinkageTypes> Elsewhere;
};

} // namespace graphpm
