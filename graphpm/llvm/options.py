"""LLVM's own command-line options, such as `-inline-threshold=500`, and those of `opt` itself."""

import difflib
from collections.abc import Iterable

from graphpm.errors import Error
from graphpm.llvm import _native

# The `opt` program's, which libLLVM does not have. The bridge does what they ask (opt_options.h).
# A name that ends in = takes a value.
_READING = """data-layout= disable-debug-info-type-map discard-value-names strip-debug
    strip-named-metadata thinlto-split-lto-unit"""
_WRITING = "module-hash module-summary thinlto-bc"
_PIPELINE = """aa-pipeline= cs-profilegen-file= cspgo-kind= debug-info-for-profiling
    disable-builtin= disable-loop-unrolling disable-simplify-libcalls disable-verify enable-builtin=
    enable-loopfusion memory-profile-file= pgo-cold-func-opt= pgo-kind= profile-file=
    profile-remapping-file= pseudo-probe-for-profiling unified-lto"""
_CHECKS = "debugify-each enable-debugify verify-debuginfo-preserve verify-each-debuginfo-preserve"

READING, WRITING, PIPELINE, CHECKS = (
    {word.removesuffix("="): word.endswith("=") for word in words.split()}
    for words in (_READING, _WRITING, _PIPELINE, _CHECKS)
)
OF_OPT = READING | WRITING | PIPELINE | CHECKS

# These act through parts of `opt` that graphpm does not have, or end the process.
_NOT_LLVMS_TO_SET = tuple(
    """print-before print-after print-changed print-module-scope print-loop-func-scope
       print-pass-numbers print-at-pass-number print-on-crash print-options print-all-options
       print-pipeline-passes debug-pass pass-remarks opt-bisect opt-disable stats time- help version
       load lto- disable-auto-upgrade-debug-info verify-each thinlto- filetype march
       relocation-model polly""".split()
)


def is_in_libllvm(name: str) -> bool:
    """Whether it is there, and has its usual effect. A C++ plugin's count once it is loaded."""
    return name in _native.known_options() and not name.startswith(_NOT_LLVMS_TO_SET)


def needs_value(name: str) -> bool:
    return OF_OPT[name] if name in OF_OPT else _native.known_options().get(name, False)


def parse_llvm_options(words: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Each `-name` or `-name=value` as a pair."""
    options: list[tuple[str, str]] = []
    for word in words:
        name, _, value = word.lstrip("-").partition("=")
        if not word.startswith("-") or (name not in OF_OPT and name not in _native.known_options()):
            raise Error(f"neither graphpm nor LLVM has an option {word}; {_hint(name)}")
        if name not in OF_OPT and not is_in_libllvm(name):
            raise Error(f"LLVM's option -{name} would have no effect in graphpm")
        if OF_OPT.get(name) is not False:
            options.append((name, value))
        elif _is_on(name, value):  # The bridge looks only at whether such a flag is there.
            options.append((name, ""))
        else:
            options = [option for option in options if option[0] != name]
    return tuple(options)


def refuse_for_link(options: Iterable[tuple[str, str]]) -> None:
    for name, _ in options:
        if name in READING or name in WRITING:
            raise Error(f"-{name} is an option of opt, and would have no effect in a link")


def _is_on(name: str, value: str) -> bool:
    if value.lower() not in ("", "1", "true", "0", "false"):
        raise Error(f"-{name} is true or false, and not {value!r}")
    return value.lower() not in ("0", "false")


def _hint(name: str) -> str:
    usable = [one for one in _native.known_options() if not one.startswith(_NOT_LLVMS_TO_SET)]
    nearest = difflib.get_close_matches(name, [*usable, *OF_OPT], n=1, cutoff=0.8)
    return f"did you mean -{nearest[0]}?" if nearest else "a link's arguments go after --"
