# The versions of LLVM that graphpm builds against. A machine that has several gets the first.
set(llvm_versions 22 23)
