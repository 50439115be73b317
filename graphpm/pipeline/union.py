"""Puts several pipelines in one pass manager, with the passes that they start with in common.

A module's cached analyses belong to its pass manager, and later passes give other results without
them. So pipelines can share a prefix only if each then picks its own passes from the same manager.
"""

from collections.abc import Sequence
from dataclasses import replace

from graphpm.llvm.target import Target
from graphpm.passes.tree import Pass
from graphpm.pipeline.expansion import expand
from graphpm.pipeline.recipe import Recipe, adapted, parsed
from graphpm.python_passes.catalog import Catalog

_NO_PYTHON = Catalog()


def steps(recipe: Recipe) -> tuple[Pass, ...]:
    """Each goes over the whole module before the next starts. So `sroa,gvn` is a single step, in
    which they take turns on each function."""
    passes = parsed(recipe.text)
    text = adapted(passes, recipe.catalog) if passes else ""
    return passes if text == recipe.text else parsed(text)


def settings(recipe: Recipe) -> Recipe | None:
    """What pipelines must agree on to be united. None if it has to do with the whole pipeline."""
    if recipe.edits or recipe.prepares_modules or recipe.whole_module_option:
        return None
    return replace(recipe, text="", catalog=_NO_PYTHON, extensions=recipe.attached, offered=())


def unite(recipes: Sequence[Recipe], target: Target) -> tuple[Recipe, list[tuple[int, ...]]]:
    """Also gives each one's top-level entries in the expanded union. Fails if their Python passes
    clash in name, or the target lacks one of their passes."""
    common = settings(recipes[0])
    assert common
    common = replace(common, catalog=Catalog(m for one in recipes for m in one.catalog.members))
    texts: list[str] = []
    placed: dict[tuple[Pass, ...], range] = {}
    paths, count = [], 0
    for own in map(steps, recipes):
        prefixes = [own[: n + 1] for n in range(len(own))]
        for prefix in prefixes:
            if prefix not in placed:
                texts.append(f"module({prefix[-1]})")
                size = len(expand(replace(common, text=texts[-1]), target))
                placed[prefix], count = range(count, count + size), count + size
        paths.append(tuple(entry for prefix in prefixes for entry in placed[prefix]))
    return replace(common, text=",".join(texts)), paths
