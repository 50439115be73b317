"""`run_candidates` on a link: each result is what `link` gives, and each failure is its own."""

import time

import pytest
from support import compile_text, run

import graphpm as gp

SOURCES = {
    "a.c": "int f(int); int main(int n) { return f(n); }",
    "b.c": "int f(int n) { int sum = 0; while (--n) sum += n * n; return sum; }",
}
note = gp.function_pass(name="note")(lambda fn: gp.emit(fn.name))


@pytest.fixture
def inputs(tmp_path):
    return [compile_text(tmp_path, name, text, "-O1", "-flto") for name, text in SOURCES.items()]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"emit": "bc", "level": "O1"},
        {"emit": "obj", "link_args": ["-r"], "pre_link_passes": "lto-pre-link<Oz>"},
        {"merge": "whole", "grain": 1, "scheduler": "sync"},
    ],
    ids=["program", "ir", "pre-link", "shards"],
)
def test_each_has_the_bytes_of_its_link(inputs, options):
    inputs[1] = gp.Module(str(gp.Module.read(inputs[1])))
    pipelines = ["lto<O2>", "", gp.Pipeline("lto<O1>", note), "lto<O2>"]
    results = gp.run_candidates(inputs, pipelines, **options)
    for pipeline, result in zip(pipelines, results, strict=True):
        alone = gp.link(inputs, passes=pipeline, **options)
        assert (result.data, result.records) == (alone.data, alone.records)
        assert list(result.graph) == list(alone.graph)
    assert results[0].data != results[1].data


def test_a_failure_is_one_candidates_own(inputs, tmp_path, monkeypatch):
    @gp.module_pass
    def drop(module):
        next(fn for fn in module.functions if fn.name == "f").delete_body()

    monkeypatch.setenv("TMPDIR", str(temporary := tmp_path / "temporary"))
    temporary.mkdir()
    hang = gp.module_pass(name="hang")(lambda module: time.sleep(1000))
    candidates = ["trigger-crash-module", hang, drop, "lto<O2>"]
    crashed, hung, unlinked, fine = gp.run_candidates(inputs, candidates, timeout=0.5, jobs=1)
    assert [type(one) for one in (crashed, hung, unlinked)] == [gp.Crash, gp.Crash, gp.Error]
    assert "pass 'trigger-crash-module': crashed with SIGABRT" in str(crashed)
    assert "pass 'hang': it was stopped after 0.5 seconds" in str(hung)
    assert "undefined symbol: f" in str(unlinked)
    assert not list(temporary.iterdir())
    fine.write(tmp_path / "program")
    assert run(tmp_path / "program").out == ""


def test_the_pre_link_passes_run_once_and_may_fail_for_one_candidate(inputs, capsys):
    say = gp.module_pass(name="say")(lambda module: print("said"))
    results = gp.run_candidates(inputs, ["lto<O1>", "lto<O2>"], pre_link_passes=gp.Pipeline(say))
    assert all(one.code_size for one in results)
    assert capsys.readouterr().out == "said\n" * len(inputs)

    crashing = gp.Pipeline("lto<O2>").extended(pipeline_start="trigger-crash-module")
    crashed, fine = gp.run_candidates(
        inputs, [crashing, "lto<O2>"], pre_link_passes="lto-pre-link<O2>"
    )
    assert isinstance(crashed, gp.Crash)
    assert fine.data == gp.link(inputs, pre_link_passes="lto-pre-link<O2>").data


def test_llds_warnings_reach_the_callers_logger(inputs, caplog):
    gp.run_candidates(inputs, ["lto<O2>"], link_args=["-Wl,-z,no-such-thing"])
    assert "no-such-thing" in caplog.text


def test_what_is_no_candidates_fault_is_raised(inputs):
    for given, options, message in [
        ([], {}, "nothing to link"),
        ([*inputs, "absent.o"], {}, "absent.o: No such file"),
        (inputs, {"cpu": "znver3"}, "cpu= is no option here"),
        (inputs, {"link_args": "-lm"}, "expected a list of link arguments"),
        (inputs, {"debug": ["-print-after=gvn"]}, "none can be debugged"),
    ]:
        with pytest.raises(gp.Error, match=message):
            gp.run_candidates(given, ["lto<O2>"], **options)
    with pytest.raises(gp.Error, match="expected a list of pipelines"):
        gp.run_candidates(inputs, "lto<O2>")
