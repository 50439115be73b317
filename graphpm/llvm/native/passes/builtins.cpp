#include "builtins.h"

#include "module.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Transforms/IPO/Internalize.h"

using namespace llvm;

namespace graphpm {

void linkBuiltins(Module &M, BytesView Bitcode, const std::string &Name) {
  auto Library = check(getLazyBitcodeModule({Bitcode.Data, Name}, M.getContext()));
  const Triple &Ours = M.getTargetTriple(), &Theirs = Library->getTargetTriple();
  if (!Ours.empty() && !Theirs.empty() && Ours.getArch() != Theirs.getArch())
    throw Failure("it is for " + Theirs.str() + ", and the module for " + Ours.str());

  // A library is built for no processor in particular, and takes on the module's.
  auto Model = find_if(M, [](Function &F) { return !F.isDeclaration(); });
  for (StringRef Key : {"target-cpu", "target-features"})
    if (Model != M.end() && Model->hasFnAttribute(Key))
      for (Function &F : *Library)
        if (!F.isIntrinsic() && !F.hasFnAttribute(Key))
          F.addFnAttr(Model->getFnAttribute(Key));

  // The linker reports through the context, where the module's own handler would take the blame.
  std::vector<std::string> Errors, Warnings;
  LLVMContext &Context = M.getContext();
  auto Usual = Context.getDiagnosticHandler();
  Context.setDiagnosticHandler(collector(Errors, Warnings), true);
  Linker::linkModules(M, std::move(Library), Linker::LinkOnlyNeeded,
                      [](Module &Linked, const StringSet<> &Taken) {
                        internalizeModule(Linked, [&](const GlobalValue &Global) {
                          return !Taken.contains(Global.getName());
                        });
                      });
  Context.setDiagnosticHandler(std::move(Usual), true);
  if (!Errors.empty())
    throw Failure(join(Errors, "\n"));
  for (const std::string &Text : Warnings)
    Context.diagnose(DiagnosticInfoGeneric(Name + ": " + Text, DS_Warning));
}

} // namespace graphpm
