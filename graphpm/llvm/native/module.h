// A module with its own context. It belongs to one thread at a time.
#pragma once

#include "passes/codegen.h"
#include "passes/optimizer.h"
#include "turn.h"

#include "llvm/IR/Module.h"

namespace graphpm {

class Importer;
class Splitter;

class IRModule {
public:
  /// Reads a user's bitcode or text as `opt` would. `Triple`, if not empty, overrides its own.
  static std::unique_ptr<IRModule> readInput(BytesView Data, const std::string &Name,
                                             const std::string &Triple,
                                             const OptionList &OptOptions);
  /// Reads bitcode that graphpm wrote, exactly as it is.
  static std::unique_ptr<IRModule> readOwn(BytesView Data, const std::string &Name);

  /// `Owner` keeps `M` and its context alive.
  IRModule(std::shared_ptr<void> Owner, llvm::Module &M);
  ~IRModule();

  /// Runs `Action` on the module, and throws the errors that LLVM diagnoses meanwhile.
  template <typename Action> auto with(Action &&Act) {
    if (!M)
      throw Failure("the module is closed");
    Turn Ours(M->getTargetTriple().getArch(), Options);
    try {
      if constexpr (std::is_void_v<decltype(Act(*M))>) {
        Act(*M);
        throwErrors();
      } else {
        auto Result = Act(*M);
        throwErrors();
        return Result;
      }
    } catch (const FatalFailure &) {
      abandon();
      throw;
    }
  }

  void close();
  std::vector<std::string> takeWarnings() { return std::exchange(Warnings, {}); }
  std::shared_ptr<llvm::TargetMachine> machine(const TargetSpec &Spec);

  OptionList Options;
  /// Python's handles share it. It outlives the context, whose end is what empties them.
  std::shared_ptr<Session> Handles;
  std::unique_ptr<Optimizer> Passes;
  std::unique_ptr<Splitter> Split;
  std::unique_ptr<Importer> Imports;

private:
  void throwErrors();
  void abandon();

  std::shared_ptr<void> Owner;
  llvm::Module *M;
  TargetSpec CachedSpec;
  std::shared_ptr<llvm::TargetMachine> CachedMachine;
  std::vector<std::string> Errors, Warnings;
};

/// Files `Diagnostic` under errors or warnings; remarks are dropped.
void collect(const llvm::DiagnosticInfo &Diagnostic, std::vector<std::string> &Errors,
             std::vector<std::string> &Warnings);

std::unique_ptr<llvm::DiagnosticHandler> collector(std::vector<std::string> &Errors,
                                                   std::vector<std::string> &Warnings);

/// Throws for invalid IR, but only warns of invalid debug info and strips it, as LLVM's tools do.
void verifyInput(llvm::Module &M);
void verifyOutput(llvm::Module &M);

/// Bitcode as `opt` writes it: with a symbol table and, if asked, the order of use lists.
Bytes writeBitcode(const llvm::Module &M, bool UseListOrder);
/// Bitcode with neither, which only `readOwn` and splicing need to read.
Bytes writeShard(const llvm::Module &M, bool UseListOrder);
Bytes writeText(const llvm::Module &M);

} // namespace graphpm
