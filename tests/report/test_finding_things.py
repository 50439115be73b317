"""Searches, the history, shared addresses, small windows, and the keyboard's way to a result."""

import pytest
from browsing import in_both_browsers, region
from playwright.sync_api import expect

import graphpm as gp
from graphpm.serialization.trace import Span, TaskRun

pytestmark = [in_both_browsers, pytest.mark.sampled(4)]

OWNERS = {0: "_ZN13FactorialTest8TestBodyEv", 30: "_ZN4math9FactorialEi", 59: "_Z9Factoriali"}


@pytest.fixture(scope="module")
def sixty():
    """Regions on 60 workers. The first is the longest, and the last has `Factorial` itself."""
    trace = gp.Trace()
    for n in range(60):
        name, seconds = OWNERS.get(n, f"f{n}"), 100 - n
        span = Span("codegen", "codegen", "m", f"w{n:02}", 0, seconds, {"shard": n}, task=n)
        span.functions = {name: seconds}
        trace.spans.append(span)
        trace.tasks.append(TaskRun(f"region {n}", seconds, [], None, {"owns": [name]}))
    return trace


@pytest.fixture(scope="module")
def o2():
    module = gp.Module("define i32 @f(i32 %n) {\n ret i32 %n\n}")
    return gp.Pipeline("default<O2>").run(module, detail=True)


def test_the_exact_function_is_first_and_says_whether_it_is_on_the_critical_path(show, sixty):
    page, window = show(sixty, "Tasks")
    page.get_by_role("searchbox").fill("Factorial")
    expect(region(page, "Matches").locator("td")).to_have_text(
        [
            "Factorial(int)region 59not on the critical path",
            "math::Factorial(int)region 30not on the critical path",
            "FactorialTest::TestBody()region 0on the critical path",
        ]
    )
    for key in ("Tab", "Enter", "Enter"):
        window.keyboard.press(key)
    expect(page.locator(".tasks .panel h2")).to_have_text("region 59")
    expect(page.locator(".tasks .panel .badge")).to_have_text("not on the critical path")


def test_a_pass_comes_before_its_namesakes_that_have_parameters(show, o2):
    page, window = show(o2)
    page.get_by_role("searchbox").fill("inline")
    window.keyboard.press("Enter")
    expect(page.locator(".graph .panel h2")).to_have_text("inline")
    expect(page.locator(".graph .panel")).not_to_contain_text("only-mandatory")


def test_back_returns_to_the_search_before(show, o2):
    page, window = show(o2)
    box, title = page.get_by_role("searchbox"), page.locator(".graph .panel h2")
    for name in ("gvn", "dse"):
        box.click()
        window.keyboard.press("ControlOrMeta+a")
        window.keyboard.type(f"{name}\n")
        expect(title).to_have_text(name)
    window.keyboard.press("ArrowDown")
    expect(page.locator(".graph .panel")).to_be_focused()
    window.keyboard.press("Escape")
    expect(box).to_have_value("gvn")
    expect(title).to_have_text("gvn")


def test_a_finding_takes_the_keyboard_to_its_evidence(show, sixty):
    page, window = show(sixty, "Timeline")
    page.get_by_role("button", name="Findings").evaluate(
        "title => title.ariaExpanded === 'true' || title.click()"
    )
    page.get_by_role("link", name="the costliest function").focus()
    window.keyboard.press("Enter")
    expect(region(page, "Functions").locator("summary")).to_be_focused()


def test_a_shared_address_opens_with_its_selection_in_sight(visit, o2, sixty):
    def opened(subject, address):
        page = visit(gp.Pipeline(""))
        page.set_viewport_size({"width": 800, "height": 700})
        page.goto("about:blank")
        return visit(subject, address=address)

    page = opened(o2, "#graph?graph.node=53:gvn&graph.view=0,0&graph.folded=1,2,3,4,5,6,7,8,9")
    expect(page.locator(".pass.selected")).to_be_in_viewport(ratio=0.9)
    page = opened(sixty, "#tasks?tasks.task=59&tasks.open=,&tasks.scroll=1")
    expect(page.locator(".tile.selected")).to_be_in_viewport(ratio=0.9)
    page = opened(sixty, "#timeline?timeline.step=59&timeline.range=90,100&timeline.scroll=1")
    expect(page.locator(".marker")).to_be_in_viewport()
    page.wait_for_function("() => !location.hash.includes('range=90')")


def test_a_small_window_has_room_for_the_graph(visit, o2):
    page = visit(o2)
    page.set_viewport_size({"width": 800, "height": 700})
    page.reload()
    page.get_by_role("button", name="Fold all", exact=True).click()
    page.get_by_role("button", name="Unfold all").click()
    bottom = page.locator(".canvas").evaluate("canvas => canvas.getBoundingClientRect().bottom")
    rows = page.locator(".canvas .row .box").evaluate_all(
        "all => all.map(one => one.getBoundingClientRect().bottom)"
    )
    assert sum(row < bottom for row in rows) >= 15
    findings = region(page, "Findings")
    expect(findings.get_by_role("link")).to_have_count(1)
    findings.get_by_role("button").click()
    assert findings.get_by_role("link").count() > 1
