import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from support import GRAPHPM, compute, run, unoptimized

import graphpm as gp
from graphpm.schedulers import local
from graphpm.schedulers.local import LocalScheduler
from graphpm.tasks.parts.extract import View

pytestmark = pytest.mark.sampled(2)


def children(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for task in tasks for child in task.read_text().split()]


def test_threads_run_tasks_at_once():
    meeting = threading.Barrier(3, timeout=30)
    with LocalScheduler("threads", 3) as scheduler:
        assert sorted(compute(scheduler, [meeting.wait] * 3)) == [0, 1, 2]


def test_a_process_is_sent_only_the_items_that_its_task_reads(tmp_path, monkeypatch):
    sent, real = [], local.only
    monkeypatch.setattr(local, "only", lambda *given: sent.append(real(*given)) or sent[-1])
    how = {"merge": "regions", "grain": 1, "link_args": ["-lm"]}
    modules = unoptimized("local_clash", tmp_path)
    assert gp.link(modules, scheduler="processes", **how).data == gp.link(modules, **how).data
    lists = [one for one in sent if isinstance(one, list)]
    views = [one for one in lists if any(isinstance(item, View) for item in one)]
    assert max(map(len, views)) > 1 and {len(one) - one.count(None) for one in views} == {1}


def test_processes_work_from_a_script_with_no_main_guard(loops, tmp_path):
    (tmp_path / "script.py").write_text(f"""
import graphpm as gp
print("top level")
result = gp.Pipeline("default<O1>").run({str(loops)!r}, scheduler="processes", jobs=2, grain=1)
print(sorted({{span.worker for span in result.trace.spans}}))
""")
    assert (
        run(sys.executable, tmp_path / "script.py").out
        == "top level\n['main', 'worker 1', 'worker 2']\n"
    )


@pytest.mark.parametrize("victim", [0, -1])
def test_a_workers_death_costs_only_time(cxx_module, victim):
    pipeline, killed = gp.Pipeline("default<O1>"), []
    options = {"emit": "obj", "grain": 100, "jobs": 2}

    def kill_one(activity, finished, planned):
        workers = sorted(children(os.getpid()))
        if not killed and len(workers) == 2:
            killed.append(workers[victim])
            os.kill(workers[victim], signal.SIGKILL)

    result = pipeline.run(cxx_module, scheduler="processes", progress=kill_one, **options)
    assert killed
    assert result.data == pipeline.run(cxx_module, **options).data
    assert not children(os.getpid())


def test_a_crash_on_processes_is_an_error(loops):
    with pytest.raises(gp.Error, match=r"loops\.bc: .*crashed"):
        gp.Pipeline("trigger-crash-module").run(loops, scheduler="processes")


def test_no_socket_is_opened(loops):
    sockets = set()

    def look(*_):
        for entry in Path("/proc/self/fd").iterdir():
            sockets.update(filter(lambda name: "socket:" in name, [os.path.realpath(entry)]))

    look()
    before = set(sockets)
    for scheduler in ("threads", "processes"):
        gp.Pipeline("sroa").run(loops, scheduler=scheduler, grain=1, progress=look)
    assert sockets == before


def name_of(pid):
    return run("ps", "-o", "comm=", pid, ok=False).out.strip()


@pytest.mark.parametrize("scheduler", ["threads", "processes", "sync"])
def test_ctrl_c_leaves_nothing_behind(c_module, tmp_path, scheduler):
    endless = ",".join(["default<O3>"] * 200)
    process = subprocess.Popen(
        [*GRAPHPM, "link", c_module, f"-passes={endless}", f"--scheduler={scheduler}",
         "-o", tmp_path / "out", "--", "-shared"],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stderr=subprocess.PIPE,
    )  # fmt: skip
    try:
        while not (linker := {pid for pid in children(process.pid) if name_of(pid) == "ld.lld"}):
            assert process.poll() is None
            time.sleep(0.05)
        time.sleep(1)
        workers, deadline = {*children(process.pid)} - linker, time.monotonic() + 30
        while scheduler == "processes" and not workers and time.monotonic() < deadline:
            time.sleep(0.05)
            workers = {*children(process.pid)} - linker
        assert bool(workers) == (scheduler == "processes")
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1] == b"graphpm: interrupted\n"
    finally:
        process.kill()
    assert process.returncode == 130
    assert not list(tmp_path.iterdir())
    assert not any(Path(f"/proc/{worker}").exists() for worker in workers | linker)
