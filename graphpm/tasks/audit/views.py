"""`--audit` for regions: compares each region's view of every symbol with the real merged module.

The comparison is of all that LLVM prints of a symbol, body and all, so it also catches a property
that nobody has thought of. parts/audit.h takes out the differences that are meant, where the
merged module shows them to be sound.
"""

import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.names import readable
from graphpm.observe.log import Log, TaskResult
from graphpm.serialization.envelope import Envelope
from graphpm.summary.analyses import Anticipated
from graphpm.summary.edits import Edits
from graphpm.summary.program import Ranges
from graphpm.tasks.context import TaskContext
from graphpm.tasks.job import Job
from graphpm.tasks.load import merge
from graphpm.tasks.parts.region import RegionSource

_MOST_SHOWN = 10
_LONGEST_SPELLED = 80  # Longer metadata and strings are compared by their hashes.
_COMDAT = r'\$(?:"[^"]*"|[-\w.$]+)'
# Attribute groups, metadata, types and strings have numbers that depend on the rest of the module.
_NUMBERED = rf"#\d+|!\d+|%type[.\d]*|@other[.\d]*|{_COMDAT}"
_DEFINITION = re.compile(rf"^(?:attributes )?({_NUMBERED}) = (?:type )?(.*)", re.MULTILINE)
_REFERENCE = re.compile(rf'{_NUMBERED}|"[^"]*"| *; preds = .*')
_SYMBOL = re.compile(
    r"^@s(\d+) = .*|^declare [^@\n]*@s(\d+)\(.*|^define [^@\n]*@s(\d+)\(.*(?:\n[^}\n].*|\n(?=\n))*",
    re.MULTILINE,
)


class PrintedModule:
    """A module's text, in which a symbol reads the same whichever module it is printed with."""

    def __init__(self, text: bytes) -> None:
        decoded = text.decode()
        self._definitions = dict(_DEFINITION.findall(decoded))
        self._symbols = {int(m[m.lastindex or 0]): m[0] for m in _SYMBOL.finditer(decoded)}
        self._spelled: dict[str, str] = {}
        self._expanded: dict[int, str] = {}

    def symbol(self, place: int) -> str:
        if place not in self._expanded:
            self._expanded[place] = self._expand(self._symbols[place])
        return self._expanded[place]

    def _expand(self, text: str) -> str:
        return _REFERENCE.sub(self._spell, text)

    def _spell(self, reference: re.Match[str]) -> str:
        name = reference[0]
        if name not in self._definitions:
            return "" if name.lstrip().startswith(";") else name
        if name not in self._spelled:
            self._spelled[name] = "itself"  # A loop's metadata, for one, starts with itself.
            text = self._expand(self._definitions[name])
            if name[0] in "!@" and len(text) > _LONGEST_SPELLED:
                text = hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
            # LLVM's linker takes any two struct types with the same fields for one.
            bare = name[0] in "%#"
            self._spelled[name] = text if bare else f"{name * (name[0] == '$')}<{text}>"
        return self._spelled[name]


@dataclass(frozen=True)
class Claims:
    """What the summaries say of the program's symbols, by which the audit finds each."""

    real_names: Sequence[str]  # In the merged module.
    names: Sequence[str]  # In the regions.
    aliases: Sequence[int]  # Those that regions replace by their targets.
    statics: dict[tuple[int, str], str]  # Each one's real name, by its input and its name there.
    ranges: Sequence[tuple[str, Ranges]]  # By the functions' real names.
    anticipated: Anticipated
    edits: Edits  # Of the inputs, by Python passes.


def audit_cut(
    context: TaskContext,
    job: Job,
    given: list[Envelope],
    resolved: merge.Resolved,
    claims: Claims,
    planned: list[RegionSource],
) -> TaskResult[None, None]:
    log, faults, compared = Log(context.module), list[str](), 0
    with log.span("audit", "merge") as span:
        inputs = [
            merge.mergeable(one).envelope if _native.is_thin_bitcode(one.bitcode) else one
            for one in given
        ]
        tagged = [
            replace(one, bitcode=_native.tag_statics(one.bitcode, n))
            for n, one in enumerate(inputs)
        ]
        module = merge.linked(job.recipe, tagged, resolved, Log(""))
        _native.renumber_statics(module, claims.statics)
        _native.take_edits(module, claims.edits)
        for name in _native.false_ranges(module, claims.ranges, claims.anticipated.liveness):
            faults.append(f"'{name}' is called with values outside its parameters' ranges")
        merged = _native.CutAudit(
            module, claims.real_names, claims.names, claims.aliases, claims.anticipated
        )
        truths = PrintedModule(merged.definitions), PrintedModule(merged.declarations)
        for number, source in enumerate(planned):
            plain = replace(source.region, copied=(), ranges=(), to_promote=())
            try:
                assembled, _ = source._replace(region=plain).assemble(job.recipe.library_options)
            except Error:  # The region's own task reports that, and the link falls back.
                continue
            text, defined, declared, found = merged.print(assembled.shard_bitcode())
            found += _differences(PrintedModule(text), truths, defined, declared, claims.real_names)
            faults += (f"'{readable(name)}' in region {number}: {how}" for name, how in found)
            compared += len(defined) + len(declared)
            assembled.close()
        module.close()
        span.details["views"] = compared
    if faults:
        shown = "".join(f"\n  {fault}" for fault in faults[:_MOST_SHOWN])
        raise Error(f"--audit: {len(faults):,} views of symbols are not the merged module's{shown}")
    said = f"{compared:,} views of symbols in {len(planned):,} regions are the merged module's"
    logging.getLogger("graphpm").warning("--audit: all %s", said)
    return log.done(None)


def _differences(
    region: PrintedModule,
    truths: tuple[PrintedModule, PrintedModule],
    defined: Sequence[int],
    declared: Sequence[int],
    names: Sequence[str],
) -> Iterator[tuple[str, str]]:
    def named(line: str) -> str:
        return re.sub(r"@s(\d+)\b", lambda found: f"@{names[int(found[1])]}", line.strip())

    for places, truth in zip((defined, declared), truths, strict=True):
        for place in places:
            ours, theirs = region.symbol(place), truth.symbol(place)
            if places is declared:  # Another region's ifunc is just as opaque as its alias.
                theirs = theirs.replace(" ifunc ", " alias ", 1)
            if ours != theirs:
                lines = zip_longest(ours.splitlines(), theirs.splitlines(), fillvalue="")
                own, real = map(named, next(pair for pair in lines if pair[0] != pair[1]))
                yield names[place], f"it has\n    {own}\n  and the merged module has\n    {real}"
