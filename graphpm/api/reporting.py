"""`write_report`: the page about a run, a pipeline or a graph."""

from contextlib import nullcontext
from pathlib import Path

import networkx as nx

from graphpm.api.pipeline import Pipeline
from graphpm.api.result import Result
from graphpm.errors import Error
from graphpm.graph import export
from graphpm.graph.dag import Graph
from graphpm.llvm.source import StrPath
from graphpm.report import page
from graphpm.serialization.files import write_file
from graphpm.serialization.trace import Trace
from graphpm.serialization.versions import GRAPH, TRACE


def write_report(
    subject: "Result | Trace | Pipeline | Graph",
    path: StrPath,
    *,
    compare: "Result | Pipeline | Graph | None" = None,
) -> None:
    """Writes the report on a run, a pipeline or a graph, as one self-contained HTML page.

    `compare` puts another pipeline's graph beside the first. docs/report.md explains the page.
    Without it, a path that ends in `.svg`, `.dot` or `.json` gets just the graph of a result or a
    pipeline, in that form.
    """
    form = Path(path).suffix[1:]
    if form in export.FORMATS and not isinstance(subject, Trace) and compare is None:
        write_file(path, export.render(_graph(subject), form))
        return
    if isinstance(subject, Result):
        subject = subject.trace
    shown = subject if isinstance(subject, Trace) else _graph(subject)
    other, file = None if compare is None else _graph(compare), getattr(shown, "_file", "")
    with TRACE.in_use(file) if file else nullcontext():
        text = page.render(shown, other).encode()
    write_file(path, text)


def _graph(given: "Result | Pipeline | Graph") -> Graph:
    if isinstance(given, Pipeline):
        return given.graph()
    if isinstance(given, Result):
        return given.graph
    if not isinstance(given, nx.DiGraph):
        raise Error(f"a report is of a result, a trace, a pipeline or a graph, not of {given!r}")
    GRAPH.check(given.graph, "the graph to report on")
    return given
