"""Explains a puzzling link error: a symbol is undefined, although an input plainly defines it."""

import logging
from collections.abc import Sequence

from graphpm.llvm import _native
from graphpm.tasks.load.merge import Resolutions


def report_dropped(inputs: Sequence[Resolutions], output: bytes) -> None:
    """LTO drops a function that nothing calls, before a pass has had the chance to add a call."""
    internal = {
        name for one in inputs for name, letters in one if "p" in letters and "x" not in letters
    }
    for name in sorted(internal.intersection(_native.object_symbols(output, defined=False))):
        logging.getLogger("graphpm").warning(
            "a pass uses '%s', which LTO had already dropped as unused. "
            "To keep it, declare the pass with symbols=[%r]",
            name,
            name,
        )
