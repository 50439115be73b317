"""What a trace and its graph say of runs whose truth is known by construction."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from links import FULL, link
from support import graphpm, refusal

import graphpm as gp
from graphpm.report.known_as import known_as

UNALIGNED = """define i64 @f() {
  %p = alloca i64, align 8
  store i64 1, ptr %p, align 1
  %1 = load i64, ptr %p, align 1
  ret i64 %1 }"""


@pytest.mark.parametrize(
    "text",
    [
        *("infer-alignment", "instnamer", "sroa", "cgscc(function-attrs)", "dce", "globaldce"),
        *("invalidate<aa>", "invalidate<all>", "function(require<domtree>)"),
    ],
)
def test_changes_are_the_runs_that_have_changed_the_ir(text):
    module = gp.Module(UNALIGNED)
    result = gp.Pipeline(text).run(module, follow=["f"], detail=True)
    counted = sum(count or 0 for _, count in result.graph.nodes(data="changes"))
    followed = sum(len(span.changes) for span in result.trace.spans)
    assert counted == followed == bool(module.diff(result.module))


def test_what_an_eager_adaptor_drops_is_marked_as_that():
    text = "function<eager-inv>(early-cse,dce),function(early-cse,invalidate<domtree>,early-cse)"
    graph = gp.Pipeline(text).run(gp.Module("define void @f() { ret void }")).graph
    edges = ((a, edge) for a, b, edge in graph.edges(data=True) if b.startswith("domtree"))
    assert {a: "eager" in edge for a, edge in edges} == {"1:dce": True, "3:invalidate": False}


def test_the_svg_of_a_run_has_ids_times_and_changes(tmp_path):
    result = gp.Pipeline("globaldce,globaldce").run(gp.Module("@a = internal global i32 0"))
    gp.write_report(result, tmp_path / "run.svg")
    nodes = {
        one.get("id"): "".join(one.itertext())
        for one in ElementTree.parse(tmp_path / "run.svg").iter()
    }
    assert nodes["0:globaldce"].endswith("ms, changed 1 of 1")
    assert nodes["1:globaldce"].endswith("ms, changed 0 of 1")


def test_a_search_may_use_llvms_own_names():
    assert "InstCombinePass" in known_as("instcombine")
    assert "DominatorTreeAnalysis" in known_as("domtree")


def test_reuse_blames_no_function_that_merely_returns_a_struct(cc):
    def changed(factor):
        text = f"""struct big {{ long a[9]; }};
            __attribute__((noinline)) struct big make(long n) {{ return (struct big){{{{n}}}}; }}
            int main(int n) {{ return make(n).a[n] * {factor}; }}"""
        trace = gp.link([cc("main.c", text, FULL)], merge="regions", cache_dir="cache").trace
        return [span.details["changed"] for span in trace.spans if "changed" in span.details]

    assert (changed(3), changed(5)) == ([], [{"edited": ["main"]}])


@pytest.mark.parametrize("kind", ["", '__attribute__((error("no")))'])
@pytest.mark.parametrize("by_ld", [True, False])
def test_a_link_that_fails_still_writes_what_it_has_seen(cc, monkeypatch, kind, by_ld):
    main = cc("main.c", f"{kind} int absent(void); int main() {{ return absent(); }}", FULL)
    flags = "--trace=t.json", "--report=r.html", "-pass-remarks-output=r.yaml"
    monkeypatch.setenv("GRAPHPM_FLAGS", " ".join(flags))
    said = link(main, ok=False).err if by_ld else refusal("link", main, *flags)
    assert "absent" in said and "Traceback" not in said
    assert "instcombine" in gp.Trace.read("t.json").pass_times()
    assert Path("r.html").stat().st_size and Path("r.yaml").exists()


def test_llds_time_trace_has_the_passes_of_lto_within_its_own_time(cc):
    link(cc("main.c", "int main() {}", FULL), "-Wl,--time-trace,--time-trace-granularity=0")
    events = json.loads(next(Path().glob("out.time-trace*")).read_text())["traceEvents"]
    timed = {one["name"]: one for one in events if one["ph"] == "X"}
    lto, combining = timed["LTO"], timed["InstCombinePass"]
    assert lto["ts"] < combining["ts"] < lto["ts"] + lto["dur"]


def test_a_link_from_the_cache_says_which_merge_it_was(cc):
    words = "link", cc("main.c", "int main() {}", FULL), "--cache-dir=cache", "-time-passes"
    for said in (graphpm(*words).err, graphpm(*words).err):
        assert said.count("Merge: whole (the program is small)") == 1
    assert "Cache: 1 hits, 0 misses" in said
