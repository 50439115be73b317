"""When a region's debug info gets stand-ins for its line numbers, so that the cache still has the
region after an edit has only moved them. native/join/dwarf/stand_ins.h says how."""

import re
from collections.abc import Sequence

from graphpm.llvm import _native
from graphpm.pipeline.recipe import Recipe

# LLVM's options that clang or lld may add to a link by themselves.
_BLIND_TO_LINES = frozenset(
    """data-sections disable-builtin disable-verify emulated-tls enable-tlsdesc function-sections
    generate-arange-section no-pgo-warn-mismatch""".split()
)


def can_precede_passes(recipe: Recipe) -> bool:
    """Whether no pass could tell stand-ins from lines. A Python pass could, and so could an option
    such as -cgscc-inline-replay. Otherwise they come just before code generation."""
    options = {name for name, _ in recipe.llvm_options} - _BLIND_TO_LINES
    return recipe.is_standard and not (recipe.python_passes or recipe.attached or options)


def with_real_lines(text: str, lines: Sequence[int]) -> str:
    """For what LLVM has said of a region that has stand-ins: a warning, or remarks as YAML."""

    def real(found: re.Match[str]) -> str:
        place = int(found[0]) - _native.FIRST_STAND_IN
        return str(lines[place]) if 0 <= place < len(lines) else found[0]

    return re.sub(r"(?:(?<=:)|(?<=at line )|(?<=Line: ))\d{10}\b", real, text) if lines else text
