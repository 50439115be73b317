// What a profile says of calls. From that, Python chooses what a region imports, and what it owns.
#pragma once

#include "llvm/IR/Module.h"

#include <map>

namespace graphpm {

/// `FunctionProfile` in graphpm/summary/profile.py explains each part.
using FunctionProfile = std::tuple<unsigned, std::vector<std::pair<std::string, uint64_t>>,
                                   std::vector<std::pair<uint64_t, uint64_t>>>;

/// Nothing if the profile has nothing to say of its calls.
std::optional<FunctionProfile> profileOf(llvm::Function &F);

/// The functions that indirect-call promotion would find for these hashes of names, by their places
/// among the module's symbols.
std::map<uint64_t, unsigned> functionsByHash(llvm::Module &M, const std::vector<uint64_t> &Hashes);

/// A count is hot from the first of these, and cold up to the second.
std::pair<uint64_t, uint64_t> countThresholds(llvm::Module &M);

/// Whether the module was compiled with a profile that was sampled, and not counted.
bool hasSampleProfile(llvm::Module &M);

/// Whether the file is a profile with no context-sensitive counts, so that a link has no use for
/// it. clang passes every profile on to the linker.
bool isPlainProfile(const std::string &Path);

} // namespace graphpm
