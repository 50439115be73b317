"""Files that a release really wrote, by formats/write_samples.py. They are never to be edited.

A later release's folder has only the formats that were new in it, or that it changed.
"""

import json
import os
import pickletools
import sys

import msgpack
import networkx as nx
import pytest
from api.test_surface import surface
from formats import write_samples
from support import BIN, ROOT, graphpm, refusal, run

import graphpm as gp
from graphpm.commands.bisection import jobs, replaying
from graphpm.commands.bisection.limits import Limits
from graphpm.llvm.compat import MAJOR
from graphpm.llvm.source import Source
from graphpm.serialization import versions
from graphpm.serialization.cache import Store
from graphpm.serialization.envelope import Envelope
from serialization.test_formats import TRIPLE, keys

RELEASE = ROOT / "tests/formats/d6c6beb"
SECOND = ROOT / "tests/formats/second-release"
THIRD = ROOT / "tests/formats/third-release"
FOURTH = ROOT / "tests/formats/fourth-release"
on_x86 = pytest.mark.skipif(not TRIPLE.startswith("x86_64"), reason="the samples are for x86-64")


def stored(name, release=RELEASE):
    return bytes.fromhex((release / f"{name}.hex").read_text())


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="they hold Python 3.11's bytecode")
@pytest.mark.parametrize(
    ("release", "scheduler"),
    [(RELEASE, "threads"), (RELEASE, "processes"), (SECOND, "threads"), (THIRD, "threads")],
    ids=lambda value: getattr(value, "name", value),
)
@pytest.mark.parametrize("name", ["opt.repro", "link.repro"])
def test_a_reproducer_with_python_fails_as_it_did(tmp_path, name, release, scheduler):
    (tmp_path / name).write_bytes(stored(name, release))
    said = graphpm("replay", "--trust", name, "--scheduler", scheduler, ok=False, cwd=tmp_path).err
    message = msgpack.unpackb(stored(name, release))["message"]
    assert message.endswith("['main', 'twice'], 0 loops, begun, limit 7")
    assert said.splitlines()[-1] == f"graphpm: error: {message}"


def test_a_reproducer_names_no_internal_module(tmp_path):
    (tmp_path / "a.ll").write_text(write_samples.MODULE)
    (tmp_path / "plugin.py").write_text(write_samples.PLUGIN)
    words = *write_samples.PYTHON, *write_samples.SCRIPTED, "--reproducer=r"
    refusal("opt", "a.ll", "-S", *words, cwd=tmp_path)
    written = msgpack.unpackb((tmp_path / "r").read_bytes())
    pickles = (written[key] for key in ("python", "schedule", "vetoer"))
    texts = {str(text) for one in pickles for _, text, _ in pickletools.genops(one)}
    names = {text for text in texts if text.startswith("graphpm.")}
    assert {"graphpm.schedules.Whole", "graphpm.analyses.loops", "graphpm.CFG"} <= names
    assert names <= {line.partition("(")[0] for line in surface()}


def test_a_damaged_envelope_in_a_reproducer_is_refused(tmp_path):
    envelope = stored("envelope")
    (tmp_path / "r").write_bytes(stored("link.repro").replace(envelope, envelope[:-1] + b"?"))
    assert "does not match its digest" in graphpm("replay", "--trust", tmp_path / "r", ok=False).err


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


def as_released(graph):
    """Without the attributes that passes' nodes have gained since."""
    data = nx.node_link_data(graph, edges="edges")
    nodes = [
        {k: v for k, v in one.items() if k not in ("runs_on", "unless")} for one in data["nodes"]
    ]
    return json.loads(json.dumps(data | {"nodes": nodes}))


def test_a_graph_is_still_that_of_its_pipeline(tmp_path):
    graph = nx.node_link_graph(json.loads((RELEASE / "graph.json").read_text()), edges="edges")
    today = gp.Pipeline(graph.graph["pipeline"]).graph(graph.graph["triple"])
    assert as_released(today) == as_released(graph)
    gp.write_report(graph, tmp_path / "page.html")
    assert "simplifycfg" in (tmp_path / "page.html").read_text()


def test_a_reproducer_of_a_link_by_regions_with_a_moved_pass(tmp_path):
    data = stored("regions.repro", SECOND)
    case, source = replaying.read(Source("r", data), [], trust=True)
    assert source.merge.choice == "regions"
    assert [edit.action for edit in case.job.recipe.edits] == ["replace", "move-after"]
    written = msgpack.unpackb(data)
    again = msgpack.unpackb(case.pack(written["message"]))
    assert again | {"llvm": written["llvm"]} == written | {"variables": [], "version": 3}
    (tmp_path / "r").write_bytes(data)
    said = graphpm("replay", "--trust", tmp_path / "r", "--scheduler=threads", ok=False).err
    assert f"graphpm: error: {written['message']}" in said


def test_a_graph_with_edits_and_an_option_of_llvms_runs_as_it_was_drawn():
    pipeline = gp.Pipeline.from_graph(SECOND / "edited.json")
    assert list(map(str, pipeline.expand())) == ["function(dce,sroa<modify-cfg>)"]
    written = json.loads((SECOND / "edited.json").read_text())
    assert as_released(pipeline.graph(written["graph"]["triple"])) == written


def test_the_trace_of_a_relink_by_regions(tmp_path):
    trace = gp.Trace.read(SECOND / "relink.json")
    tasks = trace.task_graph().nodes
    assert (tasks["11:region 0"]["cache"], tasks["11:region 0"]["owns"]) == ("miss", ["twice"])
    assert (tasks["12:region 1"]["cache"], tasks["input:a.ll"]["kind"]) == ("hit", "input")
    assert trace.scaling().work == pytest.approx(sum(task.cpu_seconds for task in trace.tasks))
    trace.write(tmp_path / "again.json")
    written = json.loads((SECOND / "relink.json").read_text())
    assert json.loads((tmp_path / "again.json").read_text()) == written
    gp.write_report(trace, tmp_path / "page.html")


def relinked_with_notes(tmp_path, *notes):
    for note in notes:
        path = Store(tmp_path).path(msgpack.unpackb(note)["key"])
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(note)
    original = gp.Module(Envelope.unpack(stored("envelope")).bitcode)
    module = gp.Module(str(original).replace("add i32", "mul i32"))
    settings = {"merge": "regions", "grain": 1, "cache_dir": tmp_path, "detail": True}
    trace = gp.link([module], passes="instcombine", **settings).trace
    return trace, [span.details["changed"] for span in trace.spans if "changed" in span.details]


@on_x86
def test_a_cache_note_of_version_1_is_not_compared_with_other_hashes(tmp_path):
    assert relinked_with_notes(tmp_path, stored("cache-note", SECOND))[1] == []


@on_x86
@pytest.mark.skipif(MAJOR != 22, reason="a note serves only the LLVM that has made it")
def test_a_cache_note_explains_a_miss_in_a_trace_that_has_all_of_the_released_keys(tmp_path):
    notes = (stored(name, FOURTH) for name in ("cache-note", "cache-note-list"))
    trace, changes = relinked_with_notes(tmp_path, *notes)
    assert [one["edited"] for one in changes] == [["twice"]]
    trace.write(tmp_path / "t.json")
    released = json.loads((SECOND / "relink.json").read_text())
    assert keys(released) <= keys(json.loads((tmp_path / "t.json").read_text()))


def test_saved_limits_still_find_their_compile(tmp_path):
    """f.c stops after SROA, and g.c runs no optional pass."""
    for name in "fg":
        (tmp_path / f"{name}.c").write_text(f"int {name}(int n) {{ return n * 2; }}")
    limited = os.environ | {"GRAPHPM_LIMITS": str(SECOND / "limits.json")}
    run(BIN / "graphpm-cc", "-O1", "-S", "-emit-llvm", "f.c", "g.c", cwd=tmp_path, env=limited)
    f, g = ((tmp_path / f"{name}.ll").read_text() for name in "fg")
    assert ("alloca" in f, " mul " in f, "alloca" in g) == (False, True, True)


def test_the_names_of_jobs_in_saved_limits_do_not_change(monkeypatch):
    """A job whose names had changed would take the limit of the others, with no message."""
    monkeypatch.chdir("/")
    compiled = jobs.of_compile("/s/f.c", "/b/f.o", ["-O1"], b"BC", ["f"])
    linked = jobs.of_link("/b/program", ["/b/f.o", "lib.a(g.o at 8)"])
    pinned = (SECOND / "job-names.txt").read_text().split()
    assert [*compiled.names, *linked.names] == pinned


def test_limits_may_gain_keys_but_not_be_of_a_later_version_or_damaged(tmp_path):
    written, path = json.loads((SECOND / "limits.json").read_text()), tmp_path / "limits.json"
    path.write_text(json.dumps(written | {"new": 1}))
    Limits.read(str(path)).write(path)
    assert json.loads(path.read_text()) == written
    for content, message in (
        (written | {"version": 2}, "a graphpm limits file of version 2, and this graphpm reads"),
        (written | {"by_name": {"a": "b"}}, "must name a file from graphpm bisect"),
        (written | {"format": "graphpm.trace"}, "must name a file from graphpm bisect"),
        ([], "must name a file from graphpm bisect"),
    ):
        path.write_text(json.dumps(content))
        with pytest.raises(gp.Error, match=message):
            Limits.read(str(path))


def test_each_format_is_at_a_version_that_has_a_sample():
    """Whoever adds a format or raises a version adds its sample, and then changes this."""
    formats = [one for one in vars(versions).values() if isinstance(one, versions.Format)]
    assert {one.header["format"]: one.version for one in formats} == {
        "graphpm.cache": 1,
        "graphpm.cache-note": 2,
        "graphpm.envelope": 1,
        "graphpm.graph": 1,
        "graphpm.limits": 1,
        "graphpm.reproducer": 3,
        "graphpm.trace": 1,
    }
