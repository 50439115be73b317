"""The tasks that summarize a link's inputs, and merge the summaries in place of the IR.

An input's summary is its skeleton, which regions/skeleton.h describes, with a few more facts.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from graphpm.cache.lookup import reads_files
from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.observe.log import Log, TaskResult
from graphpm.passes import facts
from graphpm.passes.tree import leaves
from graphpm.pipeline.expansion import expand
from graphpm.pipeline.identity import digest
from graphpm.plan.goal import Failure
from graphpm.plan.parts import imports
from graphpm.serialization.envelope import Envelope
from graphpm.summary.module import Outline
from graphpm.summary.program import InputSummary, Program, keeping_names
from graphpm.summary.symbols import key_of
from graphpm.tasks.context import TaskContext
from graphpm.tasks.describe import outline_of, symbols_from
from graphpm.tasks.job import Job
from graphpm.tasks.load import merge, sharing
from graphpm.tasks.load.merge import MergeSettings, Resolutions
from graphpm.tasks.views import MergedSummaries


class Summary(NamedTuple):
    """Of one input. It is plain data, as the cache keeps it."""

    skeleton: bytes
    names: bytes  # See compat/numbering.h.
    excerpt: bytes  # See regions/excerpt.h.
    source: str
    features: Sequence[str]  # These four are as in `Outline`.
    attributes: Sequence[str]
    debug_info: bool
    plain_dwarf: bool
    has_macros: bool
    needs: Sequence[Any]  # The fields of `sharing.Needs`, if it was compiled for ThinLTO.
    obstacle: str = ""  # Why there is no summary.


class Summarized(NamedTuple):
    name: str
    triple: str
    size: int
    digest: str  # This and the next are empty if there is no cache.
    excerpt_digest: str
    summary: Summary

    @property
    def nbytes(self) -> int:
        return len(self.summary.skeleton) + len(self.summary.excerpt)


def in_cache(job: Job, digests: Sequence[str]) -> frozenset[int]:
    """The inputs that need not be summarized again."""
    if not job.cache_keys or job.audit:
        return frozenset()
    cache = job.cache_keys.for_inputs()
    return frozenset(n for n, own in enumerate(digests) if cache.has_note(f"{own} {n}"))


def summarize(
    context: TaskContext,
    numbers: Sequence[int],
    digests: Sequence[str],
    job: Job,
    *inputs: Envelope,
) -> TaskResult[list[Summarized]]:
    log, found = Log(context.module), []
    cache = job.cache_keys.for_inputs() if job.cache_keys else None
    with log.span("summarize", "merge", modules=len(inputs)):
        for number, envelope, own in zip(numbers, inputs, digests, strict=True):
            stored = cache.read_note(f"{own} {number}") if cache and not job.audit else None
            summary = Summary(*stored) if stored else _summary_of(envelope, number)
            if cache and not stored and not summary.obstacle:  # That may be a lack of memory.
                cache.replace_note(f"{own} {number}", summary, f"summary of {envelope.name}")
            about = envelope.name, envelope.triple, len(envelope.bitcode)
            found.append(Summarized(*about, own, own and digest(summary.excerpt), summary))
    return log.done(found)


def _summary_of(envelope: Envelope, number: int) -> Summary:
    try:
        made = _native.make_skeleton(envelope.bitcode, number, *imports.LARGEST)
        thin = _native.is_thin_bitcode(envelope.bitcode)
        needs = sharing.needs_of(_native.read_object_facts(made.bitcode, True)) if thin else ()
    except _native.LLVMError as problem:  # If it is damaged, the whole merge says so.
        return Summary(b"", b"", b"", "", (), (), False, True, False, (), str(problem))
    outline = outline_of(made.outline)
    about = outline.features, outline.attributes, outline.debug_info, outline.plain_dwarf
    rest = made.source, *about, made.has_macros, needs
    return Summary(made.bitcode, made.names, made.excerpt, *rest)


def merge_summaries(
    context: TaskContext,
    resolutions: Sequence[Resolutions],
    how: MergeSettings,
    linked_as: str,
    job: Job,
    *batches: Sequence[Summarized],
) -> TaskResult[None]:
    """Its summary is the `Program`."""
    log, inputs = Log(context.module), [one for batch in batches for one in batch]
    if obstacle := _obstacle(inputs):
        return log.done(None, summary=Failure(obstacle))
    skeletons = [Envelope(one.name, one.triple, (), (), one.summary.skeleton) for one in inputs]
    needs = [sharing.Needs(*one.summary.needs) if one.summary.needs else None for one in inputs]
    sharing.require_one_object(skeletons, needs, linked_as)
    try:
        module = merge.linked(job.recipe, skeletons, resolutions, how, log)
        with log.span("describe", "merge"):
            program = _program(job, module, inputs, how)
    except Error as problem:
        return log.done(None, summary=Failure(str(problem).removeprefix(f"{log.module}: ")))
    context.keep(MergedSummaries(module, program.names))
    return log.done(None, summary=program)


def anticipated(job: Job, triple: str) -> tuple[bool, bool, bool]:
    """What the pipeline does that the summaries can do for it: `Anticipated` in program.h."""
    passes = {leaf.item.name for leaf in leaves(expand(job.recipe, job.optimizer_target(triple)))}
    return (
        not passes.isdisjoint(facts.DROP_DEAD_CODE),
        not passes.isdisjoint(facts.OPTIMIZE_GLOBALS),
        not passes.isdisjoint(facts.INFER_ATTRIBUTES),
    )


def _obstacle(inputs: Sequence[Summarized]) -> str:
    for one in inputs:
        if one.summary.obstacle:
            return f"{one.name} has no summary, as {one.summary.obstacle}"
    return ""


def _program(
    job: Job, module: _native.IRModule, inputs: Sequence[Summarized], how: MergeSettings
) -> Program:
    _native.number_statics(module, [one.summary.names for one in inputs])
    described = _native.describe_program(module, anticipated(job, inputs[0].triple))
    symbols, origins, own_names = (
        symbols_from(described.symbols),
        described.inputs,
        described.input_names,
    )
    seen, ids = Counter[str](), []
    for one in inputs:  # An object's name may be new in every build, and its source's is not.
        seen[one.summary.source] += 1
        ids.append(key_of(f"{one.summary.source} {seen[one.summary.source]}") >> 1)
    names = _native.region_names(module, ids, keeping_names(symbols), symbols.assembly.namesakes)
    summaries = [one.summary for one in inputs]
    outline: Outline = replace(
        outline_of(module.outline()),
        debug_info=any(one.debug_info for one in summaries),
        plain_dwarf=all(one.plain_dwarf for one in summaries),
        attributes=tuple(sorted({name for one in summaries for name in one.attributes})),
        features=tuple(sorted({name for one in summaries for name in one.features})),
        thin=how.thin,
        reads_files=reads_files(symbols),
    )
    return Program(
        outline,
        symbols,
        [
            InputSummary(own, one.digest, one.size, one.summary.has_macros, one.excerpt_digest)
            for own, one in zip(ids, inputs, strict=True)
        ],
        origins,
        own_names,
        names,
    )
