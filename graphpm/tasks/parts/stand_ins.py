"""When a region's debug info gets stand-ins for its line numbers, so that the cache still has the
region after an edit has only moved them. native/join/dwarf/stand_ins.h says how."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.observe.watcher import this_task
from graphpm.pipeline.recipe import Recipe

# LLVM's options that clang or lld may add to a link by themselves.
_BLIND_TO_LINES = frozenset(
    """data-sections disable-builtin disable-verify emulated-tls enable-tlsdesc function-sections
    generate-arange-section no-pgo-warn-mismatch""".split()
)


def are_allowed(recipe: Recipe) -> bool:
    """Whether nothing could tell stand-ins from lines. A Python pass could, and so could an option:
    -enable-fs-discriminator, for one, puts hashes of lines in the line table."""
    options = {name for name, _ in recipe.llvm_options} - _BLIND_TO_LINES
    return recipe.is_only_llds and not options


def real_lines(numbers: Iterable[int], lines: Sequence[int]) -> list[int]:
    """Replaces those of the numbers that are stand-ins by what they stand for."""
    known = range(first := _native.FIRST_STAND_IN, first + len(lines))
    return [lines[number - first] if number in known else number for number in numbers]


def with_real_lines(text: str, lines: Sequence[int]) -> str:
    """For what LLVM has said of a region that has stand-ins: a message, remarks, or its IR."""

    def real(found: re.Match[str]) -> str:
        return f"{real_lines([int(found[0])], lines)[0]}"

    return re.sub(r"(?:(?<=:)|(?<=at line )|(?<=[Ll]ine: ))\d{10}\b", real, text) if lines else text


@contextmanager
def reporting_real(lines: Sequence[int]) -> Iterator[None]:
    """Mends the block's error, and what observers have seen. Warnings wait for the join."""
    try:
        yield
    except Error as problem:
        problem.args = (with_real_lines(str(problem), lines),) if lines else problem.args
        raise
    finally:
        seen = this_task.watcher.seen
        for said in seen.text, seen.remarks:
            said[:] = (with_real_lines(text, lines) for text in said)
        if seen.capture:
            seen.capture.before = with_real_lines(seen.capture.before, lines)
