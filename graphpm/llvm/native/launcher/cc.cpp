// graphpm-cc and graphpm-c++. To start Python takes as long as to compile a small file, so a
// command in which graphpm can have no part but the link goes straight to clang. Any other, and any
// that is in doubt, goes to graphpm/commands/standins/cc.py, which would do the same with those
// that are let through.
#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <unistd.h>
#include <vector>

namespace fs = std::filesystem;
using std::string_view;

namespace {

constexpr size_t LargeSource = 100'000; // As in commands/standins/words.py.
constexpr int MostWrappers = 4;         // As in commands/standins/callers.py.

std::string variable(const char *Name) { return getenv(Name) ? getenv(Name) : ""; }
bool contains(string_view Text, string_view Part) { return Text.find(Part) != Text.npos; }

bool isOneOf(string_view Word, std::initializer_list<string_view> All) {
  return std::find(All.begin(), All.end(), Word) != All.end();
}

/// Whether all of these options change nothing in a compile that is too small to split.
bool areIdle(const std::string &Flags) {
  std::istringstream Words(Flags);
  for (std::string Word; Words >> Word;) {
    std::string Name = Word.starts_with("-j") ? "-j" : Word.substr(0, Word.find('='));
    std::string Value = Word.substr(Name.size());
    if (Value.empty() && !(Words >> Value))
      return false;
    if (Name == "-j" ? Value.find_first_not_of("0123456789") != Value.npos
                     : !isOneOf(Name, {"--cache-dir", "--cache-size", "--memory", "--merge",
                                       "--reproducer", "--scheduler"}))
      return false;
  }
  return Flags.find_first_of("'\"\\") == Flags.npos;
}

/// A source file that is large, or may include other source files.
bool mayBeLarge(const fs::path &Path) {
  std::error_code Ignored;
  if (!isOneOf(Path.extension().native(),
               {".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".i", ".ii", ".cl", ".ll", ".bc"}) ||
      !fs::is_regular_file(Path, Ignored))
    return false;
  std::string Text(LargeSource, '\0');
  if (std::ifstream(Path).read(Text.data(), LargeSource))
    return true;
  return std::ranges::any_of(std::array{".c\"", ".cc\"", ".cpp\"", ".cxx\""},
                             [&](string_view End) { return contains(Text.c_str(), End); });
}

bool concernsGraphpm(string_view Word) {
  return Word.starts_with("@") || Word.starts_with("-cc1") || Word.starts_with("-Xgraphpm") ||
         Word.starts_with("--graphpm") || Word.ends_with(".py") ||
         (Word.starts_with("-fuse-ld=") && Word != "-fuse-ld=lld") || mayBeLarge(Word);
}

bool mayBeUnderCache() {
  std::error_code Ignored;
  std::string Process = std::to_string(getppid()), Status;
  for (int Level = 0; Level != MostWrappers; ++Level) {
    if (contains(fs::read_symlink("/proc/" + Process + "/exe", Ignored).filename().native(),
                 "ccache"))
      return true;
    std::getline(std::ifstream("/proc/" + Process + "/stat"), Status, '\0');
    std::istringstream(Status.substr(Status.rfind(')') + 1)) >> Process >> Process;
  }
  return getenv("CCACHE_DISABLE");
}

/// The folder of this LLVM's tools, as llvm/toolchain.py finds it. Empty if it is not there.
fs::path toolsFolder() {
  std::istringstream Folders(variable("PATH"));
  fs::path Found = TOOLS;
  for (std::string Folder; Found.empty() && std::getline(Folders, Folder, ':');) {
    std::error_code Ignored;
    fs::path Real = fs::canonical(fs::path(Folder) / VERSIONED_CLANG, Ignored);
    if (Real.filename().native().starts_with("clang"))
      Found = Real.parent_path();
  }
  return Found;
}

/// Returns only if the program cannot be started.
void become(std::vector<std::string> Command, char **Rest) {
  std::vector<char *> Words;
  for (std::string &Word : Command)
    Words.push_back(Word.data());
  do
    Words.push_back(*Rest);
  while (*Rest++);
  execvp(Words[0], Words.data());
}

} // namespace

int main(int Count, char **Words) {
  fs::path Self = fs::read_symlink("/proc/self/exe"), Tools = toolsFolder();
  if (!Tools.empty() && variable("GRAPHPM_LIMITS").empty() && areIdle(variable("GRAPHPM_FLAGS")) &&
      std::none_of(Words + 1, Words + Count, concernsGraphpm) && !mayBeUnderCache()) {
    setenv("_GRAPHPM_CC_FLAGS", "", /*overwrite=*/true);
    become({Tools / (Self.native().ends_with("++") ? "clang++" : "clang"),
            "--start-no-unused-arguments", "-fuse-ld=lld",
            "--ld-path=" + (Self.parent_path() / "graphpm-ld").native(),
            "--end-no-unused-arguments"},
           Words + 1);
  }
  for (fs::path Program : {Self.parent_path() / "graphpm", fs::path("graphpm")})
    become({Program, "--stand-in=" + Self.native()}, Words + 1);
  std::cerr << "graphpm: error: the graphpm command is neither beside " << Self.native()
            << " nor on the PATH: " << strerror(errno) << "\n";
  return 1;
}
