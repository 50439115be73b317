// Prints an instruction or a node in time that does not depend on the size of its module.
//
// LLVM numbers all the metadata of a module before it prints any. That is done only for a small
// one. In a larger one, nodes are numbered in the order in which a visit prints them.
#pragma once

#include "session.h"

#include "llvm/IR/ModuleSlotTracker.h"

namespace graphpm {

class Printer {
public:
  /// The one for this visit.
  static Printer &of(Session &S);
  explicit Printer(Session &S);

  std::string text(llvm::Value &V);
  std::string operand(llvm::Value &V, bool WithType);
  /// Without its own number.
  std::string text(const llvm::MDNode &Node);
  /// As `text` or as an operand, but with addresses for numbers.
  std::string raw(const llvm::Metadata &MD, bool AsOperand);

private:
  llvm::ModuleSlotTracker &slots(const llvm::Function *F);
  std::string local(llvm::Value &V,
                    llvm::function_ref<void(llvm::raw_ostream &, llvm::ModuleSlotTracker &)> Print);
  std::string numbered(llvm::StringRef Printed, bool Locations);
  unsigned numberOf(llvm::GlobalValue &Unnamed);

  Session &S;
  llvm::Module Empty;
  llvm::ModuleSlotTracker NoSlots;
  unsigned Edits = -1; // When these three were last true.
  bool Small = false;
  llvm::DenseMap<const llvm::Function *, std::unique_ptr<llvm::ModuleSlotTracker>> Slots;
  llvm::DenseMap<const llvm::GlobalValue *, unsigned> Globals;
  llvm::StringMap<unsigned> Nodes;
};

} // namespace graphpm
