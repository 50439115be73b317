#include "mapped.h"

#include "position.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/xxhash.h"

#include <sys/mman.h>

using namespace llvm;

namespace graphpm {

MappedFile::MappedFile(const std::string &Path) {
  sys::fs::file_t File = check(sys::fs::openNativeFileForRead(Path));
  scope_exit Close([&] { sys::fs::closeFile(File); });
  sys::fs::file_status Status;
  std::error_code Problem = sys::fs::status(File, Status);
  if (!Problem)
    Region = {File, sys::fs::mapped_file_region::readonly, Status.getSize(), 0, Problem};
  check(errorCodeToError(Problem));
}

bool MappedFile::read(uint64_t Offset, MutableArrayRef<uint8_t> Out, uint64_t Hash) {
  if (Offset + Out.size() > Region.size())
    return false;
  try {
    survive([&] { memcpy(Out.data(), Region.const_data() + Offset, Out.size()); });
  } catch (const FatalFailure &) { // The file has been cut short.
    return false;
  }
  madvise(Region.data(), Region.size(), MADV_DONTNEED); // LLVM's `dontNeed` does nothing on glibc.
  return xxh3_64bits(Out) == Hash;
}

} // namespace graphpm
