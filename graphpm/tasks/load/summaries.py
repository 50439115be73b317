"""The tasks that summarize a link's inputs, and merge the summaries in place of the IR."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from graphpm.cache.keys import OF_SUMMARIES, reads_files
from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.observe.log import Log, TaskResult
from graphpm.pipeline.identity import digest
from graphpm.plan.parts import imports
from graphpm.plan.scheduling.interface import Whole
from graphpm.serialization.envelope import Envelope
from graphpm.summary import flags, profile
from graphpm.summary.analyses import Anticipated
from graphpm.summary.edits import Edits
from graphpm.summary.program import Program, ProgramInput, SideTable, SideTables, keeping_names
from graphpm.summary.symbols import key_of
from graphpm.tasks.context import TaskContext
from graphpm.tasks.describe import outline_of, symbols_from
from graphpm.tasks.job import Job
from graphpm.tasks.load import merge, sharing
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
    needs: sharing.Needs | None = None  # If it was compiled for ThinLTO.
    failure: str = ""  # Why it could not be summarized, if so.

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
    digest: str  # This and the next are empty if there is no cache.
    excerpt_digest: str
    summary: InputSummary
    tag: int  # See `tags_of`.

    @property
    def nbytes(self) -> int:
        return len(self.summary.skeleton) + len(self.summary.excerpt)


class ToSummarize(NamedTuple):
    tag: int
    envelope: Envelope
    digest: str


@dataclass(frozen=True)
class Edited:
    """What the merge must know of inputs that Python passes have edited."""

    edits: Edits
    statics: dict[tuple[int, str], str]  # Their names in the first merge, by input and name there.


@dataclass
class MergedSummaries:
    """What a worker keeps from the merge of the summaries until the last view is cut."""

    module: _native.IRModule
    views: _native.Views | None = None


def tags_of(digests: Sequence[str]) -> list[int]:
    """What marks each input's definitions in its skeleton. With a cache, a tag does not depend on
    the input's place in the link, so neither does its summary."""
    seen, tags = Counter[str](), []
    for place, own in enumerate(digests):
        seen[own] += 1  # One file may be given twice.
        tags.append(key_of(f"{own} {seen[own]}") >> 1 if own else place)
    return tags


def in_cache(job: Job, digests: Sequence[str]) -> frozenset[int]:
    """The inputs that need not be summarized again."""
    if not (cache := job.cache_for(OF_SUMMARIES)) or job.audit:
        return frozenset()
    names = (f"{own} {tag}" for own, tag in zip(digests, tags_of(digests), strict=True))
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
            if cache and not stored and not summary.failure:  # That may be a lack of memory.
                cache.replace_note(f"{own} {tag}", summary, f"summary of {envelope.name}")
            about = envelope.name, envelope.triple, len(envelope.bitcode)
            found.append(
                SummarizedInput(*about, own, own and digest(summary.excerpt), summary, tag)
            )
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
    skeletons = [Envelope(one.name, one.triple, (), (), one.summary.skeleton) for one in inputs]
    sharing.require_one_object(skeletons, [one.summary.needs for one in inputs], resolved.linked_as)
    try:
        module = merge.linked(job.recipe, skeletons, resolved, log)
        with log.span("describe", "merge"):
            program = _program(module, inputs, anticipated, edited, thin=resolved.settings.thin)
            if job.recipe.python_passes:
                program = replace(
                    program,
                    forbidden_calls=tuple(module.forbidden_calls(job.missing)),
                    kinds=_native.kinds_of_symbols(module),
                )
    except Error as problem:
        return log.replying(refusal_for(problem, log), None)
    context.keep(MergedSummaries(module))
    return log.replying(program, None)


def _program(
    module: _native.IRModule,
    inputs: Sequence[SummarizedInput],
    anticipated: Anticipated,
    edited: Edited | None,
    *,
    thin: bool,
) -> Program:
    summaries = [one.summary for one in inputs]
    _native.place_origins(module, [one.tag for one in inputs])
    if edited:
        _native.restore_static_names(module, edited.statics)
    else:
        _native.number_statics(module, [one.names for one in summaries])
    described = _native.describe_program(module, anticipated, edited.edits if edited else Edits())
    origins = described.inputs
    side = SideTables([one.table for one in summaries], origins, described.rows)
    symbols = symbols_from(described.symbols, side)
    seen, ids = Counter[str](), []
    # An object's name may be new in every build, and its source's folder in every checkout.
    for name in (one.source.rpartition("/")[2] for one in summaries):
        seen[name] += 1
        ids.append(key_of(f"{name} {seen[name]}") >> 1)
    kept, namesakes = keeping_names(symbols), symbols.assembly.namesakes
    names = _native.region_names(module, ids, symbols.digests, kept, namesakes)
    outline = replace(
        outline_of(module.outline()),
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
            one.excerpt_digest,
            one.summary.source,
            len(one.summary.excerpt),
        )
        for own, one in zip(ids, inputs, strict=True)
    ]
    is_edited = bool(edited and edited.edits.marks)
    program = Program(
        outline,
        symbols,
        listed,
        origins,
        described.static_names,
        names,
        is_edited=is_edited,
        promotes_arguments=anticipated.promoted_arguments,
    )
    if outline.having(("ProfileSummary",)):
        program = replace(program, profile=_profile(module, program, side.profiles()))
    if anticipated.parameter_ranges:
        program = replace(program, ranges=_native.parameter_ranges(module, _open_to_calls(program)))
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
    module: _native.IRModule, program: Program, functions: dict[int, profile.FunctionProfile]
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
        _native.count_thresholds(module),
        lambda caller, name: named.get((origins[caller], name), named.get(name)),
        _native.functions_by_hash(module, hashes),
    )
