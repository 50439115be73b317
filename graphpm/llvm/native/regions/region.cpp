#include "region.h"

#include "position.h"
#include "regions/debug_nodes.h"
#include "regions/inference.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Linker/IRMover.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace graphpm {
namespace {

class Assembler {
public:
  Assembler(const RegionPlan &Plan, Module &M) : Plan(Plan), M(M), Mover(M) {
    for (const RegionSymbol &Each : Plan.Symbols)
      Roles[Each.Name] = Each.Roles;
  }

  std::vector<uint64_t> run() {
    if (M.getModuleInlineAsm().empty())
      M.setModuleInlineAsm(Plan.Preamble);
    for (const RegionInput &Input : Plan.Inputs)
      take(Input);
    M.getContext().disableDebugTypeODRUniquing();
    for (auto &[Name, Target] : Plan.Aliases)
      replaceAlias(Name, Target);
    for (const RegionSymbol &Each : Plan.Symbols)
      if (GlobalValue *Global = M.getNamedValue(Each.Name))
        decide(*Global, Each);
    appendToUsed(M, Used);
    appendToCompilerUsed(M, CompilerUsed);
    tidy();
    return Nodes.list(M);
  }

private:
  void take(const RegionInput &Input) {
    auto IsOwned = [&](StringRef Name) { return Roles.lookup(Name) & Defines; };
    // The reader then loads only the metadata that is used, and C++ classes only as declarations.
    bool OnlyImports = !Input.Home && none_of(Input.Taken, IsOwned);
    std::unique_ptr<Module> Source =
        check(getLazyBitcodeModule({Input.Bitcode.Data, "input"}, M.getContext(),
                                   /*ShouldLazyLoadMetadata=*/true, OnlyImports));
    check(Source->materializeMetadata());
    nameUnnamed(*Source);
    renameLocals(*Source, Input.Locals);

    std::vector<GlobalValue *> Taken;
    DenseSet<GlobalVariable *> Variables;
    for (const std::string &Name : Input.Taken) {
      GlobalValue *Global = Taken.emplace_back(Source->getNamedValue(Name));
      if (!Global || Global->isDeclaration())
        throw Failure("an input does not define '" + Name + "' after all");
      Global->setLinkage(GlobalValue::ExternalLinkage);
      if (auto *Object = dyn_cast<GlobalObject>(Global); Object && !IsOwned(Name))
        Object->setComdat(nullptr);
      if (auto *Variable = dyn_cast<GlobalVariable>(Global); Variable && IsOwned(Name))
        Variables.insert(Variable);
    }
    if (Input.Home)
      retainSharedTypes(*Source);
    pruneDebugInfo(*Source, Variables, Input.Home);
    if (!Input.Home)
      Nodes.emptySharedTypes(*Source, Taken);
    // The header has all of this, as the merge has made it.
    for (NamedMDNode &Named : make_early_inc_range(Source->named_metadata()))
      if (Named.getName() != "llvm.dbg.cu")
        Named.eraseFromParent();
    Source->setModuleInlineAsm("");
    Source->setTargetTriple(M.getTargetTriple());
    Source->setDataLayout(M.getDataLayout());
    check(Mover.move(std::move(Source), Taken, nullptr, /*IsPerformingImport=*/false));
    Nodes.attribute(M, Input.Taken, Input.Id);
  }

  /// Makes each external, or the mover would copy it along, as it is to do with the strings that
  /// the plan leaves out. Those not listed lose their names.
  static void renameLocals(Module &Source, const Renames &Locals) {
    auto Listed =
        map_to_vector(Locals, [&](auto &Each) { return Source.getNamedValue(Each.first); });
    DenseSet<GlobalValue *> IsListed(from_range, Listed);
    for (GlobalValue &Global : Source.global_values())
      if (Global.hasLocalLinkage()) {
        if (IsListed.contains(&Global) || !isPlainString(Global))
          Global.setLinkage(GlobalValue::ExternalLinkage);
        Global.setName("");
      }
    for (auto [Global, Names] : zip(Listed, Locals)) {
      if (!Global) // An excerpt lacks what is reached only through an alias.
        continue;
      if (GlobalValue *Dead = Source.getNamedValue(Names.second))
        Dead->setName("");
      Global->setName(Names.second);
    }
  }

  void replaceAlias(StringRef Name, StringRef Target) {
    GlobalValue *Alias = M.getNamedValue(Name), *Real = M.getNamedValue(Target);
    if (Alias && Real)
      Alias->replaceAllUsesWith(Real), Alias->eraseFromParent();
    else if (Alias)
      Alias->setName(Target);
  }

  void decide(GlobalValue &Global, const RegionSymbol &Symbol) {
    auto Own = bit_cast<Traits>(Symbol.Decided);
    bool Promoted = Own.isLocal() && Symbol.Roles & (Exports | Imports | Declares);
    Global.setVisibility(GlobalValue::DefaultVisibility);
    bool Absent = Global.isDeclaration() && Global.isAvailableExternallyLinkage(Own.linkage());
    Global.setLinkage(Symbol.Roles & Imports ? GlobalValue::AvailableExternallyLinkage
                      : Promoted || Absent || (Symbol.Roles & Declares)
                          ? GlobalValue::ExternalLinkage
                          : Own.linkage());
    Global.setVisibility(Promoted ? GlobalValue::HiddenVisibility
                                  : GlobalValue::VisibilityTypes(Own.Visibility));
    Global.setDSOLocal(Own.DSOLocal);
    // globalopt finds that out for a local, and lld folds more functions for it.
    Global.setUnnamedAddr(Promoted && !Own.AddressTaken
                              ? GlobalValue::UnnamedAddr::Global
                              : GlobalValue::UnnamedAddr(Own.UnnamedAddr));
    if ((Symbol.Roles & Defines) && Own.Used)
      Used.push_back(&Global);
    if ((Symbol.Roles & Defines) && Own.CompilerUsed)
      CompilerUsed.push_back(&Global);

    if (auto *Variable = dyn_cast<GlobalVariable>(&Global)) {
      if (Symbol.Found & OnlyLoaded)
        Variable->setConstant(true);
      if (Own.Alignment)
        Variable->setAlignment(decodeMaybeAlign(Own.Alignment));
    } else if (auto *F = dyn_cast<Function>(&Global)) {
      if (Symbol.Roles & Declares)
        addAttributes(*F, Symbol.Attributes);
      addFindings(*F, Symbol.Found);
    }
  }

  static void addFindings(Function &F, unsigned Found) {
    if (Found & NeverThrows)
      F.setDoesNotThrow();
    if (!(Found & NeverWrites))
      return;
    Found &NeverReads ? F.setDoesNotAccessMemory() : F.setOnlyReadsMemory();
    for (Argument &Each : F.args())
      Each.removeAttr(Attribute::Writable);
  }

  /// Leaves nothing that depends on what else the inputs hold, as that would be in the cache's key.
  void tidy() {
    unsigned Strings = 0;
    auto Erase = [&](auto &&Globals) {
      for (GlobalValue &Global : make_early_inc_range(Globals)) {
        Global.removeDeadConstantUsers();
        bool IsString = !Global.hasName() && Global.hasPrivateLinkage();
        if ((Global.isDeclaration() || IsString) && Global.use_empty())
          Global.eraseFromParent();
        else if (IsString)
          Global.setName(".str." + Twine(++Strings));
        else if (!Global.hasName())
          throw Failure("a region needs a symbol that the summaries say is dead");
      }
    };
    Erase(M.functions()), Erase(M.globals());
    if (none_of(M, [](Function &F) { return F.isIntrinsic() && F.getName().contains("s_"); }))
      for (StructType *Each : M.getIdentifiedStructTypes())
        Each->setName("");
  }

  const RegionPlan &Plan;
  Module &M;
  IRMover Mover;
  StringMap<unsigned> Roles;
  std::vector<GlobalValue *> Used, CompilerUsed;
  DebugNodes Nodes;
};

} // namespace

Region assembleRegion(const RegionPlan &Plan) {
  Region Out{IRModule::readInput(Plan.Header, "ld-temp.o", "", {})};
  Out.IR->Options = Plan.Options;
  Out.IR->with([&](Module &M) {
    M.getContext().setDiscardValueNames(true);
    M.getContext().enableDebugTypeODRUniquing();
    M.getContext().getMDKindID(
        "srcloc"); // Or the first inline assembly in any input changes the key.
    survive([&] { Out.Nodes = Assembler(Plan, M).run(); });
  });
  return Out;
}

void dropImportedFunctions(IRModule &Region) {
  Region.with([&](Module &M) {
    if (Region.Passes)
      Region.Passes->forgetBodies(M);
    for (Function &F : M)
      if (F.hasAvailableExternallyLinkage())
        F.deleteBody();
  });
}

std::vector<std::string> sealRegion(Module &M, const std::vector<RegionSymbol> &Symbols,
                                    bool PositionIndependent) {
  std::vector<Member> Members;
  for (const RegionSymbol &Each : Symbols) {
    GlobalValue *Global = M.getNamedValue(Each.Name);
    if (!Global || !(Each.Roles & (Defines | Declares)))
      continue;
    auto Own = bit_cast<Traits>(Each.Decided);
    auto If = [](bool Condition, RoleSet Role) -> RoleSet { return Condition ? Role : 0; };
    RoleSet Roles = If(Each.Roles & Defines, Owned) | If(Each.Roles & Declares, Foreign) |
                    If(Each.Roles & Exports, Exported) | If(Own.isLocal(), WasLocal) |
                    If(Each.Roles & NamedByAssembly, KeepsName) |
                    If(Each.Roles & InSpreadSection, Loose) | If(Own.LocalAlias, HasLocalAlias) |
                    If(Own.AddressTaken && isa<Function>(Global), AddressTaken);
    if ((Each.Roles & Exports) && Own.isLocal())
      Global->setLinkage(Own.linkage());
    if (auto *F = dyn_cast<Function>(Global);
        F && (Roles & Foreign) && !M.debug_compile_units().empty())
      describeCallee(*F, directName(F->getName()), "");
    Members.push_back({Global, Roles, Own.linkage(), Members.size()});
  }
  writeMembers(M, Members);
  return sealShard(M, PositionIndependent);
}

} // namespace graphpm
