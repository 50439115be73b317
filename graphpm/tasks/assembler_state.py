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

# These emit bytes into the current section.
_STRINGS = frozenset(".ascii .asciz .string .incbin".split())
_DATA = frozenset(
    """.byte .2byte .4byte .8byte .short .hword .half .value .word .int .long .quad .xword .dword
       .octa .float .single .double .uleb128 .sleb128 .zero .space .skip .fill .nops .inst .insn
       .reloc .tlsdesccall .ltorg .pool""".split()
)
_INERT = frozenset(".ident .print .warning .error .err .syntax".split())
_ALIGNMENTS = frozenset(".align .balign .balignw .balignl .p2align .p2alignw .p2alignl".split())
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
# `resetAssemblerAround` in native/link/thin.cpp undoes these, and any change of section.
_RESET = frozenset(".att_syntax .intel_syntax .code16 .code16gcc .code32 .code64".split())
# These last as long as the parser. Each piece of inline assembly gets a new one, and all file-scope
# assembly shares one. On 32-bit Arm the same directives also set the object file's attributes.
_PARSER_STATE = {
    "aarch64": frozenset(".arch .arch_extension .cpu .req .unreq".split()),
    "riscv32": frozenset([".option"]),
    "riscv64": frozenset([".option"]),
}
_COMMENTS = {"x86_64": "#", "i386": "#", "riscv32": "#", "riscv64": "#", "arm": "@", "thumb": "@"}

# The compiler may use these sections, and those named after them, with these flags.
_USUAL_FLAGS = {
    **{".text": "ax", ".rodata": "a", ".data": "aw", ".bss": "aw", ".tdata": "Taw", ".tbss": "Taw"},
    **{".init_array": "aw", ".fini_array": "aw", ".preinit_array": "aw"},
}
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
        self._arch, self._is_x86 = arch, arch in ("x86_64", "i386")

    def read(self, text: str, *, inline: bool) -> None:
        if inline:
            text = re.sub(r"\$(\d+|\{[^}]*\}|[$(|)])", _filled_hole, text)
        self._inline, self._open, self._has_blocks = inline, Counter[str](), False
        self._stack = [(".text", ".text")]  # The current section, and the previous one.
        self._alignments = {".text": 1 if self._is_x86 else 4}  # At the start of each section.
        self._filled: set[str] = set()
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
        if not inline and self._has_blocks and self.emits:  # Nothing says what goes where.
            self.from_start |= self._alignments.keys()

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
                self._align(1 if self._is_x86 else 4)
                self._emit()

    def _directive(self, directive: str, rest: str) -> None:
        first, _, others = (part.strip() for part in rest.partition(","))
        if directive in _BLOCKS:
            self._open[_BLOCKS[directive]] += 1
            self._has_blocks |= not directive.startswith(".cfi_")
        if directive in _DATA:
            self._emit()
        elif directive in _ALIGNMENTS:
            self._align(self._bytes_of(directive, first))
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
        elif directive in (".text", ".data", ".bss", ".rodata"):
            self._switch(directive, subsection=bool(first))
        elif directive == ".subsection":
            self._switch(self._stack[-1][0], subsection=True)
        elif directive == ".previous":
            self._switch(self._stack[-1][1])
        elif directive == ".popsection":
            self._stack = self._stack[:-1] or self._stack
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
        name, *arguments = (part.strip().strip('"') for part in rest.split(","))
        subsection = bool(arguments) and arguments[0].isdigit()
        flags, *details = arguments[subsection:] or [""]
        self._names(rest)
        name = section_key(name)
        usual = _usual_flags(name)
        unusual = usual and set(flags) - set(usual) - set("MSGoR")
        if unusual or "unique" in details or name.startswith(_ABOUT_THE_OBJECT):
            self.unknown = f"{directive} {rest.strip()}"
        if arguments[subsection:]:
            details = [re.sub("^[@%]", "", one) for one in details]
            letters = "".join(sorted({*flags, *usual}))
            implied = ("progbits", "nobits", "init_array", "fini_array") if usual else ("progbits",)
            self.sections[name].add(" ".join([letters, *(d for d in details if d not in implied)]))
            if "G" in flags:  # The linker keeps one copy of a group, but only among objects.
                self.reserved.update(set(details[1:]) - {"comdat"})
        elif not usual:
            self.sections.setdefault(name, set())
        if directive == ".pushsection":
            self._stack.append(self._stack[-1])
        self._switch(name, subsection=subsection)

    def _switch(self, section: str, *, subsection: bool = False) -> None:
        self._stack[-1] = section, self._stack[-1][0]
        self._alignments.setdefault(section, 1)
        if subsection and not self._inline:  # Other modules would come between its subsections.
            self.from_start.add(section)

    def _bytes_of(self, directive: str, operand: str) -> int | None:
        if not re.fullmatch(r"[1-9]\d{0,3}|0", operand):
            return None
        in_bytes = directive.startswith(".balign") or (directive == ".align" and self._is_x86)
        return int(operand) if in_bytes else 1 << int(operand)

    def _align(self, size: int | None) -> None:
        """An object file's section starts at the largest alignment that is asked for anywhere in
        it. So what comes before such a directive may count on it too."""
        section = self._stack[-1][0]
        if self._inline or (size is not None and size <= self._alignments[section]):
            return
        if size is None or section in self._filled:
            self.from_start.add(section)
        else:
            self._alignments[section] = size

    def _emit(self) -> None:
        section = self._stack[-1][0]
        if not self._inline:
            self.emits = True
            self._filled.add(section)
        if not self._inline or section != ".text":
            self.sections.setdefault(section, set())

    def flags_of(self, section: str) -> set[str]:
        """A section that is named without flags has those that go with its name."""
        return self.sections.get(section) or {_usual_flags(section)}


def _usual_flags(section: str) -> str:
    return _USUAL_FLAGS.get(re.sub(r"(?<=\w)\..*", "", section), "")


def section_key(name: str) -> str:
    """The same for all spellings of a constructor's priority."""
    return re.sub(r"^(\.(?:init|fini)_array\.)0+(?=\d)", r"\1", name)


def _filled_hole(hole: re.Match[str]) -> str:
    special = {"{:uid}": _UNIQUE, "{:private}": ".L", "{:comment}": "//"}
    return " " if hole[1] in "$(|)" else special.get(hole[1], _OPERAND)


def _statements(text: str, comment: str) -> list[str]:
    """Without comments. No separator or comment starts inside a string or a character."""
    tokens = rf"({_STRING})|'\\?.'|(?s:/\*.*?\*/)|(?m:^[ \t]*#|//|{comment}).*|(;)"

    def cleaned(token: re.Match[str]) -> str:
        return token[1] or ("\n" if token[2] else " ")

    return re.sub(tokens, cleaned, text).split("\n")
