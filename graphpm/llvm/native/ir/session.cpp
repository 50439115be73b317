#include "session.h"

#include "parts/shard.h"
#include "passes/stamps.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/DependenceAnalysis.h"
#include "llvm/Analysis/DominanceFrontier.h"
#include "llvm/Analysis/LazyCallGraph.h"
#include "llvm/Analysis/LazyValueInfo.h"
#include "llvm/Analysis/LoopAnalysisManager.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/MemorySSA.h"
#include "llvm/Analysis/PostDominators.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace graphpm {
namespace {

[[noreturn]] void invalid(StringRef Report, const Twine &Where = "") {
  throw Misuse("it made invalid IR" + Where + ": " + firstComplaint(Report));
}

/// A loop pass must leave LLVM's analyses of its function true, as they cannot be dropped.
void repairLoopAnalyses(Function &F, LoopStandardAnalysisResults &Results, bool Finally) {
  Results.SE.forgetAllLoops();
  Results.SE.forgetBlockAndLoopDispositions();
  if (Finally)
    for (Loop *Outermost : Results.LI)
      formLCSSARecursively(*Outermost, Results.DT, &Results.LI, &Results.SE);
  if (Results.MSSA) {
    Results.MSSA->~MemorySSA();
    new (Results.MSSA) MemorySSA(F, &Results.AA, &Results.DT);
  }
}

} // namespace

Session::Session(Module &M) : M(M) {
  for (Member Symbol : readMembers(M))
    if (Symbol.Roles & Foreign)
      Elsewhere[Symbol.Global] = Symbol.Linkage;
}

Session::~Session() = default;

void Session::open(Visit Given) {
  Now = std::move(Given);
  Owner = std::this_thread::get_id();
  Garbage.clear();
  Edits.clear();
  NewLocals.clear();
  ModuleEdited = Added = MayDelete = false;
}

void Session::adopt(WeakValue &Handle) {
  if (Handle.Lasts)
    return;
  // LLVM drops constants and metadata of its own accord.
  if (MayDelete || !isa<Instruction, BasicBlock, Argument, GlobalValue>(Handle.Address))
    Handle.watch();
  else
    Unwatched.push_back(Handle);
}

void Session::release(WeakValue &Handle) {
  if (Handle.Lasts)
    return;
  if (!Handle.Slot)
    Unwatched.remove(Handle);
  else if (!isOpenHere())
    Garbage.push_back(std::move(Handle.Slot));
}

void Session::watchAll() {
  MayDelete = true;
  Unwatched.clearAndDispose([](WeakValue *Handle) { Handle->watch(); });
}

void Session::close() {
  watchAll();
  if (std::exchange(HasExtras, false))
    dropExtras();
  Printing.reset();
  Owner = {};
}

/// Loop passes keep only their standard analyses up to date, and must never meet any other.
void Session::dropExtras() {
  auto Kept = PreservedAnalyses::all();
  Kept.abandon<BlockFrequencyAnalysis>();
  Kept.abandon<BranchProbabilityAnalysis>();
  Kept.abandon<DependenceAnalysis>();
  Kept.abandon<DominanceFrontierAnalysis>();
  Kept.abandon<LazyValueAnalysis>();
  Kept.abandon<PostDominatorTreeAnalysis>();
  if (Now.LoopResults && !Now.LoopResults->MSSA)
    Kept.abandon<MemorySSAAnalysis>();
  Now.FAM->invalidate(*Now.CurrentLoop->getHeader()->getParent(), Kept);
}

void Session::requireOpen() const {
  if (!isOpenHere())
    throw Misuse("this IR belongs to another module or thread, to a module that is closed, or "
                 "to a pass that has ended; keep names and numbers, not IR");
}

void Session::read(const Function &F) const {
  if (!Now.Reach.wholeModule() && !Now.Reach.Functions.contains(const_cast<Function *>(&F)))
    throw Misuse(Twine("at ") + Now.Reach.Kind + " scope, the body of another function ('" +
                 F.getName() + "') is out of reach; use a module pass or a module analysis");
}

void Session::readModule(const char *What) const {
  requireOpen();
  if (!Now.Reach.wholeModule())
    throw Misuse(Twine("at ") + Now.Reach.Kind + " scope, " + What +
                 " is out of reach; use a module pass or a module analysis");
}

void Session::beginEdit() {
  requireOpen();
  if (!Now.Reach.ReadOnly.empty())
    throw Misuse(Now.Reach.ReadOnly);
  watchAll();
  ++EditCount;
}

void Session::edit(Function &F) {
  beginEdit();
  read(F);
  Edit &Entry = Edits[&F];
  Entry.Stale = true;
  if (!Entry.Instructions)
    Entry.Instructions.emplace(F);
}

void Session::editControlFlow(Function &F) {
  beginEdit();
  if (Now.CurrentLoop)
    throw Misuse("a loop pass cannot change control flow; use a function pass");
  edit(F);
  Edit &Entry = Edits[&F];
  Entry.ControlFlowStale = true;
  if (!Entry.Before)
    Entry.Before = controlFlow(F);
}

void Session::editModule(const char *What) {
  beginEdit();
  if (!Now.Reach.wholeModule())
    throw Misuse(Twine("a ") + Now.Reach.Kind + " pass cannot " + What + "; use a module pass");
  ModuleEdited = true;
}

void Session::addToModule(const GlobalValue *NewLocal) {
  beginEdit();
  (Now.Reach.wholeModule() ? ModuleEdited : Added) = true;
  if (NewLocal && !Now.Reach.wholeModule())
    NewLocals.insert(NewLocal);
}

void Session::readSymbol(const GlobalValue &Global, const char *What) const {
  if (!NewLocals.contains(&Global))
    readModule(What);
}

void Session::editSymbol(const GlobalValue &Global, const char *What) {
  NewLocals.contains(&Global) ? addToModule() : editModule(What);
}

void Session::forget(Function &F) {
  Now.FAM->clear(F, F.getName());
  Edits.erase(&F);
}

Session::ControlFlow Session::controlFlow(const Function &F) {
  ControlFlow Flow;
  for (const BasicBlock &Block : F) {
    Flow.insert(Flow.end(), {nullptr, &Block});
    if (compat::terminatorOf(Block))
      append_range(Flow, successors(&Block));
  }
  return Flow;
}

void Session::requireValid(Function &F) {
  // Through these lists the verifier would walk all of the module's debug info for each function.
  SmallVector<std::tuple<MDNode *, unsigned, Metadata *>> Hidden;
  for (DICompileUnit *Unit : M.debug_compile_units())
    for (unsigned I = 0; I != Unit->getNumOperands(); ++I)
      if (isa_and_nonnull<MDTuple>(Unit->getOperand(I))) {
        Hidden.emplace_back(Unit, I, Unit->getOperand(I));
        Unit->replaceOperandWith(I, nullptr);
      }
  std::string Report;
  raw_string_ostream OS(Report);
  bool Broken = verifyFunction(F, &OS);
  for (auto [Unit, I, List] : Hidden)
    Unit->replaceOperandWith(I, List);
  if (Broken)
    invalid(Report, Now.Reach.wholeModule() ? " in function '" + F.getName().str() + "'" : "");
}

/// LLVM's bottom-up walk can take in a new edge only if it leads down.
void Session::requireKnownCallees(Function &F) const {
  LazyCallGraph &Graph = *Now.CallGraph;
  LazyCallGraph::Node &Self = Graph.get(F);
  SmallVector<Constant *> Pending;
  SmallPtrSet<Constant *, 32> Seen;
  for (Instruction &I : instructions(F))
    for (Value *Operand : I.operands())
      if (auto *C = dyn_cast<Constant>(Operand); C && Seen.insert(C).second)
        Pending.push_back(C);
  Function *Stranger = nullptr;
  LazyCallGraph::visitReferences(Pending, Seen, [&](Function &Named) {
    LazyCallGraph::Node *Target = Graph.lookup(Named);
    if (Target && Self->lookup(*Target))
      return;
    auto *Ours = Graph.lookupRefSCC(Self), *Theirs = Target ? Graph.lookupRefSCC(*Target) : nullptr;
    if (!Theirs || (Ours != Theirs && !Ours->isAncestorOf(*Theirs)))
      Stranger = &Named;
  });
  if (Stranger)
    throw Misuse("within a CGSCC pipeline it cannot add a use of '" + Stranger->getName() +
                 "', which this module defines and '" + F.getName() +
                 "' did not reach before; run it outside of cgscc(...), as at optimizer-last");
}

void Session::refresh(Function &F, bool OnlyForControlFlow) {
  if (F.isDeclaration())
    throw Misuse("'" + F.getName() + "' is a declaration, and has no body to analyze");
  auto Entry = Edits.find(&F);
  if (Entry == Edits.end() ||
      !(OnlyForControlFlow ? Entry->second.ControlFlowStale : Entry->second.Stale))
    return;
  requireValid(F);
  if (Now.LoopResults) {
    repairLoopAnalyses(F, *Now.LoopResults, /*Finally=*/false);
    dropExtras();
  } else {
    Now.FAM->invalidate(F, PreservedAnalyses::none());
  }
  Entry->second.Stale = Entry->second.ControlFlowStale = false;
}

void Session::mendAttributes(Function &F) {
  if (auto Entry = Edits.find(&F); Entry != Edits.end())
    Entry->second.Instructions->mend(F);
}

std::vector<Function *> Session::finish(bool KeepsControlFlow) {
  std::vector<Function *> Edited;
  for (auto &[F, Entry] : Edits) {
    if (!F->isDeclaration())
      requireValid(*F);
    if (KeepsControlFlow && Entry.Before && *Entry.Before != controlFlow(*F))
      throw Misuse("it claims to preserve the CFG, but changed that of '" + F->getName() + "'");
    if (Now.CallGraph)
      requireKnownCallees(*F);
    Edited.push_back(F);
    if (Part)
      Part->Edited.insert(F);
  }
  std::string Report;
  raw_string_ostream OS(Report);
  if (ModuleEdited && verifyModule(M, &OS))
    invalid(Report);

  std::vector<Function *> Marked;
  for (auto &[F, Entry] : Edits)
    if (Entry.Instructions->mend(*F))
      Marked.push_back(F);
  // A walk of the call graph comes to the callers next. Otherwise they wait for the end of the
  // module pass or the adaptor, as they would in other shards.
  if (Now.CallGraph)
    mendCallers(Marked, Now.FAM, Now.CurrentLoop ? Now.Reach.Functions.front() : nullptr);

  for (Function *F : Edited) {
    if (F->isDeclaration())
      Now.FAM->clear(*F, F->getName());
    else if (Now.LoopResults)
      repairLoopAnalyses(*F, *Now.LoopResults, /*Finally=*/true);
    else
      Now.FAM->invalidate(*F, afterPython(KeepsControlFlow));
    Edits[F].Stale = Edits[F].ControlFlowStale = false;
  }
  return Edited;
}

GlobalValue::LinkageTypes Session::linkage(const GlobalValue &Global) const {
  return Elsewhere.lookup_or(&Global, Global.getLinkage());
}

bool Session::isDeclaration(const GlobalValue &Global) const {
  return Global.isDeclaration() && !Elsewhere.contains(&Global);
}

} // namespace graphpm
