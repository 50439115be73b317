"""What LLVM needs to know to build a target machine and a pass manager."""

from collections.abc import Sequence
from typing import NamedTuple

LEVELS = {"O0": 0, "O1": 1, "O2": 2, "O3": 3, "Os": 2, "Oz": 2}
"""The levels of optimization, each with its level of code generation."""


class Target(NamedTuple):
    triple: str = ""  # Empty: no target, so passes assume nothing about costs.
    cpu: str = ""
    features: str = ""
    relocation: str = ""  # "static", "pic", or empty for the target's default.
    level: int = 0  # Of code generation.
    sections: bool = False  # Code as lld's LTO makes it, with a section for each symbol.
    dwo: str = ""  # The file for split DWARF, which ends in "0.dwo". Empty: it is not split.

    def for_shard(self, number: int) -> "Target":
        return self._replace(dwo=self.dwo and f"{self.dwo.removesuffix('0.dwo')}{number}.dwo")


class PythonPassSpec(NamedTuple):
    """What LLVM's pass builder must know of a pass that is written in Python."""

    name: str
    scope: str
    required: bool
    is_policy: bool


class Arrangement(NamedTuple):
    """A pipeline's edits. compat/editing.h explains each field."""

    spares: Sequence[str] = ()
    text: str | None = None
    labels: Sequence[tuple[str, str]] = ()


class PipelineSpec(NamedTuple):
    """optimizer.h explains each field."""

    texts: Sequence[str]
    extensions: Sequence[tuple[str, str]] = ()
    python: Sequence[PythonPassSpec] = ()
    plugins: Sequence[str] = ()
    link_time: str = ""
    edited: Arrangement = Arrangement()
    tuning: Sequence[str] | None = None
    profile: tuple[str, str] = ("", "")
    opt_options: Sequence[tuple[str, str]] = ()
