"""What Python must know of the differences between LLVM's versions: see native/compat/README.md."""

from graphpm.llvm.toolchain import MAJOR

HAS_SIZE_PIPELINES = MAJOR < 23
"""Otherwise clang's `-Os` and `-Oz` are attributes of functions, and the pipeline of `-O2`."""

UNPRINTED_PASSES = ("RequireAnalysisPass", "InvalidateAnalysisPass") if MAJOR >= 23 else ()
"""`opt` dumps no IR around these, though they are passes of their own."""

VERIFIER_CHANGES_BITCODE = MAJOR >= 23
"""It registers a kind of metadata, and the order of those shows in the bitcode that is written."""

TIME_TRACE_SUFFIX = ".time-trace.json" if MAJOR >= 23 else ".time-trace"
"""What lld adds to its output's name, if `--time-trace` is given no file."""
