#include "bad_debug_info.h"

#include "link/merge.h"
#include "module.h"
#include "position.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Verifier.h"

using namespace llvm;

namespace graphpm {

bool hasOutdatedDebugInfo(const Module &M) {
  return M.getNamedMetadata("llvm.dbg.cu") &&
         getDebugMetadataVersionFromModule(M) != DEBUG_METADATA_VERSION;
}

bool dropOutdatedDebugInfo(Module &Input) {
  constexpr StringLiteral Flag = "Debug Info Version";
  if (getDebugMetadataVersionFromModule(Input) == DEBUG_METADATA_VERSION ||
      !(Input.getModuleFlag(Flag) || hasOutdatedDebugInfo(Input)))
    return false;
  dropBadDebugInfo(Input);
  Input.setModuleFlag(Module::Warning, Flag, uint32_t(DEBUG_METADATA_VERSION));
  return true;
}

void dropBadDebugInfo(Module &M) {
  unsigned Version = getDebugMetadataVersionFromModule(M);
  if (Version != DEBUG_METADATA_VERSION) {
    if (StripDebugInfo(M))
      M.getContext().diagnose(DiagnosticInfoDebugMetadataVersion(M, Version));
    return;
  }
  bool Broken = false;
  if (M.getNamedMetadata("llvm.dbg.cu"))
    verifyModule(M, nullptr, &Broken);
  if (Broken) {
    M.getContext().diagnose(DiagnosticInfoIgnoringInvalidDebugMetadata(M));
    StripDebugInfo(M);
  }
}

std::pair<Bytes, std::vector<std::string>> withoutBadDebugInfo(BytesView Bitcode,
                                                               const std::string &Name) {
  std::vector<BitcodeModule> Parts = check(getBitcodeModuleList({Bitcode.Data, Name}));
  std::vector<std::string> Warnings;
  auto *Context = new LLVMContext; // It is leaked if this throws: see FatalFailure.
  Context->setDiagnosticHandler(collector(Warnings, Warnings));
  std::vector<Module *> Modules;
  Bytes Out;
  survive([&] {
    bool Changed = false;
    for (BitcodeModule &Part : Parts) {
      Module &M = *Modules.emplace_back(check(Part.parseModule(*Context)).release());
      Changed |= dropOutdatedDebugInfo(M);
      dropBadDebugInfo(M);
    }
    // LTO drops what is dead, and orders its inputs, by whether they have summaries.
    if (Changed || !Warnings.empty())
      Out = Parts.size() > 1 || check(Parts.at(0).getLTOInfo()).HasSummary
                ? writeForMerge(Modules)
                : writeBitcode(*Modules[0], /*UseListOrder=*/false);
  });
  delete Context;
  return {Out, Warnings};
}

} // namespace graphpm
