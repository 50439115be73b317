"""Expands a pipeline to the passes that LLVM really builds for it.

The result only describes them. Printed passes omit thresholds and options, so a task never
rebuilds a pipeline from this tree: it has LLVM build the original text, and picks by position.
"""

import difflib
import re
from collections.abc import Collection, Sequence
from functools import lru_cache

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.target import Target
from graphpm.passes import registry
from graphpm.passes.tree import Pass, leaves, parse
from graphpm.pipeline.editing import CHANGES, Unmatched
from graphpm.pipeline.recipe import Extension, Recipe
from graphpm.python_passes.builtins import link_builtin_bitcode


@lru_cache(maxsize=64)
def expand(recipe: Recipe, target: Target) -> tuple[Pass, ...]:
    """Targets add passes of their own, so the answer depends on `target`."""
    try:
        passes = recipe.describe(target)
    except (_native.LLVMError, Unmatched) as problem:
        raise Error(_explain(str(problem), recipe)) from None
    if any(leaf.item.text.startswith("machine-function") for leaf in leaves(passes)):
        raise Error("machine passes cannot run in an IR pipeline; code generation runs its own")
    if any(declared.is_policy for declared in recipe.catalog.passes.values()):
        _check_policies(passes, recipe)
    return passes


def _check_policies(passes: Sequence[Pass], recipe: Recipe) -> None:
    items = [leaf.item for leaf in leaves(passes)]
    found = [item for item in items if (own := recipe.catalog.find(item)) and own.is_policy]
    for policy in found:
        if policy.text != found[0].text:
            raise Error(f"'{found[0].text}' and '{policy.text}' cannot both be the inlining policy")
        if policy.guard:
            raise Error(f"the inlining policy '{policy.text}' cannot be under a condition")
        # A plugin's own is there at -O0 too.
        if not policy.point and not any(one.name in ("inline", "module-inline") for one in items):
            raise Error(f"the inlining policy '{policy.text}' is in a pipeline with no inliner")


def validate(recipe: Recipe) -> None:
    """Fails unless some target knows every pass, and every Python pass has its options."""
    for item in (
        *recipe.written(),
        *(Pass(own.text) for own in recipe.attached if own in recipe.offered),
    ):
        recipe.catalog.options(item)
        if item.name == link_builtin_bitcode.name and not recipe.libraries:
            raise Error(f"'{item.name}' has no library to link: give --link-builtin-bitcode=FILE")
    try:
        expand(recipe, Target(_native.host_triple()))
    except Error as problem:
        unknown = re.search("^unknown|to edit$", str(problem))
        if not unknown or not any(_accepts(t, recipe) for t in _native.target_triples()):
            raise


def never_fired(recipes: Sequence[Recipe], targets: Collection[Target]) -> list[Extension]:
    """What is attached to a point that none of these pipelines has."""
    fired = {
        (leaf.item.point, extension)
        for recipe in recipes
        for target in (targets if recipe.attached else ())
        for leaf in leaves(expand(recipe, target))
        for extension in recipe.attached
        if recipe.runs(extension, target.triple)
    }
    return [
        extension
        for extension in dict.fromkeys(e for recipe in recipes for e in recipe.attached)
        if (extension.point, extension) not in fired
        and any(extension.applies_to(target.triple) for target in targets)
    ]


def _accepts(triple: str, recipe: Recipe) -> bool:
    try:
        expand(recipe, Target(triple))
    except Error:
        return False
    return True


def _explain(problem: str, recipe: Recipe) -> str:
    point = re.match(r"at ([\w-]+): ", problem)
    place = f"at {point[1]}" if point else f"in {recipe.text!r}"
    invalid = f"invalid pipeline {problem if point else f'{recipe.text!r}: {problem}'}"
    unknown = re.search(r"unknown (?:(\w+) pass|pass name|pipeline name) '([^']*)'", problem)
    if not unknown:
        about_passes = not re.search("LLVM's option|no target for|not a processor", problem)
        return invalid if recipe.text and about_passes else problem
    where, item = unknown[1], parse(unknown[2])[0]
    analyses = [*registry.analyses(), *recipe.catalog.analyses]
    if item.name in ("require", "invalidate") and item.parameters not in analyses:
        return _unknown("analysis", item.parameters, analyses)
    scopes = registry.passes() | {name: p.scope for name, p in recipe.catalog.passes.items()}
    scope = scopes.get(item.name)
    if scope and where and scope != where:
        return f"'{item.name}' is a {scope} pass, and stands among {where} passes {place}"
    if item.name in CHANGES:
        return f"'{item}' is an edit, and those stand only at the end of a whole pipeline's text"
    if scope or item.name in registry.ADAPTORS:
        return invalid
    return _unknown("pass", item.name, [*scopes, *registry.ADAPTORS])


def _unknown(kind: str, name: str, known: list[str]) -> str:
    nearest = difflib.get_close_matches(name, known, n=1, cutoff=0.5)
    return f"unknown {kind} '{name}'" + (f"; did you mean '{nearest[0]}'?" if nearest else "")
