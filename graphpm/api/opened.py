"""A module that is open outside of any pass, for a notebook or a test."""

from collections.abc import Callable
from typing import Any

from graphpm import ir
from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.source import Source, blame
from graphpm.llvm.target import Target
from graphpm.pipeline.recipe import Recipe
from graphpm.python_passes.catalog import AnyAnalysis, Catalog
from graphpm.tasks.python.host import ByFunction


def open_source(source: Source, keep: Callable[[bytes], None], triple: str = "") -> ir.Module:
    """If it is edited, then `keep` gets its bitcode when it is closed."""
    module = source.parse(triple)
    with blame(source.name):
        Recipe("").load(module, Target(module.outline().triple))
        return _native.open_module(module, _Keeper(source.name, module, keep))


class _Keeper:
    """The handles hold it, and it holds the module."""

    def __init__(self, name: str, module: _native.IRModule, keep: Callable[[bytes], None]) -> None:
        self._name, self._module, self._keep = name, module, keep

    def analyze(self, analysis: AnyAnalysis, unit: Any) -> object:
        given = []
        for needed in Catalog([analysis]).requires[analysis]:
            if needed.scope == analysis.scope:
                given.append(needed(unit))
            else:
                given.append(
                    needed(unit.module) if needed.scope == "module" else ByFunction(needed)
                )
        return analysis.function(unit, *given)

    def close(self, edited: bool, problem: str) -> None:
        try:
            if problem:
                raise Error(f"{self._name}: the edits are not kept, as {problem}")
            if edited:
                self._keep(self._module.bitcode())
        finally:
            self._module.close()
