"""The tasks that summarize a link's inputs, and merge the summaries in place of the IR."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

from graphpm.cache.keys import OF_SUMMARIES, reads_files
from graphpm.cache.lookup import Stale
from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.observe.log import Log, TaskResult
from graphpm.pipeline.identity import digest
from graphpm.plan.parts import imports
from graphpm.plan.scheduling.interface import Whole
from graphpm.serialization.envelope import Envelope
from graphpm.summary import flags, profile
from graphpm.summary.analyses import Anticipated
from graphpm.summary.program import Program, ProgramInput, SideTable, SideTables, keeping_names
from graphpm.summary.symbols import key_of
from graphpm.tasks.context import TaskContext
from graphpm.tasks.describe import outline_of, symbols_from
from graphpm.tasks.job import Job
from graphpm.tasks.load import merge, sharing
from graphpm.tasks.load.merged_skeletons import Edited, MergedSkeletons, Skeleton
from graphpm.tasks.whole import refusal_for


class InputSummary(NamedTuple):
    """All that a link by regions keeps of one input. It is plain data, as the cache stores it."""

    skeleton: bytes = b""  # See native/summary/skeleton.h.
    table: SideTable = SideTable()
    names: bytes = b""  # See native/compat/numbering.h.
    excerpt: bytes = b""  # See native/summary/excerpt.h.
    source: str = ""  # The name of its source file.
    features: Sequence[str] = ()  # This and the next three go into the program's `Outline`.
    attributes: Sequence[str] = ()
    debug_info: bool = False
    plain_dwarf: bool = True
    has_macros: bool = False
    includes_files: bool = False  # Its assembly does, so this rests on more than its bitcode.
    needs: sharing.Needs | None = None  # If it was compiled for ThinLTO.
    failure: str = ""  # Why it could not be summarized, if so.
    skeleton_digest: str = ""  # This and the next are empty if there is no cache.
    excerpt_digest: str = ""

    def with_digests(self, tag: int) -> Self:
        return self._replace(
            skeleton_digest=digest(self.skeleton, self.names, tag),
            excerpt_digest=digest(self.excerpt),
        )

    @classmethod
    def from_plain(cls, plain: Sequence[Any]) -> Self:
        raw = cls(*plain)
        return raw._replace(
            table=SideTable(*raw.table), needs=raw.needs and sharing.Needs(*raw.needs)
        )


class SummarizedInput(NamedTuple):
    name: str
    triple: str
    size: int
    digest: str  # Empty if there is no cache.
    summary: InputSummary
    tag: int  # See `LinkInputs.tags`.

    @property
    def nbytes(self) -> int:
        return len(self.summary.skeleton) + len(self.summary.excerpt)


class ToSummarize(NamedTuple):
    tag: int
    envelope: Envelope
    digest: str


def ids_of(sources: Sequence[str]) -> list[int]:
    """A number for each input that no edit changes, from the name of its source file. An object's
    name may be new in every build, and its source's folder in every checkout."""
    seen, ids = Counter[str](), []
    for name in (source.rpartition("/")[2] for source in sources):
        seen[name] += 1
        ids.append(key_of(f"{name} {seen[name]}") >> 1)
    return ids


def in_cache(job: Job, digests: Sequence[str], tags: Sequence[int]) -> frozenset[int]:
    """The inputs that need not be summarized again."""
    if not (cache := job.cache_for(OF_SUMMARIES)) or job.audit:
        return frozenset()
    names = (f"{own} {tag}" for own, tag in zip(digests, tags, strict=True))
    return frozenset(n for n, name in enumerate(names) if cache.has_note(name))


def summarize_input(
    context: TaskContext, job: Job, inputs: list[ToSummarize]
) -> TaskResult[list[SummarizedInput], None]:
    log, found, cache = Log(context.module), [], job.cache_for(OF_SUMMARIES)
    with log.span("summarize", "merge", modules=len(inputs)):
        for tag, envelope, own in inputs:
            stored = cache.read_note(f"{own} {tag}") if cache and not job.audit else None
            summary = (
                InputSummary.from_plain(stored) if stored else summary_of(envelope.bitcode, tag)
            )
            if own and not stored:
                summary = summary.with_digests(tag)
            # A failure may be a lack of memory.
            if cache and not (stored or summary.failure or summary.includes_files):
                cache.replace_note(f"{own} {tag}", summary, f"summary of {envelope.name}")
            about = envelope.name, envelope.triple, envelope.nbytes
            found.append(SummarizedInput(*about, own, summary, tag))
    return log.done(found)


def summary_of(bitcode: bytes, tag: int) -> InputSummary:
    try:
        made = _native.Skeleton(bitcode, tag)
        table = SideTable(**made.table)
        skeleton, excerpt = made.finish(bitcode, *imports.of_input(table))
        thin = _native.is_thin_bitcode(bitcode)
        needs = sharing.needs_of(_native.read_object_facts(skeleton, True)) if thin else None
    except _native.LLVMError as problem:  # If it is damaged, the whole merge says so.
        return InputSummary(failure=str(problem))
    outline = outline_of(made.outline)
    return InputSummary(
        skeleton,
        table,
        names=made.names,
        excerpt=excerpt,
        source=made.source,
        features=outline.features
        + ("a sample profile",) * made.is_sampled
        + ("a loadable partition",) * made.has_partitions
        + ("a call through a pointer that is const or pure",) * made.trusts_pointers,
        attributes=outline.attributes,
        debug_info=outline.debug_info,
        plain_dwarf=outline.plain_dwarf,
        has_macros=made.has_macros,
        includes_files=made.includes_files,
        needs=needs,
    )


def merge_summaries(
    context: TaskContext,
    job: Job,
    inputs: list[SummarizedInput],
    resolved: merge.Resolved,
    anticipated: Anticipated,
    edited: Edited | None = None,
) -> TaskResult[None, Program | Whole]:
    """Keeps the merged skeletons on its worker, and replies with what they say."""
    context.free(log := Log(context.module))
    if failed := next((one for one in inputs if one.summary.failure), None):
        return log.replying(
            Whole(f"{failed.name} has no summary, as {failed.summary.failure}"), None
        )
    skeletons = list(map(_skeleton_of, inputs))
    envelopes = [one.envelope for one in skeletons]
    sharing.require_one_object(envelopes, [one.summary.needs for one in inputs], resolved.linked_as)
    try:
        with log.span("merge", "merge", modules=len(inputs)) as span:
            merged = MergedSkeletons(job, skeletons, resolved, anticipated, edited)
            program = _program(merged, inputs, anticipated, thin=resolved.settings.thin)
            if job.recipe.python_passes:
                program = replace(
                    program,
                    forbidden_calls=tuple(merged.module.forbidden_calls(job.missing)),
                    kinds=_native.kinds_of_symbols(merged.module),
                    is_edited=bool(edited and edited.edits.marks),
                )
            span.details |= {} if merged.is_merged else {"reused": True}
    except Stale:
        raise
    except Error as problem:
        return log.replying(refusal_for(problem, log), None)
    context.keep(merged)
    log.warnings += merged.warnings
    return log.replying(program, None)


def _skeleton_of(one: SummarizedInput) -> Skeleton:
    bitcode, names = one.summary.skeleton, one.summary.names
    own = "" if one.summary.includes_files else one.summary.skeleton_digest
    return Skeleton(Envelope(one.name, one.triple, (), (), bitcode), one.tag, names, own)


def _program(
    merged: MergedSkeletons,
    inputs: Sequence[SummarizedInput],
    anticipated: Anticipated,
    *,
    thin: bool,
) -> Program:
    summaries, described = [one.summary for one in inputs], merged.described()
    side = SideTables([one.table for one in summaries], described.inputs, described.rows)
    symbols, ids = symbols_from(described.symbols, side), ids_of([one.source for one in summaries])
    kept, namesakes = keeping_names(symbols), symbols.assembly.namesakes
    outline = replace(
        merged.outline(),
        debug_info=any(one.debug_info for one in summaries),
        plain_dwarf=all(one.plain_dwarf for one in summaries),
        attributes=tuple(sorted({name for one in summaries for name in one.attributes})),
        features=tuple(sorted({name for one in summaries for name in one.features})),
        thin=thin,
        reads_files=reads_files(symbols),
    )
    listed = [
        ProgramInput(
            own,
            one.size,
            one.summary.has_macros,
            one.digest,
            one.summary.excerpt_digest,
            one.summary.source,
            len(one.summary.excerpt),
        )
        for own, one in zip(ids, inputs, strict=True)
    ]
    program = Program(
        outline,
        symbols,
        listed,
        described.inputs,
        described.static_names,
        merged.region_names(ids, symbols.digests, kept, namesakes),
        promotes_arguments=anticipated.promoted_arguments,
    )
    if outline.having(("ProfileSummary",)):
        program = replace(program, profile=_profile(merged, program, side.profiles()))
    if anticipated.parameter_ranges:
        program = replace(program, ranges=merged.parameter_ranges(_open_to_calls(program)))
    return program


def _open_to_calls(program: Program) -> list[int]:
    """The functions that assembly, a pass or the code generator may call, unknown to the stubs."""
    symbols, counts = program.merged, program.profile
    by_name = (*symbols.having(flags.LIBRARY_NAME), *symbols.having(flags.RUNTIME_NAME))
    return [
        *symbols.assembly.named,
        *by_name,
        *(counts.reached_from(counts.targets) if counts else ()),
    ]


def _profile(
    skeletons: MergedSkeletons, program: Program, functions: dict[int, profile.FunctionProfile]
) -> profile.Profile:
    merged, origins, statics = program.merged, program.origins, program.static_names
    aliases = {alias: chain[-1] for alias, chain in merged.function_aliases.items()}
    named = {
        (origins[s], statics[s]) if statics[s] else merged.names[s]: aliases.get(s, s)
        for s in (*merged.having(flags.FUNCTION | flags.DEFINED), *program.aliases.keys() & aliases)
    }
    hashes = sorted({key for own in functions.values() for key, _ in own.targets})
    return profile.resolve(
        functions,
        skeletons.count_thresholds(),
        lambda caller, name: named.get((origins[caller], name), named.get(name)),
        skeletons.functions_by_hash(hashes),
    )
