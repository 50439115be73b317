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
    """What an inlining policy is asked about: a call that LLVM could inline, or could leave."""

    call: ir.Instruction
    """The call instruction, which the policy may only read."""
    cost: int
    """LLVM's estimate of the cost of inlining it, after what the arguments let it fold. An
    instruction counts about 5."""
    threshold: int
    """The cost below which LLVM would inline it."""
    advised: bool
    """Whether LLVM would inline it."""
    id: str
    """A name for the call that is the same in each run, and that no other call of the module has.
    `"main:grow#1"` is the second call to `grow` in `main`. If that is inlined, its copy of
    `"grow:hash#0"` is `"main:grow#1:hash#0"`.

    That holds whatever is decided elsewhere. A call that was indirect has `*` for its callee. A
    call that another pass has copied, by unrolling for one, gets its function's next number for
    that callee. Such a number can change with earlier decisions, with the pipeline and with
    `grain`.
    """

    @property
    def caller(self) -> ir.Function:
        """The function that makes the call."""
        return self.call.function

    @property
    def callee(self) -> ir.Function:
        """The function that would be inlined."""
        assert self.call.callee
        return self.call.callee

    @property
    def caller_size(self) -> int:
        """The caller's number of instructions, with all that has been inlined into it so far."""
        return _native.instruction_count(self.caller)

    @property
    def callee_size(self) -> int:
        """The callee's number of instructions."""
        return _native.instruction_count(self.callee)

    @property
    def loop_depth(self) -> int:
        """The number of loops around the call. Finding it takes time in proportion to the caller's
        size."""
        return _native.loop_depth(self.call)


@overload
def inlining_policy(function: _Policy, /) -> PythonPass: ...
@overload
def inlining_policy(*, name: str = "", cache: bool = False) -> Callable[[_Policy], PythonPass]: ...
def inlining_policy(function: Any = None, /, **settings: Any) -> Any:
    """A decorator that makes a function decide for LLVM's own inliners.

    The function gets a `CallSite`, and returns `True` to inline the call, `False` to leave it, or
    `None` to let LLVM decide. Put the result anywhere in a pipeline, and every inliner of that
    pipeline asks it. The settings are `name` and `cache`, which mean what they do for a pass.
    """
    if unknown := settings.keys() - {"name", "cache"}:
        raise Error(f"an inlining policy takes name= and cache=, and not {min(unknown)}=")
    if function is None:
        return lambda given: inlining_policy(given, **settings)
    declare = module_pass(required=True, at=("pipeline-start", LINK_TIME[0]), **settings)
    return replace(declare(function), is_policy=True)
