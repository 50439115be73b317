import itertools
import json
import os
import pty
import subprocess
import sys

from support import GRAPHPM, graphpm, run, tool


def test_standard_input_to_standard_output(loops):
    ours = graphpm("opt", "-passes=sroa", "-S", stdin=loops.read_bytes())
    assert ours.out == tool("opt", "-passes=sroa", "-S", stdin=loops.read_bytes()).out


def test_one_dash_or_two(loops):
    assert (
        graphpm("opt", "--passes", "sroa", loops).stdout
        == graphpm("opt", loops, "-passes=sroa").stdout
    )


def test_several_inputs_go_to_a_folder(loops, cxx_module, tmp_path):
    graphpm("opt", "-O1", loops, cxx_module, "-o", tmp_path / "out")
    for module in (loops, cxx_module):
        expected = tool("opt", "-O1", module, "-o", "-").stdout
        assert (tmp_path / "out" / module.name).read_bytes() == expected


def test_the_trace_has_a_lane_for_each_worker_and_says_why_a_stage_ran_whole(cxx_module, tmp_path):
    graphpm("opt", "-O1", cxx_module, "-j2", "--grain=100", "--trace", tmp_path / "t.json")
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    lanes = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    assert sorted(lanes.values()) == ["main", "worker 1", "worker 2"]
    for lane in lanes:
        spans = [event for event in events if event["ph"] == "X" and event["tid"] == lane]
        assert spans
        for earlier, later in itertools.pairwise(spans):
            assert earlier["ts"] + earlier["dur"] <= later["ts"] + 1
    assert any(event.get("cat") == "module" and event["args"]["whole"] for event in events)


def test_time_passes_counts_every_run_on_every_shard(loops):
    report = graphpm("opt", "-passes=sroa,early-cse", "--grain=1", "-time-passes", loops).err
    runs = {line.split()[-1]: line.split()[-2] for line in report.splitlines()}
    functions = tool("llvm-dis", loops, "-o", "-").out.count("\ndefine ")
    assert runs["sroa"] == runs["early-cse"] == str(functions)


def test_a_terminal_gets_a_progress_bar(c_module, tmp_path):
    ours, theirs = pty.openpty()
    endless = ",".join(["default<O3>"] * 200)
    process = subprocess.Popen(
        [*GRAPHPM, "opt", c_module, f"-passes={endless}", "-o", tmp_path / "out"],
        stderr=theirs,
        env={**os.environ, "TERM": "xterm"},
    )
    os.close(theirs)
    shown = b""
    try:
        while b"tasks" not in shown:
            shown += os.read(ours, 4096)
    finally:
        process.kill()
        process.wait()
    assert b"optimizing" in shown


def test_help_loads_neither_llvm_nor_dask():
    loaded = run(sys.executable, "-P", "-X", "importtime", "-m", "graphpm", "--help").err
    assert "graphpm.commands" in loaded
    assert not any(name in loaded for name in ("_native", "dask", "networkx"))
