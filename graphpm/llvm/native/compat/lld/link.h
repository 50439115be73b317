// What the intercepted calls have learnt about the one link that this process makes.
#pragma once

#include "llvm/Option/ArgList.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <map>
#include <string>
#include <vector>

namespace llvm::lto {
struct Config;
}

namespace graphpm {

struct MappedInput {
  llvm::MemoryBuffer *File;
  std::string Path;
  llvm::sys::fs::UniqueID Identity; // The path may come to lead elsewhere.
};

struct Link {
  void *Context = nullptr; // lld's, which is opaque here.
  const llvm::opt::InputArgList *Arguments = nullptr;
  std::vector<std::string> LLVMOptions;   // From -mllvm and -plugin-opt=-.
  std::vector<std::string> PluginOptions; // Those of them that LLVM itself lacks.
  std::vector<std::string> WithoutIR;     // The objects and shared libraries.
  std::vector<llvm::MemoryBufferRef> SharedLibraries;
  std::vector<llvm::StringRef> Scripts;       // The linker scripts that place sections.
  std::map<const char *, MappedInput> Mapped; // By the address just past each one's end.
  std::string NoteIfLinked;
  bool Compiled = false; // The engine has given its objects.
};

extern Link ThisLink;

/// Whether the user may have given the engine passes or plugins. The engine is then started even if
/// there is no bitcode, to see that none is skipped. commands/standins/words.py has the same
/// options.
bool asksForPasses();

void compileLateMembersAs(const llvm::lto::Config &Config);

/// Sends lld's options to the engine, once. Returns the symbols that its passes will call.
const std::vector<std::string> &introduce();

} // namespace graphpm
