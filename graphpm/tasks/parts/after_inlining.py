"""Looks a region up in the cache once more, after the inliner.

A region imports many functions that the inliner then refuses. An edit to one of those changes the
region's IR, and not its code. So once the imports have been dropped, the IR is hashed again. If the
cache has that, it spares the later passes and code generation: three quarters of the work.
"""

from collections.abc import Callable
from dataclasses import replace

from graphpm.cache.keys import derive
from graphpm.llvm import _native
from graphpm.observe.log import Log, TaskResult
from graphpm.tasks.parts.join import Code
from graphpm.tasks.parts.work import PartWork
from graphpm.tasks.stages import drop_imports, run_stages


def is_allowed(work: PartWork) -> bool:
    """Whether the IR is all that the later passes go by. No pass of lld's own pipeline keeps
    anything from before the inliner."""
    return work.recipe.is_only_llds and any(step.drops_imports for step in work.steps)


def run(
    work: PartWork,
    module: _native.IRModule,
    log: Log,
    number: int,
    dwo: str,
    generate: Callable[[Log], TaskResult[Code, None]],
) -> TaskResult[Code, None]:
    """Takes the region through its steps, and then has it `generate` its code. That code
    would name the `dwo` file."""
    host = work.host(module, log, number)
    cut = next(n for n, step in enumerate(work.steps) if step.drops_imports)
    list(run_stages(host, work.steps[:cut], log, shard=number))
    drop_imports(module, log, shard=number)
    with log.span("tidy", "split", shard=number):
        _native.erase_unused_context(module)
        module.run_text("invalidate<globals-aa>")  # It alone would outlast the imports.

    def rest(log: Log) -> TaskResult[Code, None]:
        steps = [step._replace(drops_imports=False) for step in work.steps[cut:]]
        list(run_stages(host, steps, log, shard=number))
        return generate(log)

    log.warnings += module.take_warnings()
    # Those warnings would be stored as the later steps' own. And saved IR would show how far the
    # imports have advanced the numbers of debug info's atom groups, which an object file does not.
    if not work.cache or log.warnings or work.keep_ir:
        return rest(log)
    with log.span("digest", "cache", shard=number):
        key = "after inlining", derive(module.bitcode()), dwo
    name = log.module
    done = work.cached(Code, key, lambda: rest(Log(name)), name, number, "after_inlining")
    module.close()
    return replace(done, spans=[*log.spans, *done.spans])
