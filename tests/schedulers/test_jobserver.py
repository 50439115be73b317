"""Under `make -j`, graphpm runs no more tasks at once than it has tokens for."""

import os
import select
import sys
import threading
from functools import partial

import pytest
from support import ROOT, compute, run

from graphpm.schedulers.local import LocalScheduler

MOST_AT_ONCE = """
from support import Crowd, compute
from graphpm.schedulers.local import LocalScheduler

def most_at_once(allowed):
    with LocalScheduler("threads", 8) as scheduler:
        compute(scheduler, [(crowd := Crowd(allowed)).visit] * 8)
    return crowd.most
"""


@pytest.mark.parametrize("prefix", ["", "+"])
def test_under_make(tmp_path, prefix):
    (tmp_path / "count.py").write_text(MOST_AT_ONCE + "print(most_at_once(3))")
    (tmp_path / "Makefile").write_text(f"all:\n\t{prefix}@{sys.executable} count.py && true\n")
    environment = os.environ | {"MAKEFLAGS": "", "PYTHONPATH": str(ROOT / "tests")}
    done = run("make", "-s", "-j3", cwd=tmp_path, env=environment)
    assert (done.out, done.err) == ("3\n", "")  # make complains of any token that is lost.


@pytest.fixture
def fifo(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "a fifo")
    monkeypatch.setenv("MAKEFLAGS", rf" -j2 --jobserver-auth=fifo:{tmp_path}/a\ fifo")
    pipe = os.open(tmp_path / "a fifo", os.O_RDWR | os.O_NONBLOCK)
    yield pipe
    os.close(pipe)


def test_a_named_pipe(fifo):
    exec(MOST_AT_ONCE, names := {})
    assert names["most_at_once"](1) == 1
    os.write(fifo, b"x")
    assert names["most_at_once"](2) == 2
    assert os.read(fifo, 9) == b"x"


def test_tokens_go_back_after_a_failure(fifo):
    os.write(fifo, b"xy")
    started, over = threading.Barrier(3, timeout=20), threading.Event()

    def task(fail):
        started.wait()
        return 1 / 0 if fail else over.wait(20)

    with pytest.raises(ZeroDivisionError), LocalScheduler("threads", 3) as scheduler:
        compute(scheduler, [partial(task, n == 0) for n in range(3)])
    assert sorted(os.read(fifo, 9)) == sorted(b"xy")
    over.set()


def test_a_jobserver_that_has_gone(monkeypatch):
    monkeypatch.setenv("MAKEFLAGS", "--jobserver-auth=900,901")
    exec(MOST_AT_ONCE, names := {})
    assert names["most_at_once"](8) == 8


def test_a_pipe_of_the_programs_own_is_left_alone(monkeypatch):
    reading, writing = os.pipe()
    monkeypatch.setenv("MAKEFLAGS", f"-j2 --jobserver-auth={reading},{writing}")
    os.write(writing, b"abc")
    exec(MOST_AT_ONCE, names := {})
    assert names["most_at_once"](8) == 8
    assert os.read(reading, 9) == b"abc"


def test_tokens_go_back_if_the_process_is_killed(fifo):
    os.write(fifo, b"xy")
    script = """import os, threading
from support import compute
from graphpm.schedulers.local import LocalScheduler
together = threading.Barrier(3, lambda: os.kill(os.getpid(), 9), timeout=20)
compute(LocalScheduler("threads", 3), [together.wait] * 3)"""
    assert run(sys.executable, "-c", script, cwd=ROOT / "tests", ok=False).returncode == -9
    assert select.select([fifo], [], [], 20)[0]
    assert sorted(os.read(fifo, 9)) == sorted(b"xy")
