// Seeing through the type erasure of LLVM's pass managers. For files built with
// -fno-access-control.
#pragma once

#include "llvm/Analysis/CGSCCPassManager.h"
#include "llvm/IR/PassManager.h"
#include "llvm/Transforms/Coroutines/CoroConditionalWrapper.h"
#include "llvm/Transforms/IPO/Inliner.h"
#include "llvm/Transforms/Scalar/LoopPassManager.h"

namespace graphpm {

template <typename Unit, typename Manager, typename... Args>
using Concept = llvm::detail::PassConcept<Unit, Manager, Args...>;
template <typename Unit, typename Manager, typename... Args>
using Held = std::unique_ptr<Concept<Unit, Manager, Args...>>;
using SCC = llvm::LazyCallGraph::SCC;
using ModuleConcept = Concept<llvm::Module, llvm::ModuleAnalysisManager>;
using SCCConcept = llvm::ModuleToPostOrderCGSCCPassAdaptor::PassConceptT;
using FunctionConcept = Concept<llvm::Function, llvm::FunctionAnalysisManager>;

/// The pass inside a type-erased one, if it is a `PassT`.
template <typename PassT, typename Unit, typename Manager, typename... Args>
PassT *as(Concept<Unit, Manager, Args...> &Erased) {
  // Not by name(): how that spells a template depends on the compiler.
  using Model = llvm::detail::PassModel<Unit, PassT, Manager, Args...>;
  // The slot that typeid would read is null in a plugin built without RTTI.
  const std::type_info *Type = (*reinterpret_cast<const std::type_info *const **>(&Erased))[-1];
  return Type && *Type == typeid(Model) ? &static_cast<Model &>(Erased).Pass : nullptr;
}

template <typename Erased>
std::string printPass(Erased &Pass, llvm::PassInstrumentationCallbacks &Callbacks) {
  std::string Text;
  llvm::raw_string_ostream OS(Text);
  Pass.printPipeline(OS, [&](llvm::StringRef Class) {
    llvm::StringRef Name = Callbacks.getPassNameForClassName(Class);
    return Name.empty() ? Class : Name;
  });
  return Text;
}

} // namespace graphpm
