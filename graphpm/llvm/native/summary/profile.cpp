#include "summary/profile.h"

#include "compat/api.h"

#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/ProfileData/InstrProfReader.h"
#include "llvm/Support/VirtualFileSystem.h"

using namespace llvm;

namespace graphpm {

static constexpr unsigned TargetsOfCall = 8; // As many as cg-profile reads.

std::optional<FunctionProfile> profileOf(Function &F) {
  FunctionProfile Out;
  auto &[WarmSize, Calls, Targets] = Out;
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallBase>(&I); Call && Call->isIndirectCall()) {
      uint64_t Total;
      for (auto [Hash, Count] :
           getValueProfDataFromInst(I, IPVK_IndirectCallTarget, TargetsOfCall, Total))
        Targets.emplace_back(Hash, Count);
    }
  if (!compat::entryCount(F).value_or(0) || F.empty())
    return Targets.empty() ? std::nullopt : std::optional(Out);

  DominatorTree Dominators(F);
  LoopInfo Loops(Dominators);
  BranchProbabilityInfo Probabilities(F, Loops, nullptr, &Dominators);
  BlockFrequencyInfo Frequencies(F, Probabilities, Loops);
  for (BasicBlock &Block : F) {
    uint64_t Count = Frequencies.getBlockProfileCount(&Block).value_or(0);
    for (Instruction &I : Block) {
      WarmSize += Count != 0;
      auto *Call = Count ? dyn_cast<CallBase>(&I) : nullptr;
      auto *Callee = Call ? dyn_cast<GlobalValue>(Call->getCalledOperand()) : nullptr;
      if (Callee && !Callee->getName().starts_with("llvm."))
        Calls.emplace_back(Callee->getName(), Count);
    }
  }
  return Out;
}

std::map<uint64_t, unsigned> functionsByHash(Module &M, const std::vector<uint64_t> &Hashes) {
  InstrProfSymtab Names;
  consumeError(Names.create(M, /*InLTO=*/true)); // The pass itself reports that.
  DenseMap<GlobalValue *, unsigned> Places;
  for (GlobalValue &Global : M.global_values())
    Places.try_emplace(&Global, Places.size());
  std::map<uint64_t, unsigned> Found;
  for (uint64_t Hash : Hashes)
    if (Function *F = Names.getFunction(Hash); F && !F->isDeclaration())
      Found[Hash] = Places.lookup(F);
  return Found;
}

std::pair<uint64_t, uint64_t> countThresholds(Module &M) {
  ProfileSummaryInfo Summary(M);
  return {Summary.getOrCompHotCountThreshold(), Summary.getOrCompColdCountThreshold()};
}

bool hasSampleProfile(Module &M) { return ProfileSummaryInfo(M).hasSampleProfile(); }

bool isPlainProfile(const std::string &Path) {
  auto Reader = IndexedInstrProfReader::create(Path, *vfs::getRealFileSystem());
  return Reader ? !(*Reader)->hasCSIRLevelProfile() : (consumeError(Reader.takeError()), false);
}

} // namespace graphpm
