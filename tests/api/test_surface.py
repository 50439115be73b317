"""surface.txt lists all that is public, and so permanent. A line may be added, but never changed.

Run this file to print the list anew.
"""

import inspect
import re
import tomllib
from dataclasses import fields, is_dataclass
from pathlib import Path

from support import BIN, ROOT

import graphpm as gp
from graphpm.api.pipeline import CompileArguments
from graphpm.commands import arguments
from graphpm.commands.standins import cc
from graphpm.llvm.options import OF_OPT
from graphpm.lto.linking import LinkArguments
from graphpm.passes.points import POINTS
from graphpm.passes.tree import Pass
from graphpm.python_passes import declare, plugins, program
from graphpm.serialization import trace

# Of these classes, which have no public name, only some members are public.
PARTLY_PUBLIC = {
    Pass: ("children", "name", "parameters", "scope", "text"),
    declare.PythonPass: ("finalizer", "initializer", "name"),
    declare.Analysis: ("name",),
    program.ProgramAnalysis: ("finalizer", "reducer", "variables"),
}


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


def surface():
    for home in (gp, gp.analyses, gp.schedules, gp.ir):
        for name in sorted(home.__all__):
            thing, full = getattr(home, name), f"{home.__name__}.{name}"
            if inspect.isfunction(thing):
                yield f"{full}{parameters(thing)}"
            elif inspect.isclass(thing):
                yield full
                yield from (f"{full}.{member}" for member in members(thing))
            else:
                yield full
    for part in (trace.Span, trace.PassRun, trace.Change, trace.TaskRun, trace.Scaling):
        yield from (f"{part.__name__}.{member}" for member in members(part))
    yield from (f"pass setting {name}=" for name in sorted(declare._PassSettings.__optional_keys__))
    for made in (gp.Module, gp.Pipeline, gp.schedules.Whole):
        yield made.__name__ + parameters(made)
    yield from (f"option {name}=" for name in sorted(CompileArguments.__optional_keys__))
    own = LinkArguments.__optional_keys__ - CompileArguments.__optional_keys__
    yield from (f"option of link {name}=" for name in sorted(own))
    for kind, public in PARTLY_PUBLIC.items():
        own = {*dir(kind), *(one.name for one in fields(kind))}
        yield from (f"{kind.__name__}.{name}" for name in public if name in own)
    settings = sorted(declare._FunctionAnalysisSettings.__optional_keys__)
    yield from (f"analysis setting {name}=" for name in settings)
    yield from (f"extension point {name}" for name in POINTS)
    yield f"entry-point group {plugins.ENTRY_POINTS}"
    yield from command_line()


def flags(parser):
    """Each spelling, and the choices of a value. A long option's form with one dash is implied."""
    for action in parser._actions:
        for flag in action.option_strings:
            if len(flag) == 2 or f"-{flag}" not in action.option_strings:
                yield re.match(r"-[\w-]+", flag)[0]
        if action.option_strings:
            yield from (f"{action.option_strings[0]} {choice}" for choice in action.choices or ())


def command_line():
    top, commands = arguments.parsers(arguments.COMMANDS)
    for parser in (top, *commands.values(), arguments.flags_parser("GRAPHPM_FLAGS")):
        own = () if parser is commands["cargo"] else sorted(flags(parser))  # Cargo reads its own.
        yield from (parser.prog, *(f"{parser.prog} {flag}" for flag in own))
    yield from (f"option from opt -{name}{'=' * OF_OPT[name]}" for name in sorted(OF_OPT))
    yield f"graphpm-cc {cc._OWN}"
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    in_cxx = ("graphpm-ld", "graphpm-cc", "graphpm-c++")
    public = {*scripts, *in_cxx} - {"graphpm-rustc"}  # Only `graphpm cargo` runs that one.
    programs = (name for name in sorted(public) if (BIN / name).exists())
    yield from (f"program {name}" for name in programs)
    yield from (f"variable {name}" for name in sorted(variables()))


def variables():
    """Those that the source has as a string. An internal one starts with an underscore."""
    folders = (ROOT / name for name in ("graphpm", "schedulers", "serialization"))
    files = (path for one in folders for path in one.rglob("*") if path.suffix in (".py", ".cpp"))
    return {name for path in files for name in re.findall(r'"(GRAPHPM_\w+)"', path.read_text())}


def test_the_public_surface_is_what_was_promised():
    assert (
        list(surface()) == (Path(__file__).parent.parent / "surface.txt").read_text().splitlines()
    )


if __name__ == "__main__":
    print(*surface(), sep="\n")
