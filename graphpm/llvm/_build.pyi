"""The LLVM that the bridge was built against. CMake writes this, and it loads no library."""

LLVM_VERSION: str
SUPPORTED: list[int]  # The major versions that this graphpm can be built against.
BINDIR: str  # That LLVM's tools. Empty in the wheel, which carries none.
LIBRARY: str
JEMALLOC: str  # It may not be installed.
LLD: str  # The package's copy of graphpm-ld, under the name ld.lld.
