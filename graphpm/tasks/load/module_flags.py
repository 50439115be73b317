"""Says which modules' flags allow them to be merged, when one was compiled for ThinLTO.

A module flag holds for all the code in its module, so the merge would give one file's
`-mstack-alignment` or `-mcmodel` to every other. Modules are therefore merged only if their flags
are equal. The tables here are the exceptions, and a flag that they do not list gets none.
"""

from collections.abc import Mapping

from graphpm.llvm import _native

Flags = Mapping[str, str]

_MIN = 8  # Module::Min, the behavior for which LLVM takes a missing flag to be zero.

_HARMLESS = frozenset(
    [
        # They describe the bitcode, and `writeForMerge` makes them agree.
        *("ThinLTO", "EnableSplitLTOUnit", "UnifiedLTO"),
        # They choose the form of the debug info, and change no code.
        *("Dwarf Version", "Debug Info Version", "debug-info-assignment-tracking"),
        # They are for functions that passes create. Every other function has its own attribute.
        *("uwtable", "frame-pointer"),
        # Calls to the runtime library reach the same function, by the GOT or by the PLT.
        "RtLibUseGOT",
        # It turns on the passes for calls to OpenMP's runtime, which other modules do not make.
        "openmp",
        # They note that a sanitizer's pass has run, which it does before the link.
        *("nosanitize_address", "nosanitize_hwaddress", "nosanitize_memory", "nosanitize_thread"),
        # It lists calls for the linker to sort by, and the merge joins the lists.
        "CG Profile",
    ]
)
# lld chooses the relocation model, and these then only tell the code generator whether it may take
# the output to be an executable, as for TLS. They are harmless if it is one.
_HARMLESS_IN_EXECUTABLES = frozenset(["PIC Level", "PIE Level"])
# These code generators make the same code for -fpic and for -fPIC.
_ONE_KIND_OF_PIC = frozenset(["x86_64", "i386", "aarch64", "arm", "thumb", "riscv32", "riscv64"])
# These must agree among the modules that have them, and do not bear on the others.
_OPTIONAL = frozenset(
    [
        *("wchar_size", "min_enum_size"),  # Facts about C's types, which rustc leaves out.
        *("ProfileSummary", "CSProfileSummary"),  # They rank counts, which other modules lack.
    ]
)
# The values that mean the same as no flag.
_DEFAULTS = {
    "CFI Canonical Jump Tables": "1",
    "NumRegisterParameters": "0",
    "SemanticInterposition": "0",
    "Virtual Function Elim": "0",
}


def significant(facts: _native.ObjectFacts) -> dict[str, str]:
    """The flags that may keep a module apart. Its target and data layout count as flags."""
    flags = {
        flag.name: flag.value
        for flag in facts.flags
        if flag.name not in _HARMLESS
        and flag.value != ("0" if flag.behavior == _MIN else _DEFAULTS.get(flag.name))
    }
    if "PIC Level" in flags and facts.arch in _ONE_KIND_OF_PIC:
        flags["PIC Level"] = "2"
    return flags | {"target triple": facts.target, "target datalayout": facts.data_layout}


def difference(first: Flags, second: Flags, *, executable: bool) -> str:
    """The name of a flag that keeps two modules apart, or nothing."""
    for name in sorted({name for name, _ in first.items() ^ second.items()}):
        optional = name in _OPTIONAL and not (name in first and name in second)
        if not optional and not (executable and name in _HARMLESS_IN_EXECUTABLES):
            return name
    return ""
