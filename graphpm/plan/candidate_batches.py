"""Decides which candidates share a prefix, and which go in one task.

Neither changes any result, so both rest on rough estimates. A prefix is shared if running it again
would cost more than the fork that sharing takes. It is repeated in another task only when the work
that follows it is enough to be worth another worker.
"""

from collections.abc import Hashable, Sequence
from itertools import takewhile
from typing import NamedTuple

# In seconds. A pass's cost is as in the table of facts.
_CANDIDATE = 0.003
_FORK = 0.015
_FOR_COST_AND_INSTRUCTION = 0.2e-6
_LONGEST_TASK = 0.5  # So that the progress is heard of.

_ANY_MODULE = 400  # A pass takes as long to start as to go over this many instructions.
_READING_AND_WRITING = 6
_LARGEST_FAMILY = 64  # Forks may nest as deep.

Family = list[int]
"""Candidates, by their positions, that all start with the same passes and run them once."""


class PathStep(NamedTuple):
    """Candidates that start with equal steps can share them."""

    key: Hashable
    cost: int | None  # None for Python, which may take any time.


def batches(
    paths: Sequence[Sequence[PathStep]], instructions: int, workers: int
) -> list[list[Family]]:
    """Tasks get shorter towards the end, so that the workers finish together."""
    unit = _FOR_COST_AND_INSTRUCTION * (instructions + _ANY_MODULE)
    trip = _READING_AND_WRITING * unit
    fork = _FORK + trip  # It takes about as long to copy the pages that passes write to.

    def seconds(steps: Sequence[PathStep]) -> float:
        return sum(fork + 20 * unit if one.cost is None else one.cost * unit for one in steps)

    ranks: dict[Hashable, int] = {}
    ranked = [[ranks.setdefault(step.key, len(ranks)) for step in path] for path in paths]
    order = sorted(range(len(paths)), key=ranked.__getitem__)
    shared, own = {}, {}
    for before, number in zip([None, *order], order, strict=False):
        pairs = zip(() if before is None else paths[before], paths[number], strict=False)
        prefix = seconds([a for a, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)])
        shared[number] = prefix if prefix >= fork else 0.0
        whole = _CANDIDATE + trip + seconds(paths[number])
        own[number] = whole - shared[number]

    tasks: list[list[Family]] = []
    left, load, enough = sum(own.values()), 0.0, 0.0
    for number in order:
        if not tasks or load >= enough + 4 * shared[number]:
            tasks.append([[number]])
            load, enough = shared[number], min(left / (2 * workers), _LONGEST_TASK)
        elif shared[number] and len(tasks[-1][-1]) < _LARGEST_FAMILY:
            tasks[-1][-1].append(number)
        else:
            tasks[-1].append([number])
        load, left = load + own[number], left - own[number]
    return tasks
