#include "program.h"

#include "module.h"
#include "regions/inference.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Support/xxhash.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace graphpm {
namespace {

bool isCall(const Use &Each) {
  auto *Call = dyn_cast<CallBase>(Each.getUser());
  return Call && Call->isCallee(&Each);
}

unsigned flagsOf(GlobalValue &Global, unsigned Noted) {
  auto If = [](bool Condition, unsigned Flags) { return Condition ? Flags : 0; };
  bool Local = Global.hasLocalLinkage();
  unsigned Flags = Noted | If(Global.hasAvailableExternallyLinkage(), ImportOnly);
  if (auto *Variable = dyn_cast<GlobalVariable>(&Global))
    return Flags | If(Local && !Variable->isConstant() && !Variable->isExternallyInitialized() &&
                          all_of(Global.users(), IsaPred<LoadInst>),
                      OnlyLoaded);
  auto *F = dyn_cast<Function>(&Global);
  if (!F) {
    auto *Target = dyn_cast<GlobalObject>(Global.getOperand(0));
    bool Plain = isa<GlobalAlias>(Global) && Local && Target && Target->hasLocalLinkage();
    return Flags | If(Plain, PlainAlias) | Throws | Reads | Writes;
  }
  bool Opaque = F->hasFnAttribute(Attribute::Naked) || F->isPresplitCoroutine();
  bool Inlines = !F->isDeclaration() && !F->isInterposable() && !Opaque &&
                 !F->hasFnAttribute(Attribute::NoInline) && !(Noted & HasBlockAddress);
  return Flags | If(Inlines, Inlinable) |
         If(F->hasFnAttribute(Attribute::AlwaysInline), AlwaysInline) |
         If(Local && F->hasOneUse() && isCall(*F->use_begin()), CalledOnce) |
         If(!F->hasExactDefinition() || Opaque || F->hasOptNone(), Throws | Reads | Writes) |
         If(F->doesNotThrow(), NeverThrows) | If(F->doesNotAccessMemory(), NeverReads) |
         If(F->onlyReadsMemory(), NeverWrites);
}

Traits traitsOf(GlobalValue &Global) {
  Traits Own{};
  Own.Linkage = Global.getLinkage(), Own.Visibility = Global.getVisibility();
  Own.UnnamedAddr = unsigned(Global.getUnnamedAddr()), Own.DSOLocal = Global.isDSOLocal();
  if (auto *Variable = dyn_cast<GlobalVariable>(&Global))
    Own.Alignment = encode(Variable->getAlign());
  Own.AddressTaken = !isa<Function>(Global) || !all_of(Global.uses(), isCall);
  Own.LocalAlias = Global.isDSOLocal() && Global.canBenefitFromLocalAlias();
  return Own;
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
      else if (isa<GlobalVariable>(Call->getCalledOperand()))
        Effects |= Throws | Reads | Writes;
    }
  return Effects;
}

bool isUsedList(const GlobalValue &Global) {
  return Global.getName() == "llvm.used" || Global.getName() == "llvm.compiler.used";
}

} // namespace

Program describeProgram(Module &Merged) {
  ModuleAnalysisManager Unused;
  GlobalDCEPass().run(Merged, Unused);
  confirmPresumptions(Merged);
  SmallVector<GlobalValue *> Lists[2];
  collectUsedGlobalVariables(Merged, Lists[0], /*CompilerUsed=*/false);
  collectUsedGlobalVariables(Merged, Lists[1], /*CompilerUsed=*/true);
  DenseSet<GlobalValue *> Used(from_range, Lists[0]), CompilerUsed(from_range, Lists[1]);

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
    Out.Symbols.Flags[Index] |= flagsOf(Global, Noted.Flags);
    if (Noted.Fragment)
      Fragments[{Noted.Input, Noted.Fragment}].push_back(Index);
    Traits Own = traitsOf(Global);
    Own.Used = Used.contains(&Global), Own.CompilerUsed = CompilerUsed.contains(&Global);
    Out.Decided.push_back(bit_cast<uint32_t>(Own));
    auto *F = dyn_cast<Function>(&Global);
    Out.Symbols.Flags[Index] |= F ? effectsOfOutsiders(*F) : 0;
    Out.Attributes.push_back(F && Found ? attributesOf(*F) : std::vector<uint64_t>());
  }
  for (auto &[Key, Pieces] : Fragments)
    Out.Symbols.Ties["debug-fragment"].push_back(Pieces);
  return Out;
}

std::vector<std::string> regionNames(Module &Merged, const std::vector<uint64_t> &Ids,
                                     const std::vector<unsigned> &Kept) {
  DenseSet<unsigned> Keeps(from_range, Kept);
  DenseMap<uint64_t, uint64_t> Counts;
  TargetLibraryInfoImpl Library(Merged.getTargetTriple());
  std::vector<std::string> Names;
  for (auto [Index, Global] : enumerate(Merged.global_values())) {
    std::string &Name = Names.emplace_back(Global.getName());
    auto Found = Global.hasLocalLinkage() ? Note::of(Global) : std::nullopt;
    if (LibFunc Known; !Found || !(Found->first.Flags & WasStatic) || Keeps.contains(Index) ||
                       !(Global.getName().contains('.') || Library.getLibFunc(Name, Known)))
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

Bytes writeHeader(Module &Merged, const std::vector<std::string> &Names, bool Remainder) {
  Module Header(Merged.getModuleIdentifier(), Merged.getContext());
  Header.setSourceFileName(Merged.getSourceFileName());
  Header.setTargetTriple(Merged.getTargetTriple());
  Header.setDataLayout(Merged.getDataLayout());
  Header.setModuleInlineAsm(Remainder ? Merged.getModuleInlineAsm() : "");

  struct Declarer final : ValueMaterializer {
    Declarer(Module &Into) : Into(Into) {}
    Value *materialize(Value *V) override {
      auto *Global = dyn_cast<GlobalValue>(V);
      if (!Global)
        return nullptr;
      auto External = GlobalValue::ExternalLinkage;
      if (auto *Signature = dyn_cast<FunctionType>(Global->getValueType()))
        return Function::Create(Signature, External, Names.lookup(Global), Into);
      return new GlobalVariable(Into, Type::getInt8Ty(Into.getContext()), false, External, nullptr,
                                Names.lookup(Global), nullptr, Global->getThreadLocalMode());
    }
    Module &Into;
    DenseMap<GlobalValue *, StringRef> Names;
  } Declare(Header);
  if (Remainder)
    for (auto [Global, Name] : zip_equal(Merged.global_values(), Names))
      Declare.Names[&Global] = Name;

  ValueToValueMapTy Values;
  ValueMapper Mapper(Values, RF_None, nullptr, &Declare);
  for (GlobalVariable &List : Merged.globals())
    if (Remainder && List.hasAppendingLinkage() && !isUsedList(List))
      (new GlobalVariable(Header, List.getValueType(), List.isConstant(), List.getLinkage(),
                          Mapper.mapConstant(*List.getInitializer()), List.getName()))
          ->setSection(List.getSection());
  for (NamedMDNode &Named : Merged.named_metadata())
    if (Remainder || &Named == Merged.getModuleFlagsMetadata())
      for (MDNode *Node : Named.operands())
        Header.getOrInsertNamedMetadata(Named.getName())->addOperand(Mapper.mapMDNode(*Node));
  return writeText(Header); // Bitcode would list all the context's kinds of metadata.
}

JoinPlan joinPlanOfRegions(Module &Merged, const std::vector<std::string> &Names) {
  SmallPtrSet<GlobalValue *, 8> Used = usedGlobals(Merged);
  JoinPlan Join;
  for (auto [Global, Name] : zip_equal(Merged.global_values(), Names))
    Join.add(Global, Name, !Global.isDeclaration(), Used.contains(&Global));
  return Join;
}

} // namespace graphpm
