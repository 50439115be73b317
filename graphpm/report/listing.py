"""IR and diffs as a notebook shows them. They are plain markup, with no script."""

import difflib
import html
import re
from collections.abc import Iterable, Iterator
from itertools import islice

_SHOWN = 2000  # Lines. A notebook is slow to save and to open with more.
_TOKENS = re.compile(
    r'(?P<remark>;.*|[!#][\w.]+)|(?P<local>%(?:"[^"]*"|[-\w.$]+))|(?P<symbol>@(?:"[^"]*"|[-\w.$]+))'
    r'|"[^"]*"|(?P<type>\b(?:i\d+|ptr|void|half|float|double|label)\b)'
)
# Mixed with the notebook's own colour of text, they suit a light and a dark one.
_TONES = {"remark": "#888", "local": "#2f7bff", "symbol": "#b04bff", "type": "#00a070"}
_BEHIND = {"+": "#2ea04326", "-": "#f8514926", "@": "#8882"}


class Diff:
    """What `Module.diff` gives. `str()` of it is the unified diff of the two modules, and it is
    false if they are the same."""

    def __init__(self, old: str, new: str, names: tuple[str, str]) -> None:
        self._lines = list(difflib.unified_diff(_lines(old), _lines(new), *names, lineterm=""))

    def __bool__(self) -> bool:
        return bool(self._lines)

    def __str__(self) -> str:
        return "".join(f"{line}\n" for line in self._lines)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        def row(line: str) -> str:
            behind = _BEHIND.get(line[:1], "none")
            return f'<span style="display:block;background:{behind}">{_coloured(line)}</span>'

        return _block(map(row, self._lines), len(self._lines)) if self else "<p>No difference.</p>"


def of_module(text: str) -> str:
    lines = text.splitlines()
    return _block((f"{_coloured(line)}\n" for line in lines), len(lines))


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if not line.startswith("; ModuleID")]


def _block(rows: Iterable[str], count: int) -> str:
    rest = f"<p>And {count - _SHOWN:,} more lines, which print() shows.</p>" * (count > _SHOWN)
    shown = "".join(islice(rows, _SHOWN))
    return f'<pre style="max-height:40em;overflow:auto;white-space:pre">{shown}</pre>{rest}'


def _coloured(line: str) -> str:
    line = line.encode(errors="surrogateescape").decode(errors="backslashreplace")

    def pieces() -> Iterator[str]:
        end = 0
        for token in filter(lambda found: found.lastgroup, _TOKENS.finditer(line)):
            tone = f"color-mix(in srgb, {_TONES[str(token.lastgroup)]} 60%, currentColor)"
            yield html.escape(line[end : token.start()])
            yield f'<span style="color:{tone}">{html.escape(token[0])}</span>'
            end = token.end()
        yield html.escape(line[end:])

    return "".join(pieces())
