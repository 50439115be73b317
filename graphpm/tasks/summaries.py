"""Reads a module's symbols out of the bridge, as the plain data that plans are made from."""

from graphpm.llvm import _native
from graphpm.plan.assembly import Assembly
from graphpm.plan.symbols import Symbols


def symbols_of(module: _native.IRModule) -> Symbols:
    s = module.summarize()
    names, flags, refs = s.names, s.flags, s.refs  # Each reading makes a copy.
    asm = Assembly(names, flags, refs, s.module_asm, s.asm_texts, s.inline_asm, s.asm_operands)
    return Symbols(
        names, flags, s.sizes, s.digests, refs, s.ties, asm, s.calls, s.entry_counts, s.units
    )
