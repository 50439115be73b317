"""The immutable tree of a pipeline, and `opt`'s syntax for it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from graphpm.errors import Error

MAX_DEPTH = 64  # The default pipelines nest six deep.


@dataclass(frozen=True)
class Pass:
    """A node of a pipeline's tree: a pass, or an adaptor such as `function(...)` with the passes
    inside it. `str()` gives it in `opt`'s syntax."""

    text: str
    """Its name and any parameters, as in `simplifycfg<no-keep-loops>`."""
    children: tuple["Pass", ...] = ()
    """The passes inside an adaptor. A pass has none."""
    scope: str | None = None
    """What it runs on: `"module"`, `"cgscc"`, `"function"` or `"loop"`. It is `None` unless the
    tree comes from `Pipeline.expand`."""
    point: str | None = None
    """The extension point that it was attached to."""
    guard: str | None = None
    """The `when<...>` and `only<...>` that it stands in."""

    @property
    def name(self) -> str:
        """Its name without the parameters, as in `simplifycfg`."""
        return self.text.partition("<")[0]

    @property
    def parameters(self) -> str:
        """The text between its angle brackets, which is empty if it has none."""
        return self.text.partition("<")[2].removesuffix(">")

    def __str__(self) -> str:
        return f"{self.text}({unparse(self.children)})" if self.children else self.text


@dataclass(frozen=True)
class Leaf:
    """A pass that holds no others, and where it stands."""

    item: Pass
    path: tuple[int, ...]
    within: tuple[Pass, ...]


def unparse(passes: Sequence[Pass]) -> str:
    return ",".join(map(str, passes))


def parse(text: str) -> tuple[Pass, ...]:
    """Checks the syntax only. Unlike `opt`, it allows white space around names."""
    if not text.strip():
        return ()
    open_lists: list[tuple[str, list[Pass]]] = [("", [])]
    just_closed = False

    def fail(cause: str, position: int) -> Error:
        return Error(f"invalid pipeline: {cause} at character {position + 1} of {text!r}")

    for token in re.finditer(r"([^,()]*)([,()]|\Z)", text):
        name, mark = token[1].strip(), token[2]
        if just_closed and (name or mark == "("):
            raise fail("expected ','", token.start())
        if not just_closed and not name:
            raise fail("expected the name of a pass", token.start())
        if mark == "(":
            if len(open_lists) > MAX_DEPTH:
                raise Error(f"invalid pipeline: nested more than {MAX_DEPTH} deep")
            open_lists.append((name, []))
        elif name:
            open_lists[-1][1].append(Pass(name))
        just_closed = mark == ")"
        if just_closed:
            if len(open_lists) == 1:
                raise fail("unmatched ')'", token.start(2))
            adaptor, children = open_lists.pop()
            open_lists[-1][1].append(Pass(adaptor, tuple(children)))
        if not mark:
            break
    if len(open_lists) > 1:
        raise fail("expected ')'", len(text))
    return tuple(open_lists[0][1])


def leaves(
    passes: Sequence[Pass], path: tuple[int, ...] = (), within: tuple[Pass, ...] = ()
) -> Iterator[Leaf]:
    """In the order of the text, which is how the bridge numbers them."""
    for position, item in enumerate(passes):
        if item.children:
            yield from leaves(item.children, (*path, position), (*within, item))
        else:
            yield Leaf(item, (*path, position), within)
