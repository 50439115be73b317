#include "program.h"

#include "parts/shard.h"
#include "summary/inference.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Support/xxhash.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"

using namespace llvm;

namespace graphpm {
namespace {

unsigned flagsOf(GlobalValue &Global, Anticipated Pipeline) {
  auto If = [](bool Condition, unsigned Flags) { return Condition ? Flags : 0; };
  bool Local = Global.hasLocalLinkage();
  // A variable with a section of its own can be reached from the section's __start_ symbol.
  if (auto *Variable = dyn_cast<GlobalVariable>(&Global))
    return If(Pipeline.OptimizesGlobals && Local && !Variable->isConstant() &&
                  !Variable->isExternallyInitialized() && !hasNamedSection(*Variable) &&
                  all_of(Global.users(), IsaPred<LoadInst>),
              flag::ONLY_LOADED);
  auto *F = dyn_cast<Function>(&Global);
  if (!F) {
    auto *Target = dyn_cast<GlobalObject>(Global.getOperand(0));
    bool Plain = isa<GlobalAlias>(Global) && Local && Target && Target->hasLocalLinkage();
    return If(Plain && Pipeline.OptimizesGlobals, flag::PLAIN_ALIAS) | flag::THROWS | flag::READS |
           flag::WRITES;
  }
  bool Opaque = F->hasFnAttribute(Attribute::Naked) || F->isPresplitCoroutine();
  return If(Local && F->hasOneUse() && isCall(*F->use_begin()), flag::CALLED_ONCE) |
         If(all_of(F->uses(), isCall), flag::ONLY_CALLED) |
         If(!Pipeline.InfersAttributes || !F->hasExactDefinition() || Opaque || F->hasOptNone(),
            flag::THROWS | flag::READS | flag::WRITES) |
         If(F->doesNotThrow(), flag::NEVER_THROWS) |
         If(F->doesNotAccessMemory(), flag::NEVER_READS) |
         If(F->onlyReadsMemory(), flag::NEVER_WRITES);
}

/// What the functions outside the program that `F` calls may do.
unsigned effectsOfOutsiders(Function &F) {
  unsigned Effects = 0;
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallBase>(&I); Call && !Call->isInlineAsm()) {
      auto *Callee = dyn_cast<Function>(Call->getCalledOperand());
      if (Callee && Callee->isDeclaration())
        Effects |= (Callee->doesNotThrow() ? 0 : flag::THROWS) |
                   (Callee->doesNotAccessMemory() ? 0 : flag::READS) |
                   (Callee->onlyReadsMemory() ? 0 : flag::WRITES);
      else if (auto *Called = dyn_cast<GlobalValue>(Call->getCalledOperand());
               Called && isa_and_nonnull<GlobalVariable>(Called->getAliaseeObject()))
        Effects |= flag::THROWS | flag::READS | flag::WRITES;
    }
  return Effects;
}

} // namespace

bool isCall(const Use &Each) {
  auto *Call = dyn_cast<CallBase>(Each.getUser());
  return Call && Call->isCallee(&Each);
}

void restoreStaticNames(Module &Merged,
                        const std::map<std::pair<unsigned, std::string>, std::string> &Names) {
  for (GlobalValue &Global : Merged.global_values())
    if (auto From = Global.hasLocalLinkage() ? Origin::of(Global) : std::nullopt)
      if (auto Found = Names.find({From->Input, From->Static.str()}); Found != Names.end()) {
        GlobalValue *Holder = Merged.getNamedValue(Found->second);
        if (!Holder)
          Global.setName(Found->second);
        else if (auto Its = Origin::of(*Holder); Holder != &Global && Its && !Its->Static.empty())
          Global.takeName(Holder), Holder->setName(Found->second);
      }
}

Program describeProgram(Module &Merged, Anticipated Pipeline, function_ref<void()> Mend) {
  ModuleAnalysisManager Unused;
  if (Pipeline.DropsDeadCode)
    GlobalDCEPass().run(Merged, Unused);
  if (Pipeline.InfersAttributes)
    confirmPresumptions(Merged);
  Mend();

  Program Out{summarize(Merged)};
  for (auto [Global, Flags] : zip_equal(Merged.global_values(), Out.Symbols.Flags)) {
    Global.removeDeadConstantUsers();
    auto From = Global.isDeclaration() ? std::nullopt : Origin::of(Global);
    if (!From && !Global.isDeclaration() && !Global.hasAppendingLinkage())
      throw Failure("the merge itself has made '" + Global.getName() + "'");
    Out.Inputs.push_back(From ? int(From->Input) : -1);
    Out.Rows.push_back(From ? From->Row : 0);
    Out.StaticNames.emplace_back(From ? From->Static : "");
    auto *F = dyn_cast<Function>(&Global);
    Flags |= flagsOf(Global, Pipeline) | (F ? effectsOfOutsiders(*F) : 0);
  }
  return Out;
}

std::vector<std::string> regionNames(Module &Merged, const std::vector<uint64_t> &Ids,
                                     const std::vector<uint64_t> &Digests,
                                     const std::vector<unsigned> &Kept,
                                     const std::vector<unsigned> &Namesakes) {
  DenseSet<unsigned> Keeps(from_range, Kept), Loses(from_range, Namesakes);
  DenseMap<uint64_t, uint64_t> Counts;
  TargetLibraryInfoImpl Library(Merged.getTargetTriple());
  std::vector<std::string> Names;
  for (auto [Index, Global] : enumerate(Merged.global_values())) {
    std::string &Name = Names.emplace_back(Global.getName());
    auto From = Global.hasLocalLinkage() ? Origin::of(Global) : std::nullopt;
    if (LibFunc Known;
        !From || From->Static.empty() || Keeps.contains(Index) ||
        !(Global.hasPrivateLinkage() || Global.getName().contains('.') ||
          Library.getLibFunc(Name, Known) || isRuntimeName(Name) || Loses.contains(Index)))
      continue;
    StringRef Stem = From->Static;
    while (Stem.rtrim("0123456789").ends_with(".") && isDigit(Stem.back()))
      Stem = Stem.rtrim("0123456789").drop_back();
    uint64_t Identity[] = {Ids.at(From->Input), xxh3_64bits(Stem), Digests.at(Index), 0};
    auto Hash = [&] {
      return xxh3_64bits({reinterpret_cast<uint8_t *>(Identity), sizeof Identity});
    };
    Identity[3] = ++Counts[Hash() >> 1];
    // An assembler never puts a name that starts with .L in an object's symbol table.
    bool Hidden = Stem.consume_front("\1") || Stem.starts_with(".L");
    Name = ((Hidden ? "local" : "") + Stem + IdMark + utohexstr(Hash(), true, 16)).str();
  }
  return Names;
}

} // namespace graphpm
