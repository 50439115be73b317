"""Cuts a large region into shards, once it is past the inliner.

The cut keeps locals with their users, so a few regions are several times the usual size. Only the
inliner and the passes before it gain by that. The rest is two thirds of the work, and can be spread
over shards as a module's is. The cache then also has each shard by itself, so an edit compiles only
those that it has changed.

Tasks are planned before any has run. So the number of shards goes by the region's size in the
summaries (`choose`), and the region's own task says what goes into each (`lay_out`).
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, pairwise

from graphpm.plan.goal import Goal
from graphpm.plan.parts import shards
from graphpm.plan.parts.layout import Layout, Roles
from graphpm.plan.parts.regions import DEFAULT_GRAIN
from graphpm.plan.scheduling.built_in import DEBUG_GRAIN
from graphpm.plan.scheduling.units import of_objects
from graphpm.summary.flags import (
    DEFINED,
    FUNCTION,
    LOCAL,
    PRIVATE,
    READABLE,
    VARIABLE,
)
from graphpm.summary.program import Program
from graphpm.summary.reach import reached
from graphpm.summary.symbols import ID_MARK, Symbols, key_of

# In grains. `regions.cut` packs no more than this into a region, so a larger one is a single group.
_LARGE = 1.5
_SHARD = 0.5  # Smaller ones take longer in all, and single functions then decide the critical path.


@dataclass(frozen=True)
class Sharding:
    """What one large region's task is told."""

    count: int
    label: str  # No other region has it, and few edits change it.
    call_targets: Sequence[str]  # The functions that its indirect calls lead to, by a profile.
    size: int = field(metadata={"in_key": False})


def choose(goal: Goal, program: Program, layout: Layout) -> dict[int, Sharding]:
    """The large regions, by their numbers."""
    grain = goal.grain or (DEBUG_GRAIN if program.outline.debug_info else DEFAULT_GRAIN)
    symbols, names, found = program.symbols, program.names, {}
    for number, part in enumerate(layout.parts):
        if part.size <= _LARGE * grain:
            continue
        functions = [s for s in part.owned if symbols.flags[s] & FUNCTION]
        if (count := min(len(functions), int(part.size / (_SHARD * grain)))) > 1:
            profile = program.profile
            targets = profile.reached_from({*functions, *part.imported}) if profile else ()
            label = min(names[f] for f in functions)
            found[number] = Sharding(count, label, sorted(names[f] for f in targets), part.size)
    return found


def lay_out(
    symbols: Symbols,
    context: Sequence[int],
    added: Sequence[int],
    forbidden: Collection[str],
    sharding: Sharding,
) -> Layout:
    """At most `sharding.count` shards. For `context` and `added`, see native/parts/region.h.
    A shard fails if it is left with a call to one of the `forbidden`."""
    names = _with_strings_named(symbols, added, sharding.label)
    flags = list(symbols.flags)
    for symbol in context:
        flags[symbol] &= ~DEFINED
    own = replace(symbols, flags=flags)
    unnamed = [symbol for symbol in added if names[symbol] == symbols.names[symbol]]
    own = replace(own, ties=own.ties | {"user": _never_exported(own, unnamed, forbidden)})
    # Only the summaries can tell whether a section may be spread.
    units = of_objects(own, spreads_sections=False)
    count = 1 if symbols.assembly.obstacle else sharding.count
    *others, last = _in_groups(own, units.with_data(units.members, units.data), count)
    units = replace(units, data=[], remainder=sorted(last + units.remainder))
    layout = shards.for_code(units, others, 1, Roles(names, sorted(symbols.assembly.named)))
    wanted = {*sharding.call_targets}
    targets = [f for f in symbols.having(FUNCTION) if symbols.names[f] in wanted] if wanted else []
    exported = sorted({*layout.roles.exported, *(f for f in targets if flags[f] & DEFINED)})
    return Layout(
        [replace(part, call_targets=targets) for part in layout.parts],
        replace(layout.roles, exported=exported),
    )


def _never_exported(
    symbols: Symbols, added: Sequence[int], forbidden: Collection[str]
) -> list[list[int]]:
    """Ties two kinds of local to their users, so that no other shard refers to them.

    - The join could not tell an `added` one from its namesakes in other regions.
    - Passes may remove a local's last use in another shard, and only the join can then drop it.
      That is too late for a forbidden call. And the join never drops an added local, an alias or a
      member of a comdat, whose references could then fail the link, nor what a section shows.
    """
    flags, users = symbols.flags, defaultdict[int, list[int]](list)
    for user in symbols.having(DEFINED):
        for symbol in symbols.refs[user]:
            users[symbol].append(user)

    def up_from(starts: Iterable[int], through: int) -> set[int]:
        return reached(starts, lambda s: (user for user in users[s] if flags[user] & through))

    lasting = [
        *added,
        *symbols.having(DEFINED, without=FUNCTION | VARIABLE),
        *chain.from_iterable(symbols.ties.get("comdat", ())),
        *(f for s, name in enumerate(symbols.names) if name in forbidden for f in users[s]),
    ]
    noticed = {*(s for s in lasting if symbols.refs[s]), *symbols.shown_in_sections}
    harmful = up_from((s for s in noticed if flags[s] & LOCAL), LOCAL)
    # Another shard could import a constant, and come to name what is in it.
    return [[symbol, *users[symbol]] for symbol in sorted(up_from({*added, *harmful}, READABLE))]


def _with_strings_named(symbols: Symbols, added: Sequence[int], label: str) -> list[str]:
    """A region numbers the strings that the summaries leave out. Here each is named after its
    contents, so that another shard can refer to it, and a new string renames no other."""
    names, seen = list(symbols.names), Counter[int]()
    for symbol in sorted({*symbols.having(PRIVATE | READABLE)}.intersection(added)):
        if re.fullmatch(r"\.str\.\d+", names[symbol]):
            seen[digest := symbols.digests[symbol]] += 1
            names[symbol] = f".str{ID_MARK}{key_of(f'{label} {digest} {seen[digest]}'):016x}"
    return names


def _in_groups(symbols: Symbols, units: Sequence[list[int]], count: int) -> list[list[int]]:
    """At most `count` runs of units, of about one size. Of the units near each ideal boundary, the
    one whose name hashes lowest starts a run. So a small edit seldom moves a boundary."""
    *starts, total = accumulate(map(symbols.size, units), initial=0)
    step, firsts = total / count, {0, len(units)}
    for ideal in (n * step for n in range(1, count)):
        near = range(bisect_left(starts, ideal - step / 4), bisect_right(starts, ideal + step / 4))
        around = range(max(near.start - 1, 0), min(near.start + 1, len(units)))
        nearest = min(around, key=lambda n: abs(starts[n] - ideal), default=0)
        firsts.add(min(near, key=lambda n: key_of(symbols.names[units[n][0]]), default=nearest))
    runs = (units[first:end] for first, end in pairwise(sorted(firsts)))
    return [sorted(chain.from_iterable(run)) for run in runs] or [[]]
