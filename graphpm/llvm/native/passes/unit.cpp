#include "unit.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/LoopNestAnalysis.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassInstrumentation.h"
#include "llvm/IR/Verifier.h"

using namespace llvm;

namespace graphpm {

IRUnit::IRUnit(const LazyCallGraph::SCC &C)
    : C(&C), F(C.size() ? &C.begin()->getFunction() : nullptr) {}
IRUnit::IRUnit(const Loop &L) : F(L.getHeader()->getParent()), L(&L) {}
IRUnit::IRUnit(const LoopNest &Nest) : IRUnit(Nest.getOutermostLoop()) {}

IRUnit IRUnit::of(const Any &IR) {
  if (auto *F = any_cast<const Function *>(&IR))
    return **F;
  if (auto *L = any_cast<const Loop *>(&IR))
    return **L;
  if (auto *C = any_cast<const LazyCallGraph::SCC *>(&IR))
    return **C;
  auto *M = any_cast<const Module *>(&IR);
  return M ? IRUnit(**M) : IRUnit();
}

const char *IRUnit::scope() const {
  return M ? "module" : C ? "cgscc" : L ? "loop" : F ? "function" : "";
}

std::string IRUnit::name() const {
  if (L)
    return ("loop %" + L->getName() + " in function " + F->getName()).str();
  return M ? "[module]" : C ? C->getName() : F ? F->getName().str() : "";
}

SmallVector<Function *, 1> IRUnit::functions() const {
  SmallVector<Function *, 1> All;
  if (C)
    for (LazyCallGraph::Node &Node : *C)
      All.push_back(&Node.getFunction());
  else if (F)
    All.push_back(const_cast<Function *>(F));
  return All;
}

bool IRUnit::hasAny(const NameSet &Names) const {
  auto Named = [&](const Function &One) { return Names.count(std::string_view(One.getName())); };
  return Names.empty() || (M ? any_of(*M, Named) : any_of(make_pointee_range(functions()), Named));
}

std::string IRUnit::text(const NameSet &Names) const {
  std::string Text;
  raw_string_ostream OS(Text);
  if (M && Names.empty()) {
    M->print(OS, nullptr);
  } else if (M) {
    for (const Function &One : *M)
      OS << IRUnit(One).text(Names);
  } else if (L) {
    if (hasAny(Names))
      printLoop(const_cast<Loop &>(*L), OS);
  } else {
    for (Function *One : functions())
      if (IRUnit(*One).hasAny(Names) && !(C && One->isDeclaration()))
        C ? One->print(OS) : One->Value::print(OS); // They number the metadata differently.
  }
  return Text;
}

int64_t IRUnit::size() const {
  int64_t Size = M ? const_cast<Module *>(M)->getInstructionCount() : 0;
  for (Function *One : functions())
    Size += One->getInstructionCount();
  return Size;
}

std::string IRUnit::fault() const {
  std::string Report;
  raw_string_ostream OS(Report);
  if (M || (C && F))
    verifyModule(M ? *M : *F->getParent(), &OS);
  else if (F)
    verifyFunction(*F, &OS);
  return Report;
}

} // namespace graphpm
