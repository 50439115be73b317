"""Says what the stage loop (`tasks/stages.py`) is to do around each stage of the graph.

That is all that differs between a stage on the whole module, on a shard and on a region.
"""

from collections.abc import Sequence
from typing import NamedTuple

from graphpm.graph.stages import PipelineStage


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


def on_region(stages: Sequence[PipelineStage]) -> tuple[Step, ...]:
    """LLVM would take the imports that it has not inlined through all the later passes."""
    past_inlining = max((n + 1 for n, stage in enumerate(stages) if stage.inlines), default=None)
    return tuple(
        Step(stage, stage.refresh, drops_imports=position == past_inlining)
        for position, stage in enumerate(stages)
    )
