"""The report's graph, timeline, costs, diffs and comparison, driven in Chromium."""

import re

import pytest
from browsing import TABS, figure, region
from playwright.sync_api import expect
from support import graphpm, unoptimized, whole_reasons

import graphpm as gp
from graphpm.graph.pictures import passes_of
from graphpm.serialization.trace import Span, TaskRun

HOSTILE = "</script><img src=x onerror=alert(1)><!--\"'&amp;{{7*7}}\\N\\"

# early-cse renumbers every later value, and changes one operand. simplifycfg drops the dominators.
SMALL = """
define i32 @_ZN4demo5twiceEi(i32 %0) {
  %2 = mul i32 %0, 3
  %3 = mul i32 %0, 3
  %4 = shl i32 %2, %3
  %5 = sub i32 %4, 7
  br label %6
6:
  ret i32 %5
}
"""


@pytest.fixture(scope="module")
def small():
    pipeline = gp.Pipeline("function(early-cse,simplifycfg,require<domtree>)")
    return pipeline.run(gp.Module(SMALL), detail=True, follow=["_ZN4demo5twiceEi"])


@pytest.fixture(scope="module")
def links(tmp_path_factory):
    """A folder with the report and trace of a sharded link, and of its rerun from the cache."""
    folder = tmp_path_factory.mktemp("links")
    link = ("link", *unoptimized("local_clash", folder), "--pre-link-passes=lto-pre-link<O2>")
    for run in ("cold", "warm"):
        outputs = (f"--report={run}.html", f"--trace={run}.json", "-o", "program")
        graphpm(*link, "-j2", "--grain=1", "--cache-dir=cache", *outputs, cwd=folder)
    return folder


def drag(page, x, y, dx, dy):
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + dx, y + dy, steps=2)
    page.mouse.up()


def test_stages_fold_and_unfold_to_all_of_o2(visit, tmp_path):
    graphpm("graph", "-O2", "-o", tmp_path / "O2.html")
    page, nodes = visit(tmp_path / "O2.html"), gp.Pipeline("default<O2>").graph().nodes.values()
    passes = page.locator(".canvas .pass")
    page.get_by_role("button", name="Unfold all").click()
    names = passes.evaluate_all("all => all.map(one => one.dataset.name)")
    assert names == [node["name"] for node in nodes if node["kind"] == "pass"]
    expect(page.locator(".canvas .analysis")).to_have_count(len(nodes) - len(names))
    expect(page.locator(".stage")).to_have_count(int(figure(page, "stages").inner_text()))

    page.get_by_role("button", name="Fold all", exact=True).click()
    expect(passes).to_have_count(0)
    expect(page.locator(".stage").last).to_be_in_viewport()
    page.locator(".stage").nth(1).click()
    expect(passes.filter(has_text="sroa")).to_have_count(1)
    page.locator(".stage").nth(1).click()
    expect(passes).to_have_count(0)


def test_pan_zoom_and_search(visit):
    page = visit(gp.Pipeline("default<O2>"))
    box = page.locator(".stage .box").first.bounding_box
    start = box()
    drag(page, 900, 600, 60, -40)
    assert (box()["x"], box()["y"]) == pytest.approx((start["x"] + 60, start["y"] - 40), abs=1)
    page.get_by_role("button", name="Zoom in").click()
    assert box()["width"] > 1.3 * start["width"]
    page.get_by_role("button", name="Fit").click()
    assert box()["width"] == pytest.approx(start["width"], abs=1)

    found = page.locator(".pass[data-name=slp-vectorizer]")
    expect(found).to_have_count(0)
    page.keyboard.press("/")
    page.keyboard.type("SLP\n")
    expect(found).to_be_in_viewport()
    expect(page.get_by_role("status")).to_have_text("1 of 1")
    expect(page.locator(".panel h2")).to_have_text("slp-vectorizer")


def test_kinds_of_node_and_edge_look_different(visit, small):
    page = visit(small)
    expect(page.locator(".canvas .pass rect.box")).to_have_count(3)
    expect(page.locator(".canvas .analysis[data-name=domtree] circle.disc")).to_have_count(2)
    look = "line => ['stroke', 'strokeDasharray'].map(key => getComputedStyle(line)[key])"
    kinds = ("order", "requires", "invalidates")
    looks = [page.locator(f".canvas .{kind} .line").first.evaluate(look) for kind in kinds]
    assert len({colour for colour, _ in looks}) == 3
    assert [dashes != "none" for _, dashes in looks] == [False, False, True]


def test_selection_shows_what_was_required_invalidated_and_recomputed(visit, small):
    page = visit(small)
    page.locator(".pass[data-name=early-cse]").click()
    expect(region(page, "Required")).to_contain_text("domtree #1")
    page.keyboard.press("ArrowDown")
    expect(page.locator(".panel h2")).to_have_text("simplifycfg")
    expect(region(page, "May have used, as already computed")).to_contain_text("assumptions #1")
    region(page, "Invalidated").get_by_role("button", name="domtree #2").click()
    culprit = re.compile(r"simplifycfg \(pass 1\)\s*1. · [\d.]+ .?s")
    expect(region(page, "Recomputed because of").locator("li")).to_have_text([culprit])
    page.locator(".lane[data-name=domtree]").click()
    expect(region(page, "Forced to be recomputed by").locator("li")).to_have_text([culprit])
    expect(region(page, "Computed for").locator("li")).to_have_count(2)


def test_an_eager_adaptors_last_pass_is_marked(visit):
    pipeline = gp.Pipeline("function<eager-inv>(early-cse,no-op-function),function(early-cse)")
    page = visit(pipeline.run(gp.Module(SMALL)))
    page.locator(".lane[data-name=domtree]").click()
    expect(region(page, "Forced to be recomputed by")).to_contain_text("no-op-function (pass 1)†")


def test_timeline_shows_lanes_idle_time_and_the_critical_path(visit):
    """The trace is made up, so that each step has a known place."""
    trace = gp.Trace()
    trace.spans = [
        Span("first", "module", "m", "worker 1", 0, 4, {"whole": "a reason"}, task=0),
        Span("short", "function", "m", "worker 1", 4, 2, {"shard": 0}, task=1),
        Span("long", "codegen", "m", "worker 2", 4, 6, {"shard": 1}, task=2),
    ]
    trace.tasks = [TaskRun("a", 4, []), TaskRun("b", 2, [0]), TaskRun("c", 6, [0])]
    page = visit(trace)
    expect(figure(page, "critical path")).to_have_text("10.0 s")
    expect(figure(page, "idle, on 2 workers")).to_have_text("40%")
    expect(region(page, "On the critical path").locator("td.name")).to_have_text(["long", "first"])
    chart, tooltip = page.get_by_label("Timeline"), page.get_by_role("tooltip")

    def at(second, lane):
        return {"x": 124 + (chart.bounding_box()["width"] - 124) * second / 10, "y": 60 * lane}

    chart.hover(position=at(2, 1))
    expect(tooltip).to_contain_text("Ran whole: a reason")
    chart.hover(position=at(2, 2))
    expect(tooltip).to_have_text("worker 2 is idlefor 4.00 s")
    chart.click(position=at(8, 2))
    expect(page.locator(".panel .badge")).to_have_text(["codegen", "critical path"])
    chart.dblclick(position=at(5, 1))  # Zooms in on it, so that it reaches this far.
    chart.hover(position=at(7, 1))
    expect(tooltip).to_contain_text("short")


def test_a_link_says_why_stages_ran_whole_and_what_the_cache_had(visit, links):
    page, trace = visit(links / "cold.html", "Timeline"), gp.Trace.read(links / "cold.json")
    whole = region(page, "Why stages ran whole")
    while whole.locator(".more").count():
        whole.locator(".more").click()
    assert set(whole.locator("td.reason").all_inner_texts()) == whole_reasons(trace) != set()
    workers = sorted({span.worker for span in trace.spans} - {"main"})
    expect(region(page, "Idle time").locator(".label")).to_have_text(workers)
    expect(figure(page, "cache hits")).to_contain_text("0 of")
    page.get_by_role("tab", name="Graph").click()
    pipelines = page.get_by_label("Pipeline", exact=True).locator("option")
    expect(pipelines).to_contain_text(["lto-pre-link<O2>", "lto<O2>"])

    page = visit(links / "warm.html")
    expect(page.get_by_role("tab", selected=True)).to_have_text("Timeline")
    expect(figure(page, "cache hits")).to_have_text("3 of 3")


def test_a_saved_run_gives_the_same_page(visit, links, tmp_path):
    graphpm("report", links / "cold.json", "-o", tmp_path / "saved.html")

    def shown(path):
        page = visit(path, "Costs")
        return [region(page, name).inner_text() for name in ("Passes", "Functions", "Analyses")]

    assert shown(tmp_path / "saved.html") == shown(links / "cold.html")


def test_costs_are_ranked_and_demangled(visit, cxx_module):
    result = gp.Pipeline("default<O2>").run(cxx_module, detail=True)
    page = visit(result, "Costs")
    passes, functions = region(page, "Passes"), region(page, "Functions")
    expect(passes.locator(".link").first).to_have_text(next(iter(result.trace.pass_times())))
    passes.get_by_role("button", name="Growth").click()
    expect(passes.locator(".link").first).to_have_text("inline")

    functions.get_by_role("searchbox").fill("PrintBytesInObjectTo")
    name = "testing::internal::PrintBytesInObjectTo(unsigned char const*"
    functions.locator("summary", has_text=name).click()
    expect(functions.get_by_text("--follow _ZN7testing8internal20PrintBytes")).to_be_visible()

    (grown,) = (node["growth"] for node in result.graph.nodes.values() if node["name"] == "inline")
    step = region(page, "IR growth by pass").locator("[data-name=inline]")
    expect(step).to_have_accessible_name(f"inline, +{grown:,} instructions")
    step.click()
    expect(page.locator(".graph .panel h2")).to_have_text("inline")


def test_diffs_show_changed_operands_and_not_renumbering(visit, small):
    page = visit(small, "IR changes")
    expect(page.locator(".subject")).to_contain_text("demo::twice(int)")
    steps = page.get_by_role("listbox").get_by_role("option")
    expect(steps.locator(".label")).to_have_text(["0:early-cse", "1:simplifycfg"])
    removed, added = page.locator(".code.removed"), page.locator(".code.added")
    expect(removed).to_have_text(["%3 = mul i32 %0, 3", "%4 = shl i32 %2, %3"])
    expect(added).to_have_text(["%3 = shl i32 %2, %2"])
    expect(removed.locator("mark")).to_have_text(["%3"])
    page.get_by_label("Ignore renumbering").uncheck()
    expect(added.filter(has_text="%4 = sub i32 %3, 7")).to_have_count(1)
    steps.last.click()
    expect(removed.first).to_have_text("br label %5")


def test_a_pass_that_only_changed_another_function_is_not_listed(visit):
    ir = """
    define internal void @unused() cold { ret void }
    define void @kept() { call void @outside() nounwind
      ret void }
    declare void @outside()
    """
    page = visit(gp.Pipeline("globaldce").run(gp.Module(ir), follow=["kept", "unused"]))
    page.get_by_role("tab", name="IR changes").click()
    expect(page.get_by_label("Function").locator("option")).to_have_text(["unused"])
    expect(page.locator(".heading")).to_contain_text("deleted the function")


def test_two_pipelines_are_compared(visit, tmp_path):
    graphpm("graph", "-O2", "--compare", "default<O3>", "-o", tmp_path / "both.html")
    page = visit(tmp_path / "both.html")
    added = page.locator(".pair.added .node")
    expect(added).to_have_text(["callsite-splitting", "argpromotion", "chr"])
    expect(page.locator(".pair.removed")).to_have_count(0)
    unswitch = page.locator(".pair.options", has_text="simple-loop-unswitch")
    expect(unswitch.locator(".chip.option")).to_have_text(["no-nontrivial", "nontrivial"])
    added.last.click()
    expect(page.locator(".graph .panel h2")).to_have_text("chr")


@gp.function_analysis
def size(fn):
    return len(fn.blocks)


@gp.function_pass(requires=[size])
def look(fn, blocks, *, at: str = ""):
    return False


ODD = {
    "no passes": lambda: gp.Pipeline(""),
    "a run of none": lambda: gp.Pipeline("").run(gp.Module(SMALL), emit="asm", detail=True),
    "an empty trace": gp.Trace,
    "an empty module": lambda: gp.Pipeline("default<O1>").run(gp.Module(";"), detail=True),
    "a script": lambda: gp.Pipeline(gp.repeat("gvn", look, limit=2), gp.when(size, "dce")).run(
        gp.Module(SMALL)
    ),
    "only passes": lambda: (g := gp.Pipeline("lto<O2>").graph()).subgraph(passes_of(g)[9:]),
    "only analyses": lambda: (g := gp.Pipeline("gvn").graph()).subgraph(set(g) - {"0:gvn"}),
}


@pytest.mark.sampled(3)
@pytest.mark.parametrize("name", ODD)
def test_every_tab_copes_with(visit, name):
    page = visit(ODD[name](), compare=gp.Pipeline("sroa"))
    for key, tab in enumerate(TABS, 1):
        page.keyboard.press(str(key))
        assert page.get_by_role("tab", selected=True).inner_text() == tab
        assert page.get_by_role("tabpanel").inner_text().strip()
        assert not re.search("NaN|undefined|Infinity|null", page.inner_text("body"))


def test_names_and_paths_stay_text_in_html(visit, tmp_path):
    name = HOSTILE + "\n\u202e\udcff"
    quoted = "".join(f"\\{byte:02X}" for byte in name.encode(errors="surrogateescape"))
    path = tmp_path / f"{name}.ll"
    path.parent.mkdir()
    path.write_text(SMALL.replace("_ZN4demo5twiceEi", f'"{quoted}"'))
    result = gp.Pipeline(look(at=HOSTILE), "early-cse").run(path, detail=True, follow=[name])
    result.trace.write(tmp_path / "trace.json")
    page = visit(gp.Trace.read(tmp_path / "trace.json"), "Costs", compare=result)
    spelled = HOSTILE + r"\n\u202e\xff"
    assert page.locator("summary").text_content() == spelled
    assert page.locator("#about").text_content().endswith(f"/{spelled}.ll")
    for tab in TABS:
        page.get_by_role("tab", name=tab).click()
    assert page.locator(".subject").text_content().startswith(spelled)
    assert "{{7*7}}" in page.locator("h1").text_content()
    expect(page.locator("img")).to_have_count(0)


def test_pipelines_graphs_and_results_draw_themselves_in_a_notebook(visit, small, tmp_path):
    pipeline = gp.Pipeline(look(at=HOSTILE), "gvn")
    cells = (pipeline, pipeline.graph(), small, small.graph)
    outputs = "".join(cell._repr_html_() for cell in cells)
    (tmp_path / "notebook.html").write_text(f'<meta charset="utf-8">{outputs}', encoding="utf-8")
    page = visit(tmp_path / "notebook.html")
    expect(page.locator("body > *")).to_have_count(4)
    for number, name in enumerate(("gvn", "gvn", "early-cse", "early-cse")):
        frame = page.locator("iframe").nth(number).content_frame
        page.locator("iframe").nth(number).scroll_into_view_if_needed()
        frame.locator(f".pass[data-name={name}]").click()
        expect(frame.locator(".panel h2")).to_have_text(name)
