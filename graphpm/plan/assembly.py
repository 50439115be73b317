"""Finds which symbols must share an object file because of assembly.

An object file is assembled as one text, so a piece of assembly can lean on any other. Mostly it
does not. Merely to name a symbol ties nothing, as the join binds each name to its definition in
whichever shard. A tie is needed in three cases:

- a directive such as `.globl f`, `.size f, 8` or `alias = f` works only beside f's definition;
- a macro, a `.L` label or an assigned number never reaches the symbol table, so whatever uses it
  must be beside whatever defines it;
- the entries of a section may depend on their order or their places, as `_fills_apart` says.

Inline assembly has holes for its operands, so LLVM's parser cannot read it before code generation.
It is read here by the shape of its statements, which errs on the side of a tie. Module assembly is
read in the same way, after LLVM's parser has expanded it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from functools import cached_property

from graphpm.frozen import frozen
from graphpm.plan.asm_sections import CODE, STANDARD, Sections, SectionUse, section_key, usual_flags
from graphpm.plan.flags import (
    DEFINED,
    IMPORT_ONLY,
    LOCAL,
    RUNTIME_NAME,
    UNKNOWN_TO_OWN_ASM,
    VARIABLE,
)

MODULE = -1
"""Stands for the module's assembly, among the symbols of a tie."""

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


def _is_temporary(name: str) -> bool:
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
    def may_repeat(self) -> bool:
        """Whether it means the same if a function that has it is both inlined and kept. What it
        adds to another section must then be about its own place in the code."""
        adds_entries = not self.words.isdisjoint((".section", ".pushsection", ".data", ".bss"))
        harmless = self._has_local_label or not adds_entries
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
        if (
            first
            and not first.startswith(("#", "//"))
            and not self._sections.follow(directive, rest)
        ):
            self._sections.fill()
        if assignment := _ASSIGNMENT.match(statement):
            self._describe(assignment[3])
            for name in self._plain(assignment[1] or assignment[2]):
                self.values[name] = assignment[3].strip()
                self.own.update({name} - self._seen - _words(assignment[3]))
                self.defines |= not (_is_temporary(name) and name in self.own)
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


def _fills_apart(section: str, pieces: Sequence[Piece]) -> bool:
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


@frozen
class Assembly:
    """All of a module's. Symbols are known by their places in `Symbols`."""

    names: Sequence[str]
    flags: Sequence[int]
    refs: Sequence[Sequence[int]]
    of_module: str = ""
    texts: Sequence[str] = ()
    of_functions: Mapping[int, Sequence[int]] = field(default_factory=dict)
    operands: Mapping[int, Sequence[int]] = field(default_factory=dict)
    sections: Mapping[str, Sequence[int]] = field(default_factory=dict)  # The definitions in each.
    arch: str = ""

    def __bool__(self) -> bool:
        return bool(self.of_module or self.texts)

    @cached_property
    def _pieces(self) -> list[tuple[Piece, list[int]]]:
        """Each with the functions that have it. The module's is the last."""
        holders: list[list[int]] = [[] for _ in self.texts]
        for function, numbers in self.of_functions.items():
            for number in numbers:
                holders[number].append(function)
        inline = (Piece(text, self.arch, inline=True) for text in self.texts)
        of_module = Piece(self.of_module, self.arch, inline=False)
        return [*zip(inline, holders, strict=True), (of_module, [MODULE])]

    @cached_property
    def _index(self) -> dict[str, int]:
        """Private symbols are spelt with .L, and no flag says which those are."""
        spelt = {name.lstrip("\x01"): symbol for symbol, name in enumerate(self.names) if self}
        return {f".L{name}": symbol for name, symbol in spelt.items()} | spelt

    def _defines(self, name: str) -> bool:
        own = self.flags[self._index[name]] if name in self._index else 0
        return own & (DEFINED | IMPORT_ONLY) == DEFINED

    @cached_property
    def _mentioned(self) -> set[int]:
        """The symbols whose names are words of the assembly. Any word counts."""
        words = {word for piece, _ in self._pieces for word in piece.words} if self else set()
        return {self._index[word] for word in words & self._index.keys()}

    @cached_property
    def named(self) -> frozenset[int]:
        """The symbols that must keep their names."""
        if not self:
            return frozenset()
        spelt = (n for n, (piece, _) in enumerate(self._pieces) if piece.spells_operands)
        operands = (symbol for n in spelt for symbol in self.operands.get(n, ()))
        meant = (s for s in self._mentioned if not self.flags[s] & UNKNOWN_TO_OWN_ASM)
        return frozenset({*operands, *meant})

    @property
    def namesakes(self) -> list[int]:
        """The statics whose names only other files' assembly has, and so for something else."""
        return sorted(self._mentioned - self.named)

    @cached_property
    def labels(self) -> set[str]:
        """The names that it defines."""
        return {name for piece, _ in self._pieces for name in (*piece.labels, *piece.values)}

    def _is_outside(self, name: str) -> bool:
        is_name = re.fullmatch(r"[A-Za-z_][\w.$]*", name)
        return bool(is_name) and not self._defines(name) and name not in self.labels

    def _renames(self, piece: Piece) -> Iterator[str]:
        """The directives that redirect a name to a symbol of another file."""
        yield from (f".symver {rest}" for name, rest in piece.versions if self._is_outside(name))
        for name, value in piece.values.items():
            *weakly, target = value.split() or [""]
            if weakly in ([], [".weakref"]) and self._is_outside(target):
                yield f"{''.join(weakly) or '.set'} {name}, {target}"

    @cached_property
    def preamble(self) -> str:
        """What every shard needs. Code generation may add a call to `memcpy` in any of them."""
        return "".join(f"{line}\n" for line in dict.fromkeys(self._renames(self._pieces[-1][0])))

    @cached_property
    def obstacle(self) -> str:
        """Why the module must be one object file, if it must."""
        if any(piece.versions and any(self._renames(piece)) for piece, _ in self._pieces[:-1]):
            return "inline assembly gives a version to a symbol of another file"
        # The split keeps such a static, so it would take calls that are meant for the library.
        statics = (s for s in self.named if self.flags[s] & RUNTIME_NAME and self.flags[s] & LOCAL)
        if name := min((self.names[s] for s in statics), default=""):
            return (
                f"assembly may name the static '{name}', and the code generator may call that name"
            )
        return next((piece.obstacle for piece, _ in self._pieces if piece.obstacle), "")

    @cached_property
    def leaving_sections(self) -> frozenset[int]:
        """The functions whose assembly may come back to their section by its name."""
        return frozenset(f for piece, own in self._pieces if piece.leaves_section for f in own)

    @cached_property
    def unrepeatable(self) -> frozenset[int]:
        """The functions whose assembly must be in the program once."""
        return frozenset(f for piece, own in self._pieces[:-1] if not piece.may_repeat for f in own)

    def _private(self, piece: Piece) -> Iterator[str]:
        """The names that it defines, and that the join could not bind."""
        yield from piece.macros
        yield from filter(_is_temporary, piece.labels)
        for name, value in piece.values.items():
            is_alias = self._defines(value) or (value in self.labels and value not in piece.values)
            if _is_temporary(name) or not is_alias:
                yield name
        yield from (name for name, rest in piece.versions if re.search("@@@|, *remove", rest))

    @cached_property
    def _definers(self) -> dict[str, list[int]]:
        """Of the private names."""
        definers: dict[str, list[int]] = defaultdict(list)
        for piece, holders in self._pieces:
            for name in self._private(piece):
                definers[name] += holders
        for line in self.preamble.splitlines():
            if not line.startswith(".symver"):
                definers.pop(line.split()[1].rstrip(","), None)
        return definers

    @cached_property
    def users(self) -> dict[int, list[str]]:
        """The symbols that refer to private names in IR, with those names."""
        private = {self._index[name]: name for name in self._definers if name in self._index}
        found = ([private[s] for s in named if s in private] for named in self.refs if private)
        return {user: names for user, names in enumerate(found) if names}

    @cached_property
    def section_ties(self) -> list[list[int]]:
        """For each section whose entries must come from one object file, all that add to it."""
        users: dict[str, list[tuple[Piece, list[int]]]] = defaultdict(list)
        for piece, holders in self._pieces:
            for name in piece.sections:
                users[name].append((piece, holders))
        variables: dict[str, list[int]] = defaultdict(list)
        for name, members in self.sections.items() if users else ():
            variables[section_key(name)] += (s for s in members if self.flags[s] & VARIABLE)
        ties = []
        for name, own in users.items():
            # The code generator writes variables and constructors after all the assembly.
            later = variables[name] + [MODULE] * name.startswith((".init_array", ".fini_array"))
            if later or not _fills_apart(name, [piece for piece, _ in own]):
                ties.append([*(holder for _, holders in own for holder in holders), *later])
        return ties

    @cached_property
    def ties(self) -> list[list[int]]:
        labelled: dict[str, list[int]] = defaultdict(list)
        for piece, holders in self._pieces:
            for name in (*piece.labels, *piece.values):
                labelled[name] += holders if name not in piece.own else ()
        # A name that two pieces define must clash, or be seen by .ifndef, as it is in one file.
        ties = [holders for holders in labelled.values() if len(holders) > 1]
        ties += self.section_ties
        ties.append([f for piece, holders in self._pieces if piece.shows_counter for f in holders])
        ties += ([user, *self._definers[n]] for user, names in self.users.items() for n in names)
        for number, (piece, holders) in enumerate(self._pieces):
            needed = (piece.words - piece.own) & self._definers.keys()
            if holders == [MODULE] or len(holders) == 1:
                needed -= {
                    *piece.labels,
                    *filter(str.isdigit, needed if holders == [MODULE] else ()),
                }
            others = [other for name in needed for other in self._needed(name, holders)]
            described = piece.described | {*filter(_is_temporary, piece.words)}
            described |= {word for macro in needed for word in piece.calls.get(macro, ())}
            others += (self._index[name] for name in described if self._defines(name))
            others += (f for name in piece.described - piece.own for f in labelled.get(name, ()))
            others += self.operands.get(number, ()) if piece.spells_operands else ()
            if {*others} - {*holders}:
                ties.append([*holders, *others])
        return [tie for tie in ties if tie]

    def _needed(self, name: str, holders: list[int]) -> list[int]:
        """A numbered label is taken to be that of the function's own assembly, if it has one."""
        definers = self._definers[name]
        return [] if name.isdigit() and {*holders} <= {*definers} else definers
