"""Decides which inputs are cut into slices, one for each region: see native/parts/slice.h."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphpm.plan.parts.region_inputs import Region, RegionInput
from graphpm.summary.program import ProgramInput

# To copy, write and read again all of an input costs about as much as to open it this many times.
_READERS = 16
# Each task opens the input. A fixed number of them keeps the time in proportion to its size.
_MOST_TASKS = 6
_SMALL = 32 << 10  # Bytes. Less is opened about as quickly as a slice is.


class Slicing(NamedTuple):
    """What one task cuts from one input, or from its excerpt."""

    place: int
    from_excerpt: bool
    size: int  # In bytes.
    wanted: dict[int, RegionInput]  # By region.


def plan(inputs: Sequence[ProgramInput], regions: Sequence[Region]) -> Iterator[Slicing]:
    readers = defaultdict[tuple[int, bool], list[tuple[int, RegionInput]]](list)
    for number, region in enumerate(regions):
        for one in region.inputs:
            if not one.has_unit_lists:  # That takes all of the input's debug info.
                readers[one.place, one.from_excerpt].append((number, one))
    for (place, from_excerpt), wanted in readers.items():
        size = inputs[place].excerpt_size if from_excerpt else inputs[place].size
        tasks = min(len(wanted) // _READERS, _MOST_TASKS) if size >= _SMALL else 0
        for n in range(tasks):
            first, end = (len(wanted) * k // tasks for k in (n, n + 1))
            yield Slicing(place, from_excerpt, size, dict(wanted[first:end]))
