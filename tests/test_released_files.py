"""Files that a release really wrote, by formats/write_samples.py. They are never to be edited."""

import json
import sys

import msgpack
import networkx as nx
import pytest
from support import ROOT, graphpm, refusal

import graphpm as gp
from graphpm.serialization.cache import Store
from graphpm.serialization.envelope import Envelope

RELEASE = ROOT / "tests/formats/d6c6beb"


def stored(name):
    return bytes.fromhex((RELEASE / f"{name}.hex").read_text())


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="they hold Python 3.11's bytecode")
@pytest.mark.parametrize("scheduler", ["threads", "processes"])
@pytest.mark.parametrize("name", ["opt.repro", "link.repro"])
def test_a_reproducer_with_python_fails_as_it_did(tmp_path, name, scheduler):
    (tmp_path / name).write_bytes(stored(name))
    said = graphpm("replay", name, "--scheduler", scheduler, ok=False, cwd=tmp_path).err
    message = msgpack.unpackb(stored(name))["message"]
    assert message.endswith("['main', 'twice'], 0 loops, begun, limit 7")
    assert said.splitlines()[-1] == f"graphpm: error: {message}"


def test_a_damaged_envelope_in_a_reproducer_is_refused(tmp_path):
    envelope = stored("envelope")
    (tmp_path / "r").write_bytes(stored("link.repro").replace(envelope, envelope[:-1] + b"?"))
    assert "does not match its digest" in refusal("replay", tmp_path / "r")


def test_an_envelope():
    envelope = Envelope.unpack(stored("envelope"))
    assert (envelope.name, envelope.defined) == ("a.ll", ("twice", "main"))
    assert "define i32 @twice" in str(gp.Module(envelope.bitcode))
    assert envelope.pack() == stored("envelope")


def test_a_cache_entry(tmp_path):
    store, key = Store(tmp_path), msgpack.unpackb(stored("cache-entry"))["key"]
    store.path(key).parent.mkdir()
    store.path(key).write_bytes(stored("cache-entry"))
    (_, (bitcode,), *_), *_ = store.get(key)
    assert "shl i32 %n, 1" in str(gp.Module(bitcode))


def test_a_trace(tmp_path):
    written = json.loads((RELEASE / "trace.json").read_text())
    trace = gp.Trace.read(RELEASE / "trace.json")
    seconds = sum(task["seconds"] for task in written["otherData"]["tasks"])
    assert trace.scaling().work == pytest.approx(seconds)
    trace.write(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == written
    graphpm("report", RELEASE / "trace.json", "-o", tmp_path / "page.html")
    assert "instcombine" in (tmp_path / "page.html").read_text()


def test_a_graph_is_still_that_of_its_pipeline(tmp_path):
    graph = nx.node_link_graph(json.loads((RELEASE / "graph.json").read_text()), edges="edges")
    today = gp.Pipeline(graph.graph["pipeline"]).graph(graph.graph["triple"])
    assert (dict(today.nodes), dict(today.edges)) == (dict(graph.nodes), dict(graph.edges))
    gp.write_report(graph, tmp_path / "page.html")
    assert "simplifycfg" in (tmp_path / "page.html").read_text()
