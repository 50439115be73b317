// `-Os` and `-Oz` on every version of LLVM.
//
// From LLVM 23 there are no such pipelines. Code is optimized for size by the one for `-O2`, where
// a function has the attribute `optsize` or `minsize`. So there `default<Oz>` stands for
// `function(optimize-for-size<z>),default<O2>`, whose first pass adds those attributes.
#pragma once

#include "llvm/Passes/PassBuilder.h"

namespace graphpm::compat {

/// Teaches the parser `optimize-for-size`. Every version has it, as saved pipelines may name it.
void registerOptimizeForSize(llvm::PassBuilder &Builder);

/// The pipeline's text as this LLVM's parser takes it.
std::string withKnownLevels(llvm::StringRef Text);

/// The level for a name such as "O2", if this LLVM has it.
std::optional<llvm::OptimizationLevel> levelNamed(llvm::StringRef Name);

} // namespace graphpm::compat
