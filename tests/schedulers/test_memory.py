"""The memory budget. How closely a large run keeps to it is measured in benchmarks/scale.py."""

import gc
import re
import weakref

import pytest
from support import Crowd, compute, graphpm, refusal, sample_task

import graphpm as gp
from graphpm.plan.memory import Need
from graphpm.schedulers.local import LocalScheduler
from graphpm.schedulers.machine import available_cpus, machine_limit
from graphpm.schedulers.scheduler import Batch

GIB = 1 << 30


@pytest.mark.parametrize(("each", "allowed"), [(3 * GIB, 3), (6 * GIB, 1), (20 * GIB, 1)])
def test_fewer_tasks_run_at_once(each, allowed):
    crowd = Crowd(allowed)
    with LocalScheduler("threads", 8, memory=10 * GIB) as scheduler:
        compute(scheduler, [crowd.visit] * 8, memory=each)
    assert crowd.most == allowed


def test_a_value_is_freed_after_its_last_reader():
    class Blob:
        pass

    made, alive = [], []

    def work(task, *_):
        gc.collect()
        alive.append([reference() is not None for reference in made])
        made.append(weakref.ref(blob := Blob()))
        return blob, None

    first = sample_task(0)
    middle = [sample_task(n, first.value) for n in (1, 2)]
    tasks = [first, *middle, sample_task(3, *(one.value for one in middle))]
    batch = Batch(tasks, lambda t: lambda *given: work(t), {}, "", lambda *_: None)
    with LocalScheduler("sync", 1) as scheduler:
        scheduler.compute(batch)
    assert alive[2:] == [[True, True], [False, True, True]]


@pytest.mark.parametrize(("likely", "allowed"), [(4 * GIB, 2), (6 * GIB, 1)])
def test_fewer_modules_are_open_at_once(likely, allowed):
    crowd = Crowd(allowed)

    def open_module(_):
        with scheduler.slot("a.bc", Need(0, likely)):
            crowd.visit()

    with LocalScheduler("threads", 8, memory=10 * GIB) as scheduler:
        scheduler.each(open_module, range(6))
    assert crowd.most == allowed


@pytest.mark.parametrize("command", ["opt", "link"])
def test_a_job_that_cannot_fit_is_refused_with_a_figure_that_does(loops, tmp_path, command):
    words = (command, "-O2", loops, "-o", tmp_path / "out")
    said = refusal(*words, "--memory=20M")
    least, likely = map(int, re.findall(r"at least (\d+)M .*probably (\d+)M", said)[0])
    assert said.endswith("and --memory is 20M\n")
    assert 20 < least <= likely
    assert not (tmp_path / "out").exists()
    assert not graphpm(*words, f"--memory={2 * likely}M").err


def test_a_module_that_outgrows_the_estimate_is_stopped(loops):
    held = []

    @gp.module_pass
    def hoard(module):
        held.append(b"x" * (200 << 20))

    with pytest.raises(gp.Error, match=r"loops\.bc: it needs at least \d\d\dM of memory"):
        gp.Pipeline(hoard).run(loops, memory=100 << 20)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "4096", "memory.max": "8192"}),
        ("0::/a", {"a/memory.max": "8192", "a/memory.high": "4096"}),
        ("3:cpu:/x\n2:memory:/a", {"memory/a/memory.limit_in_bytes": "4096"}),
    ],
)
def test_the_default_is_the_tightest_cgroups_limit(tmp_path, groups, files):
    write_cgroups(tmp_path, groups, files)
    assert machine_limit(tmp_path) == 4096
    assert machine_limit(tmp_path / "no cgroups") > GIB // 4


@pytest.mark.parametrize(
    ("groups", "files", "cpus"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        (
            "2:cpu,cpuacct:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "50", "cpu,cpuacct/cpu.cfs_period_us": "100"},
            1,
        ),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 64),
    ],
)
def test_the_workers_keep_within_a_cpu_quota(tmp_path, monkeypatch, groups, files, cpus):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    write_cgroups(tmp_path, groups, files)
    assert available_cpus(tmp_path) == cpus


def write_cgroups(root, groups, files):
    named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (named | {"proc/self/cgroup": groups}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
