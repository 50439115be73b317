// Where each thread is in its passes, kept so that it can still be told after a crash.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

#include <functional>

namespace graphpm {

void enterPass(llvm::StringRef Pass, llvm::StringRef Function);

/// As in "pass 'gvn' on function 'main'". Empty outside of any pass.
std::string position();

/// Runs passes, and adds the position to their FatalFailure.
void inPasses(bool CodeGeneration, llvm::function_ref<void()> Run);

/// Code generation announces only its optional passes. This reads the true one from LLVM's stack.
void refinePosition();

/// From now on, this thread keeps its position in the file `Descriptor`, for another process to
/// read: eight bytes that count the passes entered, and then the text, which ends in a NUL.
void sharePosition(int Descriptor);
inline constexpr size_t PositionBytes = 4096;

/// Is called on the thread that crashed, with the signal, and must end the process.
using CrashHandler = std::function<void(int)>;

/// For this thread. Returns the one that it replaces.
CrashHandler catchCrashes(CrashHandler Handler);

/// Turns a crash in `Run` into a FatalFailure. LLVM's readers trust their input, and crash on
/// corrupt bitcode. This is for them alone: they hold no lock, and work in a context of their own.
void survive(llvm::function_ref<void()> Run);

} // namespace graphpm
