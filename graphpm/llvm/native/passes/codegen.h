// Target machines and code generation.
#pragma once

#include "support.h"

#include <memory>
#include <tuple>
#include <vector>

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace graphpm {

struct Watch;

struct TargetSpec {
  std::string Triple; // Empty: no target, as for `opt` on a module without a triple.
  std::string CPU;
  std::string Features;
  std::string Relocation; // As for llc's -relocation-model, or empty for the target's default.
  int Level = 2;
  bool ForLinker = false; // As in lld's LTO: a section for each symbol, and so on.
  std::string DwoFile;    // Under split DWARF, the name that the object has for its other half.

  bool operator==(const TargetSpec &Other) const { return fields() == Other.fields(); }
  auto fields() const
      -> std::tuple<std::string, std::string, std::string, std::string, int, bool, std::string> {
    return {Triple, CPU, Features, Relocation, Level, ForLinker, DwoFile};
  }
};

/// Null for an empty triple. `M`, if given, supplies the code model and the ABI.
std::shared_ptr<llvm::TargetMachine> createTargetMachine(const TargetSpec &Spec,
                                                         const llvm::Module *M);

/// The code, and the contents of the .dwo file if there is to be one.
/// `Plugins` first get their callbacks, as in `llc`, and may write the code themselves.
std::pair<Bytes, Bytes> emitCode(llvm::Module &M, llvm::TargetMachine &TM, bool Assembly,
                                 llvm::ArrayRef<std::string> Plugins, Watch *Asked);

/// One triple for each architecture that this LLVM can generate code for.
std::vector<std::string> targetTriples();

struct TripleParts {
  std::string Normalized, Arch, OS, Format;
};
TripleParts parseTriple(const std::string &Text);
std::string hostTriple();

} // namespace graphpm
