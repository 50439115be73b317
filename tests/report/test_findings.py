"""What a run says of itself: the tasks that ran, what was reused and why, and what to do next."""

import logging
import time

import networkx as nx
import pytest
from browsing import figure, region
from playwright.sync_api import expect
from support import compile_text, graphpm

import graphpm as gp
from graphpm.commands.arguments import parse
from graphpm.llvm.names import is_known_as
from graphpm.report import findings, functions, reuse, timeline
from graphpm.serialization.trace import PassRun, Span, TaskRun

pytestmark = pytest.mark.sampled(3)

APART = "__attribute__((noinline))"
PROGRAM = f"""int puts(const char *);
{APART} int scale(int n) {{ return n * 3; }}
{APART} int greet(int n) {{ return puts("hello") + n; }}
{APART} int other(int n) {{ return n ^ puts("other"); }}
int main(int n) {{ return scale(n) + greet(n) + other(n) < 0; }}
"""
both_merges = pytest.mark.parametrize("merge", ["whole", "regions"])


def link(folder, text=PROGRAM, *flags, **options):
    module = compile_text(folder, "a.c", text, "-O2", "-flto", *flags)
    return gp.link([module], **{"grain": 1, "cache_dir": folder / "cache", "jobs": 2} | options)


def found(trace):
    return findings.find(trace, timeline.in_order(trace))


def reasons(trace):
    """By the first function of each shard or region that was compiled."""
    missed = (part for part in reuse.parts(trace) if not part.reused)
    return {
        trace.tasks[part.task].details.get("owns", [""])[0]: {
            one["text"]: one["names"] for one in reuse.reasons(part)
        }
        for part in missed
    }


@both_merges
def test_the_task_graph_leads_from_the_inputs_to_the_link(tmp_path, merge):
    trace = link(tmp_path, merge=merge, detail=True).trace
    graph = trace.task_graph()
    nodes = graph.nodes
    (source,) = (node for node in graph if nodes[node]["kind"] == "input")
    assert nodes[source]["bytes"] == (tmp_path / "a.o").stat().st_size
    (owner,) = (
        n
        for n in graph
        if "scale" in nodes[n].get("owns", ()) and nodes[n]["step"] in ("compile", "region")
    )
    assert nodes[owner]["functions"]["scale"] > 0 < nodes[owner]["passes"]["instcombine"]
    join, last = (
        next(n for n in graph if nodes[n].get("step") == step) for step in ("join", "link")
    )
    assert nx.has_path(graph, source, owner)
    assert nx.has_path(graph, join, last)
    assert graph.edges[owner, join]["bytes"] == graph.edges[owner, join]["moved"] > 0
    on_path = [about["cpu_seconds"] for about in nodes.values() if about.get("critical")]
    assert sum(on_path) == pytest.approx(trace.scaling().critical_path)
    trace.write(tmp_path / "t.json")
    again = gp.Trace.read(tmp_path / "t.json").task_graph()
    assert dict(again.edges) == dict(graph.edges)


@both_merges
def test_a_relink_says_what_has_changed(tmp_path, merge):
    cold = reasons(link(tmp_path, merge=merge).trace)
    assert {text for one in cold.values() for text in one} == {
        "the cache has no earlier one with these functions"
    }
    edited = PROGRAM.replace("n * 3", "n * 5").replace("hello", "howdy")
    trace = link(tmp_path, edited, merge=merge).trace
    changed = reasons(trace)
    assert changed["scale"] == {"changed": ["scale"]}
    assert changed["greet"]["changed"] == ["greet"]
    assert "other" not in changed
    assert any('"howdy"' in one.get("new here", ()) for one in changed.values())
    hits, total, _ = reuse.tally(trace)
    assert 0 < hits < total
    assert found(trace)[0].figure == f"{hits} of {total}"

    tuned = gp.Pipeline("lto<O2>", llvm_options=["-unroll-threshold=1"])
    changed = reasons(trace := link(tmp_path, edited, merge=merge, passes=tuned).trace)
    assert "the pipeline, its options" in found(trace)[0].advice
    assert list(changed["other"]) == ["the pipeline, its options or graphpm have changed"]


def test_reused_shards_count_once_and_read_as_cached(visit, tmp_path):
    link(tmp_path)
    result = link(tmp_path, PROGRAM + "int unused(void) { return 1; }", detail=True)
    shards = sum(task.name.startswith(("compile", "optimize")) for task in result.trace.tasks)
    page = visit(result, "Reuse")
    expect(figure(page, "cache hits")).to_have_text(f"{shards} of {shards}")
    expect(region(page, "Reused").locator("tbody tr")).to_have_count(min(shards, 25))
    page.get_by_role("tab", name="Graph").click()
    page.get_by_role("searchbox").fill("gvn")
    page.keyboard.press("Enter")
    expect(page.locator(".pass[data-name=gvn] .aside")).to_have_text("cached")
    expect(page.locator(".graph .panel")).to_contain_text("came from the cache")

    page = visit(link(tmp_path, detail=True), "Costs")
    expect(region(page, "Functions")).to_contain_text("It all came from the cache")
    assert "--report" not in page.inner_text("body")


def test_a_shard_that_is_compiled_twice_says_why(tmp_path):
    text = f"""void missing(void);
        {APART} static void dead(void) {{ missing(); }}
        int main(int n) {{ int s = 0; for (int i = 0; i < 4; i++) s += i; if (s != 6) dead(); }}"""
    module = compile_text(tmp_path, "a.c", text, "-O2", "-Xclang", "-disable-llvm-passes", "-flto")
    folding = "sroa,loop(loop-rotate,indvars),instcombine<no-verify-fixpoint>,simplifycfg"
    passes = f"function({folding}),globaldce"
    trace = gp.link([module], passes=passes, grain=1, cache_dir=tmp_path / "cache").trace
    (again,) = (span.details["again"] for span in trace.spans if "again" in span.details)
    assert "compiled again without dead" in again
    assert again in reasons(trace)["dead"]
    names = [task.name for task in trace.tasks if task.name.startswith("compile")]
    assert len(reuse.parts(trace)) == len(set(names)) == len(names) - 1


@pytest.mark.parametrize(
    ("options", "culprit"),
    [
        ({"follow": ["main"]}, "--follow"),
        ({"debug": ["-pass-remarks=none"]}, "-pass-remarks"),
        ({"instrumentation": gp.Instrumentation()}, "instrumentation"),
    ],
)
def test_an_option_that_turns_the_cache_off_says_so(tmp_path, caplog, options, culprit):
    with caplog.at_level(logging.WARNING):
        link(tmp_path, **options).trace.write(tmp_path / "t.json")
    assert caplog.messages == [f"the cache is not used, as {culprit} needs every pass to run"]
    assert any(culprit in one.advice for one in found(gp.Trace.read(tmp_path / "t.json")))


def test_the_page_does_not_advise_a_cache_that_was_given(visit, tmp_path):
    census = gp.module_pass(name="census")(lambda module: None)
    for options in ({"follow": ["main"]}, {"passes": gp.Pipeline(census), "grain": None}):
        page = visit(link(tmp_path, **options), "Timeline")
        expect(page.locator(".timeline .panel")).to_contain_text(
            "--follow" if "follow" in options else "'census'"
        )
        assert "--cache-dir" not in page.inner_text("body")


def test_the_cost_of_watching_is_in_no_step_pass_or_task():
    class Slow(gp.Instrumentation):
        def before_pass(self, event):
            end = time.thread_time() + 0.1
            while time.thread_time() < end:
                pass

    module = gp.Module("define void @f() { ret void }")
    trace = gp.Pipeline("no-op-module").run(module, instrumentation=Slow()).trace
    (span,) = (span for span in trace.spans if span.passes)
    task = trace.tasks[span.task]
    assert span.details["watching"] >= 0.1 > max(span.cpu_seconds, task.cpu_seconds)
    later = min(other.start for other in trace.spans if other.start > span.start)
    assert span.start + span.seconds + span.details["watching"] <= later


@pytest.mark.parametrize(
    ("symbol", "names", "others"),
    [
        ("_Z9Factoriali", ["Factorial", "Factorial(int)"], ["Fact", "torial", "Factorial(long)"]),
        ("_ZN4demo5twiceIiEET_S1_", ["twice", "demo::twice", "twice<int>"], ["demo", "mo::twice"]),
        ("_ZNK1A3maxEii", ["A::max", "max(int, int)"], ["B::max", "const"]),
        ("_ZN1AltERKS_", ["operator<", "A::operator<"], ["operator<<"]),
        ("_ZN12_GLOBAL__N_14workEv.12", ["work"], ["namespace"]),
        ("_ZN4core3fmt5write17h0123456789abcdefE", ["fmt::write"], ["h0123456789abcdef"]),
        ("parse.specialized.1", ["parse", "parse.specialized.1"], ["pars"]),
    ],
)
def test_the_names_that_people_know(symbol, names, others):
    assert [name for name in names + others if is_known_as(symbol, name)] == names


def test_follow_is_split_at_commas_outside_of_brackets():
    words = ["opt", "--follow=f,max(int, int),operator<,pair<int, int>::swap"]
    assert parse(words).follow == ["f", "max(int, int)", "operator<", "pair<int, int>::swap"]


@pytest.mark.parametrize("way", [{"schedule": "serial"}, {"grain": 1}], ids=["serial", "split"])
def test_a_history_ends_with_the_inlining_and_the_deletion(visit, tmp_path, way):
    text = """static int Factorial(int n) { int f = 1; while (n) f *= n--; return f; }
        int Table(int n) { return Factorial(n) + 1; }"""
    module = compile_text(
        tmp_path, "a.cpp", text, "-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm"
    )
    result = gp.Pipeline("default<O2>").run(module, follow=["Factorial"], **way)
    (history,) = functions.changes(result.trace)["functions"]
    assert history["steps"][-2]["into"] == ["Table(int)"]
    page = visit(result, "IR changes")
    page.get_by_role("listbox").get_by_role("option").last.click()
    expect(page.locator(".heading")).to_contain_text("deleted the function")
    expect(page.locator(".fate").last).to_contain_text(
        "It was inlined into Table(int). It ends here."
    )


def made_up(shards):
    """A module stage of 4 s, then shards on two workers, of which the last takes 5 s."""
    trace = gp.Trace()
    trace.spans = [Span("first", "module", "m", "w0", 0, 4, {"whole": "a reason"}, task=0)]
    trace.tasks = [TaskRun("run-passes", 4, [])]
    for n in range(shards):
        length, start = (5, 4) if n == shards - 1 else (2 / (shards - 1), 4 + 2 * n / (shards - 1))
        runs = [PassRun(0, "gvn" if length == 5 else "sroa", 1, 1, length, {}, {})]
        about = {"shard": n}, runs, {f"f{n}": length}
        trace.spans.append(
            Span("late", "function", "m", f"w{length == 5:d}", start, length, *about, task=n + 1)
        )
        trace.tasks.append(
            TaskRun(f"compile {n}", length, [0], None, {"bytes": 1000, "owns": [f"f{n}"]})
        )
    return trace


def test_findings_have_figures_and_lead_to_their_evidence(visit):
    start, tail, function, costly, cores = found(trace := made_up(3))
    figures = [one.figure for one in (start, tail, function, costly, cores)]
    assert figures == ["44%", "33%", "45.5%", "45.5%", "1.2x"]
    assert start.advice.endswith("stages that ran whole, most of it to first, as a reason.")
    page = visit(trace)
    links = region(page, "Findings").get_by_role("link")
    links.nth(0).click()
    expect(page.locator(".timeline .panel h2")).to_have_text("first")
    links.nth(2).click()
    expect(region(page, "Functions").locator("summary")).to_have_text(["f2"])
    links.nth(4).click()
    expect(page.get_by_label("Stress the critical path")).to_be_checked()


def test_five_thousand_tasks_fold(visit):
    page = visit(made_up(5000), "Tasks")
    expect(page.locator(".task-head b")).to_have_text(["run-passes", "compile ×5,000"])  # noqa: RUF001
    page.get_by_role("button", name="Unfold all").click()
    assert page.locator(".tile").count() < 200
    page.get_by_role("searchbox").fill("f4321")
    page.locator(".tasks .panel").get_by_role("button", name="compile 4321").click()
    expect(page.locator(".tile.selected")).to_be_in_viewport()
    expect(region(page, "Functions").locator("td.name")).to_have_text(["f4321"])
    expect(region(page, "Passes").locator("td.name")).to_have_text(["sroa"])


def test_search_knows_what_abbreviations_stand_for(visit, tmp_path):
    graphpm("graph", "-O2", "-o", tmp_path / "O2.html")
    page = visit(tmp_path / "O2.html")
    for words, name in (("dominator", "domtree"), ("Value Numbering", "gvn"), ("53:gvn", "gvn")):
        page.get_by_role("searchbox").fill(words)
        page.keyboard.press("Enter")
        expect(page.locator(".panel h2")).to_have_text(name)
    page.get_by_role("searchbox").fill("licm")
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(page.get_by_role("tabpanel")).to_be_focused()


def test_python_rounds_are_told_apart_from_regions(visit, cc):
    @gp.function_pass(cache=True)
    def names(fn):
        gp.emit(fn.name)

    passes = gp.Pipeline("lto<O2>").extended(full_link_time_optimization_early=names)
    main = cc("main.c", "int work(int); int main(int n) { return work(n); }", "-flto")
    for factor in (3, 5):
        work = cc("work.c", f"int work(int n) {{ return n * {factor}; }}", "-flto")
        result = gp.link([main, work], passes=passes, merge="regions", cache_dir="cache")
    page = visit(result, "Reuse")
    cells = region(page, "Python").locator("tbody td")
    expect(cells).to_have_text(["names", "1 of 2 inputs", "work.o"])
    expect(region(page, "Compiled").locator("tbody tr")).to_have_count(1)
