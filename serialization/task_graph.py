"""The tasks of a trace as a networkx graph. docs/formats.md lists its attributes."""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from typing import Any

import networkx as nx


def task_graph(tasks: Sequence[Any], spans: Sequence[Any], critical: Set[int]) -> "nx.DiGraph[str]":
    """`tasks` and `spans` are those of a `Trace`."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    steps = defaultdict(list)
    for span in sorted(spans, key=lambda span: span.start):
        steps[span.task].append(span)
    origin = min((span.start for span in spans), default=0.0)
    ids = [f"{number}:{task.name}" for number, task in enumerate(tasks)]
    for number, task in enumerate(tasks):
        about = _about(task, steps[number], origin)
        graph.add_node(ids[number], kind="task", index=number, critical=number in critical, **about)

    for node, task in zip(ids, tasks, strict=True):
        graph.add_edges_from(((ids[earlier], node) for earlier in task.after), bytes=0, moved=0)
        for name, size in task.details.get("inputs", ()):
            graph.add_node(f"input:{name}", kind="input", name=name, bytes=size)
            graph.add_edge(f"input:{name}", node, bytes=size, moved=0)
    arrived: set[tuple[int, str]] = set()  # A worker keeps a value for its later tasks.
    for number in sorted(range(len(tasks)), key=lambda n: graph.nodes[ids[n]]["start"]):
        worker = graph.nodes[ids[number]]["worker"]
        for earlier in tasks[number].details.get("reads", ()):
            source = graph.nodes[ids[earlier]]
            moves = source["worker"] != worker and (earlier, worker) not in arrived
            arrived.add((earlier, worker))
            size = source["bytes"]
            graph.add_edge(ids[earlier], ids[number], bytes=size, moved=size * moves)
    return graph


def _about(task: Any, steps: Sequence[Any], origin: float) -> dict[str, Any]:
    passes: defaultdict[str, float] = defaultdict(float)
    timed: defaultdict[str, float] = defaultdict(float)
    for span in steps:
        for run in span.passes:
            passes[run.name] += run.seconds
        for name, seconds in span.functions.items():
            timed[name] += seconds
    looked = Counter(span.details.get("cache") for span in steps)
    return {
        "name": task.name,
        "step": task.name.partition(" ")[0],
        "module": steps[0].module if steps else "",
        "worker": steps[0].worker if steps else "",
        "start": steps[0].start - origin if steps else 0.0,
        "seconds": task.seconds,
        "cpu_seconds": task.seconds if task.cpu_seconds is None else task.cpu_seconds,
        "bytes": task.details.get("bytes", 0),
        "cache": "miss" if looked["miss"] else "hit" if looked["hit"] else None,
        "owns": list(task.details.get("owns", ())),
        "functions": dict(timed),
        "passes": dict(passes),
    }
