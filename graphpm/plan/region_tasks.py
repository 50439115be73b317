"""The tasks of a link that has no merged module.

    summarize-input 0 -\\                   /-> region 0 -\\
    summarize-input 1 ---> merge-summaries --> region 1 ---> join
    summarize-input 2 -/                   \\-> region 2 -/

The summaries are one plan, and the regions that are cut from them the next. A region reads what it
needs straight from the inputs, or from the excerpts that come with their summaries.
"""

from collections.abc import Set
from dataclasses import replace

from graphpm.plan import flags as bits
from graphpm.plan import limits, memory, regions, split_tasks, units
from graphpm.plan.imports import Importer
from graphpm.plan.program import Program, resolved
from graphpm.plan.region_contents import Describer
from graphpm.plan.state import JOB, Failure, Goal, Plan, State
from graphpm.plan.summary import Shard
from graphpm.plan.symbols import Symbols
from graphpm.plan.task import Task

# Below this, in instructions, the whole merge is about as quick and gives lld's very code.
_WORTH_REGIONS = 100_000
_BATCH_BYTES = 1 << 18  # Smaller inputs are summarized several to a task.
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

    describe = Describer(program, symbols, aliases, exported, found.loose, owned)
    shards = [_shard(goal.name, symbols, number, own) for number, own in enumerate(owned)]
    known, origins = goal.merge.summarized, program.origins

    def edited_first(shard: Shard) -> int:
        """After an edit, most of the others are only looked up."""
        return -symbols.size(s for s in owned[shard.number] if origins[s] not in known)

    in_order = split_tasks.ranked(shards, goal.order or (edited_first if known else None))
    priorities = {n: -rank for rank, n in enumerate(in_order)}
    tasks = []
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
        slots = {key: slot for slot, key in enumerate(dict(read))}
        tasks.append(
            Task(
                "region",
                n,
                (n, region, [(slots[key], place) for key, place in read]),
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
    return Plan((prepare, *tasks, Task("release-summaries", priority=1)), then)


def _shard(module: str, symbols: Symbols, number: int, owned: Set[int]) -> Shard:
    functions = tuple(symbols.labels[s] for s in sorted(owned) if symbols.flags[s] & bits.FUNCTION)
    size = symbols.size(owned)
    return Shard(module, "region", number, functions, size, size)
