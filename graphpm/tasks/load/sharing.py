"""Decides which of a link's modules may share an object file.

A module that was compiled for ThinLTO was promised an object file of its own: its own module flags,
its own names in assembly, and an assembler in its initial state. It is merged with others only
where that is known to make no difference. Otherwise the link has several *groups*, each of which is
merged and optimized as a program of its own. The full LTO modules are all in the first group.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from graphpm.llvm import _native
from graphpm.llvm.source import Source
from graphpm.serialization.envelope import Envelope
from graphpm.summary.asm_sections import section_key
from graphpm.tasks.load import module_flags
from graphpm.tasks.load.assembler_state import AssemblyUse
from graphpm.tasks.load.module_flags import Flags


class Needs(NamedTuple):
    """What a module needs of its object file. It is plain data, as the cache keeps it."""

    flags: Flags
    sections: Mapping[str, Sequence[str]]  # The ways in which each is used.
    labels: Sequence[str]  # This and the rest are as in `AssemblyUse`.
    reserved: Sequence[str]
    declared: Sequence[str]
    operands: Sequence[str]
    mnemonics: Sequence[str]
    versions: Sequence[Sequence[str]]
    emits: bool
    parser_state: str
    unknown: str
    library_static: str  # One that would take other modules' calls to the library.
    aliases: Sequence[str]  # The global ones that it defines, if their address matters.
    placed: Sequence[str]  # Its global variables that have a named section.

    @property
    def has_names(self) -> bool:
        return bool(self.labels or self.reserved or self.operands or self.section_labels)

    @property
    def section_labels(self) -> set[str]:
        """To an assembler, a section's name is also a label at its start."""
        return {name for name in self.sections if not name.startswith(".")}


class Apart(Exception):
    """The modules cannot all share an object file. Its arguments are the groups that can, as lists
    of the modules' numbers, and the first reason."""


def needs_of(facts: _native.ObjectFacts) -> Needs:
    use = AssemblyUse(facts.arch)
    use.read(facts.module_asm, inline=False)
    for text in sorted(facts.inline_asm):
        use.read(text, inline=True)
    # An object file has a section's assembly first, and its lists of constructors in one piece. So
    # the modules' entries keep their order only if they all get there in the same way.
    sections = {name: sorted(use.flags_of(name)) for name in {*use.sections, *use.from_start}}
    for name in use.from_start:
        sections[name].append("from its start")
    for name, kinds in facts.sections.items():
        sections.setdefault(section_key(name), []).extend(f"for {kind}" for kind in sorted(kinds))
    named = use.labels, use.reserved, use.declared, use.operands, use.mnemonics
    labels, reserved, declared, operands, mnemonics = map(sorted, named)
    return Needs(
        flags=module_flags.significant(facts),
        sections=sections,
        labels=labels,
        reserved=reserved,
        declared=declared,
        operands=operands,
        mnemonics=mnemonics,
        versions=sorted(use.versions),
        emits=use.emits,
        parser_state=use.parser_state,
        unknown=use.unknown and f"assembly has {use.unknown}",
        library_static=min(facts.library_statics, default=""),
        aliases=sorted(facts.aliases),
        placed=sorted(facts.placed),
    )


def require_one_object(
    modules: Sequence[Envelope], of_thin: Sequence[Needs | None], linked_as: str
) -> None:
    """Raises `Apart` if the modules, or their skeletons, need several object files.

    `of_thin` has None for each full LTO module, and those come first. `linked_as` is as in `Merge`.
    """
    thin = [one for one in of_thin if one]
    if not (linked_as and thin and len(modules) > 1):
        return
    # Bodies are slow to read, and matter only to other assembly.
    bodies = any(one.has_names or one.emits for one in thin)
    needs = [own or _read(one, bodies) for one, own in zip(modules, of_thin, strict=True)]
    groups, reason = _grouped(modules, needs, len(modules) - len(thin), linked_as, set())
    # A group that only declares an alias takes it and its target for two objects. So a module that
    # uses one must see no more of the others than it does under lld.
    if reason and (aliases := {name for one in needs for name in one.aliases}):
        groups, _ = _grouped(modules, needs, len(modules) - len(thin), linked_as, aliases)
    if reason:
        raise Apart(groups, reason)


def _grouped(
    modules: Sequence[Envelope],
    needs: Sequence[Needs],
    full: int,
    linked_as: str,
    aliases: set[str],
) -> tuple[list[list[int]], str]:
    """Returns the groups, and the first reason for having several. The first `full` modules share
    one in any case. A module that only declares one of the `aliases` shares with no others."""
    # The merge moves a variable when it meets a use, and undoes that only for ThinLTO's variables.
    placed = {name for one in needs[:full] for name in one.placed}
    with_symbols = aliases or placed or any(one.has_names for one in needs)
    groups: list[_Group] = []
    first_reason, last_ordered = "", 0
    for number, (module, own) in enumerate(zip(modules, needs, strict=True)):
        single = _Group.of(number, own, module.bitcode if with_symbols else None)
        if not aliases.isdisjoint(single.mentioned - single.defined):
            single.exclusive = "it uses another module's alias"
        # lld lays out sections in the order of the objects, and so runs constructors in that order.
        for place in range(last_ordered if own.sections else 0, len(groups)):
            clashes = groups[place].clashes(single, executable=linked_as == "executable")
            if not place and (moved := placed & single.mentioned):
                clashes = iter([f"it would move '{min(moved)}' within its section"])
            if number < full or not (reason := next(clashes, "")):
                groups[place].add(single)
                break
            first_reason = first_reason or f"{module.name} cannot share an object file, as {reason}"
        else:
            place = len(groups)
            groups.append(single)
        last_ordered = place if own.sections else last_ordered
    return [group.members for group in groups], first_reason


def _read(module: Envelope, bodies: bool) -> Needs:
    with Source(module.name, module.bitcode).as_bitcode():
        return needs_of(_native.read_object_facts(module.bitcode, bodies))


@dataclass
class _Group:
    """Modules that share an object file, and all that they need of it."""

    members: list[int]
    flags: list[Flags]  # Each different set of them.
    sections: dict[str, set[str]]
    parser_state: str
    exclusive: str  # Why it can have no other modules at all.
    emits: bool
    versions: set[frozenset[tuple[str, ...]]] = field(default_factory=set)  # Of imported symbols.
    private: set[str] = field(default_factory=set)  # No other module may mention these.
    mentioned: set[str] = field(default_factory=set)
    outside: set[str] = field(default_factory=set)  # Assembly uses these, and expects no static.
    local: set[str] = field(default_factory=set)
    declared: set[str] = field(default_factory=set)  # Assembly describes these, and lacks them.
    defined: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, number: int, needs: Needs, bitcode: bytes | None) -> "_Group":
        """The bitcode gives the symbols, which matter only if some assembly has names."""
        sections = {name: set(ways) for name, ways in needs.sections.items()}
        static = (
            needs.library_static and f"the static '{needs.library_static}' has a library's name"
        )
        exclusive = needs.unknown or static
        group = cls([number], [needs.flags], sections, needs.parser_state, exclusive, needs.emits)
        if bitcode is None:
            return group
        info = _native.inspect_bitcode(bitcode)
        group.local, group.defined = set(info.local), set(info.defined)
        own = {*group.local, *group.defined, *needs.labels, *needs.reserved}
        group.private = set(needs.labels) - group.defined | set(needs.reserved)
        group.private |= needs.section_labels
        # Code generation may add a call to such a name in any module.
        if taken := group.private and _native.library_names(info.triple, sorted(group.private)):
            group.exclusive = f"assembly has its own '{taken[0]}'"
        group.private |= group.local.intersection(needs.operands)
        group.mentioned = own.union(info.undefined, needs.operands, needs.mnemonics)
        group.outside = set(needs.operands) - group.local
        group.declared = set(needs.declared) - own
        group.versions = {frozenset(tuple(one) for one in needs.versions if one[0] not in own)}
        return group

    def clashes(self, other: "_Group", *, executable: bool) -> Iterator[str]:
        """The reasons for which the other cannot join this one."""
        if reason := self.exclusive or other.exclusive:
            yield reason
        for flags in self.flags:
            if name := module_flags.difference(flags, other.flags[0], executable=executable):
                yield f"the modules differ in '{name}'"
        if self.parser_state and other.emits:
            yield f"assembly has {self.parser_state}"
        if len(self.versions | other.versions) > 1:
            yield "the modules ask for different versions of a symbol"
        for name in sorted(other.sections.keys() & self.sections.keys()):
            if len(self.sections[name] | other.sections[name]) > 1:
                yield f"the modules use the section {name} in different ways"
        for one, another in ((self, other), (other, self)):
            names = one.private & another.mentioned | one.outside & another.local
            if names := names | one.declared & another.defined:
                yield f"the name '{min(names)}' in assembly would change its meaning"

    def add(self, other: "_Group") -> None:
        self.members += other.members
        self.flags += (flags for flags in other.flags if flags not in self.flags)
        for name, ways in other.sections.items():
            self.sections.setdefault(name, set()).update(ways)
        self.emits |= other.emits
        self.parser_state = self.parser_state or other.parser_state
        self.exclusive = self.exclusive or other.exclusive
        self.versions |= other.versions
        self.private |= other.private
        self.mentioned |= other.mentioned
        self.outside |= other.outside
        self.local |= other.local
        self.declared |= other.declared
        self.defined |= other.defined
