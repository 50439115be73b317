#include "turn.h"

#include "passes/codegen.h"

#include "llvm-c/Core.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/CommandLine.h"

#include <condition_variable>
#include <dlfcn.h>
#include <map>
#include <mutex>

using namespace llvm;

namespace graphpm {
namespace {

cl::Option &option(StringRef Name) {
  cl::Option *Found = cl::getRegisteredOptions().lookup(Name);
  if (!Found)
    throw Failure("LLVM has no option -" + Name);
  return *Found;
}

struct Turns {
  using Settings = std::pair<Triple::ArchType, OptionList>;
  using Limits = std::pair<unsigned, unsigned>;

  void switchTo(const Settings &Next) {
    Saved[Current] = {Fewest, Largest};
    for (auto &[Name, Value] : std::exchange(Current.second, {}))
      option(Name).reset();
    Current.first = Next.first;
    auto [Low, High] = Saved.try_emplace(Next, Initial).first->second;
    Fewest = Low;
    Largest = High;
    for (auto &[Name, Value] : Next.second) {
      cl::Option &Option = option(Name);
      Current.second.emplace_back(Name, Value);
      SmallVector<StringRef> Parts{Value};
      if (Option.getMiscFlags() & cl::CommaSeparated)
        StringRef(Value).split(Parts = {}, ',');
      if (Value.empty() && Option.getValueExpectedFlag() == cl::ValueRequired)
        throw Failure("LLVM's option -" + Name + " needs a value, as in -" + Name + "=VALUE");
      for (StringRef Part : Parts)
        if (Option.addOccurrence(0, Name, Part)) {
          Current.second.back().second = "\n"; // Equal to no job's, so it is never kept.
          throw Failure("'" + Value + "' is no value for LLVM's option -" + Name);
        }
    }
  }

  cl::opt<unsigned> &Fewest = static_cast<cl::opt<unsigned> &>(option("min-jump-table-entries"));
  cl::opt<unsigned> &Largest = static_cast<cl::opt<unsigned> &>(option("max-jump-table-size"));
  const Limits Initial{Fewest, Largest};
  const Triple::ArchType Host = Triple(hostTriple()).getArch();
  std::map<Settings, Limits> Saved;
  Settings Current{Host, {}};
  std::map<std::string, PassPluginLibraryInfo> Plugins;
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

Turn::Turn(Triple::ArchType Arch, const OptionList &Options) {
  if (!Depth) {
    Turns &All = turns();
    Turns::Settings Wanted{Arch == Triple::UnknownArch ? All.Host : Arch, Options};
    std::unique_lock Held(All.Lock);
    All.Idle.wait(Held, [&] { return !All.Working || All.Current == Wanted; });
    if (All.Current != Wanted)
      All.switchTo(Wanted);
    ++All.Working;
  }
  ++Depth;
}

Turn::~Turn() {
  if (--Depth)
    return;
  Turns &All = turns();
  std::lock_guard Held(All.Lock);
  if (!--All.Working)
    All.Idle.notify_all();
}

const PassPluginLibraryInfo &loadPlugin(const std::string &Path) {
  Turns &All = turns();
  std::lock_guard Held(All.Lock);
  if (auto Known = All.Plugins.find(Path); Known != All.Plugins.end())
    return Known->second;
  // A plugin expects its host to offer LLVM's symbols, and Python loaded them for us alone.
  // The bridge goes first, as LLVM itself uses the bridge's copy of each template static.
  Dl_info Library;
  if (dladdr(reinterpret_cast<void *>(&turns), &Library))
    dlopen(Library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  void *Plugin = dlopen(Path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (!Plugin)
    throw Failure(Twine("Could not load library: ") + dlerror());
  // Two LLVMs would not know each other's analyses, options or types.
  void *Theirs = dlsym(Plugin, "LLVMContextCreate");
  if (Theirs && Theirs != reinterpret_cast<void *>(&LLVMContextCreate) && dladdr(Theirs, &Library))
    throw Failure(Twine("it brings an LLVM of its own, in ") + Library.dli_fname +
                  "; link it without LLVM's libraries, so that it uses graphpm's");
  auto Describe =
      reinterpret_cast<PassPluginLibraryInfo (*)()>(dlsym(Plugin, "llvmGetPassPluginInfo"));
  if (!Describe)
    throw Failure("Plugin entry point not found: it has no llvmGetPassPluginInfo");
  PassPluginLibraryInfo Info = Describe();
  if (Info.APIVersion != LLVM_PLUGIN_API_VERSION)
    throw Failure("Wrong API version: it has " + Twine(Info.APIVersion) + ", and this LLVM needs " +
                  Twine(LLVM_PLUGIN_API_VERSION));
  return All.Plugins.emplace(Path, Info).first->second;
}

void sharePluginSymbols(const std::string &Path) {
  dlopen(Path.c_str(), RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}

std::map<std::string, bool> knownOptions() {
  std::lock_guard Held(turns().Lock);
  std::map<std::string, bool> Known;
  for (auto &[Name, Option] : cl::getRegisteredOptions())
    Known[Name.str()] = Option->getValueExpectedFlag() == cl::ValueRequired;
  return Known;
}

std::optional<std::string> valueOf(const OptionList &Options, StringRef Name) {
  for (auto &[Given, Value] : reverse(Options))
    if (Given == Name)
      return Value;
  return std::nullopt;
}

} // namespace graphpm
