"""The tasks that work on a whole module.

The module stays in its worker's memory from one such task to the next. So it is serialized only
where the schedule splits it, and LLVM's cached module analyses live as long as they do in `opt`.
"""

from dataclasses import dataclass, replace

from graphpm.llvm import _native
from graphpm.llvm._native import BLOCK_ADDRESS, DEFINED, FUNCTION
from graphpm.llvm.source import Source, blame
from graphpm.run.job import Job
from graphpm.run.lifecycle import HookCall
from graphpm.run.module_analyses import Analyze
from graphpm.run.resident import Resident
from graphpm.run.shards import ShardWork
from graphpm.run.steps import Done, Log
from graphpm.schedulers import partition
from graphpm.schedulers.schedule import SCHEDULES, ModuleView, Split, Whole
from graphpm.schedulers.workspace import WorkerLost, current
from graphpm.serialization.envelope import Envelope

_STRUCTORS = frozenset({"llvm.global_ctors", "llvm.global_dtors"})


@dataclass(frozen=True)
class Output:
    triple: str
    parts: list[bytes]  # One, unless code was generated in shards.
    tail: bytes | None = None  # See Job.tail_asm.


@dataclass(frozen=True)
class Fork:
    """The module waits for its shards to be extracted and run."""

    work: ShardWork
    sizes: list[int]
    tail: bytes | None


Step = Output | Fork | Analyze | HookCall


def start(home: str, job: Job, source: Source) -> Done[Step]:
    log = Log(source.name)
    with log.span("read", "io"):
        module = source.parse(job.target.triple)
        module.set_cpu(job.target.cpu, job.target.features)
    return settle(home, job, module, log)


def settle(home: str, job: Job, module: _native.Module, log: Log) -> Done[Step]:
    """Makes this worker the module's home, and runs it up to its first split."""
    with log.span("plan", "plan"):
        current.workspace.residents[home] = Resident(module, log.module, job)
    return _advance(home, log)


def resume(home: str, states: dict[str, bytes], values: dict[str, bytes]) -> Done[Step]:
    """Goes on, with what initializers and module analyses have returned meanwhile."""
    resident = _resident(home)
    log = Log(resident.name)
    resident.host.states |= states
    resident.host.values |= values
    if spans := resident.spliced:
        resident.spliced = []
        with log.span("invalidate", "analysis") as span:
            span.passes = resident.after(spans, on_shards=True)
    return _advance(home, log)


def extract(home: str, number: int) -> Done[bytes]:
    resident = _resident(home)
    assert resident.layout and resident.names
    log, shard, names = Log(resident.name), resident.layout.shards[number], resident.names
    with log.span("extract", "split", shard=number) as span:
        bitcode = resident.module.extract(
            number, shard.owned, shard.readable, shard.visible, shard.remainder
        )
        span.details["bytes"] = len(bitcode)
        owned = tuple(names[symbol] for symbol in shard.owned)
        envelope = Envelope(resident.name, resident.triple, owned, (), bitcode).pack()
    return log.done(envelope)


def splice(home: str, number: int, shard: Done[bytes]) -> Done[None]:
    resident = _resident(home)
    log = Log(resident.name)
    with log.span("splice", "split", shard=number):
        resident.module.splice(number, Envelope.unpack(shard.value).bitcode)
    resident.spliced += shard.spans
    return log.done(None)


def release(home: str) -> Done[None]:
    log = Log(_resident(home).name)
    _free(home, log)
    return log.done(None)


def _free(home: str, log: Log) -> None:
    with log.span("free", "io"):
        current.workspace.residents.pop(home).module.close()


def _resident(home: str) -> Resident:
    resident: Resident | None = current.workspace.residents.get(home)
    if resident is None:
        raise WorkerLost(f"{current.name} died")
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
        if waiting := resident.analyze(stage, view, log):
            return log.done(waiting, module)
        if stage.refresh:
            with log.span(", ".join(stage.refresh), "analysis"):
                module.run_text(",".join(f"invalidate<{a}>,require<{a}>" for a in stage.refresh))
        decision = _decide(resident, view)
        if isinstance(decision, Split):
            return log.done(_fork(resident, decision, view, log), module)
        if stage.scope == "codegen":
            reason = decision.reason
            break
        span = log.run(resident.host, stage, whole=decision.reason)
        with blame(resident.name):
            span.passes += resident.after([span], on_shards=False)
        resident.stages = resident.stages[1:]

    if call := resident.call_hooks("finalizer", log):
        return log.done(call, module)
    with log.span("verify", "verify"):
        module.verify_output()
    output = _write(resident, log, reason)
    _free(home, log)
    return log.done(output, module)


def _decide(resident: Resident, view: ModuleView) -> Whole | Split:
    job, stages = resident.job, resident.stages
    if job.emit == "asm" and stages[0].scope == "codegen":
        return Whole("assembly is written as one file")
    # Finalizers see the module whole, after its last pass.
    if stages[-1].scope == "codegen" and (job.emit == "asm" or resident.hooks["finalizer"]):
        stages = stages[:-1]
    if job.audit:  # What the audit cut apart must not share a split.
        claims = (
            n for n, s in enumerate(stages, 1) if s.python & job.recipe.catalog.module_claimants
        )
        stages = stages[: next(claims, None)]
    return SCHEDULES[job.schedule](stages, view, job.grain)


def _write(resident: Resident, log: Log, reason: str) -> Output:
    module, job = resident.module, resident.job
    if job.emit in ("obj", "asm"):
        tail = _detach_tail(resident, log)
        with log.span("codegen", "codegen", whole=reason):
            code = module.emit(job.code_target(module.outline()), assembly=job.emit == "asm")
        return Output(resident.triple, [code], tail)
    with log.span("write", "io"):
        if job.emit == "merge":
            data = envelope_for_merge(resident.name, module.merge_bitcode())
        else:
            data = module.text() if job.emit == "ll" else module.bitcode()
    return Output(resident.triple, [data])


def envelope_for_merge(name: str, bitcode: bytes) -> bytes:
    info = _native.inspect_bitcode(bitcode)
    if info.thin:
        bitcode = _native.convert_thin_bitcode(bitcode)
    return Envelope(name, info.triple, tuple(info.defined), tuple(info.undefined), bitcode).pack()


def _detach_tail(resident: Resident, log: Log) -> bytes | None:
    job = resident.job
    if job.tail_asm is None:
        return None
    with log.span("constructors", "split"):
        tail = _native.read_own(resident.module.detach_structors(), "constructors")
        job.recipe.configure(tail)
        tail.append_asm(job.tail_asm)
        return tail.emit(job.code_target(tail.outline()), assembly=False)


def _fork(resident: Resident, split: Split, view: ModuleView, log: Log) -> Fork:
    module, job = resident.module, resident.job
    stages, resident.stages = resident.stages[: split.stages], resident.stages[split.stages :]
    tail = _detach_tail(resident, log) if split.for_code else None
    # The address of a block cannot follow it through bitcode and back.
    left = [] if split.for_code else view.symbols.having(FUNCTION | DEFINED | BLOCK_ADDRESS)
    for stage in stages:
        if left and stage.scope == "function":
            reason = "these functions take the address of a block"
            resident.spliced.append(log.run(resident.host, stage, left, whole=reason))
    python = any(stage.python for stage in stages)

    with log.span("partition", "split", grain=split.grain) as span:
        if left or (tail and not _STRUCTORS.isdisjoint(view.symbols.names)):
            view = ModuleView(module)  # Symbols have come or gone.
        symbols = view.symbols
        if split.for_code:
            layout = partition.for_code(symbols, split.grain)
        else:
            layout = partition.for_splicing(symbols, split.grain, left, all_data=python)
        resident.layout, resident.names = layout, symbols.names if python else symbols.stable_names
        # A Python pass on another shard could make GlobalsAA's facts false.
        wanted = {analysis for stage in stages for analysis in stage.needs}
        needs = tuple(sorted(wanted - {"globals-aa"} if python else wanted))
        values = {name: resident.host.values[name] for name, _ in stages[0].analyses}
        module.begin_split(
            split.for_code,
            resident.names,
            layout.exported,
            sorted(symbols.named_by_asm),
            carry_globals_aa="globals-aa" in needs,
        )
        span.details.update(shards=len(layout.shards), sent=(*needs, *values))
    work = ShardWork(
        replace(job.recipe, libraries=tuple(Source(x.name, b"") for x in job.recipe.libraries)),
        stages,
        needs,
        job.optimizer_target(resident.triple),
        job.code_target(view.outline) if split.for_code else None,
        view.outline.identifier,
        job.audit,
        resident.host.states,
        values,
    )
    return Fork(work, [shard.size for shard in layout.shards], tail)
