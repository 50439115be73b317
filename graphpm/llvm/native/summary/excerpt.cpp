#include "excerpt.h"

#include "skeleton.h"

#include "compat/api.h"
#include "link/bad_debug_info.h"
#include "module.h"
#include "parts/debug_nodes.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Transforms/IPO/FunctionImport.h"

using namespace llvm;

namespace graphpm {

Bytes makeExcerpt(BytesView Bitcode, const StringSet<> &Small) {
  std::vector<std::string> Unsaid;
  auto *Context = new LLVMContext; // It is leaked if this throws: see FatalFailure.
  Context->setDiagnosticHandler(collector(Unsaid, Unsaid));
  Context->setDiscardValueNames(true);
  Module &M = *check(getLazyBitcodeModule({Bitcode.Data, "input"}, *Context,
                                          /*ShouldLazyLoadMetadata=*/true, /*IsImporting=*/true))
                   .release();
  check(M.materializeMetadata());
  dropOutdatedDebugInfo(M);
  nameUnnamed(M);

  std::vector<GlobalValue *> Kept, Others;
  for (GlobalValue &Global : M.global_values())
    (Small.contains(Global.getName()) ? Kept : Others).push_back(&Global);
  for (GlobalValue *Global : Kept)
    check(Global->materialize());
  pruneDebugInfo(M, {}, /*HasUnitLists=*/false);
  DebugNodes().emptySharedTypes(M, Kept);
  for (GlobalValue *Global : Others)
    if (!Global->isDeclaration() && !convertToDeclaration(*Global))
      Global->eraseFromParent(); // An alias, which has been replaced by a declaration.
  auto EraseUnused = [](auto &&Globals) {
    for (GlobalValue &Global : make_early_inc_range(Globals))
      if (Global.removeDeadConstantUsers(); Global.isDeclaration() && Global.use_empty())
        Global.eraseFromParent();
  };
  EraseUnused(M.functions()), EraseUnused(M.globals());
  compat::setAssembly(M, "");
  Bytes Out = writeShard(M, /*UseListOrder=*/false);
  delete Context;
  return Out;
}

} // namespace graphpm
