// What every part of the bridge needs: one kind of error, raw bytes, and LLVM's set-up.
#pragma once

#include "llvm/ADT/Twine.h"
#include "llvm/Support/Error.h"

#include <atomic>
#include <stdexcept>
#include <string>
#include <vector>

namespace graphpm {

/// Reaches Python as `LLVMError`.
struct Failure : std::runtime_error {
  explicit Failure(const llvm::Twine &Message) : std::runtime_error(Message.str()) {}
};

/// Reaches Python as `FatalError`.
///
/// `report_fatal_error`, thrown through LLVM's frames. They run no destructors on the way, so
/// whatever LLVM was working on must be leaked and never touched again.
struct FatalFailure : Failure {
  using Failure::Failure;
};

/// A Python `bytes`, borrowed for the length of one call.
struct BytesView {
  llvm::StringRef Data;
};

/// Becomes a Python `bytes`.
struct Bytes {
  std::string Data;
};

/// Set from any thread to make running passes stop early.
struct Cancellation {
  std::atomic<bool> Requested{false};
};

inline void check(llvm::Error E) {
  if (E)
    throw Failure(llvm::toString(std::move(E)));
}

template <typename T> T check(llvm::Expected<T> Value) {
  check(Value.takeError());
  return std::move(*Value);
}

/// The verifier's first complaint, with the IR that it quotes.
std::string firstComplaint(llvm::StringRef Report);

/// With each `@FILE` replaced by the words in it, as LLVM's programs do that.
std::vector<std::string> expandResponseFiles(const std::vector<std::string> &Words,
                                             bool AsOnWindows);

/// Has the allocator give the system back the pages that it keeps for reuse.
void releaseFreeMemory();

/// Registers every target and the fatal error handler. Called once, on import.
void initializeLLVM();

} // namespace graphpm
