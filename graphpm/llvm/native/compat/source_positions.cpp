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

/// The context finds a uniqued node by a hash of its fields.
void editFields(MDNode &Node, function_ref<void()> Edit) {
  if (!Node.isUniqued())
    return Edit();
  Node.eraseFromStore();
  Edit();
  if (Node.uniquify() != &Node)
    Node.storeDistinctInContext();
}

} // namespace

SmallVector<unsigned, 2> linesOf(MDNode &Node) {
  return map_to_vector<2>(lineFields(Node), [](unsigned *Line) { return *Line; });
}

void setLines(MDNode &Node, function_ref<unsigned(unsigned)> New) {
  editFields(Node, [&] {
    for (unsigned *Line : lineFields(Node))
      *Line = New(*Line);
  });
}

void setChecksum(DIFile &File, MDString *Checksum) {
  constexpr unsigned ChecksumOperand = 2;
  editFields(File, [&] { File.setOperand(ChecksumOperand, File.Checksum->Value = Checksum); });
}

} // namespace graphpm::compat
