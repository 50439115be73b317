"""Tries many pipelines on one link.

The pre-link pipeline runs once. Each candidate is then a task, which makes the whole link, with an
lld of its own, in its worker's child process. So a crash costs only that process.
"""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from logging.handlers import BufferingHandler
from typing import Any, NamedTuple

from graphpm.api.candidates import candidate_options, refuse_hooks
from graphpm.api.options import Options
from graphpm.api.pipeline import Pipeline, several
from graphpm.api.result import Module, Result
from graphpm.engine.candidates import plain_error
from graphpm.engine.crashes import CrashHandler
from graphpm.errors import Error
from graphpm.llvm.source import Source, StrPath
from graphpm.lto.inputs import Inputs, prepare
from graphpm.lto.linking import LinkForm, link_inputs, link_prepared, recipes
from graphpm.observe.log import TaskResult
from graphpm.pipeline.recipe import Recipe
from graphpm.plan import memory
from graphpm.python_passes.control import Piece
from graphpm.python_passes.user_code import Portable
from graphpm.schedulers.budget import PROCESS_BYTES
from graphpm.schedulers.process import WorkerProcess, contained
from graphpm.schedulers.workspace import Crashed, this_worker
from graphpm.strategies.protocol import task
from graphpm.tasks.context import TaskContext
from graphpm.tasks.load.merge import NAME

_Recipes = tuple[Recipe, Recipe]  # Before the link, and in it.


class _Candidate(NamedTuple):
    inputs: Inputs
    recipes: _Recipes
    form: LinkForm
    options: Portable  # `Options`, which may hold a user's schedule.


def run_on_link(
    inputs: Iterable[Module | StrPath],
    pipelines: Iterable[Pipeline | Piece],
    emit: str,
    child: WorkerProcess,
    /,
    *,
    level: str = "O2",
    pre_link_passes: Pipeline | str | None = None,
    link_args: Sequence[str] = (),
    merge: str = "auto",
    **options: Any,
) -> list[Result | Error]:
    form = LinkForm(level, emit, link_args, merge)
    settings, timeout = candidate_options(options)
    if settings.on_cluster:
        raise Error("a link reads this machine's libraries, so its candidates need local workers")
    wanted = [
        recipes(one if isinstance(one, Pipeline | str) else Pipeline(one), pre_link_passes or "")
        for one in several(pipelines, "pipelines")
    ]
    for _, after in wanted:
        refuse_hooks(after)
    in_worker = Portable(replace(settings, scheduler="sync", jobs=1, memory=None, progress=None))

    outcomes: dict[_Recipes, Result | Error] = {}
    candidates: list[_Candidate] = []
    with settings.start() as run:
        run.scheduler.adopt(child)
        pre_link = _PreLink(link_inputs(inputs), settings, timeout)
        for pair in dict.fromkeys(wanted):
            if isinstance(prepared := pre_link.inputs_after(pair[0]), Error):
                outcomes[pair] = prepared
            else:
                candidates.append(_Candidate(prepared, pair, form, in_worker))
        run.expect("trying candidates")
        need = PROCESS_BYTES + memory.of_module(pre_link.bitcode_bytes).likely
        tasks = [
            task(_run, n, kind="candidates", site="anywhere", keep=True, memory=need)(one, timeout)
            for n, one in enumerate(candidates)
        ]
        outcomes |= zip((one.recipes for one in candidates), run.compute(tasks, NAME), strict=True)
    return [outcomes[pair] for pair in wanted]


class _PreLink:
    """Prepares the inputs once for each pre-link pipeline. Those differ where the pre-link passes
    are text, which takes each candidate's plugins and extensions."""

    def __init__(
        self, given: Sequence[Source | StrPath], options: Options, timeout: float | None
    ) -> None:
        self._given = given
        contain = CrashHandler(wanted=False)
        self._options = replace(
            options, scheduler="processes", timeout=timeout, _crash_handler=contain
        )
        # A bad input is no candidate's fault.
        self._as_given = self._prepare(Recipe("", role="pre-link"))
        self._prepared: dict[Recipe, Inputs | Error] = {}
        self.bitcode_bytes = self._as_given.bitcode_bytes

    def inputs_after(self, recipe: Recipe) -> Inputs | Error:
        if not (recipe.text or recipe.prepares_modules or recipe.llvm_options):
            return self._as_given
        if recipe not in self._prepared:
            try:
                self._prepared[recipe] = self._prepare(recipe)
            except Error as problem:
                self._prepared[recipe] = problem
        return self._prepared[recipe]

    def _prepare(self, recipe: Recipe) -> Inputs:
        """Without what belongs to this process's trace."""
        inputs = prepare(self._given, recipe, self._options)
        return replace(inputs, run=None)


def _run(
    context: TaskContext, candidate: _Candidate, timeout: float | None
) -> TaskResult[Result | Error, None]:
    try:
        outcome, warnings = contained(_link, (candidate,), timeout)
    except Error as problem:
        outcome = plain_error(problem, NAME) if isinstance(problem, Crashed) else problem
        warnings = []
    return TaskResult(outcome, None, [], warnings, [])


def _link(candidate: _Candidate) -> tuple[Result | Error, list[str]]:
    """In the child process. Also returns the warnings, which are for the caller's logger."""
    contain = CrashHandler(wanted=False, leave=this_worker.on_crash)
    options = replace(candidate.options.value, _crash_handler=contain)
    with _logged() as records:
        outcome: Result | Error
        try:
            outcome = link_prepared(candidate.inputs, *candidate.recipes, candidate.form, options)
        except Error as problem:
            outcome = plain_error(problem)
        return outcome, [one.getMessage() for one in records]


@contextmanager
def _logged() -> Iterator[list[logging.LogRecord]]:
    logger, handler = logging.getLogger("graphpm"), BufferingHandler(sys.maxsize)
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
