"""What is known of a symbol, as the bits of one number.

The bridge's `flags.h` is generated from the assignments here, so C++ has the same names.
"""

FUNCTION = 1 << 0
VARIABLE = 1 << 1  # A symbol with neither of the two is an alias or an ifunc.
DEFINED = 1 << 2
LOCAL = 1 << 3
PRIVATE = 1 << 4
DISCARDABLE = 1 << 5  # It may be dropped when nothing uses it.
IMPORT_ONLY = 1 << 6  # available_externally: no object file is to have it.
INTERPOSABLE = 1 << 7
READABLE = 1 << 8  # A constant whose initializer passes may fold.
NAMES_COMDAT = 1 << 9
NAMED_SECTION = 1 << 10  # By an attribute or a pragma.
BLOCK_ADDRESS = 1 << 11  # It takes the address of a block, or has such a block.
LIBRARY_NAME = 1 << 12  # Passes may add calls to that name, and it is not just declared for that.
RUNTIME_NAME = 1 << 13  # The code generator may add calls to that name.
COROUTINE = 1 << 14  # One that has not yet been split.
NAKED = 1 << 15
NO_INLINE = 1 << 16  # In a link by regions, also one whose body rules that out.
ALWAYS_INLINE = 1 << 17
IFUNC = 1 << 29

# The rest are known only in a link by regions, from the inputs' summaries.
WAS_STATIC = 1 << 18  # Local in its input, and not only after internalizing.
UNKNOWN_TO_OWN_ASM = 1 << 19  # A static whose name is no word of its own input's assembly.
CALLED_ONCE = 1 << 20  # A local function whose only use is one call.
ONLY_LOADED = 1 << 21  # A local variable that nothing writes to, or takes the address of.
PLAIN_ALIAS = 1 << 22  # A local alias that is just another name for its target.
# What a function may do itself, apart from its direct calls within the program.
THROWS = 1 << 23
READS = 1 << 24
WRITES = 1 << 25
# What its attributes rule out, whatever it calls.
NEVER_THROWS = 1 << 26
NEVER_READS = 1 << 27
NEVER_WRITES = 1 << 28
CALLS_ARGUMENT = 1 << 30  # It calls a function that it is given, perhaps in a vtable.
ONLY_CALLED = 1 << 31  # A function whose address the program does not take.
