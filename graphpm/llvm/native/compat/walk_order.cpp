#include "walk_order.h"

#include "llvm/Analysis/LazyCallGraph.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace graphpm {

static constexpr StringLiteral WalkList = "graphpm.walk";

DenseMap<const Function *, unsigned> placesInWalk(Module &M) {
  TargetLibraryInfoImpl Known(M.getTargetTriple());
  TargetLibraryInfo Library(Known);
  LazyCallGraph Graph(M, [&](Function &) -> TargetLibraryInfo & { return Library; });
  Graph.buildRefSCCs();
  DenseMap<const Function *, unsigned> Places;
  for (LazyCallGraph::RefSCC &Outer : Graph.postorder_ref_sccs())
    for (LazyCallGraph::SCC &Inner : Outer)
      for (LazyCallGraph::Node &Each : Inner)
        Places.try_emplace(&Each.getFunction(), Places.size());
  return Places;
}

void writeWalkOrder(Module &Shard, ArrayRef<Function *> InOrder) {
  SmallVector<Metadata *> Items;
  for (Function *F : InOrder)
    Items.push_back(ConstantAsMetadata::get(F));
  NamedMDNode *List = Shard.getOrInsertNamedMetadata(WalkList);
  List->clearOperands();
  List->addOperand(MDTuple::getDistinct(Shard.getContext(), Items));
}

void followWalkOrder(Module &Shard, ModuleAnalysisManager &MAM) {
  NamedMDNode *List = Shard.getNamedMetadata(WalkList);
  if (!List)
    return;
  LazyCallGraph &Graph = MAM.getResult<LazyCallGraphAnalysis>(Shard);
  DenseMap<const LazyCallGraph::Node *, unsigned> Places;
  LazyCallGraph::EdgeSequence Entries;
  for (Metadata *Item : List->getOperand(0)->operands())
    if (auto *F = mdconst::dyn_extract_or_null<Function>(Item); F && !F->empty()) {
      Places.try_emplace(&Graph.get(*F), Places.size());
      Entries.insertEdgeInternal(Graph.get(*F), LazyCallGraph::Edge::Ref);
    }
  for (LazyCallGraph::Edge &Own : Graph.EntryEdges)
    if (!Entries.lookup(Own.getNode()))
      Entries.insertEdgeInternal(Own.getNode(), LazyCallGraph::Edge::Ref);
  std::swap(Entries, Graph.EntryEdges);
  Graph.buildRefSCCs();
  std::swap(Entries, Graph.EntryEdges);
  List->eraseFromParent();
  // The search may still have entered an SCC elsewhere, by way of a function's address.
  for (LazyCallGraph::RefSCC &Outer : Graph.postorder_ref_sccs())
    for (LazyCallGraph::SCC &Inner : Outer)
      stable_sort(Inner.Nodes,
                  [&](auto *A, auto *B) { return Places.lookup(A) < Places.lookup(B); });
}

} // namespace graphpm
