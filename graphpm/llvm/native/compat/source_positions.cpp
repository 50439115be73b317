#include "source_positions.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace llvm;

namespace graphpm::compat {
namespace {

SmallVector<unsigned *, 2> lineFields(MDNode &Node) {
  if (isa<DILocation, DILexicalBlock, DILabel, DIImportedEntity, DIModule, DICommonBlock>(Node))
    return {&Node.SubclassData32};
  if (auto *Function = dyn_cast<DISubprogram>(&Node))
    return {&Function->Line, &Function->ScopeLine};
  if (auto *Type = dyn_cast<DIType>(&Node))
    return {&Type->Line};
  if (auto *Variable = dyn_cast<DIVariable>(&Node))
    return {&Variable->Line};
  return {};
}

/// The context finds a uniqued node by a hash of its fields. All are out of its tables while any is
/// edited, as one may be given the fields that another is about to lose.
void editFields(ArrayRef<MDNode *> Nodes, function_ref<void(MDNode &)> Edit) {
  auto Uniqued = make_filter_range(Nodes, std::mem_fn(&MDNode::isUniqued));
  for (MDNode *Node : Uniqued)
    Node->eraseFromStore();
  for (MDNode *Node : Nodes)
    Edit(*Node);
  for (MDNode *Node : Uniqued)
    if (Node->uniquify() != Node)
      Node->storeDistinctInContext();
}

} // namespace

SmallVector<unsigned, 2> linesOf(MDNode &Node) {
  return map_to_vector<2>(lineFields(Node), [](unsigned *Line) { return *Line; });
}

void setLines(ArrayRef<MDNode *> Nodes, function_ref<unsigned(MDNode &, unsigned)> New) {
  editFields(Nodes, [&](MDNode &Node) {
    for (unsigned *Line : lineFields(Node))
      *Line = New(Node, *Line);
  });
}

void setChecksum(DIFile &File, MDString *Checksum) {
  constexpr unsigned ChecksumOperand = 2;
  editFields(&File,
             [&](MDNode &) { File.setOperand(ChecksumOperand, File.Checksum->Value = Checksum); });
}

} // namespace graphpm::compat
