#include "retry.h"

#include "wrap.h"

#include "lld/Common/ErrorHandler.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <list>
#include <map>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

using namespace llvm;

namespace graphpm {
namespace {

constexpr const char *EarlierVariable = "_GRAPHPM_FAILED_WITH";
constexpr const char *PipesVariable = "_GRAPHPM_PIPES"; // Lines of a copy, a space and a path.
constexpr size_t MostPassedOn = 1 << 16; // A variable of the environment holds twice that.

/// Writes through to another stream, or keeps what it is given.
class HeldStream final : public raw_ostream {
public:
  explicit HeldStream(raw_ostream &To) : raw_ostream(/*unbuffered=*/true), To(To) {}
  bool is_displayed() const override { return To.is_displayed(); }
  bool has_colors() const override { return To.has_colors(); }

  void release() {
    To << std::exchange(Held, {});
    To.flush();
    Holds = false;
  }

  std::string Held;
  bool Holds = false;

private:
  void write_impl(const char *Text, size_t Size) override {
    Holds ? void(Held.append(Text, Size)) : To.write(Text, Size).flush();
  }
  uint64_t current_pos() const override { return 0; }

  raw_ostream &To;
};

/// Collects what is written to standard output. lld writes a map there past its own streams.
class HeldOutput {
public:
  HeldOutput() : Real(dup(STDOUT_FILENO)) {
    int Ends[2];
    if (Real < 0 || pipe(Ends))
      return;
    try {
      Reader = std::thread([this, From = Ends[0]] {
        consumeError(sys::fs::readNativeFileToEOF(From, Held));
        close(From);
      });
      dup2(Ends[1], STDOUT_FILENO);
    } catch (const std::system_error &) { // With no thread to be had, nothing is held.
    }
    close(Ends[1]);
  }

  /// Makes standard output what it was, and returns what has been written meanwhile.
  StringRef end() {
    if (Reader.joinable()) {
      outs().flush();
      dup2(Real, STDOUT_FILENO), close(Real);
      Reader.join();
    }
    return Held;
  }

private:
  int Real;
  SmallString<0> Held;
  std::thread Reader;
};

HeldStream &HeldOut = *new HeldStream(outs()), &HeldErrors = *new HeldStream(errs());
std::vector<const char *> CommandLine;
std::string Earlier;
std::map<std::string, std::string> Pipes; // The path of each one's copy.
HeldOutput *Provisional = nullptr;        // Not null while a failure is not final.

} // namespace

void retry::begin(MutableArrayRef<const char *> Words) {
  if (const char *Listed = getenv(PipesVariable))
    for (StringRef Line : split(StringRef(Listed).rtrim('\n'), '\n'))
      Pipes.emplace(Line.split(' ').second, Line.split(' ').first);
  unsetenv(PipesVariable);
  static std::list<std::string> Replaced;
  for (const char *&Word : Words)
    if (Word[0] == '@')
      Word = Replaced.emplace_back("@" + rereadable(Word + 1)).c_str();
  CommandLine.assign(Words.begin(), Words.end());
  CommandLine.push_back(nullptr);
  if (const char *Said = getenv(EarlierVariable)) {
    Earlier = Said;
    unsetenv(EarlierVariable);
    HeldOut.Holds = HeldErrors.Holds = true; // Until LTO, it says what the first link has said.
  }
}

std::string retry::rereadable(const std::string &Path) {
  if (auto Known = Pipes.find(Path); Known != Pipes.end())
    return Known->second;
  if (bool IsPipe; !sys::fs::is_other(Path, IsPipe) && IsPipe)
    if (auto Read = MemoryBuffer::getFileAsStream(Path))
      if (int Copy = memfd_create("pipe", 0); Copy >= 0) {
        raw_fd_ostream(Copy, /*shouldClose=*/false) << (*Read)->getBuffer();
        return Pipes[Path] = "/proc/self/fd/" + std::to_string(Copy);
      }
  return Path;
}

raw_ostream &retry::out() { return HeldOut; }
raw_ostream &retry::errors() { return HeldErrors; }
StringRef retry::earlierErrors() { return Earlier; }

void retry::answered(bool IsProvisional) {
  for (HeldStream *Each : {&HeldOut, &HeldErrors})
    Each->Held.clear();
  HeldOut.Holds = false, HeldErrors.Holds = IsProvisional;
  if (!IsProvisional)
    return;
  Provisional = new HeldOutput;
  lld::errorHandler().errorHandlingScript = ""; // The second link runs it, if the error is real.
}

/// Every end of lld comes here, even that after too many errors.
WRAP(EXIT_PROCESS, void, leave, int Status, bool NoCleanup) {
  StringRef Printed = Provisional ? Provisional->end() : "";
  if (Status && Provisional && !HeldErrors.Held.empty()) {
    std::string Listed;
    for (auto &[Path, Copy] : Pipes)
      Listed += Copy + " " + Path + "\n";
    setenv(PipesVariable, Listed.c_str(), /*overwrite=*/true);
    setenv(EarlierVariable, HeldErrors.Held.substr(0, MostPassedOn).c_str(), /*overwrite=*/true);
    execv("/proc/self/exe", const_cast<char **>(CommandLine.data()));
  }
  HeldOut << Printed;
  HeldOut.release(), HeldErrors.release();
  real_leave(Status, NoCleanup);
}

} // namespace graphpm
