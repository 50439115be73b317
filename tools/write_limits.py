"""Fills in the manual's tables of limits from graphpm/plan/legality.py. `make reference` runs it.

A table follows a comment that names the ways to split whose rules it lists:

    <!-- generated: rules against CODE -->
"""

import re
from functools import reduce
from operator import or_
from pathlib import Path

from graphpm.plan.legality import Way, rules_against

PAGES = [
    Path(__file__).resolve().parent.parent / "docs" / name for name in ("limits.md", "regions.md")
]
TABLE = re.compile(r"^(<!-- generated: rules against ([A-Z_ ]+) -->\n)(\|.*\n)*", re.MULTILINE)


def _table(found: re.Match[str]) -> str:
    rules = rules_against(reduce(or_, (Way[name] for name in found[2].split())))
    rows = (f"| {rule.feature} | {rule.why} |\n" for rule in rules)
    return "".join([found[1], "| what | why |\n| --- | --- |\n", *rows])


def filled(page: Path) -> str:
    return TABLE.sub(_table, page.read_text())


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page))
