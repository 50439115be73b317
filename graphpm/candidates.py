"""`run_candidates`, which hands a module to `api/candidates.py` and a link to `lto/candidates.py`.

A worker process takes as long to load graphpm as this one does. So the first is started before the
rest of graphpm is imported, and both load at once.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Unpack, cast, overload

from graphpm.schedulers.process import head_start

if TYPE_CHECKING:
    from graphpm.api.pipeline import CompileArguments, Pipeline
    from graphpm.api.result import Module, Result
    from graphpm.errors import Error
    from graphpm.llvm.source import StrPath
    from graphpm.lto.linking import LinkArguments
    from graphpm.python_passes.control import Piece


class _Default(str):
    """A default that can be told from the same text given by the caller."""


_UNLESS_LINKED = _Default("bc")


@overload
def run_candidates(
    module: Module | StrPath,
    pipelines: Iterable[Pipeline | Piece],
    *,
    emit: str = "bc",
    **options: Unpack[CompileArguments],
) -> list[Result | Error]: ...
@overload
def run_candidates(
    module: Iterable[Module | StrPath],
    pipelines: Iterable[Pipeline | Piece],
    *,
    emit: str = "exe",
    level: str = "O2",
    pre_link_passes: Pipeline | str | None = None,
    link_args: Sequence[str] = (),
    **options: Unpack[LinkArguments],
) -> list[Result | Error]: ...
def run_candidates(
    module: Module | StrPath | Iterable[Module | StrPath],
    pipelines: Iterable[Pipeline | Piece],
    *,
    emit: str = _UNLESS_LINKED,
    **options: Any,
) -> list[Result | Error]:
    """Tries many pipelines on one module or one link, and gives each one's `Result` or its `Error`,
    in order.

    For a module, each result has the bytes that `Pipeline.run` would give with the same options,
    and `emit` is `"bc"` by default. A list of inputs in place of the module is a link. Each result
    then has the bytes that `link` would give with that pipeline as its `passes`. The options are
    those of `link`, and `emit` is `"exe"` by default.

    The candidates run in worker processes, so one that crashes or runs into the `timeout` fails
    alone. `debug`, `instrumentation`, `follow`, `reproducer`, `order` and `place` are refused. So
    are passes that have initializers or finalizers, and a cluster for a link.

    Candidates for a module that start with the same passes can share that prefix: a worker runs it
    once, and then forks. It does so if the prefix has a Python pass or is likely to cost more than
    the fork, and repeats a prefix where that keeps more workers busy. A shared prefix appears once
    in the trace, but in the `graph` and the `records` of every result that has it.

    Part of `"sroa,gvn"` or of `function(sroa,gvn)` is never shared, as those passes take turns on
    each function, but `Pipeline("sroa", "gvn")` can share its first step. Sharing ends at the first
    Python module analysis, which is computed for each candidate's own stages. It also ends at the
    first stage that is split into shards, as the split depends on later passes; `schedule="serial"`
    splits nothing. A pipeline with edits, builtin bitcode or a schedule of your own shares nothing.

    Links share only their pre-link passes, and each has its own trace. lld pads a program's RELRO
    segment to a whole page, so to rank links by `loaded_size`, add `-Wl,-z,norelro` to `link_args`.
    """
    if isinstance(module, Iterable) and not isinstance(module, str | bytes):
        with head_start("graphpm.lto.candidates") as child:
            from graphpm.lto.candidates import run_on_link

            emit = "exe" if emit is _UNLESS_LINKED else emit
            return run_on_link(module, pipelines, emit, child, **options)
    with head_start("graphpm.engine.candidates") as child:
        from graphpm.api.candidates import run_on_module

        return run_on_module(module, pipelines, str(emit), cast("CompileArguments", options), child)
