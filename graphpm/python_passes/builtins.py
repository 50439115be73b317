"""The pass that `--link-builtin-bitcode` stands for."""

from collections.abc import Sequence

from graphpm import ir
from graphpm.llvm import _native
from graphpm.llvm.source import Source, StrPath, blame
from graphpm.python_passes.declare import module_pass


@module_pass(required=True, cache=True)
def link_builtin_bitcode(module: ir.Module, libraries: Sequence[Source]) -> bool:
    """Links what the module needs of each builtin library, and makes that internal."""
    for library in libraries:
        with blame(f"linking {library.name}"):
            _native.link_builtins(module, library.data, library.name)
    return True


def read_library(path: StrPath) -> Source:
    """As bitcode, of which each module then reads only the functions that it needs."""
    source = Source.read(path)
    if source.kind != "bitcode":
        return Source(source.name, source.parse().bitcode())
    with source.as_bitcode():
        _native.bitcode_triple(source.data)
    return source
