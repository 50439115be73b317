#include "files.h"

#include "shard.h"

#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Object/ELFObjectFile.h"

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

std::vector<ArchiveMember> readArchive(const std::string &Path) {
  auto Buffer = check(errorOrToExpected(MemoryBuffer::getFile(Path)));
  auto Archive = check(object::Archive::create(*Buffer));
  std::vector<ArchiveMember> Members;
  Error Problem = Error::success();
  for (const object::Archive::Child &Child : Archive->children(Problem))
    Members.push_back(
        {check(Child.getName()).str(), Child.getChildOffset(), {check(Child.getBuffer()).str()}});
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

Bytes restoreSymbols(BytesView Elf, const std::set<std::string> &Weak) {
  Bytes Out{Elf.Data.str()};
  if (identify(Elf) != "native")
    return Out; // A linker can write raw images too.
  auto File = check(object::ObjectFile::createObjectFile({Elf.Data, "output"}));
  auto &Typed = cast<object::ELFObjectFileBase>(*File);
  auto Restore = [&](const object::ELFSymbolRef &Symbol) {
    StringRef Name = check(Symbol.getName());
    if (Symbol.getBinding() == ELF::STB_GLOBAL && Weak.count(Name.str())) {
      object::DataRefImpl Place = Symbol.getRawDataRefImpl(); // Its table, and its index there.
      object::ELFSectionRef Table = *std::next(File->section_begin(), Place.d.a);
      size_t Info = File->getBytesInAddress() == 8
                        ? Place.d.b * sizeof(ELF::Elf64_Sym) + offsetof(ELF::Elf64_Sym, st_info)
                        : Place.d.b * sizeof(ELF::Elf32_Sym) + offsetof(ELF::Elf32_Sym, st_info);
      Out.Data[Table.getOffset() + Info] = ELF::STB_WEAK << 4 | Symbol.getELFType();
    }
    if (Name.consume_back(PromotedSuffix))
      Out.Data[Name.end() - Elf.Data.begin()] = '\0';
  };
  for_each(Typed.symbols(), Restore);
  for_each(Typed.getDynamicSymbolIterators(), Restore);
  return Out;
}

} // namespace graphpm
