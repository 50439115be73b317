"""Runs a family of candidates on one module in memory, and forks where they part.

A trip through bitcode loses cached analyses and the counters behind values' names, and a fork loses
nothing. Each member is planned as if it were alone, and members stay together only while their
plans run the same passes on the whole module. So each gets the very bytes that it would alone.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from typing import NoReturn

from graphpm.engine.execution import Execution
from graphpm.engine.inputs import ModuleInput
from graphpm.engine.loop import drive
from graphpm.engine.observers import Observers
from graphpm.engine.timeline import Timeline
from graphpm.errors import Crash, Error
from graphpm.graph.dag import Dag
from graphpm.graph.stages import derive_stages
from graphpm.llvm.source import Source
from graphpm.llvm.target import Target
from graphpm.observe.log import Log
from graphpm.observe.observation import Observation
from graphpm.observe.unused import never_ran
from graphpm.passes.tree import leaves
from graphpm.pipeline.expansion import expand
from graphpm.plan.steps import Step
from graphpm.plan.task import AnyTask, given
from graphpm.schedulers.fork import forked
from graphpm.schedulers.local import LocalScheduler
from graphpm.schedulers.workspace import this_worker
from graphpm.strategies import fallback
from graphpm.strategies.protocol import Replies, Strategy, task
from graphpm.strategies.request import Request
from graphpm.tasks import whole
from graphpm.tasks.job import Job
from graphpm.tasks.loaded import LoadedModule
from graphpm.tasks.python.hooks import ModuleHooks
from graphpm.tasks.whole import Output

Outcome = tuple[Output | Error, Log]


@dataclass(frozen=True)
class Union:
    """See `pipeline/union.py`."""

    job: Job
    target: Target
    entries: Sequence[tuple[int, ...]]  # Of each member.


@dataclass(eq=False)
class _Member:
    number: int
    graph: Dag  # With the union's positions.
    strategy: Strategy[Output]
    plan: Sequence[AnyTask] = ()  # What the strategy waits for the replies to.
    failure: Error | None = None  # What it has raised instead.
    position: int = 0  # How many of its stages have begun.
    pending: list[Step] = field(default_factory=list)  # What is left of the last of them.

    def advance(self, replies: Replies | None) -> None:
        try:
            plan = self.strategy.send(replies) if replies else next(self.strategy)
            assert isinstance(plan, list)  # Nothing has been split, so nothing is rewound.
            self.plan = plan
        except Error as problem:
            self.plan, self.failure = (), problem

    def wants(self, function: object) -> bool:
        return [one.function for one in self.plan] == [function]


def run_family(
    union: Union,
    jobs: dict[int, Job],
    source: Source,
    observation: Observation,
    timeout: float | None,
) -> dict[int, Outcome]:
    """`jobs` are the members to run, by their places in the union. This fails as a whole only if
    they cannot share after all, and then no pass has run."""
    passes = expand(union.job.recipe, union.target)
    starts = [0, *accumulate(len(list(leaves([entry]))) for entry in passes)]
    members, own_index = [], dict[int, int]()
    for number, job in jobs.items():
        entries = union.entries[number]
        if [str(passes[n]) for n in entries] != list(map(str, expand(job.recipe, union.target))):
            raise Error(f"{job.recipe.text!r} is more than its steps")
        indices = [index for n in entries for index in range(starts[n], starts[n + 1])]
        own_index |= {index: own for own, index in enumerate(indices)}
        graph = _renumbered(job.graph(union.target.triple), entries, indices)
        members.append(_Member(number, graph, _strategy(job, union, graph, source)))

    need = ModuleInput.read(source).need
    with LocalScheduler("sync", 1) as scheduler, scheduler.slot(source.name, need) as slot:
        outcomes = _Family(source.name, observation, timeout, scheduler, slot).fork(members)
    for span in {id(one): one for _, log in outcomes.values() for one in log.spans}.values():
        for run in span.passes:
            run.index = own_index[run.index]
        if "covers" in span.details:
            span.details["covers"] = [own_index.get(key, key) for key in span.details["covers"]]
    for number, (_, log) in outcomes.items():
        log.records = [one._replace(position=own_index[one.position]) for one in log.records]
        log.warnings += never_ran(jobs[number].recipe, log.module, log.spans)
    return outcomes


def _strategy(job: Job, union: Union, graph: Dag, source: Source) -> Strategy[Output]:
    """It plans by the member's own graph, and its tasks run the union's passes."""
    goal, hooks = job.goal(source.name), ModuleHooks(job.recipe)
    stages = derive_stages(graph, goal.checked_after)
    return fallback.build(
        Request(goal, source, given("job", union.job), lambda _: stages, hooks, ())
    )


def _renumbered(own: Dag, entries: Sequence[int], indices: Sequence[int]) -> Dag:
    graph = Dag()
    for node, about in own.nodes.items():
        graph.add_node(node, **about)
        if about["kind"] == "pass":
            entry, *inside = about["path"]
            graph.nodes[node].update(index=indices[about["index"]], path=[entries[entry], *inside])
    graph.pred = own.pred
    return graph


class _Family:
    def __init__(
        self,
        name: str,
        observation: Observation,
        timeout: float | None,
        scheduler: LocalScheduler,
        slot: str,
    ) -> None:
        self._name, self._timeout, self._slot = name, timeout, slot
        self._execution = partial(Execution, scheduler, Observers(observation), Timeline(None))

    @property
    def _loaded(self) -> LoadedModule:
        loaded: LoadedModule = this_worker.workspace.modules[self._slot]
        return loaded

    def fork(self, members: Sequence[_Member]) -> dict[int, Outcome]:
        """A fork itself runs only what all of its members have, so its failure is theirs."""
        try:
            return forked(partial(self._run, members), self._timeout)
        except Error as problem:
            return {one.number: (problem, Log(self._name)) for one in members}

    def _run(self, members: Sequence[_Member]) -> dict[int, Outcome]:
        execution = self._execution(log := Log(self._name), _die, self._slot)
        if self._slot not in this_worker.workspace.modules:
            for one in members:
                one.advance(None)
            read = execution.run(members[0].plan)
            for one in members:
                one.advance(read)
        if len(members) == 1:
            return {members[0].number: (self._finish(members[0], execution), log)}
        while len(branches := self._branches(members, execution)) == 1:
            step, *_ = (one.pending.pop(0) for one in members)
            execution.run([task(whole.run_passes)((step,))])
        outcomes = {n: outcome for branch in branches for n, outcome in self.fork(branch).items()}
        for _, later in outcomes.values():
            later.spans[:0], later.records[:0] = log.spans, log.records
            later.warnings[:0] = log.warnings
        return outcomes

    def _branches(self, members: Sequence[_Member], execution: Execution) -> list[list[_Member]]:
        """By what they do next."""
        branches: defaultdict[object, list[_Member]] = defaultdict(list)
        for one in members:
            one.pending = one.pending or self._next_stage(one, execution)
            step = one.pending[0] if one.pending else None
            branches[(step.stage.slices, step.refresh) if step else one].append(one)
        return list(branches.values())

    def _next_stage(self, member: _Member, execution: Execution) -> list[Step]:
        """In pieces of one top-level entry, as another member may part from it within the stage.
        Empty if its plan is anything but to run a stage whole."""
        if member.position and member.wants(
            whole.run_passes
        ):  # It has had that plan's first stage.
            member.advance(self._replies(member))
        if member.wants(whole.summarize):
            self._loaded.position = member.position
            member.advance(execution.run(member.plan))
        if not member.wants(whole.run_passes):
            return []
        member.position += 1
        step: Step = member.plan[0].arguments[0][0]
        nodes = member.graph.nodes.values()
        entry_of = {one["index"]: one["path"][0] for one in nodes if one["kind"] == "pass"}
        pieces: list[Step] = []
        for part in step.stage.slices:
            passes = tuple(one for one in step.stage.passes if entry_of[one[0]] == part[0])
            piece = replace(step.stage, passes=passes, slices=(part,))
            pieces.append(Step(piece, () if pieces else step.refresh, whole=step.whole))
        return pieces

    def _finish(self, member: _Member, execution: Execution) -> Output:
        if member.failure:
            raise member.failure
        if member.pending:
            execution.run([task(whole.run_passes)(tuple(member.pending))])
            return drive(member.strategy, execution, self._replies(member))
        self._loaded.position = member.position
        return drive(member.strategy, execution, execution.run(member.plan))

    def _replies(self, member: _Member) -> Replies:
        """As if its task of passes had stopped where the member now is, which such a task may."""
        self._loaded.position = member.position
        return Replies({member.plan[0].key: self._loaded.summary()})


def _die(crash: Crash) -> NoReturn:
    this_worker.on_crash(crash)
    raise crash
