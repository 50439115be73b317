"""A graph in Graphviz's language, with the settings that let `dot` lay out a whole pipeline."""

from graphpm.graph.dag import Graph
from graphpm.graph.pictures import STROKE, boxes, printable, title

# Routing curves past every rank takes minutes for default<O2>.
_LAYOUT = "labelloc=t ranksep=0.25 nodesep=0.15 splines=line nslimit=1 outputorder=edgesfirst"
_ANALYSIS = f'class=analysis fontsize=9 height=0.2 color="{STROKE["requires"]}" fillcolor=white'
_EDGES = {
    "order": f'color="{STROKE["order"]}" penwidth=2 weight=100',
    "requires": f'color="{STROKE["requires"]}80" arrowsize=0.6',
    "invalidates": f'color="{STROKE["invalidates"]}80" arrowsize=0.6 style=dashed',
}


def as_dot(graph: Graph) -> str:
    lines = [
        f'graph [label={_quoted(title(graph))} fontname="sans-serif" {_LAYOUT}]',
        'node [fontname="sans-serif" style=filled height=0.3]',
    ]
    passes = boxes(graph)
    for node in graph:
        look = f"label={_quoted(node)} {_ANALYSIS}"
        if box := passes.get(node):
            tooltip = _quoted(box.tooltip, readings=2)
            look = f'label={_quoted(box.label)} tooltip={tooltip} fillcolor="{box.fill}"'
            look += " class=pass shape=box group=passes"
        lines.append(f"{_quoted(node)} [{look}]")
    for source, target, edge in graph.edges(data=True):
        kind = edge["kind"]
        # Only an analysis's first use places it. One that lasts would push the rest aside.
        places = kind != "requires" or target == next(iter(graph.succ[source]))
        look = f"class={kind} constraint={str(places).lower()} {_EDGES[kind]}"
        lines.append(f"{_quoted(source)} -> {_quoted(target)} [{look}]")
    return "strict digraph pipeline {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _quoted(text: str, readings: int = 1) -> str:
    """Graphviz gives backslashes and entities a meaning even in a quoted string, and it takes the
    backslashes off a tooltip twice."""
    plain = printable(text).replace("\\", "\\" * 2**readings).replace("&", "&amp;")
    return '"' + plain.replace('"', '\\"') + '"'
