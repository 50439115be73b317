"""Follows a text of assembly from section to section, and notes how it uses each.

Two texts that add to one section mean the same in two object files as in one only if neither
depends on what the other has put there. This finds the dependences: flags that are spelt once and
then left out, subsections, and an alignment that is measured from the section's start.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field

CODE = ".text"
"""The section in which a text starts. For inline assembly, that stands for its function's."""

STANDARD = (CODE, ".data", ".bss", ".rodata")

# An assembler gives these flags to these sections, and to those named after them.
_USUAL_FLAGS = {
    **{".text": "ax", ".rodata": "a", ".data": "aw", ".bss": "aw", ".tdata": "Taw", ".tbss": "Taw"},
    **{".init_array": "aw", ".fini_array": "aw", ".preinit_array": "aw"},
}
_ALIGNMENTS = frozenset(".align .balign .balignw .balignl .p2align .p2alignw .p2alignl".split())


@dataclass
class SectionUse:
    """What one text does with one section."""

    flags: set[str] = field(default_factory=set)  # Each spelling, with the type, size and group.
    alignment: int = 1  # In bytes, of the first thing that it puts there.
    is_filled: bool = False
    counts_on_start: bool = False  # It asks for more alignment later on, or for an unknown one.
    has_subsections: bool = False


class Sections:
    """Give it each statement of a text in turn. `uses` then has the result."""

    def __init__(self, arch: str) -> None:
        self._is_x86 = arch in ("x86_64", "i386")
        self.instruction_alignment = 1 if self._is_x86 else 4
        self.uses: dict[str, SectionUse] = defaultdict(SectionUse)
        self.uses[CODE].alignment = self.instruction_alignment
        self._stack = [(CODE, CODE)]  # The current section, and the previous one.

    @property
    def current(self) -> str:
        return self._stack[-1][0]

    def follow(self, directive: str, operands: str) -> bool:
        """Returns False, and does nothing, unless the directive changes the section or aligns."""
        first = operands.partition(",")[0].strip()
        if directive in (".section", ".pushsection"):
            if directive == ".pushsection":
                self._stack.append(self._stack[-1])
            name, subsection, flags, details = section_operands(operands)
            self._switch(name, subsection=subsection)
            if flags is not None:
                self.uses[name].flags.add(_spelling(name, flags, details))
        elif directive in STANDARD:
            self._switch(directive, subsection=bool(first))
        elif directive == ".subsection":
            self._switch(self.current, subsection=True)
        elif directive == ".previous":
            self._switch(self._stack[-1][1])
        elif directive == ".popsection":
            self._stack = self._stack[:-1] or self._stack
        elif directive in _ALIGNMENTS:
            self.align(self._bytes_of(directive, first))
        else:
            return False
        return True

    def fill(self) -> None:
        """Call this for a label, an instruction or data."""
        self.uses[self.current].is_filled = True

    def align(self, size: int | None) -> None:
        """An object file's section starts at the largest alignment that is asked for anywhere in
        it. So what comes before such a directive may count on it too."""
        use = self.uses[self.current]
        if size is None or (size > use.alignment and use.is_filled):
            use.counts_on_start = True
        else:
            use.alignment = max(use.alignment, size)

    def _switch(self, section: str, *, subsection: bool = False) -> None:
        self._stack[-1] = section, self.current
        self.uses[section].has_subsections |= subsection

    def _bytes_of(self, directive: str, operand: str) -> int | None:
        if not re.fullmatch(r"[1-9]\d{0,3}|0", operand):
            return None
        in_bytes = directive.startswith(".balign") or (directive == ".align" and self._is_x86)
        return int(operand) if in_bytes else 1 << int(operand)


def section_operands(operands: str) -> tuple[str, bool, str | None, list[str]]:
    """Splits the operands of `.section`: the name, whether there is a subsection, the flags if they
    are given, and the rest, such as the type and the group."""
    name, *others = (part.strip().strip('"') for part in operands.split(","))
    subsection = bool(others) and others[0][:1].isdigit()
    flags = next(iter(others[subsection:]), None)
    details = [re.sub("^[@%]", "", one) for one in others[subsection + 1 :]]
    return section_key(name), subsection, flags, details


def usual_flags(section: str) -> str:
    """The flags that go with a section's name."""
    return _USUAL_FLAGS.get(re.sub(r"(?<=\w)\..*", "", section), "")


def section_key(name: str) -> str:
    """The same for all spellings of a constructor's priority."""
    return re.sub(r"^(\.(?:init|fini)_array\.)0+(?=\d)", r"\1", name)


def _spelling(section: str, flags: str, details: list[str]) -> str:
    """The same for all the ways of asking for one kind of section."""
    usual = usual_flags(section)
    implied = ("progbits", "nobits", "init_array", "fini_array") if usual else ("progbits",)
    return " ".join(["".join(sorted({*flags, *usual})), *(d for d in details if d not in implied)])
