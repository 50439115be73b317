#include "retry.h"

#include "wrap.h"

#include <unistd.h>

using namespace llvm;

namespace graphpm {
namespace {

constexpr const char *EarlierVariable = "_GRAPHPM_FAILED_WITH";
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

HeldStream &HeldOut = *new HeldStream(outs()), &HeldErrors = *new HeldStream(errs());
std::vector<const char *> CommandLine;
std::string Earlier;
bool MayRetry = false;

} // namespace

void retry::begin(ArrayRef<const char *> Words) {
  CommandLine = Words;
  CommandLine.push_back(nullptr);
  if (const char *Said = getenv(EarlierVariable)) {
    Earlier = Said;
    unsetenv(EarlierVariable);
    HeldOut.Holds = HeldErrors.Holds = true; // Until LTO, it says what the first link has said.
  }
}

raw_ostream &retry::out() { return HeldOut; }
raw_ostream &retry::errors() { return HeldErrors; }
StringRef retry::earlierErrors() { return Earlier; }

void retry::answered(bool Provisional) {
  MayRetry = Provisional;
  for (HeldStream *Each : {&HeldOut, &HeldErrors})
    Each->Held.clear(), Each->Holds = Provisional;
}

/// Every end of lld comes here, even that after too many errors.
WRAP(EXIT, void, leave, int Status, bool NoCleanup) {
  if (Status && MayRetry && !HeldErrors.Held.empty()) {
    setenv(EarlierVariable, HeldErrors.Held.substr(0, MostPassedOn).c_str(), /*overwrite=*/true);
    execv("/proc/self/exe", const_cast<char **>(CommandLine.data()));
  }
  HeldOut.release(), HeldErrors.release();
  real_leave(Status, NoCleanup);
}

} // namespace graphpm
