"""`opt`'s options for looking into a run. They keep `opt`'s spelling in Python too."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field

from graphpm.errors import Error

_CHANGED = ("", "quiet", "diff", "diff-quiet", "cdiff", "cdiff-quiet")
_INTERVALS = r"-1|\d+(-\d+)?(,\d+(-\d+)?)*"

OPTIONS = {
    # Each with a pattern for its value, its value as the help shows it, and that help.
    "print-before": (".+", "PASS,...", "Print the IR before these passes."),
    "print-after": (".+", "PASS,...", "Print the IR after these passes."),
    "print-before-all": ("", "", "Print the IR before every pass."),
    "print-after-all": ("", "", "Print the IR after every pass."),
    "print-changed": (
        "|".join(_CHANGED),
        "[quiet|diff|cdiff]",
        "Print the IR after each pass that changes it, or a plain or coloured diff. With quiet, "
        "diff-quiet or cdiff-quiet, the passes that change nothing are not mentioned.",
    ),
    "print-module-scope": ("", "", "Print the whole module, and not just what the pass ran on."),
    "filter-print-funcs": (".+", "FUNCTION,...", "Print only these functions."),
    "filter-passes": (".+", "PASS,...", "Under -print-changed, print only these passes' changes."),
    "verify-each": ("", "", "Verify the IR after every pass."),
    "debug-pass-manager": (
        "|quiet|verbose",
        "[quiet|verbose]",
        "List the passes and analyses as they run. With quiet, analyses are left out, and "
        "with verbose, pass managers and adaptors are listed too.",
    ),
    "pass-remarks": (".+", "REGEX", "Print the remarks in which these passes say what they did."),
    "pass-remarks-missed": (".+", "REGEX", "Print the remarks on what these passes could not do."),
    "pass-remarks-analysis": (
        ".+",
        "REGEX",
        "Print the remarks that explain these passes' decisions.",
    ),
    "pass-remarks-output": (".+", "FILE", "Write the remarks to this file, as YAML."),
    "pass-remarks-filter": (
        ".+",
        "REGEX",
        "Write only these passes' remarks to the file of remarks.",
    ),
    "pass-remarks-format": (
        "yaml",
        "yaml",
        "The format of the file of remarks, which must be YAML.",
    ),
    "pass-remarks-with-hotness": ("", "", "Give each remark its count from the profile."),
    "pass-remarks-hotness-threshold": (
        r"\d{1,19}",
        "N",
        "Drop the remarks whose count is below N.",
    ),
    "opt-bisect-limit": (r"-1|\d+", "N", "Run only the first N optional passes, or all for -1."),
    "opt-bisect": (_INTERVALS, "A-B,C,...", "Run only the optional passes with these numbers."),
    "opt-bisect-verbose": (
        "|true|false|1|0",
        "[false]",
        "With false, do not list the passes' numbers under a bisection limit.",
    ),
    "opt-disable": (".+", "PASS,...", "Never run these optional passes."),
}
_LISTS = ("print-before", "print-after", "filter-print-funcs", "filter-passes", "opt-disable")


def option_in(word: str) -> str | None:
    name = word.lstrip("-").partition("=")[0]
    return name if word[:1] == "-" and name in OPTIONS else None


def needs_value(name: str) -> bool:
    return not re.fullmatch(OPTIONS[name][0], "")


@dataclass(frozen=True)
class Debug:
    values: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, words: Iterable[str]) -> "Debug":
        if isinstance(words, str):
            raise Error(f"expected a list of debugging options, not just {words!r}")
        values: dict[str, str] = {}
        for word in words:
            if not (name := option_in(word)):
                raise Error(f"{word} is none of -{', -'.join(OPTIONS)}")
            value, (pattern, shown, _) = word.partition("=")[2], OPTIONS[name]
            if not re.fullmatch(pattern, value):
                raise Error(f"-{name} takes {shown or 'no value'}, and not {value!r}")
            values[name] = f"{values[name]},{value}" if name in _LISTS and name in values else value
        debug = cls(values)
        ends = re.findall(r"(\d+)-(\d+)", debug.get("opt-bisect"))
        if any(int(first) > int(last) for first, last in ends):
            raise Error(f"-opt-bisect={values['opt-bisect']} has an interval that runs backwards")
        return debug

    @property
    def words(self) -> list[str]:
        return [f"-{name}={value}" if value else f"-{name}" for name, value in self.values.items()]

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def get(self, name: str) -> str:
        return self.values.get(name, "")

    def listed(self, name: str) -> set[str]:
        return set(self.get(name).split(",")) - {""}

    @property
    def limit(self) -> int | None:
        if "opt-bisect-limit" not in self:
            return None
        limit = int(self.get("opt-bisect-limit"))
        return sys.maxsize if limit < 0 else limit

    @property
    def intervals(self) -> list[list[tuple[int, int]]]:
        """A pass runs only if each of these lists has its number."""
        lists = [] if self.limit is None else [[(1, self.limit)]]
        if (text := self.get("opt-bisect")) == "-1":
            lists.append([(1, sys.maxsize)])
        elif text:
            parts = (part.split("-") for part in text.split(","))
            lists.append([(int(ends[0]), int(ends[-1])) for ends in parts])
        return lists

    @property
    def lists_numbers(self) -> bool:
        return bool(self.intervals) and self.get("opt-bisect-verbose") not in ("false", "0")

    @property
    def first_observing(self) -> str:
        """An option because of which not `only_limits`."""
        others = self.values.keys() - {"opt-bisect-limit", "opt-bisect-verbose"}
        return f"-{min(others, default='opt-bisect-verbose')}"

    @property
    def only_limits(self) -> bool:
        """Then the optional passes that run are a prefix, and nothing is printed."""
        others = self.values.keys() - {"opt-bisect-limit", "opt-bisect-verbose"}
        return self.limit is not None and not others and not self.lists_numbers
