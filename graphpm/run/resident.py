"""A whole module in a worker's memory, and the state of its Python passes between stages."""

from collections.abc import Sequence

from graphpm.graph.stages import Stage
from graphpm.llvm import _native
from graphpm.passes.expansion import expand
from graphpm.passes.tree import leaves
from graphpm.run import module_analyses
from graphpm.run.host import Host
from graphpm.run.job import Job
from graphpm.run.lifecycle import HookCall
from graphpm.run.module_analyses import Analyze
from graphpm.run.steps import Log
from graphpm.schedulers.partition import Layout
from graphpm.schedulers.schedule import SMALL_FOR_PYTHON, ModuleView
from graphpm.serialization.envelope import Envelope
from graphpm.serialization.trace import PassRun, Span


class Resident:
    def __init__(self, module: _native.Module, name: str, job: Job) -> None:
        self.module, self.name, self.job = module, name, job
        self.triple = module.outline().triple
        self._target = job.optimizer_target(self.triple)
        job.recipe.configure(module)
        self.stages = job.stages(self.triple)
        """Those still to run."""
        job.recipe.load(module, self._target)
        self.host = Host(job.recipe, module, audit=job.audit)
        self._catalog = catalog = job.recipe.catalog
        expanded = expand(job.recipe, self._target) if catalog.passes else ()
        self._passes = [leaf.item for leaf in leaves(expanded)]
        python = {item.text: own for item in self._passes if (own := catalog.find(item))}
        self.hooks = {
            kind: [text for text, declared in python.items() if kind in declared.hooks]
            for kind in ("initializer", "finalizer")
        }
        """The passes whose hooks have yet to run."""

        # During a split:
        self.layout: Layout | None = None
        self.names: list[str] | None = None
        self.spliced: list[Span] = []

    def call_hooks(self, kind: str, log: Log) -> HookCall | None:
        if not self.hooks[kind]:
            return None
        passes, self.hooks[kind] = self.hooks[kind], []
        with log.span("copy", "hooks"):
            return HookCall(kind, passes, self.module.outline().identifier, self.module.bitcode())

    def analyze(self, stage: Stage, view: ModuleView, log: Log) -> Analyze | None:
        """Computes the Python module analyses that the stage needs, or asks for tasks to."""
        users = module_analyses.missing(stage, self._catalog, self.host)
        if self.job.schedule == "serial" or not module_analyses.any_independent(
            users, self._catalog
        ):
            for name, user in users.items():
                module_analyses.compute(self.host, self._catalog.analyses[name], user, log)
            return None
        with log.span("copy", "split"):
            copy = Envelope(view.outline.identifier, self.triple, (), (), self.module.bitcode())
        large = view.outline.instructions >= SMALL_FOR_PYTHON or self.job.grain is not None
        return Analyze(users, dict(self.host.values), copy.pack(), self._target, large)

    def after(self, spans: Sequence[Span], *, on_shards: bool) -> list[PassRun]:
        """Drops the module analyses that these stages invalidated, and says who did."""
        if not self._passes:
            return []
        ran = [run for span in spans for run in span.passes if run.runs]
        if on_shards and any(r.changes and self._catalog.find(self._passes[r.index]) for r in ran):
            self.module.run_text("invalidate<globals-aa>")
        return module_analyses.invalidate(
            self.host, self._catalog, self._passes, ran, self.job.audit
        )
