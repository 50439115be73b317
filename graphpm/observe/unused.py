"""Warnings of passes that were asked for, and had nothing to run on."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from graphpm.llvm.target import Target
from graphpm.passes import registry
from graphpm.pipeline import expansion
from graphpm.pipeline.recipe import Recipe
from graphpm.serialization.trace import Span

_UNITS = {"cgscc": "SCCs", "loop": "loops"}


def never_ran(recipe: Recipe, module: str, spans: Iterable[Span]) -> Iterator[str]:
    """A warning for each of the user's own passes that found only `optnone` functions."""
    counts: defaultdict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    for run in (run for span in spans for run in span.passes):
        if run.name not in registry.passes():
            counts[run.index, run.name].update(run.skipped, runs=run.runs)
    for (_, name), count in sorted(counts.items()):
        if count["optnone"] == count.total() > 0:
            declared = recipe.catalog.passes.get(name)
            units = _UNITS.get(declared.scope if declared else "", "functions")
            yield (
                f"in {module}, pass '{name}' ran on 0 of {count.total()} {units}: optnone. "
                f"Compile with -O1 or more, or make it a required pass"
            )


def report_unattached(recipe: Recipe, plugins: Iterable[str]) -> None:
    """For a command that runs one of LLVM's own pipelines, and names no pass."""
    declared = recipe.catalog.passes
    if declared and not recipe.python_passes:
        logging.getLogger("graphpm").warning(
            "%s: no pass of it is in the pipeline. Give '%s' an extension point with at=, "
            "or name it in -passes",
            ", ".join(plugins),
            next(iter(declared)),
        )


def report_never_fired(recipes: Sequence[Recipe], targets: Collection[Target]) -> None:
    for extension in expansion.never_fired(recipes, targets):
        logging.getLogger("graphpm").warning(
            "'%s' did not run: the extension point %s never fires in %s",
            extension.text,
            extension.point,
            " or ".join(repr(recipe.text) for recipe in recipes if recipe.text)
            or "an empty pipeline",
        )
