"""`opt`'s options for looking into a run. They keep `opt`'s spelling in Python too."""

import re
import sys
from collections.abc import Iterable
from dataclasses import field

from graphpm.errors import Error
from graphpm.frozen import frozen

_CHANGED = ("", "quiet", "diff", "diff-quiet", "cdiff", "cdiff-quiet")
_INTERVALS = r"-1|\d+(-\d+)?(,\d+(-\d+)?)*"

OPTIONS = {
    # Each with a pattern for its value, its value as the help shows it, and that help.
    "print-before": (".+", "PASS,...", "print the IR before these passes"),
    "print-after": (".+", "PASS,...", "print the IR after these passes"),
    "print-before-all": ("", "", "print the IR before every pass"),
    "print-after-all": ("", "", "print the IR after every pass"),
    "print-changed": ("|".join(_CHANGED), "[quiet|diff|cdiff]", "print what each pass changed"),
    "print-module-scope": ("", "", "print the whole module, and not just the pass's unit"),
    "filter-print-funcs": (".+", "FUNCTION,...", "print only these functions"),
    "filter-passes": (".+", "PASS,...", "print only these passes' changes"),
    "verify-each": ("", "", "verify the IR after every pass"),
    "debug-pass-manager": ("|quiet|verbose", "[quiet|verbose]", "list passes and analyses"),
    "pass-remarks": (".+", "REGEX", "say what these passes have done"),
    "pass-remarks-missed": (".+", "REGEX", "say what they could not do"),
    "pass-remarks-analysis": (".+", "REGEX", "say why"),
    "pass-remarks-output": (".+", "FILE", "write remarks as YAML"),
    "pass-remarks-filter": (".+", "REGEX", "only these passes' remarks go to that file"),
    "pass-remarks-format": ("yaml", "yaml", "the one format of that file"),
    "pass-remarks-with-hotness": ("", "", "give each remark its profile count"),
    "pass-remarks-hotness-threshold": (r"\d{1,19}", "N", "drop remarks with a lower count"),
    "opt-bisect-limit": (r"-1|\d+", "N", "run only the first N optional passes; -1: all"),
    "opt-bisect": (_INTERVALS, "A-B,C,...", "run only the optional passes with these numbers"),
    "opt-bisect-verbose": ("|true|false|1|0", "[false]", "whether to list them"),
    "opt-disable": (".+", "PASS,...", "never run these optional passes"),
}
_LISTS = ("print-before", "print-after", "filter-print-funcs", "filter-passes", "opt-disable")


def option_in(word: str) -> str | None:
    name = word.lstrip("-").partition("=")[0]
    return name if word[:1] == "-" and name in OPTIONS else None


def needs_value(name: str) -> bool:
    return not re.fullmatch(OPTIONS[name][0], "")


@frozen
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
