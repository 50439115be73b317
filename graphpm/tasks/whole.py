"""The tasks that work on a whole module.

The module stays in its worker's memory from one such task to the next. So it is serialized only
where the schedule splits it, and LLVM's cached module analyses live as long as they do in `opt`.
"""

from dataclasses import dataclass, field
from typing import Any, Self

from graphpm.errors import Crash, Error
from graphpm.llvm import _native
from graphpm.llvm.source import Source, blame
from graphpm.observe.watcher import this_task
from graphpm.plan.limits import ModuleView
from graphpm.schedulers.workspace import WorkerLost, this_worker
from graphpm.serialization.envelope import Envelope
from graphpm.tasks.caching import reads_files
from graphpm.tasks.job import Job
from graphpm.tasks.loaded import LoadedModule
from graphpm.tasks.log import Log, TaskResult
from graphpm.tasks.python.hooks import HookCall
from graphpm.tasks.python.module_analyses import Analyze
from graphpm.tasks.shards import Optimized
from graphpm.tasks.splitting import Checkpoint, Fork, split


@dataclass(frozen=True)
class Output:
    triple: str
    data: bytes
    dwo: dict[str, bytes] = field(default_factory=dict)  # Split DWARF, by the files' names.
    ir: bytes = b""  # See `Job.keep_ir`.
    reusable: bool = True

    def to_plain(self) -> Any:
        return (self.triple, self.data, self.dwo, self.ir) if self.reusable else None

    @classmethod
    def from_plain(cls, plain: Any) -> Self:
        return cls(*plain)


@dataclass(frozen=True)
class Redo:
    """Shards have failed at something that the whole module might not."""

    reason: str


Step = Output | Fork | Analyze | HookCall | Redo


def start(home: str, job: Job, name: str, data: bytes) -> TaskResult[Step]:
    log = Log(name)
    with log.span("read", "io"):
        module = Source(name, data).parse(job.target.triple, job.recipe.opt_options)
        job.recipe.configure(module)
        module.set_cpu(job.target.cpu, job.target.features)
    return settle(home, job, module, log)


def settle(home: str, job: Job, module: _native.IRModule, log: Log) -> TaskResult[Step]:
    """Makes this worker the module's home, and runs it up to its first split."""
    with log.span("plan", "plan"):
        this_worker.workspace.modules[home] = LoadedModule(module, log.module, job)
    this_task.watcher.printer.start(module)
    return _advance(home, log)


def restore(home: str, job: Job, saved: Checkpoint) -> TaskResult[Step]:
    log = Log(saved.name)
    with log.span("read", "io"):
        loaded = LoadedModule(_native.read_own(saved.bitcode, saved.identifier), saved.name, job)
    loaded.stages, loaded.hooks = saved.stages, {kind: [] for kind in loaded.hooks}
    this_worker.workspace.modules[home] = loaded
    return _advance(home, log)


def resume(home: str, states: dict[str, bytes], values: dict[str, bytes]) -> TaskResult[Step]:
    """Goes on, with what initializers and module analyses have returned meanwhile."""
    loaded = _loaded(home)
    log = Log(loaded.name)
    loaded.host.states |= states
    loaded.host.values |= values
    if loaded.split:
        loaded.rejoin(log)
    return _advance(home, log)


def extract(home: str, number: int) -> TaskResult[bytes]:
    loaded = _loaded(home)
    split = loaded.split
    if not split or number in split.extracted:  # A cluster has lost the shard, and asks again.
        raise WorkerLost("a worker died")
    split.extracted.add(number)
    log, shard = Log(loaded.name), split.layout.shards[number]
    with log.span("extract", "split", shard=number) as span:
        bitcode = loaded.module.extract(
            number, shard.owned, shard.readable, shard.visible, shard.remainder
        )
        span.details["bytes"] = len(bitcode)
        owned = tuple(split.names[symbol] for symbol in shard.owned)
        envelope = Envelope(loaded.name, loaded.triple, owned, (), bitcode).pack()
    return log.done(envelope)


def splice(home: str, number: int, shard: TaskResult[Optimized]) -> TaskResult[None]:
    loaded = _loaded(home)
    assert loaded.split
    log = Log(loaded.name)
    with log.span("splice", "split", shard=number):
        loaded.module.splice(number, Envelope.unpack(shard.value.envelope).bitcode)
    loaded.split.runs += shard.value.runs
    loaded.split.inlined.update(shard.value.inlined)
    return log.done(None)


def release(home: str) -> TaskResult["_native._JoinPlan"]:
    """After the last shard for code is extracted."""
    loaded = _loaded(home)
    log = Log(loaded.name)
    with log.span("describe", "split"):
        plan = loaded.module.join_plan()
    _free(home, log)
    return log.done(plan)


def _free(home: str, log: Log) -> None:
    with log.span("free", "io"):
        this_worker.workspace.modules.pop(home).module.close()


def _loaded(home: str) -> LoadedModule:
    loaded: LoadedModule | None = this_worker.workspace.modules.get(home)
    if loaded is None:
        raise WorkerLost(f"{this_worker.name} died")
    return loaded


def _advance(home: str, log: Log) -> TaskResult[Step]:
    loaded = _loaded(home)
    module, reason = loaded.module, ""
    if call := loaded.call_hooks("initializer", log):
        return log.done(call, module)
    while loaded.stages:
        stage, view = loaded.stages[0], ModuleView(module)
        if stage.scope == "codegen" and (call := loaded.call_hooks("finalizer", log)):
            return log.done(call, module)
        if stage.scope == "codegen" and (redo := _unproved(loaded)):
            return _give_up(home, log, redo)
        if not loaded.is_wanted(stage, log):
            with log.span(stage.label, stage.scope, skipped="its condition is false"):
                loaded.stages = loaded.stages[1:]
            continue
        if waiting := loaded.analyze(stage, view, log):
            return log.done(waiting, module)
        if stage.refresh:
            with log.span(", ".join(stage.refresh), "analysis"):
                module.run_text(",".join(f"invalidate<{a}>,require<{a}>" for a in stage.refresh))
        decision = split(loaded, view, log)
        if isinstance(decision, Fork):
            return log.done(decision, module)
        if stage.scope == "codegen":
            reason = decision.reason
            break
        span = log.run(loaded.host, stage, whole=decision.reason)
        with blame(loaded.name):
            span.passes += loaded.after(span.passes)
        loaded.stages = loaded.stages[1:]

    if call := loaded.call_hooks("finalizer", log):
        return log.done(call, module)
    if redo := _unproved(loaded):
        return _give_up(home, log, redo)
    if loaded.job.recipe.verifies:
        with log.span("verify", "verify"):
            module.verify_output()
    try:
        output = _write(loaded, log, reason)
    except Error as problem:
        if isinstance(problem, Crash) or not (loaded.spliced and loaded.job.repeatable):
            raise
        return _give_up(home, log, str(problem).removeprefix(f"{loaded.name}: "))
    _free(home, log)
    return log.done(output, module)


def _unproved(loaded: LoadedModule) -> str:
    """What the passes have left undone, if shards may be to blame."""
    calls = loaded.forbidden_calls() if loaded.spliced and loaded.job.repeatable else []
    return f"a call to '{calls[0]}' is left" if calls else ""


def _give_up(home: str, log: Log, reason: str) -> TaskResult[Step]:
    _free(home, log)
    return log.done(Redo(reason))


def _write(loaded: LoadedModule, log: Log, reason: str) -> Output:
    module, job = loaded.module, loaded.job
    if job.emit in ("obj", "asm"):
        reusable = bool(job.cache_keys) and not reads_files(ModuleView(module).symbols)
        target = job.code_target(module.outline())
        ir = module.bitcode() if job.keep_ir else b""
        code, dwo = log.emit(module, target, assembly=job.emit == "asm", whole=reason)
        return Output(loaded.triple, code, {target.dwo: dwo} if dwo else {}, ir, reusable)
    with log.span("write", "io"):
        if job.emit == "merge":
            data = envelope_for_merge(loaded.name, module.merge_bitcode())
        elif job.emit == "ll":
            data = module.text()
        elif job.recipe.writes_for_lto:
            data = module.lto_bitcode(job.recipe.opt_options)
        else:  # Shards have lost the order of use lists, which is slow to write.
            data = module.bitcode(use_list_order=not loaded.spliced)
    return Output(loaded.triple, data)


def envelope_for_merge(name: str, bitcode: bytes) -> bytes:
    info = _native.inspect_bitcode(bitcode)
    if info.thin:
        bitcode, _ = _native.convert_thin_bitcode(bitcode)
    return envelope_of(name, bitcode, info)


def envelope_of(name: str, bitcode: bytes, info: _native.BitcodeInfo) -> bytes:
    return Envelope(name, info.triple, tuple(info.defined), tuple(info.undefined), bitcode).pack()
