"""The tasks that work on one shard: pure functions of an envelope, which any worker can run."""

from collections.abc import Callable, Sequence
from dataclasses import field, replace
from functools import partial
from typing import Any, Self

from graphpm.cache import misses
from graphpm.cache.lookup import Cache, Value
from graphpm.errors import Crash, Error
from graphpm.frozen import frozen
from graphpm.graph.stages import PipelineStage
from graphpm.llvm import _native
from graphpm.llvm.names import readable
from graphpm.llvm.target import Target
from graphpm.observe.log import ALL_PASSES, Log, TaskResult
from graphpm.observe.watcher import this_task
from graphpm.pipeline.recipe import Recipe
from graphpm.plan.goal import CodeSummary
from graphpm.serialization.envelope import Envelope
from graphpm.serialization.trace import PassRun
from graphpm.summary.liveness import Uses
from graphpm.tasks.context import TaskContext
from graphpm.tasks.describe import symbols_of
from graphpm.tasks.python.host import Host


@frozen
class ShardWork:
    recipe: Recipe
    stages: tuple[PipelineStage, ...]
    needs: tuple[str, ...]  # The module analyses to have cached.
    optimizer_target: Target
    code_target: Target | None  # None if the shard is to be spliced back.
    identifier: str  # The whole module's.
    audit: bool
    states: dict[str, bytes]  # These two are as in `Host`.
    values: dict[str, bytes]
    cache: Cache | None = None
    keep_ir: bool = False
    missing: tuple[str, ...] = ()  # Functions that must not be called, if the split is at stake.
    lowering: tuple[str, ...] = ()  # For a region: see `merge.left_by_thin_lto`.


@frozen
class Code:
    data: bytes
    uses: Uses | None  # Only if the shard's passes were to drop dead code.
    dwo: dict[str, bytes]  # These two are as in `Output`.
    ir: bytes
    exports: list[str]  # What other shards refer to, which may be local.
    failure: str = ""  # Why there is no code. The whole module might not fail.
    nodes: Sequence[int] = ()  # Of a region: see regions/debug_nodes.h.
    warnings: Sequence[str] = ()  # They wait for the join, which knows the symbols' real names.
    checksums: Sequence[str] = ()  # Of a region, and never cached: see dwarf/checksums.h.

    @property
    def nbytes(self) -> int:
        return len(self.data)

    def to_plain(self) -> Any:
        plain = (
            self.data,
            self.uses and vars(self.uses),
            self.dwo,
            self.ir,
            self.exports,
            "",
            self.nodes,
        )
        return None if self.failure else plain

    @classmethod
    def from_plain(cls, plain: Any) -> Self:
        data, uses, *rest = plain
        return cls(data, uses and Uses(**uses), *rest)


@frozen
class Optimized:
    envelope: Envelope
    runs: list[PassRun]  # From which the parent learns what was invalidated.
    sizes: dict[int, int] = field(default_factory=dict)  # These two: see Importer::end.
    inlined: dict[int, int] = field(default_factory=dict)
    released: frozenset[int] = frozenset()  # Callers that inlining has taken out of a giant SCC.

    @property
    def nbytes(self) -> int:
        return self.envelope.nbytes

    def to_plain(self) -> Any:
        runs = [vars(replace(r, seconds=0.0, growth=0, analysis_seconds={})) for r in self.runs]
        return self.envelope.pack(), runs, self.sizes, dict(self.inlined), sorted(self.released)

    @classmethod
    def from_plain(cls, plain: Any) -> Self:
        envelope, runs, sizes, inlined, released = plain
        runs = [PassRun(**run) for run in runs]
        return cls(Envelope.unpack(envelope), runs, sizes, inlined, frozenset(released))


def recall(
    kind: type[Value],
    work: ShardWork,
    number: int,
    shard: Envelope,
    compute: Callable[[], TaskResult[Value]],
    *also_given: object,
) -> TaskResult[Value]:
    """Calls `compute`, unless the cache has its result."""
    if not work.cache:
        return compute()
    given = (shard.name, shard.defined, shard.bitcode, *also_given)
    gate = this_task.watcher.gate
    return work.cache.recall(kind, given, compute, Log(shard.name), gate, shard=number)


def optimize(
    _: TaskContext, number: int, work: ShardWork, shard: Envelope
) -> TaskResult[Optimized]:
    def compute() -> TaskResult[Optimized]:
        module, log = open_shard(work, number, shard)
        module.pin(set())
        runs = run_stages(work, module, log, number)
        module.unpin()
        return log.done(Optimized(close_shard(shard, module, log, number), runs), module)

    return recall(Optimized, work, number, shard, compute)


def compile_(
    _: TaskContext, number: int, dead: set[str], work: ShardWork, shard: Envelope
) -> TaskResult[Code]:
    """Runs the passes, then code generation. `dead` are exports that no shard needs after all."""
    assert work.code_target
    target = work.code_target.for_shard(number)
    compute = partial(_compile, work, target, number, dead, shard)
    done = recall(Code, work, number, shard, compute, sorted(dead), target.dwo)
    if dead:
        names = ", ".join(map(readable, sorted(dead)[:3])) + ", and more" * (len(dead) > 3)
        done.spans[0].details["again"] = (
            f"it is compiled again without {names}, which no shard needs after all, and whose "
            f"references could fail the link"
        )
    code = replace(done.value, uses=None, warnings=done.warnings)
    summary = CodeSummary(number, done.value.uses, code.failure)
    return replace(done, value=code, warnings=[], summary=summary)


def _compile(
    work: ShardWork, target: Target, number: int, dead: set[str], envelope: Envelope
) -> TaskResult[Code]:
    module, log = open_shard(work, number, envelope, explain=not dead)
    module.pin({name for name in envelope.defined if name.removeprefix("\x01") in dead})
    run_stages(work, module, log, number)
    with log.span("seal", "split", shard=number):
        module.unpin()
        exports = module.seal(target.relocation == "pic")
        uses = None
        if any(stage.drops_dead_code for stage in work.stages):
            uses = Uses.of(symbols_of(module), envelope.defined, exports, _native.DIRECT_MARK)
    done = emit(work, target, module, log, number, exports, forbidden=work.missing or None)
    return replace(done, value=replace(done.value, uses=uses))


def emit(
    work: ShardWork,
    target: Target,
    module: _native.IRModule,
    log: Log,
    number: int,
    exports: list[str],
    forbidden: Sequence[str] | None,
) -> TaskResult[Code]:
    """For a sealed shard. It fails if it calls one of `forbidden`, or a `dontcall` function."""
    if work.recipe.verifies:
        with log.span("verify", "verify", shard=number):
            module.verify_output()
    ir = module.bitcode() if work.keep_ir else b""
    try:
        if calls := [] if forbidden is None else module.forbidden_calls(forbidden):
            raise Error(f"a call to '{calls[0]}' is left")
        code, dwo = log.emit(module, target, shard=number)
    except Crash:
        raise
    except Error as problem:
        failure = str(problem).removeprefix(f"{log.module}: ")
        return log.done(Code(b"", None, {}, b"", exports, failure))
    with log.span("free", "split", shard=number):
        module.close()
    return log.done(Code(code, None, {target.dwo: dwo} if dwo else {}, ir, exports), module)


def open_shard(
    work: ShardWork, number: int, shard: Envelope, phase: object = "", *, explain: bool = True
) -> tuple[_native.IRModule, Log]:
    log = Log(shard.name)
    with log.span("read", "split", shard=number):
        module = _native.read_own(shard.bitcode, work.identifier)
        work.recipe.configure(module)
    if work.cache and explain:
        kind = work.identifier, [stage.label for stage in work.stages], phase
        misses.explain(work.cache, module, {*shard.defined}, kind, log, number)
    return module, log


def close_shard(shard: Envelope, module: _native.IRModule, log: Log, number: int) -> Envelope:
    with log.span("write", "split", shard=number):
        written = replace(shard, bitcode=module.shard_bitcode())
        module.close()
    return written


def run_stages(
    work: ShardWork,
    module: _native.IRModule,
    log: Log,
    number: int,
    passes: tuple[int, int] = ALL_PASSES,
    only: set[int] | None = None,
) -> list[PassRun]:
    stages = [stage for stage in work.stages if stage.scope != "codegen"]
    if not stages:
        return []
    with log.span("build passes", "plan", shard=number):
        work.recipe.load(module, work.optimizer_target)
        asked = {a for s in stages if s.only_computes_carried for a in s.needs} - {*stages[0].needs}
        if needs := [analysis for analysis in work.needs if analysis not in asked]:
            module.run_text(",".join(f"require<{analysis}>" for analysis in needs))
    host = Host(work.recipe, module, audit=work.audit)
    host.states, host.values = work.states, work.values
    runs = []
    for stage in stages:
        if stage.scope == "cgscc" and any(one.refines for one in stage.facts):
            module.refine_context()
        runs += log.run(host, stage, only, passes, shard=number).passes
    return runs
