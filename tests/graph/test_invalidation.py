"""When analyses run, and above all when they do not."""

import os
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import shard_count

import graphpm as gp
from graphpm import analyses
from graphpm.ir import Builder

# instsimplify changes only @folds, and keeps its CFG. simplifycfg changes only @merges.
IR = """
define i32 @folds(i32 %n) {
  %same = add i32 %n, 0
  ret i32 %same
}
define i32 @merges(i32 %n) {
  br label %next
next:
  ret i32 %n
}
define i32 @steady(i32 %n) {
  ret i32 %n
}
"""


@gp.function_analysis(reads=gp.CFG)
def blocks(fn):
    return len(fn.blocks)


@gp.function_analysis
def size(fn):
    return len(fn.instructions)


@gp.function_analysis(requires=[size], reads=gp.CFG)
def double(fn, size):
    return 2 * size


@gp.module_analysis(requires=[size])
def total(module, sizes):
    return sum(sizes[fn] for fn in module.functions)


@gp.function_analysis(requires=[total])
def share(fn, total):
    return len(fn.instructions) / total


def user(analysis):
    name = f"use-{analysis.name}"
    declare = gp.function_pass(name=name, requires=[analysis], preserves=[gp.CFG, size])
    return declare(lambda fn, value: gp.emit(value))


def grower(name, *preserves):
    @gp.function_pass(name=name, preserves=preserves)
    def grow(fn):
        if fn.name == "folds":
            Builder.at_end(fn.entry).binary("mul", fn.arguments[0], 3)

    return grow


@gp.function_pass
def cut(fn):
    if fn.name == "steady":
        fn.blocks[-1].split(fn.blocks[-1].terminator)


PLUGINS = [
    *map(user, (blocks, size, double, total, share)),
    grower("grow"),
    grower("grow-in-cfg", gp.CFG),
    grower("deny-size", size),
    grower("deny-double", double),
    grower("deny-total", total, size),
    cut,
]
split_or_not = pytest.mark.parametrize(
    "way", [{"schedule": "serial"}, {"grain": 1, "scheduler": "sync"}], ids=["serial", "split"]
)


def go(text, ir=IR, **way):
    return gp.Pipeline(text, plugins=PLUGINS).run(gp.Module(ir), **way)


def computed(result):
    runs = (run for span in result.trace.spans for run in span.passes)
    return sum((Counter(counts) for run in runs for counts in run.computed.values()), Counter())


@split_or_not
@pytest.mark.parametrize(
    ("between", "again"),
    [
        ("no-op-function", ""),
        ("instsimplify", "size double"),
        ("simplifycfg", "size double blocks"),
        ("grow", "size double blocks"),
        ("grow-in-cfg", "size double"),
        ("deny-size", "double blocks"),
        ("deny-double", "size double blocks"),  # What it requires is dropped.
    ],
)
def test_only_what_was_invalidated_runs_again_and_only_for_that_function(way, between, again):
    uses = "use-blocks,use-size,use-double"
    counts = computed(go(f"{uses},{between},{uses}", **way))
    # Shards are cut anew between a Python pass and one of LLVM's.
    is_cut = "grain" in way and between in ("no-op-function", "instsimplify", "simplifycfg")
    for name in ("blocks", "size", "double"):
        assert counts[name] == (6 if is_cut else 3 + (name in again.split())), name


@pytest.mark.parametrize(("between", "runs"), [("grow-in-cfg", 3), ("grow", 4), ("use-size", 3)])
def test_llvms_analyses_heed_what_python_preserves(between, runs):
    result = go(f"function(require<domtree>,{between},require<domtree>)")
    assert computed(result)["domtree"] == runs


def test_an_analysis_that_nothing_requires_never_runs():
    assert not computed(go("use-blocks")).keys() & {"size", "total", "share"}


def test_both_graphs_show_who_invalidated():
    text = "use-size,use-blocks,instsimplify,use-size,use-blocks"
    for graph in (gp.Pipeline(text, plugins=PLUGINS).graph(), go(text).graph):
        assert graph.edges["2:instsimplify", "size#2"]["kind"] == "invalidates"
        assert graph.edges["size#2", "3:use-size"]["kind"] == "requires"
        assert "blocks#2" not in graph


STEPS = ["use-blocks", "use-size", "use-double", "use-total", "use-share", "grow", "grow-in-cfg",
         "cut", "instsimplify", "simplifycfg", "dce"]  # fmt: skip


@given(st.lists(st.sampled_from(STEPS), min_size=2, max_size=8), st.booleans())
def test_every_result_is_what_recomputing_everything_gives(steps, split):
    way = {"grain": 1} if split else {"schedule": "serial"}
    cached = go(f"function({','.join(steps)})", scheduler="sync", **way).records
    ir, fresh = IR, {}
    for step in steps:
        result = go(step, ir, scheduler="sync")
        ir = str(result.module)
        for name, records in result.records.items():
            fresh.setdefault(name, []).extend(records)
    assert cached == fresh


def test_a_module_analysis_is_computed_once_and_sent_to_the_shards():
    result = go("use-total,no-op-function,use-share", grain=1)
    assert result.records["use-total"] == [5, 5, 5]
    assert computed(result)["total"] == 1
    assert {s.details["sent"] for s in result.trace.spans if s.name == "partition"} == {("total",)}


def test_invalidating_a_module_analysis_cuts_the_stage():
    result = go("use-total,instsimplify,use-total", grain=1, scheduler="sync")
    assert result.records["use-total"] == [5, 5, 5, 4, 4, 4]
    assert shard_count(result.trace) == 9


def test_a_cut_inside_a_cgscc_nest_is_an_error():
    with pytest.raises(gp.Error, match="'inline' invalidates the module analysis 'total'"):
        go("cgscc(inline,function(use-total))")


def test_independent_module_analyses_are_tasks_of_their_own():
    left, right = (gp.module_analysis(name=n)(lambda module: os.getpid()) for n in ("a", "b"))
    both = gp.module_analysis(name="both", requires=[left, right])(lambda module, a, b: {a, b})
    show = gp.module_pass(name="show", requires=[both])(lambda module, pids: gp.emit(pids))
    (pids,) = gp.Pipeline(show).run(gp.Module(IR), grain=1, jobs=2).records["show"]
    assert len(pids - {os.getpid()}) == 2


def test_a_module_analysis_returns_plain_data_and_no_analysis_edits():
    for action, message in (
        (lambda module: module.functions, "cannot leave its task"),
        (lambda module: module.add_string(""), "analysis cannot edit"),
    ):
        with pytest.raises(gp.Error, match=f"analysis 'bad': .*{message}"):
            gp.Pipeline(user(gp.module_analysis(name="bad")(action))).run(gp.Module(IR))


def test_a_cycle_is_named():
    hen = gp.function_analysis(name="hen", requires=["egg"])(lambda fn, egg: 0)
    egg = gp.function_analysis(name="egg", requires=[hen])(lambda fn, hen: 0)
    with pytest.raises(gp.Error, match=r"cycle: (hen -> egg -> hen|egg -> hen -> egg)"):
        gp.Pipeline(user(hen), plugins=[egg])


@split_or_not
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("deny-size", "pass 'deny-size' on function 'folds': audit: .* preserve 'size'"),
        ("require<total>,function(deny-total)", "pass 'deny-total'.* audit: .* preserve"),
    ],
)
def test_the_audit_names_the_pass_that_was_wrong(way, text, message):
    go(text, **way)
    with pytest.raises(gp.Error, match=message):
        go(text, audit=True, **way)


def test_the_audit_names_an_analysis_that_reads_more_than_it_says():
    greedy = user(gp.function_analysis(name="greedy", reads=gp.CFG)(lambda f: len(f.instructions)))
    pipeline = gp.Pipeline("use-greedy,instsimplify,use-greedy", plugins=[greedy])
    with pytest.raises(gp.Error, match="'greedy' claims to read only the CFG"):
        pipeline.run(gp.Module(IR), audit=True)


def test_the_audit_passes_honest_claims(loops):
    everything = [getattr(analyses, name) for name in analyses.__all__ if name.islower()]
    everything.remove(analyses.call_graph)

    @gp.function_pass(requires=[analyses.loops], preserves=[gp.CFG])
    def honest(fn, loops):
        gp.emit(len(loops))
        fn.attributes["runs"] = str(
            int(fn.attributes["runs"]) + 1 if "runs" in fn.attributes else 1
        )

    readers = [
        gp.function_pass(name=f"read-{one.name}", requires=[one])(lambda fn, result: False)
        for one in everything
    ]
    result = gp.Pipeline("default<O2>").extended(peephole=[*readers, honest]).run(loops, audit=True)
    assert max(result.records["honest"]) == 3


def test_llvms_analyses():
    text = """
        define void @f(ptr noalias %p, ptr %q, i1 %c) {
        entry:
          br i1 %c, label %outer, label %done, !prof !{!"branch_weights", i32 1, i32 3}
        outer:
          %i = phi i32 [ 0, %entry ], [ %j, %outer ]
          store i32 %i, ptr %p
          %j = add i32 %i, 1
          %more = icmp ult i32 %j, 12
          br i1 %more, label %outer, label %exit
        exit:
          call void @f(ptr %q, ptr %q, i1 false)
          call void %q()
          br label %done
        done:
          ret void
        }"""

    @gp.function_pass(
        requires=["domtree", "postdomtree", "loops", "trip_counts", "block-freq", "aa", "callgraph"]
    )
    def look(fn, dom, post, loops, trips, frequency, aa, calls):
        entry, outer, exit_, done = fn.blocks
        (loop,), (p, q, _), store = loops, fn.arguments, outer.instructions[1]
        gp.emit([
            (dom.dominates(outer, exit_), dom.dominates(outer, done), dom.parents[done].name),
            (dom.dominates(store, store.next), dom.dominates(store.next, store)),
            (post.dominates(done, entry), post.dominates(outer, entry)),
            (loop.header.name, [b.name for b in loop.exits], loops.containing(exit_), trips[loop]),
            round(frequency[exit_], 2),
            (aa.alias(p, q), aa.alias(p, p, 4, 4), aa.may_write(store, p), aa.may_write(store, q)),
            (list(calls.edges(data="calls")), calls.nodes["f"]["indirect_calls"]),
        ])  # fmt: skip

    assert gp.Pipeline(look).run(gp.Module(text)).records["look"][0] == [
        (True, False, "entry"),
        (True, False),
        (True, False),
        ("outer", ["exit"], None, 12),
        0.25,
        ("no", "must", True, False),
        ([("f", "f", 1)], 1),
    ]


def test_a_loop_pass_sees_what_llvms_loop_passes_have_just_done(loops):
    @gp.loop_pass(requires=[size, blocks, analyses.post_dominators])
    def check(loop, size, blocks, post):
        fn = loop.function
        gp.emit(
            (size, blocks, set(post.parents))
            == (len(fn.instructions), len(fn.blocks), set(fn.blocks))
        )

    text = "function(sroa,loop(check,loop-rotate,check,indvars,check))"
    assert set(gp.Pipeline(text, plugins=[check]).run(loops).records["check"]) == {True}
