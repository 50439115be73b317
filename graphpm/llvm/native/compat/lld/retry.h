// Links once more, with code from the whole module, if the link of code from shards or regions
// fails.
//
// Whole-program optimization may remove what would fail a link, such as the only use of a variable
// that nothing defines, and a split may keep it. Only lld can tell, and it links once in a process.
// So what it says of such code is held back. If it fails, the process starts again, and the engine
// is told why. The user sees only the messages of the link that counts.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/raw_ostream.h"

namespace graphpm::retry {

/// `Words` are the command line. A response file that is a pipe is replaced by a copy.
void begin(llvm::MutableArrayRef<const char *> Words);

/// The path itself, or for a pipe that of a copy, which the second link gets too.
std::string rereadable(const std::string &Path);

/// What lld is to write to.
llvm::raw_ostream &out();
llvm::raw_ostream &errors();

/// The errors of the first link, if this is the second.
llvm::StringRef earlierErrors();

/// The engine has given its code. If that is `Provisional`, a failure from now on is not final.
void answered(bool Provisional);

} // namespace graphpm::retry
