"""The task that takes a shard or a region through its stages, and makes an object file of it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

from graphpm.cache.lookup import Stale
from graphpm.errors import Crash, Error
from graphpm.llvm import _native
from graphpm.llvm.target import Target
from graphpm.observe.log import Log, TaskResult
from graphpm.plan.scheduling.interface import Whole
from graphpm.serialization.trace import Span
from graphpm.summary.liveness import Uses
from graphpm.tasks.context import TaskContext
from graphpm.tasks.parts import after_inlining, stand_ins
from graphpm.tasks.parts.join import Code
from graphpm.tasks.parts.work import PartWork
from graphpm.tasks.stages import generate_code
from graphpm.tasks.whole import refusal_for


class Opener(Protocol):
    """What differs between compiling a shard (shard.py) and a region (region.py)."""

    @property
    def is_region(self) -> bool:
        """A region may fail before code generation where the whole module would not."""

    @property
    def spans(self) -> Sequence[Span]:
        """Of what it has done before the cache was asked."""

    @property
    def nodes(
        self,
    ) -> Sequence[int]: ...  # These are as in `Code`, once it has a key or is open.
    @property
    def checksums(self) -> Sequence[str]: ...
    @property
    def lines(self) -> Sequence[int]: ...  # Empty if it is opened with its real lines.

    def cache_key(self) -> object:
        """Stands for all of the part that its object file depends on."""

    def open(self, log: Log) -> _native.IRModule:
        """The part as a module that is ready for passes."""

    def seal(self, module: _native.IRModule, pic: bool) -> tuple[list[str], Uses | None]:
        """Readies it for code generation. Returns the symbols that other parts may use."""


class PartSource(Protocol):
    def opener(self, work: PartWork, number: int, name: str) -> Opener: ...


class Compiled(NamedTuple):
    """What the strategy is told of a part."""

    uses: Uses | None  # If the work `lists_uses`.
    failure: Whole | None


def compile_(
    context: TaskContext, work: PartWork, number: int, source: PartSource, again: str = ""
) -> TaskResult[Code, Compiled]:
    """`again` tells the trace why the part is compiled a second time, if it is."""
    assert work.code_target
    target, name = work.code_target.for_shard(number), context.module
    part = source.opener(work, number, name)
    try:
        key = work.cache and (part.cache_key(), target.dwo)
        with stand_ins.reporting_real(part.lines):
            done = work.cached(
                Code, key, lambda: _compile(work, number, part, target, Log(name)), name, number
            )
    except Error as problem:
        if isinstance(problem, Crash | Stale) or not part.is_region:
            raise
        done = (log := Log(name)).done(Code(failure=refusal_for(problem, log)))
    spans = [*part.spans, *done.spans]
    if again:
        spans[0].details["again"] = again
    code = replace(
        done.value,
        uses=None,
        lines=part.lines or done.value.lines,
        warnings=done.warnings,
        nodes=part.nodes,
        checksums=part.checksums,
    )
    return TaskResult(code, Compiled(done.value.uses, code.failure), spans, [], done.records)


def _compile(
    work: PartWork, number: int, part: Opener, target: Target, log: Log
) -> TaskResult[Code, None]:
    module = part.open(log)
    finish = partial(_generate, work, number, part, target, module)
    if after_inlining.is_allowed(work):
        return after_inlining.run(work, module, log, number, target.dwo, finish)
    work.run(module, log, number)
    return finish(log)


def _generate(
    work: PartWork, number: int, part: Opener, target: Target, module: _native.IRModule, log: Log
) -> TaskResult[Code, None]:
    with log.span("seal", "split", shard=number):
        exports, uses = part.seal(module, target.relocation == "pic")
    if work.recipe.verifies:
        with log.span("verify", "verify", shard=number):
            module.verify_output()
    ir = module.bitcode() if work.keep_ir else b""
    is_late = part.is_region and not part.lines and stand_ins.are_allowed(work.recipe)
    lines = module.hide_lines(False) if is_late else []
    try:
        if work.forbidden is not None and (calls := module.forbidden_calls(work.forbidden)):
            raise Error(f"a call to '{calls[0]}' is left")
        with stand_ins.reporting_real(lines or part.lines):
            data, dwo = generate_code(module, target, log, shard=number)
    except Crash:
        raise
    except Error as problem:
        return log.done(Code(exports=exports, uses=uses, failure=refusal_for(problem, log)))
    with log.span("free", "split", shard=number):
        module.close()
    return log.done(Code(data, dwo, ir, exports, uses, lines), module)
