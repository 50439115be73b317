"""LLVM's own command-line options, such as `-inline-threshold=500`."""

import difflib
from collections.abc import Iterable

from graphpm.errors import Error
from graphpm.llvm import _native

# These act through parts of `opt` that graphpm does not have, or end the process.
_NOT_LLVMS_TO_SET = tuple(
    """print- debug-pass pass-remarks opt-bisect opt-disable stats time- help version load lto-
       disable-auto-upgrade-debug-info verify-each thinlto- code-model filetype march
       large-data-threshold relocation-model""".split()
)


def parse_llvm_options(words: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Each `-name` or `-name=value` as a pair. A C++ plugin's count once it is loaded."""
    options = []
    for word in words:
        name, _, value = word.lstrip("-").partition("=")
        known = _native.option_names()
        if not word.startswith("-") or name not in known:
            usable = [other for other in known if not other.startswith(_NOT_LLVMS_TO_SET)]
            nearest = difflib.get_close_matches(name, usable, n=1, cutoff=0.8)
            hint = (
                f"; did you mean -{nearest[0]}?" if nearest else "; a link's arguments go after --"
            )
            raise Error(f"neither graphpm nor LLVM has an option {word}{hint}")
        if name.startswith(_NOT_LLVMS_TO_SET):
            raise Error(f"LLVM's option -{name} would have no effect in graphpm")
        options.append((name, value))
    return tuple(options)
