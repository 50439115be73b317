"""The graph says where each stage ran and why. Schedules and grains fix the truth."""

import json
import time

import pytest
from browsing import in_both_browsers, region
from playwright.sync_api import expect
from support import ROOT, compile_text

import graphpm as gp
from graphpm.graph import export
from graphpm.report import graphs

THREE = "".join(f"define i32 @{name}(i32 %n) {{\n ret i32 %n\n}}\n" for name in "fgh")
PROGRAM = """int puts(const char *);
__attribute__((noinline)) int scale(int n) { return n * 3; }
__attribute__((noinline)) int greet(int n) { return puts("hello") + n; }
int main(int n) { return scale(n) + greet(n) < 0; }
"""


def link(folder, text=PROGRAM, **options):
    module = compile_text(folder, "a.c", text, "-O2", "-flto")
    return gp.link([module], **{"grain": 1, "jobs": 2, "scheduler": "threads"} | options)


def node(graph, name):
    return next(about for about in graph.nodes.values() if about["name"] == name)


def ways(about, *keys):
    return [tuple(way[key] for key in keys) for way in about["ran"]]


def users(graph, analysis):
    own = [one for one in graph if graph.nodes[one]["name"] == analysis]
    return [graph.nodes[user]["name"] for one in own for user in graph.succ[one]]


def only_instcombine(stage, module):
    if "instcombine" not in stage.passes:
        return gp.schedules.Whole("I said so")
    return [unit.functions for unit in module.units]


@pytest.fixture(scope="module")
def mixed():
    pipeline = gp.Pipeline("function(sroa),globalopt,function(instcombine)")
    return pipeline.run(gp.Module(THREE), schedule=only_instcombine, detail=True)


@pytest.mark.sampled(4)
@in_both_browsers
def test_stages_and_passes_say_where_they_ran_and_lead_to_their_tasks(show, mixed):
    page, window = show(mixed)
    expect(page.locator(".how")).to_have_text(["one core", "one core", "3 shards"])
    where = region(page, "Where it ran")
    page.locator(".how").first.click()
    expect(where).to_contain_text("On one core, on the whole module. Why: I said so.")
    page.locator(".pass[data-name=globalopt]").click()
    expect(where).to_contain_text("module passes work across functions")
    page.locator(".pass[data-name=instcombine]").click()
    expect(where).to_contain_text("In 3 shards")
    assert sorted(where.locator("li a").all_inner_texts()) == [f"optimize {n}" for n in range(3)]
    where.get_by_role("link", name="optimize 1").click()
    expect(page.locator(".tasks .panel h2")).to_have_text("optimize 1")
    expect(region(page, "Passes").locator("td.name")).to_have_text(["instcombine"])
    window.keyboard.press("Escape")
    expect(page.locator(".graph .panel h2")).to_have_text("instcombine")


def test_the_svg_says_so_too(mixed):
    assert export.render(mixed.graph, "svg").count(b">one core<") == 2
    assert b">3 shards<" in export.render(mixed.graph, "svg")


def test_regions_have_their_program_analyses_and_their_cache_hits(tmp_path):
    options = {"merge": "regions", "cache_dir": tmp_path / "cache"}
    result = link(tmp_path, **options)
    count = sum(task.name.startswith("region") for task in result.trace.tasks)
    for stage in result.graph.graph["stages"]:
        assert ways(stage, "on", "total", "cached") == [("regions", count, 0)]
    assert stage["scope"] == "codegen"
    assert set(users(result.graph, "symbol-liveness")) == {"globaldce"}
    assert users(result.graph, "parameter-ranges") == ["ipsccp"]

    again = link(tmp_path, PROGRAM.replace("n * 3", "n * 5"), **options)
    gvn = node(again.graph, "gvn")
    assert ways(gvn, "parts", "cached") == [(1, count - 1)]
    assert again.trace.tasks[gvn["ran"][0]["tasks"][0][0]].details["owns"] == ("scale",)


def test_a_module_pass_follows_on_in_shards_and_only_then_needs_a_program_analysis(tmp_path):
    passes = "globaldce,function(sroa),globaldce"
    graph = link(tmp_path, passes=passes, merge="whole").graph
    assert ways(graph.nodes["0:globaldce"], "on") == [("module",)]
    assert ways(graph.nodes["2:globaldce"], "on", "why") == [
        ("shards", "the shards of stage 2 could go on through it")
    ]
    assert list(graph.succ["symbol-liveness#1"]) == ["2:globaldce"]
    planned = graphs.describe(gp.Pipeline(passes).graph())["stages"]
    assert [one["could"].get("follows") for one in planned] == [None, None, 1]


def test_a_deferred_stage_names_the_shards_that_ran_it():
    graph = gp.Pipeline("function(sroa),cgscc(inline)").run(gp.Module(THREE), grain=1).graph
    assert ways(graph.nodes["0:sroa"], "why") == [
        ("the schedule deferred it to the shards of stage 2",)
    ]


@gp.module_analysis
def census(module):
    time.sleep(0.05)
    return len(module.functions)


@gp.function_analysis
def size(fn):
    return len(fn.blocks)


@gp.program_analysis
def sizes(fn):
    time.sleep(0.02)
    return len(fn.blocks)


@gp.function_pass(requires=[census, size])
def first(fn, count, blocks):
    return False


@gp.function_pass(requires=[census, size])
def second(fn, count, blocks):
    return False


@gp.function_pass(requires=[sizes])
def reader(fn, known):
    return False


def test_python_passes_run_on_the_inputs_or_on_regions(tmp_path):
    passes = gp.Pipeline(reader, "globaldce", reader, "globaldce")
    graph = link(tmp_path, passes=passes, merge="regions").graph
    assert [ways(one, "on") for one in graph.graph["stages"][:4]] == [
        [("inputs",)],
        *[[("regions",)]] * 3,
    ]
    assert list(graph.succ["symbol-liveness#1"]) == ["1:globaldce"]


@pytest.mark.parametrize("merge", ["whole", "regions"])
def test_a_pass_has_the_time_of_its_program_analysis(tmp_path, merge):
    result = link(tmp_path, passes=gp.Pipeline(reader), merge=merge, detail=True)
    analysis, user = (node(result.graph, name)["seconds"] for name in ("sizes", "reader"))
    assert 3 * 0.02 <= analysis <= user == pytest.approx(result.trace.pass_times()["reader"])


def test_an_analysis_of_llvms_counts_once_though_python_reads_it_out(cxx_module):
    @gp.function_pass(requires=[gp.analyses.dominators])
    def look(fn, tree):
        return False

    result = gp.Pipeline(look).run(cxx_module, detail=True, schedule="serial")
    (run,) = (run for span in result.trace.spans for run in span.passes)
    ours, llvms = (node(result.graph, name)["seconds"] for name in ("dominators", "domtree"))
    assert llvms > 0
    assert ours + llvms == pytest.approx(run.analysis_seconds["dominators"])


@pytest.mark.sampled(4)
@in_both_browsers
def test_a_python_pass_shows_what_it_declared_and_the_edge_that_cut_its_stage(show):
    module = gp.Module(THREE.replace(" ret", " %dead = add i32 %n, 1\n ret"))
    result = gp.Pipeline(first, second, "dce", first).run(module, detail=True)
    nodes = result.graph.nodes
    assert 0.05 <= nodes["census#1"]["seconds"] <= nodes["0:first"]["seconds"]
    page, _ = show(result)
    page.locator(".pass[data-name=second]").click()
    expect(region(page, "Required").locator("li")).to_have_text(
        ["census #1 already computed", "size #1 already computed"]
    )
    cuts = ["cut for census", "cut after second", "cut for census"]
    expect(page.locator(".cut text")).to_have_text(cuts)
    expect(region(page, "Why stage 2 is cut from stage 1")).to_contain_text("did not have to be")
    expect(page.locator(".cut .edge.invalidates")).to_have_count(1)
    page.locator(".cut text").last.click()
    expect(region(page, "Why stage 4 is cut from stage 3")).to_contain_text(
        "dce (pass 2) may invalidate census, which first (pass 3) requires."
    )


@pytest.mark.sampled(4)
@in_both_browsers
def test_a_planned_graph_says_what_could_be_split(show):
    page, _ = show(gp.Pipeline("ipsccp,function(sroa),constmerge,function(dce)"))
    expect(page.locator(".how")).to_have_text(["one core", "can split", "can follow", "can split"])
    page.locator(".pass[data-name=ipsccp]").click()
    could = region(page, "What could be split")
    expect(could).to_contain_text("runs whole, as module passes work across functions")
    expect(could).to_contain_text("it runs in every region")


@gp.inlining_policy
def never(site):
    return False


@pytest.mark.parametrize(
    "pieces",
    [
        ("function(sroa),function(print<domtree>),ipsccp,function(dce)",),
        (never, "cgscc(inline),function(dce)"),
        ("lto<O2>",),
    ],
    ids=["printing", "policy", "O2"],
)
def test_what_a_plan_says_must_run_whole_is_what_does(tmp_path, pieces):
    pipeline = gp.Pipeline(*pieces)
    ran = link(tmp_path, passes=pipeline, merge="whole").graph.graph["stages"]
    planned = graphs.describe(pipeline.graph())["stages"]
    for could, real in zip((one["could"] for one in planned), ran, strict=False):
        if not could["whole"]:
            assert "shards" in [way["on"] for way in real["ran"]]
        elif "follows" not in could:
            assert ways(real, "on", "why") == [("module", could["whole"])]


def test_an_old_trace_gets_the_marks_of_an_eager_adaptor():
    pipeline = gp.Pipeline("function<eager-inv>(early-cse,no-op-function),function(early-cse)")
    graph = pipeline.run(gp.Module(THREE)).graph.copy()
    marked = [edge.pop("eager") for *_, edge in graph.edges(data=True) if "eager" in edge]
    assert sum("eager" in edge for edge in graphs.describe(graph)["edges"]) == len(marked) > 0


def test_a_released_trace_says_that_it_has_no_placements(visit):
    path = ROOT / "tests/formats/second-release/relink.json"
    assert "stages" not in json.loads(path.read_text())["otherData"]["graphs"][0]["graph"]
    page = visit(gp.Trace.read(path), "Graph")
    page.locator(".stage").first.click(position={"x": 30, "y": 10})
    expect(page.locator(".graph .panel")).to_contain_text("does not say where its stages ran")
