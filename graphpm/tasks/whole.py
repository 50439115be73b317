"""The tasks that work on a whole module: load it, run passes on it, and write it.

The module stays in its worker's memory from one such task to the next. So it is serialized only
where the plan splits it, and LLVM's cached module analyses live as long as they do in `opt`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from graphpm.cache.keys import reads_files
from graphpm.errors import Crash, Error
from graphpm.graph.stages import PipelineStage
from graphpm.llvm import _native
from graphpm.llvm.source import Source, blame
from graphpm.observe.log import Log, TaskResult
from graphpm.observe.watcher import this_task
from graphpm.plan.scheduling.interface import Whole
from graphpm.plan.steps import Step
from graphpm.serialization.envelope import Envelope
from graphpm.summary.module import ModuleSummary
from graphpm.tasks.context import TaskContext
from graphpm.tasks.describe import symbols_of
from graphpm.tasks.job import Job
from graphpm.tasks.loaded import LoadedModule
from graphpm.tasks.stages import Portion, generate_code, run_stages


@dataclass(frozen=True)
class Output:
    triple: str
    data: bytes
    dwo: dict[str, bytes] = field(default_factory=dict)  # Split DWARF, by the files' names.
    ir: bytes = b""  # See `Job.keep_ir`.
    was_split: bool = False  # It may have kept something that the whole module would not have.
    reusable: bool = True
    merge: Sequence[str] = ()  # Of a link that is to be cached: which merge it took, and why.

    @property
    def nbytes(self) -> int:
        return len(self.data)

    def to_plain(self) -> Any:
        stored = self.triple, self.data, self.dwo, self.ir, self.was_split, True, self.merge
        return stored if self.reusable else None

    @classmethod
    def from_plain(cls, plain: Any) -> Self:
        return cls(*plain)


NO_OUTPUT = Output("", b"", reusable=False)  # The value of a task that replies with a failure.


def refusal_for(problem: Exception, log: Log) -> Whole:
    """A split's failure, as the reason to do without the split."""
    return Whole(str(problem).removeprefix(f"{log.module}: "))


class Checkpoint(NamedTuple):
    """A module as it was before a split, where the work that led to it cannot be repeated."""

    envelope: Envelope
    position: int
    conditions: dict[str, bool]
    analyses: dict[str, bytes]


def read(context: TaskContext, job: Job, source: Source) -> TaskResult[None, ModuleSummary]:
    log = Log(context.module)
    context.free(log)
    with log.span("read", "io"):
        module = source.parse(job.target.triple, job.recipe.opt_options)
        job.recipe.configure(module)
        module.set_cpu(job.target.cpu, job.target.features)
    return keep_on_worker(context, job, module, log)


def keep_on_worker(
    context: TaskContext, job: Job, module: _native.IRModule, log: Log
) -> TaskResult[None, ModuleSummary]:
    """Builds the module's passes, and leaves it in this worker's memory for its later tasks."""
    with log.span("build passes", "plan"):
        context.keep(loaded := LoadedModule(module, context.module, job))
    this_task.watcher.printer.start(module)
    return summarized(loaded, log)


def summarized(loaded: LoadedModule, log: Log) -> TaskResult[None, ModuleSummary]:
    """The result of a task that tells the strategy how the module now stands."""
    with blame(loaded.name):
        return log.replying(loaded.summary(), None, loaded.module)


def summarize(context: TaskContext) -> TaskResult[None, ModuleSummary]:
    """Lists the module's symbols, which takes a walk over all its IR."""
    loaded, log = context.open()
    with log.span("summarize", "split"):
        loaded.symbols = symbols_of(loaded.module)
    return summarized(loaded, log)


def copy_of(loaded: LoadedModule) -> Envelope:
    module = loaded.module
    return Envelope(module.outline().identifier, loaded.triple, (), (), module.bitcode())


def checkpoint(context: TaskContext) -> TaskResult[Checkpoint, None]:
    loaded, log = context.open()
    with log.span("copy", "split"):
        saved = Checkpoint(copy_of(loaded), loaded.position, loaded.conditions, loaded.host.values)
    return log.done(saved)


def restore(context: TaskContext, job: Job, saved: Checkpoint) -> TaskResult[None, ModuleSummary]:
    log = Log(context.module)
    with log.span("read", "io"):
        module = _native.read_own(saved.envelope.bitcode, saved.envelope.name)
        context.keep(loaded := LoadedModule(module, context.module, job))
    loaded.position, loaded.conditions, loaded.hooks = saved.position, saved.conditions, {}
    loaded.host.values = saved.analyses
    return summarized(loaded, log)


def run_passes(context: TaskContext, steps: Sequence[Step]) -> TaskResult[None, ModuleSummary]:
    loaded, log = context.open()
    for span in run_stages(loaded.host, steps, log):
        with blame(loaded.name):
            span.passes += loaded.invalidate(span.passes)
        loaded.position += 1
    return summarized(loaded, log)


def run_on(
    context: TaskContext, step: Step, functions: set[int], moves_on: bool = False
) -> TaskResult[None, None]:
    """Runs a function stage on just these functions: see `plan/deferral.py`."""
    loaded, log = context.open()
    list(run_stages(loaded.host, [step], log, Portion(only=functions)))
    loaded.symbols, loaded.position = None, loaded.position + moves_on
    return log.done(None, loaded.module)


def warn(context: TaskContext, text: str) -> TaskResult[None, None]:
    return TaskResult(None, None, [], [text], [])


def skip(context: TaskContext, stage: PipelineStage) -> TaskResult[None, ModuleSummary]:
    loaded, log = context.open()
    with log.span(stage.label, stage.scope, skipped="its condition is false"):
        loaded.position += 1
    return summarized(loaded, log)


def write(context: TaskContext, reason: str) -> TaskResult[Output, Whole | None]:
    """`reason` is why code is generated for the whole module, if any is. The reply is a failure
    that the module might not have had if it had never been split."""
    loaded, log = context.open()
    if loaded.job.recipe.verifies:
        with log.span("verify", "verify"):
            loaded.module.verify_output()
    try:
        output = _output(loaded, log, reason)
    except Error as problem:
        if isinstance(problem, Crash) or not (loaded.spliced and loaded.job.repeatable):
            raise
        return log.replying(refusal_for(problem, log), NO_OUTPUT)
    context.free(log)
    return log.done(output, loaded.module)


def _output(loaded: LoadedModule, log: Log, reason: str) -> Output:
    module, job = loaded.module, loaded.job
    if job.emit in ("obj", "asm"):
        reusable = bool(job.cache_keys) and not reads_files(loaded.symbols or symbols_of(module))
        target = job.code_target(module.outline())
        ir = module.bitcode() if job.keep_ir else b""
        assembly, plugins = job.emit == "asm", job.recipe.codegen_hooks
        code, dwo = generate_code(
            module, target, log, assembly=assembly, plugins=plugins, whole=reason
        )
        return Output(loaded.triple, code, dwo, ir, loaded.spliced, reusable)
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
