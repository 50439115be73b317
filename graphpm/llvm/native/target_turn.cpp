#include "target_turn.h"

#include "codegen.h"

#include "llvm/Support/CommandLine.h"

#include <condition_variable>
#include <map>
#include <mutex>

using namespace llvm;

namespace graphpm {
namespace {

cl::opt<unsigned> &option(StringRef Name) {
  return *static_cast<cl::opt<unsigned> *>(cl::getRegisteredOptions()[Name]);
}

struct Turns {
  using Limits = std::pair<unsigned, unsigned>;

  void switchTo(Triple::ArchType Arch) {
    Saved[Current] = {Fewest, Largest};
    auto [Low, High] = Saved.try_emplace(Arch, Initial).first->second;
    Fewest = Low;
    Largest = High;
    Current = Arch;
  }

  cl::opt<unsigned> &Fewest = option("min-jump-table-entries");
  cl::opt<unsigned> &Largest = option("max-jump-table-size");
  const Limits Initial{Fewest, Largest};
  const Triple::ArchType Host = Triple(hostTriple()).getArch();
  std::map<Triple::ArchType, Limits> Saved;
  Triple::ArchType Current = Host;
  unsigned Working = 0;
  std::mutex Lock;
  std::condition_variable Idle;
};

Turns &turns() {
  static Turns &All = *new Turns; // Never destroyed: a thread may be working as the process exits.
  return All;
}

thread_local unsigned Depth = 0; // A thread never waits for itself.

} // namespace

TargetTurn::TargetTurn(Triple::ArchType Arch) {
  if (Depth++)
    return;
  Turns &All = turns();
  if (Arch == Triple::UnknownArch)
    Arch = All.Host;
  std::unique_lock Held(All.Lock);
  All.Idle.wait(Held, [&] { return !All.Working || All.Current == Arch; });
  if (All.Current != Arch)
    All.switchTo(Arch);
  ++All.Working;
}

TargetTurn::~TargetTurn() {
  if (--Depth)
    return;
  Turns &All = turns();
  std::lock_guard Held(All.Lock);
  if (!--All.Working)
    All.Idle.notify_all();
}

} // namespace graphpm
