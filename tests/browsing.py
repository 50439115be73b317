"""Opens reports in a browser. Any request, or any complaint on the console, fails a test."""

import shutil

import pytest

import graphpm as gp

TABS = ("Graph", "Timeline", "Costs", "IR changes", "Compare", "Tasks", "Reuse")
in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)


@pytest.fixture(scope="module")
def launch():
    from playwright.sync_api import sync_playwright  # It is slow to load.

    with sync_playwright() as playwright:
        started = {}

        def launch(name):
            # Playwright drives the system's own Firefox over WebDriver BiDi.
            how = {"channel": "moz-firefox"} if name == "firefox" else {}
            path = shutil.which("firefox-esr" if how else name)
            if name not in started:
                started[name] = getattr(playwright, name).launch(executable_path=path, **how)
            return started[name]

        yield launch


@pytest.fixture
def browser(launch, request):
    return launch(getattr(request, "param", "chromium"))


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a file, or the report of anything else, at one of its tabs."""
    page, faults = browser.new_page(viewport={"width": 1440, "height": 900}), []
    page.set_default_timeout(20_000)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda fault: faults.append(fault))
    page.on("dialog", lambda fault: faults.append(fault))
    page.on("request", lambda sent: sent.url.startswith("file:") or faults.append(sent.url))
    page.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent.url))

    def visit(subject, tab=None, address="", **settings):
        if not hasattr(subject, "as_uri"):
            gp.write_report(subject, tmp_path / "report.html", **settings)
            subject = tmp_path / "report.html"
        page.goto(subject.as_uri() + address)
        if tab:
            page.get_by_role("tab", name=tab).click()
        return page

    yield visit
    page.close()
    assert not faults


@pytest.fixture(params=["file", "notebook"])
def show(request, visit, tmp_path):
    """Opens a report from a file, or as a notebook's output. Gives where to look, and the page."""

    def show(subject, tab=None):
        if request.param == "file":
            page = within = visit(subject)
        else:
            cell = tmp_path / "notebook.html"
            cell.write_text(f'<meta charset="utf-8">{subject._repr_html_()}', "utf-8")
            page = visit(cell)
            within = page.locator("iframe").content_frame
        within.get_by_role("tab", name=tab or "Graph").click()
        return within, page

    return show


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def figure(page, name):
    return page.locator("#figures div", has_text=name).locator("dd")
