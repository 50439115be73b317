"""The tasks of one split, with their edges.

    partition -> extract 0 -> extract 1 -> extract 2 ----+
                    |            |            |          v
                optimize 0   optimize 1   optimize 2 -> splice 0 -> splice 1 -> splice 2 -> rejoin

The module serves one thread at a time, so extraction is a chain, which overlaps the work on earlier
shards. In a CGSCC stage, a shard also waits for those that hold its callees. The order of splices
is fixed, so nothing in the output depends on timing, nor on which shard goes first.

Shards that end in code generation are not spliced. The module is released after the last
extraction, and a later plan joins their objects.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from graphpm.errors import Error, explain
from graphpm.plan import memory
from graphpm.plan.goal import CHECKPOINT, Goal, Order, Plan, State
from graphpm.plan.scheduling.interface import Shard
from graphpm.plan.split import Split
from graphpm.plan.task import Task
from graphpm.summary.flags import FUNCTION
from graphpm.summary.liveness import Leftovers
from graphpm.summary.module import ModuleSummary

_PARTITION, _RELEASE, _JOIN = Task("partition").key, Task("release").key, Task("join").key


def plan(split: Split, goal: Goal, state: State) -> Plan:
    module = state.module
    assert module
    shards = _described(split, module, goal.name)
    in_order = ranked(shards, goal.order)
    # The module's own tasks come before any shard's, as other workers may be waiting for them.
    priorities, top = {n: -rank for rank, n in enumerate(in_order)}, len(in_order)
    first = [CHECKPOINT] if split.makes_code and _needs_checkpoint(goal, module) else []
    first.append(Task("partition", None, (split,), after=tuple(task.key for task in first)))
    extracts: list[Task] = []
    for n in in_order:
        before, priority = extracts[-1].key if extracts else None, top + priorities[n]
        extracts.append(Task("extract", n, (n,), (), (_PARTITION,), before, priority=priority))
    extracted = tuple(task.key for task in extracts)
    on_shards = [
        replace(
            _on_shard(split, shard.number),
            site="anywhere",
            priority=priorities[shard.number],
            memory=memory.of_shard(shard.size, module.outline.debug_info),
            python=split.has_python,
            shard=shard,
        )
        for shard in shards
    ]
    state = replace(state, was_split=True)
    if not split.makes_code:
        return Plan((*first, *extracts, *on_shards, *_splices(split, extracted)), state)

    kept = {_RELEASE, *(task.key for task in (*first, *on_shards))}
    if any(stage.drops_dead_code for stage in split.stages):  # See `finish_code`.
        kept.update(extracted)
    return Plan(
        (*first, *extracts, Task("release", after=extracted, priority=top), *on_shards),
        replace(
            state,
            compiles=tuple(on_shards),
            join_inputs=(_PARTITION, _RELEASE),
            values=state.values | kept,
        ),
        marks=CHECKPOINT in first,
    )


def finish_code(state: State) -> Plan:
    """Joins the shards' objects. First, a shard is compiled again if it has kept dead code that
    could fail the link."""
    codes = [state.codes[n] for n in range(len(state.compiles))]
    if state.dead is None and codes[0].uses:
        leftovers = Leftovers([code.uses for code in codes if code.uses])
        state = replace(state, dead=tuple(leftovers.dead))
        harmful = leftovers.harmful(code.number for code in codes if code.failure)
        pairs = enumerate(zip(state.compiles, harmful, strict=True))
        if again := [replace(task, arguments=(n, dead)) for n, (task, dead) in pairs if dead]:
            return Plan(tuple(again), state)
    if failure := next((code.failure for code in codes if code.failure), ""):
        return Plan((), replace(state, failure=failure))
    inputs = (*state.join_inputs, *(task.key for task in state.compiles))
    join = Task("join", None, (state.dead or (),), inputs, site="caller")
    values = state.values & {CHECKPOINT.key} | {_JOIN}
    return Plan((join,), replace(state, compiles=(), codes={}, values=values, output=_JOIN))


def _needs_checkpoint(goal: Goal, module: ModuleSummary) -> bool:
    """Shards can fail where the whole module would not, because of assembly or debug info. If the
    work that led here cannot be done over, a copy of the module is the way back."""
    risky = module.symbols.assembly or module.outline.debug_info or module.forbidden_calls
    return not goal.repeatable and bool(risky or goal.compares)


def _on_shard(split: Split, n: int) -> Task:
    inputs = (_PARTITION, Task("extract", n).key)
    if split.makes_code:
        return Task("compile", n, (n, set()), inputs)
    if walk := split.layout.shards[n].walk:
        callees = (Task("optimize-sccs", earlier).key for earlier in walk.inputs)
        return Task("optimize-sccs", n, (n, walk), (*inputs, *callees))
    return Task("optimize", n, (n,), inputs)


def _splices(split: Split, extracted: tuple[str, ...]) -> Iterator[Task]:
    parts = split.layout.shards
    final = [n for n, part in enumerate(parts) if not part.walk or part.walk.is_final]
    if not parts[0].walk:  # The largest are done first, unless a script has its own order.
        final.sort(key=lambda n: -parts[n].size)
    after = extracted
    for n in final:
        task = Task("splice", n, (n,), (_on_shard(split, n).key,), after, priority=len(parts))
        yield task
        after = (task.key,)
    yield Task("rejoin", after=after)


def _described(split: Split, module: ModuleSummary, name: str) -> list[Shard]:
    parts = split.layout.shards
    paths = [part.size for part in parts]
    for number, part in reversed(list(enumerate(parts))):
        for earlier in part.walk.inputs if part.walk else ():
            paths[earlier] = max(paths[earlier], parts[earlier].size + paths[number])
    names, flags = module.symbols.labels, module.symbols.flags
    functions = (tuple(names[s] for s in part.owned if flags[s] & FUNCTION) for part in parts)
    return [
        Shard(name, split.stages[0].scope, n, own, parts[n].size, paths[n])
        for n, own in enumerate(functions)
    ]


def ranked(shards: Sequence[Shard], order: Order | None) -> list[int]:
    """By default, the critical path first."""
    try:
        return [one.number for one in sorted(shards, key=order or (lambda s: -s.critical_path))]
    except Exception as problem:
        raise Error(f"order: {explain(problem)}") from problem
