#include "join/dwarf/checksums.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Endian.h"

namespace graphpm::dwarf {
namespace {

using namespace llvm;

/// With four bytes for the number, it is as long as an MD5.
constexpr StringLiteral StandInStem = "graphpm.sum.";

std::string standIn(uint32_t Number, size_t Digits) {
  char Encoded[4];
  support::endian::write32le(Encoded, Number);
  std::string Text = toHex(StandInStem.str() + std::string(Encoded, 4));
  Text.resize(Digits, '0');
  return Text;
}

std::vector<MDNode *> allNodes(Module &M) {
  std::vector<MDNode *> Nodes;
  DenseSet<MDNode *> Seen;
  auto Add = [&](Metadata *Each) {
    if (auto *Node = dyn_cast_or_null<MDNode>(Each); Node && Seen.insert(Node).second)
      Nodes.push_back(Node);
  };
  auto AddAttached = [&](auto &Holder) {
    SmallVector<std::pair<unsigned, MDNode *>> Attached;
    Holder.getAllMetadata(Attached);
    for_each(make_second_range(Attached), Add);
  };
  for (NamedMDNode &Named : M.named_metadata())
    for_each(Named.operands(), Add);
  for_each(M.global_objects(), AddAttached);
  for (Function &F : M)
    for (Instruction &I : instructions(F)) {
      AddAttached(I);
      for (DbgRecord &Record : I.getDbgRecordRange()) {
        Add(Record.getDebugLoc().getAsMDNode());
        if (auto *Label = dyn_cast<DbgLabelRecord>(&Record))
          Add(Label->getRawLabel());
        else
          Add(cast<DbgVariableRecord>(Record).getRawVariable());
      }
    }
  for (size_t Next = 0; Next != Nodes.size(); ++Next)
    for_each(Nodes[Next]->operands(), Add);
  return Nodes;
}

} // namespace

Checksums hideChecksums(Module &Region) {
  Checksums Hidden;
  // By the checksum, as a file has a node for each way in which its path is spelled.
  DenseMap<MDString *, MDString *> StandIns;
  LLVMContext &Context = Region.getContext();
  for (DICompileUnit *Unit : Region.debug_compile_units())
    if (auto Own = Unit->getFile()->getRawChecksum(); Own && !StandIns.contains(Own->Value)) {
      StandIns[Own->Value] =
          MDString::get(Context, standIn(Hidden.size(), Own->Value->getLength()));
      Hidden.push_back(Own->Value->getString().str());
    }
  if (Hidden.empty())
    return Hidden;

  // A file's checksum cannot be set, so each user gets another file.
  DenseMap<DIFile *, DIFile *> Replacements;
  auto Replacement = [&](DIFile *File) {
    auto [Known, Added] = Replacements.try_emplace(File, File);
    if (auto Own = File->getRawChecksum();
        Added && Own && (Own->Value = StandIns.lookup(Own->Value)))
      Known->second = DIFile::get(Context, File->getRawFilename(), File->getRawDirectory(), Own,
                                  File->getRawSource());
    return Known->second;
  };
  for (MDNode *Node : allNodes(Region))
    for (unsigned I = 0; I != Node->getNumOperands(); ++I)
      if (auto *File = dyn_cast_or_null<DIFile>(Node->getOperand(I)))
        Node->replaceOperandWith(I, Replacement(File));
  return Hidden;
}

std::string realChecksum(StringRef Listed, ArrayRef<std::string> Hidden) {
  if (Listed.starts_with(StandInStem))
    if (uint32_t Number = support::endian::read32le(Listed.data() + StandInStem.size());
        Number < Hidden.size())
      return fromHex(Hidden[Number]);
  return Listed.str();
}

} // namespace graphpm::dwarf
