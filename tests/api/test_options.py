"""No option is silently ignored, and a wrong one is an error that says so."""

import os
from dataclasses import fields

import pytest
from support import compile_text, graphpm, native_plugin, refusal, run, tool

import graphpm as gp
from graphpm.api.options import Options, RunArguments
from graphpm.schedulers.workspace import WorkerLost, attempts


def test_the_typed_keywords_are_the_options():
    assert {one.name for one in fields(Options)} - {
        "_probe",
        "_crash_handler",
        "_cache_limits",
    } == RunArguments.__optional_keys__


def test_an_unknown_keyword(loops):
    with pytest.raises(gp.Error, match=r"job= is no option here; .* jobs, "):
        gp.Pipeline("sroa").run(loops, job=2)
    with pytest.raises(gp.Error, match="triple= is no option here"):
        gp.link([loops], triple="x86_64")


def test_options_that_could_have_no_effect(loops):
    with pytest.raises(gp.Error, match="a grain has no meaning"):
        gp.Pipeline("sroa").run(loops, schedule=gp.schedules.serial, grain=1)
    with pytest.raises(gp.Error, match="no shards to order"):
        gp.run_candidates(loops, ["sroa"], order=lambda shard: shard.size)


@pytest.mark.parametrize("option", ["--grain=5", "--mcpu=znver3", "--schedule=serial", "--audit"])
def test_a_planned_graph_takes_no_option_of_a_run(tmp_path, option):
    message = refusal("graph", option, "-o", tmp_path / "g.json")
    assert f"{option.partition('=')[0]} would have no effect" in message


def test_a_bisection_is_not_traced(loops, tmp_path):
    command = ("opt", "-O1", loops, "-o", "a.bc", "--trace=t.json")
    assert "cannot be traced" in refusal("bisect", "--test=true", "--", *command, cwd=tmp_path)


def test_a_bisections_test_has_the_users_allocator(loops, tmp_path):
    test = '--test=printf %s "${LD_PRELOAD-unset}" > seen'
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    command = ("bisect", test, "--", "opt", "-passes=sroa", loops, "-o", "a.bc")
    assert "nothing to find" in graphpm(*command, ok=False, cwd=tmp_path, env=environment).err
    assert (tmp_path / "seen").read_text() == "unset"


def test_a_replay_takes_no_other_native_plugin(loops, tmp_path):
    refusal("opt", loops, "-passes=trigger-crash-module", "--reproducer=r", "-S", cwd=tmp_path)
    plugin = f"-load-pass-plugin={native_plugin('greet', tmp_path)}"
    assert "that its reproducer holds" in refusal("replay", "r", plugin, cwd=tmp_path)


def test_an_archive_on_standard_input(tmp_path):
    main = compile_text(tmp_path, "main.c", "int main() {}", "-flto")
    tool("llvm-ar", "rc", tmp_path / "lib.a", main)
    graphpm("link", "lib.a", cwd=tmp_path)
    piped = (tmp_path / "lib.a").read_bytes()
    assert "<stdin>: an archive must be" in refusal("link", "-", stdin=piped, cwd=tmp_path)


def test_attempts_within_attempts_do_not_multiply():
    calls = []

    def killed():
        calls.append(1)
        raise WorkerLost("worker 1 died")

    with pytest.raises(WorkerLost, match=r"^worker 1 died, in each of 3 attempts$"):
        attempts(lambda: attempts(killed))
    assert len(calls) == 3


def test_coloured_diagnostics_do_not_upset_a_link(tmp_path):
    main = compile_text(tmp_path, "main.c", "int main() { return 7; }", "-flto")
    graphpm("link", main, "--", "-Wl,--color-diagnostics", cwd=tmp_path)
    assert run(tmp_path / "a.out", ok=False).returncode == 7
