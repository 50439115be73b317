"""What a trace and its graph say of runs whose truth is known by construction."""

import json
import pickle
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


@pytest.mark.parametrize("loops", [10, 520, 800])
def test_loop_passes_are_counted_truly_whatever_the_size_of_their_function(loops):
    """Each loop has four instructions, so some functions shrink past 2,000 on the way."""
    body = "".join(
        f"""b{n}: %i{n} = phi i32 [0, %{f"b{n - 1}" if n else "entry"}], [%j{n}, %b{n}]
            %j{n} = add i32 %i{n}, 1  %c{n} = icmp ult i32 %j{n}, 9
            br i1 %c{n}, label %b{n}, label %b{n + 1}\n"""
        for n in range(loops)
    )
    text = f"define void @f() {{ entry: br label %b0\n {body} b{loops}: ret void }}"
    simple = gp.Pipeline("loop-simplify").run(gp.Module(text)).module
    result = gp.Pipeline("loop(no-op-loop,loop-deletion)").run(simple, detail=True)
    runs = {run.name: run for span in result.trace.spans for run in span.passes}
    assert (runs["no-op-loop"].changes, runs["no-op-loop"].growth) == (0, 0)
    assert (runs["loop-deletion"].changes, runs["loop-deletion"].growth) == (loops, -4 * loops)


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


BOOM = """import graphpm as gp
@gp.function_pass(at="full-link-time-optimization-last")
def boom(function): raise ValueError("absent")
"""
FAILURES = {  # The body of `main`, and the step that fails.
    "undefined": ("int absent(void); return absent();", None),
    "dontcall": ('__attribute__((error("no"))) int absent(void); return absent();', "codegen"),
    "assembly": ('asm("absent");', "codegen"),
    "python": ("", "function(boom)"),
}


def failing(cc, failure):
    """The inputs of a link that inlines a function, and then fails."""
    Path("boom.py").write_text(BOOM)
    main = f"void hello(void); int main() {{ hello(); {FAILURES[failure][0]} }}"
    return cc("main.c", main, FULL), cc("hello.c", 'void hello(void) { puts("hi"); }', FULL)


def check_what_is_left(trace, failure):
    failed = {span.name for span in trace.spans if "failed" in span.details}
    assert failed == {FAILURES[failure][1]} - {None}
    assert all(span.task is not None for span in trace.spans)
    (graph,) = trace._graphs()
    assert any(node["name"] == "inline" and node["changes"] for node in graph["nodes"])
    assert "Inlined" in Path("r.yaml").read_text()
    assert '"InlinerPass"' in Path("lld.json").read_text()


TIME_TRACE = "-Wl,--time-trace=lld.json,--time-trace-granularity=0"


@pytest.mark.sampled(4)
@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("way", ["", "--merge=whole --grain=1", "--merge=regions --grain=1"])
@pytest.mark.parametrize("by_ld", [True, False])
def test_a_link_that_fails_still_writes_what_it_has_seen(cc, monkeypatch, failure, way, by_ld):
    flags = [*way.split(), "--trace=t.json", "--report=r.html", "-pass-remarks-output=r.yaml"]
    flags += ["-load-pass-plugin=boom.py"] * (failure == "python")
    monkeypatch.setenv("GRAPHPM_FLAGS", " ".join(flags))
    inputs = failing(cc, failure)
    if by_ld:
        said = link(*inputs, TIME_TRACE, ok=False).err
    else:
        said = refusal("link", *inputs, *flags, "--", TIME_TRACE)
    assert "absent" in said and "Traceback" not in said
    check_what_is_left(gp.Trace.read("t.json"), failure)
    assert "instcombine" in Path("r.html").read_text()


@pytest.mark.parametrize("failure", FAILURES)
def test_the_error_of_a_link_has_its_trace(cc, failure):
    inputs = failing(cc, failure)
    passes = gp.Pipeline("lto<O2>", plugins=["boom.py"] * (failure == "python"))
    settings = {"link_args": [TIME_TRACE], "debug": ["-pass-remarks-output=r.yaml"]}
    with pytest.raises(gp.Error, match="absent") as caught:
        gp.link(inputs, passes=passes, **settings)
    check_what_is_left(caught.value.trace, failure)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.trace) == (caught.type, str(caught.value), None)


@pytest.mark.parametrize("scheduler", ["threads", "processes"])
def test_the_passes_before_the_one_that_fails_are_in_the_trace(scheduler):
    @gp.function_pass
    def boom(function):
        raise ValueError("no")

    with pytest.raises(gp.Crash) as caught:
        gp.Pipeline("sroa", boom).run(gp.Module(UNALIGNED), scheduler=scheduler)
    runs = (run for span in caught.value.trace.spans for run in span.passes)
    assert [run.name for run in runs if run.changes] == ["sroa"]


def test_llds_time_trace_has_the_passes_of_lto_within_its_own_time(cc):
    link(cc("main.c", "int main() {}", FULL), "-Wl,--time-trace,--time-trace-granularity=0")
    events = json.loads(next(Path().glob("out.time-trace*")).read_text())["traceEvents"]
    timed = {one["name"]: one for one in events if one["ph"] == "X"}
    lto, combining = timed["LTO"], timed["InstCombinePass"]
    assert lto["ts"] < combining["ts"] < lto["ts"] + lto["dur"]


@pytest.mark.parametrize(
    ("merge", "line"), [("auto", "whole (the program is small)"), ("regions", "regions (")]
)
def test_a_link_from_the_cache_says_which_merge_it_was(cc, monkeypatch, merge, line):
    main = cc("main.c", "int main() {}", FULL)
    flags = f"--merge={merge}", "--cache-dir=cache", "-time-passes"
    monkeypatch.setenv("GRAPHPM_FLAGS", " ".join(flags))
    for linking in (lambda: graphpm("link", main, *flags), lambda: link(main)):
        for said in (linking().err, linking().err):
            assert said.count(f"Merge: {line}") == 1
        assert "Cache: 1 hits, 0 misses" in said
