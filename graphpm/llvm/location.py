"""The plain records that the IR gives out: what debug info says, and the keys of symbols."""

from typing import Any, NamedTuple


class Location(NamedTuple):
    """A place in the source. `str()` gives it as `file:line:column`."""

    file: str
    """The file's name, as the debug info has it."""
    line: int
    """The line, counted from 1. It is 0 for code that belongs to no line."""
    column: int
    """The column, counted from 1. It is 0 if it is not known, and `str()` then leaves it out."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + (f":{self.column}" if self.column else "")


class Frame(NamedTuple):
    """One function of an inlined-at chain."""

    function: str  # Its name in the source.
    location: Location
    scope: Any  # An `ir.Metadata`: a DISubprogram, or a block inside one.


class DebugRecord(NamedTuple):
    """A `#dbg_value` or the like. Its nodes are `ir.Metadata`."""

    kind: str  # "value", "declare", "assign", "declare_value" or "label".
    variable: Any  # A DILocalVariable, or a DILabel.
    values: tuple[Any, ...]
    expression: Any  # A DIExpression, or None.
    location: Any  # A DILocation.


class Symbol(NamedTuple):
    """Stands for a function or a variable where the IR itself cannot go: in records, and in the
    results of program analyses. It is equal for one definition throughout a link, and tells two
    files' statics apart."""

    name: str
    """Its name in the merged module, where the second static `count` may be `count.12`."""
    part: str = ""
    """Usually empty. In a link by regions, it tells private data, such as a string literal, from
    that of the same name in another part."""
