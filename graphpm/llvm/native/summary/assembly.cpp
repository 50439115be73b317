#include "assembly.h"

#include "compat/api.h"
#include "passes/codegen.h"

#include "llvm/IR/Module.h"
#include "llvm/MC/MCAsmBackend.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCObjectFileInfo.h"
#include "llvm/MC/MCParser/MCTargetAsmParser.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/FormattedStream.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/VirtualFileSystem.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace graphpm {

std::string expandedAssembly(const Module &M) {
  std::string Text = compat::assemblyOf(M), Expanded, Problem;
  Triple TT = M.getTargetTriple().empty() ? Triple(hostTriple()) : M.getTargetTriple();
  const Target *T = TargetRegistry::lookupTarget(TT, Problem);
  auto Has = [Lower = StringRef(Text).lower()](StringRef Directive) {
    return StringRef(Lower).contains(Directive);
  };
  if (!T || !T->hasMCAsmParser() || !TT.isOSBinFormatELF() ||
      !(Has(".include") || Has(".macro") || Has(".irp") || Has(".rep")))
    return Text;

  std::unique_ptr<TargetMachine> TM(T->createTargetMachine(TT, "", "", {}, std::nullopt));
  compat::AssemblerTables Tables(*TM);
  const MCAsmInfo &Syntax = Tables.Syntax;
  SourceMgr Sources;
  Sources.setVirtualFileSystem(vfs::getRealFileSystem());
  Sources.AddNewSourceBuffer(MemoryBuffer::getMemBufferCopy(Text), SMLoc());
  Sources.setDiagHandler([](const SMDiagnostic &, void *) {});
  std::unique_ptr<MCContext> Owned = Tables.newContext(TT, Sources);
  MCContext &Context = *Owned;
  Context.setDiagnosticHandler([](auto &&...) {});
  Context.setUseNamesOnTempLabels(true);
  std::unique_ptr<MCObjectFileInfo> Sections(T->createMCObjectFileInfo(Context, /*PIC=*/false));
  Context.setObjectFileInfo(Sections.get());
  {
    raw_string_ostream OS(Expanded);
    std::unique_ptr<MCInstPrinter> Printer(
        T->createMCInstPrinter(TT, 0, Syntax, *TM->getMCInstrInfo(), Tables.Registers));
    std::unique_ptr<MCStreamer> Out(
        T->createAsmStreamer(Context, std::make_unique<formatted_raw_ostream>(OS),
                             std::move(Printer), nullptr, nullptr));
    std::unique_ptr<MCAsmParser> Parser(createMCAsmParser(Sources, Context, *Out, Syntax));
    std::unique_ptr<MCTargetAsmParser> OfTarget(compat::newTargetParser(*TM, *Parser));
    Parser->setTargetParser(*OfTarget);
    Parser->Run(/*NoInitialTextSection=*/false, /*NoFinalize=*/true);
  }
  for (unsigned Number = 2; Number <= Sources.getNumBuffers(); ++Number)
    if (Sources.getParentIncludeLoc(Number).isValid())
      Text += "\n" + Sources.getMemoryBuffer(Number)->getBuffer().str();
  return Text + "\n" + Expanded;
}

} // namespace graphpm
