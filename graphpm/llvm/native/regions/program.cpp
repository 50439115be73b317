#include "program.h"

#include "regions/inference.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Support/xxhash.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"

using namespace llvm;

namespace graphpm {
namespace {

unsigned flagsOf(GlobalValue &Global, unsigned Noted, Anticipated Pipeline) {
  auto If = [](bool Condition, unsigned Flags) { return Condition ? Flags : 0; };
  bool Local = Global.hasLocalLinkage();
  // A variable with a section of its own can be reached from the section's __start_ symbol.
  if (auto *Variable = dyn_cast<GlobalVariable>(&Global))
    return Noted | If(Pipeline.OptimizesGlobals && Local && !Variable->isConstant() &&
                          !Variable->isExternallyInitialized() && !hasNamedSection(*Variable) &&
                          all_of(Global.users(), IsaPred<LoadInst>),
                      OnlyLoaded);
  auto *F = dyn_cast<Function>(&Global);
  if (!F) {
    auto *Target = dyn_cast<GlobalObject>(Global.getOperand(0));
    bool Plain = isa<GlobalAlias>(Global) && Local && Target && Target->hasLocalLinkage();
    return Noted | If(Plain && Pipeline.OptimizesGlobals, PlainAlias) | Throws | Reads | Writes;
  }
  bool Opaque = F->hasFnAttribute(Attribute::Naked) || F->isPresplitCoroutine();
  bool Inlines = !F->isDeclaration() && !F->isInterposable() && !Opaque &&
                 !F->hasFnAttribute(Attribute::NoInline) && !(Noted & HasBlockAddress);
  return Noted | If(Inlines, Inlinable) |
         If(F->hasFnAttribute(Attribute::AlwaysInline), AlwaysInline) |
         If(Local && F->hasOneUse() && isCall(*F->use_begin()), CalledOnce) |
         If(!Pipeline.InfersAttributes || !F->hasExactDefinition() || Opaque || F->hasOptNone(),
            Throws | Reads | Writes) |
         If(F->doesNotThrow(), NeverThrows) | If(F->doesNotAccessMemory(), NeverReads) |
         If(F->onlyReadsMemory(), NeverWrites);
}

/// What the functions outside the program that `F` calls may do.
unsigned effectsOfOutsiders(Function &F) {
  unsigned Effects = 0;
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallBase>(&I); Call && !Call->isInlineAsm()) {
      auto *Callee = dyn_cast<Function>(Call->getCalledOperand());
      if (Callee && Callee->isDeclaration())
        Effects |= (Callee->doesNotThrow() ? 0 : Throws) |
                   (Callee->doesNotAccessMemory() ? 0 : Reads) |
                   (Callee->onlyReadsMemory() ? 0 : Writes);
      else if (auto *Called = dyn_cast<GlobalValue>(Call->getCalledOperand());
               Called && isa_and_nonnull<GlobalVariable>(Called->getAliaseeObject()))
        Effects |= Throws | Reads | Writes;
    }
  return Effects;
}

} // namespace

bool isCall(const Use &Each) {
  auto *Call = dyn_cast<CallBase>(Each.getUser());
  return Call && Call->isCallee(&Each);
}

Program describeProgram(Module &Merged, Anticipated Pipeline) {
  ModuleAnalysisManager Unused;
  if (Pipeline.DropsDeadCode)
    GlobalDCEPass().run(Merged, Unused);
  if (Pipeline.InfersAttributes)
    confirmPresumptions(Merged);

  Program Out{summarize(Merged)};
  std::map<std::pair<unsigned, unsigned>, std::vector<unsigned>> Fragments;
  for (auto [Index, Global] : enumerate(Merged.global_values())) {
    Global.removeDeadConstantUsers();
    auto Found = Global.isDeclaration() ? std::nullopt : Note::of(Global);
    if (!Found && !Global.isDeclaration() && !Global.hasAppendingLinkage())
      throw Failure("the merge itself has made '" + Global.getName() + "'");
    auto [Noted, Name] = Found.value_or(std::pair(Note(), StringRef()));
    Out.Inputs.push_back(Found ? int(Noted.Input) : -1);
    Out.InputNames.push_back(Name.str());
    Out.Symbols.Sizes[Index] = Noted.Size, Out.Symbols.Digests[Index] = Noted.Digest;
    Out.Symbols.Flags[Index] |= flagsOf(Global, Noted.Flags, Pipeline);
    if (Noted.Fragment)
      Fragments[{Noted.Input, Noted.Fragment}].push_back(Index);
    auto *F = dyn_cast<Function>(&Global);
    Out.Symbols.Flags[Index] |= F ? effectsOfOutsiders(*F) : 0;
  }
  for (auto &[Key, Pieces] : Fragments)
    Out.Symbols.Ties["debug-fragment"].push_back(Pieces);
  return Out;
}

std::vector<std::string> regionNames(Module &Merged, const std::vector<uint64_t> &Ids,
                                     const std::vector<unsigned> &Kept,
                                     const std::vector<unsigned> &Namesakes) {
  DenseSet<unsigned> Keeps(from_range, Kept), Loses(from_range, Namesakes);
  DenseMap<uint64_t, uint64_t> Counts;
  TargetLibraryInfoImpl Library(Merged.getTargetTriple());
  std::vector<std::string> Names;
  for (auto [Index, Global] : enumerate(Merged.global_values())) {
    std::string &Name = Names.emplace_back(Global.getName());
    auto Found = Global.hasLocalLinkage() ? Note::of(Global) : std::nullopt;
    if (LibFunc Known;
        !Found || !(Found->first.Flags & WasStatic) || Keeps.contains(Index) ||
        !(Global.hasPrivateLinkage() || Global.getName().contains('.') ||
          Library.getLibFunc(Name, Known) || isRuntimeName(Name) || Loses.contains(Index)))
      continue;
    auto [Noted, Stem] = *Found;
    while (Stem.rtrim("0123456789").ends_with(".") && isDigit(Stem.back()))
      Stem = Stem.rtrim("0123456789").drop_back();
    uint64_t Identity[] = {Ids.at(Noted.Input), xxh3_64bits(Stem), Noted.Digest, 0};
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
