#include "receipts.h"

#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/ObjCopy/ConfigManager.h"
#include "llvm/ObjCopy/ObjCopy.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace graphpm {

constexpr StringLiteral ReceiptSection = ".graphpm.passes", ReceiptMetadata = "graphpm.passes";

void recordPasses(Module &M, const std::string &Text, bool ForCode) {
  LLVMContext &Context = M.getContext();
  if (!ForCode)
    M.getOrInsertNamedMetadata(ReceiptMetadata)
        ->addOperand(MDNode::get(Context, MDString::get(Context, Text)));
  else if (M.getTargetTriple().isOSBinFormatELF())
    embedBufferInModule(M, MemoryBufferRef(Text, ""), ReceiptSection);
}

Bytes withReceipt(BytesView Object, const std::string &Text) {
  objcopy::ConfigManager How;
  How.Common.AddSection.emplace_back(ReceiptSection, MemoryBuffer::getMemBufferCopy(Text));
  How.Common.SetSectionFlags[ReceiptSection] = {ReceiptSection,
                                                objcopy::SecExclude | objcopy::SecReadonly};
  Bytes Made;
  raw_string_ostream Out(Made.Data);
  auto File = check(object::createBinary(MemoryBufferRef(Object.Data, "")));
  check(objcopy::executeObjcopyOnBinary(How, *File, Out));
  return Made;
}

std::string recordedPasses(BytesView File) {
  MemoryBufferRef Buffer(File.Data, "");
  std::string Texts;
  if (identify_magic(File.Data) == file_magic::elf_relocatable) {
    auto Object = check(object::ObjectFile::createObjectFile(Buffer));
    for (const object::SectionRef &Section : Object->sections())
      if (check(Section.getName()) == ReceiptSection)
        Texts += check(Section.getContents());
  } else if (identify_magic(File.Data) == file_magic::bitcode) {
    LLVMContext Context;
    for (BitcodeModule &Part : check(getBitcodeModuleList(Buffer))) {
      auto M = check(Part.getLazyModule(Context, /*ShouldLazyLoadMetadata=*/false, false));
      if (NamedMDNode *Receipts = M->getNamedMetadata(ReceiptMetadata))
        for (MDNode *Receipt : Receipts->operands())
          for (Metadata *Operand : Receipt->operands())
            if (auto *Text = dyn_cast_or_null<MDString>(Operand))
              Texts += Text->getString();
    }
  }
  return Texts;
}

} // namespace graphpm
