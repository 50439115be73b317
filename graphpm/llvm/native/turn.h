// LLVM's options are global to the process. A job's own live there, and so do the jump table limits
// that some back ends (AVR, Hexagon, PowerPC, WebAssembly) set for every other target to read.
// So threads take turns: those with the same architecture and options run together, and find the
// options as if no other job had ever run.
#pragma once

#include "llvm/TargetParser/Triple.h"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace llvm {
struct PassPluginLibraryInfo;
}

namespace graphpm {

using OptionList = std::vector<std::pair<std::string, std::string>>; // Names and values.

/// The value that `Name` was last given, if it is in the list.
std::optional<std::string> valueOf(const OptionList &Options, llvm::StringRef Name);

class Turn {
public:
  /// Waits until no thread is working with other settings. An unknown architecture is the host's.
  Turn(llvm::Triple::ArchType Arch, const OptionList &Options);
  Turn(const Turn &) = delete;
  ~Turn();
};

/// Loads a C++ pass plugin, once for each process. That adds its options to LLVM's.
/// Its symbols stay its own, or a later build of it would call this build's functions.
const llvm::PassPluginLibraryInfo &loadPlugin(const std::string &Path);

/// Lets the plugins that are loaded later use this one's symbols.
void sharePluginSymbols(const std::string &Path);

/// Each of LLVM's options, and whether it needs a value.
std::map<std::string, bool> knownOptions();

} // namespace graphpm
