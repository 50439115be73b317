"""Scripted schedules, and the order of shards."""

import time

import pytest
from support import graphpm, refusal, run, tool, unoptimized

import graphpm as gp

pytestmark = pytest.mark.sampled(3)

CALLS = """
define void @a() { call void @b()  ret void }
define void @b() { call void @c()  ret void }
define void @c() { ret void }
define void @ping() { call void @pong()  ret void }
define void @pong() { call void @ping()  ret void }
"""


def splits(result):
    return [span.details["shards"] for span in result.trace.spans if span.name == "partition"]


def test_a_schedule_sees_each_splittable_stage_and_the_module_as_it_is_then(loops, tmp_path):
    seen = []

    def halves(stage, module):
        seen.append((stage.scope, stage.makes_code, "gcd" in module.functions))
        if stage.makes_code:
            names = sorted(module.functions)
            return names[::2], names[1::2]
        return gp.schedules.Whole("not yet")

    result = gp.Pipeline("default<O2>").run(loops, emit="obj", schedule=halves)
    assert seen[0] == ("function", False, True)
    assert ("cgscc", False, True) in seen
    assert seen[-1] == ("function", True, False)
    assert any(span.details.get("whole") == "not yet" for span in result.trace.spans)
    result.write(tmp_path / "a.o")
    tool("clang", tmp_path / "a.o", "-o", tmp_path / "ours")
    tool("clang", loops, "-o", tmp_path / "plain")
    assert run(tmp_path / "ours").out == run(tmp_path / "plain").out


def test_the_built_in_schedule_needs_only_the_public_interface(cxx_module):
    pipeline = gp.Pipeline("default<O1>")
    wrapped = pipeline.run(cxx_module, grain=300, schedule=lambda s, m: gp.schedules.parallel(s, m))
    assert splits(wrapped)
    assert wrapped.data == pipeline.run(cxx_module, grain=300).data


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (["a b c ping pong ghost"], "'ghost' is not among the functions"),
        (["a b c", "ping pong a"], "'a' is placed twice"),
        (["a b ping pong"], "'c' is in no group"),
        (["a b c ping", "pong"], "the call 'ping' -> 'pong' lies within an SCC"),
        (["a c", "b ping pong"], "wait for each other, through the calls .*'a' -> 'b'"),
    ],
)
def test_an_illegal_answer_is_refused(groups, message):
    def mine(stage, module):
        return [group.split() for group in groups]

    with pytest.raises(gp.Error, match=f"calls.ll: schedule 'mine', on a cgscc stage: .*{message}"):
        gp.Pipeline("inline").run(gp.Module(CALLS, "calls.ll"), schedule=mine)


def test_an_answer_that_divides_a_comdat_is_refused():
    module = gp.Module("""$both = comdat any
        define linkonce_odr void @x() comdat($both) { ret void }
        define linkonce_odr void @y() comdat($both) { ret void }""")
    with pytest.raises(gp.Error, match=r"'x' and 'y' must share a group \(comdat\)"):
        gp.Pipeline("").run(module, emit="obj", schedule=lambda stage, module: [["x"], ["y"]])
    with pytest.raises(gp.Error, match="'x' is no group"):
        gp.Pipeline("").run(module, emit="obj", schedule=lambda stage, module: ["x", "y"])


def test_groups_may_be_given_callers_first():
    def top_down(stage, module):
        return [["a"], ["b"], ["c"], ["ping", "pong"]]

    result = gp.Pipeline("inline").run(gp.Module(CALLS), schedule=top_down)
    assert "@b()\n" not in str(result.module)
    assert "@c()\n" not in str(result.module)


@pytest.mark.parametrize("scheduler", ["sync", "threads", "processes"])
@pytest.mark.parametrize("emit", ["bc", "obj"])
def test_a_scripts_order_is_honoured_and_changes_no_byte(loops, scheduler, emit):
    outputs = set()
    for sign in (1, -1):
        result = gp.Pipeline("sroa,early-cse").run(
            loops,
            emit=emit,
            grain=1,
            jobs=1,
            scheduler=scheduler,
            order=lambda s, k=sign: k * s.number,
        )
        started = [s.details["shard"] for s in result.trace.spans if s.name == "read" and s.details]
        assert len(started) > 4
        assert started == sorted(started)[::sign]
        outputs.add(result.data)
    assert len(outputs) == 1


def test_order_changes_no_byte_of_a_whole_pipeline(cxx_module):
    outputs = {
        gp.Pipeline("default<O2>").run(cxx_module, grain=200, order=order).data
        for order in (None, lambda shard: -shard.number, lambda shard: shard.size)
    }
    assert len(outputs) == 1


def test_the_critical_path_goes_first():
    def each(stage, module):
        return [["ping", "pong"], ["c"], ["b"], ["a"]]

    trace = gp.Pipeline("inline").run(gp.Module(CALLS), schedule=each, jobs=1).trace
    assert next(span.details["shard"] for span in trace.spans if span.name == "import") == 1


def test_a_schedule_from_a_file(tmp_path):
    (module,) = unoptimized("recursion", tmp_path)
    (tmp_path / "s.py").write_text(
        "def units(s, m):\n  return [u.functions for u in m.units]\ndef bad(s, m):\n  1 / 0"
    )
    common = ("opt", "-O2", module, "--schedule")
    outputs = {
        graphpm(*common, "s.py:units", way, cwd=tmp_path).stdout
        for way in ("-j2", "--scheduler=processes")
    }
    assert len(outputs) == 1
    assert "s.py:4: ZeroDivisionError" in refusal(*common, "s.py:bad", cwd=tmp_path)
    assert "no function 'absent'" in refusal(*common, "s.py:absent", cwd=tmp_path)
    assert "parallel, serial, or FILE.py:NAME" in refusal(*common, "fast")


def test_time_off_the_cpu_is_not_work(loops, tmp_path):
    @gp.module_pass
    def doze(module):
        time.sleep(1)

    gp.Pipeline(doze).run(loops).trace.write(tmp_path / "trace.json")
    trace = gp.Trace.read(tmp_path / "trace.json")
    (span,) = (span for span in trace.spans if span.category == "module")
    assert 0 < span.cpu_seconds < 0.5 < span.seconds
    assert trace.scaling().work == pytest.approx(sum(s.cpu_seconds for s in trace.spans), abs=1e-3)


def test_scaling_follows_from_the_tasks(loops, tmp_path):
    gp.Pipeline("sroa").run(loops, grain=1).trace.write(tmp_path / "trace.json")
    trace = gp.Trace.read(tmp_path / "trace.json")
    assert any(run.name == "sroa" for span in trace.spans for run in span.passes)
    for task in trace.tasks:  # Seven shards of 10 s each, after a start of 2 s.
        task.cpu_seconds = {"optimize": 10, "read": 2}.get(task.name.split()[0], 0)
    scaling = trace.scaling([1, 4, 256])
    assert (scaling.work, scaling.critical_path) == (72, 12)
    assert scaling.speed_ups == {1: 1, 4: 72 / 22, 256: 6}
