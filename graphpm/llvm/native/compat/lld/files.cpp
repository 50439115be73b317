// The files that lld reads and writes.
#include "engine.h"
#include "link.h"
#include "retry.h"
#include "wrap.h"

#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/FileOutputBuffer.h"

#include <mutex>

using namespace llvm;

namespace graphpm {

std::string
nameOfInput(void *Context,
            const void *File) __asm__("_ZN3lld3elf5toStrB5cxx11ERNS0_3CtxEPKNS0_9InputFileE");

namespace {

std::mutex Lock;

/// lld keeps files of these kinds until it ends.
void noteIfMapped(MemoryBuffer &File, StringRef Path) {
  SmallString<256> Real;
  sys::fs::UniqueID Identity;
  if (File.getBufferKind() == MemoryBuffer::MemoryBuffer_MMap &&
      is_contained({file_magic::bitcode, file_magic::archive, file_magic::elf_relocatable},
                   identify_magic(File.getBuffer())) &&
      !sys::fs::getUniqueID(Path, Identity) && !sys::fs::real_path(Path, Real)) {
    std::lock_guard Held(Lock);
    ThisLink.Mapped[File.getBufferEnd()] = {&File, std::string(Real), Identity};
  }
}

void noteWithoutIR(std::string Name, const MemoryBuffer *SharedLibrary = nullptr) {
  std::lock_guard Held(Lock);
  ThisLink.WithoutIR.push_back(std::move(Name));
  if (SharedLibrary)
    ThisLink.SharedLibraries.push_back(*SharedLibrary);
}

/// `gp.link` returns the program, and may have no file to put it in.
class ReturnedOutput final : public FileOutputBuffer {
public:
  ReturnedOutput(StringRef Path, size_t Size)
      : FileOutputBuffer(Path), Data(WritableMemoryBuffer::getNewMemBuffer(Size)) {}
  uint8_t *getBufferStart() const override { return (uint8_t *)Data->getBufferStart(); }
  uint8_t *getBufferEnd() const override { return (uint8_t *)Data->getBufferEnd(); }
  size_t getBufferSize() const override { return Data->getBufferSize(); }
  Error commit() override {
    Message Output("output");
    Output["data"] = Data->getMemBufferRef();
    engine::send(Output);
    return Error::success();
  }

private:
  std::unique_ptr<WritableMemoryBuffer> Data;
};

} // namespace

/// `graphpm link` takes IR as text or from memory, and may run passes on it first. lld reads the
/// resulting bitcode under the user's name for it, so that is the name in every message and map.
WRAP(OPEN_FILE, ErrorOr<std::unique_ptr<MemoryBuffer>>, openFile, const Twine &Path, bool IsText,
     bool EndsInNul, bool IsVolatile, std::optional<Align> Alignment) {
  std::string Name = Path.str();
  std::unique_ptr<MemoryBuffer> Prepared;
  if (Message *Request = engine::request()) {
    msgpack::MapDocNode &Files = (*Request)["files"].getMap();
    if (auto Found = Files.find(Name); Found != Files.end())
      Prepared = MemoryBuffer::getMemBufferCopy(Found->second.getBinary().getBuffer(), Name);
  } else if (std::string Copy = retry::rereadable(Name); Copy != Name)
    if (auto Read = real_openFile(Copy, IsText, EndsInNul, IsVolatile, Alignment))
      Prepared = MemoryBuffer::getMemBufferCopy((*Read)->getBuffer(), Name);
  auto File = Prepared ? std::move(Prepared)
                       : real_openFile(Path, IsText, EndsInNul, IsVolatile, Alignment);
  if (StringRef Text = File ? (*File)->getBuffer() : "";
      identify_magic(Text) == file_magic::unknown && Text.contains("SECTIONS"))
    ThisLink.Scripts.push_back(Text);
  if (File && identify_magic((*File)->getBuffer()) == file_magic::elf_shared_object)
    noteWithoutIR(Name, File->get());
  if (File)
    noteIfMapped(**File, Name);
  return File;
}

/// Rust's standard library comes as machine code with its bitcode in a section, like a fat LTO
/// object but under another name. `graphpm cargo` asks for it. As in rustc's own LTO, the
/// functions that code generation calls stay out.
WRAP(FIND_BITCODE, Expected<MemoryBufferRef>, findBitcode, MemoryBufferRef File) {
  StringRef Name = File.getBufferIdentifier();
  if (getenv("_GRAPHPM_RUST_BITCODE") && Name.ends_with(".rcgu.o") &&
      !Name.starts_with("compiler_builtins-"))
    if (auto Object = expectedToOptional(object::ObjectFile::createObjectFile(File)))
      for (const object::SectionRef &Section : (*Object)->sections())
        if (expectedToOptional(Section.getName()) == ".llvmbc")
          if (auto Bitcode = expectedToOptional(Section.getContents()); Bitcode && *Bitcode != "")
            return MemoryBufferRef(*Bitcode, Name);
  return real_findBitcode(File);
}

#define NOTE_OBJECTS(Symbol)                                                                       \
  WRAP(LOADED_##Symbol, void, loaded##Symbol, void *File) {                                        \
    if (engine::isRunning())                                                                       \
      noteWithoutIR(nameOfInput(ThisLink.Context, File));                                          \
    real_loaded##Symbol(File);                                                                     \
  }
NOTE_OBJECTS(32BE)
NOTE_OBJECTS(64BE)
NOTE_OBJECTS(32LE)
NOTE_OBJECTS(64LE)

/// lld removes the old output early, to save a moment. After minutes of LTO that gains nothing,
/// and a link that then fails or is killed would have lost it.
WRAP(UNLINK_OUTPUT, void, unlinkOutput, StringRef Path) {
  if (!engine::isRunning())
    real_unlinkOutput(Path);
}

WRAP(CREATE_OUTPUT, Expected<std::unique_ptr<FileOutputBuffer>>, createOutput, StringRef Path,
     size_t Size, unsigned Flags) {
  if (Message *Request = engine::request(); Request && Path == (*Request)["output"].getString())
    return std::make_unique<ReturnedOutput>(Path, Size);
  return real_createOutput(Path, Size, Flags);
}

} // namespace graphpm
