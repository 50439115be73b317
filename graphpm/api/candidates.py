"""Runs many pipelines on one module, as one Dask graph in which shared prefixes run once.

Every top-level pass is a task from bitcode to bitcode, whether or not another candidate shares it.
So no candidate's result depends on which others run beside it.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Unpack

from graphpm.api.pipeline import CompileArguments, Pipeline, as_inputs, target_and_options
from graphpm.api.result import Module, Result
from graphpm.engine.crashes import CrashHandler
from graphpm.engine.modules import run_each
from graphpm.engine.run import Run
from graphpm.errors import Error
from graphpm.llvm.source import Source, StrPath
from graphpm.passes.tree import parse
from graphpm.pipeline.recipe import Recipe, adapted
from graphpm.plan import memory
from graphpm.plan.task import Task
from graphpm.python_passes.catalog import Catalog
from graphpm.python_passes.control import Piece
from graphpm.python_passes.declare import Analysis
from graphpm.schedulers.budget import PROCESS_BYTES
from graphpm.schedulers.local import LocalScheduler
from graphpm.schedulers.process import contained
from graphpm.schedulers.workspace import this_worker
from graphpm.tasks.context import TaskContext
from graphpm.tasks.job import Job
from graphpm.tasks.log import Log, TaskResult
from graphpm.tasks.whole import Output

_Outcome = Output | Error


def run_candidates(
    module: Module | StrPath,
    pipelines: Iterable[Pipeline | Piece],
    *,
    emit: str = "bc",
    **options: Unpack[CompileArguments],
) -> list[Result | Error]:
    """Gives each pipeline's result, or its error. One that crashes, or runs into the `timeout`,
    fails alone."""
    timeout = options.pop("timeout", None)  # Each step has a process, whatever the scheduler.
    target, settings = target_and_options(emit, options)
    if settings.debug or settings.instrumentation or settings.follow or settings.reproducer:
        raise Error("candidates share their work, so none can be debugged: run that one alone")
    if settings.order or settings.place:
        raise Error(
            "each step of a candidate is one task, so there are no shards to order or place"
        )
    (item,) = as_inputs([module])
    source = item if isinstance(item, Source) else Source.read(item)
    source.parse(target.triple)  # A bad module is no candidate's fault.
    base = settings.job(Recipe(""), "bc", target)
    recipes = [(p if isinstance(p, Pipeline) else Pipeline(p))._recipe.fresh() for p in pipelines]

    tasks: dict[tuple[str, Recipe, str], Task] = {}
    paths, size = [], memory.of_module(len(source.data)).likely + PROCESS_BYTES
    for recipe in recipes:
        steps = [(step, "bc") for step in _steps(recipe)]
        if emit != "bc" or not steps:
            steps.append((_step_of(recipe, ""), emit))
        path: list[str] = []
        for step, form in steps:
            job = replace(base, recipe=step, emit=form)
            given = path[-1] if path else "input"
            arguments = (job, timeout)
            new = Task("candidate", len(tasks), arguments, (given,), site="anywhere", memory=size)
            path.append(tasks.setdefault((path[-1] if path else "", step, form), new).key)
        paths.append(path)

    with settings.start() as run:
        run.expect("trying candidates")
        start = {"input": (Output("", source.data), Log(source.name))}
        ends = {path[-1] for path in paths}
        kept, _ = run.compute([*tasks.values()], start, ends, source.name, lambda _: _step)
        finished = dict(zip(kept, run.scheduler.fetch([*kept.values()]), strict=True))

    def result(recipe: Recipe, done: tuple[_Outcome, Log]) -> Result | Error:
        output, log = done
        if isinstance(output, Error):
            return output
        job = replace(base, recipe=recipe, emit=emit)
        return Result(source.name, output.data, job, output.triple, [log], run.trace)

    return [result(recipe, finished[path[-1]]) for recipe, path in zip(recipes, paths, strict=True)]


def _bare(recipe: Recipe) -> Recipe:
    """For a later step: the libraries have been linked."""
    attached = tuple(one for one in recipe.attached if one.point != "pre-builtin-link")
    return replace(recipe, libraries=(), offered=(), extensions=attached, edits=())


def _steps(recipe: Recipe) -> list[Recipe]:
    for declared in recipe.python_passes:
        if declared.hooks:
            raise Error(f"'{declared.name}' has hooks, which a shared prefix could not run once")
    passes = parse(recipe.text)
    if recipe.edits or recipe.prepares_modules:  # These refer to the pipeline as a whole.
        return [recipe]
    return [_step_of(recipe, adapted([item], recipe.catalog)) for item in passes]


def _step_of(recipe: Recipe, text: str) -> Recipe:
    """It knows only the Python that it names, or it could not be shared with other candidates."""
    step = replace(_bare(recipe), text=text)
    words = set(re.findall(r"[\w.-]+", ",".join([text, *(one.text for one in step.extensions)])))
    members = recipe.catalog.members
    named = [one for one in (*members, *recipe.catalog.analyses.values()) if one.name in words]
    analyses = [one for one in members if isinstance(one, Analysis)] if named else []
    return replace(step, catalog=Catalog([*named, *analyses]))


def _step(
    context: TaskContext, job: Job, timeout: float | None, given: tuple[_Outcome, Log]
) -> TaskResult[tuple[_Outcome, Log]]:
    (before, so_far), name = given, context.module
    log = Log(name)
    if isinstance(before, Error):
        return log.done((before, so_far))
    try:
        output, inner = contained(_alone, (job, Source(name, before.data)), timeout)
    except Error as problem:
        text = str(problem)
        blamed = text if text.startswith(name) else f"{name}: {text}"
        return log.done((Error(blamed), so_far))
    for span in inner.spans:
        span.worker = this_worker.name
    # A record's position counts from its own step, and must come after those of earlier ones.
    offset = max((record.position + 1 for record in so_far.records), default=0)
    emitted = [record._replace(position=record.position + offset) for record in inner.records]
    so_far = Log(name, records=[*so_far.records, *emitted])
    return TaskResult((output, so_far), inner.spans, inner.warnings, [])


def _alone(job: Job, source: Source) -> tuple[Output, Log]:
    with LocalScheduler("sync", 1) as scheduler:
        run = Run(scheduler, crash_handler=CrashHandler(wanted=False, leave=this_worker.last_words))
        return run_each(run, job, [source], publish=False)[0]
