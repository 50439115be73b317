"""Which of the passes that a build's options ask for belong to a compile, and which to a link.

Each is given as the user would know it, for a message.
"""

from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from graphpm.commands.standins.cc1 import Compile
from graphpm.errors import Error
from graphpm.passes.points import LINK_TIME, point_named

if TYPE_CHECKING:
    from graphpm.python_passes.declare import Declared


def at_compile_time(flags: Namespace, cc1: Compile) -> list[str]:
    text = flags.pre_link_passes if cc1.lto else flags.passes
    found = [] if text is None else [repr(text)]
    found += [flags.graph] if flags.graph is not None and not cc1.lto else []
    found += flags.link_builtin_bitcode
    found += (repr(text) for point, text in flags.extensions if point_named(point) not in LINK_TIME)
    found += (
        path
        for path, declared in _plugins(flags)
        if not declared or any("compile" in _steps(one) for one in declared)
    )
    if not (found or cc1.lto):
        _require_attached(flags)
    return found


def at_link_time(flags: Namespace, *, has_lto: bool) -> list[str]:
    """Without LTO, these are the passes that no compile could have run."""
    _require_attached(flags)
    found = [repr(text) for point, text in flags.extensions if point_named(point) in LINK_TIME]
    found += (repr(text) for text in (flags.passes, flags.graph) if text is not None and has_lto)
    for path, declared in _plugins(flags):
        steps = list(map(_steps, declared))
        if has_lto:
            wanted = not declared or any("link" in own for own in steps)
        else:
            wanted = {"link"} in steps
        found += [path] if wanted else []
    return found


def _require_attached(flags: Namespace) -> None:
    named = flags.extensions or flags.passes or flags.graph or flags.pre_link_passes
    plugins = [declared for _, declared in _plugins(flags)]
    if plugins and not named and all(own and not any(map(_points, own)) for own in plugins):
        raise Error(
            f"{flags.load_pass_plugin[0]}: no pass of it is in the pipeline. Give one an extension "
            f"point with at=, or name it in -passes"
        )


def _plugins(flags: Namespace) -> Iterator[tuple[str, "list[Declared]"]]:
    """A C++ plugin declares nothing."""
    for path in flags.load_pass_plugin:
        from graphpm.python_passes.plugins import load  # It loads LLVM.

        yield path, load([path])[0]


def _points(declared: "Declared") -> set[str]:
    return set(getattr(declared, "at", ()))


def _steps(declared: "Declared") -> set[str]:
    """Which of "compile" and "link" a pass attaches itself to. A point that both have counts as the
    compile's, unless the pass says otherwise."""
    steps = {"link" if point in LINK_TIME else "compile" for point in _points(declared)}
    during = getattr(declared, "during", "")
    return {during} if during and steps else steps
