// A file of a link's inputs that is mapped, so that an input takes memory only while a task uses
// it.
//
// The mapping outlasts the file's name, but someone could still write into the file. The cache
// would then file code under the digest of other bitcode. So each reading is a copy, and is
// checked.
#pragma once

#include "support.h"

#include "llvm/Support/FileSystem.h"

namespace graphpm {

class MappedFile {
public:
  explicit MappedFile(const std::string &Path);

  /// Fills `Out` from this offset. Returns whether those bytes still have this xxh3 hash.
  bool read(uint64_t Offset, llvm::MutableArrayRef<uint8_t> Out, uint64_t Hash);

private:
  llvm::sys::fs::mapped_file_region Region;
};

} // namespace graphpm
