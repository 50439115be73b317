"""Keeps Python's function analyses for as long as LLVM would keep one of its own.

LLVM's passes end a function's stamps (see stamps.h), and results filed under them go too. Python's
passes leave the stamps alone, and say what they preserve.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from graphpm import ir
from graphpm.python_passes.catalog import AnyAnalysis, Catalog

Dropped = Callable[[int, AnyAnalysis, str], None]
"""Hears which pass ended which result, for which function."""


@dataclass
class FunctionResults:
    function: ir.Function
    name: str  # The function may be gone before its results are.
    values: dict[AnyAnalysis, Any] = field(default_factory=dict)
    changed_by: int | None = None
    """The last of LLVM's passes that changed the function and kept its CFG."""


class ResultCache:
    def __init__(self, catalog: Catalog, dropped: Dropped) -> None:
        self._catalog, self._dropped = catalog, dropped
        self._by_flow: dict[int, FunctionResults] = {}
        self._by_body: dict[int, FunctionResults] = {}

    def __bool__(self) -> bool:
        return bool(self._by_flow)

    def all(self) -> list[FunctionResults]:
        return list(self._by_flow.values())

    def of(self, function: ir.Function, stamps: tuple[int, int]) -> FunctionResults:
        flow, body = stamps
        results = self._by_flow.get(flow) or FunctionResults(function, function.name)
        self._by_flow[flow] = self._by_body[body] = results
        return results

    def end(self, stamps: Iterable[tuple[int, int]]) -> None:
        for stamp, culprit in stamps:
            if results := self._by_flow.pop(stamp, None):
                self.drop(results, culprit, lambda _: False)
            elif results := self._by_body.pop(stamp, None):
                self.drop(results, culprit, self._reads_only_cfg)
                results.changed_by = culprit

    def drop(
        self, results: FunctionResults, culprit: int, survives: Callable[[AnyAnalysis], bool]
    ) -> None:
        for analysis in [analysis for analysis in results.values if not survives(analysis)]:
            del results.values[analysis]
            self._dropped(culprit, analysis, results.name)

    def _reads_only_cfg(self, analysis: AnyAnalysis) -> bool:
        return all(one.reads_cfg for one in (analysis, *self._catalog.needs(analysis)))
