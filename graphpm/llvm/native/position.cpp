#include "position.h"
#include "support.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/PrettyStackTrace.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/raw_ostream.h"

#include <csetjmp>
#include <csignal>
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>

using namespace llvm;

namespace graphpm {
namespace {

struct Position {
  uint64_t Entered;
  char Text[PositionBytes - sizeof(uint64_t)];
};

thread_local Position Private, *Shared = nullptr;
thread_local bool GeneratingCode = false;
thread_local CrashHandler *OnCrash = nullptr;
thread_local sigjmp_buf *Refuge = nullptr;

Position &here() { return Shared ? *Shared : Private; }

constexpr int CrashSignals[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
struct sigaction HostActions[NSIG];

void crashed(int Signal) {
  if (Refuge)
    siglongjmp(*Refuge, Signal);
  if (CrashHandler *Handler = std::exchange(OnCrash, nullptr)) {
    // The crash may have left a lock held, for which the handler would wait for ever.
    signal(SIGALRM, SIG_DFL);
    alarm(30);
    refinePosition();
    (*Handler)(Signal);
  }
  sigaction(Signal, &HostActions[Signal], nullptr);
  raise(Signal);
}

/// The handler needs a stack of its own, as an overflow may be what has happened.
struct SpareStack {
  SpareStack() { sigaltstack(&Ours, nullptr); }
  ~SpareStack() {
    Ours.ss_flags = SS_DISABLE;
    sigaltstack(&Ours, nullptr);
    munmap(Ours.ss_sp, Ours.ss_size);
  }

  static constexpr size_t Size = 8 << 20;
  stack_t Ours{mmap(nullptr, Size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 0,
               Size};
};

void installHandler() {
  struct sigaction Action = {};
  Action.sa_handler = crashed;
  Action.sa_flags = SA_ONSTACK;
  for (int Signal : CrashSignals)
    sigaction(Signal, &Action, &HostActions[Signal]);
}

void prepareThread() {
  static std::once_flag Installed;
  std::call_once(Installed, installHandler);
  thread_local SpareStack Spare;
}

} // namespace

void enterPass(StringRef Pass, StringRef Function) {
  Position &Now = here();
  char *End = Now.Text;
  auto Add = [&](StringRef Part) {
    End = (char *)mempcpy(End, Part.data(), std::min<size_t>(Part.size(), 2000));
  };
  Add("pass '"), Add(Pass), Add("'");
  if (!Function.empty())
    Add(" on function '"), Add(Function), Add("'");
  *End = 0;
  ++Now.Entered;
}

std::string position() { return here().Text; }

void inPasses(bool CodeGeneration, function_ref<void()> Run) {
  SaveAndRestore Outside(GeneratingCode, CodeGeneration);
  scope_exit Leave([] { here().Text[0] = 0; });
  try {
    Run();
  } catch (const FatalFailure &Fatal) {
    RestorePrettyStackState(nullptr); // Its entries lived in the frames that have been dropped.
    std::string Where = position();
    throw FatalFailure(Where + (Where.empty() ? "" : ": ") + Fatal.what());
  }
}

void refinePosition() {
  auto *Entry = static_cast<const PrettyStackTraceEntry *>(SavePrettyStackState());
  for (; GeneratingCode && Entry; Entry = Entry->getNextEntry()) {
    SmallString<4096> Text;
    raw_svector_ostream OS(Text);
    Entry->print(OS);
    if (auto [Pass, Unit] = Text.str().split("' on "); Pass.consume_front("Running pass '"))
      return enterPass(Pass, Unit.consume_front("function '@") ? Unit.trim("\"'\n") : "");
  }
}

void sharePosition(int Descriptor) {
  void *Memory = mmap(nullptr, PositionBytes, PROT_READ | PROT_WRITE, MAP_SHARED, Descriptor, 0);
  if (Memory == MAP_FAILED)
    throw Failure(strerror(errno));
  Shared = static_cast<Position *>(Memory);
}

CrashHandler catchCrashes(CrashHandler Handler) {
  prepareThread();
  std::unique_ptr<CrashHandler> Previous(
      std::exchange(OnCrash, Handler ? new CrashHandler(std::move(Handler)) : nullptr));
  return Previous ? std::move(*Previous) : nullptr;
}

void survive(function_ref<void()> Run) {
  prepareThread();
  sigjmp_buf Here;
  SaveAndRestore Inside(Refuge, &Here);
  if (sigsetjmp(Here, /*savemask=*/1))
    throw FatalFailure("LLVM crashed on it");
  Run();
}

} // namespace graphpm
