"""What a pass is called on."""

from graphpm.llvm import _native


def unit_of(scope: str, visit: _native.Visit) -> object:
    """The first argument of a pass of that scope."""
    if scope == "loop":
        from graphpm.python_passes.analyses import as_loop  # Most runs do not wait for this.

        return as_loop(visit.loop)
    if scope == "function":
        return visit.functions[0]
    return visit.functions if scope == "cgscc" else visit.module
