"""Edits that name a pass by its id in the graph."""

import pytest

import graphpm as gp

O2 = gp.Pipeline("default<O2>")
# Alike in name, and told apart by their parameters.
ALIKE = gp.Pipeline(",".join(f"simplifycfg<bonus-inst-threshold={n}>" for n in range(4)))


def ids(pipeline, name=None, triple=None):
    nodes = pipeline.graph(triple).nodes(data=True)
    return [node for node, of in nodes if of["kind"] == "pass" and name in (None, of["name"])]


def texts(pipeline, triple=None):
    return [text for _, text in pipeline.graph(triple).nodes(data="text") if text]


def left(pipeline):
    return "".join(text.partition("=")[2][:1] or "-" for text in texts(pipeline))


@pytest.mark.parametrize("name", ["gvn", "licm", "require", "function-attrs", "globaldce"])
def test_an_id_removes_just_that_pass(name):
    assert ids(O2, name)
    for node in ids(O2, name):
        expected = texts(O2)
        del expected[int(node.partition(":")[0])]
        assert texts(O2.without(node)) == expected


def test_every_edit_takes_an_id():
    assert left(ALIKE.replacing("1:simplifycfg", "dce,dce")) == "0--23"
    assert left(ALIKE.inserting("dce", before="2:simplifycfg")) == "01-23"
    edited = ALIKE.inserting("dce", after="2:simplifycfg")
    assert left(edited) == "012-3"
    assert eval(repr(edited), {"Pipeline": gp.Pipeline}) == edited


def test_edits_do_not_shift_each_others_ids():
    assert left(ALIKE.without("0:simplifycfg").without("1:simplifycfg")) == "23"
    assert left(ALIKE.inserting("simplifycfg", before="simplifycfg").without("2:simplifycfg")) == (
        "1011113"
    )
    gone = ids(O2, "instcombine")[::2]
    edited = O2.without("loop-mssa")
    for node in gone:
        edited = edited.replacing(node, "dce,dce")
    expected = O2
    for occurrence in reversed(range(0, 2 * len(gone), 2)):
        expected = expected.replacing("instcombine", "dce,dce", occurrence=occurrence)
    assert texts(edited) == texts(expected.without("loop-mssa"))


def test_an_id_from_an_edited_graph_means_the_pass_that_it_has_there():
    shorter = ALIKE.without("0:simplifycfg")
    first, second, _ = ids(shorter)
    assert left(shorter.without(first).without(second)) == "3"
    assert (
        left(shorter.inserting("dce,dce", after=second).without("2:dce").without("3:dce")) == "123"
    )


def test_an_id_from_another_targets_graph():
    gpu = "amdgcn-amd-amdhsa"
    node = ids(O2, "gvn", gpu)[0]
    assert node not in O2.graph()
    assert not ids(O2.without(node), "gvn", gpu)


def test_an_id_outlasts_an_edit_that_moves_a_plugins_pass():
    early = gp.module_pass(name="early", at="pipeline-start")(lambda module: None)
    base = gp.Pipeline("default<O1>", plugins=[early])
    moved = base.inserting("early", after="globaldce")
    second = ids(base, "instcombine")[1]
    assert moved.without(second) == moved.without("instcombine", occurrence=1)


def test_bad_ids():
    (gvn,) = ids(O2, "gvn")
    with pytest.raises(gp.Error, match=rf"no pass '0:gvn': '[\w-]+' is there; it has {gvn}$"):
        O2.without("0:gvn")
    with pytest.raises(gp.Error, match="no pass '4:dce': it has only 4"):
        ALIKE.without("4:dce")
    with pytest.raises(gp.Error, match="an earlier edit has removed or replaced '1:simplifycfg'"):
        ALIKE.without("1:simplifycfg").without("1:simplifycfg")
    with pytest.raises(gp.Error, match="takes no occurrence"):
        O2.without(gvn, occurrence=0)
    with pytest.raises(gp.Error, match="name or its id in the graph, not 53"):
        O2.without(53)
    with pytest.raises(gp.Error, match="extend first"):
        O2.without(gvn).extended(optimizer_last="dce").extended(peephole="gvn")


@pytest.mark.parametrize("occurrence", ["1", 0.0, -1])
def test_an_occurrence_is_a_whole_number(occurrence):
    with pytest.raises(gp.Error, match="occurrences count from zero"):
        gp.Pipeline("sroa,gvn").without("gvn", occurrence=occurrence)
