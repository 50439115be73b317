#include "join/dwarf/stand_ins.h"

#include "compat/source_positions.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Endian.h"

#include <map>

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

/// The file among whose lines those of a node are ranked. Within a function that is the function's
/// own, so that lines which a pass may compare stay equal or unequal.
DIFile *rankedIn(MDNode &Node) {
  DIScope *Scope = dyn_cast<DIScope>(&Node);
  if (auto *Place = dyn_cast<DILocation>(&Node))
    Scope = Place->getScope();
  else if (auto *Variable = dyn_cast<DIVariable>(&Node))
    return Variable->getFile();
  else if (auto *Label = dyn_cast<DILabel>(&Node))
    return Label->getFile();
  else if (auto *Import = dyn_cast<DIImportedEntity>(&Node))
    return Import->getFile();
  if (auto *Local = dyn_cast_or_null<DILocalScope>(Scope))
    Scope = Local->getSubprogram();
  return Scope ? Scope->getFile() : nullptr;
}

/// clang gives inline assembly a `!srcloc`: its offsets in the source, for diagnostics.
void hideOffsetsOfAssembly(Module &Region, std::vector<uint32_t> &Real) {
  LLVMContext &Context = Region.getContext();
  DenseMap<Metadata *, Metadata *> StandIns;
  auto StandIn = [&](Metadata *Cookie) {
    auto *Offset = mdconst::dyn_extract_or_null<ConstantInt>(Cookie);
    if (!Offset || Offset->getBitWidth() < 32 || !Offset->getValue().isIntN(32) || Offset->isZero())
      return Cookie;
    Metadata *&Known = StandIns[Cookie];
    if (!Known) {
      Known =
          ConstantAsMetadata::get(ConstantInt::get(Offset->getType(), FirstStandIn + Real.size()));
      Real.push_back(Offset->getZExtValue());
    }
    return Known;
  };
  unsigned Kind = Context.getMDKindID("srcloc");
  for (Function &F : Region)
    for (Instruction &I : instructions(F))
      if (MDNode *Cookies = isa<CallBase>(I) ? I.getMetadata(Kind) : nullptr)
        I.setMetadata(Kind, MDTuple::get(Context, map_to_vector(Cookies->operands(), StandIn)));
}

} // namespace

std::vector<std::string> hideChecksums(Module &Region) {
  std::vector<std::string> Real;
  // By the checksum, as a file has a node for each way in which its path is spelled.
  DenseMap<MDString *, MDString *> StandIns;
  for (MDNode *Node :
       Region.debug_compile_units().empty() ? std::vector<MDNode *>() : allNodes(Region))
    if (auto *File = dyn_cast<DIFile>(Node); File && File->getRawChecksum()) {
      MDString *Own = File->getRawChecksum()->Value, *&StandIn = StandIns[Own];
      if (!StandIn) {
        StandIn = MDString::get(Region.getContext(), standIn(Real.size(), Own->getLength()));
        Real.push_back(Own->getString().str());
      }
      compat::setChecksum(*File, StandIn);
    }
  return Real;
}

std::vector<uint32_t> hideLines(Module &Region, bool WithOffsets) {
  std::vector<uint32_t> Real;
  if (WithOffsets)
    hideOffsetsOfAssembly(Region, Real);
  if (!Region.getNamedMetadata("llvm.dbg.cu")) // It also lists the units that are only for remarks.
    return Real;
  auto FileOf = [](MDNode &Node) {
    DIFile *File = rankedIn(Node);
    return std::pair(File ? File->getDirectory() : "", File ? File->getFilename() : "");
  };
  std::vector<MDNode *> Nodes = allNodes(Region);
  erase_if(Nodes, [](MDNode *Node) { return compat::linesOf(*Node).empty(); });
  MapVector<std::pair<StringRef, StringRef>, std::map<unsigned, unsigned>> StandIns;
  for (MDNode *Node : Nodes)
    for (unsigned Line : compat::linesOf(*Node))
      StandIns[FileOf(*Node)][Line] = 0;
  for (auto &OfFile : make_second_range(StandIns))
    for (auto &[Line, StandIn] : OfFile)
      if (Line) // Line 0 is no line.
        StandIn = FirstStandIn + Real.size(), Real.push_back(Line);
  compat::setLines(Nodes,
                   [&](MDNode &Node, unsigned Line) { return StandIns[FileOf(Node)][Line]; });
  return Real;
}

std::string Hidden::checksum(StringRef Listed) const {
  if (Listed.starts_with(StandInStem))
    if (uint32_t Number = support::endian::read32le(Listed.data() + StandInStem.size());
        Number < Checksums.size())
      return fromHex(Checksums[Number]);
  return Listed.str();
}

uint32_t Hidden::line(uint64_t Listed) const {
  return Listed - FirstStandIn < Lines.size() ? Lines[Listed - FirstStandIn] : Listed;
}

} // namespace graphpm::dwarf
