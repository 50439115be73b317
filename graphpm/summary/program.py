"""The whole program as its inputs' summaries tell it, and what follows from them alone."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from graphpm.frozen import frozen
from graphpm.summary import flags as bits
from graphpm.summary.module import Outline
from graphpm.summary.reach import reached
from graphpm.summary.symbols import Symbols


@frozen
class InputSummary:
    id: int  # No edit changes it.
    digest: str = ""  # Of its bitcode, if there is a cache.
    size: int = 0  # In bytes.
    has_macros: bool = False
    excerpt: str = ""  # The digest of that, if there is a cache.


@frozen
class Program:
    """The lists run in parallel with those of `symbols`, which has no dead ones."""

    outline: Outline
    symbols: Symbols
    inputs: Sequence[InputSummary]
    origins: Sequence[int]  # The input with its definition, or -1.
    input_names: Sequence[str]  # What it is called there, if it was local.
    names: Sequence[str]  # What it is called in the regions.


def keeping_names(symbols: Symbols) -> list[int]:
    """The statics that no region may rename. For the others, see regions/program.h."""
    return [*symbols.assembly.named, *symbols.having(bits.NAMES_COMDAT)]


def resolved(symbols: Symbols) -> tuple[Symbols, dict[int, int]]:
    """As regions see the symbols, with the target of each alias that is left out.

    A local alias is replaced by its target, as `globalopt` would. What is there only to be imported
    does not count as defined. A variable that is only loaded from is a constant, unless assembly
    names it.
    """
    flags, refs, calls = list(symbols.flags), list(symbols.refs), list(symbols.calls)
    kept = set(keeping_names(symbols))
    lists = symbols.having(bits.VARIABLE | bits.DEFINED, without=bits.LOCAL)
    kept.update(s for n in lists if symbols.names[n].startswith("llvm.") for s in refs[n])
    targets = {s: refs[s][0] for s in symbols.having(bits.PLAIN_ALIAS) if s not in kept}
    for symbol in (*targets, *symbols.having(bits.IMPORT_ONLY)):
        flags[symbol] &= ~bits.DEFINED
    for symbol in symbols.having(bits.ONLY_LOADED):
        flags[symbol] ^= bits.ONLY_LOADED if symbol in symbols.assembly.named else bits.READABLE
    for user, named in enumerate(refs if targets else ()):
        if aliases := targets.keys() & named:
            refs[user] = [targets.get(symbol, symbol) for symbol in named]
            through = (targets[alias] for alias in sorted(aliases))
            calls[user] = [*calls[user], *(f for f in through if flags[f] & bits.FUNCTION)]
    takers = symbols.having(bits.BLOCK_ADDRESS)
    blocks = [[s, *(f for f in refs[s] if flags[f] & bits.BLOCK_ADDRESS)] for s in takers]
    direct = [[targets.get(s, s) for s in tie] for tie in symbols.ties.get("alias", ())]
    ties = symbols.ties | {"block-address": blocks, "alias": direct}
    return replace(symbols, flags=flags, refs=refs, calls=calls, ties=ties), targets


def findings(symbols: Symbols) -> dict[int, int]:
    """By symbol, what holds of it that its input could not know: that a variable is never
    written to, or that a function never throws, writes or reads, whatever it calls."""
    flags, callers = symbols.flags, defaultdict(list)
    for user in symbols.having(0, without=bits.VARIABLE):
        aliases = (s for s in symbols.refs[user] if not flags[s] & (bits.VARIABLE | bits.FUNCTION))
        for callee in (*symbols.calls[user], *aliases):
            callers[callee].append(user)
    found = dict.fromkeys(symbols.having(bits.ONLY_LOADED), bits.ONLY_LOADED)

    def without(effect: int, ruled_out: int) -> set[int]:
        open_ = set(symbols.having(0, without=bits.VARIABLE | ruled_out))
        starts = (function for function in open_ if flags[function] & effect)
        return open_ - reached(starts, lambda callee: open_.intersection(callers.get(callee, ())))

    for function in without(bits.THROWS, bits.NEVER_THROWS):
        found[function] = bits.NEVER_THROWS
    for function in without(bits.WRITES, bits.NEVER_WRITES):
        found[function] = found.get(function, 0) | bits.NEVER_WRITES
    for function in without(bits.READS, bits.NEVER_READS):  # What writes counts as reading.
        found[function] = found.get(function, 0) | bits.NEVER_WRITES | bits.NEVER_READS
    return found
