#include "globals_aa.h"

#include "parts/ledger.h"

#include "llvm/Analysis/CallGraph.h"
#include "llvm/Analysis/GlobalsModRef.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/LEB128.h"

using namespace llvm;

namespace graphpm {
namespace {

// GlobalsAAResult::FunctionInfo is in no header. This has its layout, and LLVM frees the map.
static_assert(LLVM_VERSION_MAJOR <= 23, "compare this with GlobalsModRef.cpp");
using ByVariable = SmallDenseMap<const GlobalValue *, ModRefInfo, 16>;
using FunctionInfo = PointerIntPair<ByVariable *, 3, unsigned>;

auto &functionInfos(GlobalsAAResult &Facts) {
  return reinterpret_cast<DenseMap<const Function *, FunctionInfo> &>(Facts.FunctionInfos);
}

/// Registered under GlobalsAA's key, in its place.
struct CarriedGlobalsAA : PassInfoMixin<CarriedGlobalsAA> {
  using Result = GlobalsAAResult;
  static AnalysisKey *ID() { return GlobalsAA::ID(); }
  static StringRef name() { return GlobalsAA::name(); }

  Result run(Module &M, ModuleAnalysisManager &MAM) {
    Nothing = emptyModuleLike(M);
    Result Facts =
        noGlobalsFacts(*Nothing, MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager());
    DenseMap<uint64_t, GlobalValue *> ById;
    for (auto [Global, Roles, Linkage, Id] : readMembers(M)) {
      if (!(ById[Id] = Global))
        continue;
      if (Roles & NonEscaping)
        Facts.NonAddressTakenGlobals.insert(Global), forgetWhenErased(Facts, Global);
      if (Roles & IndirectGlobal)
        Facts.IndirectGlobals.insert(Global);
    }
    if (NamedMDNode *List = M.getNamedMetadata(EffectList))
      readEffects(Facts, cast<MDString>(List->getOperand(0)->getOperand(0))->getString(), ById);
    return Facts;
  }

  static void readEffects(Result &Facts, StringRef Packed,
                          const DenseMap<uint64_t, GlobalValue *> &ById) {
    const uint8_t *At = Packed.bytes_begin();
    auto Next = [&] { return decodeULEB128AndIncUnsafe(At); };
    Facts.UnknownFunctionsWithLocalLinkage = !Next();
    while (At != Packed.bytes_end()) {
      auto *F = cast_or_null<Function>(ById.lookup(Next()));
      unsigned Overall = Next();
      auto Each = std::make_unique<ByVariable>();
      for (uint64_t Left = Next(); Left; --Left) {
        GlobalValue *Variable = ById.lookup(Next());
        if (auto Effect = ModRefInfo(Next()); Variable)
          (*Each)[Variable] = Effect;
      }
      if (F) {
        functionInfos(Facts)[F] = {Each->empty() ? nullptr : Each.release(), Overall};
        forgetWhenErased(Facts, F);
      }
    }
  }

  static void forgetWhenErased(Result &Facts, GlobalValue *Global) {
    Facts.Handles.emplace_front(Facts, Global);
    Facts.Handles.front().I = Facts.Handles.begin();
  }

  std::shared_ptr<Module> Nothing;
};

} // namespace

GlobalsFacts GlobalsFacts::of(Module &M, ModuleAnalysisManager &MAM) {
  GlobalsFacts Found;
  GlobalsAAResult *Facts = MAM.getCachedResult<GlobalsAA>(M);
  if (!Facts)
    return Found;
  for (GlobalVariable &Variable : M.globals()) {
    if (Facts->NonAddressTakenGlobals.contains(&Variable))
      Found.NonEscaping.push_back(&Variable);
    if (Facts->IndirectGlobals.contains(&Variable))
      Found.Indirect.push_back(&Variable);
  }
  Found.CallsByVariable = !Facts->UnknownFunctionsWithLocalLinkage;
  for (auto [F, Info] : functionInfos(*Facts)) {
    Effects &Own = Found.Calls[F] = {Info.getInt()};
    if (Found.CallsByVariable && Info.getPointer())
      for (auto [Variable, Effect] : *Info.getPointer())
        Own.ByVariable.emplace_back(Variable, unsigned(Effect));
  }
  return Found;
}

void writeEffects(Module &Shard, const GlobalsFacts &Facts, ArrayRef<GlobalValue *> Originals,
                  IdOf Id) {
  if (Facts.Calls.empty())
    return;
  std::string Packed;
  raw_string_ostream OS(Packed);
  encodeULEB128(Facts.CallsByVariable, OS);
  for (GlobalValue *F : Originals) {
    auto Own = Facts.Calls.find(F);
    if (Own == Facts.Calls.end())
      continue;
    SmallVector<std::pair<uint64_t, unsigned>> Known;
    for (auto [Variable, Effect] : Own->second.ByVariable)
      if (auto Number = Id(Variable))
        Known.emplace_back(*Number, Effect);
    sort(Known);
    for (uint64_t Number : {*Id(F), uint64_t(Own->second.Overall), uint64_t(Known.size())})
      encodeULEB128(Number, OS);
    for (auto [Number, Effect] : Known)
      encodeULEB128(Number, OS), encodeULEB128(Effect, OS);
  }
  LLVMContext &Context = Shard.getContext();
  Shard.getOrInsertNamedMetadata(EffectList)
      ->addOperand(MDTuple::get(Context, MDString::get(Context, Packed)));
}

void carryGlobalsAA(ModuleAnalysisManager &MAM) {
  MAM.registerPass([] { return CarriedGlobalsAA(); });
}

std::unique_ptr<Module> emptyModuleLike(Module &M) {
  auto Empty = std::make_unique<Module>("", M.getContext());
  Empty->setDataLayout(M.getDataLayout());
  return Empty;
}

GlobalsAAResult noGlobalsFacts(Module &Empty, FunctionAnalysisManager &FAM) {
  CallGraph NoCalls(Empty);
  auto LibraryInfo = [&FAM](Function &F) -> TargetLibraryInfo & {
    return FAM.getResult<TargetLibraryAnalysis>(F);
  };
  return GlobalsAAResult::analyzeModule(Empty, LibraryInfo, NoCalls);
}

} // namespace graphpm
