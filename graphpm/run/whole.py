"""The tasks that work on a whole module.

The module stays in its worker's memory from one such task to the next. So it is serialized only
where the schedule splits it, and LLVM's cached module analyses live as long as they do in `opt`.
"""

from dataclasses import dataclass, field
from typing import Any, Self

from graphpm.errors import Crash, Error
from graphpm.llvm import _native
from graphpm.llvm.source import Source, blame
from graphpm.run.caching import reads_files
from graphpm.run.job import Job
from graphpm.run.lifecycle import HookCall
from graphpm.run.module_analyses import Analyze
from graphpm.run.resident import Resident
from graphpm.run.shards import Optimized
from graphpm.run.splitting import Checkpoint, Fork, split
from graphpm.run.steps import Done, Log
from graphpm.run.watch.watcher import this_task
from graphpm.schedulers.limits import ModuleView
from graphpm.schedulers.workspace import WorkerLost, this_worker
from graphpm.serialization.envelope import Envelope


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


def start(home: str, job: Job, name: str, data: bytes) -> Done[Step]:
    log = Log(name)
    with log.span("read", "io"):
        module = Source(name, data).parse(job.target.triple, job.recipe.opt_options)
        job.recipe.configure(module)
        module.set_cpu(job.target.cpu, job.target.features)
    return settle(home, job, module, log)


def settle(home: str, job: Job, module: _native.Module, log: Log) -> Done[Step]:
    """Makes this worker the module's home, and runs it up to its first split."""
    with log.span("plan", "plan"):
        this_worker.workspace.residents[home] = Resident(module, log.module, job)
    this_task.watcher.printer.start(module)
    return _advance(home, log)


def restore(home: str, job: Job, saved: Checkpoint) -> Done[Step]:
    log = Log(saved.name)
    with log.span("read", "io"):
        resident = Resident(_native.read_own(saved.bitcode, saved.identifier), saved.name, job)
    resident.stages, resident.hooks = saved.stages, {kind: [] for kind in resident.hooks}
    this_worker.workspace.residents[home] = resident
    return _advance(home, log)


def resume(home: str, states: dict[str, bytes], values: dict[str, bytes]) -> Done[Step]:
    """Goes on, with what initializers and module analyses have returned meanwhile."""
    resident = _resident(home)
    log = Log(resident.name)
    resident.host.states |= states
    resident.host.values |= values
    if resident.split:
        resident.rejoin(log)
    return _advance(home, log)


def extract(home: str, number: int) -> Done[bytes]:
    resident = _resident(home)
    split = resident.split
    if not split or number in split.extracted:  # A cluster has lost the shard, and asks again.
        raise WorkerLost("a worker died")
    split.extracted.add(number)
    log, shard = Log(resident.name), split.layout.shards[number]
    with log.span("extract", "split", shard=number) as span:
        bitcode = resident.module.extract(
            number, shard.owned, shard.readable, shard.visible, shard.remainder
        )
        span.details["bytes"] = len(bitcode)
        owned = tuple(split.names[symbol] for symbol in shard.owned)
        envelope = Envelope(resident.name, resident.triple, owned, (), bitcode).pack()
    return log.done(envelope)


def splice(home: str, number: int, shard: Done[Optimized]) -> Done[None]:
    resident = _resident(home)
    assert resident.split
    log = Log(resident.name)
    with log.span("splice", "split", shard=number):
        resident.module.splice(number, Envelope.unpack(shard.value.envelope).bitcode)
    resident.split.runs += shard.value.runs
    resident.split.inlined.update(shard.value.inlined)
    return log.done(None)


def release(home: str) -> Done["_native._JoinPlan"]:
    """After the last shard for code is extracted."""
    resident = _resident(home)
    log = Log(resident.name)
    with log.span("describe", "split"):
        plan = resident.module.join_plan()
    _free(home, log)
    return log.done(plan)


def _free(home: str, log: Log) -> None:
    with log.span("free", "io"):
        this_worker.workspace.residents.pop(home).module.close()


def _resident(home: str) -> Resident:
    resident: Resident | None = this_worker.workspace.residents.get(home)
    if resident is None:
        raise WorkerLost(f"{this_worker.name} died")
    return resident


def _advance(home: str, log: Log) -> Done[Step]:
    resident = _resident(home)
    module, reason = resident.module, ""
    if call := resident.call_hooks("initializer", log):
        return log.done(call, module)
    while resident.stages:
        stage, view = resident.stages[0], ModuleView(module)
        if stage.scope == "codegen" and (call := resident.call_hooks("finalizer", log)):
            return log.done(call, module)
        if stage.scope == "codegen" and (redo := _unproved(resident)):
            return _give_up(home, log, redo)
        if not resident.is_wanted(stage, log):
            with log.span(stage.label, stage.scope, skipped="its condition is false"):
                resident.stages = resident.stages[1:]
            continue
        if waiting := resident.analyze(stage, view, log):
            return log.done(waiting, module)
        if stage.refresh:
            with log.span(", ".join(stage.refresh), "analysis"):
                module.run_text(",".join(f"invalidate<{a}>,require<{a}>" for a in stage.refresh))
        decision = split(resident, view, log)
        if isinstance(decision, Fork):
            return log.done(decision, module)
        if stage.scope == "codegen":
            reason = decision.reason
            break
        span = log.run(resident.host, stage, whole=decision.reason)
        with blame(resident.name):
            span.passes += resident.after(span.passes)
        resident.stages = resident.stages[1:]

    if call := resident.call_hooks("finalizer", log):
        return log.done(call, module)
    if redo := _unproved(resident):
        return _give_up(home, log, redo)
    if resident.job.recipe.verifies:
        with log.span("verify", "verify"):
            module.verify_output()
    try:
        output = _write(resident, log, reason)
    except Error as problem:
        if isinstance(problem, Crash) or not (resident.spliced and resident.job.repeatable):
            raise
        return _give_up(home, log, str(problem).removeprefix(f"{resident.name}: "))
    _free(home, log)
    return log.done(output, module)


def _unproved(resident: Resident) -> str:
    """What the passes have left undone, if shards may be to blame."""
    calls = resident.forbidden_calls() if resident.spliced and resident.job.repeatable else []
    return f"a call to '{calls[0]}' is left" if calls else ""


def _give_up(home: str, log: Log, reason: str) -> Done[Step]:
    _free(home, log)
    return log.done(Redo(reason))


def _write(resident: Resident, log: Log, reason: str) -> Output:
    module, job = resident.module, resident.job
    if job.emit in ("obj", "asm"):
        reusable = bool(job.cache_keys) and not reads_files(ModuleView(module).symbols)
        target = job.code_target(module.outline())
        ir = module.bitcode() if job.keep_ir else b""
        code, dwo = log.emit(module, target, assembly=job.emit == "asm", whole=reason)
        return Output(resident.triple, code, {target.dwo: dwo} if dwo else {}, ir, reusable)
    with log.span("write", "io"):
        if job.emit == "merge":
            data = envelope_for_merge(resident.name, module.merge_bitcode())
        elif job.emit == "ll":
            data = module.text()
        elif job.recipe.writes_for_lto:
            data = module.lto_bitcode(job.recipe.opt_options)
        else:  # Shards have lost the order of use lists, which is slow to write.
            data = module.bitcode(use_list_order=not resident.spliced)
    return Output(resident.triple, data)


def envelope_for_merge(name: str, bitcode: bytes) -> bytes:
    info = _native.inspect_bitcode(bitcode)
    if info.thin:
        bitcode, _ = _native.convert_thin_bitcode(bitcode)
    return envelope_of(name, bitcode, info)


def envelope_of(name: str, bitcode: bytes, info: _native.BitcodeInfo) -> bytes:
    return Envelope(name, info.triple, tuple(info.defined), tuple(info.undefined), bitcode).pack()
