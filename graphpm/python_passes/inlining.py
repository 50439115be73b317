"""An inlining policy: a Python function that decides for LLVM's own inliners.

It is declared as a module pass that does nothing, so it is named, loaded, given options and cached
as any pass is. Wherever it stands in a pipeline, all the inliners there ask it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, overload

from graphpm import ir
from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.passes.points import LINK_TIME
from graphpm.python_passes.declare import PythonPass, module_pass

_Policy = Callable[..., bool | None]


@dataclass(frozen=True)
class CallSite:
    """A call that LLVM could inline, or could leave."""

    call: ir.Instruction
    cost: int
    """LLVM's, after what the arguments let it fold. An instruction counts about 5."""
    threshold: int
    advised: bool
    """Whether LLVM would inline it."""

    @property
    def caller(self) -> ir.Function:
        return self.call.function

    @property
    def callee(self) -> ir.Function:
        assert self.call.callee
        return self.call.callee

    @property
    def caller_size(self) -> int:
        """In instructions, with what has been inlined so far."""
        return _native.instruction_count(self.caller)

    @property
    def callee_size(self) -> int:
        return _native.instruction_count(self.callee)

    @property
    def loop_depth(self) -> int:
        """0 outside of any loop. It takes time in the size of the caller."""
        return _native.loop_depth(self.call)


@overload
def inlining_policy(function: _Policy, /) -> PythonPass: ...
@overload
def inlining_policy(*, name: str = "", cache: bool = False) -> Callable[[_Policy], PythonPass]: ...
def inlining_policy(function: Any = None, /, **settings: Any) -> Any:
    """The function gets a `CallSite`, and returns whether to inline, or None to let LLVM say."""
    if unknown := settings.keys() - {"name", "cache"}:
        raise Error(f"an inlining policy takes name= and cache=, and not {min(unknown)}=")
    if function is None:
        return lambda given: inlining_policy(given, **settings)
    declare = module_pass(required=True, at=("pipeline-start", LINK_TIME[0]), **settings)
    return replace(declare(function), is_policy=True)
