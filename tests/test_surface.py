"""surface.txt lists all that is public, and so permanent. A line may be added, but never changed.

It also says where each name was first defined, because reproducers hold pickles that name that
place. A name that moves needs a line in `moved.MOVED`.
Run this file to print the list anew.
"""

import inspect
import re
from dataclasses import fields, is_dataclass
from pathlib import Path

from support import graphpm

import graphpm as gp
from graphpm.api.pipeline import CompileArguments
from graphpm.lto.linking import LinkArguments
from graphpm.python_passes.declare import _PassSettings
from graphpm.serialization import moved, trace

COMMANDS = ("opt", "link", "graph", "report", "bisect", "reduce", "replay", "passes")


def parameters(function):
    bare = [
        one.replace(annotation=one.empty) for one in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(bare))


def members(kind):
    names = {*vars(kind), *(one.name for one in (fields(kind) if is_dataclass(kind) else ()))}
    if inspect.isfunction(kind.__init__) and not is_dataclass(kind):
        names.update(re.findall(r"self\.(\w+)[^=\n]* = ", inspect.getsource(kind.__init__)))
    for name in sorted(name for name in names if name[0] != "_"):
        member = getattr(kind, name, None)
        written = inspect.isfunction(member) or inspect.ismethod(member)
        yield name + (parameters(member) if written else "")


def first_home(thing):
    return {now: first for first, now in moved.MOVED.items()}.get(
        thing.__module__, thing.__module__
    )


def surface():
    for home in (gp, gp.analyses, gp.schedules, gp.ir):
        for name in sorted(home.__all__):
            thing, full = getattr(home, name), f"{home.__name__}.{name}"
            if inspect.isfunction(thing):
                yield f"{full}{parameters(thing)} in {first_home(thing)}"
            elif inspect.isclass(thing):
                yield f"{full} in {first_home(thing)}"
                yield from (f"{full}.{member}" for member in members(thing))
            else:
                yield full
    for part in (trace.Span, trace.PassRun, trace.Change, trace.TaskRun, trace.Scaling):
        yield from (f"{part.__name__}.{member}" for member in members(part))
    yield from (f"pass setting {name}=" for name in sorted(_PassSettings.__optional_keys__))
    for made in (gp.Module, gp.Pipeline, gp.schedules.Whole):
        yield made.__name__ + parameters(made)
    yield from (f"option {name}=" for name in sorted(CompileArguments.__optional_keys__))
    own = LinkArguments.__optional_keys__ - CompileArguments.__optional_keys__
    yield from (f"option of link {name}=" for name in sorted(own))
    for command in COMMANDS:
        listed = re.findall(r"^  (-[\w-]+)", graphpm(command, "--help").out, re.M)
        yield from (f"graphpm {command} {flag}" for flag in sorted(listed))


def test_the_public_surface_is_what_was_promised():
    assert list(surface()) == Path(__file__).with_name("surface.txt").read_text().splitlines()


if __name__ == "__main__":
    print(*surface(), sep="\n")
