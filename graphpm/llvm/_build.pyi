"""The LLVM that the bridge was built against. CMake writes this, and it loads no library."""

LLVM_VERSION: str
BINDIR: str
LIBRARY: str
