"""Says what the stage loop (`tasks/stages.py`) is to do around each stage of the graph.

That is all that differs between a stage on the whole module, on a shard and on a region.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from graphpm.graph.stages import LIVENESS, ModuleAnalysis, PipelineStage


class Step(NamedTuple):
    stage: PipelineStage
    refresh: tuple[str, ...] = ()  # LLVM's module analyses to compute anew before it.
    refines_context: bool = False  # Other shards' functions get the attributes that it would infer.
    drops_imports: bool = False  # Imported functions lose their bodies before it.
    whole: str = ""  # Why it is not split, for the trace.
    if_small: bool = False  # The loop stops here if the module has grown large enough to split.


def on_module(stage: PipelineStage, why: str, *, if_small: bool = False) -> Step:
    return Step(stage, stage.refresh, whole=why, if_small=if_small)


def on_shard(stages: Sequence[PipelineStage]) -> tuple[Step, ...]:
    """A shard is sent its module analyses, and could not compute them."""
    return tuple(
        Step(
            stage,
            refines_context=any(one.refines for one in stage.facts) and stage.scope == "cgscc",
        )
        for stage in stages
        if stage.scope != "codegen"
    )


class Round(NamedTuple):
    """What each region does by itself, before the regions must hear from one another."""

    steps: tuple[Step, ...] = ()
    is_python: bool = False  # Otherwise the passes are LLVM's.
    analyses: tuple[ModuleAnalysis, ...] = ()  # The program analyses that it waits for.
    cached: tuple[str, ...] = ()  # LLVM's module analyses that earlier rounds would have left it.
    follows_globaldce: bool = False


def on_regions(stages: Sequence[PipelineStage]) -> list[Round]:
    """With no Python pass there is one round. The last is never Python's, as it generates code."""
    pieces = [piece for stage in stages for piece in stage.by_language()]
    if (
        len(pieces) > 1
        and pieces[0].scope == "module"
        and pieces[0].python == {name for _, name in pieces[0].passes} == {"require"}
    ):
        # It only asks for analyses, and must not keep the next passes from running on the inputs.
        pieces[:2] = [replace(pieces[1], analyses=pieces[0].analyses + pieces[1].analyses)]
    inliners = [n for n, piece in enumerate(pieces) if piece.inlines]
    later = range(inliners[-1] + 1, len(pieces)) if inliners else ()
    drop = next((n for n in later if not _is_python(pieces[n])), None)
    rounds: list[Round] = []
    for n, piece in enumerate(pieces):
        if not rounds or rounds[-1].is_python or _is_python(piece) or piece.analyses:
            swept = any(LIVENESS in earlier.stale for earlier in pieces[:n])
            cached = _left_for(pieces[n:], pieces[:n])
            rounds.append(Round((), _is_python(piece), piece.analyses, cached, swept))
        step = Step(piece, piece.refresh, drops_imports=n == drop)
        rounds[-1] = rounds[-1]._replace(steps=(*rounds[-1].steps, step))
    return rounds if rounds and not rounds[-1].is_python else [*rounds, Round()]


def _is_python(stage: PipelineStage) -> bool:
    """A module stage may have `require<...>` of a program analysis, which does nothing there."""
    return stage.scope == "function" and bool(stage.python)


def _left_for(later: Sequence[PipelineStage], earlier: Sequence[PipelineStage]) -> tuple[str, ...]:
    """Function passes use a module analysis only if it is cached, and bitcode has none."""
    computed = {name for stage in earlier for name in stage.needs}
    return tuple(
        sorted(computed & {name for s in later if s.scope == "function" for name in s.needs})
    )
