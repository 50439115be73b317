"""The tasks of a link that has no merged module.

    summarize-input 0 -\\                                  /-> region 0 -\\
    summarize-input 1 ---> merge-summaries -> extract-views --> region 1 ---> join
    summarize-input 2 -/                                  \\-> region 2 -/

The summaries are one plan, and the regions that are cut from them the next. A region learns what
each symbol is from its view. It reads bodies straight from the inputs, or from the excerpts that
come with their summaries.
"""

from collections.abc import Sequence, Set
from dataclasses import replace

from graphpm.plan import legality, memory, split_tasks
from graphpm.plan.goal import JOB, Failure, Goal, Merge, Plan, State
from graphpm.plan.parts import regions, units
from graphpm.plan.parts.imports import Importer
from graphpm.plan.parts.region_inputs import Describer, Region, SharedRoles, Sources, ViewContents
from graphpm.plan.scheduling.interface import Shard
from graphpm.plan.task import Task
from graphpm.summary import flags as bits
from graphpm.summary.program import Program, findings, resolved
from graphpm.summary.symbols import Symbols

# Below this, in instructions, the whole merge is about as quick and gives lld's very code.
_WORTH_REGIONS = 100_000
_BATCH_BYTES = 1 << 18  # Smaller inputs are summarized several to a task.
_VIEWS_IN_A_TASK = 16  # One takes less time than a task does to start.
_Place = tuple[str, int | None]  # The key of a value, and a place in it if it is a list.
_WORK, _RELEASE = Task("prepare-regions").key, Task("release-summaries").key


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
    tasks.append(Task("merge-summaries", None, (*merge.arguments, merge.linked_as), (JOB, *keys)))
    places = ((key, n) for key, batch in zip(keys, batches, strict=True) for n in range(len(batch)))
    return Plan(tuple(tasks), replace(state, summaries=tuple(places), values=frozenset(keys)))


def plan(goal: Goal, state: State, program: Program) -> Plan | Failure:
    """Or why the program must be merged whole after all."""
    assert goal.merge
    symbols, aliases = resolved(program.symbols)
    if reason := legality.against_regions(
        program.outline, symbols, unusual_dwarf=goal.unusual_dwarf
    ):
        return Failure(reason)
    if reason := symbols.assembly.obstacle:
        return Failure(reason, is_limit=False)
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
    roles = SharedRoles([*exported], [*symbols.assembly.named], found.loose, findings(symbols))

    describe = Describer(program, symbols, aliases, owned, found.loose)
    shards = [_shard(goal.name, symbols, number, own) for number, own in enumerate(owned)]
    known, origins = goal.merge.summarized, program.origins

    def edited_first(shard: Shard) -> int:
        """After an edit, most of the others are only looked up."""
        return -symbols.size(s for s in owned[shard.number] if origins[s] not in known)

    in_order = split_tasks.ranked(shards, goal.order or (edited_first if known else None))
    priorities = {n: -rank for rank, n in enumerate(in_order)}
    views, view_of = _views(
        roles, {n: describe.view(n, owned[n], imported[n], foreign[n]) for n in in_order}
    )
    tasks, planned = [], []
    for n, shard in enumerate(shards):
        region, inputs = describe(n, owned[n], imported[n], foreign[n])
        size = shard.size + symbols.size(imported[n])
        largest = max(
            (program.inputs[i].size for i, small in inputs.items() if not small), default=0
        )
        read = [
            state.summaries[i] if small else (goal.merge.key(i), None)
            for i, small in inputs.items()
        ]
        planned.append((region, view_of[n], read))
        slots: dict[str, int] = {}
        sources = _sources(view_of[n], read, slots)
        tasks.append(
            Task(
                "region",
                n,
                (n, region, sources),
                (_WORK, *slots),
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
        values=frozenset([_RELEASE, _WORK, *(task.key for task in tasks)]),
        compiles=tuple(tasks),
        join_inputs=(_WORK, _RELEASE),
        dead=tuple(name.removeprefix("\x01") for name in locals_),  # If nothing uses them any more.
        was_split=True,
    )
    release = Task("release-summaries", after=tuple(task.key for task in views), priority=1)
    audit = [_audit(goal.merge, program, [*aliases], planned)] if goal.compares else []
    return Plan((prepare, *views, release, *tasks, *audit), then)


def _views(
    roles: SharedRoles, contents: dict[int, ViewContents]
) -> tuple[list[Task], dict[int, tuple[str, int]]]:
    """A chain of tasks that cuts the views in the order given, and where each region's then is."""
    tasks, numbers = [Task("begin-views", None, (roles,), priority=2)], [*contents]
    places: dict[int, tuple[str, int]] = {}
    for first in range(0, len(numbers), _VIEWS_IN_A_TASK):
        batch = numbers[first : first + _VIEWS_IN_A_TASK]
        arguments, after = ([contents[n] for n in batch],), (tasks[-1].key,)
        tasks.append(Task("extract-views", first, arguments, after=after, priority=1))
        places |= {n: (tasks[-1].key, place) for place, n in enumerate(batch)}
    return tasks, places


def _sources(view: tuple[str, int], inputs: Sequence[_Place], slots: dict[str, int]) -> Sources:
    """Adds to `slots`, which numbers the values that a task is to be given."""

    def slot(key: str) -> int:
        return slots.setdefault(key, len(slots))

    return Sources((slot(view[0]), view[1]), [(slot(key), place) for key, place in inputs])


def _audit(
    merge: Merge,
    program: Program,
    aliases: list[int],
    planned: Sequence[tuple[Region, tuple[str, int], Sequence[_Place]]],
) -> Task:
    slots = {merge.key(number): number for number in range(len(merge.sizes))}
    regions = [(region, _sources(view, inputs, slots)) for region, view, inputs in planned]
    names, origins = program.symbols.names, program.origins
    statics = {(origins[s], own): names[s] for s, own in enumerate(program.input_names) if own}
    arguments = *merge.arguments, (names, program.names, aliases), statics, regions
    needed = memory.of_module(sum(merge.sizes)).likely
    return Task("audit-cut", None, arguments, (JOB, _WORK, *slots), site="anywhere", memory=needed)


def _shard(module: str, symbols: Symbols, number: int, owned: Set[int]) -> Shard:
    functions = tuple(symbols.labels[s] for s in sorted(owned) if symbols.flags[s] & bits.FUNCTION)
    size = symbols.size(owned)
    return Shard(module, "region", number, functions, size, size)
