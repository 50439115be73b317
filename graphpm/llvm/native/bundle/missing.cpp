// What LLVM's static libraries call, and the wheel would not find on a user's machine.
#include "llvm/Plugins/PassPlugin.h"

#include <condition_variable>
#include <cstdarg>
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

// A library that was compiled with glibc 2.38 or later calls these in place of `strtol` and its
// like. They differ only in that they also take numbers such as 0b101.
#if !__GLIBC_PREREQ(2, 38)
extern "C" {
long __isoc23_strtol(const char *Text, char **End, int Base) { return strtol(Text, End, Base); }
long long __isoc23_strtoll(const char *Text, char **End, int Base) {
  return strtoll(Text, End, Base);
}
unsigned long __isoc23_strtoul(const char *Text, char **End, int Base) {
  return strtoul(Text, End, Base);
}
unsigned long long __isoc23_strtoull(const char *Text, char **End, int Base) {
  return strtoull(Text, End, Base);
}
int __isoc23_sscanf(const char *Text, const char *Format, ...) {
  va_list Targets;
  va_start(Targets, Format);
  int Count = vsscanf(Text, Format, Targets);
  va_end(Targets);
  return Count;
}
}
#endif
