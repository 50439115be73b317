"""Puts the page together from its template, styles, scripts and data.

Names and paths reach the page only as JSON, and the scripts make only text nodes of them. The
page's content policy allows no request, and no script but its own.
"""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphpm.graph.dag import Graph
from graphpm.graph.export import from_data
from graphpm.graph.pictures import printable
from graphpm.report import findings, functions, graphs, reuse, tasks, timeline
from graphpm.serialization.trace import Trace
from graphpm.tasks.load.merge import NAME

if TYPE_CHECKING:
    from jinja2 import Template

_ASSETS = Path(__file__).with_name("assets")
_STYLES = ("page", "graph", "views", "tasks")
_SCRIPTS = (
    *("dom", "focus", "address", "widgets", "align", "model", "viewport"),
    *("graph-layout", "graph-draw", "graph-placement", "graph-panel", "graph-view"),
    *("timeline-chart", "timeline-view", "costs-view"),
    *("ir-diff", "changes-view", "compare-view"),
    *("tasks-search", "tasks-view", "reuse-view", "header", "main"),
)


def render(subject: "Trace | Graph", compare: "Graph | None" = None, tab: str = "") -> str:
    """The whole page, which opens at `tab`. A graph alone has no timeline, functions or diffs."""
    if isinstance(subject, Trace):
        trace = subject
        own = [from_data(data) for data in subject._graphs()]
    else:
        trace, own = Trace(), [subject]
    python = {one["name"] for graph in own for one in graph.nodes.values() if one.get("python")}
    found = findings.find(trace, timeline.in_order(trace), python)
    data = {
        "graphs": [graphs.describe(graph) for graph in own],
        "other": None if compare is None else graphs.describe(compare),
        "tab": tab,
        "findings": [one._asdict() for one in found],
        "timeline": timeline.describe(trace),
        "tasks": tasks.describe(trace.task_graph()),
        "reuse": reuse.describe(trace),
        "functions": functions.costs(trace),
        "changes": functions.changes(trace),
    }
    title = printable(own[-1].graph.get("pipeline", "")) if own else ""
    merge = timeline.merge_of(trace)
    program = "the program" if merge and merge["merge"] == "regions" else NAME
    return _template().render(title=title or "no passes", data=_tidied(data, program))


def _tidied(value: Any, program: str) -> Any:
    """With printable text, and times no finer than ten nanoseconds. `program` stands for the merged
    module's name, as a link by regions has no such module."""
    if isinstance(value, str):
        return program if value == NAME else printable(value)
    if isinstance(value, float):
        return round(value, 8)
    if isinstance(value, dict):
        return {printable(key): _tidied(item, program) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_tidied(item, program) for item in value]
    return value


@cache
def _template() -> "Template":
    import jinja2  # Most runs draw no page.

    def read(name: str) -> str:
        return (_ASSETS / name).read_text(encoding="utf-8")

    script = '"use strict";\n' + "\n".join(read(f"{name}.js") for name in _SCRIPTS)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": str}
    fixed = {
        "style": "\n".join(read(f"{name}.css") for name in _STYLES),
        "script": script,
        "script_digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return environment.from_string(read("page.html"), fixed)
