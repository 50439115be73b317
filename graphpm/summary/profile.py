"""What a profile says of the program's calls. The inputs were compiled with it, and so have it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class FunctionProfile(NamedTuple):
    """One function's, as its input's side table has it."""

    warm_size: int  # The instructions that have run at all.
    calls: Sequence[tuple[str, int]]  # Each direct call that has run, and how often.
    targets: Sequence[tuple[int, int]]  # Where indirect calls have led, by the hashes of names.


@dataclass(frozen=True)
class Profile:
    """The whole program's, by symbol. A function that has never run is in none of the tables."""

    hot: int  # A count is hot from this on, and cold up to the next.
    cold: int
    warm_sizes: Mapping[int, int]
    calls: Mapping[int, Sequence[tuple[int, int]]]  # The callee and count of each direct call.
    targets: Mapping[int, Sequence[tuple[int, int]]]  # The same for each target of the others.

    def likely_calls(self, caller: int) -> list[tuple[int, int]]:
        """Its direct calls, and the indirect ones that are hot enough to be made direct."""
        promoted = (call for call in self.targets.get(caller, ()) if call[1] >= self.hot // 4)
        return [*self.calls.get(caller, ()), *promoted]

    def reached_from(self, callers: Iterable[int]) -> set[int]:
        """The targets of these functions' indirect calls."""
        return {target for caller in callers for target, _ in self.targets.get(caller, ())}


def resolve(
    functions: Mapping[int, FunctionProfile],
    thresholds: tuple[int, int],
    callee_of: Callable[[int, str], int | None],
    by_hash: Mapping[int, int],
) -> Profile:
    """`callee_of` gives the definition that a name stands for in the input of a caller."""
    calls = {
        caller: [(f, n) for name, n in own.calls if (f := callee_of(caller, name)) is not None]
        for caller, own in functions.items()
    }
    targets = {
        caller: [(by_hash[key], n) for key, n in own.targets if key in by_hash]
        for caller, own in functions.items()
        if own.targets
    }
    return Profile(*thresholds, {f: own.warm_size for f, own in functions.items()}, calls, targets)
