"""The Python passes and analyses that one pipeline knows, and how they depend on each other."""

import graphlib
import pickle
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any

from graphpm.errors import Error
from graphpm.passes import facts, registry, usage
from graphpm.passes.points import LINK_TIME
from graphpm.passes.tree import Pass
from graphpm.python_passes.declare import CFG, REPORT, Analysis, Declared, PythonPass
from graphpm.python_passes.llvm_analyses import built_in
from graphpm.python_passes.parameters import read_options
from graphpm.serialization import pickling

AnyAnalysis = Analysis[Any]


class Catalog:
    """Immutable. It has every analysis that its members name, and no cycle among them."""

    def __init__(self, members: Iterable[Declared] = ()) -> None:
        self.members = tuple(dict.fromkeys(members))
        self.passes: dict[str, PythonPass] = {}
        self.analyses: dict[str, AnyAnalysis] = {}
        self.requires: dict[Declared, tuple[AnyAnalysis, ...]] = {}
        self.preserves: dict[PythonPass, frozenset[AnyAnalysis]] = {}
        pending = [member for member in self.members if self._enter(member)]
        for member in pending:
            self.requires[member] = named = self._resolve(member, member.requires)
            if isinstance(member, PythonPass):
                kept = self._resolve(member, [p for p in member.preserves if p is not CFG])
                self.preserves[member] = frozenset(kept)
                named += kept
            pending += (analysis for analysis in named if self._enter(analysis))
        try:
            graphlib.TopologicalSorter(self.requires).prepare()
        except graphlib.CycleError as cycle:
            names = " -> ".join(analysis.name for analysis in reversed(cycle.args[1]))
            raise Error(f"these analyses require each other in a cycle: {names}") from None
        for analysis in self.analyses.values():
            self._add_commands(analysis)

    def _enter(self, member: Declared) -> bool:
        """Returns whether it is new."""
        is_pass = isinstance(member, PythonPass)
        table: dict[str, Any] = self.passes if is_pass else self.analyses
        kind = "pass" if is_pass else "analysis"
        if member.name in (
            registry.passes() | registry.ADAPTORS if is_pass else registry.analyses()
        ):
            raise Error(f"LLVM has its own {kind} '{member.name}'; give yours another name=")
        if not is_pass and member.name in facts.PROGRAM_ANALYSES.values():
            raise Error(f"graphpm has its own analysis '{member.name}'; give yours another name=")
        if table.get(member.name, member) is not member:
            raise Error(f"there is more than one Python {kind} called '{member.name}'")
        new = member.name not in table
        table[member.name] = member
        return new

    def _resolve(self, user: Declared, named: Iterable[Any]) -> tuple[AnyAnalysis, ...]:
        """A name may be that of an analysis defined further down the user's file."""

        def find(name: str) -> AnyAnalysis:
            nearby = (*self.analyses.values(), *user.function.__globals__.values(), *built_in())
            for item in nearby:
                if isinstance(item, Analysis) and name.replace("_", "-") in (
                    item.name,
                    built_in().get(item),
                ):
                    return item
            raise Error(f"'{user.name}' names an analysis '{name}', and there is none")

        return tuple(find(item) if isinstance(item, str) else item for item in named)

    def offers(self) -> Iterator[tuple[str, str, str]]:
        """Where the members attach themselves: each point, text and triple."""
        required = {one for p in self.members if isinstance(p, PythonPass) for one in self.needs(p)}
        for one in self.members:
            if isinstance(one, PythonPass):
                yield from ((point, one.name, one.triple) for point in one.at)
            elif one.scope == "program":
                is_idle = getattr(one, "hooks", ()) and one not in required
                points = getattr(one, "at", ()) or LINK_TIME[: bool(is_idle)]
                yield from ((point, f"require<{one.name}>", "") for point in points)

    def _add_commands(self, analysis: AnyAnalysis) -> None:
        for verb, requires in (("require", (analysis,)), ("invalidate", ())):
            scope = "function" if analysis.scope == "function" else "module"
            command = PythonPass(_nothing, f"{verb}<{analysis.name}>", scope, requires)
            self.passes[command.name], self.requires[command] = command, requires

    @cached_property
    def module_claimants(self) -> frozenset[str]:
        """The passes that claim to preserve a module or program analysis."""
        claims = self.preserves.items()
        return frozenset(p.name for p, kept in claims if any(a.scope != "function" for a in kept))

    def find(self, item: Pass) -> PythonPass | None:
        return self.passes.get(item.text) or self.passes.get(item.name)

    def options(self, item: Pass) -> dict[str, Any]:
        declared = self.passes.get(item.name)
        return read_options(declared.options, item.parameters, item.name) if declared else {}

    def needs(self, user: Declared) -> list[AnyAnalysis]:
        """All that it requires, directly or not, each after what that requires in turn."""
        found = [more for one in self.requires[user] for more in (*self.needs(one), one)]
        return list(dict.fromkeys(found))

    def runs_with(self, user: Declared) -> list[Declared]:
        """Itself, and the analyses that are computed where it runs. The result of a module or
        program analysis is sent there instead."""
        local = (one for one in self.requires[user] if one.scope == "function")
        return [user, *(more for one in local for more in self.runs_with(one))]

    def may_cache(self, user: Declared) -> bool:
        """Whether it and all of its analyses have promised to depend on their arguments alone.
        No reducer has."""
        return all(one.is_pure and one.scope != "program" for one in (user, *self.needs(user)))

    def fits_region(self, declared: PythonPass) -> bool:
        """Whether it needs no merged module, for itself, for a hook or for an analysis."""
        is_command = declared.function is _nothing
        return (
            (is_command or declared.scope in ("function", "loop"))
            and not declared.is_policy
            and declared.hooks.keys() <= {REPORT}
            and all(one.scope != "module" for one in self.needs(declared))
        )

    def is_reported(self, analysis: AnyAnalysis) -> bool:
        """Whether some finalizer may want the result of this program analysis."""
        users = (one for one in self.passes.values() if REPORT in one.hooks)
        return bool(getattr(analysis, "hooks", ())) or any(
            analysis in self.requires[p] for p in users
        )

    def survives(self, analysis: AnyAnalysis, item: Pass) -> bool:
        """Whether the result outlives a change by that pass. LLVM's passes say at run time
        whether they kept the CFG, so for them this is what they were seen to do."""
        declared = self.find(item)
        if item.name == "invalidate":
            kept = item.parameters not in (analysis.name, "all")
        elif item.name in facts.CHANGE_NOTHING:
            kept = True
        elif declared:
            kept = analysis in self.preserves[declared]
            kept |= analysis.reads_cfg and CFG in declared.preserves
        else:
            kept = analysis.reads_cfg and usage.keeps_cfg(item.name)
        return kept and all(self.survives(needed, item) for needed in self.requires[analysis])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Catalog) and self.members == other.members

    def __hash__(self) -> int:
        return hash(self.members)

    def __reduce__(self) -> tuple[Any, ...]:
        return revive, (self._packed,)

    @cached_property
    def _packed(self) -> bytes:
        """By value where need be, so that a script's or a notebook's passes reach the workers."""
        everything = (*self.members, *self.analyses.values())
        try:
            return pickling.dumps(everything)
        except Exception as problem:
            culprits = (member.name for member in everything if not _travels(member))
            raise Error(
                f"'{next(culprits)}' cannot be sent to a worker process ({problem}). Use "
                f"graphpm.emit and a finalizer to get results out, or the 'threads' scheduler"
            ) from None


def _nothing(*_: object) -> None:
    """What `require<...>` and `invalidate<...>` do themselves."""


def _travels(member: Declared) -> bool:
    try:
        pickling.dumps(member)
    except Exception:
        return False
    return True


@lru_cache(maxsize=16)
def revive(packed: bytes) -> Catalog:
    return Catalog(pickle.loads(packed))
