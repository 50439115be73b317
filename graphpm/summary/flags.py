"""The bits of a symbol's flags. They are those of `SymbolFlag` in the bridge's summary.h."""

FUNCTION = 1 << 0
VARIABLE = 1 << 1  # Neither of the two: an alias or an ifunc.
DEFINED = 1 << 2
LOCAL = 1 << 3
DISCARDABLE = 1 << 4  # It may be dropped when nothing uses it.
READABLE = 1 << 5  # A constant whose initializer passes may fold.
BLOCK_ADDRESS = 1 << 6  # It takes the address of a block, or has such a block.
LIBRARY_NAME = 1 << 7  # Passes may add calls to that name, and it is not just declared for that.
COROUTINE = 1 << 8  # And not yet split.
NAMES_COMDAT = 1 << 9
IMPORT_ONLY = 1 << 11  # available_externally: no object file is to have it.
PRIVATE = 1 << 24
RUNTIME_NAME = 1 << 26  # The code generator may add calls to that name.

# Of a program that is known by its summaries: `ProgramFlag` in regions/skeleton.h explains each.
WAS_STATIC = 1 << 10
INLINABLE = 1 << 12
ALWAYS_INLINE = 1 << 13
CALLED_ONCE = 1 << 14
ONLY_LOADED = 1 << 15
PLAIN_ALIAS = 1 << 16
THROWS, READS, WRITES = 1 << 17, 1 << 18, 1 << 19
NEVER_THROWS, NEVER_READS, NEVER_WRITES = 1 << 20, 1 << 21, 1 << 22
UNKNOWN_TO_OWN_ASM = 1 << 27
