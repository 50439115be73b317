"""The task that takes one region from the inputs to an object file.

The cache has two keys for it. The first is made of the region's plan and its inputs' digests, and
needs no reading of IR. If an input has changed, the region is put together, and its own bitcode is
the key. So it is compiled again only if the edit is in something that it has. The checksums of
source files are no part of that key, nor of the cached object: see dwarf/checksums.h.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from graphpm.cache import misses
from graphpm.cache.lookup import Stale
from graphpm.errors import Crash, Error
from graphpm.graph.stages import CODEGEN, derive_stages
from graphpm.llvm import _native
from graphpm.observe.log import Log, TaskResult
from graphpm.observe.watcher import this_task
from graphpm.pipeline.identity import digest
from graphpm.plan.goal import CodeSummary
from graphpm.plan.parts.region_inputs import Region, Sources
from graphpm.serialization.packing import encode
from graphpm.summary.module import Outline
from graphpm.tasks import whole
from graphpm.tasks.context import TaskContext
from graphpm.tasks.job import Job
from graphpm.tasks.load import merge
from graphpm.tasks.parts import optimize
from graphpm.tasks.parts.optimize import Code, ShardWork
from graphpm.tasks.python.host import Host

_Assembled = tuple[_native.IRModule, list[int], list[str]]


def prepare(
    context: TaskContext, outline: Outline, details: Mapping[str, object], job: Job
) -> TaskResult[ShardWork]:
    """Works out what all the regions share."""
    log = Log(context.module)
    with log.span("partition", "split", **details):
        stages = (*derive_stages(job.graph(outline.triple)), CODEGEN)
        targets = job.optimizer_target(outline.triple), job.code_target(outline)
        lowering = merge.left_by_thin_lto(job.recipe, outline.features) if outline.thin else []
        work = ShardWork(job.recipe, stages, (), *targets, "ld-temp.o", job.audit, {}, {})
        work = replace(work, keep_ir=job.keep_ir, missing=job.missing, lowering=tuple(lowering))
        if job.cache_keys and not outline.reads_files:
            settings = "regions", targets, work.keep_ir, lowering
            work = replace(work, cache=job.cache_keys.for_shards(stages, settings))
    return log.done(work)


def compile_(
    context: TaskContext,
    number: int,
    region: Region,
    sources: Sources,
    work: ShardWork,
    *given: Any,
) -> TaskResult[Code]:
    log, bitcode = Log(context.module), sources.read(given)
    assembled = cache(lambda: assemble(work, region, bitcode, log, number))
    try:
        if work.cache:
            done = _recalled(work, region, bitcode[0], assembled, log, number)
        else:
            done = _compile(work, region, assembled(), number, context.module)
    except (Crash, Stale):
        raise
    except Error as problem:
        failure = str(problem).removeprefix(f"{context.module}: ")
        done = Log(context.module).done(Code(b"", None, {}, b"", [], failure))
    code = replace(done.value, warnings=done.warnings)
    summary = CodeSummary(number, None, code.failure)
    return replace(done, value=code, spans=[*log.spans, *done.spans], warnings=[], summary=summary)


def assemble(
    work: ShardWork, region: Region, bitcode: Sequence[bytes], log: Log, number: int
) -> _Assembled:
    view, *inputs = bitcode
    plan = view, region.preamble, inputs, region.inputs, region.aliases, region.in_order
    with log.span("assemble", "merge", shard=number, modules=len(inputs)):
        try:
            module, nodes = _native.assemble_region(*plan, work.recipe.library_options)
        except _native.LLVMError as problem:  # The whole merge can tell which input is at fault.
            raise Error(str(problem)) from None
        # The join restores them in the object, but not in the IR for --save-temps.
        return module, nodes, module.hide_checksums() if work.cache and not work.keep_ir else []


def _recalled(
    work: ShardWork,
    region: Region,
    view: bytes,
    assembled: Callable[[], _Assembled],
    log: Log,
    number: int,
) -> TaskResult[Code]:
    assert work.cache
    with log.span("look up", "cache", shard=number):
        planned = digest(view, encode([*vars(region).values()]))
        known = None if work.audit else work.cache.read_note(planned)
    if not known:
        module, nodes, checksums = assembled()
        with log.span("digest", "cache", shard=number):
            known = digest(module.bitcode(), encode(nodes)), checksums
            work.cache.replace_note(planned, known, f"key for region {number}")
    key, checksums = known

    def compute() -> TaskResult[Code]:
        return _compile(work, region, assembled(), number, log.module)

    gate = this_task.watcher.gate
    done = work.cache.recall(Code, [key], compute, Log(log.module), gate, shard=number)
    return replace(done, value=replace(done.value, checksums=checksums))


def _compile(
    work: ShardWork, region: Region, assembled: _Assembled, number: int, name: str
) -> TaskResult[Code]:
    assert work.code_target
    (module, nodes, _), log = assembled, Log(name)
    if work.cache:
        misses.explain(work.cache, module, {*region.owned}, "region", log, number)
    if merge.check_input(module, work.recipe, log, shard=number):
        raise Error("an input has invalid debug info")  # The whole merge drops only that input's.
    merge.lower(module, work.recipe, work.optimizer_target, work.lowering, log)
    with log.span("build passes", "plan", shard=number):
        work.recipe.load(module, work.optimizer_target)
    this_task.watcher.printer.start(module)
    host = Host(work.recipe, module)
    stages = work.stages[:-1]
    past_inlining = max((n + 1 for n, stage in enumerate(stages) if stage.inlines), default=0)
    for position, stage in enumerate(stages):
        if position and position == past_inlining:
            # LLVM would take those that it has not inlined through all the other passes first.
            with log.span("drop imports", "split", shard=number):
                _native.drop_imported_functions(module)
        whole.refresh(module, stage, log)
        log.run(host, stage, shard=number)
    with log.span("seal", "split", shard=number):
        module.unload_pipeline()
        exports = _native.seal_region(module, work.code_target.relocation == "pic")
    done = optimize.emit(work, work.code_target, module, log, number, exports, forbidden=())
    return replace(done, value=replace(done.value, nodes=nodes))
