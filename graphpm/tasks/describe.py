"""Reads a module's outline and symbols out of the bridge, as plain data for plans."""

from dataclasses import replace
from typing import TYPE_CHECKING

from graphpm.llvm import _native
from graphpm.summary.assembly import Assembly
from graphpm.summary.module import Outline
from graphpm.summary.symbols import Symbols

if TYPE_CHECKING:
    from graphpm.summary.program import SideTables


def symbols_of(module: _native.IRModule) -> Symbols:
    return symbols_from(module.summarize())


def symbols_from(s: _native.SymbolTable, side: "SideTables | None" = None) -> Symbols:
    """If `s` describes merged skeletons, `side` has what their stubs cannot show."""
    names, flags, refs, ties = s.names, s.flags, s.refs, s.ties  # Each reading makes a copy.
    sizes, digests = (side.sizes(), side.digests()) if side else (s.sizes, s.digests)
    counts = side.entry_counts() if side else s.entry_counts
    if side:
        flags = side.flags(flags)
        ties |= {"debug-fragment": fragments} if (fragments := side.fragments()) else {}
    texts = s.module_asm, s.asm_texts, s.inline_asm, s.asm_operands
    asm = Assembly(names, flags, refs, *texts, s.sections, s.arch)
    described = s.units, s.function_statics
    return Symbols(names, flags, sizes, digests, refs, ties, asm, s.calls, counts, *described)


def outline_for(triple: str) -> Outline:
    """With only the target filled in."""
    target = _native.parse_triple(triple or _native.host_triple())
    return Outline(triple, target.normalized, target.arch, target.format)


def outline_of(own: _native.Outline) -> Outline:
    return replace(
        outline_for(own.triple),
        functions=own.functions,
        position_independent=own.position_independent,
        debug_info=own.debug_info,
        plain_dwarf=own.plain_dwarf,
        attributes=tuple(own.function_attributes),
        features=(
            *own.intrinsics,
            *own.function_attributes,
            *own.module_flags,
            *own.named_metadata,
        ),
    )
