// graphpm-ld: lld's ELF linker, with graphpm's engine as its LTO back end.
//
// It is a program of its own because lld keeps global state, resets LLVM's options and exits on an
// error. And so a link with no bitcode never waits for Python.
#include "engine.h"
#include "link.h"
#include "retry.h"

#include "lld/Common/Driver.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Process.h"

#include <unistd.h>

LLD_HAS_DRIVER(elf)

namespace lld {
int unsafeLldMain(llvm::ArrayRef<const char *> Words, llvm::raw_ostream &Out,
                  llvm::raw_ostream &Errors, llvm::ArrayRef<DriverDef> Drivers, bool ExitEarly);
}

using namespace llvm;
using namespace graphpm;

namespace {

std::vector<const char *> Given{"ld.lld"}; // That name starts each of lld's messages.

bool linkELF(ArrayRef<const char *> Words, raw_ostream &Out, raw_ostream &Errors, bool ExitEarly,
             bool Silent) {
  bool Linked = lld::elf::link(Words, Out, Errors, ExitEarly, Silent);
  Out.flush();
  if (Linked && !ThisLink.NoteIfLinked.empty())
    Errors << "graphpm: note: " << ThisLink.NoteIfLinked << "\n";
  return engine::finish(Linked) && Linked;
}

bool leaveToLld(ArrayRef<const char *>, raw_ostream &, raw_ostream &Errors, bool, bool) {
  if (asksForPasses()) {
    Errors << "graphpm: error: graphpm's passes run only in a link of an ELF program\n";
    return false;
  }
  Errors << "graphpm: note: this link is left to lld, because its output is not ELF\n";
  Given.push_back(nullptr);
  execvp(STOCK_LLD, const_cast<char **>(Given.data()));
  Errors << "graphpm: error: " STOCK_LLD ": " << sys::StrError() << "\n";
  return false;
}

} // namespace

int main(int Count, char **Words) {
  InitLLVM Process(Count, Words);
  sys::Process::UseANSIEscapeCodes(true);
  std::vector<std::string> Requested;
  if (Message *Request = engine::request())
    for (msgpack::DocNode &Word : (*Request)["arguments"].getArray())
      Requested.push_back(Word.getString().str());
  Given.insert(Given.end(), Words + 1, Words + Count);
  for (const std::string &Word : Requested)
    Given.push_back(Word.c_str());
  retry::begin(Given);
  return lld::unsafeLldMain(Given, retry::out(), retry::errors(),
                            {{lld::Gnu, linkELF},
                             {lld::MinGW, leaveToLld},
                             {lld::WinLink, leaveToLld},
                             {lld::Darwin, leaveToLld},
                             {lld::Wasm, leaveToLld}},
                            /*ExitEarly=*/true);
}
