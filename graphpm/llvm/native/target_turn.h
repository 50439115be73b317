// Some back ends (AVR, Hexagon, PowerPC, WebAssembly) store their jump table limits in LLVM's
// process-wide options, where every other target then reads them. So architectures take turns:
// threads that work for one run together, and each finds the limits as its own back end left them.
#pragma once

#include "llvm/TargetParser/Triple.h"

namespace graphpm {

class TargetTurn {
public:
  /// Waits until no thread is working for another architecture. An unknown one is the host's.
  explicit TargetTurn(llvm::Triple::ArchType Arch);
  TargetTurn(const TargetTurn &) = delete;
  ~TargetTurn();
};

} // namespace graphpm
