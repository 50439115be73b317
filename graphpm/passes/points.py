"""The extension points. docs/extension-points.md says when each fires."""

import difflib

from graphpm.errors import Error

PRE_BUILTIN_LINK = "pre-builtin-link"
LINK_TIME = ("full-link-time-optimization-early", "full-link-time-optimization-last")

# Each with the widest scope of pass that it takes, in the order in which they first fire.
POINTS = {
    PRE_BUILTIN_LINK: ("module", "on each module, before any builtin library is linked into it"),
    "pipeline-start": ("module", "before any optimization"),
    "pipeline-early-simplification": ("module", "after the first clean-up, before ipsccp"),
    "peephole": ("function", "after each of the main runs of instcombine"),
    "cgscc-optimizer-late": (
        "cgscc",
        "after the inliner, before the SCC's functions are simplified",
    ),
    "late-loop-optimizations": ("loop", "after indvars, before loops are deleted"),
    "loop-optimizer-end": ("loop", "after full unrolling"),
    "scalar-optimizer-late": ("function", "near the end of each function's simplification"),
    "optimizer-early": ("module", "after inlining, before the late function passes"),
    "vectorizer-start": ("function", "before the vectorizers"),
    "vectorizer-end": ("function", "after the vectorizers"),
    "optimizer-last": ("module", "after the late function passes"),
    LINK_TIME[0]: ("module", "on the merged program, before link-time optimization"),
    LINK_TIME[1]: ("module", "on the optimized program, before code generation"),
}


def point_named(name: str) -> str:
    """Takes underscores too, as in a keyword argument."""
    point = name.replace("_", "-")
    if point not in POINTS:
        (nearest,) = difflib.get_close_matches(point, POINTS, n=1, cutoff=0)
        raise Error(f"there is no extension point '{point}'; did you mean '{nearest}'?")
    return point
