"""The tasks that run in the caller once there is code: the join, and the audit's comparison."""

import logging
import re
from collections.abc import Mapping, Sequence

from graphpm.llvm import _native
from graphpm.observe.log import Log, TaskResult
from graphpm.plan.goal import Failure
from graphpm.summary.symbols import ID_MARK
from graphpm.tasks.audit import code
from graphpm.tasks.context import TaskContext
from graphpm.tasks.parts.optimize import Code, ShardWork
from graphpm.tasks.whole import Output

_logger = logging.getLogger("graphpm")


def join(
    context: TaskContext,
    dead: Sequence[str],
    work: ShardWork,
    plan: "_native._JoinPlan",
    *codes: Code,
) -> TaskResult[Output | None]:
    log, renamed = Log(context.module), plan[0]
    with log.span("combine", "link"):
        if any(code.nodes for code in codes):  # Regions know their debug nodes by hashes.
            numbers: dict[int, int] = {}
            nodes = [[numbers.setdefault(n, len(numbers)) for n in code.nodes] for code in codes]
            plan = (*plan[:3], nodes)
        try:
            objects, checksums = [code.data for code in codes], [code.checksums for code in codes]
            data = _native.join_objects(objects, plan, dead, {*work.missing}, checksums)
            pieces = [(code.ir, code.exports) for code in codes]
            ir = _native.join_bitcode(pieces, renamed) if work.keep_ir else b""
        except _native.LLVMError as problem:
            return log.done(None, summary=Failure(str(problem)))
    dwo = {name: data for code in codes for name, data in code.dwo.items()}
    output = Output(work.optimizer_target.triple, data, dwo, ir, True, reusable=bool(work.cache))
    said = [text for code in codes for text in code.warnings]
    real_names = dict(renamed if said else ())
    warnings = [_with_real_names(text, real_names) for text in said]
    return TaskResult(output, log.spans, warnings, [])


def _with_real_names(text: str, renamed: Mapping[str, str]) -> str:
    plain = text.replace(_native.DIRECT_MARK, "")
    real = re.sub(r"[\w.$]*\w", lambda word: renamed.get(word[0], word[0]), plain)
    return re.sub(re.escape(ID_MARK) + r"\w{16}", "", real)


def compare(context: TaskContext, split: Output, unsplit: Output) -> TaskResult[None]:
    log = Log(context.module)
    with log.span("audit", "link") as span:
        found = code.compare(split.data, unsplit.data)
        span.details.update(vars(found))
    _logger.warning("%s", found.report())
    return log.done(None)


def cannot_compare(context: TaskContext, reason: str) -> TaskResult[None]:
    _logger.warning("--audit: the code is not compared with an unsplit build's, as %s", reason)
    return Log(context.module).done(None)
