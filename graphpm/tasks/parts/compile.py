"""The task that takes a shard or a region through its stages, and makes an object file of it."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from graphpm.errors import Crash, Error
from graphpm.llvm import _native
from graphpm.llvm.target import Target
from graphpm.observe.log import Log, TaskResult
from graphpm.plan.scheduling.interface import Whole
from graphpm.summary.liveness import Uses
from graphpm.tasks.context import TaskContext
from graphpm.tasks.parts import after_inlining, stand_ins
from graphpm.tasks.parts.join import Code
from graphpm.tasks.parts.opener import Opener, PartSource, attempt
from graphpm.tasks.parts.work import PartWork
from graphpm.tasks.stages import generate_code
from graphpm.tasks.whole import refusal_for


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
    compute = partial(_compile, work, number, part, target)
    done = attempt(Code, compute, work, number, part, name, also=target.dwo)
    made = Code(failure=done.value) if isinstance(done.value, Whole) else done.value
    if again:
        done.spans[0].details["again"] = again
    code = replace(
        made,
        uses=None,
        lines=part.lines or made.lines,
        warnings=done.warnings,
        nodes=part.nodes,
        checksums=part.checksums,
    )
    return TaskResult(code, Compiled(made.uses, code.failure), done.spans, [], done.records)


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
