// Takes apart the managers that LLVM has built, and puts their passes together in another way. The
// passes stay the very same objects, with all the settings that their text would lose.
//
// Python says how, in a pipeline's text with two more names. S is a source, and N counts its
// passes and adaptors in the order in which they are described.
//
//   built<S.N>                     that pass, or that adaptor with all that is in it
//   inliner<S.N>(a,walk(b),c)      a wrapper with the thresholds of that one, around a, b and c
#pragma once

#include "private_access.h"

#include <optional>

namespace graphpm {

struct Arrangement {
  /// Texts of further passes, which are sources 1 and so on. Source 0 is the pipeline.
  std::vector<std::string> Spares;
  /// Without one, the sources stand in a row, so that they can be described.
  std::optional<std::string> Text;
  /// The extension point and the guard of each pass and adaptor that results.
  std::vector<std::pair<std::string, std::string>> Labels;
};

llvm::ModulePassManager arrange(const Arrangement &Wanted,
                                std::vector<llvm::ModulePassManager> Sources,
                                llvm::PassBuilder &Builder, Origins &Points, Origins &Guards);

} // namespace graphpm
