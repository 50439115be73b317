"""What the worker that has a module tells the strategy about it, after each step."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from graphpm.summary.flags import DEFINED, FUNCTION
from graphpm.summary.symbols import Symbols


class SymbolsNeeded(Exception):
    """Listing the symbols takes a walk over all the IR, so it is done only when a plan asks."""


@dataclass(frozen=True)
class Outline:
    triple: str = ""  # As the module spells it.
    target: str = ""  # The same in its normal form, or this machine's if the module has none.
    arch: str = ""
    format: str = ""  # Of object files, such as "elf".
    functions: int = 0  # That it defines.
    position_independent: bool = False
    debug_info: bool = False
    plain_dwarf: bool = True  # The join can merge its compile units.
    attributes: tuple[str, ...] = ()  # Of its functions.
    features: tuple[str, ...] = ()  # Its intrinsics, attributes, flags and named metadata.
    thin: bool = False  # Of a program: some of it was compiled for ThinLTO.
    reads_files: bool = False  # Of a program: its assembly includes files.

    def having(self, prefixes: tuple[str, ...]) -> str | None:
        """Names the first feature that starts with one of these, as the reason for a refusal."""
        found = (name for name in self.features if name.startswith(prefixes))
        return next((f"the module has {name}" for name in found), None)


@dataclass(frozen=True)
class ModuleSummary:
    outline: Outline
    position: int = 0  # How many of its stages are over.
    small: bool = False  # Too small for the built-in schedule to split at any stage.
    spliced: bool = False  # Some passes have run on shards.
    hooks: frozenset[str] = frozenset()  # Of "initializer" and "finalizer", those yet to run.
    analyses: frozenset[str] = frozenset()  # Python's module analyses that are up to date.
    conditions: Mapping[str, bool] = field(default_factory=dict)  # Each `when` decided so far.
    forbidden_calls: tuple[str, ...] = ()  # The build works only if passes remove these.
    listed: Symbols | None = None

    @property
    def symbols(self) -> Symbols:
        if not self.listed:
            raise SymbolsNeeded
        return self.listed

    @cached_property
    def instructions(self) -> int:
        return sum(self.symbols.sizes[s] for s in self.symbols.having(FUNCTION | DEFINED))
