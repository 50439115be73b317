"""Runs many pipelines on one module, as one Dask graph whose tasks are batches of them.

A candidate's result is what its pipeline gives alone. How candidates are batched, and which of them
share a prefix, changes only the time that they take.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Unpack

from graphpm.api.options import check_timeout
from graphpm.api.pipeline import CompileArguments, Pipeline, as_inputs, target_and_options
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
from graphpm.plan.batches import Step, batches
from graphpm.plan.schedule import SCHEDULES
from graphpm.plan.state import INPUT
from graphpm.plan.task import Task
from graphpm.python_passes.catalog import Catalog
from graphpm.python_passes.control import Piece
from graphpm.schedulers.budget import PROCESS_BYTES
from graphpm.tasks.job import Job

# Beside the costs in the table of facts.
_STANDARD = dict.fromkeys(("default", "lto", "lto-pre-link", "thinlto", "thinlto-pre-link"), 150)
_COSTS, _OTHER_COST = facts.FUNCTION_PASSES | facts.CGSCC_PASSES | _STANDARD, 2

_WORTH_VERIFYING_ONCE = 16  # Candidates.


def run_candidates(
    module: Module | StrPath,
    pipelines: Iterable[Pipeline | Piece],
    *,
    emit: str = "bc",
    **options: Unpack[CompileArguments],
) -> list[Result | Error]:
    """Gives each pipeline's result, or its error. One that crashes, or runs into the `timeout`,
    fails alone."""
    timeout = options.pop("timeout", None)  # Candidates run in processes, whatever the scheduler.
    check_timeout(timeout)
    target, settings = target_and_options(emit, options)
    if settings.debug or settings.instrumentation or settings.follow or settings.reproducer:
        raise Error("candidates share their work, so none can be debugged: run that one alone")
    if settings.order or settings.place:
        raise Error("a candidate stays on one worker, so there are no shards to order or place")
    (item,) = as_inputs([module])
    source = item if isinstance(item, Source) else Source.read(item)
    parsed = source.parse(target.triple)  # A bad module is no candidate's fault.
    triple, instructions = parsed.outline().triple, parsed.instructions()

    base, recipes = settings.job(Recipe(""), emit, target), _recipes(pipelines)
    jobs = [replace(base, recipe=recipe) for recipe in dict.fromkeys(recipes)]
    if len(jobs) >= _WORTH_VERIFYING_ONCE:
        source = verified_once(source, parsed, target.triple)
    parsed.close()
    size = memory.of_module(len(source.data)).likely
    with settings.start() as run:
        run.expect("trying candidates")
        planned = batches([*map(_steps, jobs)], instructions, run.scheduler.modules_at_once)
        tasks: list[Task] = []
        for batch in planned:
            families = [
                _family([jobs[n] for n in one], base.optimizer_target(triple)) for one in batch
            ]
            need = PROCESS_BYTES + size * (2 if any(one.union for one in families) else 1)
            arguments = (families, timeout)
            tasks.append(
                Task("candidates", len(tasks), arguments, (INPUT,), site="anywhere", memory=need)
            )
        keys = {task.key for task in tasks}
        kept, _ = run.compute(tasks, {INPUT: source}, keys, source.name, lambda _: run_batch)
        outcomes = [one for batch in run.scheduler.fetch([*kept.values()]) for one in batch]

    results: dict[Recipe, Result | Error] = {}
    in_order = (jobs[n] for batch in planned for family in batch for n in family)
    for job, (output, log) in zip(in_order, outcomes, strict=True):
        results[job.recipe] = (
            output
            if isinstance(output, Error)
            else Result(source.name, output.data, job, output.triple, [log], run.trace)
        )
    return [results[recipe] for recipe in recipes]


def _recipes(pipelines: Iterable[Pipeline | Piece]) -> list[Recipe]:
    """As `Recipe.fresh`, but the same Python passes are pickled only once."""
    recipes, fresh = [], cache(Catalog)
    for given in pipelines:
        recipe = (given if isinstance(given, Pipeline) else Pipeline(given))._recipe
        recipes.append(replace(recipe, catalog=fresh(recipe.catalog.members)))
        for declared in recipes[-1].python_passes:
            if declared.hooks:
                raise Error(
                    f"'{declared.name}' has hooks, which a shared prefix could not run once"
                )
    return recipes


def _steps(job: Job) -> list[Step]:
    """The first stands for all that must be the same in a family. A user's schedule has none, as
    it would be asked about some stages twice."""
    common = job.schedule.value in SCHEDULES.values() and union.settings(job.recipe)
    first = Step((common, job.repeatable) if common else object(), 0)
    return [first, *(Step(one, _cost(one, job.recipe)) for one in union.steps(job.recipe))]


def _cost(step: Pass, recipe: Recipe) -> int | None:
    passes = [leaf.item for leaf in leaves([step])]
    if any(map(recipe.catalog.find, passes)):
        return None
    return sum(_COSTS.get(item.name, _OTHER_COST) for item in passes)


def _family(jobs: Sequence[Job], target: Target) -> Family:
    if len(jobs) == 1:
        return Family(jobs)
    try:
        recipe, entries = union.unite([job.recipe for job in jobs], target)
    except Error:
        return Family(jobs)
    return Family(jobs, Union(replace(jobs[0], recipe=recipe), target, entries))
