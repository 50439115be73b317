"""A module that is open outside of any pass, for a notebook or a test."""

from collections.abc import Callable, Iterator
from typing import Any

from graphpm import ir
from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.source import Source, blame
from graphpm.llvm.target import Target
from graphpm.pipeline.recipe import Recipe
from graphpm.python_passes.catalog import AnyAnalysis, Catalog
from graphpm.python_passes.program import ProgramAnalysis
from graphpm.tasks.python.host import ByFunction, definitions, is_mapped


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
        needs = Catalog([analysis]).requires[analysis]

        def given(unit: Any) -> Iterator[object]:
            for needed in needs:
                if needed.scope != "function":
                    yield needed(unit if isinstance(unit, ir.Module) else unit.module)
                else:
                    yield ByFunction(needed) if isinstance(unit, ir.Module) else needed(unit)

        if not isinstance(analysis, ProgramAnalysis):
            return analysis.function(unit, *given(unit))
        wide, of_variables = list(given(unit)), analysis.steps.get("variables")
        values = {}
        for one in definitions(unit):
            if isinstance(one, ir.Function):
                own = (result[one] if isinstance(result, ByFunction) else result for result in wide)
                values[one.symbol] = analysis.function(one, *own)
            elif of_variables and is_mapped(one):
                values[one.symbol] = of_variables(one)
        others = (result for one, result in zip(needs, wide, strict=True) if one.scope == "program")
        return analysis.reduce(values, others)

    def close(self, edited: bool, problem: str) -> None:
        try:
            if problem:
                raise Error(f"{self._name}: the edits are not kept, as {problem}")
            if edited:
                self._keep(self._module.bitcode())
        finally:
            self._module.close()
