"""A pipeline as data that can travel, and the passes that LLVM builds from it."""
