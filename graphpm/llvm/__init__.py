"""The bridge to LLVM 22, and the little Python that it takes to call it."""
