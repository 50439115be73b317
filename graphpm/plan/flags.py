"""The bits of a symbol's flags. They are those of `SymbolFlag` in the bridge's summary.h."""

FUNCTION = 1 << 0
VARIABLE = 1 << 1  # Neither of the two: an alias or an ifunc.
DEFINED = 1 << 2
LOCAL = 1 << 3
DISCARDABLE = 1 << 4  # It may be dropped when nothing uses it.
READABLE = 1 << 5  # A constant whose initializer passes may fold.
BLOCK_ADDRESS = 1 << 6  # It takes the address of a block, or has such a block.
LIBRARY_NAME = 1 << 7  # Passes may add calls to a function of this name.
COROUTINE = 1 << 8  # And not yet split.
NAMES_COMDAT = 1 << 9
