"""Runs many pipelines on one module, as one Dask graph whose tasks are batches of them.

A candidate's result is what its pipeline gives alone. How candidates are batched, and which of them
share a prefix, changes only the time that they take.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from graphpm.api.options import Options, check_timeout
from graphpm.api.pipeline import CompileArguments, Pipeline, as_inputs, several, take_target
from graphpm.api.result import Module, Result
from graphpm.engine.candidates import Family, run_batch
from graphpm.engine.inputs import verified_once
from graphpm.engine.prefixes import Union
from graphpm.errors import Error
from graphpm.llvm.source import Source, StrPath
from graphpm.llvm.target import Target
from graphpm.passes import facts
from graphpm.passes.tree import Pass, leaves
from graphpm.pipeline import union
from graphpm.pipeline.recipe import Recipe
from graphpm.plan import memory
from graphpm.plan.candidate_batches import PathStep, batches
from graphpm.plan.scheduling.built_in import SCHEDULES
from graphpm.plan.task import INPUT, given
from graphpm.python_passes.catalog import Catalog
from graphpm.python_passes.control import Piece
from graphpm.schedulers.budget import PROCESS_BYTES
from graphpm.schedulers.process import WorkerProcess
from graphpm.strategies.protocol import task
from graphpm.tasks.job import Job

# Beside the costs in the table of facts.
_STANDARD = dict.fromkeys(("default", "lto", "lto-pre-link", "thinlto", "thinlto-pre-link"), 150)
_COSTS, _OTHER_COST = facts.FUNCTION_PASSES | facts.CGSCC_PASSES | _STANDARD, 2


def candidate_options(given: Mapping[str, Any]) -> tuple[Options, float | None]:
    """The timeout comes apart, as candidates run in processes whatever the scheduler is."""
    check_timeout(timeout := given.get("timeout"))
    options = Options.of({**given, "timeout": None})
    if options.scheduler in (None, "processes"):  # A thread does, as it only waits for its child.
        options = replace(options, scheduler="threads")
    if options.debug or options.instrumentation or options.follow or options.reproducer:
        raise Error("candidates share their work, so none can be debugged: run that one alone")
    if options.order or options.place:
        raise Error("a candidate stays on one worker, so there are no shards to order or place")
    return options, timeout


def refuse_hooks(recipe: Recipe) -> None:
    for one in recipe.python_passes:
        if one.hooks:
            raise Error(f"'{one.name}' has hooks, which a shared prefix could not run once")


def run_on_module(
    module: Module | StrPath,
    pipelines: Iterable[Pipeline | Piece],
    emit: str,
    options: CompileArguments,
    child: WorkerProcess,
) -> list[Result | Error]:
    target = take_target(emit, options)
    settings, timeout = candidate_options(options)
    (item,) = as_inputs([module])
    source = item if isinstance(item, Source) else Source.read(item)
    with settings.start() as run:
        run.scheduler.adopt(child)
        parsed = source.parse(target.triple)  # A bad module is no candidate's fault.
        triple, instructions = parsed.outline().triple, parsed.instructions()
        distinct = _Candidates(base := settings.job(Recipe(""), emit, target))
        numbers, jobs = [*map(distinct.add, several(pipelines, "pipelines"))], distinct.jobs
        source = verified_once(source, parsed)
        parsed.close()

        run.expect("trying candidates")
        size = memory.of_module(len(source.data)).likely
        planned = batches(distinct.paths, instructions, run.scheduler.modules_at_once)
        tasks, shared = [], given(INPUT, source)
        for n, batch in enumerate(planned):
            families = tuple(
                _family([jobs[n] for n in one], base.optimizer_target(triple)) for one in batch
            )
            need = PROCESS_BYTES + size * (2 if any(one.union for one in families) else 1)
            running = task(run_batch, n, kind="candidates", site="anywhere", keep=True, memory=need)
            tasks.append(running(families, timeout, shared))
        outcomes = [one for batch in run.compute(tasks, source.name) for one in batch]

    results: dict[int, Result | Error] = {}
    in_order = (number for batch in planned for family in batch for number in family)
    for number, (output, log) in zip(in_order, outcomes, strict=True):
        results[number] = (
            output
            if isinstance(output, Error)
            else Result(source.name, output.data, jobs[number], output.triple, [log], run.trace)
        )
    return [results[number] for number in numbers]


class _Candidates:
    """Gathers the distinct ones. None runs meanwhile, so what they have in common is worked out
    once."""

    def __init__(self, base: Job) -> None:
        self.jobs: list[Job] = []
        self.paths: list[list[PathStep]] = []
        self._base = base
        self._numbers: dict[Recipe, int] = {}
        self._kinds: dict[object, int] = {}
        self._costs: dict[tuple[str, Catalog], int | None] = {}
        self._fresh = cache(Catalog)  # As in `Recipe.fresh`. Each is pickled only once.

    def add(self, passes: Pipeline | Piece) -> int:
        """Returns its place among the `jobs`."""
        recipe = (passes if isinstance(passes, Pipeline) else Pipeline(passes))._recipe
        if (number := self._numbers.setdefault(recipe, len(self.jobs))) == len(self.jobs):
            refuse_hooks(recipe)
            recipe = replace(recipe, catalog=self._fresh(recipe.catalog.members))
            self.jobs.append(job := replace(self._base, recipe=recipe))
            steps = (self._step(one, recipe.catalog) for one in union.steps(recipe))
            self.paths.append([PathStep(self._kind(job), 0), *steps])
        return number

    def _kind(self, job: Job) -> int:
        """Stands for all that must be the same in a family. A user's schedule is never shared, as
        it would be asked about some stages twice."""
        common = job.schedule.value in SCHEDULES.values() and union.settings(job.recipe)
        key = (common, job.repeatable) if common else object()
        return self._kinds.setdefault(key, len(self._kinds))

    def _step(self, item: Pass, catalog: Catalog) -> PathStep:
        if (key := (str(item), catalog)) not in self._costs:
            passes = [leaf.item for leaf in leaves([item])]
            cost = sum(_COSTS.get(one.name, _OTHER_COST) for one in passes)
            self._costs[key] = None if any(map(catalog.find, passes)) else cost
        return PathStep(key[0], self._costs[key])


def _family(jobs: Sequence[Job], target: Target) -> Family:
    if len(jobs) == 1:
        return Family(jobs)
    try:
        recipe, entries = union.unite([job.recipe for job in jobs], target)
    except Error:
        return Family(jobs)
    return Family(jobs, Union(replace(jobs[0], recipe=recipe), target, entries))
