"""The page can be shared, and used by anyone: its address, the keyboard, narrow windows, contrast.

Each test runs in Chromium and in Firefox, on the report of a relink on a cluster.
"""

import pytest
from browsing import TABS, in_both_browsers, region
from local_cluster import with_workers
from playwright.sync_api import expect
from support import ROOT, compile_text

import graphpm as gp

pytestmark = [in_both_browsers, pytest.mark.sampled(2)]

CUT_OFF, FAINT = (
    (ROOT / f"tests/page_checks/{name}.js").read_text() for name in ("cut_off", "faint")
)
LONG = "a_function_with_a_name_that_is_far_too_long_for_any_narrow_window_to_hold_on_one_line"
PROGRAM = f"""extern "C" int puts(const char *);
namespace space {{ __attribute__((noinline)) int {LONG}(int n) {{ return n * 3; }} }}
__attribute__((noinline)) int greet(int n) {{ for (int i = 0; i < n; i++) puts("a"); return n; }}
int main(int n, char **) {{ return space::{LONG}(n) + greet(n) < 0; }}
"""


@pytest.fixture(scope="module")
def relink(tmp_path_factory):
    folder = tmp_path_factory.mktemp("relink")
    with with_workers(folder, "the-first-of-two-workers", "the-second-of-two-workers") as cluster:
        options = {"scheduler": cluster.client, "cache_dir": folder / "cache", "detail": True}
        for text in (PROGRAM, PROGRAM.replace("n * 3", "n * 5")):
            module = compile_text(folder, "a.cpp", text, "-O2", "-flto")
            result = gp.link([module], merge="regions", grain=1, **options)
    return result


def tab(page, name):
    return page.get_by_role("tab", name=name)


def view_of(page):
    """All that a reader sees of the present tab."""
    panel = page.get_by_role("tabpanel")
    boxes = panel.locator("input").evaluate_all("all => all.map(one => [one.value, one.checked])")
    drawn = panel.locator(".canvas .stage .box").evaluate_all(
        "all => all.map(one => one.getBoundingClientRect().top)"
    )
    return page.get_by_role("tab", selected=True).inner_text(), panel.inner_text(), boxes, drawn


def assert_same(view, earlier):
    assert view[:3] == earlier[:3]
    assert view[3] == pytest.approx(earlier[3], abs=2)


def settled_address(page):
    page.wait_for_timeout(250)
    return page.evaluate("location.hash")


def test_the_address_holds_the_whole_view(visit, relink):
    page, views = visit(relink), []

    def remember():
        views.append((settled_address(page), view_of(page)))

    page.get_by_role("searchbox").fill("instcombine")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Zoom in").click()
    remember()
    tab(page, "Costs").click()
    region(page, "Passes").get_by_role("button", name="Runs").click()
    region(page, "Functions").get_by_role("searchbox").fill("a_function")
    remember()
    tab(page, "Timeline").click()
    region(page, "On the critical path").locator("td .link").first.click()
    page.get_by_label("Stress the critical path").check()
    remember()
    tab(page, "Reuse").click()
    region(page, "Compiled").get_by_role("link").first.click()
    expect(region(page, "Functions")).to_contain_text(LONG)
    remember()

    for address, view in views[-2::-1]:
        for _ in range(3):
            if page.evaluate("location.hash") != address:
                page.evaluate("history.back()")
                page.wait_for_timeout(150)
        assert_same(view_of(page), view)
    for address, view in views:
        page.goto("about:blank")
        assert_same(view_of(visit(relink, address=address)), view)


def focused(page):
    return page.evaluate("document.activeElement.dataset.key ?? document.activeElement.textContent")


@pytest.mark.long
def test_the_keyboard_reaches_everything_and_keeps_its_place(visit, relink):
    page = visit(relink)
    for key in "1234567":
        page.keyboard.press(key)
        out_of_reach = page.locator("[role=button]:not([tabindex]), [onclick]")
        expect(out_of_reach).to_have_count(0)
    page.keyboard.press("1")
    stage = page.locator(".stage[aria-expanded=false]").first
    name = stage.get_attribute("data-key")
    stage.focus()
    page.keyboard.press("Enter")
    assert focused(page) == name
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".graph .panel h2")).to_have_text(focused(page).partition(":")[2])

    page.keyboard.press("3")
    region(page, "Passes").get_by_role("button", name="Runs").focus()
    page.keyboard.press("Enter")
    assert focused(page) == "Runs"
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    name = focused(page)
    page.keyboard.press("Enter")
    expect(page.locator(".graph .panel h2")).to_have_text(name)
    page.keyboard.press("Escape")
    expect(tab(page, "Costs")).to_have_attribute("aria-selected", "true")
    assert focused(page) == name

    page.keyboard.press("2")
    page.get_by_label("Timeline", exact=True).focus()
    steps = sorted((s for s in relink.trace.spans if s.worker == "main"), key=lambda s: s.start)
    for span in steps[:3]:
        page.keyboard.press("ArrowRight")
        expect(page.locator(".timeline .panel h2")).to_have_text(span.name)
    page.keyboard.press("ArrowDown")
    expect(page.locator(".timeline .panel")).to_contain_text("-of-two-workers")
    for _ in range(12):  # Never out of the report.
        page.keyboard.press("Escape")
        page.wait_for_timeout(30)
    expect(tab(page, "Graph")).to_have_attribute("aria-selected", "true")


@pytest.mark.long
def test_a_narrow_window_cuts_nothing_off_and_both_themes_are_readable(visit, relink):
    page = visit(
        relink, address="#tasks?tasks.open=0,1,2,3,4,5,6,7,8", compare=gp.Pipeline("lto<O3>")
    )
    page.set_viewport_size({"width": 420, "height": 800})
    for _ in ("light", "dark"):
        for name in TABS:
            tab(page, name).click()
            assert (page.evaluate(CUT_OFF), page.evaluate(FAINT)) == ([], []), name
        page.get_by_label("Switch between light and dark").click()
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    assert page.evaluate("document.documentElement.style.colorScheme") == "dark"


def test_in_a_notebooks_frame_links_and_escape_stay_inside(visit, relink, tmp_path):
    (tmp_path / "n.html").write_text(f'<meta charset="utf-8">{relink.trace._repr_html_()}', "utf-8")
    page = visit(tmp_path / "n.html")
    frame, entries = page.locator("iframe").content_frame, page.evaluate("history.length")
    expect(frame.get_by_role("tab", selected=True)).to_have_text("Timeline")
    frame.get_by_role("link", name="came from the cache").click()
    expect(region(frame, "Compiled")).to_contain_text(f"Changed: space::{LONG}(int)")
    frame.get_by_label("Switch between light and dark").click()
    page.keyboard.press("Escape")
    expect(frame.get_by_role("tab", selected=True)).to_have_text("Timeline")
    assert page.evaluate("history.length") == entries
