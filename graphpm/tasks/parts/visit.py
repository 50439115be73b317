"""The tasks that run Python on the parts of a link by regions: its passes, or an analysis's map.

A part is one of the link's inputs if none of LLVM's passes has run yet, and otherwise a region.
Python sees either as the merged module would be, and only the definitions that the part owns.

A part's key in the cache covers just the entries of program analyses that Python has read for it. A
note under the rest of the key says which those were. If none has changed, Python would do the same.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, NamedTuple, NoReturn, Protocol, Self, TypeVar

from graphpm import ir
from graphpm.cache.keys import derive
from graphpm.errors import Crash, Error, warn_once
from graphpm.llvm import _native
from graphpm.llvm.location import Symbol
from graphpm.observe.log import Log, TaskResult
from graphpm.pipeline.identity import digest, of_data
from graphpm.plan.parts.shown import Shown
from graphpm.plan.scheduling.interface import Whole
from graphpm.python_passes import records
from graphpm.python_passes.program import entries_of
from graphpm.serialization.envelope import Envelope
from graphpm.summary.edits import Edits, RegionGraph
from graphpm.tasks.context import TaskContext
from graphpm.tasks.load import merge
from graphpm.tasks.load.summaries import InputSummary, SummarizedInput, summary_of
from graphpm.tasks.parts.extract import View
from graphpm.tasks.parts.paused import Paused, Resumed
from graphpm.tasks.parts.work import PartWork
from graphpm.tasks.python.host import Host
from graphpm.tasks.stages import Portion, run_stages
from graphpm.tasks.whole import refusal_for

Edited = TypeVar("Edited", covariant=True)
Reads = Mapping[str, Sequence[Any] | None]  # By analysis: the keys, or None for all.


class Visit(NamedTuple):
    """What the strategy is told of one part."""

    values: bytes = b""  # Of a map.
    changed: Sequence[int] = ()  # The indices of the passes that have edited it.
    edits: Edits = Edits()
    symbols: Sequence[str] = ()  # Those of an edited input that need a resolution.
    graph: RegionGraph | None = None  # Of an edited region.
    failure: Whole | None = None


class Visitable(Protocol[Edited]):
    """What differs between an input and a region."""

    @property
    def number(self) -> int: ...
    def cache_key(self, work: PartWork) -> object: ...
    def open(self, work: PartWork, log: Log) -> tuple[_native.IRModule, _native.AsMerged]: ...
    def write(self, module: _native.IRModule) -> Any:
        """The edited part, as plain data for the cache."""

    def read(self, written: Any, visit: Visit) -> tuple[Edited, Visit]:
        """From that, the edited part for later tasks, and what to tell the strategy."""


class InputToVisit(NamedTuple):
    number: int
    envelope: Envelope
    summarized: SummarizedInput
    view: View
    shown: Shown

    def cache_key(self, work: PartWork) -> object:
        return self.summarized.tag, self.summarized.digest, self.view, self.shown

    def open(self, work: PartWork, log: Log) -> tuple[_native.IRModule, _native.AsMerged]:
        with log.span("read", "split", shard=self.number):
            module = _native.read_own(self.envelope.bitcode, work.identifier)
            work.recipe.configure(module)
            module.discard_value_names()
        if merge.check_input(module, work.recipe, log, shard=self.number):
            raise Error("an input has invalid debug info")
        return module, _native.AsMerged(module, self.shown, self.view.bitcode)

    def write(self, module: _native.IRModule) -> Any:
        bitcode = _native.write_like(module, self.envelope.bitcode)
        summary = summary_of(bitcode, self.summarized.tag).with_digests(self.summarized.tag)
        symbols = [] if summary.failure else _native.symbols_to_resolve(summary.skeleton)
        return bitcode, digest(bitcode), summary, symbols

    def read(self, written: Any, visit: Visit) -> tuple[tuple[Envelope, SummarizedInput], Visit]:
        bitcode, own, summary, symbols = written
        summarized = self.summarized._replace(
            size=len(bitcode), digest=own, summary=InputSummary.from_plain(summary)
        )
        return (replace(self.envelope, bitcode=bitcode), summarized), visit._replace(
            symbols=symbols
        )


class RegionToVisit(NamedTuple):
    number: int
    resumed: Resumed
    shown: Shown

    def cache_key(self, work: PartWork) -> object:
        return self.resumed.opener(work, self.number, "").cache_key(), self.shown

    def open(self, work: PartWork, log: Log) -> tuple[_native.IRModule, _native.AsMerged]:
        module = self.resumed.opener(work, self.number, log.module).open(log)
        return module, _native.AsMerged(module, self.shown, None)

    def write(self, module: _native.IRModule) -> Any:
        return Paused.of(module, self.resumed.paused.nodes).to_plain()

    def read(self, written: Any, visit: Visit) -> tuple[Paused, Visit]:
        paused = replace(Paused.from_plain(written), checksums=self.resumed.paused.checksums)
        return paused, visit._replace(graph=paused.graph)


@dataclass(frozen=True)
class _Outcome:
    visit: Visit
    written: Any = None  # If the part was edited.
    reads: Reads = field(default_factory=dict)

    def to_plain(self) -> Any:
        values, changed, edits, *_ = self.visit
        return None if self.visit.failure else (values, changed, edits, self.written)

    @classmethod
    def from_plain(cls, plain: Any) -> Self:
        values, changed, edits, written = plain
        return cls(Visit(values, changed, Edits(*edits)), written)


class _Results(Generic[Edited]):
    """Gathers those of a task's parts."""

    def __init__(self, name: str) -> None:
        self._log = Log(name)
        self._warnings: list[str] = []
        self._edited: list[Edited | None] = []
        self._visits: list[Visit | None] = []

    def add(self, part: Visitable[Edited], done: TaskResult[_Outcome, None] | None) -> None:
        edited, visit = None, done.value.visit if done else None
        if done:
            self._log.spans += done.spans
            self._log.records += done.records
            self._warnings += done.warnings
            if done.value.written:
                edited, visit = part.read(done.value.written, done.value.visit)
        self._edited.append(edited)
        self._visits.append(visit)

    def done(self) -> TaskResult[list[Edited | None], list[Visit | None]]:
        return TaskResult(
            self._edited, self._visits, self._log.spans, self._warnings, self._log.records
        )


class _Miss(Exception):
    pass


def _miss() -> NoReturn:
    raise _Miss


def look_up_visits(
    context: TaskContext, work: PartWork, parts: list[Visitable[Edited]]
) -> TaskResult[list[Edited | None], list[Visit | None]]:
    """Replies with None for each part that the cache does not have. It runs no Python of the
    user's, and so needs no worker process."""
    results = _Results[Edited](context.module)
    for part in parts:
        done = None
        if work.cache and not work.audit:
            reads = work.cache.read_note(given := derive(part.cache_key(work)))
            try:
                if reads is not None:
                    done = work.cached(
                        _Outcome, (given, _entries(work, reads)), _miss, context.module, part.number
                    )
            except _Miss:
                pass
        results.add(part, done if done and _is_plain(done.value) else None)
    return results.done()


def visit_parts(
    context: TaskContext, work: PartWork, parts: list[Visitable[Edited]], use_cache: bool
) -> TaskResult[list[Edited | None], list[Visit | None]]:
    results = _Results[Edited](context.module)
    for part in parts:
        done = _visit(work, part, Log(context.module))
        if work.cache and use_cache and not _is_plain(done.value):
            warn_once(
                f"'{work.maps}' is not cached, as reading its values back would run code; "
                f"return only numbers, text, symbols, and Python's own containers"
            )
        elif work.cache and use_cache:
            reads, given = done.value.reads, derive(part.cache_key(work))
            work.cache.write_note(given, reads)
            fresh = partial(replace, done)
            stored = work.cached(
                _Outcome, (given, _entries(work, reads)), fresh, context.module, part.number
            )
            done = replace(
                done, spans=list({id(s): s for s in (*done.spans, *stored.spans)}.values())
            )
        results.add(part, done)
    return results.done()


def _is_plain(outcome: _Outcome) -> bool:
    return not outcome.visit.values or records.is_plain(outcome.visit.values)


def _entries(work: PartWork, reads: Reads) -> list[object]:
    """What these keys lead to now."""
    found: list[object] = []
    for name, keys in sorted(reads.items()):
        if name not in work.results or keys is None:
            found.append(digest(work.results.get(name)))
            continue
        entries = entries_of(work.results[name])
        wanted = (key if isinstance(key, str) else Symbol(*key) for key in keys)
        found += name, keys, [_steady(entries.get(key)) for key in wanted]
    return found


def _steady(entry: bytes | None) -> object:
    """The pickle of a set has its members in an order that differs from process to process."""
    may_have_set = entry and (b"\x8f" in entry or b"\x91" in entry) and len(entry) > 20
    return of_data(records.unpack(entry)) if entry and may_have_set else entry


def _visit(work: PartWork, part: Visitable[Edited], log: Log) -> TaskResult[_Outcome, None]:
    try:
        module, shown = part.open(work, log)
    except Crash:
        raise
    except (Error, _native.LLVMError) as problem:  # The whole merge can tell whose fault it is.
        return log.done(_Outcome(Visit(failure=refusal_for(problem, log))))
    host, visit = work.host(module, log, part.number), Visit()
    try:
        visit = _run_python(work, host, shown, log, part.number)
    except Error:
        if not shown.unanswered():
            raise
    if lacked := shown.unanswered():
        return log.done(_Outcome(Visit(failure=Whole(f"Python has asked for {lacked}"))))
    written = None
    with log.span("write" if visit.changed else "free", "split", shard=part.number):
        if visit.changed:
            module.unload_pipeline()
            visit = visit._replace(edits=Edits(**shown.restore()))
            written = part.write(module)
        module.close()
    reads = {name: result._keys_read() for (name, _), result in host.looked_up.items()}
    return log.done(_Outcome(visit, written, reads), module)


def _run_python(
    work: PartWork, host: Host, shown: _native.AsMerged, log: Log, number: int
) -> Visit:
    if not work.maps:
        spans = run_stages(host, work.steps, log, Portion(only=shown.functions()), shard=number)
        return Visit(changed=[run.index for span in spans for run in span.passes if run.claims])

    def owned(module: ir.Module) -> Iterator[ir.Global]:
        functions, variables = module.functions, set(shown.variables())
        yield from (functions[place] for place in sorted(shown.functions()))
        yield from (one for one in module.variables if one.name in variables)

    with log.span(f"map {work.maps}", "analysis", shard=number):
        return Visit(host.map(work.recipe.catalog.analyses[work.maps], owned))
