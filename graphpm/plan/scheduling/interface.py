"""What a schedule is given: a stage, and a summary of the module as it is by then."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from graphpm.summary.flags import DEFINED, FUNCTION
from graphpm.summary.module import ModuleSummary
from graphpm.summary.symbols import Symbols, key_of

if TYPE_CHECKING:
    from graphpm.plan.scheduling.units import Units


@dataclass(frozen=True)
class Stage:
    """Consecutive passes that graphpm knows it can run on shards, with one task for each shard."""

    scope: str
    """What the passes run on: `"cgscc"`, `"function"`, or `"codegen"` for code generation. Under
    `--merge regions` it is `"program"`: the whole pipeline, for which each group is a region."""
    passes: tuple[str, ...]
    """The names of the stage's passes, in order."""
    makes_code: bool
    """Whether the shards go on to become object files, and are not put back into the module."""
    has_python: bool
    """Whether any of the passes is written in Python."""
    cost: int
    """A rough weight of the passes. For comparison, writing a shard as bitcode and reading it back
    costs about 6."""
    can_defer: bool = False
    """Whether the schedule may answer `DEFER`."""


@dataclass(frozen=True)
class Function:
    """What a schedule knows of one function that the module defines."""

    name: str
    """The function's name, by which a schedule puts it in a group."""
    size: int
    """Its number of instructions."""
    calls: tuple[str, ...]
    """The names of the functions of the summary that it calls directly."""
    entry_count: int | None
    """How often a profile says that it was called, or `None` if there is no profile."""
    file: str | None = None
    """In a stage of scope `"program"`, the source file that it was compiled from."""


@dataclass(frozen=True)
class Unit:
    """Functions that must be in the same group, such as those of one SCC or one comdat."""

    functions: tuple[str, ...]
    """The names of its functions."""
    size: int
    """Its number of instructions."""
    needs: tuple[int, ...]
    """In a CGSCC stage, the earlier units that it calls or refers to, by their positions in
    `Summary.units`."""
    _name: str

    @property
    def key(self) -> int:
        """A hash that no edit elsewhere in the module changes. Groups that are cut by it stay the
        same across edits, so the cache can reuse them."""
        return key_of(self._name)


@dataclass(frozen=True)
class Whole:
    """A schedule's answer that a stage is to run on the whole module, and not on shards."""

    reason: str
    """Why the stage is not split. The trace and the report show it."""


DEFER = Whole("the stage is deferred")
"""A schedule's answer that a function stage is to run in the shards of the inliner's stage that
follows it, and so needs no shards of its own. It is allowed if the stage has `can_defer`.

The functions that `always-inline` touches still go through its passes at once.
"""


class Summary:
    """What a schedule knows of the module, as it is when the stage begins.

    `functions` and `units` are worked out only if you ask for them. They leave out the few
    functions that graphpm must place itself, such as those that the module's assembly describes.
    """

    def __init__(
        self,
        module: ModuleSummary,
        grain: int | None,
        units: Callable[[Symbols], "Units"],
        input_bytes: int = 0,
    ) -> None:
        self.triple: str = module.outline.triple
        """The module's target triple."""
        self.debug_info: bool = module.outline.debug_info
        """Whether the module has debug info."""
        self.input_bytes: int = input_bytes
        """In a link, the size of all the bitcode that has gone into the module. Otherwise zero."""
        self.grain: int | None = grain
        """The size of a shard that the user has asked for, in instructions, or `None`."""
        self._module, self._find_units = module, units
        self._default_cut: Callable[[], list[list[str]]] = list  # These two are of a program.
        self._file_of: Callable[[int], str | None] = lambda _: None

    @property
    def instructions(self) -> int:
        """The number of instructions in the module."""
        return self._module.instructions

    @cached_property
    def _units(self) -> "Units":
        return self._find_units(self._module.symbols)

    @property
    def _symbols(self) -> Symbols:
        return self._units.symbols

    @cached_property
    def units(self) -> list[Unit]:
        """The module's functions, in the units that no schedule may divide. They are in the
        module's order, but in a CGSCC stage callees come before their callers."""
        symbols, names = self._symbols, self._symbols.labels
        return [
            Unit(
                tuple(names[s] for s in members if symbols.flags[s] & FUNCTION),
                symbols.size(members),
                needs,
                symbols.stable_names[members[0]] if self._units.stable else names[members[0]],
            )
            for members, needs in zip(self._units.members, self._units.needs, strict=True)
        ]

    @cached_property
    def functions(self) -> dict[str, Function]:
        """The functions that the schedule must put in groups, by name."""
        symbols, names = self._symbols, self._symbols.labels
        offered = {s for members in self._units.members for s in members}
        return {
            names[s]: Function(
                names[s],
                symbols.sizes[s],
                tuple(names[callee] for callee in symbols.calls[s] if callee in offered),
                symbols.entry_counts.get(s),
                self._file_of(s),
            )
            for s in symbols.having(FUNCTION | DEFINED)
            if s in offered
        }


Answer = Iterable[Iterable[str]] | Whole | None
"""The type that a schedule returns: groups of function names, or else `Whole` or `None` to leave
the stage unsplit."""
Schedule = Callable[[Stage, Summary], Answer]


@dataclass(frozen=True)
class Shard:
    """What the functions that are given as `order=` and `place=` know of one shard."""

    module: str
    """The name of the module that it is part of."""
    scope: str
    """The scope of its first stage, or `"region"` for a region of a link."""
    number: int
    """Its number among the shards of the same split, counted from zero."""
    functions: tuple[str, ...]
    """The names of the functions that it owns."""
    size: int
    """Its number of instructions."""
    critical_path: int
    """The summed size of the longest chain of shards that starts with this one, where each waits
    for the one before. In a CGSCC stage, a shard also counts the functions that only it calls."""


Place = Callable[[Shard, list[str]], str | Iterable[str] | None]
"""Given the names of a cluster's workers, those that may take the shard."""
