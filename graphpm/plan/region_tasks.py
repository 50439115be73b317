"""The tasks of a link that has no merged module.

    summarize-input 0 -\\                   /-> region 0 -\\
    summarize-input 1 ---> merge-summaries --> region 1 ---> join
    summarize-input 2 -/                   \\-> name-symbols -/

The summaries are one plan, and the regions that are cut from them the next. A region reads what it
needs straight from the inputs.
"""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import replace
from itertools import repeat
from typing import NamedTuple

from graphpm.frozen import frozen
from graphpm.plan import flags as bits
from graphpm.plan import limits, memory, regions, split_tasks, units
from graphpm.plan.imports import Importer
from graphpm.plan.program import Program, findings, resolved
from graphpm.plan.state import JOB, Failure, Goal, Plan, State
from graphpm.plan.summary import Shard
from graphpm.plan.symbols import Symbols
from graphpm.plan.task import Task

# Below this, in instructions, the whole merge is about as quick and gives lld's very code.
_WORTH_REGIONS = 100_000
_BATCH_BYTES = 1 << 18  # Smaller inputs are summarized several to a task.
_WORK, _NAMES = Task("prepare-regions").key, Task("name-symbols").key


class InputPart(NamedTuple):
    """What a region takes from one input. regions/region.h has this, and the next."""

    id: int
    home: bool
    locals: list[tuple[str, str]]
    taken: list[str]


RegionSymbol = tuple[str, int, int, int, Sequence[int]]


@frozen
class Region:
    """All that goes into a region, apart from its inputs' bitcode. Nothing in it is a position in
    the program, so an edit elsewhere leaves it as it is."""

    header: bytes
    preamble: str
    inputs: list[InputPart]
    digests: list[str]
    symbols: list[RegionSymbol]
    aliases: list[tuple[str, str]]


def summarize(goal: Goal, state: State) -> Plan:
    """After an edit of one file this is a chain, which runs while Dask is still being imported."""
    merge = goal.merge
    assert merge
    sizes = [0 if n in merge.summarized else size for n, size in enumerate(merge.sizes)]
    batches, filled = [list[int]()], 0
    for number, size in enumerate(sizes):
        if filled and size and filled + size > _BATCH_BYTES:
            batches.append([])
            filled = 0
        batches[-1].append(number)
        filled += size
    tasks = [
        Task(
            "summarize-input",
            batch[0],
            (batch, [merge.digests[n] if merge.digests else "" for n in batch]),
            (JOB, *map(merge.key, batch)),
            site="anywhere",
            priority=(size := sum(sizes[number] for number in batch)),
            memory=memory.of_module(size).likely // 2,
        )
        for batch in batches
    ]
    keys = tuple(task.key for task in tasks)
    tasks.append(Task("merge-summaries", None, merge.arguments, (JOB, *keys), site="anywhere"))
    return Plan(tuple(tasks), replace(state, summaries=keys, values=frozenset(keys)))


def plan(goal: Goal, state: State, program: Program) -> Plan | Failure:
    """Or why the program must be merged whole after all."""
    assert goal.merge
    symbols, aliases = resolved(program.symbols)
    if reason := limits.against_regions(program.outline, symbols, unusual_dwarf=goal.unusual_dwarf):
        return Failure(reason)
    instructions = sum(symbols.sizes[s] for s in symbols.having(bits.FUNCTION | bits.DEFINED))
    if goal.merge.choice == "auto" and instructions < _WORTH_REGIONS:
        return Failure("the program is small")

    found = units.of_objects(symbols)
    grain = goal.grain or regions.DEFAULT_GRAIN
    owned = [set(group) for group in regions.cut(program, found, grain)]
    imported = list(map(Importer(symbols).of, owned))
    pairs = zip(owned, imported, strict=True)
    foreign = [(symbols.named_by(own | copied) | copied) - own for own, copied in pairs]
    exported = set[int]().union(*foreign)
    # Passes and the code generator add calls to these by name, and assembly names those.
    exported.update(symbols.having(bits.LIBRARY_NAME, bits.WAS_STATIC), symbols.assembly.named)

    describe = _Describer(program, symbols, aliases, exported, found.loose, owned)
    shards = [_shard(goal.name, symbols, number, own) for number, own in enumerate(owned)]
    priorities = {n: -rank for rank, n in enumerate(split_tasks.ranked(shards, goal.order))}
    tasks = []
    for n, shard in enumerate(shards):
        region, inputs = describe(n, owned[n], imported[n], foreign[n])
        size = shard.size + symbols.size(imported[n])
        largest = max((program.inputs[number].size for number in inputs), default=0)
        tasks.append(
            Task(
                "region",
                n,
                (n, region),
                (_WORK, *map(goal.merge.key, inputs)),
                site="anywhere",
                priority=priorities[n],
                memory=memory.of_region(size, largest, program.outline.debug_info),
                shard=shard,
            )
        )
    details = {"shards": len(tasks), "grain": grain, "merge": "regions", "why": goal.merge.why}
    about = program.outline, details
    prepare = Task("prepare-regions", None, about, (JOB,), site="anywhere", priority=2)
    locals_ = [program.names[s] for s in sorted(exported) if symbols.flags[s] & bits.LOCAL]
    then = replace(
        state,
        program=None,
        values=frozenset([_NAMES, _WORK, *(task.key for task in tasks)]),
        compiles=tuple(tasks),
        join_inputs=(_WORK, _NAMES),
        dead=tuple(name.removeprefix("\x01") for name in locals_),  # If nothing uses them any more.
        was_split=True,
    )
    live = program.origins, program.input_names, program.names
    arguments, summaries = (*goal.merge.arguments, live), (JOB, *state.summaries)
    name = Task("name-symbols", None, arguments, summaries, site="anywhere", priority=1)
    return Plan((prepare, name, *tasks), then)


def _shard(module: str, symbols: Symbols, number: int, owned: Set[int]) -> Shard:
    functions = tuple(symbols.labels[s] for s in sorted(owned) if symbols.flags[s] & bits.FUNCTION)
    size = symbols.size(owned)
    return Shard(module, "region", number, functions, size, size)


class _Describer:
    """Makes a `Region` of a set of symbols."""

    def __init__(
        self,
        program: Program,
        symbols: Symbols,
        aliases: dict[int, int],
        exported: Set[int],
        loose: Sequence[int],
        owned: Sequence[Set[int]],
    ) -> None:
        self._program, self._symbols, self._aliases = program, symbols, aliases
        self._last, count = len(owned) - 1, len(symbols.names)
        self._found = list(map(findings(symbols).get, range(count), repeat(0)))
        self._as_foreign = [bits.DECLARES if own & bits.DEFINED else 0 for own in symbols.flags]
        self._as_owned = [bits.DEFINES] * count
        for symbol in exported:
            self._as_owned[symbol] |= bits.EXPORTS
        for role, having in (
            (bits.NAMED_BY_ASSEMBLY, symbols.assembly.named),
            (bits.IN_SPREAD_SECTION, loose),
        ):
            for symbol in having:
                self._as_owned[symbol] |= role
                self._as_foreign[symbol] |= role
        # One region describes what is in a compile unit and in no symbol. The join takes macros
        # from only one object.
        homes = {program.origins[s]: n for n, own in reversed([*enumerate(owned)]) for s in own}
        homes |= {n: self._last for n, one in enumerate(program.inputs) if one.has_macros}
        self._homes = defaultdict(set)
        for number, region in homes.items() if program.outline.debug_info else ():
            self._homes[region].add(number)

    def __call__(
        self, number: int, owned: Set[int], imported: Set[int], foreign: Set[int]
    ) -> tuple[Region, list[int]]:
        """With the numbers of its inputs."""
        program, flags, names = self._program, self._symbols.flags, self._program.names
        defined, homes = sorted(owned | imported), self._homes[number]
        inputs = sorted({*homes, *(program.origins[s] for s in defined)} - {-1})
        parts = {n: InputPart(program.inputs[n].id, n in homes, [], []) for n in inputs}
        for symbol in defined:
            if part := parts.get(program.origins[symbol]):
                part.taken.append(names[symbol])
        aliases = self._aliases.keys() & program.symbols.named_by(defined if self._aliases else ())
        mentioned = sorted(owned | foreign, key=names.__getitem__)
        for symbol in (*mentioned, *sorted(aliases)):
            if flags[symbol] & bits.WAS_STATIC and (part := parts.get(program.origins[symbol])):
                part.locals.append((program.input_names[symbol], names[symbol]))
        region = Region(
            program.headers[number == self._last],
            self._symbols.assembly.preamble,
            list(parts.values()),
            [program.inputs[n].digest for n in inputs],
            self._described(mentioned, owned, imported),
            sorted((names[alias], names[self._aliases[alias]]) for alias in aliases),
        )
        return region, inputs

    def _described(
        self, mentioned: Sequence[int], owned: Set[int], imported: Set[int]
    ) -> list[RegionSymbol]:
        program, found = self._program, self._found
        names, decided, attributes = program.names, program.decided, program.attributes
        as_owned, as_foreign = self._as_owned, self._as_foreign
        return [
            (names[s], as_owned[s], found[s], decided[s], ())
            if s in owned
            else (
                names[s],
                as_foreign[s] | bits.IMPORTS * (s in imported),
                found[s],
                decided[s],
                attributes[s],
            )
            for s in mentioned
        ]
