// Puts passes, given as text, at LLVM's extension points.
#pragma once

#include "compat/private_access.h"

namespace llvm {
class PassBuilder;
}

namespace graphpm {

using Extensions = std::vector<std::pair<std::string, std::string>>; // Each point, and its passes.

class ExtensionPoints {
public:
  ExtensionPoints(llvm::PassBuilder &Builder, const Extensions &Given);

  /// Parses each text once, as an error could not leave LLVM's callback later.
  void validate();

  /// Adds the passes of a point that is graphpm's own, and unknown to LLVM.
  void invoke(const std::string &Point, llvm::ModulePassManager &Passes);

  Origins Added;

private:
  template <typename Manager>
  void add(const std::string &Point, const std::string &Text, Manager &To);

  llvm::PassBuilder &Builder;
  Extensions Own;
  std::vector<std::function<void()>> Trials;
};

} // namespace graphpm
