// Loads one object file into this process. `graphpm/api/jit.py` makes it, and calls into it.
#include "handles.h"

#include "llvm-c/Core.h"
#include "llvm-c/LLJIT.h"

using namespace llvm;

namespace graphpm {
namespace {

class LoadedObject {
public:
  /// `Given` has the address of each symbol that the object needs.
  LoadedObject(BytesView Object, const std::vector<std::pair<std::string, uint64_t>> &Given) {
    LLVMOrcLLJITRef Made;
    check(unwrap(LLVMOrcCreateLLJIT(&Made, nullptr)));
    Linker.reset(Made, [](LLVMOrcLLJITRef Over) { LLVMConsumeError(LLVMOrcDisposeLLJIT(Over)); });
    std::vector<LLVMOrcCSymbolMapPair> Symbols;
    for (auto &[Name, Address] : Given)
      Symbols.push_back({LLVMOrcLLJITMangleAndIntern(Made, Name.c_str()),
                         {Address, {LLVMJITSymbolGenericFlagsExported, 0}}});
    LLVMOrcJITDylibRef Main = LLVMOrcLLJITGetMainJITDylib(Made);
    check(unwrap(
        LLVMOrcJITDylibDefine(Main, LLVMOrcAbsoluteSymbols(Symbols.data(), Symbols.size()))));
    check(unwrap(LLVMOrcLLJITAddObjectFile(
        Made, Main,
        LLVMCreateMemoryBufferWithMemoryRangeCopy(Object.Data.data(), Object.Data.size(), "jit"))));
  }

  uint64_t address(Text Name) {
    LLVMOrcExecutorAddress Found;
    check(unwrap(LLVMOrcLLJITLookup(Linker.get(), &Found, Name.c_str())));
    return Found;
  }

private:
  std::shared_ptr<LLVMOrcOpaqueLLJIT> Linker;
};

} // namespace

void bindJIT(nb::module_ &Py) {
  nb::class_<LoadedObject>(Py, "LoadedObject")
      .def(nb::init<BytesView, const std::vector<std::pair<std::string, uint64_t>> &>())
      .def("address", &LoadedObject::address);
}

} // namespace graphpm
