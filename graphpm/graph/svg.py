"""Draws a graph as the report does. Time runs down: each pass has a row, and each analysis a lane
to the right, with a dot wherever it is computed. So an analysis reads like a live range, and the
picture needs no layout engine."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from graphpm.graph.dag import Graph
from graphpm.graph.pictures import STROKE, Box, boxes, first_users, printable, title

_LEFT, _ROW, _HEIGHT, _LANE = 150, 36, 22, 24
_LETTER = 7.3  # The width of one, at a size of 12.
_STYLE = f"""
text {{ font: 12px monospace; dominant-baseline: central; fill: #222 }}
.ran {{ font-size: 10px; fill: #666 }}
.lane {{ stroke: #eee }}
.edge {{ fill: none }}
.order {{ stroke: {STROKE["order"]}; marker-end: url(#order) }}
.requires {{ stroke: {STROKE["requires"]}; stroke-opacity: .4; marker-end: url(#requires) }}
.invalidates {{ stroke: {STROKE["invalidates"]}; stroke-opacity: .6; stroke-dasharray: 3 3;
  marker-end: url(#invalidates) }}
.pass rect {{ stroke: #888 }}
.analysis circle {{ fill: {STROKE["requires"]} }}
.edge:hover {{ stroke-opacity: 1; stroke-width: 2.5 }}
"""


class _Place(NamedTuple):
    x: float  # Of a pass, its right side.
    y: float
    is_pass: bool


def as_svg(graph: Graph) -> str:
    passes = boxes(graph)
    analyses = [node for node in graph if node not in passes]
    busiest: Counter[str] = Counter()
    for node in analyses:
        busiest[graph.nodes[node]["name"]] += graph.degree[node]
    right = _LEFT + 20 + _width([box.label for box in passes.values()])
    lanes = {name: right + _LANE * n for n, (name, _) in enumerate(busiest.most_common(), 2)}
    slant = 0.71 * _width(list(lanes))
    top = 80 + slant
    row = first_users(graph, list(passes))
    places = {node: _Place(right, top + _ROW * row[node], True) for node in passes}
    for node in analyses:
        y = top + _ROW * row.get(node, len(passes))
        places[node] = _Place(lanes[graph.nodes[node]["name"]], y, False)

    width = max(right + _LANE * (len(lanes) + 2) + slant, 400)
    svg = _canvas(title(graph), width, top + _ROW * (len(passes) + 1))
    for name, x in lanes.items():
        _add(svg, "text", name, transform=f"translate({x} {top - 20}) rotate(-45)")
        _add(svg, "path", d=f"M{x} {top - 14}v{_ROW * len(passes)}", class_="lane")
    for stage, (first, *_) in groupby(passes, lambda node: passes[node].stage):
        _add(svg, "text", stage, x=10, y=places[first].y)
        if passes[first].ran:
            _add(svg, "text", passes[first].ran, x=10, y=places[first].y + 14, class_="ran")
    for source, target, edge in graph.edges(data=True):
        route = _route(places[source], places[target])
        line = _add(svg, "path", d=route, class_=f"edge {edge['kind']}")
        _add(line, "title", f"{source} -> {target}")
    for node, place in places.items():
        _draw_node(svg, node, place, passes.get(node))
    return tostring(svg, encoding="unicode")


def _draw_node(svg: Element, node: str, place: _Place, box: Box | None) -> None:
    x, y, _ = place
    group = _add(svg, "g", class_="node pass" if box else "node analysis")
    group.set("id", printable(node))
    _add(group, "title", box.tooltip if box else node)
    if box:
        size = {"width": x - _LEFT, "height": _HEIGHT}
        _add(group, "rect", None, x=_LEFT, y=y - _HEIGHT / 2, rx=3, fill=box.fill, **size)
        _add(group, "text", box.label, x=_LEFT + 10, y=y)
    else:
        _add(group, "circle", cx=x, cy=y, r=4)


def _canvas(heading: str, width: float, height: float) -> Element:
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", width=f"{width:.0f}",
                  height=f"{height:.0f}")  # fmt: skip
    SubElement(svg, "style").text = _STYLE
    _add(svg, "rect", width="100%", height="100%", fill="white")
    _add(svg, "text", heading, x=10, y=16)
    x = 10.0
    for kind, colour in STROKE.items():
        tip = _add(svg, "marker", id=kind, markerUnits="userSpaceOnUse", orient="auto",
                   markerWidth=6, markerHeight=6, refX=6, refY=3)  # fmt: skip
        _add(tip, "path", d="M0 0L6 3L0 6z", fill=colour)
        _add(svg, "path", d=f"M{x} 38h28", class_=kind)
        _add(svg, "text", kind, x=x + 34, y=38)
        x += 54 + _width([kind])
    return svg


def _route(source: _Place, target: _Place) -> str:
    (x, y, _), (to_x, to_y, _) = source, target
    if source.is_pass and target.is_pass:
        return f"M{(_LEFT + x) / 2} {y + _HEIGHT / 2}V{to_y - _HEIGHT / 2}"
    if source.is_pass:  # Below the row, which is for what the pass requires.
        return f"M{x} {y + 5}l12 9H{to_x}V{to_y - 4}"
    if target.is_pass:
        return f"M{x} {y}V{to_y}H{to_x}"
    return f"M{x} {y}V{to_y}Q{(x + to_x) / 2} {to_y - 22} {to_x} {to_y - 3}"


def _width(texts: list[str]) -> int:
    return round(_LETTER * max((len(printable(text)) for text in texts), default=0))


def _add(parent: Element, tag: str, text: str | None = None, /, **given: object) -> Element:
    child = SubElement(parent, tag, {name.rstrip("_"): str(one) for name, one in given.items()})
    child.text = text and printable(text)
    return child
