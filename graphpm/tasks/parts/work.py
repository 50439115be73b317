"""What all the parts of one split share, and how any of them is run and looked up in the cache."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from graphpm.cache.lookup import Cache, Value
from graphpm.llvm import _native
from graphpm.llvm.target import Target
from graphpm.observe.log import Log, TaskResult
from graphpm.observe.watcher import this_task
from graphpm.pipeline.identity import map_name
from graphpm.pipeline.recipe import Recipe
from graphpm.plan.split import Split
from graphpm.plan.steps import Step
from graphpm.serialization.trace import PassRun
from graphpm.tasks.job import Job
from graphpm.tasks.python.host import Host
from graphpm.tasks.stages import Portion, run_stages


@dataclass(frozen=True)
class PartWork:
    recipe: Recipe = field(metadata={"in_key": False})  # `PipelineKeys` stands for it.
    steps: tuple[Step, ...]
    optimizer_target: Target
    code_target: Target | None  # None if the parts are to be spliced back.
    identifier: str  # The whole module's.
    analyses: tuple[str, ...] = ()  # LLVM's module analyses to have cached before the first step.
    deferred: Step | None = None  # What comes before the steps: see `plan/deferral.py`.
    states: Mapping[str, bytes] = field(default_factory=dict)  # What initializers have returned.
    values: Mapping[str, bytes] = field(default_factory=dict)  # Of Python's module analyses.
    maps: str = ""  # A program analysis whose map is to run, in place of any steps.
    results: Mapping[str, bytes] = field(default_factory=dict, metadata={"in_key": False})
    """Of program analyses, in a link by regions. A part's key has the entries that it has read."""
    lowering: tuple[str, ...] = ()  # For a region: see `merge.left_by_thin_lto`.
    split: Split | None = None  # Its stages are the last steps, which a large region's shards run.
    keep_ir: bool = False
    has_value_names: bool = True  # A link discards them, and passes are quicker without.
    has_debug_info: bool = False  # Even if that is only for remarks.
    lists_uses: bool = False  # Each part says what its code uses, so that liveness can be found.
    forbidden: tuple[str, ...] | None = None
    """Unless this is None, a part fails if it calls one of these, or a `dontcall` function."""
    missing: tuple[str, ...] = field(default=(), metadata={"in_key": False})
    """The join fails if a call to one of these is left."""
    audit: bool = field(default=False, metadata={"in_key": False})
    cache: Cache | None = field(default=None, metadata={"in_key": False})

    def with_cache_of(self, job: Job) -> "PartWork":
        stages = (step.stage for step in self.steps if step.stage.scope != "module")
        python = [name for stage in stages for name in sorted(stage.python)]
        python += [map_name(self.maps)] * bool(self.maps)
        key = job.cache_keys.for_parts(python, self) if job.cache_keys else None
        return replace(self, cache=job.cache_for(key))

    def cached(
        self,
        kind: type[Value],
        given: object,
        compute: Callable[[], TaskResult[Value, None]],
        name: str,
        number: int,
        traced_as: str = "cache",
    ) -> TaskResult[Value, None]:
        """Calls `compute`, unless the cache has the result of this work on what is `given`."""
        if not self.cache:
            return compute()
        return self.cache.look_up(
            kind, given, compute, Log(name), this_task.watcher.gate, traced_as, shard=number
        )

    def run(
        self, module: _native.IRModule, log: Log, number: int, *portions: Portion
    ) -> list[PassRun]:
        """Builds the pipeline for a part, and takes the part through the steps: all of them, or
        each portion in turn."""
        if not self.steps:
            return []
        host = self.host(module, log, number)
        return [
            run
            for portion in portions or [Portion()]
            for span in run_stages(host, self.steps, log, portion, shard=number)
            for run in span.passes
        ]

    def host(self, module: _native.IRModule, log: Log, number: int) -> Host:
        with log.span("build passes", "plan", shard=number):
            self.recipe.load(module, self.optimizer_target)
            if self.analyses:
                module.run_text(",".join(f"require<{analysis}>" for analysis in self.analyses))
        host = Host(self.recipe, module, audit=self.audit)
        host.states, host.values = dict(self.states), {**self.values, **self.results}
        return host
