"""The result of cutting a module into shards, or a program into regions.

Symbols are given by their places in `Symbols`. `Part` and `Roles` cross the bridge by name.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

# What a shard of a CGSCC stage does. Most do "all" of it. A giant SCC goes through "inline",
# "simplify" and "conclude". A function too large to inline goes through "infer" and "resume".
Phase = Literal["all", "inline", "simplify", "conclude", "infer", "resume"]


class Walk(NamedTuple):
    """How a shard of a CGSCC stage stands to the others."""

    inputs: tuple[int, ...]  # The shards whose results it is given.
    private: tuple[int, ...] = ()  # The functions of which it has every use.
    phase: Phase = "all"
    steps: int = 0  # So many of the first inputs are earlier steps on its own functions.
    stop_size: int = 0  # For "inline": an SCC of more instructions is left to the next step.
    share: tuple[int, int] = (0, 1)  # Which of how many "simplify" shards it is.
    shared: tuple[int, ...] = ()  # Its functions that other shards may name.
    deferred: tuple[int, ...] = ()  # Those that must first go through `Split.deferred`.

    @property
    def is_final(self) -> bool:
        """Whether its functions are done after it, and are spliced back."""
        return self.phase in ("all", "conclude", "resume")


@dataclass(frozen=True)
class Part:
    """One shard or region."""

    owned: list[int]  # What it defines.
    imported: list[int]
    """Other parts' definitions whose initializers or bodies it gets, to fold or to inline. They
    are never emitted. A shard imports only constants in this way."""
    visible: list[int]
    """Other symbols that it must know of. A pass that adds a call to `puts` must find the program's
    own `puts`, though nothing in the part names it yet."""
    size: int  # Of what it owns, in instructions.
    is_remainder: bool = False  # It has what must be emitted once, such as the module's assembly.
    walk: Walk | None = None
    call_targets: Sequence[int] = ()
    """Other regions' functions that its indirect calls lead to, by a profile or a constant."""


@dataclass(frozen=True)
class Roles:
    """What symbols are to all the parts."""

    names: Sequence[str]  # Of every symbol, inside the parts.
    named_by_assembly: Sequence[int]
    exported: Sequence[int] = ()  # A part other than their owner may come to name them.
    in_spread_sections: Sequence[int] = ()  # Functions that the join must put back in order.


@dataclass(frozen=True)
class Layout:
    parts: list[Part]  # In the order of splicing or joining.
    roles: Roles
    sweep: Sequence[int] = ()
    """Functions that the inliner would have erased, had it seen their last use go."""
