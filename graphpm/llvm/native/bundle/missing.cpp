// What LLVM's static libraries call, and the wheel would not find on a user's machine.
#include "llvm/Plugins/PassPlugin.h"

#include <condition_variable>
#include <sys/random.h>

// Debian links Polly into its LLVM. graphpm never runs it, and the wheel leaves it out.
llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "absent", [](llvm::PassBuilder &) {}};
}

// These two are all that would need more than glibc 2.34 and GCC 11's C++ library, which are what
// RHEL 9 and Amazon Linux 2023 have.

extern "C" uint32_t arc4random() noexcept {
  uint32_t Bits;
  if (getentropy(&Bits, sizeof Bits))
    abort();
  return Bits;
}

void std::condition_variable::wait(unique_lock<mutex> &Held) {
  pthread_cond_wait(native_handle(), Held.mutex()->native_handle());
}
