"""`Pipeline.from_graph`: finds the pipeline that a graph was drawn from, and edits that."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from graphpm.errors import Error
from graphpm.graph import reading
from graphpm.graph.to_edits import recipe_for
from graphpm.llvm import _native
from graphpm.llvm.options import parse_llvm_options
from graphpm.llvm.source import StrPath
from graphpm.llvm.target import Target
from graphpm.pipeline import expansion
from graphpm.pipeline.recipe import Recipe
from graphpm.pipeline.text import PipelineText

Value = TypeVar("Value")
WithText = Callable[[Recipe, str], Recipe]


def recipe_of(graph: "reading.UserGraph | StrPath", given: Recipe, with_text: WithText) -> Recipe:
    """`given` has the plugins, libraries and options that came beside the graph."""
    if not isinstance(graph, str | os.PathLike):
        return _recipe_of(graph, given, with_text)
    read = reading.read_file(graph)
    try:
        return _recipe_of(read, given, with_text)
    except Error as problem:
        raise Error(f"{graph}: {str(problem).removeprefix('the graph: ')}") from None


def _recipe_of(graph: "reading.UserGraph", given: Recipe, with_text: WithText) -> Recipe:
    nodes, order = reading.passes_in(graph)
    text, triple = (_attribute(graph, key, str) for key in ("pipeline", "triple"))
    if isinstance(text, PipelineText):
        own = replace(text.recipe, role="compile")
        drawn = [one.text for one in own.offered]
        base = replace(
            own.with_plugins_of(given),
            libraries=own.libraries + given.libraries,
            llvm_options=own.llvm_options + given.llvm_options,
        )
    else:
        options = parse_llvm_options(map(str, _attribute(graph, "llvm_options", list)))
        drawn = _attribute(graph, "attached", list)
        try:
            base = with_text(replace(given, llvm_options=options + given.llvm_options), text)
        except Error as problem:
            raise Error(f"the pipeline that it was drawn from: {problem}") from None
    present = {one.was[1] for one in nodes.values() if one.was}
    undrawn = {one.text for one in base.offered if one in base.attached} - {*drawn, *present}
    target = Target(triple if "triple" in graph.graph else _native.host_triple())
    expansion.expand(base, target)
    absent = graph.graph.get(reading.ABSENT, ())
    return recipe_for(nodes, order, base, target, absent=absent, undrawn=undrawn)


def _attribute(graph: "reading.UserGraph", key: str, kind: type[Value]) -> Value:
    if not isinstance(value := graph.graph.get(key, kind()), kind):
        raise Error(f"the graph's '{key}' must be a {kind.__name__}, and is {value!r}")
    return value
