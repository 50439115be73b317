"""A digest of what graphpm's options make of a build, for the tools that decide what to rebuild.

ccache and Cargo watch a command line and its sources. They know nothing of GRAPHPM_FLAGS, nor that
a plugin and the files that it imports are inputs too.
"""

import ast
import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from graphpm.commands.standins.words import FLAGS, LIMITS
from graphpm.llvm import _build, toolchain

# What these name is written or run, and does not decide what code comes out.
_NOT_INPUTS = ("trace", "report", "reproducer", "pass-remarks-output")
# Code that imports only these, and names none of the next, can read nothing but its arguments.
_PURE_MODULES = """graphpm __future__ abc bisect collections dataclasses enum fnmatch functools
    hashlib heapq itertools json math operator re string struct typing zlib""".split()
_IMPURE_NAMES = ("open", "input", "exec", "eval", "__import__", "__builtins__")
_READS_FILES = ("read", "link", "Pipeline", "run_candidates", "jit")  # Of graphpm's own names.


def digest(flags: Sequence[str]) -> str:
    programs = (toolchain.find("clang"), _build.LIBRARY, _build.__file__)
    stamps = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, programs)]
    whole = hashlib.sha256(ascii([flags, stamps]).encode())
    limits = [Path(os.environ[LIMITS])] if os.environ.get(LIMITS) else []
    for path in (*inputs(flags), *limits):
        with contextlib.suppress(OSError):  # The compile itself will report it.
            whole.update(hashlib.sha256(path.read_bytes()).digest())
    return whole.hexdigest()


def inputs(flags: Sequence[str]) -> list[Path]:
    """The files that the options name, installed plugins, and the Python files that they import."""
    named = [*_named(flags), *(_installed() if flags else ())]
    scripts = (path for path in named if path.suffix == ".py")
    return sorted({*named, *(path for script in scripts for path in _imported(script))})


def beyond_digest(flags: Sequence[str]) -> str | None:
    """A digest of what else a compile's passes depend on: the variables that their plugins compute
    as they are loaded. It is empty if their source shows that they can read nothing, and None if
    they may read anything, because they have not promised otherwise with `cache=True`."""
    scripts = [path for path in inputs(flags) if path.suffix == ".py"]
    own = {name for path in scripts for name in (path.stem, path.parent.name)}
    if all(_is_pure(script, own) for script in scripts):
        return ""
    from graphpm.commands.arguments import parse_flags  # These load LLVM.
    from graphpm.passes.points import LINK_TIME
    from graphpm.pipeline.identity import with_its_code
    from graphpm.python_passes.catalog import Catalog
    from graphpm.python_passes.plugins import load
    from graphpm.python_passes.sources import Unknowable

    catalog = Catalog(load(parse_flags(flags, FLAGS).load_pass_plugin)[0])
    texts = [flag for flag in flags if not flag.endswith(".py")]
    passes = [
        one
        for one in catalog.passes.values()
        if one in catalog.members
        and (set(one.at) - set(LINK_TIME) or any(one.name in text for text in texts))
    ]
    for one in passes:
        if one.hooks or not catalog.may_cache(one) or any(o.may_name_file for o in one.options):
            return None
    try:
        return "".join(with_its_code((one, catalog.needs(one))) for one in passes)
    except Unknowable:
        return None


def _is_pure(script: Path, own_modules: set[str]) -> bool:
    try:
        nodes = list(ast.walk(ast.parse(script.read_bytes())))
    except (OSError, SyntaxError, ValueError):  # The compile itself will report it.
        return False
    imported = [one.name for node in nodes if isinstance(node, ast.Import) for one in node.names]
    imported += (n.module or "" for n in nodes if isinstance(n, ast.ImportFrom) and not n.level)
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    members = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    members |= {node.name for node in nodes if isinstance(node, ast.alias)}
    known = own_modules.union(_PURE_MODULES)
    packages = {name.partition(".")[0] for name in imported}
    return (
        packages <= known and names.isdisjoint(_IMPURE_NAMES) and members.isdisjoint(_READS_FILES)
    )


def _named(flags: Sequence[str]) -> Iterator[Path]:
    for before, word in zip(["", *flags], flags, strict=False):
        option, _, value = word.partition("=") if word[:1] == "-" else (before, "", word)
        if option.lstrip("-") not in _NOT_INPUTS:
            names = (value, value.rpartition(":")[0])  # As in FILE.py:NAME.
            yield from (Path(name).absolute() for name in names if os.path.isfile(name))  # noqa: PTH113


def _installed() -> Iterator[Path]:
    from importlib import metadata, util  # Slow to load, and seldom needed.

    for entry in metadata.entry_points(group="graphpm.passes"):
        if (spec := util.find_spec(entry.module.partition(".")[0])) and spec.origin:
            folders = map(Path, spec.submodule_search_locations or ())
            yield from (path for folder in folders for path in folder.rglob("*.py"))
            yield Path(spec.origin)


def _imported(script: Path) -> list[Path]:
    """From its own folder or PYTHONPATH."""
    from modulefinder import ModuleFinder

    folders = [str(script.parent), *filter(None, os.environ.get("PYTHONPATH", "").split(":"))]
    finder = ModuleFinder(folders, excludes=["graphpm"])
    with contextlib.suppress(SyntaxError, ImportError):  # The compile itself will report it.
        finder.run_script(str(script))
    files = (getattr(module, "__file__", None) for module in finder.modules.values())
    return [Path(file).absolute() for file in files if file]
