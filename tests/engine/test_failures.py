"""When the system fails a run, the run says so in a line, or carries on with less."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import msgpack
import pytest
from links import FULL, link
from support import GRAPHPM, graphpm, refusal, run

import graphpm as gp
from graphpm.commands.bisection import replaying
from graphpm.llvm.source import Source

pytestmark = pytest.mark.sampled(2)

MANY = "".join(f"__attribute__((used)) int f{n}(int x) {{ return x * {n}; }}" for n in range(20))


@pytest.fixture
def main(cc):
    return cc("main.c", MANY + "int main() { return 0; }", FULL)


def limited(limit, *words):
    return run("sh", "-c", f'ulimit {limit}; exec "$@"', "sh", *GRAPHPM, *words, ok=False)


def test_a_link_whose_reader_has_gone_fails(main):
    Path("say.py").write_text(
        "import graphpm as gp\n@gp.module_pass(at='full-link-time-optimization-early')\n"
        "def say(module): pass\n@say.finalizer\ndef loudly(module, records): print('x' * 99999)"
    )
    reading, writing = os.pipe()
    os.close(reading)
    command = [*GRAPHPM, "link", main, "-load-pass-plugin=say.py"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert done.returncode
    assert b"Traceback" not in done.stderr
    assert not Path("a.out").exists()


@pytest.mark.parametrize("limit", ["-n 6", "-n 12", "-v 300000", "-v 600000"])
def test_too_few_files_or_too_little_memory(main, limit):
    done = limited(limit, "link", main, "--merge=regions", "--grain=1", "-j8")
    assert "Traceback" not in done.err
    assert Path("a.out").exists() == (done.returncode == 0)
    assert done.returncode == 0 or "error: " in done.err


@pytest.mark.parametrize("allowed", [0, 1, 3])
def test_with_too_few_threads_the_run_carries_on(main, monkeypatch, allowed):
    options = {"grain": 1, "emit": "obj", "jobs": 8}
    usual, start, started = (
        gp.Pipeline("dce").run_all([main] * 2, **options),
        threading.Thread.start,
        [],
    )

    def rationed(thread):
        started.append(thread)
        if len(started) > allowed:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", rationed)
    results = gp.Pipeline("dce").run_all([main] * 2, **options)
    assert len(started) > allowed
    assert [result.data for result in results] == [result.data for result in usual]


def test_bitcode_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.bc").open("wb") as file:
        file.write(b"BC\xc0\xde"), file.truncate(1 << 32)
    assert "big.bc: 4,294,967,296 bytes" in limited("-v 2000000", "opt", tmp_path / "big.bc").err


@pytest.mark.parametrize("module", ["graphpm.commands.main", "graphpm.commands.execute"])
def test_ctrl_c_during_start_up(main, module):
    script = f"""import os, runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
class Finder:
    def find_spec(self, name, *_): name == {module!r} and os.kill(os.getpid(), signal.SIGINT)
sys.meta_path.insert(0, Finder())
runpy.run_module("graphpm", run_name="__main__")"""
    done = run(sys.executable, "-P", "-c", script, "opt", main, "-o", "out", ok=False)
    assert (done.returncode, done.err) == (128 + signal.SIGINT, "graphpm: interrupted\n")


def test_warnings_come_before_the_error(cc):
    text = """__attribute__((warning("doubtful"))) void w();
        __attribute__((error("banned"))) void e();
        int main(int n) { if (n > 5) w(); if (n > 7) e(); }"""
    said = link(cc("main.c", text, FULL), ok=False).err
    assert 0 < said.index("doubtful") < said.index("banned")


def test_a_cache_that_cannot_be_written_warns_once_from_any_worker(main):
    Path("cache").mkdir(), Path("cache/graphpm-entries").touch()
    flags = ("--merge=regions", "--grain=1", "--scheduler=processes", "--cache-dir=cache")
    (said,) = graphpm("link", main, *flags).err.splitlines()
    assert said.startswith("graphpm: warning: ")


def damaged(value, depth):
    """Copies of stored data, each with one field of another type or without it."""
    keys = value if isinstance(value, dict) else range(len(value))[:3]
    for key in keys:
        inner = (
            damaged(value[key], depth - 1) if depth and isinstance(value[key], dict | list) else ()
        )
        for other in (None, [[]] if isinstance(value[key], str) else "x", *inner):
            yield (copy := value.copy(), copy.__setitem__(key, other))[0]


def test_a_damaged_trace_is_drawn_or_refused_by_name(main):
    gp.Pipeline("dce").run(main, grain=40).trace.write("t.json")
    whole, refused = json.loads(Path("t.json").read_text()), []
    whole["traceEvents"].sort(key=lambda event: "passes" not in event.get("args", {}))
    for trace in damaged(whole, 4):
        Path("t.json").write_text(json.dumps(trace))
        try:
            gp.write_report(gp.Trace.read("t.json"), "t.html")
        except gp.Error as problem:
            refused.append(str(problem))
    assert len(refused) > 20
    assert all(said.startswith("t.json: ") for said in refused)


def test_a_damaged_reproducer_is_read_or_refused_by_name(main):
    refusal("link", main, "-passes=trigger-crash-module", "--reproducer=r.repro")
    refused = []
    for stored in damaged(msgpack.unpackb(Path("r.repro").read_bytes()), 1):
        try:
            replaying.read(Source("r.repro", msgpack.packb(stored)), [], trust=True)
        except gp.Error as problem:
            refused.append(str(problem))
    assert len(refused) > 20
    assert all(said.startswith("r.repro: ") for said in refused)


@pytest.mark.parametrize("name", ["DASK_CACHE", "DASK_RERUN_EXCEPTIONS_LOCALLY", "DASK_CONFIG"])
def test_the_users_dask_settings_do_not_reach_a_local_link(main, name):
    Path("dask.yaml").write_text("not: [yaml")
    graphpm("link", main, "--grain=1", env=os.environ | {name: "dask.yaml"})
    run("./a.out")
