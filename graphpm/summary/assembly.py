"""Finds which symbols must share an object file because of assembly.

An object file is assembled as one text, so a piece of assembly can lean on any other. Mostly it
does not. Merely to name a symbol ties nothing, as the join binds each name to its definition in
whichever shard. A tie is needed in three cases:

- a directive such as `.globl f`, `.size f, 8` or `alias = f` works only beside f's definition;
- a macro, a `.L` label or an assigned number never reaches the symbol table, so whatever uses it
  must be beside whatever defines it;
- the entries of a section may depend on their order or their places, as `fills_apart` says.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from graphpm.summary.asm_piece import Piece, fills_apart, is_temporary
from graphpm.summary.asm_sections import section_key
from graphpm.summary.flags import (
    DEFINED,
    IMPORT_ONLY,
    LOCAL,
    RUNTIME_NAME,
    UNKNOWN_TO_OWN_ASM,
    VARIABLE,
)

MODULE = -1
"""Stands for the module's assembly, among the symbols of a tie."""


@dataclass(frozen=True)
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

    @property
    def adding_entries(self) -> set[int]:
        """The functions whose assembly may put something into another section."""
        return {f for piece, own in self._pieces[:-1] if piece.adds_entries for f in own}

    @cached_property
    def unrepeatable(self) -> frozenset[int]:
        """The functions whose assembly must be in the program once."""
        return frozenset(f for piece, own in self._pieces[:-1] if not piece.may_repeat for f in own)

    def _private(self, piece: Piece) -> Iterator[str]:
        """The names that it defines, and that the join could not bind."""
        yield from piece.macros
        yield from filter(is_temporary, piece.labels)
        for name, value in piece.values.items():
            is_alias = self._defines(value) or (value in self.labels and value not in piece.values)
            if is_temporary(name) or not is_alias:
                yield name
        yield from (name for name, rest in piece.versions if re.search("@@@|, *remove", rest))

    @cached_property
    def _private_name_holders(self) -> dict[str, list[int]]:
        """For each name that never reaches the symbol table, the symbols whose assembly defines
        it."""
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
        private = {
            self._index[name]: name for name in self._private_name_holders if name in self._index
        }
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
            if later or not fills_apart(name, [piece for piece, _ in own]):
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
        ties += (
            [user, *self._private_name_holders[n]]
            for user, names in self.users.items()
            for n in names
        )
        for number, (piece, holders) in enumerate(self._pieces):
            needed = (piece.words - piece.own) & self._private_name_holders.keys()
            if holders == [MODULE] or len(holders) == 1:
                needed -= {
                    *piece.labels,
                    *filter(str.isdigit, needed if holders == [MODULE] else ()),
                }
            others = [other for name in needed for other in self._needed(name, holders)]
            described = piece.described | {*filter(is_temporary, piece.words)}
            described |= {word for macro in needed for word in piece.calls.get(macro, ())}
            others += (self._index[name] for name in described if self._defines(name))
            others += (f for name in piece.described - piece.own for f in labelled.get(name, ()))
            others += self.operands.get(number, ()) if piece.spells_operands else ()
            if {*others} - {*holders}:
                ties.append([*holders, *others])
        return [tie for tie in ties if tie]

    def _needed(self, name: str, holders: list[int]) -> list[int]:
        """A numbered label is taken to be that of the function's own assembly, if it has one."""
        definers = self._private_name_holders[name]
        return [] if name.isdigit() and {*holders} <= {*definers} else definers
