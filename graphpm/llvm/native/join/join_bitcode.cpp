#include "join/join.h"

#include "join/dwarf/merge.h"
#include "module.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Linker/Linker.h"

using namespace llvm;

namespace graphpm {

Bytes joinBitcode(const std::vector<std::pair<BytesView, std::vector<std::string>>> &Shards,
                  const Renames &Renamed) {
  LLVMContext Context;
  std::vector<std::string> Errors, Warnings;
  Context.setDiagnosticHandler(collector(Errors, Warnings), true);
  Module Whole("ld-temp.o", Context);
  Linker Into(Whole);
  // LLVM's linker takes a local or a linkonce symbol only if the same module uses it.
  std::map<std::string, GlobalValue::LinkageTypes> Linkages;
  for (auto &[Bitcode, Exports] : Shards) {
    auto Shard = check(parseBitcodeFile({Bitcode.Data, "shard"}, Context));
    undefineOpaqueAliases(*Shard);
    if (GlobalVariable *Held = Shard->getNamedGlobal(HeldList))
      Held->eraseFromParent();
    if (NamedMDNode *Marked = Shard->getNamedMetadata(dwarf::Mark))
      Marked->eraseFromParent();
    for (Function &F : *Shard)
      F.setSection(F.getSection().split(SectionMark).first);
    for (GlobalVariable &Variable : Shard->globals())
      if (StringRef Name = Variable.getName(); Name.consume_back(AddedMark))
        Variable.setName(Name.str());
    for (const std::string &Name : Exports) {
      GlobalValue *Export = Shard->getNamedValue(Name);
      Linkages[Name] = Export->getLinkage();
      Export->setLinkage(GlobalValue::ExternalLinkage);
    }
    if (Into.linkInModule(std::move(Shard)))
      throw Failure("the shards' IR cannot be joined: " + Errors.at(0));
  }
  for (auto &[Name, Linkage] : Linkages) {
    GlobalValue *Export = Whole.getNamedValue(Name);
    Export->setLinkage(Linkage);
    if (GlobalValue *Direct = Whole.getNamedValue(directName(Name))) {
      Direct->replaceAllUsesWith(Export);
      Direct->eraseFromParent();
    }
  }
  for (GlobalVariable &Variable : make_early_inc_range(Whole.globals()))
    if (isPlaceholder(Variable) && Variable.use_empty())
      Variable.eraseFromParent();
  std::vector<std::pair<GlobalValue *, StringRef>> Locals;
  for (auto &[Stable, Real] : Renamed)
    if (GlobalValue *Local = Whole.getNamedValue(Stable); Local && Local->hasLocalLinkage())
      Locals.emplace_back(Local, Real), Local->setName("");
  for (auto [Local, Real] : Locals) {
    if (Real.consume_front(".L"))
      Local->setLinkage(GlobalValue::PrivateLinkage);
    Local->setName(Real);
  }
  return writeBitcode(Whole, /*UseListOrder=*/false);
}

} // namespace graphpm
