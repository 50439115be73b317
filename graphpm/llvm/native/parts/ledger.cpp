#include "ledger.h"

#include "llvm/IR/Constants.h"
#include "llvm/Support/LEB128.h"

using namespace llvm;

namespace graphpm {
namespace {

constexpr StringLiteral TypeList = "graphpm.types";
constexpr StringLiteral NodeList = "graphpm.nodes";

/// A list is one node: a string of numbers, and then the items that they describe.
void writeList(Module &Shard, StringRef Name, ArrayRef<uint64_t> Numbers,
               ArrayRef<Metadata *> Items) {
  std::string Packed;
  raw_string_ostream OS(Packed);
  for (uint64_t Number : Numbers)
    encodeULEB128(Number, OS);
  SmallVector<Metadata *> List{MDString::get(Shard.getContext(), Packed)};
  append_range(List, Items);
  NamedMDNode *Named = Shard.getOrInsertNamedMetadata(Name);
  Named->clearOperands();
  Named->addOperand(MDTuple::getDistinct(Shard.getContext(), List));
}

/// Calls `Take(item, next)` for each item, where `next()` gives its numbers in turn.
template <typename Taker> void readList(const Module &Shard, StringRef Name, Taker Take) {
  if (NamedMDNode *Named = Shard.getNamedMetadata(Name)) {
    MDNode *List = Named->getOperand(0);
    const uint8_t *At = cast<MDString>(List->getOperand(0))->getString().bytes_begin();
    for (Metadata *Item : drop_begin(List->operands()))
      Take(Item, [&] { return decodeULEB128AndIncUnsafe(At); });
  }
}

} // namespace

void writeMembers(Module &Shard, ArrayRef<Member> Members) {
  SmallVector<uint64_t> Numbers;
  SmallVector<Metadata *> Items;
  for (const Member &Entry : Members) {
    Numbers.append({Entry.Roles, uint64_t(Entry.Linkage), Entry.Id});
    Items.push_back(ConstantAsMetadata::get(Entry.Global));
  }
  writeList(Shard, SymbolList, Numbers, Items);
}

std::vector<Member> readMembers(const Module &Shard) {
  std::vector<Member> Members;
  readList(Shard, SymbolList, [&](Metadata *Item, auto Next) {
    Members.push_back({mdconst::dyn_extract_or_null<GlobalValue>(Item), RoleSet(Next()),
                       GlobalValue::LinkageTypes(Next()), Next()});
  });
  return Members;
}

Ledger Ledger::read(const Module &Shard) {
  Ledger Found;
  for (Member Entry : readMembers(Shard))
    if (Entry.Global)
      Found.Symbols[Entry.Id] = Entry;
  readList(Shard, TypeList, [&](Metadata *Item, auto Next) {
    Found.Types[Next()] = cast<StructType>(mdconst::extract<Constant>(Item)->getType());
  });
  readList(Shard, NodeList,
           [&](Metadata *Item, auto Next) { Found.Nodes[Next()] = cast<MDNode>(Item); });
  return Found;
}

void Ledger::write(Module &Shard) const {
  writeMembers(Shard, to_vector(make_second_range(Symbols)));
  SmallVector<Metadata *> Samples;
  for (StructType *Ty : make_second_range(Types))
    Samples.push_back(ConstantAsMetadata::get(PoisonValue::get(Ty)));
  writeList(Shard, TypeList, to_vector(make_first_range(Types)), Samples);
  writeList(Shard, NodeList, to_vector(make_first_range(Nodes)),
            to_vector_of<Metadata *>(make_second_range(Nodes)));
}

} // namespace graphpm
