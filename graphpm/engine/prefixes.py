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
from graphpm.frozen import frozen
from graphpm.graph.dag import Dag
from graphpm.llvm.source import Source
from graphpm.llvm.target import Target
from graphpm.observe.log import Log
from graphpm.observe.observation import Observation
from graphpm.observe.unused import never_ran
from graphpm.passes.tree import leaves
from graphpm.pipeline.expansion import expand
from graphpm.plan.goal import INPUT, JOB, Goal, State
from graphpm.plan.planner import WholeStage, plan
from graphpm.plan.task import Task
from graphpm.schedulers.fork import forked
from graphpm.schedulers.local import LocalScheduler
from graphpm.schedulers.workspace import this_worker
from graphpm.tasks.job import Job
from graphpm.tasks.loaded import LoadedModule
from graphpm.tasks.whole import Output

Outcome = tuple[Output | Error, Log]


@frozen
class Union:
    """See `pipeline/union.py`."""

    job: Job
    target: Target
    entries: Sequence[tuple[int, ...]]  # Of each member.


@dataclass(eq=False)
class _Member:
    number: int
    goal: Goal
    graph: Dag  # With the union's positions.
    position: int = 0  # How many of its stages have been planned.
    pending: list[WholeStage] = field(default_factory=list)  # What is left of the last of them.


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
        members.append(_Member(number, job.goal(source.name, None, None, numbering=False), graph))

    given = ModuleInput.read(source)
    with LocalScheduler("sync", 1) as scheduler, scheduler.home(source.name, given.need) as home:
        outcomes = _Family(union.job, source, observation, timeout, scheduler, home).fork(members)
    for span in {id(one): one for _, log in outcomes.values() for one in log.spans}.values():
        for run in span.passes:
            run.index = own_index[run.index]
    for number, (_, log) in outcomes.items():
        log.records = [one._replace(position=own_index[one.position]) for one in log.records]
        log.warnings += never_ran(jobs[number].recipe, log.module, log.spans)
    return outcomes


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
        job: Job,
        source: Source,
        observation: Observation,
        timeout: float | None,
        scheduler: LocalScheduler,
        home: str,
    ) -> None:
        self._name, self._given = source.name, {JOB: job, INPUT: source}
        self._timeout, self._home = timeout, home
        self._execution = partial(Execution, scheduler, Observers(observation), Timeline(None))
        self._is_read = False

    @property
    def _loaded(self) -> LoadedModule:
        loaded: LoadedModule = this_worker.workspace.modules[self._home]
        return loaded

    def fork(self, members: Sequence[_Member]) -> dict[int, Outcome]:
        """A fork itself runs only what all of its members have, so its failure is theirs."""
        try:
            return forked(partial(self._run, members), self._timeout)
        except Error as problem:
            return {one.number: (problem, Log(self._name)) for one in members}

    def _run(self, members: Sequence[_Member]) -> dict[int, Outcome]:
        execution = self._execution(log := Log(self._name), _die, self._home)
        if not self._is_read:
            execution.run([Task("read", inputs=(JOB, INPUT))], self._given, set())
            self._is_read = True
        if len(members) == 1:
            return {members[0].number: (self._finish(members[0], execution), log)}
        while len(branches := self._branches(members, execution)) == 1:
            step, *_ = (one.pending.pop(0) for one in members)
            execution.run([Task("run-passes", None, ((step,),))], {}, set())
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
            stage = one.pending[0].stage if one.pending else None
            branches[(stage.slices, stage.refresh) if stage else one].append(one)
        return list(branches.values())

    def _next_stage(self, member: _Member, execution: Execution) -> list[WholeStage]:
        """In pieces of one top-level entry, as another member may part from it within the stage.
        Empty if its plan is anything but to run a stage whole."""
        try:
            step = plan(member.graph, member.goal, self._state(member))
        except Error:  # It will meet this again, alone.
            return []
        assert step
        if step.tasks[0].kind == "summarize":
            execution.run(step.tasks, {}, set())
            return self._next_stage(member, execution)
        if step.tasks[0].kind != "run-passes":
            return []
        member.position += 1
        stage, reason, _ = step.tasks[0].arguments[0][0]
        nodes = member.graph.nodes.values()
        entry_of = {one["index"]: one["path"][0] for one in nodes if one["kind"] == "pass"}
        pieces: list[WholeStage] = []
        for part in stage.slices:
            passes = tuple(one for one in stage.passes if entry_of[one[0]] == part[0])
            refresh = () if pieces else stage.refresh
            piece = replace(stage, passes=passes, slices=(part,), refresh=refresh)
            pieces.append(WholeStage(piece, reason))
        return pieces

    def _finish(self, member: _Member, execution: Execution) -> Output:
        if member.pending:
            execution.run([Task("run-passes", None, (member.pending,))], {}, set())
        state = self._state(member)
        return drive(lambda _: member.graph, member.goal, self._given, execution, state)

    def _state(self, member: _Member) -> State:
        self._loaded.position = member.position
        return State(self._loaded.summary())


def _die(crash: Crash) -> NoReturn:
    this_worker.last_words(crash)
    raise crash
