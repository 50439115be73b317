"""What users have stored opens in every later release. The samples here are never to be edited:
a change that breaks one needs a new version, and a migration."""

import json
import os

import msgpack
import networkx as nx
import pytest
from support import ROOT, graphpm, refusal, tool

import graphpm as gp
from graphpm.serialization.cache import Store
from graphpm.serialization.envelope import Envelope

SAMPLES = ROOT / "tests/formats"
TRACE = json.loads((SAMPLES / "trace-1.json").read_text())
TRIPLE = tool("llvm-config", "--host-target").out.strip()
MAIN = f'target triple = "{TRIPLE}"\ndefine i32 @main() {{ ret i32 0 }}'
REPRODUCER = {
    "format": "graphpm.reproducer",
    "version": 1,
    "llvm": "22.0.0",
    "name": "a.ll",
    "message": "a.ll: pass 'trigger-crash-module': crashed with SIGABRT",
    "inputs": ["a.ll", MAIN.encode()],
    "pipeline": {
        "text": "default<O1>",
        "role": "compile",
        "extensions": [["optimizer-last", "no-op-module", ""]],
        "offered": [],
        "edits": [["replace", "no-op-module", -1, "trigger-crash-module"]],
        "llvm_options": [["inline-threshold", "5"]],
        "tuning": None,
        "profile": ["", ""],
        "libraries": [],
        "native_plugins": [],
    },
    "job": {
        "emit": "ll",
        "target": ["", "", "", "", 2, False],
        "grain": None,
        "audit": False,
        "head_asm": None,
        "relocatable": False,
    },
    "schedule": "parallel",
    "python": b"",
    "vetoer": b"N.",
    "debug": [],
    "count": 0,
    "timeout": None,
}


def keys(value, place=()):
    """Where there is something, leaving out the keys that are users' or LLVM's names."""
    if isinstance(value, list):
        return {place}.union(*(keys(item, place) for item in value))
    named = {"functions", "computed", "invalidated", "analysis_seconds"}
    if not isinstance(value, dict) or named.intersection(place[-1:]):
        return {place}
    return {key for name, item in value.items() for key in keys(item, (*place, name))}


def test_a_trace_of_version_1_opens_whole(tmp_path):
    trace = gp.Trace.read(SAMPLES / "trace-1.json")
    assert set(trace.pass_times()) == {"early-cse", "simplifycfg"}
    assert (trace.scaling().work, trace.scaling().critical_path) == (5, 3)
    trace.write(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == TRACE
    graphpm("report", SAMPLES / "trace-1.json", "-o", tmp_path / "page.html")
    assert "simplifycfg" in (tmp_path / "page.html").read_text()


def test_todays_trace_and_graph_have_all_of_version_1s_keys(tmp_path):
    module = gp.Module("define i32 @f(i32 %n) {\n br label %b\nb: ret i32 %n\n}")
    result = gp.Pipeline("early-cse,simplifycfg,early-cse").run(module, detail=True, follow=["f"])
    result.trace.write(tmp_path / "t.json")
    assert keys(TRACE) <= keys(json.loads((tmp_path / "t.json").read_text()))


def test_a_trace_may_gain_keys_but_not_be_of_a_later_version(tmp_path):
    text = json.dumps(TRACE)
    (tmp_path / "t.json").write_text(text.replace('"seconds":', '"new": 1, "seconds":'))
    assert gp.Trace.read(tmp_path / "t.json").scaling().work == 5
    for kind in ("trace", "graph"):
        (tmp_path / "t.json").write_text(
            text.replace(f'{kind}", "version": 1', f'{kind}", "version": 2')
        )
        with pytest.raises(gp.Error, match=rf"t\.json: a graphpm {kind} of version 2, and"):
            gp.Trace.read(tmp_path / "t.json")


def test_a_graph_of_version_1_can_be_reported_on_and_a_later_one_cannot(tmp_path):
    graph = nx.node_link_graph(TRACE["otherData"]["graphs"][0], edges="edges").copy()
    gp.write_report(graph, tmp_path / "page.html")
    assert "simplifycfg" in (tmp_path / "page.html").read_text()
    graph.graph["version"] = 2
    with pytest.raises(gp.Error, match="a graphpm graph of version 2"):
        gp.write_report(graph, tmp_path / "page.html")


def replay(tmp_path, **changes):
    """The warning, and the error."""
    stored = REPRODUCER | changes
    stored["pipeline"] = REPRODUCER["pipeline"] | changes.get("pipeline", {})
    (tmp_path / "r").write_bytes(msgpack.packb(stored))
    environment = os.environ | {"PYTHONPATH": str(SAMPLES)}
    return graphpm(
        "replay", "--trust", "r", ok=False, cwd=tmp_path, env=environment
    ).err.splitlines()


def test_a_reproducer_of_version_1_fails_as_it_did(tmp_path):
    assert replay(tmp_path) == [
        "graphpm: warning: r: it was made with LLVM 22.0.0, whose passes may differ",
        f"graphpm: error: {REPRODUCER['message']}",
    ]


def test_a_links_reproducer_of_version_1_runs_its_python_passes(tmp_path):
    envelope = Envelope("a.o", TRIPLE, ("main",), (), gp.Module(MAIN).bitcode).pack()
    _, error = replay(
        tmp_path,
        inputs=[[envelope], [[["main", "plx"]]]],
        pipeline={"text": "boom<limit=7>", "role": "link", "edits": [], "extensions": []},
        python=(SAMPLES / "passes-1.txt").read_bytes(),
    )
    assert error.endswith("size 1, 0 loops, state begun, limit 7")


def test_a_reproducer_of_a_later_version_is_refused(tmp_path):
    assert replay(tmp_path, version=4) == [
        "graphpm: error: r: a graphpm reproducer of version 4, "
        "and this graphpm reads versions 1 to 3"
    ]


def test_todays_reproducer_has_version_2s_keys(tmp_path):
    (tmp_path / "a.ll").write_text(MAIN)
    refusal("opt", "a.ll", "-S", "-passes=trigger-crash-module", "--reproducer=r", cwd=tmp_path)
    written = msgpack.unpackb((tmp_path / "r").read_bytes())
    sample = msgpack.unpackb(bytes.fromhex((SAMPLES / "second-release/opt.repro.hex").read_text()))
    assert (written["version"], sample["version"]) == (3, 2)
    assert len(written["job"]["target"]) == len(sample["job"]["target"])
    for part in (lambda r: r, lambda r: r["pipeline"], lambda r: r["job"]):
        assert part(written).keys() - {"variables"} == part(sample).keys()


def test_a_cache_entry_of_another_version_is_a_miss(tmp_path):
    store = Store(tmp_path)
    store.put("ab", 5)
    assert store.get("ab") == 5
    entry = msgpack.unpackb(store.path("ab").read_bytes())
    store.path("ab").write_bytes(msgpack.packb(entry | {"version": 2}))
    assert store.get("ab") is None
