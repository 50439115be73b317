#include "files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/LLVMBitCodes.h"
#include "llvm/Bitstream/BitstreamReader.h"
#include "llvm/IR/Module.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Object/BuildID.h"
#include "llvm/Object/ObjectFile.h"

using namespace llvm;

namespace graphpm {

std::string identify(BytesView Data) {
  switch (identify_magic(Data.Data)) {
  case file_magic::bitcode:
    return "bitcode";
  case file_magic::archive:
    return "archive";
  case file_magic::elf_relocatable:
  case file_magic::elf_shared_object:
  case file_magic::elf_executable:
    return "native";
  default:
    return "other";
  }
}

std::string bitcodeProducer(BytesView Bitcode) {
  return check(getBitcodeProducerString({Bitcode.Data, "input"}));
}

std::string bitcodeTriple(BytesView Bitcode) {
  auto Modules = check(getBitcodeModuleList({Bitcode.Data, "input"}));
  if (Modules.empty())
    throw Failure("it holds no module");
  LLVMContext Context;
  if (Modules.size() == 1)
    return check(getBitcodeTargetTriple({Bitcode.Data, "input"}));
  return check(Modules[0].getLazyModule(Context, true, false))->getTargetTriple().str();
}

static uint64_t bitsOfFunctions(BitstreamCursor &In) {
  uint64_t Bits = 0;
  while (!In.AtEndOfStream()) {
    BitstreamEntry Next = check(In.advance());
    uint64_t Start = In.GetCurrentBitNo();
    if (Next.Kind == BitstreamEntry::Record) {
      check(In.skipRecord(Next.ID));
    } else if (Next.Kind != BitstreamEntry::SubBlock) {
      break;
    } else if (Next.ID == bitc::MODULE_BLOCK_ID) {
      check(In.EnterSubBlock(Next.ID));
    } else {
      check(In.SkipBlock());
      Bits += Next.ID == bitc::FUNCTION_BLOCK_ID ? In.GetCurrentBitNo() - Start : 0;
    }
  }
  return Bits;
}

uint64_t bytesOfCode(BytesView Bitcode) {
  uint64_t Bits = 0;
  for (BitcodeModule &Each : check(getBitcodeModuleList({Bitcode.Data, "input"}))) {
    BitstreamCursor In(Each.getBuffer());
    Bits += bitsOfFunctions(In);
  }
  return Bits / 8;
}

Bytes buildIdOf(const std::string &Path) {
  auto File = check(object::ObjectFile::createObjectFile(Path));
  return {toStringRef(object::getBuildID(File.getBinary())).str()};
}

std::vector<ArchiveMember> readArchive(const std::string &Path) {
  auto Buffer = check(errorOrToExpected(MemoryBuffer::getFile(Path)));
  auto Archive = check(object::Archive::create(*Buffer));
  std::vector<ArchiveMember> Members;
  Error Problem = Error::success();
  for (const object::Archive::Child &Child : Archive->children(Problem))
    Members.push_back({check(Child.getName()).str(), {check(Child.getBuffer()).str()}});
  check(std::move(Problem));
  return Members;
}

Bytes writeArchive(const std::vector<std::pair<std::string, BytesView>> &Members) {
  std::vector<NewArchiveMember> Entries;
  for (auto &[Name, Data] : Members)
    Entries.emplace_back(MemoryBufferRef(Data.Data, Name));
  // lld reads every member's own symbol table, and has no use for an index.
  auto Buffer = check(writeArchiveToBuffer(Entries, SymtabWritingMode::NoSymtab,
                                           object::Archive::K_GNU, /*Deterministic=*/true,
                                           /*Thin=*/false));
  return {Buffer->getBuffer().str()};
}

std::vector<std::string> objectSymbols(BytesView Object, bool Defined) {
  auto File = check(object::ObjectFile::createObjectFile(MemoryBufferRef(Object.Data, "")));
  std::vector<std::string> Names;
  for (const object::SymbolRef &Symbol : File->symbols())
    if (Defined == !(check(Symbol.getFlags()) & object::SymbolRef::SF_Undefined))
      Names.push_back(check(Symbol.getName()).str());
  return Names;
}

} // namespace graphpm
