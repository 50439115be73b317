"""What a schedule is given: a stage, and a summary of the module as it is by then."""

import hashlib
from collections.abc import Callable, Iterable
from functools import cached_property

from graphpm.frozen import frozen
from graphpm.plan.flags import DEFINED, FUNCTION
from graphpm.plan.module import ModuleSummary
from graphpm.plan.symbols import Symbols
from graphpm.plan.units import Units


@frozen
class Stage:
    """Passes that graphpm knows it can run on shards, all in one task for each."""

    scope: str
    """One of "cgscc", "function" and "codegen"."""
    passes: tuple[str, ...]
    makes_code: bool
    """The shards go on to become object files, and are not spliced back."""
    has_python: bool
    cost: int
    """Of its passes, roughly. A trip through bitcode and back costs about 6."""


@frozen
class Function:
    name: str
    size: int
    """In instructions."""
    calls: tuple[str, ...]
    """The definitions that it calls directly."""
    entry_count: int | None
    """From a profile."""


@frozen
class Unit:
    """Functions that must share a group: an SCC, say, or a comdat."""

    functions: tuple[str, ...]
    size: int
    needs: tuple[int, ...]
    """In a CGSCC stage, the earlier units that it calls or refers to."""
    _name: str

    @property
    def key(self) -> int:
        """A hash that no edit elsewhere in the module changes."""
        return key_of(self._name)


def key_of(stable_name: str) -> int:
    name = stable_name.encode(errors="surrogateescape")
    return int.from_bytes(hashlib.blake2b(name, digest_size=8).digest())


@frozen
class Whole:
    """A schedule's answer that a stage is not to be split. The trace gives the reason."""

    reason: str


class Summary:
    """`functions` and `units` are worked out only if they are asked for. They leave out the few
    functions that graphpm must place itself, such as those that the module's assembly describes."""

    def __init__(
        self, module: ModuleSummary, grain: int | None, units: Callable[[Symbols], Units]
    ) -> None:
        self.triple = module.outline.triple
        self.debug_info = module.outline.debug_info
        self.grain = grain
        """What the user asked for, if anything."""
        self._module, self._find_units = module, units

    @property
    def instructions(self) -> int:
        return self._module.instructions

    @cached_property
    def _units(self) -> Units:
        return self._find_units(self._module.symbols)

    @property
    def _symbols(self) -> Symbols:
        return self._units.symbols

    @cached_property
    def units(self) -> list[Unit]:
        """In the module's order; in a CGSCC stage, callees before callers."""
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
        symbols, names = self._symbols, self._symbols.labels
        offered = {s for members in self._units.members for s in members}
        return {
            names[s]: Function(
                names[s],
                symbols.sizes[s],
                tuple(names[callee] for callee in symbols.calls[s] if callee in offered),
                symbols.entry_counts.get(s),
            )
            for s in symbols.having(FUNCTION | DEFINED)
            if s in offered
        }


Answer = Iterable[Iterable[str]] | Whole | None
Schedule = Callable[[Stage, Summary], Answer]


@frozen
class Shard:
    """What `order` and `place` are given. Its `scope` is that of its first stage, or "region"."""

    module: str
    scope: str
    number: int
    functions: tuple[str, ...]
    size: int
    critical_path: int
    """The size of the longest chain of shards that starts with this one."""


Place = Callable[[Shard, list[str]], str | Iterable[str] | None]
"""Given the names of a cluster's workers, those that may take the shard."""
