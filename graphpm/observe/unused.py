"""Passes that were asked for, and would not run: an error where a program depends on them."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from graphpm.errors import Error
from graphpm.llvm.target import Target
from graphpm.passes import registry
from graphpm.passes.points import LINK_TIME
from graphpm.passes.tree import leaves, parse
from graphpm.pipeline import expansion
from graphpm.pipeline.recipe import Extension, Recipe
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


def report_unattached(recipe: Recipe, plugins: Iterable[str], *, in_build: bool) -> None:
    """For a command that runs one of LLVM's own pipelines, and names no pass."""
    declared = recipe.catalog.passes
    if own := [name for name in declared if name != "link-builtin-bitcode"]:
        text = (
            f"{', '.join(plugins)}: no pass of it is in the pipeline. Give '{own[0]}' an extension "
            f"point with at=, or name it in -passes"
        )
        _report(text if not recipe.python_passes else "", fatal=in_build)


def report_never_fired(
    recipes: Sequence[Recipe],
    targets: Collection[Target],
    *,
    in_build: bool,
    link_may_follow: bool = False,
    ran_earlier: Collection[str] = (),
) -> None:
    """Of the passes at extension points that none of these pipelines has.

    It is an error if a required pass runs nowhere. `in_build`, which is a link or a compile under
    graphpm-cc, it is one for the others too, unless the user's own pipeline has chosen among them.
    """
    idle = expansion.never_fired(recipes, targets)
    attached = [one for recipe in recipes for one in recipe.attached]
    for_target = (one for one in attached if any(one.applies_to(t.triple) for t in targets))
    running = {*ran_earlier, *(one.text for one in for_target if one not in idle)}
    all_wanted = in_build and not any(map(_names_own_pass, recipes))
    pipelines = " or ".join(repr(recipe.text) for recipe in recipes if recipe.text)
    for one in idle:
        if one.text in ran_earlier:
            continue
        text = (
            f"'{one.text}' did not run: the extension point {one.point} never fires in "
            f"{pipelines or 'an empty pipeline'}"
        )
        during = _during(one, recipes)
        if during and (during == "link") != any(
            recipe.role == "link" for recipe in recipes if recipe.text
        ):
            text = f"'{one.text}' did not run: it attaches itself only at {during} time"
        if recipes[-1].role == "link" and len(recipes) > 1 and not recipes[0].text:
            text += ", and graphpm-cc has not run it on any input"
        needed = _is_required(one, recipes) or (all_wanted and not may_be_skipped(one, recipes))
        later = link_may_follow and (one.point in LINK_TIME or during == "link")
        _report(text, fatal=needed and not later and one.text not in running)


def may_be_skipped(extension: Extension, recipes: Sequence[Recipe]) -> bool:
    """-O0 has no `peephole`, and skips optional passes anyway. Meson's test programs use it."""
    at_o0 = any(recipe.text.endswith("<O0>") for recipe in recipes)
    return at_o0 and extension.point == "peephole" and not _is_required(extension, recipes)


def _during(extension: Extension, recipes: Sequence[Recipe]) -> str:
    declared = (recipe.catalog.passes.get(extension.text) for recipe in recipes)
    return next((one.during for one in declared if one), "")


def _names_own_pass(recipe: Recipe) -> bool:
    texts = (recipe.text, *(edit.passes for edit in recipe.edits))
    return any(recipe.catalog.find(leaf.item) for text in texts for leaf in leaves(parse(text)))


def _is_required(extension: Extension, recipes: Sequence[Recipe]) -> bool:
    items = [leaf.item for leaf in leaves(parse(extension.text))]
    declared = (recipe.catalog.find(item) for recipe in recipes for item in items)
    return any(one and one.required for one in declared)


def _report(text: str, *, fatal: bool) -> None:
    if text and fatal:
        raise Error(text)
    if text:
        logging.getLogger("graphpm").warning("%s", text)
