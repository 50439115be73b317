"""The tasks that work on a whole module: load it, run passes on it, and write it.

The module stays in its worker's memory from one such task to the next. So it is serialized only
where the plan splits it, and LLVM's cached module analyses live as long as they do in `opt`.
"""

from collections.abc import Sequence
from dataclasses import field
from typing import Any, NamedTuple, Self

from graphpm.cache.lookup import reads_files
from graphpm.errors import Crash, Error
from graphpm.frozen import frozen
from graphpm.graph.stages import PipelineStage
from graphpm.llvm import _native
from graphpm.llvm.source import Source, blame
from graphpm.observe.log import Log, TaskResult
from graphpm.observe.watcher import this_task
from graphpm.plan.goal import Failure
from graphpm.plan.planner import WholeStage
from graphpm.serialization.envelope import Envelope
from graphpm.tasks.context import TaskContext
from graphpm.tasks.describe import symbols_of
from graphpm.tasks.job import Job
from graphpm.tasks.loaded import LoadedModule


@frozen
class Output:
    triple: str
    data: bytes
    dwo: dict[str, bytes] = field(default_factory=dict)  # Split DWARF, by the files' names.
    ir: bytes = b""  # See `Job.keep_ir`.
    was_split: bool = False  # It may have kept something that the whole module would not have.
    reusable: bool = True

    @property
    def nbytes(self) -> int:
        return len(self.data)

    def to_plain(self) -> Any:
        return (
            (self.triple, self.data, self.dwo, self.ir, self.was_split) if self.reusable else None
        )

    @classmethod
    def from_plain(cls, plain: Any) -> Self:
        return cls(*plain)


class Checkpoint(NamedTuple):
    """A module as it was before a split, where the work that led to it cannot be done over."""

    envelope: Envelope
    position: int
    conditions: dict[str, bool]
    analyses: dict[str, bytes]


def read(context: TaskContext, job: Job, source: Source) -> TaskResult[None]:
    log = Log(context.module)
    context.free(log)
    with log.span("read", "io"):
        module = source.parse(job.target.triple, job.recipe.opt_options)
        job.recipe.configure(module)
        module.set_cpu(job.target.cpu, job.target.features)
    return settle(context, job, module, log)


def settle(context: TaskContext, job: Job, module: _native.IRModule, log: Log) -> TaskResult[None]:
    """Makes this worker the module's home."""
    with log.span("build passes", "plan"):
        context.keep(loaded := LoadedModule(module, context.module, job))
    this_task.watcher.printer.start(module)
    return summarized(loaded, log)


def summarized(loaded: LoadedModule, log: Log) -> TaskResult[None]:
    """The result of a task after which the engine plans again."""
    with blame(loaded.name):
        return log.done(None, loaded.module, loaded.summary())


def summarize(context: TaskContext) -> TaskResult[None]:
    loaded, log = context.open()
    with log.span("summarize", "split"):
        loaded.symbols = symbols_of(loaded.module)
    return summarized(loaded, log)


def copy_of(loaded: LoadedModule) -> Envelope:
    module = loaded.module
    return Envelope(module.outline().identifier, loaded.triple, (), (), module.bitcode())


def checkpoint(context: TaskContext) -> TaskResult[Checkpoint]:
    loaded, log = context.open()
    with log.span("copy", "split"):
        saved = Checkpoint(copy_of(loaded), loaded.position, loaded.conditions, loaded.host.values)
    return log.done(saved)


def restore(context: TaskContext, job: Job, saved: Checkpoint) -> TaskResult[None]:
    log = Log(context.module)
    with log.span("read", "io"):
        module = _native.read_own(saved.envelope.bitcode, saved.envelope.name)
        context.keep(loaded := LoadedModule(module, context.module, job))
    loaded.position, loaded.conditions, loaded.hooks = saved.position, saved.conditions, {}
    loaded.host.values = saved.analyses
    return summarized(loaded, log)


def run_passes(context: TaskContext, stages: Sequence[WholeStage]) -> TaskResult[None]:
    loaded, log = context.open()
    for stage, reason, if_small in stages:
        if if_small and not loaded.is_small():
            break
        refresh(loaded.module, stage, log)
        span = log.run(loaded.host, stage, whole=reason)
        with blame(loaded.name):
            span.passes += loaded.invalidate(span.passes)
        loaded.position += 1
    return summarized(loaded, log)


def refresh(module: _native.IRModule, stage: PipelineStage, log: Log) -> None:
    """Function passes use a module analysis only if it is cached, so it is computed for them."""
    if stage.refresh:
        with log.span(", ".join(stage.refresh), "analysis"):
            module.run_text(",".join(f"invalidate<{a}>,require<{a}>" for a in stage.refresh))


def skip(context: TaskContext, stage: PipelineStage) -> TaskResult[None]:
    loaded, log = context.open()
    with log.span(stage.label, stage.scope, skipped="its condition is false"):
        loaded.position += 1
    return summarized(loaded, log)


def write(context: TaskContext, reason: str) -> TaskResult[Output | None]:
    """`reason` is why code is generated for the whole module, if any is."""
    loaded, log = context.open()
    if loaded.job.recipe.verifies:
        with log.span("verify", "verify"):
            loaded.module.verify_output()
    try:
        output = _output(loaded, log, reason)
    except Error as problem:
        if isinstance(problem, Crash) or not (loaded.spliced and loaded.job.repeatable):
            raise
        return log.done(None, summary=Failure(str(problem).removeprefix(f"{loaded.name}: ")))
    context.free(log)
    return log.done(output, loaded.module)


def _output(loaded: LoadedModule, log: Log, reason: str) -> Output:
    module, job = loaded.module, loaded.job
    if job.emit in ("obj", "asm"):
        reusable = bool(job.cache_keys) and not reads_files(loaded.symbols or symbols_of(module))
        target = job.code_target(module.outline())
        ir = module.bitcode() if job.keep_ir else b""
        assembly, plugins = job.emit == "asm", job.recipe.codegen_hooks
        code, dwo = log.emit(module, target, assembly=assembly, plugins=plugins, whole=reason)
        return Output(
            loaded.triple, code, {target.dwo: dwo} if dwo else {}, ir, loaded.spliced, reusable
        )
    with log.span("write", "io"):
        if job.emit == "merge":
            data = _for_merge(module.merge_bitcode())
        elif job.emit == "ll":
            data = module.text()
        elif job.recipe.writes_for_lto:
            data = module.lto_bitcode(job.recipe.opt_options)
        else:  # Shards have lost the order of use lists, which is slow to write.
            data = module.bitcode(use_list_order=not loaded.spliced)
    return Output(loaded.triple, data)


def _for_merge(bitcode: bytes) -> bytes:
    thin = _native.is_thin_bitcode(bitcode)
    return _native.convert_thin_bitcode(bitcode)[0] if thin else bitcode
