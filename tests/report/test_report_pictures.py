"""A graph's SVG and DOT, read back by an XML parser and by Graphviz."""

from xml.etree import ElementTree

import networkx as nx
import pygraphviz
import pytest

import graphpm as gp
from graphpm.graph import export

HOSTILE = (
    "</text><script>alert(1)</script><!--\"'&amp;",
    "<<b>bold</b>>",
    'a"]; b [URL="x',
    r"\N\G\l\n",
    '\\"',
    "a\\",
)


@pytest.mark.parametrize("text", HOSTILE)
def test_names_stay_text_in_svg_and_dot(text):
    graph = gp.Pipeline("require<domtree>").graph()
    graph.graph["pipeline"] = text
    graph.nodes["0:require"].update(name=text, text=text)
    graph = nx.relabel_nodes(graph, {"domtree#1": text})
    from_dot = pygraphviz.AGraph(string=export.render(graph, "dot").decode())
    assert (len(from_dot), from_dot.number_of_edges()) == (2, 1)
    title = f"{text} for {graph.graph['triple']}"
    root = ElementTree.fromstring(from_dot.draw(format="svg", prog="dot"))
    assert sorted(element.text for element in root.findall(".//{*}text")) == sorted(
        [f"0:{text}", text, title]
    )
    (link,) = root.findall(".//{*}a")
    assert [value[-len(text) :] for value in link.attrib.values()] == [text]

    root = ElementTree.fromstring(export.render(graph, "svg"))
    assert {title, f"0:{text}"} <= {element.text for element in root.findall(".//{*}text")}
    assert [element.text for element in root.findall(".//{*}title")][::2] == [
        f"{text} -> 0:require",
        text,
    ]


def test_no_two_nodes_of_the_svg_share_a_place():
    graph = gp.Pipeline("default<O2>").graph()
    root = ElementTree.fromstring(export.render(graph, "svg"))
    dots = {(dot.get("cx"), dot.get("cy")) for dot in root.findall(".//{*}circle")}
    rows = {box.get("y") for box in root.findall(".//{*}g/{*}rect")}
    assert len(dots) + len(rows) == len(graph)
    edges = [path[0].text for path in root.findall("{*}path") if "edge" in path.get("class")]
    assert edges == [f"{source} -> {target}" for source, target in graph.edges]
