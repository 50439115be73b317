// What Python may do to a module at this moment, and what it has done.
//
// Python sees IR only while a visit is open, only on the thread that opened it, and only as far as
// the visit's scope reaches. Every handle checks that here, so no schedule can show a pass more
// than another would. All of this is guarded by the GIL.
#pragma once

#include "compat/api.h"
#include "effects.h"
#include "support.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"
#include "llvm/IR/ValueMap.h"

#include <thread>

namespace llvm {
class LazyCallGraph;
class Loop;
struct LoopStandardAnalysisResults;
class CallBase;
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
  bool IsMap = false;   // That of a program analysis, which may also read initializers.

  bool wholeModule() const { return Functions.empty() && !IsMap; }
};

/// What an inlining policy is asked about.
struct InlineQuestion {
  llvm::CallBase *Call = nullptr;
  int Cost = 0, Threshold = 0;
  bool Advised = false;
  std::string Id; ///< See passes/call_sites.h.
};

struct Visit {
  Scope Reach;
  /// A shard has the members of debug types only if it was cut for a Python pass.
  bool HasDebugTypes = true;
  InlineQuestion Question;
  llvm::ModuleAnalysisManager *MAM = nullptr;
  llvm::FunctionAnalysisManager *FAM = nullptr;
  llvm::LazyCallGraph *CallGraph = nullptr; // Within a CGSCC nest.
  llvm::Loop *CurrentLoop = nullptr;
  llvm::LoopStandardAnalysisResults *LoopResults = nullptr;
};

/// Such a value must not be watched. The context frees `token none` after its table of watchers.
inline bool lastsWithContext(const llvm::Value &V) { return llvm::isa<llvm::ConstantTokenNone>(V); }

/// Points to a value until LLVM deletes it. Having LLVM watch a value costs more than all else in
/// a handle, so that waits until something can be deleted: at the first edit, or the visit's end.
struct WeakValue : llvm::ilist_node<WeakValue> {
  WeakValue(llvm::Value *V, bool Lasts) : Address(V), Lasts(Lasts) {}
  void watch() { Slot = std::make_unique<llvm::WeakVH>(Address); }
  llvm::Value *unlessErased() const { return Slot ? static_cast<llvm::Value *>(*Slot) : Address; }

  llvm::Value *Address;
  bool Lasts;
  std::unique_ptr<llvm::WeakVH> Slot;
};

/// What a session must know of a module that is an input or a region of a link: see as_merged.h.
struct PartOfLink {
  std::string Name;
  llvm::DenseSet<const llvm::GlobalValue *> ProgramWide; // No other local of the link has its name.
  llvm::DenseSet<const llvm::GlobalValue *> Withheld; // Its contents or its target are elsewhere.
  llvm::DenseSet<const llvm::Function *> Edited;
  bool HasDebugTypes = true;
  std::string Unanswered;

  /// The link is then made with the whole merge, even if the pass has caught this error.
  [[noreturn]] void lacks(const llvm::Twine &What) {
    Unanswered = What.str();
    throw Misuse("this part of the link lacks " + What);
  }
};

class Printer;
struct Opened;

class Session {
public:
  /// Of a module that is open outside of any pass. It owns the module, and so goes last.
  std::shared_ptr<Opened> Outside;

  explicit Session(llvm::Module &M);
  ~Session();

  void open(Visit Given);
  void close();
  bool isOpenHere() const { return Owner == std::this_thread::get_id(); }
  void requireOpen() const;

  // Each of these throws unless the scope allows it.
  void read(const llvm::Function &F) const;
  void readModule(const char *What) const;
  void edit(llvm::Function &F);
  void editControlFlow(llvm::Function &F);
  void editModule(const char *What);
  /// For a declaration or a private variable, which any pass may add.
  void addToModule(const llvm::GlobalValue *NewLocal = nullptr);
  /// A local variable is the affair of the pass that has just added it. Any other is the module's.
  void readSymbol(const llvm::GlobalValue &Global, const char *What) const;
  void editSymbol(const llvm::GlobalValue &Global, const char *What);

  void adopt(WeakValue &Handle);
  void release(WeakValue &Handle);

  void forget(llvm::Function &F);
  /// Ahead of `finish`, for a function whose attributes are about to be copied.
  void mendAttributes(llvm::Function &F);
  bool edited() const { return ModuleEdited || Added || !Edits.empty(); }

  /// Makes LLVM's analyses of `F` safe to ask for in the middle of a pass.
  void refresh(llvm::Function &F, bool OnlyForControlFlow = false);
  /// One of them, for the function as it is now.
  template <typename Analysis> typename Analysis::Result &result(llvm::Function &F) {
    read(F);
    refresh(F);
    if (Now.CurrentLoop && !std::exchange(HasExtras, true))
      dropExtras();
    return Now.FAM->getResult<Analysis>(F);
  }

  /// Throws if the edits left invalid IR or broke the claim, and drops the attributes that they
  /// have made false. Returns the edited functions.
  std::vector<llvm::Function *> finish(bool KeepsControlFlow);

  /// A number for each value, in the order of asking, so that sets never depend on addresses.
  size_t number(llvm::Value &V) {
    return lastsWithContext(V) ? SIZE_MAX / 4 : Numbers.insert({&V, ++Numbered}).first->second;
  }

  /// A shard turns other shards' symbols into declarations. These say what they really are.
  llvm::GlobalValue::LinkageTypes linkage(const llvm::GlobalValue &Global) const;
  bool isDeclaration(const llvm::GlobalValue &Global) const;

  llvm::Module &M;
  Visit Now;
  std::optional<PartOfLink> Part;
  std::shared_ptr<Printer> Printing; // See printing.h.
  unsigned EditCount = 0;

private:
  using ControlFlow = std::vector<const llvm::BasicBlock *>;
  struct Edit {
    bool Stale = true, ControlFlowStale = false;
    std::optional<ControlFlow> Before;
    std::optional<Unedited> Instructions;
  };
  struct KeepOnReplacement : llvm::ValueMapConfig<const llvm::Value *> {
    enum { FollowRAUW = false };
  };

  void beginEdit();
  void watchAll();
  void requireValid(llvm::Function &F);
  void dropExtras();
  void requireKnownCallees(llvm::Function &F) const;
  static ControlFlow controlFlow(const llvm::Function &F);

  std::thread::id Owner;
  llvm::simple_ilist<WeakValue> Unwatched;
  bool MayDelete = true;
  /// Of handles that died while another thread might be using the context.
  std::vector<std::unique_ptr<llvm::WeakVH>> Garbage;
  llvm::MapVector<llvm::Function *, Edit> Edits;
  llvm::SmallPtrSet<const llvm::GlobalValue *, 4> NewLocals;
  bool ModuleEdited = false, Added = false, HasExtras = false;
  size_t Numbered = 0;
  llvm::ValueMap<const llvm::Value *, size_t, KeepOnReplacement> Numbers;
  llvm::DenseMap<const llvm::GlobalValue *, llvm::GlobalValue::LinkageTypes> Elsewhere;
};

} // namespace graphpm
