"""A whole module in a worker's memory, with the state of its Python passes between stages."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from graphpm.llvm import _native
from graphpm.passes.tree import leaves
from graphpm.pipeline.expansion import expand
from graphpm.plan.scheduling.built_in import SMALLEST_SPLIT
from graphpm.serialization.trace import PassRun
from graphpm.summary.module import ModuleSummary
from graphpm.summary.symbols import Symbols
from graphpm.tasks.describe import outline_of, symbols_of
from graphpm.tasks.job import Job
from graphpm.tasks.python import module_analyses
from graphpm.tasks.python.host import Host

if TYPE_CHECKING:
    from graphpm.plan.split import Split


@dataclass
class OpenSplit:
    """What the module keeps while its shards are away."""

    split: "Split"
    runs: list[PassRun] = field(default_factory=list)
    inlined: Counter[int] = field(default_factory=Counter)


class LoadedModule:
    def __init__(self, module: _native.IRModule, name: str, job: Job) -> None:
        self.module, self.name, self.job = module, name, job
        self.triple = module.outline().triple
        self.target = job.optimizer_target(self.triple)
        job.recipe.load(module, self.target)
        self.host = Host(job.recipe, module, audit=job.audit)
        self.catalog = catalog = job.recipe.catalog
        has_python = job.recipe.python_passes or job.recipe.libraries or catalog.analyses
        expanded = expand(job.recipe, self.target) if has_python else ()
        self._passes = [leaf.item for leaf in leaves(expanded)]
        python = {item.text: own for item in self._passes if (own := catalog.find(item))}
        self.hooks = {
            kind: [text for text, declared in python.items() if kind in declared.hooks]
            for kind in ("initializer", "finalizer")
        }
        """The passes whose hooks have yet to run."""

        self.position = 0  # How many of its stages are over.
        self.spliced = False  # Some passes have run on shards.
        self.conditions: dict[str, bool] = {}
        self.symbols: Symbols | None = None  # Until the next pass runs.
        self.open_split: OpenSplit | None = None

    def close(self) -> None:
        self.module.close()

    def summary(self) -> ModuleSummary:
        at_stake = self.spliced or not self.job.repeatable  # Otherwise such calls decide nothing.
        return ModuleSummary(
            outline_of(self.module.outline()),
            self.position,
            self.module.has_fewer_than(SMALLEST_SPLIT),
            self.spliced,
            frozenset(kind for kind, passes in self.hooks.items() if passes),
            frozenset(self.host.values),
            dict(self.conditions),
            tuple(self.forbidden_calls() if at_stake else ()),
            self.symbols,
        )

    def forbidden_calls(self) -> list[str]:
        """The functions that the module calls, and that a build works only without."""
        calls = self.module.forbidden_calls(self.job.missing)
        if calls and self.job.missing:  # The linker does not know of assembly's local symbols.
            self.symbols = self.symbols or symbols_of(self.module)
            defined = self.symbols.assembly.labels
            return [name for name in calls if name.removeprefix("\x01") not in defined]
        return calls

    def drop_alias_facts(self, runs: Sequence[PassRun]) -> None:
        """Drops GlobalsAA's results if Python has edited a shard, as they may be false."""
        ran = (run for run in runs if run.claims and self._passes)
        if any(self.catalog.find(self._passes[run.index]) for run in ran):
            self.module.run_text("invalidate<globals-aa>")

    def invalidate(self, runs: Sequence[PassRun]) -> list[PassRun]:
        """Drops the module analyses that these passes invalidated, and says who did."""
        self.symbols = None
        if not self._passes:
            return []
        ran = [run for run in runs if run.runs]
        return module_analyses.invalidate(
            self.host, self.catalog, self._passes, ran, self.job.audit
        )
