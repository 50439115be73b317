"""LLVM's IR, as passes see it. The classes are the bridge's, and `ir.pyi` documents them."""

from graphpm.llvm._native import ir as _classes
from graphpm.llvm.location import DebugRecord, Frame, Location, Symbol

globals().update({name: item for name, item in vars(_classes).items() if name[0] != "_"})
__all__ = ["DebugRecord", "Frame", "Location", "Symbol"]
__all__ += [name for name in vars(_classes) if name[0] != "_"]
