"""The tasks that ran, folded into groups: those that do one step, on many shards or modules."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from graphpm.graph.dag import Graph
from graphpm.llvm.names import readable, stem
from graphpm.summary.reach import reached
from graphpm.tasks.load.merge import NAME

_LISTED = 50_000  # Functions of all tasks together, and as many passes. So the page has a bound.
_BRIEF_PLAN = 0.01  # Of the critical path. A plan that takes less is not drawn.


def describe(graph: Graph) -> dict[str, Any] | None:
    if not graph:
        return None
    nodes = graph.nodes
    place = {node: number for number, node in enumerate(graph)}  # The tasks come first.
    names: dict[str, int] = {}
    ran = {node: about for node, about in nodes.items() if about["kind"] == "task"}
    functions_of = {node: _functions(about) for node, about in ran.items()}
    most_functions = _share([len(own) for own in functions_of.values()])
    most_passes = _share([len(about["passes"]) for about in ran.values()])

    def listed(seconds: Mapping[str, float], limit: int) -> list[float]:
        """Names and times in turn. Most names come up in several tasks."""
        top = heapq.nlargest(limit, seconds.items(), key=lambda item: item[1])
        return [
            x for name, time in top for x in (names.setdefault(name, len(names)), round(time, 6))
        ]

    def entry(node: str) -> dict[str, Any]:
        about = nodes[node]
        kept = {key: about.get(key) for key in ("name", "module", "worker", "bytes", "cache")}
        if about["kind"] == "task":
            functions = functions_of[node]
            kept |= {
                "critical": about["critical"],
                "seconds": about["cpu_seconds"],
                "after": [place[source] for source in graph.pred[node]],
                "given": sum(edge["bytes"] for edge in graph.pred[node].values()),
                "functions": listed(functions, most_functions),
                "functionCount": len(functions),
                "passes": listed(about["passes"], most_passes),
                "stages": about["step"] == "run-passes" and _ends(list(about["passes"])),
            }
        return {key: value for key, value in kept.items() if value}

    groups = _groups(graph)
    return {
        "nodes": [entry(node) for node in graph],
        "groups": [{"step": s, "members": [place[n] for n in own]} for s, own in groups],
        "links": _links(graph, [own for _, own in groups]),
        "names": list(names),
        "moved": sum(edge["moved"] for edge in graph.edges.values()),
    }


def _functions(task: Mapping[str, Any]) -> dict[str, float]:
    """Those that it owns, or else those that it has timed."""
    timed = _by_readable_name(task["functions"])
    owned = {readable(one): timed.get(readable(stem(one)), 0.0) for one in task["owns"]}
    return owned or {readable(one): time for one, time in task["functions"].items()}


def _share(counts: list[int]) -> int:
    """How many names a task may list. What the small tasks leave goes to the large ones."""
    left = _LISTED
    for done, count in enumerate(sorted(counts)):
        if count > (share := left // (len(counts) - done)):
            return max(5, share)
        left -= count
    return _LISTED


def _ends(names: list[str]) -> str:
    return " to ".join(dict.fromkeys(names[:1] + names[-1:]))


def _by_readable_name(seconds: Mapping[str, float]) -> dict[str, float]:
    found: defaultdict[str, float] = defaultdict(float)
    for symbol, time in seconds.items():
        found[readable(stem(symbol))] += time
    return found


def _groups(graph: Graph) -> list[tuple[str, list[str]]]:
    """A step that a module comes to again, after another plan, is another group."""
    nodes = graph.nodes
    tasks = [node for node in graph if nodes[node]["kind"] == "task"]
    plans: Counter[str] = Counter()
    previous: dict[str, str] = {}
    rounds: defaultdict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    groups: defaultdict[tuple[str, bool, int], list[str]] = defaultdict(list)
    for node in tasks:
        module, step = nodes[node]["module"], nodes[node]["step"]
        plans[module] += step == "plan"
        earlier = rounds[module, step]
        if previous.get(module) == step == "run-passes":  # A chain of them is one group.
            earlier[plans[module]] = max(earlier.values())
        key = step, module == NAME, earlier.setdefault(plans[module], len({*earlier.values()}))
        previous |= {} if step == "plan" else {module: step}
        groups[key].append(node)
    path = sum(nodes[node]["cpu_seconds"] for node in tasks if nodes[node]["critical"])
    found, placed = list[tuple[str, list[str]]](), set[str]()
    for (step, *_), own in groups.items():
        if step == "plan" and max(nodes[n]["cpu_seconds"] for n in own) <= _BRIEF_PLAN * path:
            continue
        read = (one for node in own for one in graph.pred[node] if nodes[one]["kind"] == "input")
        if inputs := [one for one in dict.fromkeys(read) if one not in placed]:
            found.append(("inputs", inputs))
            placed.update(inputs)
        found.append((step, own))
    return found


def _links(graph: Graph, groups: list[list[str]]) -> list[dict[str, Any]]:
    """Between groups, and through the plans that are not drawn. A value counts once for a group,
    however many of its tasks read it."""
    group_of = {node: number for number, own in enumerate(groups) for node in own}
    path = set(pairwise(node for node in graph if graph.nodes[node].get("critical")))
    behind: dict[str, dict[int, bool]] = {}

    def sources(node: str) -> dict[int, bool]:
        """The groups that it stands for, and whether the critical path comes through each."""
        if node in group_of:
            return {group_of[node]: True}
        if node not in behind:
            behind[node] = {}
            for one in graph.pred[node]:
                for group, on in sources(one).items():
                    behind[node][group] = behind[node].get(group) or (on and (one, node) in path)
        return behind[node]

    links: dict[tuple[int, int], dict[str, Any]] = {}
    counted = set()
    for source, target, edge in graph.edges(data=True):
        to = group_of.get(target)
        for start, on in sources(source).items() if to is not None else ():
            if start == to or to is None:
                continue
            empty = {"from": start, "to": to, "bytes": 0, "moved": 0, "critical": False}
            link = links.setdefault((start, to), empty)
            link["critical"] |= on and (source, target) in path
            link["moved"] += edge["moved"]
            if edge["bytes"] and (source, to) not in counted:
                counted.add((source, to))
                link["bytes"] += edge["bytes"]
    # One that carries nothing is not worth drawing if others already give that order.
    onwards = defaultdict(set)
    for start, end in links:
        onwards[start].add(end)
    return [
        link
        for (start, end), link in links.items()
        if link["bytes"] or link["critical"] or not _leads_around(onwards, start, end)
    ]


def _leads_around(onwards: Mapping[int, set[int]], start: int, end: int) -> bool:
    return end in reached(onwards[start] - {end}, onwards.__getitem__)
