"""docs/reference/ is what tools/write_reference.py writes today, and it describes everything."""

import re
from importlib import import_module

import pytest
import write_limits
from support import ROOT

from graphpm.plan.legality import RULES

SURFACE = (ROOT / "tests/surface.txt").read_text().splitlines()


@pytest.fixture(scope="module")
def writer():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "tools")
        return import_module("write_reference")


@pytest.fixture(scope="module")
def entries(writer):
    """Each with its section's title, and its name within that section."""
    return [
        (section.title, entry.name if one is entry else f"{entry.name}.{one.name}", one)
        for page in writer.pages().values()
        for section in page.sections
        for entry in section.entries
        for one in (entry, *entry.members)
    ]


def test_the_pages_are_up_to_date(writer):
    pages = writer.pages()
    assert {path.name for path in writer.FOLDER.iterdir()} == pages.keys()
    for name, page in pages.items():
        assert (writer.FOLDER / name).read_text() == writer.render(page), "run `make reference`"


def test_everything_is_described_in_sentences(entries):
    sentence = re.compile(r"[A-Z`].* .*\.", re.DOTALL)
    assert [name for _, name, one in entries if not sentence.fullmatch(one.description)] == []


def test_it_has_the_python_names_that_are_promised_and_no_others(entries):
    homes = {"Classes": "graphpm.ir.", "Objects that graphpm returns": ""}
    homes |= {name: f"{name}." for name in ("graphpm", "graphpm.analyses", "graphpm.schedules")}
    listed = {
        homes[title] + name for title, name, _ in entries if title in homes and name[0] != "-"
    }
    found = (re.match(r"\w+(\.\w+)+", line) for line in SURFACE)
    promised = {name[0] for name in found if name} - {*homes, "graphpm.ir"}
    assert {name for name in listed if "." in name and "__" not in name} == promised


def test_it_has_the_keywords_and_options_that_are_promised(writer, entries):
    keywords = {name for title, name, _ in entries if title in writer.KEYWORDS and name[0] != "-"}
    found = (re.fullmatch(r"(?:option|option of link|\w+ setting) (\w+)=", one) for one in SURFACE)
    assert keywords == {name[1] for name in found if name}
    page = (writer.FOLDER / "command-line.md").read_text()
    flags = set(re.findall(r" (-[A-Za-z-][\w-]*)", "\n".join(SURFACE))) - {"-O"}
    assert flags - set(re.findall(r"(?<![\w-])-[\w-]+", page)) == {"--p"}  # As opt has it, for -p.


def test_the_tables_of_limits_are_up_to_date_and_have_every_rule():
    texts = [page.read_text() for page in write_limits.PAGES]
    assert texts == list(map(write_limits.filled, write_limits.PAGES)), "run `make reference`"
    assert [rule.feature for rule in RULES if f"| {rule.feature} |" not in "".join(texts)] == []
