#include "region.h"

#include "compat/api.h"
#include "compat/numbering.h"
#include "ir/as_merged.h"
#include "link/order.h"
#include "parts/debug_nodes.h"
#include "parts/promotion.h"
#include "position.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Linker/IRMover.h"

using namespace llvm;

namespace graphpm {
namespace {

StringMap<RoleSet> rolesByName(ArrayRef<RegionSymbol> Symbols) {
  StringMap<RoleSet> Roles;
  for (const RegionSymbol &Each : Symbols)
    Roles[Each.Name] = Each.Roles;
  return Roles;
}

class Assembler {
public:
  Assembler(const RegionPlan &Plan, Module &M)
      : Plan(Plan), M(M), Mover(M), Symbols(symbolsOfRegion(M)), Roles(rolesByName(Symbols)) {}

  std::vector<uint64_t> run(ArrayRef<BytesView> Bitcode) {
    if (M.getModuleInlineAsm().empty())
      compat::setAssembly(M, Plan.Preamble);
    // The view's symbols stand aside, or the mover would apply the rules of a link to them again.
    std::vector<GlobalValue *> InView;
    for (const RegionSymbol &Each : Symbols)
      InView.emplace_back(M.getNamedValue(Each.Name))->setName("");
    for (auto [Input, Data] : zip_equal(Plan.Inputs, Bitcode))
      take(Input, Data);
    M.getContext().disableDebugTypeODRUniquing();
    for (auto &[Name, Target] : Plan.Aliases)
      replaceAlias(Name, Target);
    for (auto [Each, Viewed] : zip(Symbols, InView))
      Known.insert(unite(Each, *Viewed, M.getNamedValue(Each.Name)));
    dropCalleeLists(M);
    compat::forgetGUIDsOfVariables(M);
    std::vector<GlobalValue *> Pins = lookedUpByPasses();
    anticipateCalls(Pins);
    pin(M, Pins);
    tidy();
    for (const std::string &Name : Plan.InOrder)
      moveToEnd(*M.getNamedValue(Name));
    // globalopt may replace an ifunc by its function, whose address is not the one that other
    // regions get. It leaves a weak one alone.
    for (GlobalIFunc &Each : M.ifuncs())
      if (Roles.lookup(Each.getName()) & Exported)
        Each.setLinkage(GlobalValue::WeakAnyLinkage);
    holdConstructors(M);
    if (Plan.IsEdited)
      mendCallsOfOpaqueAliases(M), mendAllCallers(M, nullptr);
    if (Plan.ForPython)
      keepImportedData(M);
    return Nodes.list(M);
  }

private:
  void take(const RegionInput &Input, BytesView Bitcode) {
    auto IsOwned = [&](StringRef Name) { return Roles.lookup(Name) & Owned; };
    // The reader then loads only the metadata that is used, and C++ classes only as declarations.
    bool OnlyImports = !Input.HasUnitLists && none_of(Input.Taken, IsOwned);
    std::unique_ptr<Module> Source =
        check(getLazyBitcodeModule({Bitcode.Data, "input"}, M.getContext(),
                                   /*ShouldLazyLoadMetadata=*/true, OnlyImports));
    check(Source->materializeMetadata());
    nameUnnamed(*Source);
    renameLocals(*Source, Input.Statics);

    std::vector<GlobalValue *> Taken;
    DenseSet<GlobalVariable *> Variables;
    for (const std::string &Name : Input.Taken) {
      GlobalValue *Global = Taken.emplace_back(Source->getNamedValue(Name));
      if (!Global || Global->isDeclaration())
        throw Failure("an input does not define '" + Name + "' after all");
      Global->setLinkage(GlobalValue::ExternalLinkage);
      if (auto *Object = dyn_cast<GlobalObject>(Global))
        Object->setComdat(nullptr);
      if (auto *Variable = dyn_cast<GlobalVariable>(Global); Variable && IsOwned(Name))
        Variables.insert(Variable);
    }
    if (Input.HasUnitLists)
      retainSharedTypes(*Source);
    pruneDebugInfo(*Source, Variables, Input.HasUnitLists);
    if (!Input.HasUnitLists)
      Nodes.emptySharedTypes(*Source, Taken);
    // The view has all of this, as the merge has made it.
    for (NamedMDNode &Named : make_early_inc_range(Source->named_metadata()))
      if (Named.getName() != "llvm.dbg.cu")
        Named.eraseFromParent();
    compat::setAssembly(*Source, "");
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

  /// Makes one symbol of the view's and of what the inputs have given under its name, if anything.
  static GlobalValue *unite(const RegionSymbol &Symbol, GlobalValue &Viewed, GlobalValue *Given) {
    bool Read = (Symbol.Roles & (Owned | Readable)) && !Viewed.hasAppendingLinkage();
    if (Given ? Given->getType() != Viewed.getType() : Read)
      throw Failure("the inputs disagree with their summaries about '" + Symbol.Name + "'");
    if (Read) {
      makeLike(*Given, Viewed);
      Viewed.replaceAllUsesWith(Given), Viewed.eraseFromParent();
      return Given;
    }
    if (Given) {
      // Skeletons have no debug info, and the entry of a call needs that of its callee.
      auto *Described = dyn_cast<Function>(Given), *F = dyn_cast<Function>(&Viewed);
      if (Described && F && F->isDeclaration())
        F->setSubprogram(Described->getSubprogram());
      Given->replaceAllUsesWith(&Viewed), Given->eraseFromParent();
    }
    Viewed.setName(Symbol.Name);
    return &Viewed;
  }

  /// Gives a definition all but the body of another.
  static void makeLike(GlobalValue &Definition, GlobalValue &Viewed) {
    Definition.setVisibility(GlobalValue::DefaultVisibility);
    Definition.setLinkage(Viewed.getLinkage());
    if (auto *F = dyn_cast<Function>(&Definition)) {
      F->copyAttributesFrom(cast<Function>(&Viewed));
      F->setComdat(cast<Function>(Viewed).getComdat());
    } else if (auto *Variable = dyn_cast<GlobalVariable>(&Definition)) {
      auto &Like = cast<GlobalVariable>(Viewed);
      Variable->copyAttributesFrom(&Like);
      Variable->setComdat(Like.getComdat()), Variable->setConstant(Like.isConstant());
    } else {
      Definition.setVisibility(Viewed.getVisibility()), Definition.setDSOLocal(Viewed.isDSOLocal());
      Definition.setUnnamedAddr(Viewed.getUnnamedAddr());
    }
  }

  /// A pass that is about to add a call to `bcmp` must find the program's own, used here or not.
  /// So must one that looks for the target of an indirect call.
  std::vector<GlobalValue *> lookedUpByPasses() {
    TargetLibraryInfoImpl Library(M.getTargetTriple());
    std::vector<GlobalValue *> Pins;
    for (GlobalValue &Global : M.global_values())
      if (RoleSet Own = Roles.lookup(Global.getName());
          !(Own & Owned) && ((Own & CallTarget) || takesLibraryName(Global, Library) ||
                             is_contained(Plan.Pinned, Global.getName())))
        Pins.push_back(&Global), Known.insert(&Global);
    return Pins;
  }

  /// Makes up for what ipsccp, argpromotion and the inliner do only to locals.
  void anticipateCalls(std::vector<GlobalValue *> &Pins) {
    for (auto &[Name, Ranges] : Plan.Ranges)
      addRanges(*M.getFunction(Name), Ranges);
    size_t Functions = M.size();
    for (const std::string &Name : Plan.ToPromote)
      if (Function *F = M.getFunction(Name); callPromotedCopy(*F) && !(Roles[Name] & Owned))
        Pins.push_back(F);
    for (Function &Copy : drop_begin(M, Functions))
      Known.insert(&Copy);
    // Passes may change its signature, so no other region must take it for the original.
    for (const std::string &Name : Plan.Copied) {
      Function *F = M.getFunction(Name);
      F->setLinkage(GlobalValue::InternalLinkage), F->setName(Name + ".copy");
    }
  }

  /// Leaves nothing that depends on what else the inputs hold, as that would be in the cache's key.
  void tidy() {
    unsigned Strings = 0;
    auto Erase = [&](auto &&Globals) {
      for (GlobalValue &Global : make_early_inc_range(Globals)) {
        Global.removeDeadConstantUsers();
        bool IsString = !Global.hasName() && Global.hasPrivateLinkage();
        bool IsOurs = isPlaceholder(Global) || Global.getName().starts_with("llvm.");
        if ((Global.isDeclaration() || IsString || isPlaceholder(Global)) && Global.use_empty())
          Global.eraseFromParent();
        else if (IsString)
          Global.setName(".str." + Twine(++Strings));
        else if (!IsOurs && !Known.contains(&Global))
          throw Failure("a region needs a symbol that the summaries say it does not");
      }
    };
    Erase(M.functions()), Erase(M.globals());
    if (!Plan.ForPython)
      unnameStructTypes(M);
  }

  const RegionPlan &Plan;
  Module &M;
  IRMover Mover;
  std::vector<RegionSymbol> Symbols;
  StringMap<RoleSet> Roles;
  DenseSet<GlobalValue *> Known; // All that have come from the view.
  DebugNodes Nodes;
};

} // namespace

Region assembleRegion(const RegionPlan &Plan, BytesView View, ArrayRef<BytesView> Bitcode,
                      const OptionList &Options) {
  Region Out{IRModule::readOwn(View, "ld-temp.o")};
  Out.IR->Options = Options;
  Out.IR->with([&](Module &M) {
    M.getContext().setDiscardValueNames(true);
    M.getContext().enableDebugTypeODRUniquing();
    survive([&] { Out.Nodes = Assembler(Plan, M).run(Bitcode); });
  });
  return Out;
}

void dropCalleeLists(Module &M) {
  for (Function &F : M)
    for (Instruction &I : instructions(F))
      if (isa<CallBase>(I))
        for (unsigned Kind : compat::FunctionLists)
          I.setMetadata(Kind, nullptr);
}

void dropImportedFunctions(Module &M, function_ref<bool(Function &)> Chosen) {
  StringMap<RoleSet> Roles = rolesByName(symbolsOfRegion(M));
  for (Function &F : M) {
    RoleSet Own = F.hasAvailableExternallyLinkage() ? Roles.lookup(F.getName()) : 0;
    if (!F.hasAvailableExternallyLinkage() || (isStandIn(F) && !(Own & CallTarget)) || !Chosen(F))
      continue;
    SmallVector<std::pair<unsigned, MDNode *>> Attachments;
    if (Own & CallTarget) // Among them is the name by which cg-profile finds a static.
      F.getAllMetadata(Attachments);
    F.deleteBody();
    for (auto [Kind, Node] : Attachments)
      if (isInViews(Kind))
        F.addMetadata(Kind, *Node);
    if ((Own & Foreign) && needsStandIn(F, Own))
      F.setLinkage(GlobalValue::AvailableExternallyLinkage), giveStandIn(F);
  }
}

void eraseUnusedContext(Module &M) {
  std::vector<RegionSymbol> Symbols = symbolsOfRegion(M);
  StringMap<RoleSet> Roles = rolesByName(Symbols);
  auto IsString = [&](GlobalValue &Global) { // One that `tidy` has named.
    return Global.hasPrivateLinkage() && Global.getName().starts_with(".str.") &&
           !Roles.contains(Global.getName());
  };
  std::vector<GlobalValue *> Context;
  for (GlobalValue &Global : M.global_values())
    if (Global.isDeclarationForLinker() || IsString(Global) || isPlaceholder(Global) ||
        (Roles.lookup(Global.getName()) & Foreign))
      Context.push_back(&Global);
  eraseUnused(std::move(Context));
  erase_if(Symbols, [&](const RegionSymbol &Each) { return !M.getNamedValue(Each.Name); });
  listSymbolsOfRegion(M, Symbols);

  std::vector<GlobalVariable *> Strings;
  for (GlobalVariable &Variable : M.globals())
    if (IsString(Variable))
      Strings.emplace_back(&Variable)->setName("");
  restartNumbering(M);
  for (auto [Number, String] : enumerate(Strings))
    String->setName(".str." + Twine(Number + 1));
}

RegionContents unpinRegion(Module &M) {
  dropPromotedCopies(M);
  unpinShard(M);
  StringMap<RoleSet> Roles = rolesByName(symbolsOfRegion(M));
  RegionContents Found;
  for (auto [Index, Global] : enumerate(M.global_values()))
    if (RoleSet Own = Roles.lookup(Global.getName());
        (Own & Foreign) || Global.hasAvailableExternallyLinkage() || isPlaceholder(Global))
      Found.Context.push_back(Index);
    else if (Global.hasLocalLinkage() && !(Own & Owned))
      Found.Added.push_back(Index);
  return Found;
}

std::vector<Member> dissolveRegion(Module &M) {
  std::vector<Member> Members;
  for (const auto &[Name, Roles, Linkage] : symbolsOfRegion(M)) {
    GlobalValue *Global = M.getNamedValue(Name);
    if (!Global || !(Roles & (Owned | Foreign)))
      continue;
    if ((Roles & Exported) && ((Roles & WasLocal) || isa<GlobalIFunc>(Global)))
      Global->setLinkage(Linkage);
    if (auto *F = dyn_cast<Function>(Global); F && (Roles & Foreign)) {
      if (!F->isDeclaration() && !(Roles & Readable) && !isStandIn(*F))
        throw Failure("a pass has changed the stand-in for '" + Name + "'");
      if (!M.debug_compile_units().empty())
        describeCallee(*F, directName(F->getName()), "");
    }
    Members.push_back({Global, Roles, Linkage, Members.size()});
  }
  M.getNamedMetadata(RegionSymbols)->eraseFromParent();
  return Members;
}

std::vector<std::string> sealRegion(Module &M, bool PositionIndependent) {
  unpinRegion(M);
  writeMembers(M, dissolveRegion(M));
  return sealShard(M, PositionIndependent);
}

} // namespace graphpm
