import re
import time

import pytest
from support import LEVELS, UNLIKE_O2, graphpm, run, shard_count, tool, without_alignment

import graphpm as gp
from graphpm.passes.tree import leaves

pytestmark = pytest.mark.sampled(2)

SLOTS = """
define i32 @hot() { %p = alloca i32  store i32 1, ptr %p  %v = load i32, ptr %p  ret i32 %v }
define i32 @cold() { %p = alloca i32  store i32 2, ptr %p  %v = load i32, ptr %p  ret i32 %v }
"""
split_or_not = pytest.mark.parametrize(
    "way", [{"schedule": "serial"}, {"grain": 1, "scheduler": "sync"}], ids=["serial", "split"]
)


def names(pipeline):
    return [leaf.item.name for leaf in leaves(pipeline.expand())]


def test_edits_change_just_the_passes_that_they_name():
    base = gp.Pipeline("default<O2>")
    before = names(base)
    assert names(base.without("licm")) == [name for name in before if name != "licm"]
    assert names(base.without("mem2reg")) == [name for name in before if name != "mem2reg"]
    assert names(base.replacing("gvn", "newgvn")) == [n.replace("gvn", "newgvn") for n in before]
    second = [n for n, name in enumerate(before) if name == "loop-rotate"][1]
    edited = base.inserting("no-op-loop,no-op-loopnest", after="loop-rotate", occurrence=1)
    assert names(edited) == [
        *before[: second + 1],
        "no-op-loop",
        "no-op-loopnest",
        *before[second + 1 :],
    ]


@pytest.mark.parametrize("level", ["O3", "Oz" if "Oz" in LEVELS else "O1"])
def test_the_passes_around_an_edit_keep_the_settings_that_text_would_lose(c_module, level):
    idle = gp.function_pass(name="idle")(lambda fn: gp.emit(1))
    pipeline = (
        gp.Pipeline(f"default<{level}>")
        .inserting(idle, before="sroa")
        .inserting("no-op-cgscc", after="inline")
        .inserting("no-op-loop", before="licm")
        .replacing("no-op-cgscc", "no-op-cgscc,no-op-cgscc")
    )
    result = pipeline.run(c_module, schedule="serial")
    assert result.records["idle"]
    theirs = tool("opt", f"-{level}", c_module, "-o", "-").stdout
    assert without_alignment(result.data) == without_alignment(theirs)


@split_or_not
def test_a_removed_pass_does_not_run(loops, way):
    pipeline = gp.Pipeline("default<O2>").without("loop-vectorize").without("slp-vectorizer")
    assert " x i32>" not in str(pipeline.run(loops, **way).module)
    assert " x i32>" in str(gp.Pipeline("default<O2>").run(loops, **way).module)


def test_bad_edits():
    base = gp.Pipeline("default<O2>")
    with pytest.raises(gp.Error, match="no 'newgvn' to edit"):
        base.without("newgvn")
    with pytest.raises(gp.Error, match="only 1 of 'gvn'"):
        base.without("gvn", occurrence=1)
    with pytest.raises(gp.Error, match="unknown pass 'globaldec'"):
        base.inserting("globaldec", after="gvn")
    for text, message in (
        ("sroa,without<sroa>,gvn", "edits must come last"),
        ("sroa,without<sroa#first>", "needs an occurrence"),
        ("sroa,without<sroa>(gvn)", "takes no passes"),
        ("sroa,gvn,move-after<gvn>(sroa)", "needs two single passes"),
        ("sroa,gvn,move-after<gvn#0>(gvn#0)", "cannot be moved there"),
    ):
        with pytest.raises(gp.Error, match=message):
            gp.Pipeline(text)


NEST = "cgscc(function(sroa,loop(indvars,loop-deletion),dce))"


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("loop-idiom", "cgscc(function(sroa,loop(indvars,loop-idiom,loop-deletion),dce))"),
        ("licm", "cgscc(function(sroa,loop(indvars),loop-mssa(licm),loop(loop-deletion),dce))"),
        ("gvn", "cgscc(function(sroa,loop(indvars),gvn,loop(loop-deletion),dce))"),
        ("inline", "cgscc(function(sroa,loop(indvars)),inline,function(loop(loop-deletion),dce))"),
        (
            "gvn,globaldce",
            "cgscc(function(sroa,loop(indvars),gvn)),globaldce,"
            "cgscc(function(loop(loop-deletion),dce))",
        ),
    ],
)
def test_a_pass_of_any_scope_splits_the_nest_around_it(loops, new, expected):
    edited = gp.Pipeline(NEST).inserting(new, after="indvars")
    assert edited.expand() == gp.Pipeline(expected).expand()
    theirs = tool("opt", f"-passes={expected}", loops, "-o", "-").stdout
    assert edited.run(loops, schedule="serial").data == theirs


def test_a_nest_that_was_split_closes_again_with_all_its_settings(c_module):
    pipeline = gp.Pipeline(f"default<{UNLIKE_O2}>").inserting("no-op-module", after="licm")
    closed = pipeline.without("no-op-module").replacing(
        "sroa", "no-op-function,sroa<modify-cfg>", occurrence=1
    )
    assert (
        closed.run(c_module, schedule="serial").data
        == tool("opt", f"-{UNLIKE_O2}", c_module, "-o", "-").stdout
    )


def test_an_edited_pipelines_text_runs_the_same(loops):
    pipeline = gp.Pipeline("default<O2>").extended(peephole="instsimplify", triple="x86_64")
    edited = pipeline.without("require<globals-aa>").inserting("globaldce", after="gvn")
    assert str(edited) == (
        "default<O2>,at<peephole;x86_64>(instsimplify),without<require<globals-aa>>,"
        "after<gvn>(globaldce)"
    )
    assert gp.Pipeline(str(edited)) == edited
    assert graphpm("opt", f"-passes={edited}", loops).stdout == edited.run(loops).data
    assert gp.Pipeline("sroa,dce,dce,without<2:dce>") == gp.Pipeline("sroa,dce,dce").without(
        "2:dce"
    )


def test_new_passes_run_under_their_neighbours_condition():
    is_hot = gp.function_analysis(name="is-hot")(lambda fn: fn.name == "hot")
    never = gp.module_analysis(name="never")(lambda module: False)
    for condition, left in ((is_hot, 1), (never, 2)):
        edited = gp.Pipeline(gp.when(condition, "dce", "adce")).inserting(
            "sroa,globaldce", after="dce"
        )
        assert str(edited.run(gp.Module(SLOTS)).module).count("alloca") == left


@gp.function_pass(preserves=[gp.CFG])
def count_down(fn):
    gp.emit(fn.name)
    if value := fn.entry.terminator.operands[0].value:
        fn.entry.terminator.operands[0] = value - 1


@split_or_not
def test_a_repeat_stops_at_its_fixed_point_or_its_limit(way):
    module = gp.Module("define i32 @near() { ret i32 2 }\ndefine i32 @far() { ret i32 50 }")
    result = gp.Pipeline(gp.repeat(count_down, "dce", limit=5)).run(module, **way)
    assert result.records["count-down"] == ["far"] * 5 + ["near"] * 3
    assert re.findall(r"ret i32 (\d+)", str(result.module)) == ["0", "45"]
    assert shard_count(result.trace) == (2 if "grain" in way else 0)
    together = gp.Pipeline(gp.repeat(count_down, "globaldce", limit=4)).run(module, **way)
    assert together.records["count-down"] == ["far"] * 4 + ["near"] * 4


def test_a_repeat_can_hold_a_default_pipeline(loops):
    twice = gp.Pipeline("fixpoint<2>(default<O1>)").run(loops, emit="ll").data
    assert twice == gp.Pipeline("default<O1>,default<O1>").run(loops, emit="ll").data


@split_or_not
def test_a_condition_on_each_function(way):
    is_hot = gp.function_analysis(name="is-hot")(lambda fn: fn.name == "hot")
    text = str(gp.Pipeline(gp.when(is_hot, "sroa")).run(gp.Module(SLOTS), **way).module)
    assert re.findall(r"ret i32 (\S+)", text) == ["1", "%v"]
    assert "graphpm" not in text


@split_or_not
def test_a_condition_on_the_module_is_decided_afresh_each_time(way):
    @gp.module_analysis
    def has_slots(module):
        return any(i.opcode == "alloca" for fn in module.functions for i in fn.instructions)

    first, second = (gp.module_pass(name=name)(lambda module: gp.emit(1)) for name in "ab")
    pipeline = gp.Pipeline(gp.when(has_slots, "function(sroa)", first), gp.when(has_slots, second))
    assert pipeline.run(gp.Module(SLOTS), **way).records == {"a": [1]}
    twice = gp.when(has_slots, "function(sroa)", first)
    assert gp.Pipeline(twice, twice).run(gp.Module(SLOTS), **way).records == {"a": [1]}
    assert gp.Pipeline(gp.when(has_slots, "dce")) == gp.Pipeline(gp.when(has_slots, "dce"))


@split_or_not
def test_a_pipeline_for_each_function(loops, tmp_path, way):
    def temperature(fn):
        return "hot" if fn.name == "multiply" else "cold"

    pipeline = gp.Pipeline(
        gp.per_function(temperature, {"hot": "default<O3>", "cold": "default<Oz>"})
    )
    result = pipeline.run(loops, **way)
    facts = gp.function_pass(name="facts")(
        lambda fn: gp.emit(
            (fn.name, ("minsize" in fn.attributes, "alloca i32" in str(fn), len(fn.instructions)))
        )
    )
    ours = dict(gp.Pipeline(facts).run(result.module).records["facts"])
    fast = dict(gp.Pipeline("default<O3>", facts).run(loops).records["facts"])
    assert ours["multiply"][:2] == (False, False)
    assert ours["sort"][:2] == (True, False)
    assert ours["multiply"][2] > 0.8 * fast["multiply"][2]
    assert ours["sort"][2] < 0.5 * fast["sort"][2]
    result.module.write(tmp_path / "out.bc")
    tool("clang", tmp_path / "out.bc", "-o", tmp_path / "ours")
    tool("clang", loops, "-o", tmp_path / "plain")
    assert run(tmp_path / "ours").out == run(tmp_path / "plain").out


def test_a_choice_that_has_no_pipeline():
    with pytest.raises(gp.Error, match="chose 'warm', which is none of hot"):
        gp.Pipeline(gp.per_function(lambda fn: "warm", {"hot": "sroa"})).run(gp.Module(SLOTS))


def test_candidates_with_different_python_passes_share_a_prefix_and_see_variables_anew(loops):
    said = ["old"]
    a, b = (gp.module_pass(name=name)(lambda module: gp.emit(said[0])) for name in "ab")
    pipelines = [gp.Pipeline("default<O1>", a), gp.Pipeline("default<O1>", b)]
    results = gp.run_candidates(loops, pipelines)
    assert [result.records for result in results] == [{"a": ["old"]}, {"b": ["old"]}]
    assert sum(r.name == "mem2reg" for s in results[0].trace.spans for r in s.passes) == 1
    said[0] = "new"
    assert gp.run_candidates(loops, pipelines)[0].records == {"a": ["new"]}


def test_a_candidate_may_name_an_analysis_that_only_a_pass_brings(loops):
    blocks = gp.function_analysis(name="blocks")(lambda fn: len(fn.blocks))
    uses = gp.function_pass(name="uses", requires=[blocks])(lambda fn, count: None)
    (result,) = gp.run_candidates(loops, [gp.Pipeline(uses, "require<blocks>")])
    assert isinstance(result, gp.Result)


def test_an_edited_pipelines_repr_rebuilds_it():
    edited = (
        gp.Pipeline("sroa,gvn,dce,dce")
        .without("gvn")
        .inserting("adce", after="sroa")
        .replacing("dce", "bdce", occurrence=1)
    )
    assert eval(repr(edited), {"Pipeline": gp.Pipeline}) == edited


def test_a_candidate_that_crashes_hangs_or_raises_fails_alone(loops):
    hang = gp.module_pass(name="hang")(lambda module: time.sleep(1000))
    fail = gp.module_pass(name="fail")(lambda module: 1 / 0)
    crashed, hung, raised, fine = gp.run_candidates(
        loops,
        [gp.Pipeline("sroa", last, "dce") for last in ("trigger-crash-module", hang, fail, "gvn")],
        timeout=1,
    )
    assert "pass 'trigger-crash-module': crashed with SIGABRT" in str(crashed)
    assert "pass 'hang': it was stopped after 1 seconds" in str(hung)
    assert "ZeroDivisionError" in str(raised)
    assert "define" in str(fine.module)


def test_a_candidates_llvm_options_reach_no_other(loops):
    narrow = gp.Pipeline("default<O2>", llvm_options=["-force-vector-width=2"])
    results = gp.run_candidates(loops, [narrow, "default<O2>", narrow], jobs=1)
    assert results[1].data == tool("opt", "-O2", loops, "-o", "-").stdout
    assert results[0].data == results[2].data != results[1].data
