"""The task that makes one object file of the parts' own. It runs in the caller."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from graphpm.llvm import _native
from graphpm.llvm.names import plain
from graphpm.observe.log import Log, TaskResult
from graphpm.observe.watcher import this_task
from graphpm.plan.scheduling.interface import Whole
from graphpm.summary.liveness import Uses
from graphpm.tasks.context import TaskContext
from graphpm.tasks.parts.stand_ins import with_real_lines
from graphpm.tasks.parts.work import PartWork
from graphpm.tasks.whole import NO_OUTPUT, Output


@dataclass(frozen=True)
class Code:
    """One part's object file. A shard that has turned out to be empty has none."""

    data: bytes = b""
    dwo: dict[str, bytes] = field(default_factory=dict)  # Split DWARF, by the files' names.
    ir: bytes = b""  # See `Job.keep_ir`.
    exports: Sequence[str] = ()  # What other parts refer to, which may be local.
    uses: Uses | None = None  # If the work `lists_uses`.
    lines: Sequence[int] = ()  # Of a region, for which it has stand-ins: see `stand_ins.py`.
    # The cache stores none of the rest.
    failure: Whole | None = None  # Why there is no code. The whole module might not fail.
    warnings: Sequence[str] = ()  # They wait for the join, which knows the symbols' real names.
    nodes: Sequence[int] = ()  # Of a region: see native/parts/debug_nodes.h.
    checksums: Sequence[str] = ()  # Like `lines`.
    renamed: Sequence[tuple[str, str]] = ()  # As in `JoinPlan`, of what only its region knows.

    @property
    def nbytes(self) -> int:
        return len(self.data)

    def to_plain(self) -> Any:
        stored = self.data, self.dwo, self.ir, self.exports, self.uses and vars(self.uses)
        return None if self.failure else (*stored, self.lines)

    @classmethod
    def from_plain(cls, plain: Any) -> Self:
        data, dwo, ir, exports, uses, lines = plain
        return cls(data, dwo, ir, exports, uses and Uses(**uses), lines)


@dataclass(frozen=True)
class JoinPlan:
    """What the join must know of the whole module. native/parts/roles.h explains each field."""

    renamed: list[tuple[str, str]]
    order: list[str]
    droppable: list[bool]
    nodes: list[list[int]]


def join(
    context: TaskContext,
    work: PartWork,
    plan: JoinPlan,
    codes: list[Code],
    dead: Sequence[str] | None,
) -> TaskResult[Output, Whole | None]:
    """`dead` are locals that were kept for other parts, and may go if no code uses them. With None,
    any that a part exports may."""
    log, codes = Log(context.module), [code for code in codes if code.data]
    if dead is None:
        dead = [name.removeprefix("\x01") for code in codes for name in code.exports]
    plan = replace(plan, renamed=[*plan.renamed, *(one for code in codes for one in code.renamed)])
    with log.span("combine", "link") as span:
        _native.release_free_memory()  # What the workers have freed is of no use to this thread.
        if any(code.nodes for code in codes):  # Regions know their debug nodes by hashes.
            numbers: dict[int, int] = {}
            nodes = [[numbers.setdefault(n, len(numbers)) for n in code.nodes] for code in codes]
            plan = replace(plan, nodes=nodes)
        try:
            objects = [code.data for code in codes]
            data = _native.join_objects(objects, plan, dead, {*work.missing}, codes)
            pieces = [(code.ir, code.exports) for code in codes]
            ir = _native.join_bitcode(pieces, plan.renamed) if work.keep_ir else b""
        except _native.LLVMError as problem:
            return log.replying(Whole(str(problem)), NO_OUTPUT)
        this_task.watcher.follower.joined(objects, data, plan.renamed, span)
    dwo = {name: data for code in codes for name, data in code.dwo.items()}
    output = Output(
        work.optimizer_target.triple, data, dwo, ir, was_split=True, reusable=bool(work.cache)
    )
    said = [with_real_lines(text, code.lines) for code in codes for text in code.warnings]
    real_names = dict(plan.renamed if said else ())
    return TaskResult(
        output, None, log.spans, [_with_real_names(text, real_names) for text in said], []
    )


def _with_real_names(text: str, renamed: Mapping[str, str]) -> str:
    in_parts = text.replace(_native.DIRECT_MARK, "")
    return plain(re.sub(r"[\w.$]*\w", lambda word: renamed.get(word[0], word[0]), in_parts))
