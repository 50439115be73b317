#include "reads.h"

#include "support.h"

#include "llvm-c/Core.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/Errno.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace llvm;

namespace graphpm {
namespace {

FindFile &FindInstead = *new FindFile;

int openInstead(const char *Path, int Flags, mode_t Mode) {
  if ((Flags & O_ACCMODE) != O_RDONLY)
    return open(Path, Flags, Mode);
  if (std::optional<std::string> Found = FindInstead(Path))
    return open(Found->c_str(), Flags, Mode);
  errno = ENOENT;
  return -1;
}

} // namespace

void redirectReads(FindFile Find) {
  FindInstead = std::move(Find);
  Dl_info Library;
  dladdr(reinterpret_cast<void *>(&LLVMContextCreate), &Library);
  auto File = check(object::ObjectFile::createObjectFile(Library.dli_fname));
  auto &ELF = *File.getBinary();
  uintptr_t Page = getpagesize();
  bool Found = false;
  for (const object::SectionRef &Section : ELF.dynamic_relocation_sections())
    for (const object::RelocationRef &Entry : Section.relocations()) {
      object::symbol_iterator Symbol = Entry.getSymbol();
      if (Symbol == ELF.symbol_end() || !is_contained({"open", "open64"}, check(Symbol->getName())))
        continue;
      uintptr_t Slot = uintptr_t(Library.dli_fbase) + Entry.getOffset();
      if (mprotect(reinterpret_cast<void *>(Slot & -Page), Page, PROT_READ | PROT_WRITE))
        throw Failure("LLVM's reads cannot be redirected: " + sys::StrError());
      *reinterpret_cast<decltype(&openInstead) *>(Slot) = openInstead;
      Found = true;
    }
  if (!Found)
    throw Failure("LLVM's reads cannot be redirected, as it does not import open()");
}

} // namespace graphpm
