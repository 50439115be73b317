"""The merged skeletons of a link, and what the cache remembers of them.

To merge is the longest step of a link that only one core can do. But many edits leave every
skeleton as it was: a changed constant or condition, or a line that has moved. So the cache keeps
the answers that the merged skeletons have given, up to the regions' views, and a relink merges them
only when it asks something new. Sizes are not in skeletons, so the cut is still made afresh.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar, cast

from graphpm.cache.keys import OF_SUMMARIES, derive
from graphpm.llvm import _native
from graphpm.observe.log import Log
from graphpm.plan.parts.layout import Part, Roles
from graphpm.serialization.envelope import Envelope
from graphpm.serialization.packing import decode, encode
from graphpm.summary.analyses import Anticipated
from graphpm.summary.edits import Edits
from graphpm.summary.module import Outline
from graphpm.summary.program import Ranges
from graphpm.tasks.describe import outline_of
from graphpm.tasks.job import Job
from graphpm.tasks.load import merge

Answer = TypeVar("Answer")

_OF_SYMBOLS = """names flags refs calls ties sections arch units function_statics asm_texts
    inline_asm asm_operands module_asm""".split()


@dataclass(frozen=True)
class Edited:
    """What the merge must know of inputs that Python passes have edited."""

    edits: Edits
    statics: dict[tuple[int, str], str]  # Their names in the first merge, by input and name there.


class Skeleton(NamedTuple):
    envelope: Envelope
    tag: int  # What marks its definitions.
    names: bytes  # See native/compat/numbering.h.
    digest: str  # Of the bitcode and those names. Empty if no key could stand for it.


class Described(NamedTuple):
    """native/summary/program.h explains these. The side tables have the rest of `symbols`."""

    symbols: _native.SymbolTable
    inputs: list[int]
    rows: list[int]
    static_names: list[str]


class MergedSkeletons:
    """Stays on one worker from the merge until the last view is cut."""

    def __init__(
        self,
        job: Job,
        skeletons: Sequence[Skeleton],
        resolved: merge.Resolved,
        anticipated: Anticipated,
        edited: Edited | None,
    ) -> None:
        self._log = Log(merge.NAME)
        self._job, self._skeletons, self._resolved = job, skeletons, resolved
        self._anticipated, self._edited = anticipated, edited
        has_key = not job.recipe.python_passes and all(one.digest for one in skeletons)
        self._cache = job.cache_for(OF_SUMMARIES) if has_key else None
        self._remembered: Mapping[str, bytes] = {}
        self._answers: dict[str, bytes] = {}
        self._spared: list[Callable[[], object]] = []  # The work for answers before the views.
        self._of_roles = ""
        if self._cache:
            digests = [one.digest for one in skeletons]
            self._key = derive(digests, resolved, anticipated, job.recipe.library_options)
            self._remembered = self._cache.read_note(self._key) or {}

    @property
    def is_merged(self) -> bool:
        return "_merged" in vars(self)

    @property
    def warnings(self) -> list[str]:
        return self._log.warnings

    @property
    def module(self) -> _native.IRModule:
        """Whoever asks for this makes the merge happen."""
        return self._merged[0]

    def described(self) -> Described:
        def plain() -> tuple[Any, ...]:
            found = self._merged[1]
            symbols = {name: getattr(found.symbols, name) for name in _OF_SYMBOLS}
            return symbols, found.inputs, found.rows, found.static_names

        symbols, *rest = self._answer(plain, "described")
        return Described(cast(_native.SymbolTable, SimpleNamespace(**symbols)), *rest)

    def outline(self) -> Outline:
        return Outline(*self._answer(lambda: astuple(outline_of(self.module.outline())), "outline"))

    def region_names(
        self, ids: list[int], digests: list[int], kept: list[int], namesakes: Sequence[int]
    ) -> list[str]:
        given = ids, digests, kept, namesakes
        return self._answer(lambda: _native.region_names(self.module, *given), "names", *given)

    def parameter_ranges(self, open_to_calls: list[int]) -> dict[int, Ranges]:
        return self._answer(
            lambda: _native.parameter_ranges(self.module, open_to_calls), "ranges", open_to_calls
        )

    def count_thresholds(self) -> tuple[int, int]:
        hot, cold = self._answer(lambda: _native.count_thresholds(self.module), "thresholds")
        return hot, cold

    def functions_by_hash(self, hashes: list[int]) -> dict[int, int]:
        return self._answer(lambda: _native.functions_by_hash(self.module, hashes), "hash", hashes)

    def begin_views(self, roles: Roles, findings: dict[int, int], for_python: bool) -> None:
        """After this, only views and the plan for the join may be asked for."""
        self._roles = roles, findings, for_python
        self._of_roles = derive(roles, sorted(findings.items()), for_python) if self._cache else ""

    def view(self, region: Part) -> bytes:
        shown = replace(region, size=0)
        return self._answer(lambda: self._views.extract(shown), "view", self._of_roles, shown)

    def join_plan(self) -> dict[str, Any]:
        return self._answer(lambda: self._views.join_plan(), "join", self._of_roles)

    def close(self) -> None:
        if self.is_merged:
            if self._cache and not self.warnings:  # The next link must give those too.
                self._cache.write_note(self._key, self._answers)
            self.module.close()

    def _answer(self, work_out: Callable[[], Answer], *question: object) -> Answer:
        """`question` has all that the answer depends on, apart from the merged skeletons."""
        if not self._cache:
            return work_out()
        known = self._remembered.get(asked := derive(question))
        if known and not self._cache.audit:
            self._answers[asked] = known
            self._spared += [] if self._of_roles else [work_out]
            return cast(Answer, decode(known))
        while self._spared:  # It leaves traces in the context, such as new kinds of metadata.
            self._spared.pop(0)()
        self._answers[asked] = encode(answer := work_out())
        if known not in (None, self._answers[asked]):
            raise self._cache.stale_note(self._key, "merge of the summaries")
        return answer

    @cached_property
    def _merged(self) -> tuple[_native.IRModule, _native.Program]:
        skeletons, edited = self._skeletons, self._edited
        envelopes = [one.envelope for one in skeletons]
        module = merge.linked(self._job.recipe, envelopes, self._resolved, self._log)
        _native.place_origins(module, [one.tag for one in skeletons])
        if edited:
            _native.restore_static_names(module, edited.statics)
        else:
            _native.number_statics(module, [one.names for one in skeletons])
        edits = edited.edits if edited else Edits()
        return module, _native.describe_program(module, self._anticipated, edits)

    @cached_property
    def _views(self) -> _native.Views:
        return _native.Views(self.module, *self._roles)
