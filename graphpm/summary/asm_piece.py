"""Reads one text of assembly, for the names and the sections that it defines and uses.

Inline assembly has holes for its operands, so LLVM's parser cannot read it before code generation.
It is read here by the shape of its statements, which errs on the side of finding a use. Module
assembly is read in the same way, after LLVM's parser has expanded it.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from graphpm.summary.asm_sections import CODE, STANDARD, Sections, SectionUse, usual_flags

_OPERAND, _UNIQUE = "\x01", "\x02"
_NAME = r'"[^"\n]*"|(?:\\\(\)|[\w.$\\\x01\x02])+'
_LABEL = re.compile(rf"\s*({_NAME})\s*:")
_ASSIGNMENT = re.compile(
    rf"\s*(?:({_NAME})\s*=|\.(?:set|equ|equiv|eqv|weakref|lto_set_conditional)\s+({_NAME})\s*,)(.*)",
    re.IGNORECASE,
)
_DESCRIBING = frozenset(
    """.globl .global .weak .local .hidden .protected .internal .type .size .comm .lcomm .symver
       .variant_pcs .variant_cc .memtag .ifdef .ifndef .ifnotdef""".split()
)
_SPELLING = (".ascii", ".asciz", ".string", ".section", ".pushsection", ".ifc", ".ifnc")


def _words(text: str) -> set[str]:
    numbered = re.findall(r"\b(\d+)[bf]\b", text)
    plain = (word for word in re.findall(r"[\w.]+", text) if not word[0].isdigit())
    return {
        *plain,
        *re.findall(r"[\w.]+\$[\w.$]*", text),
        *re.findall(r'"([^"\n]+)"', text),
        *numbered,
    }


def is_temporary(name: str) -> bool:
    """Whether the assembler keeps the name out of the symbol table."""
    return name.startswith(".L") or name.isdigit()


class Piece:
    """What one text of assembly does with names."""

    def __init__(self, text: str, arch: str, *, inline: bool) -> None:
        self.labels: set[str] = set()
        self.macros: set[str] = set()
        self.values: dict[str, str] = {}  # What is assigned to each name.
        self.versions: list[tuple[str, str]] = []  # The arguments of each .symver.
        self.described: set[str] = set()
        self.own: set[str] = set()  # Given a meaning here before any use, whatever it had.
        self.spells_operands = False  # It needs its operands' own names or definitions.
        self.defines = False  # A symbol, which a second copy of the text would define again.
        self.has_label = self._has_local_label = False  # In the code, and not in another section.
        self._unique_names: set[str] = set()  # Those that it defines with `%=` in them.
        self._sections = Sections(arch)
        self.obstacle = ""
        self.calls: dict[str, set[str]] = defaultdict(set)  # Each instruction's operands.
        self.is_inline, self._seen = inline, set[str]()
        if inline:
            text = text.replace("$$", " ").replace("${:uid}", _UNIQUE).replace("${:private}", ".L")
            text = re.sub(r"\$(\d+|\{\d[^}]*\})", _OPERAND, text)
        self.words = _words(text)
        self.leaves_section = ".section" in self.words and ".previous" not in self.words
        for statement in re.split(r"[\n;]", re.sub(r"/\*.*?\*/", " ", text, flags=re.DOTALL)):
            self._read(statement)
        self.sections = {
            name: use for name, use in self._sections.uses.items() if name not in STANDARD
        }
        # `%=` counts the assembly of one object file. That does no harm in a label of its own.
        numbered = {*re.findall(r"[\w.$]*\x02[\w.$\x02]*", text)} if _UNIQUE in text else set()
        self.shows_counter = any(
            self._unique_names.isdisjoint((word, word.rstrip("bf"))) for word in numbered
        )

    @property
    def adds_entries(self) -> bool:
        """Whether it may put something into another section."""
        return not self.words.isdisjoint((".section", ".pushsection", ".data", ".bss"))

    @property
    def may_repeat(self) -> bool:
        """Whether it means the same if a function that has it is both inlined and kept. What it
        adds to another section must then be about its own place in the code."""
        harmless = self._has_local_label or not self.adds_entries
        return harmless and not (self.defines or self.shows_counter)

    def _read(self, statement: str) -> None:
        while label := _LABEL.match(statement):
            self.labels.update(self._plain(label[1]))
            self.own.update(filter(str.isdigit, [label[1]]))
            is_local = label[1].isdigit() or _UNIQUE in label[1]
            in_code = self._sections.current == CODE
            self._has_local_label |= is_local and in_code
            self.defines |= not is_local
            self.has_label |= in_code
            self._sections.fill()
            statement = statement[label.end() :]
        first, rest = [*statement.split(None, 1), "", ""][:2]
        directive = first.lower()
        is_empty = not first or first.startswith(("#", "//"))
        if not (is_empty or self._sections.follow(directive, rest)):
            self._sections.fill()
        if assignment := _ASSIGNMENT.match(statement):
            self._describe(assignment[3])
            for name in self._plain(assignment[1] or assignment[2]):
                self.values[name] = assignment[3].strip()
                self.own.update({name} - self._seen - _words(assignment[3]))
                self.defines |= not (is_temporary(name) and name in self.own)
                if directive == ".weakref":
                    self.values[name] = f"{directive} {self.values[name]}"
        elif directive == ".macro":
            self.macros.update(names := re.findall(_NAME, rest)[:1])
            self.own.update(set(names) - self._seen)
            if any("\\" in name for name in names):
                self.obstacle = "assembly makes up the name of a macro"
        elif directive in _DESCRIBING:
            self._describe(rest if directive != ".symver" else rest.partition(",")[0])
            self.defines |= directive in (".comm", ".lcomm")
            if directive == ".symver":
                self.versions.append((rest.partition(",")[0].strip(' "'), rest))
        elif directive == ".cfi_sections" or (directive == ".include" and self.is_inline):
            self.obstacle = f"assembly has {directive}"
        elif first and self.is_inline:
            self.spells_operands |= directive in _SPELLING and _OPERAND in rest
            self.calls[first] |= _words(rest)
        if self.is_inline:
            self._seen |= _words(statement)

    def _plain(self, name: str) -> list[str]:
        """The name, unless it is made up as the text is assembled."""
        self.spells_operands |= _OPERAND in name
        if _UNIQUE in name:
            self._unique_names.add(name.strip('"'))
        return [] if re.search(r"[\\\x01\x02]", name) else [name.strip('"')]

    def _describe(self, text: str) -> None:
        self.described |= _words(text)
        self.spells_operands |= _OPERAND in text
        if self.is_inline and "\\" in text:
            self.obstacle = "inline assembly makes up the names of symbols"


def fills_apart(section: str, pieces: Sequence[Piece]) -> bool:
    """Whether functions in different object files may add these pieces' entries to a section.

    That is so for a table such as Linux's `__ex_table`. Each entry has a label in the code, and so
    is about its own place, which passes may move. And all are aligned alike, so the join adds no
    padding that an assembler would not. The module's own assembly comes first in any case.
    """
    uses: list[SectionUse] = [piece.sections[section] for piece in pieces]
    inline = [(piece, use) for piece, use in zip(pieces, uses, strict=True) if piece.is_inline]
    # The join gives a section that has no flags at all those that it has elsewhere.
    implied = {usual_flags(section)} - {""}
    return (
        len({flags for use in uses for flags in use.flags or implied}) <= 1
        and not any(use.has_subsections for use in uses)
        and len({use.alignment for _, use in inline}) <= 1
        and all(piece.has_label and not use.counts_on_start for piece, use in inline)
    )
