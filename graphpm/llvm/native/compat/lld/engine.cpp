#include "engine.h"

#include "lld/Common/ErrorHandler.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <csignal>
#include <ctime>
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace llvm;

namespace graphpm {
namespace {

int Socket = -1;
pid_t Child = 0;
bool Listening = true;

/// Whether the engine ended well. It explains its own failures, unless a signal has killed it.
bool awaitEngine() {
  int Status = 0;
  if (!Child || sys::RetryAfterSignal(-1, waitpid, std::exchange(Child, 0), &Status, 0) < 0)
    return true;
  if (WIFSIGNALED(Status))
    errs() << "graphpm: error: the LTO engine was killed by SIG" << sigabbrev_np(WTERMSIG(Status))
           << "\n";
  return Status == 0;
}

/// As graphpm/allocator.py does, or the engine would start twice to get this allocator.
void preferJemalloc() {
  Dl_info Ours;
  dladdr(&Socket, &Ours);
  SmallString<128> Path(JEMALLOC);
  sys::path::make_absolute(sys::path::parent_path(Ours.dli_fname), Path);
  if (getenv("LD_PRELOAD") || !sys::fs::exists(Path) || Path.find_first_of(" :") != StringRef::npos)
    return;
  setenv("LD_PRELOAD", Path.c_str(), /*overwrite=*/false);
  setenv("MALLOC_CONF", "thp:always", /*overwrite=*/false);
}

template <typename Transfer> void transfer(Transfer Some, char *At, size_t Left, int Flags) {
  while (Left) {
    ssize_t Done = sys::RetryAfterSignal(-1, Some, Socket, At, Left, Flags);
    if (Done <= 0) {
      awaitEngine();
      lld::exitLld(1);
    }
    At += Done;
    Left -= Done;
  }
}

} // namespace

Message::Message(StringRef Kind) {
  Fields.getRoot() = Fields.getMapNode();
  (*this)["kind"] = Kind;
}

msgpack::ArrayDocNode Message::list(ArrayRef<std::string> Texts) {
  msgpack::ArrayDocNode List = Fields.getArrayNode();
  for (const std::string &Text : Texts)
    List.push_back(copied(Text));
  return List;
}

Message *engine::request() {
  static Message *Request = []() -> Message * {
    const char *Inherited = getenv("_GRAPHPM_ENGINE_SOCKET");
    if (!Inherited || StringRef(Inherited).getAsInteger(10, Socket))
      return nullptr;
    fcntl(Socket, F_SETFD, FD_CLOEXEC);
    unsetenv("_GRAPHPM_ENGINE_SOCKET");
    return receive().release();
  }();
  return Request;
}

void engine::start() {
  if (isRunning())
    return;
  std::string Self = sys::fs::getMainExecutable("", nullptr);
  auto Program = sys::findProgramByName("graphpm", sys::path::parent_path(Self));
  if (!Program && !(Program = sys::findProgramByName("graphpm")))
    lld::fatal("the graphpm command is neither beside " + Self + " nor on the PATH");
  int Ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, Ends))
    lld::fatal("cannot start " + *Program + ": " + sys::StrError());
  fcntl(Ends[1], F_SETFD, 0);
  preferJemalloc();
  std::string Word = "--serve-lld=" + std::to_string(Ends[1]);
  char *Words[] = {Program->data(), Word.data(), nullptr};
  // Ctrl-C waits until the engine is ready for it, or Python would print a traceback.
  posix_spawnattr_t How;
  sigset_t Waiting;
  sigemptyset(&Waiting), sigaddset(&Waiting, SIGINT);
  posix_spawnattr_init(&How), posix_spawnattr_setsigmask(&How, &Waiting);
  posix_spawnattr_setflags(&How, POSIX_SPAWN_SETSIGMASK);
  if (int Problem = posix_spawn(&Child, Words[0], nullptr, &How, Words, environ))
    lld::fatal("cannot start " + *Program + ": " + sys::StrError(Problem));
  close(Ends[1]);
  Socket = Ends[0];
}

bool engine::isRunning() { return Socket >= 0; }

void engine::send(Message &Outgoing) {
  Outgoing["cpu_seconds"] = double(std::clock()) / CLOCKS_PER_SEC;
  Outgoing.Fields.writeToBlob(Outgoing.Packed);
  uint64_t Size = Outgoing.Packed.size();
  transfer(::send, reinterpret_cast<char *>(&Size), sizeof Size, MSG_NOSIGNAL);
  transfer(::send, Outgoing.Packed.data(), Size, MSG_NOSIGNAL);
}

std::unique_ptr<Message> engine::receive() {
  auto Incoming = std::make_unique<Message>();
  uint64_t Size;
  transfer(::recv, reinterpret_cast<char *>(&Size), sizeof Size, 0);
  Incoming->Packed.resize(Size);
  transfer(::recv, Incoming->Packed.data(), Size, 0);
  Incoming->Fields.clear();
  Incoming->Fields.readFromBlob(Incoming->Packed, /*Multi=*/false);
  return Incoming;
}

void engine::letGo() { Listening = false; }

bool engine::finish(bool Linked) {
  if (!isRunning())
    return true;
  Message End("end");
  End["linked"] = Linked;
  if (Listening)
    send(End);
  return awaitEngine();
}

} // namespace graphpm
