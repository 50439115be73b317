"""A pipeline's whole text: its passes as `opt` takes them, and then its extensions and edits.

    default<O2>,at<peephole>(instsimplify),without<licm#0>,after<gvn>(globaldce)

The single passes could not stand in for that, as LLVM does not print all of their settings.
"""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from graphpm.errors import Error
from graphpm.passes import registry
from graphpm.passes.points import point_named
from graphpm.passes.tree import Pass, unparse
from graphpm.pipeline.editing import CHANGES, MOVES, Edit
from graphpm.pipeline.recipe import Extension, Recipe, parsed
from graphpm.python_passes.catalog import Catalog
from graphpm.python_passes.control import Piece, as_configured, marked_by, markers
from graphpm.python_passes.declare import Analysis, Declared
from graphpm.python_passes.llvm_analyses import built_in
from graphpm.python_passes.plugins import installed


class PipelineText(str):
    """In a graph in memory, it also knows what no text holds: Python passes and libraries."""

    recipe: Recipe

    @classmethod
    def of(cls, recipe: Recipe) -> "PipelineText":
        text = cls(text_of(recipe))
        text.recipe = recipe
        return text

    def __deepcopy__(self, _: object) -> "PipelineText":
        return self

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (f"{self}",)


def text_of(recipe: Recipe) -> str:
    return ",".join(filter(None, [recipe.text, *map(str, _written(recipe))]))


def _written(recipe: Recipe) -> Iterator[Pass]:
    for one in recipe.extensions:
        yield Pass(
            f"at<{';'.join(filter(None, (one.point, _quoted(one.triple))))}>", parsed(one.text)
        )
    for edit in recipe.edits:
        action = "without" if (edit.action, edit.text) == ("replace", "") else edit.action
        only = f"#{edit.occurrence}" * (edit.occurrence >= 0)
        yield Pass(f"{action}<{_quoted(edit.name)}{only}>", parsed(edit.text))


def _quoted(text: str) -> str:
    return re.sub("[%,()#]", lambda found: f"%{ord(found[0]):02X}", text)


def split(texts: Iterable[str], own: Container[str]) -> tuple[list[str], list[Extension | Edit]]:
    """The passes of each text, and the changes that follow them. `own` names Python's passes."""
    passes, changes = list[str](), list[Pass]()
    for text in texts:
        kept = []
        for item in parsed(text):
            if item.name in CHANGES and item.parameters and item.name not in own:
                changes.append(item)
            elif changes:
                raise Error(f"'{item}' stands after '{changes[-1]}', and edits must come last")
            else:
                kept.append(item)
        passes += filter(None, [unparse(kept)])
    return passes, [*map(_read, changes)]


def _read(item: Pass) -> Extension | Edit:
    inside = unparse(item.children)
    if item.name == "at":
        point, _, triple = item.parameters.partition(";")
        return Extension(point_named(point), inside, unquote(triple))
    name, marked, number = item.parameters.partition("#")
    if marked and not number.isdecimal():
        raise Error(f"'{item}' needs an occurrence after its #, counted from zero")
    if item.name in MOVES and not (marked and re.fullmatch(r"[^,(#]+#\d+", inside)):
        raise Error(f"'{item}' needs two single passes, as in {item.name}<gvn#0>(licm#1)")
    if item.name == "without" and inside:
        raise Error(f"'{item}' takes no passes; use replace<{item.parameters}>")
    action = "replace" if item.name == "without" else item.name
    return Edit(action, unquote(name), int(number) if marked else -1, inside)


def resolve(pieces: Iterable[Piece], known: Iterable[Declared]) -> tuple[list[str], Catalog]:
    """Each piece's text, and a catalog that has its passes. Installed ones are found by name, and
    those that `when` and `per_function` make of an analysis are made again."""
    members, texts = list(known), []
    for configured in map(as_configured, pieces):
        members += configured.declared
        texts.append(configured.text)
    tables = {member.name for member in members}, registry.passes(), registry.ADAPTORS, CHANGES
    items = [item for text in texts for item in _walk(parsed(text))]
    asked = {item.parameters for item in items if item.name in ("require", "invalidate")}
    asked -= {member.name for member in members}
    members += (one for one in (built_in() if asked else ()) if one.name in asked)
    for name in dict.fromkeys(item.name for item in items if not item.children):
        members += [] if "#" in name or any(name in t for t in tables) else installed(name)
    members += _for_conditions(items, members)
    return [text for text in texts if text], Catalog(members)


def _walk(passes: Iterable[Pass]) -> Iterator[Pass]:
    for item in passes:
        yield from (item, *_walk(item.children))


def _for_conditions(items: Sequence[Pass], members: Sequence[Declared]) -> list[Declared]:
    """What the text of a `when` or a `per_function` needs, and no plugin defines."""
    found: list[Declared] = []
    for item in items:
        name = marked_by(item.name)
        guards = name and any(one.text.startswith(f"only<graphpm.{name}=") for one in items)
        if item.name == "when" and item.children:
            found.append(_condition(item.parameters, "module", members))
        elif guards and all(one.name != item.name for one in members):
            found += markers(_condition(name, "function", members))
    return found


def _condition(name: str, scope: str, members: Iterable[Declared]) -> Analysis[Any]:
    def known() -> Iterator[Declared]:
        yield from Catalog(members).analyses.values()
        yield from built_in()
        yield from installed(name)

    for one in known():
        if isinstance(one, Analysis) and (one.name, one.scope) == (name, scope):
            return one
    raise Error(
        f"the pipeline chooses its passes by the {scope} analysis '{name}', and no plugin has "
        f"that: load a plugin that defines it with @graphpm.{scope}_analysis"
    )
