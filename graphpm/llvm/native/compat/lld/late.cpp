// Archive members that are bitcode, and that only the code from LTO turns out to need.
//
// A pass may add a call to its runtime. If that is bitcode in an archive, lld takes the member
// after LTO has run, never compiles it, and gives its symbols the address zero. Here such a member
// is compiled alone, and lld reads the object in its place.
#include "link.h"
#include "wrap.h"

#include "lld/Common/ErrorHandler.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Module.h"
#include "llvm/LTO/LTOBackend.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Transforms/IPO/WholeProgramDevirt.h"

#include <deque>

using namespace llvm;

namespace graphpm {

std::unique_ptr<char[]>
createObject(void *Context, MemoryBufferRef Object, StringRef Archive, bool Lazy) __asm__(
    "_ZN3lld3elf13createObjFileERNS0_3CtxEN4llvm15MemoryBufferRefENS3_9StringRefEb");

namespace {

struct Member {
  MemoryBufferRef Bitcode;
  StringRef Archive;
};

DenseMap<void *, Member> Members;
lto::Config Alone;

/// ThinLTO bitcode for CFI or devirtualization is one file's code, split into two modules.
std::unique_ptr<Module> parseAllModules(MemoryBufferRef Bitcode, LLVMContext &Context) {
  std::unique_ptr<Module> Whole;
  for (BitcodeModule &Part : lld::check(getBitcodeModuleList(Bitcode))) {
    auto Parsed = lld::check(Part.parseModule(Context));
    if (!Whole)
      Whole = std::move(Parsed);
    else if (Linker::linkModules(*Whole, std::move(Parsed)))
      lld::fatal(Bitcode.getBufferIdentifier() + ": its modules cannot be linked together");
  }
  return Whole;
}

StringRef compile(MemoryBufferRef Bitcode) {
  static std::deque<SmallString<0>> Objects;
  SmallString<0> &Object = Objects.emplace_back();
  lto::LTOLLVMContext Context(Alone);
  auto Parsed = parseAllModules(Bitcode, Context);
  // LTO does this before its pipeline, and the code generator cannot compile the calls.
  updatePublicTypeTestCalls(*Parsed, /*WholeProgramVisibilityEnabledInLTO=*/false);
  ModuleSummaryIndex Index(/*HaveGVs=*/false);
  auto Stream = [&](unsigned, const Twine &) {
    return std::make_unique<CachedFileStream>(std::make_unique<raw_svector_ostream>(Object));
  };
#if LLVM_VERSION_MAJOR >= 23
  lld::checkError(lto::backend(Alone, Stream, 1, *Parsed, Index, /*BitcodeLibFuncs=*/{}));
#else
  lld::checkError(lto::backend(Alone, Stream, 1, *Parsed, Index));
#endif
  return Object;
}

} // namespace

void compileLateMembersAs(const lto::Config &Config) {
  Alone.CPU = Config.CPU, Alone.MAttrs = Config.MAttrs, Alone.Options = Config.Options;
  Alone.RelocModel = Config.RelocModel, Alone.CodeModel = Config.CodeModel;
  Alone.OptLevel = Config.OptLevel, Alone.CGOptLevel = Config.CGOptLevel;
  Alone.DiagHandler = Config.DiagHandler;
}

WRAP(NEW_BITCODE, void, newBitcode, void *File, void *Context, MemoryBufferRef Bitcode,
     StringRef Archive, uint64_t Offset, bool Lazy) {
  if (Lazy)
    Members[File] = {Bitcode, Archive};
  real_newBitcode(File, Context, Bitcode, Archive, Offset, Lazy);
}

WRAP(EXTRACT, void, extract, void *Context, void *File) {
  if (!ThisLink.Compiled || !Members.contains(File))
    return real_extract(Context, File);
  auto [Bitcode, Archive] = Members[File];
  MemoryBufferRef Object(compile(Bitcode), Bitcode.getBufferIdentifier());
  real_extract(Context, createObject(Context, Object, Archive, /*Lazy=*/false).release());
}

} // namespace graphpm
