"""Control flow for pipelines: repeats, conditions, and a pipeline for each function."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from graphpm import ir
from graphpm.errors import Error
from graphpm.passes.tree import parse, unparse
from graphpm.python_passes.declare import (
    CFG,
    Analysis,
    Configured,
    Declared,
    PythonPass,
    function_analysis,
    function_pass,
)

Piece = str | PythonPass | Configured


def as_configured(piece: Piece) -> Configured:
    if isinstance(piece, str):
        return Configured((), unparse(parse(piece)))
    if not isinstance(piece, PythonPass | Configured):
        raise Error(f"{piece!r} is neither a pass nor a pipeline's text")
    return piece() if isinstance(piece, PythonPass) else piece


def _joined(pieces: Iterable[Piece]) -> Configured:
    parts = [part for part in map(as_configured, pieces) if part.text]
    if not parts:
        raise Error("there must be at least one pass")
    declared = tuple(one for part in parts for one in part.declared)
    return Configured(declared, ",".join(part.text for part in parts))


def repeat(*passes: Piece, limit: int) -> Configured:
    """A part of a pipeline that repeats the passes until they change nothing, `limit` times at
    most.

    Function passes repeat for each function on its own, and other passes repeat for the module. In
    a pipeline's text, a limit of 5 is written `fixpoint<5>(...)`.
    """
    if not isinstance(limit, int) or limit < 1:
        raise Error(f"the limit of a repeat must be at least 1, not {limit!r}")
    body = _joined(passes)
    return Configured(body.declared, f"fixpoint<{limit}>({body.text})")


def when(condition: Analysis[Any], /, *passes: Piece) -> Configured:
    """A part of a pipeline that runs the passes only where an analysis gives a true result.

    A module analysis decides whether they run at all. A function analysis chooses the functions
    that they run on.
    """
    if not isinstance(condition, Analysis):
        raise Error(f"a condition is a function or module analysis, not {condition!r}")
    body = _joined(passes)
    if condition.scope == "function":
        return _chosen(condition, {"True": body}, truth=True)
    return Configured((condition, *body.declared), f"when<{condition.name}>({body.text})")


def per_function(
    choose: Analysis[str] | Callable[[ir.Function], str], passes: Mapping[str, Piece], /
) -> Configured:
    """A part of a pipeline that gives different functions different passes.

    `choose` is a function or a function analysis, and gives a key of `passes` for each function.
    The entries run in turn, each on the functions that have its key. Any module passes in an entry
    run on the whole module. An entry with `<Os>` or `<Oz>` gives its functions the attributes that
    clang would give them at that level.
    """
    analysis = choose if isinstance(choose, Analysis) else _as_analysis(choose)
    if analysis.scope != "function" or not all(re.fullmatch(r"[\w.-]+", key) for key in passes):
        raise Error("per_function takes a function analysis, and passes keyed by plain words")
    return _chosen(analysis, {key: _joined([piece]) for key, piece in passes.items()})


@cache
def _as_analysis(choose: Callable[[ir.Function], str]) -> Analysis[str]:
    named = inspect.isfunction(choose) and choose.__name__.isidentifier()
    return (
        function_analysis(choose)
        if named
        else function_analysis(name="choice")(lambda fn: choose(fn))
    )


def _chosen(
    analysis: Analysis[Any], bodies: Mapping[str, Configured], *, truth: bool = False
) -> Configured:
    """A function's choice is an attribute while the pipelines run, so it follows it into shards."""
    mark, unmark = markers(analysis)
    sizes = {key: "".join(re.findall(r"<O([sz])>", body.text)[:1]) for key, body in bodies.items()}
    choices = "" if truth else "+".join(f"{key}:{size}".rstrip(":") for key, size in sizes.items())
    declared: list[Declared] = [
        mark,
        unmark,
        *(d for body in bodies.values() for d in body.declared),
    ]
    guarded = [f"only<graphpm.{analysis.name}={key}>({body.text})" for key, body in bodies.items()]
    first = mark(choices=choices).text if choices else mark.name
    return Configured(tuple(declared), ",".join([first, *guarded, unmark.name]))


def marked_by(name: str) -> str:
    """The analysis that one of the `markers` is named after. Empty for any other name."""
    return found[1] if (found := re.fullmatch("(?:un)?mark-(.+)", name)) else ""


@cache
def markers(analysis: Analysis[Any]) -> tuple[PythonPass, PythonPass]:
    """The passes that put the analysis's answer on each function, and that take it off again."""
    attribute = f"graphpm.{analysis.name}"

    @function_pass(
        name=f"mark-{analysis.name}", requires=[analysis], preserves=[CFG], required=True
    )
    def mark(fn: ir.Function, answer: object, *, choices: str = "") -> None:
        sizes = dict(choice.partition(":")[::2] for choice in choices.split("+") if choice)
        if sizes and answer not in sizes:
            raise Error(f"'{analysis.name}' chose {answer!r}, which is none of {', '.join(sizes)}")
        fn.attributes[attribute] = str(answer if sizes else bool(answer))
        if (size := sizes.get(str(answer))) and "optnone" not in fn.attributes:
            fn.attributes.add("optsize minsize" if size == "z" else "optsize")

    @function_pass(name=f"unmark-{analysis.name}", preserves=[CFG], required=True)
    def unmark(fn: ir.Function) -> None:
        fn.attributes.discard(attribute)

    return mark, unmark
