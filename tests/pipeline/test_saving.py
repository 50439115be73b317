"""A pipeline runs the same after a trip through its text, its graph file or a pickle."""

import pickle
import runpy
import shlex
import sys
import threading
from pathlib import Path

import pytest
from support import run

import graphpm as gp

PLUGIN = """
import graphpm as gp

@gp.function_analysis
def kind(fn):
    return "big" if len(fn.blocks) > 2 else "small"

@gp.function_analysis
def big(fn):
    return len(fn.blocks) > 2

@gp.module_analysis
def has_main(module):
    return any(fn.name == "main" for fn in module.functions)

@gp.function_pass(requires=["big"])
def note(fn, big):
    gp.emit(big)

@note.finalizer
def _(module, records):
    print(len(records), "records")

by_lambda = gp.per_function(lambda fn: "ab"[fn.name == "main"], {"a": "sroa", "b": "mem2reg"})
by_size = gp.per_function(kind, {"big": "default<Oz>", "small": "default<O3>"})
PIPELINES = {
    "plain": gp.Pipeline("default<O1>").without("licm", occurrence=0),
    "per-function": gp.Pipeline(by_size),
    "lambda": gp.Pipeline(by_lambda),
    "nested": gp.Pipeline(gp.when(has_main, "globalopt", gp.when(big, "sroa", note))),
    "built-in": gp.Pipeline(gp.when(gp.analyses.loops, "sroa")),
    "extended": gp.Pipeline("default<O1>").extended(optimizer_last=gp.when(big, "gvn")),
    "edited": gp.Pipeline("default<O1>").replacing("sroa", gp.when(big, "mem2reg")),
}
"""
KINDS = ["plain", "per-function", "lambda", "nested", "built-in", "extended", "edited"]


@pytest.fixture
def plugin(tmp_path):
    (path := tmp_path / "chooser.py").write_text(PLUGIN)
    return path


@pytest.fixture
def pipelines(plugin):
    return runpy.run_path(plugin)["PIPELINES"]


@pytest.mark.parametrize("kind", KINDS)
def test_it_runs_the_same_once_saved(loops, plugin, pipelines, kind, tmp_path, capsys):
    pipeline, file = pipelines[kind], tmp_path / "saved.json"
    expected = pipeline.run(loops).data, capsys.readouterr().out
    gp.write_report(pipeline, file)
    copy = pickle.loads(pickle.dumps(pipeline))
    assert {pipeline: kind}[copy] == kind
    from_text = gp.Pipeline(str(pipeline), plugins=[plugin])
    for loaded in (copy, from_text, gp.Pipeline.from_graph(file, plugins=[plugin])):
        assert (loaded.run(loops).data, capsys.readouterr().out) == expected


def test_a_build_takes_its_text_and_its_graph(plugin, pipelines, tmp_path, monkeypatch):
    (source := tmp_path / "a.c").write_text("int f(int *p) { while (*p) ++p; return p[1]; }")
    gp.write_report(pipelines["per-function"], file := tmp_path / "saved.json")
    for saved in (f"-passes={pipelines['per-function']}", f"--graph={file}"):
        monkeypatch.setenv("GRAPHPM_FLAGS", f"{shlex.quote(f'-load-pass-plugin={plugin}')} {saved}")
        compiler = Path(sys.executable).with_name("graphpm-cc")
        assert "minsize" in run(compiler, "-O2", "-S", "-emit-llvm", source, "-o", "-").out


@pytest.mark.parametrize(("kind", "name"), [("per-function", "kind"), ("nested", "has-main")])
def test_without_its_plugin_the_error_names_the_analysis(pipelines, kind, name):
    with pytest.raises(gp.Error, match=f"analysis '{name}', and no plugin has that"):
        gp.Pipeline(str(pipelines[kind]))


def test_a_saved_table_has_the_pipelines_of_a_later_process(plugin, tmp_path):
    start = "import pickle, chooser; table = {p: k for k, p in chooser.PIPELINES.items()}; "
    run(sys.executable, "-c", start + "pickle.dump(table, open('t', 'wb'))", cwd=tmp_path)
    look_up = "print(*map(pickle.load(open('t', 'rb')).get, table))"
    assert run(sys.executable, "-c", start + look_up, cwd=tmp_path).out.split() == KINDS


def test_passes_of_one_name_differ_by_their_variables():
    def saying(word):
        return gp.Pipeline(gp.module_pass(name="say")(lambda module: gp.emit(word)))

    first, second = saying("a"), saying("b")
    assert first == pickle.loads(pickle.dumps(first)) != second
    assert first != second


def test_a_text_that_is_in_users_builds_is_still_read(loops, plugin, pipelines):
    text = (
        "mark-kind<choices=big:z+small>,only<graphpm.kind=big>(default<Oz>),"
        "only<graphpm.kind=small>(default<O3>),unmark-kind"
    )
    assert (
        gp.Pipeline(text, plugins=[plugin]).run(loops).data
        == pipelines["per-function"].run(loops).data
    )


def test_one_that_cannot_be_pickled_says_so_and_still_equals_itself():
    lock = threading.Lock()
    locking = gp.module_pass(name="locking")(lambda module: lock.locked())
    assert gp.Pipeline(locking) == gp.Pipeline(locking)
    with pytest.raises(gp.Error, match="'locking' cannot be pickled"):
        pickle.dumps(gp.Pipeline(locking))
