"""A graph runs as it is drawn: untouched, edited, or built from nothing."""

import copy
import json
import pickle

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    BIN,
    LEVELS,
    ROOT,
    UNLIKE_O2,
    compile_text,
    graphpm,
    refusal,
    run,
    tool,
    unoptimized,
)

import graphpm as gp
from graphpm.graph.export import render
from graphpm.graph.ordering import in_order
from graphpm.graph.pictures import passes_of
from graphpm.passes.tree import unparse

pytestmark = pytest.mark.sampled(2)

O2 = gp.Pipeline("default<O2>")
SLOT = "define i32 @f() { %p = alloca i32  store i32 1, ptr %p  %v = load i32, ptr %p  ret i32 %v }"


def names(subject):
    graph = subject.graph() if isinstance(subject, gp.Pipeline) else subject
    return [graph.nodes[node]["name"] for node in passes_of(graph)]


def node(graph, name, occurrence=0):
    return [one for one in passes_of(graph) if one.endswith(f":{name}")][occurrence]


def saved(graph, folder):
    (folder / "graph.json").write_bytes(render(graph, "json"))
    return folder / "graph.json"


def serial(pipeline, module):
    return pipeline.run(module, schedule="serial").data


@pytest.mark.parametrize("text", [*(f"default<{level}>" for level in LEVELS[1:]), "lto<O2>"])
def test_an_untouched_graph_gives_opts_bytes_through_a_file(text, loops, tmp_path):
    graphpm("graph", f"-passes={text}", "-o", tmp_path / "g.json")
    assert gp.Pipeline.from_graph(tmp_path / "g.json") == gp.Pipeline(text)
    ours = graphpm("opt", "--graph", tmp_path / "g.json", "--schedule=serial", loops).stdout
    assert ours == tool("opt", f"-passes={text}", loops, "-o", "-").stdout


@gp.function_pass
def count(fn, *, scale: int = 1):
    gp.emit(scale * len(fn.blocks))


def test_a_graph_keeps_its_pipelines_edits_passes_and_options(loops, tmp_path):
    pipeline = gp.Pipeline("default<Os>", llvm_options=["-inline-threshold=1"])
    pipeline = pipeline.extended(peephole=count).without("licm").inserting("globaldce", after="gvn")
    for graph in (pipeline.graph(), copy.deepcopy(pipeline.graph()), pipeline.run(loops).graph):
        assert gp.Pipeline.from_graph(graph) == pipeline
    for stored in (saved(pipeline.graph(), tmp_path), pickle.loads(pickle.dumps(pipeline.graph()))):
        again = gp.Pipeline.from_graph(stored, plugins=[count])
        assert (str(again), serial(again, loops)) == (str(pipeline), serial(pipeline, loops))
        with pytest.raises(gp.Error, match="unknown pass 'count'"):
            gp.Pipeline.from_graph(stored)


def test_a_plugins_own_pass_stays_unless_its_node_is_removed(tmp_path):
    last = gp.module_pass(name="last", at="optimizer-last")(lambda module: None)
    plain = gp.Pipeline.from_graph(saved(O2.graph(), tmp_path), plugins=[last])
    graph = gp.Pipeline("default<O2>", plugins=[last]).graph()
    assert names(plain) == names(graph)
    graph.remove_node(node(graph, "last"))
    assert names(gp.Pipeline.from_graph(saved(graph, tmp_path), plugins=[last])) == names(O2)


def test_removing_passes_keeps_the_order_and_the_settings_of_the_rest():
    graph = gp.Pipeline("default<Oz>").graph()
    graph.remove_nodes_from([node(graph, "gvn"), node(graph, "instcombine", 2)])
    pipeline = gp.Pipeline.from_graph(graph)
    assert names(pipeline) == names(graph)
    assert str(pipeline) == "default<Oz>,without<instcombine#2>,without<gvn>"


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        ([("1:gvn", "adce")], "function(sroa,gvn,adce,dce),globalopt"),
        ([("adce", "1:gvn")], "function(sroa,adce,gvn,dce),globalopt"),
        ([("0:sroa", "bdce"), ("0:sroa", "adce")], "function(sroa,adce,bdce,gvn,dce),globalopt"),
        ([("bdce", "adce"), ("0:sroa", "adce")], "function(sroa,bdce,adce,gvn,dce),globalopt"),
        ([("bdce", "adce")], "function(sroa,gvn,dce),globalopt,function(bdce),function(adce)"),
        ([("1:gvn", "globaldce")], "function(sroa,gvn),globaldce,function(dce),globalopt"),
        ([("1:gvn", "licm")], "function(sroa,gvn,loop-mssa(licm),dce),globalopt"),
    ],
)
def test_where_new_passes_go(edges, expected):
    for given_edges in (edges, edges[::-1]):
        graph = gp.Pipeline("function(sroa,gvn,dce),globalopt").graph()
        graph.add_edges_from(given_edges)
        assert gp.Pipeline.from_graph(graph).expand() == gp.Pipeline(expected).expand()


def test_a_node_can_be_changed_renamed_or_given_a_python_pass():
    graph = gp.Pipeline("function(sroa,gvn,dce,adce)").graph()
    graph.nodes["0:sroa"]["text"] = "sroa<preserve-cfg>"
    graph.nodes["1:gvn"]["name"] = "newgvn"
    graph.add_node("mine", text=count(scale=7))
    graph.add_edges_from([("2:dce", "mine"), ("mine", "3:adce"), ("3:adce", count)])
    pipeline = gp.Pipeline.from_graph(nx.relabel_nodes(graph, {"2:dce": "clean-up"}))
    expected = "function(sroa<preserve-cfg>,newgvn,dce,count<scale=7>,adce,count)"
    assert unparse(pipeline.expand()) == expected
    assert pipeline.run(gp.Module(SLOT)).records["count"] == [7, 1]


def test_a_moved_inliner_keeps_its_thresholds(c_module):
    """As text, `inline` would have the thresholds of -O2."""
    graph = gp.Pipeline(f"default<{UNLIKE_O2}>").graph()
    kept = [node(graph, "sroa"), node(graph, "inline"), node(graph, "globaldce")]
    before = gp.Pipeline.from_graph(graph.subgraph([*kept, node(graph, "always-inline")]))
    graph = nx.DiGraph(graph.subgraph([*kept, node(graph, "always-inline")]))
    graph.add_edge(kept[1], node(graph, "always-inline"))
    graph.add_edge(kept[1], kept[0])
    moved = gp.Pipeline.from_graph(graph)
    assert names(before) == ["sroa", "always-inline", "inline", "globaldce"]
    assert names(moved) == ["inline", "sroa", "always-inline", "globaldce"]
    as_text = gp.Pipeline("cgscc(inline),function<eager-inv>(sroa),always-inline,globaldce")
    assert len(serial(moved, c_module)) != len(serial(as_text, c_module))
    assert gp.Pipeline(str(moved)) == moved == eval(repr(moved), {"Pipeline": gp.Pipeline})


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.randoms(use_true_random=False))
def test_any_edits_give_the_order_that_was_drawn_and_valid_ir(loops, chance):
    graph, row = O2.graph(), passes_of(O2.graph())
    new = ["globaldce", "argpromotion", "gvn-hoist", "licm", "loop-unroll-full", "indvars"]
    for number in range(chance.randint(1, 6)):
        place = chance.randrange(1, len(row) - 2)
        action = chance.choice(["remove", "add", "move"])
        if action == "remove":
            graph.add_edge(row[place - 1], row[place + 1])
            graph.remove_node(row.pop(place))
            continue
        if action == "add":
            graph.add_node(one := f"new {number}", name=chance.choice(new))
        else:
            one = row.pop(source := chance.randrange(1, len(row) - 1))
            graph.remove_edges_from([*graph.in_edges(one), *graph.out_edges(one)])
            graph.add_edge(row[source - 1], row[source])
        row.insert(place, one)
        graph.add_edges_from([(row[place - 1], one), (one, row[place + 1])])
    pipeline = gp.Pipeline.from_graph(graph)
    assert names(pipeline) == [graph.nodes[one]["name"] for one in row]
    assert gp.Pipeline(str(pipeline)).expand() == pipeline.expand()
    for way in ({"schedule": "serial"}, {"grain": 20, "scheduler": "sync"}):
        assert "define" in str(pipeline.run(loops, **way).module)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.permutations(range(8)), st.sets(st.tuples(*[st.integers(0, 7)] * 2)), st.integers(0, 8))
def test_the_row_obeys_every_edge_and_otherwise_the_old_places(hidden, pairs, placed):
    order = nx.DiGraph([(hidden[a], hidden[b]) for a, b in pairs if a < b])
    order.add_nodes_from(range(8))
    row = in_order(order, {n: n for n in range(placed)})
    assert all(list(row).index(a) < list(row).index(b) for a, b in order.edges)
    staying = [n for n, side in row.items() if side == "stays"]
    assert staying == sorted(staying)
    if not any(b < a < placed for a in order for b in nx.descendants(order, a)):
        assert len(staying) == placed


def test_a_graph_from_nothing(loops):
    graph = nx.DiGraph()
    nx.add_path(graph, ["sroa", "licm", "gvn", "inline", "globaldce"])
    text = "function(sroa,loop-mssa(licm),gvn),cgscc(inline),globaldce"
    assert str(gp.Pipeline.from_graph(graph)) == text
    assert str(gp.Pipeline.from_graph(nx.DiGraph())) == ""


@gp.module_analysis
def never(module):
    return False


def without_attributes(graph):
    plain = nx.DiGraph()
    plain.update(graph.edges(data=True), graph.nodes(data=True))
    return plain


def test_nodes_from_another_graph_run_as_drawn_or_are_refused():
    first, second = gp.Pipeline("function(sroa,gvn)").graph(), gp.Pipeline("globaldce").graph()
    both = nx.compose(first, second)
    both.add_edge("1:gvn", "0:globaldce")
    assert names(gp.Pipeline.from_graph(both)) == ["sroa", "gvn", "globaldce"]
    guarded = gp.Pipeline("sroa", gp.when(never, "gvn")).graph()
    for graph, lost in (
        (without_attributes(O2.graph()), r"inside module\("),
        (nx.compose(O2.graph(), second), r"inside module\("),
        (nx.union(O2.graph(), O2.graph(), rename=("", "again ")), r"inside module\("),
        (without_attributes(guarded.subgraph(passes_of(guarded))), "under a condition"),
    ):
        with pytest.raises(gp.Error, match=f"node '.*' was drawn {lost}"):
            gp.Pipeline.from_graph(graph)


def test_one_more_of_a_pipelines_own_passes_may_go_anywhere():
    graph = O2.graph()
    graph.add_node("again", **graph.nodes[node(graph, "gvn")])
    graph.add_edge(passes_of(O2.graph())[-1], "again")
    assert names(gp.Pipeline.from_graph(graph)) == [*names(O2), "gvn"]


def test_a_targets_own_pass_can_be_removed():
    graph = O2.graph(triple := "nvptx64-nvidia-cuda")
    graph.remove_node(node(graph, "nvvm-intr-range"))
    assert names(gp.Pipeline.from_graph(graph).graph(triple)) == names(graph)


def test_graphpms_own_analyses_are_known_by_name():
    graph = nx.DiGraph([("sroa", "tree")])
    graph.nodes["tree"].update(kind="analysis", name="dominators")
    assert "dominators#1" in gp.Pipeline.from_graph(graph).run(gp.Module(SLOT)).graph


def test_analyses_with_no_order_between_them_run_side_by_side(loops):
    graph = nx.DiGraph()
    for name in ("first", "second"):
        graph.add_edge("sroa", gp.module_analysis(name=name)(lambda module: len(module.functions)))
    tasks = (
        gp.Pipeline.from_graph(graph).run(loops, grain=1, scheduler="threads").trace.task_graph()
    )
    first, second = (one for one, step in tasks.nodes(data="step") if step == "analyze-copy")
    assert not nx.has_path(tasks, first, second)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda g: g.add_edge("2:dce", "0:sroa"), "cycle: '0:sroa' -> '1:gvn' -> '2:dce' -> '0"),
        (lambda g: g.add_node("mine", text="gnv"), "node 'mine': unknown pass 'gnv'; did you mean"),
        (lambda g: g.add_node("mine", text="gvn<odd>"), "node 'mine': invalid pipeline"),
        (lambda g: g.add_edge("1:gnv", "adce"), "node '1:gnv': the pipeline has no such pass"),
        (lambda g: g.add_edge("1:gvn", "adce#2"), "node 'adce#2': unknown pass"),
        (lambda g: g.add_node("a", text="gvn,without<gvn>"), "'without<gvn>' is an edit"),
        (lambda g: g.add_node(7), "node '7': it needs a pass"),
        (lambda g: g.add_node("a", kind="step"), "node 'a': its kind is 'step'"),
        (lambda g: g.add_edge("0:sroa", "adce", kind="needs"), "'0:sroa' -> 'adce' is of the kind"),
        (lambda g: g.add_edge("domtree#1", "adce"), "'domtree#1' -> 'adce' orders an analysis"),
        (lambda g: g.graph.update(version=2), "a graphpm graph of version 2"),
        (lambda g: g.graph.update(pipeline=3), "'pipeline' must be a str"),
    ],
)  # fmt: skip
def test_a_bad_graph_is_refused(edit, message):
    edit(graph := gp.Pipeline("sroa,gvn,dce").graph())
    with pytest.raises(gp.Error, match=message):
        gp.Pipeline.from_graph(graph)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not JSON"),
        ("[]", "not a graphpm graph"),
        ('{"graph": [], "nodes": [], "edges": []}', "not a graphpm graph"),
        ('{"edges": []}', "lacks 'nodes'"),
        ('{"traceEvents": []}', "this is a trace"),
        ('{"nodes": [{"id": "a"}, {"id": "a"}], "edges": []}', "two nodes have the id 'a'"),
        ('{"nodes": [{"id": "gvn"}], "edges": [{"source": "gvn", "target": "b"}]}', "no node 'b'"),
        ('{"nodes": [{"id": "gnv"}], "edges": []}', "node 'gnv': unknown pass"),
        ('{"directed": false, "nodes": [], "edges": []}', "a directed graph"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, message):
    (tmp_path / "g.json").write_text(content)
    with pytest.raises(gp.Error, match=f"g.json: .*{message}"):
        gp.Pipeline.from_graph(tmp_path / "g.json")


def test_a_file_edited_by_hand_and_saved_by_any_editor(tmp_path):
    data = json.loads(render(gp.Pipeline("sroa,gvn,dce").graph(), "json"))
    data["nodes"] = [one for one in data["nodes"] if one["id"] != "1:gvn"]
    for encoding in ("utf-8-sig", "utf-16"):
        text = json.dumps(data, indent=1).replace("\n", "\r\n")
        (tmp_path / "g.json").write_text(text, encoding=encoding)
        assert names(gp.Pipeline.from_graph(tmp_path / "g.json")) == ["sroa", "dce"]


def test_a_released_file_runs_even_if_its_text_lacks_its_edits(tmp_path):
    released = ROOT / "tests/formats/d6c6beb/graph.json"
    data = json.loads(released.read_text())
    assert names(gp.Pipeline.from_graph(released)) == names(nx.node_link_graph(data, edges="edges"))
    edited = O2.extended(peephole="instsimplify", optimizer_last="mergefunc")
    graph = (edited := edited.replacing("gvn", "newgvn").without("licm", occurrence=1)).graph()
    graph.graph["pipeline"] = "default<O2>"
    again = gp.Pipeline.from_graph(saved(graph, tmp_path))
    assert unparse(again.expand()) == unparse(edited.expand())


def test_a_graph_in_a_link_and_in_a_build(tmp_path):
    graph = gp.Pipeline("lto<O2>").graph()
    graph.remove_nodes_from([one for one in passes_of(graph) if one.endswith(":inline")])
    option = f"--graph={saved(graph, tmp_path)}"
    first = compile_text(
        tmp_path, "a.c", "int g(int); int main(int n) { return g(n); }", "-O2", "-flto"
    )
    second = compile_text(tmp_path, "b.c", "int g(int n) { return n * n - 1; }", "-O2", "-flto")
    graphpm("link", first, second, option, "-o", tmp_path / "linked")
    run(
        BIN / "graphpm-cc",
        "-O2",
        "-flto",
        f"-Xgraphpm={option}",
        first,
        second,
        "-o",
        tmp_path / "built",
    )
    graphpm("link", first, second, "-o", tmp_path / "usual")
    for name in ("linked", "built", "usual"):
        run(tmp_path / name)
        assert (" g\n" in tool("llvm-nm", tmp_path / name).out) == (name != "usual")

    empty = f"-Xgraphpm=--graph={saved(nx.DiGraph([('dce', 'adce')]), tmp_path)}"
    assert (
        "alloca"
        in run(BIN / "graphpm-cc", "-O2", empty, "-S", "-emit-llvm", tmp_path / "b.c", "-o-").out
    )
    assert "not allowed with" in graphpm("opt", first, option, "-passes=gvn", ok=False).err
    assert "not both" in graphpm("opt", first, option, "-O2", ok=False).err
    assert "No such file" in refusal("opt", first, "--graph=absent.json")


def test_a_program_works_with_its_inliners_nest_split(tmp_path):
    modules = unoptimized("local_clash", tmp_path)
    split = O2.inserting("globaldce", after="gvn").inserting("function-attrs", after="loop-rotate")
    gp.link(modules, tmp_path / "usual", pre_link_passes="default<O2>")
    gp.link(modules, tmp_path / "split", pre_link_passes=split, grain=1)
    assert run(tmp_path / "split").out == run(tmp_path / "usual").out
