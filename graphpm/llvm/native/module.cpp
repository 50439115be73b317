#include "module.h"

#include "link/bad_debug_info.h"
#include "parts/import.h"
#include "parts/shard.h"
#include "position.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

namespace graphpm {
namespace {

struct Storage {
  LLVMContext Context;
  std::unique_ptr<Module> M;
};

template <typename Parse> std::unique_ptr<IRModule> readWith(Parse &&Parser) {
  auto Owner = std::make_shared<Storage>();
  try {
    Owner->M = Parser(Owner->Context);
  } catch (const FatalFailure &) {
    new auto(Owner); // Leaked: see FatalFailure.
    throw;
  }
  return std::make_unique<IRModule>(Owner, *Owner->M);
}

struct Collector : DiagnosticHandler {
  Collector(std::vector<std::string> &Errors, std::vector<std::string> &Warnings)
      : Errors(Errors), Warnings(Warnings) {}
  bool handleDiagnostics(const DiagnosticInfo &Diagnostic) override {
    collect(Diagnostic, Errors, Warnings);
    return true;
  }
  std::vector<std::string> &Errors, &Warnings;
};

/// The verifier's first complaint, and the function that it is about.
std::string complaint(Module &M, StringRef Report) {
  std::string Text = firstComplaint(Report);
  for (Function &F : M)
    if (!F.isDeclaration() && verifyFunction(F))
      return "in function '" + F.getName().str() + "': " + Text;
  return Text;
}

} // namespace

std::unique_ptr<IRModule> IRModule::readInput(BytesView Data, const std::string &Name,
                                              const std::string &Override,
                                              const OptionList &OptOptions) {
  auto Has = [&](StringRef Option) { return bool(valueOf(OptOptions, Option)); };
  auto InferLayout = [&](StringRef Own, StringRef Layout) -> std::optional<std::string> {
    if (auto Given = valueOf(OptOptions, "data-layout"); Given && !Given->empty())
      return Given;
    Triple TT(Override.empty() ? Own : StringRef(Override));
    if (!Layout.empty() || TT.getArch() == Triple::UnknownArch)
      return std::nullopt;
    return TT.computeDataLayout();
  };
  return readWith([&](LLVMContext &Context) {
    MemoryBufferRef Buffer(Data.Data, Name);
    std::unique_ptr<Module> M;
    Context.setDiscardValueNames(Has("discard-value-names"));
    if (!Has("disable-debug-info-type-map"))
      Context.enableDebugTypeODRUniquing();
    if (isBitcode(Data.Data.bytes_begin(), Data.Data.bytes_end())) {
      survive([&] { M = check(parseBitcodeFile(Buffer, Context, ParserCallbacks(InferLayout))); });
    } else {
      SMDiagnostic Problem;
      M = parseAssembly(Buffer, Problem, Context, nullptr, InferLayout);
      if (!M)
        throw Failure("line " + Twine(Problem.getLineNo()) + ", column " +
                      Twine(Problem.getColumnNo() + 1) + ": " + Problem.getMessage());
    }
    Context.disableDebugTypeODRUniquing();
    if (!Override.empty())
      M->setTargetTriple(Triple(Override));
    if (Has("strip-debug"))
      StripDebugInfo(*M);
    while (Has("strip-named-metadata") && !M->named_metadata_empty())
      M->eraseNamedMetadata(&*M->named_metadata_begin());
    if (Has("thinlto-split-lto-unit"))
      M->setModuleFlag(Module::Error, "EnableSplitLTOUnit", uint32_t(1));
    if (Has("unified-lto") && Has("thinlto-bc"))
      M->setModuleFlag(Module::Error, "UnifiedLTO", uint32_t(1));
    return M;
  });
}

std::unique_ptr<IRModule> IRModule::readOwn(BytesView Data, const std::string &Name) {
  return readWith(
      [&](LLVMContext &Context) { return check(parseBitcodeFile({Data.Data, Name}, Context)); });
}

IRModule::IRModule(std::shared_ptr<void> Owner, Module &M) : Owner(std::move(Owner)), M(&M) {
  M.getContext().setDiagnosticHandler(collector(Errors, Warnings), true);
}

IRModule::~IRModule() { close(); }

void IRModule::close() {
  Split.reset();
  Imports.reset();
  Passes.reset();
  Owner.reset();
  Handles.reset();
  CachedMachine.reset();
  M = nullptr;
}

void IRModule::abandon() {
  (void)Split.release();
  (void)Imports.release();
  (void)Passes.release();
  new auto(Owner);
  new auto(CachedMachine);
  new auto(Handles);
  close();
}

void IRModule::throwErrors() {
  if (!Errors.empty())
    throw Failure(join(std::exchange(Errors, {}), "\n"));
}

std::shared_ptr<TargetMachine> IRModule::machine(const TargetSpec &Spec) {
  if (!CachedMachine || !(CachedSpec == Spec)) {
    CachedMachine = createTargetMachine(Spec, M);
    CachedSpec = Spec;
  }
  return CachedMachine;
}

void collect(const DiagnosticInfo &Diagnostic, std::vector<std::string> &Errors,
             std::vector<std::string> &Warnings) {
  if (Diagnostic.getSeverity() != DS_Error && Diagnostic.getSeverity() != DS_Warning)
    return;
  std::string Text;
  raw_string_ostream OS(Text);
  DiagnosticPrinterRawOStream Printer(OS);
  Diagnostic.print(Printer);
  (Diagnostic.getSeverity() == DS_Error ? Errors : Warnings)
      .push_back(StringRef(Text).rtrim().str());
}

std::unique_ptr<DiagnosticHandler> collector(std::vector<std::string> &Errors,
                                             std::vector<std::string> &Warnings) {
  return std::make_unique<Collector>(Errors, Warnings);
}

void verifyInput(Module &M) {
  if (getDebugMetadataVersionFromModule(M) != DEBUG_METADATA_VERSION)
    dropBadDebugInfo(M);
  std::string Report;
  raw_string_ostream OS(Report);
  bool BrokenDebugInfo = false;
  if (verifyModule(M, &OS, &BrokenDebugInfo))
    throw Failure("invalid IR: " + complaint(M, Report));
  if (BrokenDebugInfo) {
    M.getContext().diagnose(DiagnosticInfoIgnoringInvalidDebugMetadata(M));
    StripDebugInfo(M);
  }
}

void verifyOutput(Module &M) {
  std::string Report;
  raw_string_ostream OS(Report);
  if (verifyModule(M, &OS))
    throw Failure("the passes made invalid IR: " + complaint(M, Report));
}

Bytes writeBitcode(const Module &M, bool UseListOrder) {
  Bytes Out;
  raw_string_ostream OS(Out.Data);
  WriteBitcodeToFile(M, OS, UseListOrder);
  return Out;
}

Bytes writeShard(const Module &M, bool UseListOrder) {
  SmallVector<char, 0> Buffer;
  {
    BitcodeWriter Writer(Buffer);
    Writer.writeModule(M, UseListOrder);
    Writer.writeStrtab();
  }
  return {std::string(Buffer.begin(), Buffer.end())};
}

Bytes writeText(const Module &M) {
  Bytes Out;
  raw_string_ostream OS(Out.Data);
  M.print(OS, nullptr);
  return Out;
}

} // namespace graphpm
