"""What is to become of one module, as far as a plan needs to know. It is all plain data."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from graphpm.plan.scheduling.built_in import parallel
from graphpm.plan.scheduling.interface import Schedule, Shard

Order = Callable[[Shard], Any]
"""A sort key: of the shards that can start, the lowest goes first."""


class Merge(NamedTuple):
    """How a link's inputs are to become one program."""

    choice: str = "whole"  # Or "regions", or "auto".
    why: str = ""  # For the trace.
    size: int = 0  # Of the inputs' bitcode, in bytes.
    code: int = 0  # At least so many of those bytes are the bodies of functions.
    rejected: str = ""  # If lld has failed to link the code that a split has made, why.


class Goal(NamedTuple):
    name: str
    emit: str = "bc"
    merge: Merge = Merge()
    schedule: Schedule = parallel
    grain: int | None = None
    order: Order | None = None
    unsplit: str = ""  # Why it is being built again without a split, if it is.

    # About the pipeline, beyond what its graph says.
    pipeline: str = ""  # Its text.
    options: Mapping[str, str] = {}  # LLVM's.
    whole_module_option: str = ""  # One with which LLVM prints or counts as it goes.
    native_plugins: tuple[str, ...] = ()  # Their names.
    has_python: bool = False
    with_effects: tuple[str, ...] = ()  # The Python passes that may do more than edit and emit.
    runtime: tuple[str, ...] = ()  # The `symbols` of the Python passes.
    has_reports: bool = False  # Some finalizer takes only records, or a program analysis's result.
    numbering: bool = False  # A bisection counts its passes.
    repeatable: bool = True  # No pass has side effects, so all could be run again.
    inlining_policy: str = ""  # Its name, if there is one in Python.
    codegen_hooks: bool = False  # A C++ plugin has a callback before code generation.
    profile: str = ""  # The kind that the link is given, as in native/passes/optimizer.h.
    split_dwarf: bool = False

    # About --audit.
    checked_after: frozenset[str] = frozenset()  # It needs the module whole after these passes.
    compares: bool = False  # It wants the code compared with that of an unsplit build.
    incomparable: str = ""  # Why that cannot be done, if it cannot.

    @property
    def makes_code(self) -> bool:
        return self.emit in ("obj", "asm")
