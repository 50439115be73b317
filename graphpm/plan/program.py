"""The whole program as its inputs' summaries tell it, and what follows from them alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from graphpm.frozen import frozen
from graphpm.plan import flags as bits
from graphpm.plan.module import Outline
from graphpm.plan.reach import reached
from graphpm.plan.summary import key_of
from graphpm.plan.symbols import Symbols

ID_MARK = ".graphpm.id."  # With 16 digits after it. The join takes both out of every name.

_EFFECTS = {bits.THROWS: bits.NEVER_THROWS, bits.READS: bits.NEVER_READS}
_EFFECTS[bits.WRITES] = bits.NEVER_WRITES


@frozen
class InputSummary:
    id: int  # No edit changes it.
    digest: str = ""  # Of its bitcode, if there is a cache.
    size: int = 0  # In bytes.
    has_macros: bool = False


@frozen
class Program:
    """The lists run in parallel with those of `symbols`, which has no dead ones."""

    outline: Outline
    symbols: Symbols
    inputs: Sequence[InputSummary]
    origins: Sequence[int]  # The input with its definition, or -1.
    input_names: Sequence[str]  # What it is called there, if it was local.
    names: Sequence[str]  # What it is called in the regions: see `region_names`.
    decided: Sequence[int]  # These two are for the bridge: see its regions/program.h.
    attributes: Sequence[Sequence[int]]
    headers: tuple[bytes, bytes] = (b"", b"")  # For any other region, and for the remainder.


def region_names(
    symbols: Symbols, origins: Sequence[int], input_names: Sequence[str], ids: Sequence[int]
) -> list[str]:
    """A name for each symbol that no edit elsewhere changes, and that no pass will make up.

    The merge tells statics of one name apart by a counter, as clang does strings. Here they are
    known by their input, and data by its contents too. A static that has a library's name loses it,
    so that passes do not take it for the library's while it is external.
    """
    names, counts = list(symbols.names), Counter[tuple[object, ...]]()
    kept = {*symbols.assembly.named, *symbols.having(bits.NAMES_COMDAT)}
    for symbol in symbols.having(bits.WAS_STATIC | bits.LOCAL):
        name, own = names[symbol], input_names[symbol]
        if symbol in kept or not ("." in name or symbols.flags[symbol] & bits.LIBRARY_NAME):
            continue
        stem = re.sub(r"(\.\d+)+$", "", own) if own[-1].isdigit() else own
        identity = ids[origins[symbol]], stem, symbols.digests[symbol]
        counts[identity] += 1
        # An assembler never puts a name that starts with .L in an object's symbol table.
        stem = f"local{stem.lstrip(chr(1))}" if stem.startswith((".L", "\x01")) else stem
        names[symbol] = f"{stem}{ID_MARK}{key_of(f'{identity}{counts[identity]}'):016x}"
    return names


def resolved(symbols: Symbols) -> tuple[Symbols, dict[int, int]]:
    """As regions see the symbols, with the target of each alias that is left out.

    A local alias is replaced by its target, as `globalopt` would. What is there only to be imported
    does not count as defined. A variable that is only loaded from is a constant.
    """
    flags, refs, calls = list(symbols.flags), list(symbols.refs), list(symbols.calls)
    kept = {*symbols.assembly.named, *symbols.having(bits.NAMES_COMDAT)}
    kept.update(s for n, name in enumerate(symbols.names) if name[:5] == "llvm." for s in refs[n])
    targets = {s: refs[s][0] for s in symbols.having(bits.PLAIN_ALIAS) if s not in kept}
    for symbol in (*targets, *symbols.having(bits.IMPORT_ONLY)):
        flags[symbol] &= ~bits.DEFINED
    for symbol in symbols.having(bits.ONLY_LOADED):
        flags[symbol] |= bits.READABLE
    for user, named in enumerate(refs if targets else ()):
        if aliases := targets.keys() & named:
            refs[user] = [targets.get(symbol, symbol) for symbol in named]
            through = (targets[alias] for alias in sorted(aliases))
            calls[user] = [*calls[user], *(f for f in through if flags[f] & bits.FUNCTION)]
    takers = symbols.having(bits.BLOCK_ADDRESS)
    blocks = [[s, *(f for f in refs[s] if flags[f] & bits.BLOCK_ADDRESS)] for s in takers]
    ties = symbols.ties | {"block-address": blocks}
    return replace(symbols, flags=flags, refs=refs, calls=calls, ties=ties), targets


def findings(symbols: Symbols) -> list[int]:
    """For each symbol, what holds of it that its input could not know: that a variable is never
    written to, or that a function never throws, writes or reads, whatever it calls."""
    flags = symbols.flags
    callers = defaultdict(list)
    for user, named in enumerate(symbols.refs):
        for symbol in named if not flags[user] & bits.VARIABLE else ():
            if not flags[symbol] & bits.VARIABLE:
                callers[symbol].append(user)
    found = [own & bits.ONLY_LOADED for own in flags]
    for effect, ruled_out in _EFFECTS.items():
        functions = set(symbols.having(0, without=bits.VARIABLE | ruled_out))
        # An alias that is kept has no note of its own effects.
        starts = (f for f in functions if flags[f] & (effect | bits.PLAIN_ALIAS))
        having = reached(starts, lambda f, open_=functions: open_.intersection(callers.get(f, ())))  # type: ignore[misc]
        for function in functions - having:
            found[function] |= ruled_out
    # The bridge is told that a function reads nothing only together with that it writes nothing.
    for function, own in enumerate(found):
        if own & bits.NEVER_READS:
            found[function] |= flags[function] & bits.NEVER_WRITES
    return found
