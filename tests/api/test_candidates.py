"""`run_candidates`: each result is what its pipeline gives alone, however the work is shared."""

import os
import signal
import time
from pathlib import Path

import pytest
from support import tool, unoptimized

import graphpm as gp
from graphpm.plan.candidate_batches import PathStep, batches

NEVER_ESCAPES = """
@g = internal global i32 0
define i32 @f(ptr %p) { store i32 1, ptr @g  store i32 2, ptr %p
  %v = load i32, ptr @g  ret i32 %v }
"""
note = gp.function_pass(name="note")(lambda fn: gp.emit(fn.name))
has_main = gp.module_analysis(name="has-main")(lambda module: True)


def times_run(result, name):
    return sum(run.name == name for span in result.trace.spans for run in span.passes)


def counts(result):
    nodes = result.graph.nodes(data=True)
    return {node: (of["runs"], of["changes"]) for node, of in nodes if of["kind"] == "pass"}


def assert_as_alone(module, pipelines, **options):
    results = gp.run_candidates(module, pipelines, scheduler="sync", **options)
    for pipeline, result in zip(pipelines, results, strict=True):
        alone = pipeline.run(module, scheduler="sync", **options)
        assert (result.data, result.records) == (alone.data, alone.records), pipeline
        assert counts(result) == counts(alone), pipeline
    return results


def test_results_are_opts_and_in_the_order_given(loops):
    texts = ["sroa,early-cse,gvn", "sroa,dce", "globaldce,sroa,inline", "sroa,dce", "verify", ""]
    results = gp.run_candidates(loops, texts, jobs=2, detail=True)
    for text, result in zip(texts, results, strict=True):
        assert result.data == tool("opt", f"-passes={text}", loops, "-o", "-").stdout
    assert any(span.functions for span in results[0].trace.spans)


def test_a_shared_prefix_runs_once_and_keeps_its_cached_analyses():
    module = gp.Module(NEVER_ESCAPES)
    prefix = gp.Pipeline(note, "function(sroa)", "require<globals-aa>", "function(invalidate<aa>)")
    ends = [(), ("gvn",), ("gvn", note), ("dce", "gvn"), (gp.when(has_main, "gvn"), note)]
    pipelines = [gp.Pipeline(str(prefix), *end, plugins=[note]) for end in ends]
    results = assert_as_alone(module, pipelines, emit="ll")
    assert times_run(results[0], "sroa") == 1
    assert b"ret i32 1" in results[1].data
    assert b"ret i32 1" not in gp.Pipeline("gvn").run(results[0].module, emit="ll").data


@pytest.mark.parametrize("options", [{"emit": "obj"}, {"grain": 100}], ids=["code", "split"])
def test_candidates_that_part_within_a_stage_or_are_split(loops, options):
    ends = [("gvn",), ("mergefunc", "dce"), ("mergefunc", "inline", "adce")]
    results = assert_as_alone(loops, [gp.Pipeline("default<O1>", *end) for end in ends], **options)
    assert times_run(results[0], "forceattrs") == 1


def test_a_fault_after_a_shared_prefix_fails_only_those_that_have_it(loops, capsys):
    say = gp.module_pass(name="say")(lambda module: print("said"))
    hang = gp.module_pass(name="hang")(lambda module: time.sleep(1000))
    fail = gp.module_pass(name="fail")(lambda module: 1 / 0)
    killed = gp.module_pass(name="killed")(lambda module: os.kill(os.getpid(), signal.SIGKILL))
    crash = "trigger-crash-module"
    ends = {
        (crash, "dce"): f"pass '{crash}': crashed with SIGABRT",
        (crash, "adce"): f"pass '{crash}': crashed with SIGABRT",
        (hang,): "pass 'hang': it was stopped after 0.5 seconds",
        (fail,): "ZeroDivisionError",
        (killed,): "died with SIGKILL",
    }
    pipelines = [gp.Pipeline(say, "default<O1>", *end) for end in (*ends, ("gvn",))]
    *failed, fine = gp.run_candidates(loops, pipelines, timeout=0.5, jobs=1)
    assert capsys.readouterr().out == "said\n"
    for problem, message in zip(failed, ends.values(), strict=True):
        assert isinstance(problem, gp.Crash)
        assert str(problem).startswith(str(loops))
        assert message in str(problem)
    assert fine.data == pipelines[-1].run(loops).data


def test_candidates_that_cannot_share_after_all_run_alone(loops):
    def saying(word):
        return gp.module_pass(name="say")(lambda module: gp.emit(word))

    with Path(os.devnull).open("w") as file:
        stuck = gp.module_pass(name="stuck")(lambda module: file.flush())
        pipelines = [gp.Pipeline("default<O1>", saying(word)) for word in "ab"]
        pipelines += [gp.Pipeline("default<O2>", last) for last in (stuck, note)]
        a, b, refused, fine = gp.run_candidates(loops, pipelines, jobs=1)
    assert (a.records, b.records) == ({"say": ["a"]}, {"say": ["b"]})
    assert "'stuck' cannot be sent" in str(refused)
    assert "main" in fine.records["note"]


def test_the_cache_has_candidates_that_shared_a_prefix(loops, tmp_path):
    pipelines = [gp.Pipeline("default<O1>", last) for last in ("dce", "gvn", "sink")]
    first = gp.run_candidates(loops, pipelines[:2], cache_dir=tmp_path, jobs=1)
    again = gp.run_candidates(loops, pipelines, cache_dir=tmp_path, jobs=1)
    assert times_run(first[0], "forceattrs") == 1
    assert [times_run(again[0], name) for name in ("dce", "gvn", "sink")] == [0, 0, 1]
    assert [result.data for result in again[:2]] == [result.data for result in first]


@pytest.mark.parametrize("debug_info", ["none", "valid", "invalid"])
def test_many_candidates_get_their_input_as_the_verifier_leaves_it(tmp_path, caplog, debug_info):
    (module,) = unoptimized("loops", tmp_path, *["-g"] * (debug_info == "valid"))
    if debug_info == "invalid":
        module = gp.Module("!llvm.dbg.cu = !{!0}\n!0 = !{}")
    pipelines = [gp.Pipeline("sroa", *["dce"] * count) for count in range(16)]
    result, *_ = gp.run_candidates(module, pipelines, jobs=1)
    assert ("debug info" in caplog.text) == (debug_info == "invalid")
    assert result.data == pipelines[0].run(module).data


def test_a_bad_timeout(loops):
    with pytest.raises(gp.Error, match="the timeout must be more than 0"):
        gp.run_candidates(loops, ["sroa"], timeout=0)


def planned(prefix, suffix, count):
    paths = [[PathStep("prefix", prefix), PathStep(number, suffix)] for number in range(count)]
    tasks = batches(paths, instructions=20_000, workers=4)
    assert sorted(n for task in tasks for family in task for n in family) == [*range(count)]
    return tasks


def test_only_a_costly_prefix_is_shared():
    assert planned(150, 1, 20) == [[[*range(20)]]]
    assert {len(family) for task in planned(1, 1, 20) for family in task} == {1}


def test_a_prefix_is_repeated_to_keep_workers_busy():
    assert 4 <= len(planned(150, 150, 40)) <= 10
