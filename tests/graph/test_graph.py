import itertools
import json
from unittest import mock
from xml.etree import ElementTree

import networkx as nx
import pygraphviz
import pytest
from support import graphpm

import graphpm as gp
from graphpm.tasks.job import Job


def edges(graph, kind):
    return {(a, b) for a, b, found in graph.edges(data="kind") if found == kind}


@pytest.mark.parametrize("text", ["default<O0>", "default<O3>", "lto<O2>", "lto-pre-link<Oz>"])
def test_a_default_pipeline_is_a_dag_with_its_passes_in_one_chain(text):
    graph = gp.Pipeline(text).graph()
    assert nx.is_directed_acyclic_graph(graph)
    passes = [node for node, kind in graph.nodes(data="kind") if kind == "pass"]
    assert edges(graph, "order") == set(itertools.pairwise(passes))


def test_an_analysis_needed_again_after_invalidation_is_a_new_node():
    graph = gp.Pipeline("function(sroa,early-cse,simplifycfg,early-cse)").graph()
    assert {("domtree#1", "1:early-cse"), ("domtree#2", "3:early-cse")} <= edges(graph, "requires")
    assert ("2:simplifycfg", "domtree#2") in edges(graph, "invalidates")
    assert "domtree#3" not in graph


def test_a_run_records_the_edges_that_occurred():
    pipeline = gp.Pipeline("function(early-cse,simplifycfg,early-cse)")
    straight = pipeline.run(gp.Module("define void @f() {\n ret void\n}")).graph
    branchy = pipeline.run(gp.Module("define void @f() {\n br label %b\nb: ret void\n}")).graph
    assert ("domtree#1", "0:early-cse") in edges(straight, "requires")
    assert not edges(straight, "invalidates")
    assert ("1:simplifycfg", "domtree#2") in edges(branchy, "invalidates")
    assert branchy.nodes["1:simplifycfg"]["changes"] == 1


def splits_of(graph, text, module):
    """What each split sent to its shards."""
    with mock.patch.object(Job, "graph", return_value=graph.copy()):
        result = gp.Pipeline(text).run(module, grain=1)
    return [span.details["sent"] for span in result.trace.spans if span.name == "partition"]


@pytest.mark.parametrize("how", [{"schedule": "serial"}, {"grain": 400}], ids=["whole", "shards"])
def test_the_call_graph_is_built_for_the_inliner_and_not_the_pass_before_it(c_module, how):
    graph = gp.Pipeline("default<O2>").run(c_module, **how).graph
    assert [node.split(":")[1] for node in graph.successors("lcg#1")] == ["inline"]


def test_changing_an_edge_changes_the_tasks(loops):
    text = "require<globals-aa>,function(sroa,reassociate,early-cse)"
    graph = gp.Pipeline(text).graph()
    assert splits_of(graph, text, loops) == [()]

    graph.add_edge("globals-aa#1", "3:early-cse", kind="requires")
    assert splits_of(graph, text, loops) == [("globals-aa",)]

    graph.remove_edge("globals-aa#1", "3:early-cse")
    graph.add_node("globals-aa#2", **graph.nodes["globals-aa#1"])
    graph.add_edge("2:reassociate", "globals-aa#2", kind="invalidates")
    graph.add_edge("globals-aa#2", "3:early-cse", kind="requires")
    assert splits_of(graph, text, loops) == [(), ("globals-aa",)]


def test_a_cut_inside_a_loop_nest_is_an_error(loops):
    text = "require<globals-aa>,function(loop(loop-rotate,indvars))"
    graph = gp.Pipeline(text).graph()
    graph.add_node("globals-aa#2", **graph.nodes["globals-aa#1"])
    graph.add_edge("1:loop-rotate", "globals-aa#2", kind="invalidates")
    graph.add_edge("globals-aa#2", "2:indvars", kind="requires")
    with pytest.raises(gp.Error, match=r"'loop-rotate' invalidates .* 'indvars' requires"):
        splits_of(graph, text, loops)


def test_the_three_formats_hold_the_same_graph(tmp_path):
    text = "cgscc(inline,function(sroa,loop-mssa(licm),gvn)),globaldce"
    expected = gp.Pipeline(text).graph()
    for suffix in ("json", "dot", "svg"):
        graphpm("graph", f"-passes={text}", "-o", tmp_path / f"g.{suffix}")
        gp.write_report(expected, tmp_path / f"py.{suffix}")
        assert (tmp_path / f"py.{suffix}").read_bytes() == (tmp_path / f"g.{suffix}").read_bytes()
    read = nx.node_link_graph(json.loads((tmp_path / "g.json").read_text()), edges="edges")
    assert nx.utils.graphs_equal(read, expected)
    assert set(pygraphviz.AGraph(tmp_path / "g.dot").edges()) == set(expected.edges)
    classes = [g.get("class") or "" for g in ElementTree.parse(tmp_path / "g.svg").iter()]
    assert sum(name.startswith("node ") for name in classes) == len(expected)


def test_the_command_records_a_run_when_given_input(loops, tmp_path):
    graphpm("graph", "-O2", loops, "-o", tmp_path / "g.json")
    data = json.loads((tmp_path / "g.json").read_text())
    assert data["graph"]["edges"] == "occurred"
    assert any(node["name"] == "loop-vectorize" and node["changes"] for node in data["nodes"])
