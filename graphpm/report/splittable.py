"""Which stages of a planned graph could be split, by the rules that need no module to answer."""

from collections.abc import Sequence
from typing import Any

from graphpm.graph.dag import Graph
from graphpm.graph.stages import CODEGEN, PipelineStage
from graphpm.plan.goal import Goal
from graphpm.plan.legality import Case, Way, refusal


def describe(graph: Graph, stages: Sequence[PipelineStage]) -> list[dict[str, Any]]:
    """For each stage: why no shards may be `cut` for it, the earlier stage whose shards it could
    `follow` on in, whether those must go on `toCode`, and why a link cannot go by `regions`."""
    goal = _goal(graph)
    cut = [refusal(Way.CUT, Case(goal, stage)) for stage in stages]
    followed: dict[int, dict[str, Any]] = {}
    for first in (number for number, refused in enumerate(cut) if not refused):
        ahead, past = [*stages[first:], CODEGEN], stages[:first]
        if _reach(Way.ON_TO_CODE, goal, ahead, past) == len(ahead):
            for later in range(first + 1, len(stages)):
                followed.setdefault(later, {"follows": first, "toCode": True})
        end = first + _reach(Way.ON_TO_SPLICE, goal, ahead, past)
        while stages[end - 1].scope == "module":
            end -= 1
        followed |= {later: {"follows": first} for later in range(first + 1, end)}
    against = (refusal(Way.REGIONS, Case(goal, stage)) for stage in stages)
    regions = next((one.reason for one in against if one), "")
    return [
        {"whole": refused.reason if refused else "", "regions": regions}
        | (followed.get(number, {}) if refused else {})
        for number, refused in enumerate(cut)
    ]


def _reach(
    way: Way, goal: Goal, stages: Sequence[PipelineStage], past: Sequence[PipelineStage]
) -> int:
    cases = (Case(goal, stages[n], earlier=stages[:n], past=past) for n in range(1, len(stages)))
    return next((len(one.earlier) for one in cases if refusal(way, one)), len(stages))


def _goal(graph: Graph) -> Goal:
    nodes = graph.nodes.values()
    options = (one.lstrip("-").partition("=") for one in graph.graph.get("llvm_options", ()))
    return Goal(
        "",
        "obj",
        options={name: value for name, _, value in options},
        has_python=any(one["python"] for one in nodes),
        inlining_policy=next((one["name"] for one in nodes if one.get("policy")), ""),
    )
