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
    for svg in (export.render(graph, "svg"), from_dot.draw(format="svg", prog="dot")):
        root = ElementTree.fromstring(svg)
        shown = sorted(element.text for element in root.findall(".//{*}text"))
        assert shown == [text, text, f"{text} for {graph.graph['triple']}"]
        (link,) = root.findall(".//{*}a")
        assert [value[-len(text) :] for value in link.attrib.values()] == [text]
