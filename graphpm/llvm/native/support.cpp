#include "support.h"

#include "position.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/InitializePasses.h"
#include "llvm/PassRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/PrettyStackTrace.h"
#include "llvm/Support/TargetSelect.h"

#include <dlfcn.h>
#include <malloc.h>

using namespace llvm;

std::string graphpm::firstComplaint(StringRef Report) {
  SmallVector<StringRef> Lines;
  Report.rtrim().split(Lines, '\n');
  Lines.truncate(std::min<size_t>(Lines.size(), 3));
  return join(Lines, "\n");
}

std::vector<std::string> graphpm::expandResponseFiles(const std::vector<std::string> &Words,
                                                      bool AsOnWindows) {
  SmallVector<const char *> All;
  for (const std::string &Word : Words)
    All.push_back(Word.c_str());
  BumpPtrAllocator Storage;
  auto Tokenizer = AsOnWindows ? cl::TokenizeWindowsCommandLine : cl::TokenizeGNUCommandLine;
  check(cl::ExpansionContext(Storage, Tokenizer).expandResponseFiles(All));
  return {All.begin(), All.end()};
}

void graphpm::releaseFreeMemory() {
  using Control = int (*)(const char *, void *, size_t *, void *, size_t);
  if (auto Jemalloc = reinterpret_cast<Control>(dlsym(RTLD_DEFAULT, "mallctl")))
    Jemalloc("arena.4096.purge", nullptr, nullptr, nullptr, 0); // That number means all arenas.
  else
    malloc_trim(0);
}

void graphpm::initializeLLVM() {
  InitializeAllTargets();
  InitializeAllTargetMCs();
  InitializeAllAsmPrinters();
  InitializeAllAsmParsers();
  PassRegistry &Registry = *PassRegistry::getPassRegistry();
  initializeCore(Registry);
  initializeCodeGen(Registry);

  // The defaults of these flags are the target options that llc and lld start from.
  static codegen::RegisterCodeGenFlags Flags;

  // The readers would verify every module with debug info, and abort on a broken one.
  // IRModule::verifyInput does that job once, and with an error that can be caught.
  StringRef Upgrade = "disable-auto-upgrade-debug-info";
  cl::getRegisteredOptions()[Upgrade]->addOccurrence(0, Upgrade, "true");

  install_fatal_error_handler([](void *, const char *Reason, bool) {
    refinePosition();
    RestorePrettyStackState(nullptr); // Its entries live in the frames about to be dropped.
    throw FatalFailure(StringRef(Reason).rtrim());
  });
  // Corrupt bitcode can ask for any amount.
  install_bad_alloc_error_handler(
      [](void *, const char *, bool) { throw FatalFailure("out of memory"); });
}
