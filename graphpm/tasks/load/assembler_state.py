"""Finds what a module's assembly assumes of its object file, and what it leaves there.

An assembler has state: the current section, the syntax, the processor, macros, the meaning of each
name, and each section's flags and size. `sharing.py` needs to know how a module's assembly depends
on that state or changes it. Only the directives listed here are understood. Any other gives the
module an object file of its own.

The assembly is read by the shape of its statements. LLVM's parser cannot read inline assembly
before code generation, and does not tell which directives it has met.
"""

import re
from collections import Counter, defaultdict

from graphpm.summary.asm_sections import CODE, Sections, section_operands, usual_flags

# These emit bytes into the current section.
_STRINGS = frozenset(".ascii .asciz .string .incbin".split())
_DATA = frozenset(
    """.byte .2byte .4byte .8byte .short .hword .half .value .word .int .long .quad .xword .dword
       .octa .float .single .double .uleb128 .sleb128 .zero .space .skip .fill .nops .inst .insn
       .reloc .tlsdesccall .ltorg .pool""".split()
)
_INERT = frozenset(".ident .print .warning .error .err .syntax".split())
# The first operand of these is a symbol. The linker would apply the first kind to all of its uses,
# and the second kind is meant for this object file's uses alone.
_DECLARATIONS = frozenset(
    """.globl .global .extern .hidden .protected .internal .type .size .variant_pcs
       .variant_cc""".split()
)
_RESERVATIONS = frozenset(
    ".weak .weakref .local .comm .lcomm .macro .purgem .ifdef .ifndef .ifnotdef".split()
)
_TAKE_LISTS = frozenset(".globl .global .extern .hidden .protected .internal .weak .local".split())
_ASSIGNMENTS = frozenset(".set .equ .equiv .lto_set_conditional".split())
# Each directive that opens a block, with the one that closes it.
_BLOCKS = {
    ".macro": ".endm",
    **dict.fromkeys(".rept .rep .irp .irpc".split(), ".endr"),
    **dict.fromkeys(
        """.if .ifdef .ifndef .ifnotdef .ifb .ifnb .ifc .ifnc .ifeq .ifne .ifeqs .ifnes .ifge .ifgt
           .ifle .iflt""".split(),
        ".endif",
    ),
    ".cfi_startproc": ".cfi_endproc",
}
_IN_BLOCKS = frozenset(
    """.else .elseif .exitm .cfi_def_cfa .cfi_def_cfa_offset .cfi_def_cfa_register .cfi_offset
       .cfi_adjust_cfa_offset .cfi_rel_offset .cfi_val_offset .cfi_register .cfi_restore
       .cfi_undefined .cfi_same_value .cfi_remember_state .cfi_restore_state .cfi_return_column
       .cfi_signal_frame .cfi_escape .cfi_personality .cfi_lsda .cfi_window_save
       .cfi_negate_ra_state .cfi_b_key_frame""".split()
)
# `prepareThinModule` in native/link/thin.cpp undoes these, and any change of section.
_RESET = frozenset(".att_syntax .intel_syntax .code16 .code16gcc .code32 .code64".split())
# These last as long as the parser. Each piece of inline assembly gets a new one, and all file-scope
# assembly shares one. On 32-bit Arm the same directives also set the object file's attributes.
_PARSER_STATE = {
    "aarch64": frozenset(".arch .arch_extension .cpu .req .unreq".split()),
    "riscv32": frozenset([".option"]),
    "riscv64": frozenset([".option"]),
}
_COMMENTS = {"x86_64": "#", "i386": "#", "riscv32": "#", "riscv64": "#", "arm": "@", "thumb": "@"}

_ABOUT_THE_OBJECT = (".note.gnu.property", ".eh_frame", ".debug_")

_OPERAND, _UNIQUE = "\x01", "\x02"
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_NAME = rf"{_STRING}|(?:\\\(\)|\\@|[\w.$\\\x01\x02])+"
_LABEL = re.compile(rf"\s*({_NAME})\s*:")
_EQUATION = re.compile(rf"\s*({_NAME})\s*==?(.*)")
_WORD = re.compile(r'"([^"]+)"|(?<![\w.%@\\])((?:[^\W\d]|\.)[\w.$]*)')
_PASTING = re.compile(r"[\w.$]\\|\\\(\)")


class AssemblyUse:
    """What all the assembly of one module does."""

    def __init__(self, arch: str) -> None:
        self.labels: set[str] = set()  # Defined here. Only global ones may meet other modules.
        self.reserved: set[str] = set()  # Given a meaning that is for this object file alone.
        self.declared: set[str] = set()
        self.operands: set[str] = set()  # The words that may refer to symbols.
        self.mnemonics: set[str] = set()  # Another module's macro would replace these.
        self.versions: set[tuple[str, str]] = set()  # The arguments of each .symver.
        self.sections: dict[str, set[str]] = defaultdict(set)  # The flags that each is given.
        self.from_start: set[str] = set()  # The sections that must not have anything before it.
        self.emits = False  # At file scope.
        self.parser_state = ""  # A directive at file scope whose effect cannot be undone.
        self.unknown = ""  # Something that is not understood.
        self._arch = arch

    def read(self, text: str, *, inline: bool) -> None:
        if inline:
            text = re.sub(r"\$(\d+|\{[^}]*\}|[$(|)])", _filled_hole, text)
        self._inline, self._open, self._has_blocks = inline, Counter[str](), False
        self._sections = Sections(self._arch)
        for statement in _statements(text, _COMMENTS.get(self._arch, "//")):
            while label := _LABEL.match(statement):
                self.labels |= self._names(label[1])
                self._emit()
                statement = statement[label.end() :]
            if equation := _EQUATION.match(statement):
                self._assign(*equation.groups())
            elif statement.strip():
                self._statement(*[*statement.split(None, 1), ""][:2])
        if not inline and (end := next((end for end, n in self._open.items() if n), "")):
            self.unknown = f"an unmatched {end}"
        for name, use in self._sections.uses.items():
            own_code = inline and name == CODE
            if use.flags or not usual_flags(name) or (use.is_filled and not own_code):
                self.sections[name] |= use.flags
            # Other modules would come between its subsections, and blocks hide what goes where.
            hidden = self._has_blocks and self.emits
            if not inline and (use.counts_on_start or use.has_subsections or hidden):
                self.from_start.add(name)

    def _statement(self, first: str, rest: str) -> None:
        directive = first.lower()
        if re.match(r"\.req\b", rest, re.IGNORECASE):
            directive = ".req"
        if directive in _STRINGS:
            self._emit()
        elif directive in (".section", ".pushsection"):
            self._section(directive, rest)
        elif directive in _PARSER_STATE.get(self._arch, ()):
            self.parser_state = self.parser_state if self._inline else directive
        elif directive not in _INERT and directive not in _RESET:
            self._refer(rest)
            if directive.startswith(".") or "\\" in directive:
                self._directive(".endm" if directive == ".endmacro" else directive, rest)
            else:
                self.mnemonics.add(first)
                self._sections.align(self._sections.instruction_alignment)
                self._emit()

    def _directive(self, directive: str, rest: str) -> None:
        first, _, others = (part.strip() for part in rest.partition(","))
        if directive in _BLOCKS:
            self._open[_BLOCKS[directive]] += 1
            self._has_blocks |= not directive.startswith(".cfi_")
        if directive in _DATA:
            self._emit()
        elif self._sections.follow(directive, rest):
            pass
        elif directive in _DECLARATIONS or directive in _RESERVATIONS:
            names = self.declared if directive in _DECLARATIONS else self.reserved
            for name in re.findall(_NAME, rest)[: None if directive in _TAKE_LISTS else 1]:
                names |= self._names(name)
        elif directive in _ASSIGNMENTS:
            self._assign(first, others)
        elif directive == ".symver":
            self.versions |= {(name, others) for name in self._names(first)}
            if re.search("@@@|, *remove", others):
                self.reserved |= self._names(first)
        elif directive in _BLOCKS.values():
            self._open[directive] -= 1
        elif directive not in _BLOCKS and directive not in _IN_BLOCKS:
            self.unknown = directive

    def _refer(self, text: str) -> None:
        self.operands.update(quoted or plain for quoted, plain in _WORD.findall(text))
        if "\\" in text and _PASTING.search(re.sub(_STRING, "", text)):
            self.unknown = "a name that it makes up"

    def _names(self, name: str) -> set[str]:
        """The name, unless it is a numbered label or is unique to each copy of the assembly."""
        if "\\" in name or _OPERAND in name:
            self.unknown = "a name that it makes up"
        return set() if name.isdigit() or _UNIQUE in name else {name.strip('"')}

    def _assign(self, name: str, value: str) -> None:
        """The assembler treats a number unlike an address, even if its symbol is global."""
        self._refer(value)
        names = self.labels if _WORD.fullmatch(value.strip()) else self.reserved
        names |= self._names(name)

    def _section(self, directive: str, rest: str) -> None:
        name, _, flags, details = section_operands(rest)
        self._names(rest)
        usual = usual_flags(name)
        unusual = usual and set(flags or "") - set(usual) - set("MSGoR")
        if unusual or "unique" in details or name.startswith(_ABOUT_THE_OBJECT):
            self.unknown = f"{directive} {rest.strip()}"
        if "G" in (flags or ""):  # The linker keeps one copy of a group, but only among objects.
            self.reserved.update(set(details[1:]) - {"comdat"})
        self._sections.follow(directive, rest)

    def _emit(self) -> None:
        self.emits |= not self._inline
        self._sections.fill()

    def flags_of(self, section: str) -> set[str]:
        """A section that is named without flags has those that go with its name."""
        return self.sections.get(section) or {usual_flags(section)}


def _filled_hole(hole: re.Match[str]) -> str:
    special = {"{:uid}": _UNIQUE, "{:private}": ".L", "{:comment}": "//"}
    return " " if hole[1] in "$(|)" else special.get(hole[1], _OPERAND)


def _statements(text: str, comment: str) -> list[str]:
    """Without comments. No separator or comment starts inside a string or a character."""
    tokens = rf"({_STRING})|'\\?.'|(?s:/\*.*?\*/)|(?m:^[ \t]*#|//|{comment}).*|(;)"

    def cleaned(token: re.Match[str]) -> str:
        return token[1] or ("\n" if token[2] else " ")

    return re.sub(tokens, cleaned, text).split("\n")
