"""A whole module in a worker's memory, and the state of its Python passes between stages."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from graphpm.graph.stages import Stage
from graphpm.llvm import _native
from graphpm.passes.tree import leaves
from graphpm.pipeline.expansion import expand
from graphpm.plan.limits import ModuleView
from graphpm.plan.partition import Layout
from graphpm.plan.schedule import SMALL_FOR_PYTHON, serial
from graphpm.plan.units import left_whole
from graphpm.python_passes.records import unpack
from graphpm.serialization.envelope import Envelope
from graphpm.serialization.trace import PassRun
from graphpm.tasks.job import Job
from graphpm.tasks.log import Log
from graphpm.tasks.python import module_analyses
from graphpm.tasks.python.hooks import HookCall
from graphpm.tasks.python.host import Host
from graphpm.tasks.python.module_analyses import Analyze


@dataclass
class Split:
    """What the parent keeps while its shards are away."""

    stages: Sequence[Stage]
    layout: Layout
    names: list[str]
    left: bool  # Some functions stayed, and have yet to go through the stages.
    extracted: set[int] = field(default_factory=set)
    runs: list[PassRun] = field(default_factory=list)
    inlined: Counter[int] = field(default_factory=Counter)


class LoadedModule:
    def __init__(self, module: _native.IRModule, name: str, job: Job) -> None:
        self.module, self.name, self.job = module, name, job
        self.triple = module.outline().triple
        self._target = job.optimizer_target(self.triple)
        job.recipe.configure(module)
        self.stages = job.stages(self.triple)
        """Those still to run."""
        job.recipe.load(module, self._target)
        self.host = Host(job.recipe, module, audit=job.audit)
        self._catalog = catalog = job.recipe.catalog
        expanded = (
            expand(job.recipe, self._target)
            if job.recipe.python_passes or job.recipe.libraries or catalog.analyses
            else ()
        )
        self._passes = [leaf.item for leaf in leaves(expanded)]
        python = {item.text: own for item in self._passes if (own := catalog.find(item))}
        self.hooks = {
            kind: [text for text, declared in python.items() if kind in declared.hooks]
            for kind in ("initializer", "finalizer")
        }
        """The passes whose hooks have yet to run."""

        self.split: Split | None = None
        self.spliced = False
        self._verdicts: dict[str, bool] = {}

    @property
    def walked(self) -> set[str]:
        """The passes of the CGSCC stages so far."""
        planned = self.job.stages(self.triple)
        past = planned[: len(planned) - len(self.stages)]
        return {name for s in past if s.scope == "cgscc" and not s.conditions for name in s.names}

    def forbidden_calls(self) -> list[str]:
        """The functions that the module calls, and that a build works only without."""
        calls = self.module.forbidden_calls(self.job.missing)
        if calls and self.job.missing:  # The linker does not know of assembly's local symbols.
            defined = ModuleView(self.module).symbols.assembly.labels
            return [name for name in calls if name.removeprefix("\x01") not in defined]
        return calls

    def is_wanted(self, stage: Stage, log: Log) -> bool:
        """A `when` is decided once, as its first stage comes up."""
        for condition in stage.conditions:
            if condition not in self._verdicts:
                name = condition.partition(";")[0]
                asking = replace(stage, analyses=((name, stage.passes[0][0]),))
                for needed, user in module_analyses.missing(
                    asking, self._catalog, self.host
                ).items():
                    module_analyses.compute(self.host, self._catalog.analyses[needed], user, log)
                self._verdicts[condition] = bool(unpack(self.host.values[name]))
            if not self._verdicts[condition]:
                return False
        return True

    def rejoin(self, log: Log) -> None:
        """After the last splice."""
        split, self.split = self.split, None
        assert split
        self.spliced = True
        with log.span("rejoin", "split"):
            self.module.finish_split(split.layout.sweep, dict(split.inlined))
        if split.left:
            self._drop_alias_facts(split.runs)
            reason = "these functions take the address of a block"
            for stage in (stage for stage in split.stages if stage.scope != "module"):
                left = set(left_whole(ModuleView(self.module).symbols))
                split.runs += log.run(self.host, stage, left, whole=reason).passes
        with log.span("invalidate", "analysis") as span:
            self._drop_alias_facts(split.runs)
            span.passes = self.after(split.runs)

    def _drop_alias_facts(self, runs: Sequence[PassRun]) -> None:
        """If Python has edited a shard, they may be false."""
        ran = (run for run in runs if run.changes and self._passes)
        if any(self._catalog.find(self._passes[run.index]) for run in ran):
            self.module.run_text("invalidate<globals-aa>")

    def call_hooks(self, kind: str, log: Log) -> HookCall | None:
        if not self.hooks[kind]:
            return None
        passes, self.hooks[kind] = self.hooks[kind], []
        with log.span("copy", "hooks"):
            return HookCall(kind, passes, self.module.outline().identifier, self.module.bitcode())

    def analyze(self, stage: Stage, view: ModuleView, log: Log) -> Analyze | None:
        """Computes the Python module analyses that the stage needs, or asks for tasks to."""
        users = module_analyses.missing(stage, self._catalog, self.host)
        if self.job.schedule.value is serial or not module_analyses.any_independent(
            users, self._catalog
        ):
            for name, user in users.items():
                module_analyses.compute(self.host, self._catalog.analyses[name], user, log)
            return None
        with log.span("copy", "split"):
            copy = Envelope(view.outline.identifier, self.triple, (), (), self.module.bitcode())
        large = view.instructions >= SMALL_FOR_PYTHON or self.job.grain is not None
        return Analyze(users, dict(self.host.values), copy.pack(), self._target, large)

    def after(self, runs: Sequence[PassRun]) -> list[PassRun]:
        """Drops the module analyses that these passes invalidated, and says who did."""
        if not self._passes:
            return []
        ran = [run for run in runs if run.runs]
        return module_analyses.invalidate(
            self.host, self._catalog, self._passes, ran, self.job.audit
        )
