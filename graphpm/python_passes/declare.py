"""The decorators that make passes and analyses of functions. They register nothing."""

import enum
import inspect
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Generic, Literal, TypedDict, TypeVar, Unpack, cast, overload

from graphpm import ir
from graphpm.errors import Error
from graphpm.frozen import frozen
from graphpm.llvm import _native
from graphpm.passes.points import point_named
from graphpm.python_passes.parameters import Option, options_of, read_options, write_options

Value = TypeVar("Value")
Hook = TypeVar("Hook", bound=Callable[..., Any])


class _Shape(enum.Enum):
    CFG = "CFG"


CFG: Literal[_Shape.CFG] = _Shape.CFG
"""A function's blocks and the edges between them."""


@dataclass(frozen=True, eq=False, repr=False)
class Declared:
    function: Callable[..., Any]
    name: str
    scope: str
    requires: tuple["Analysis[Any] | str", ...]

    @property
    def help(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    def __repr__(self) -> str:
        kind = "pass" if isinstance(self, PythonPass) else "analysis"
        return f"<{self.scope} {kind} {self.name}>"


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Declared, Generic[Value]):
    """What an analysis decorator gives. Of its fields, only `name` is public."""

    reads_cfg: bool = False

    def __reduce_ex__(self, protocol: Any) -> Any:
        # graphpm's own are known by identity, so they travel by name.
        name, home = self.function.__name__, self.function.__module__
        own = getattr(sys.modules.get(home), name, None) is self and home.startswith("graphpm.")
        return (_built_in, (name, home)) if own else super().__reduce_ex__(protocol)

    def __call__(self, unit: ir.Function | ir.Module, /) -> Value:
        """Computes it afresh, for a module that `Module.open()` has given."""
        if not isinstance(unit, ir.Module if self.scope == "module" else ir.Function):
            raise Error(f"'{self.name}' is an analysis of a {self.scope}, and not of {unit!r}")
        opened = _native.keeper_of(unit if isinstance(unit, ir.Module) else unit.module)
        if not opened:
            raise Error(f"a pass or an analysis gets '{self.name}' through requires=")
        return cast(Value, opened.analyze(self, unit))


def _built_in(name: str, home: str = "graphpm.python_passes.analyses") -> object:
    return getattr(import_module(home), name)


class Hooks(dict[str, Callable[..., Any] | None]):
    def __reduce__(self) -> tuple[Any, ...]:
        """Hooks run in the calling process. Workers need to know only which there are."""
        return Hooks, (dict.fromkeys(self),)


@dataclass(frozen=True, eq=False, repr=False)
class PythonPass(Declared):
    """What a pass decorator gives. Of its fields, only `name` is public."""

    preserves: tuple["Analysis[Any] | str | _Shape", ...] = ()
    required: bool = False
    cache: bool = False
    at: tuple[str, ...] = ()
    triple: str = ""
    symbols: tuple[str, ...] = ()
    options: tuple[Option, ...] = ()
    takes_state: bool = False
    hooks: Hooks = field(default_factory=Hooks)
    is_policy: bool = False  # It does nothing where it stands, and the inliners ask it.

    def __call__(self, **options: object) -> "Configured":
        """This pass with options, for a pipeline."""
        text = write_options(options)
        read_options(self.options, text, self.name)
        return Configured((self,), f"{self.name}<{text}>" if text else self.name)

    def initializer(self, hook: Hook) -> Hook:
        """`hook(module)` runs before any pass. What it returns is the pass's last argument."""
        self.hooks["initializer"] = hook
        return hook

    def finalizer(self, hook: Hook) -> Hook:
        """`hook(module, records)` runs after all passes. A third parameter gets the state."""
        self.hooks["finalizer"] = hook
        return hook


@frozen
class Configured:
    """Part of a pipeline: its text, and what in that is Python's."""

    declared: tuple[Declared, ...]
    text: str


class _Common(TypedDict, total=False):
    name: str
    requires: Iterable[Analysis[Any] | str]


class _FunctionAnalysisSettings(_Common, total=False):
    reads: _Shape


class _PassSettings(_Common, total=False):
    preserves: Iterable[Analysis[Any] | str | _Shape]
    required: bool
    cache: bool
    at: str | Iterable[str]
    triple: str
    symbols: Iterable[str]


def positional_count(function: Callable[..., Any]) -> int:
    kinds = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return sum(p.kind in kinds for p in inspect.signature(function).parameters.values())


def _listed(given: Any) -> tuple[Any, ...]:
    return (given,) if isinstance(given, str | Declared | _Shape) else tuple(given)


def _declare(function: Any, scope: str, settings: dict[str, Any], known: type) -> Declared:
    if not inspect.isfunction(function):
        raise Error(f"a pass or analysis is made of a function, not of {function!r}")
    name = settings.get("name") or function.__name__.strip("_").replace("_", "-")
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise Error(f"'{name}' cannot stand in a pipeline; give a name=")
    if unknown := settings.keys() - known.__annotations__.keys():
        raise Error(f"{name}: {min(unknown)}= is none of {', '.join(known.__annotations__)}")
    requires = _listed(settings.get("requires", ()))
    for item in (*requires, *(p for p in _listed(settings.get("preserves", ())) if p is not CFG)):
        if not isinstance(item, Analysis | str):
            raise Error(f"{name}: {item!r} is not an analysis")
    spare = positional_count(function) - 1 - len(requires)
    if spare not in ((0, 1) if known is _PassSettings else (0,)):
        raise Error(
            f"{name} must take {1 + len(requires)} positional parameter(s): the {scope}, then one "
            f"for each analysis that it requires. Options go after a *"
        )
    return Declared(function, name, scope, requires)


class _PassDecorator:
    """Usable bare, or with the settings that docs/passes.md lists."""

    def __init__(self, scope: str) -> None:
        self._scope = scope

    @overload
    def __call__(self, function: Callable[..., bool | None], /) -> PythonPass: ...
    @overload
    def __call__(
        self, **settings: Unpack[_PassSettings]
    ) -> Callable[[Callable[..., bool | None]], PythonPass]: ...
    def __call__(self, function: Any = None, /, **settings: Any) -> Any:  # type: ignore[misc]
        if function is None:
            return lambda given: self(given, **settings)
        base = _declare(function, self._scope, settings, _PassSettings)
        return PythonPass(
            **vars(base),
            preserves=_listed(settings.get("preserves", ())),
            required=settings.get("required", False),
            cache=settings.get("cache", False),
            at=tuple(map(point_named, _listed(settings.get("at", ())))),
            triple=settings.get("triple", ""),
            symbols=_listed(settings.get("symbols", ())),
            options=options_of(function, base.name),
            takes_state=positional_count(function) > 1 + len(base.requires),
        )


class _AnalysisDecorator:
    """Usable bare, or with `name`, `requires` and, for a function analysis, `reads=CFG`."""

    def __init__(self, scope: str) -> None:
        self._scope = scope

    @overload
    def __call__(self, function: Callable[..., Value], /) -> Analysis[Value]: ...
    @overload
    def __call__(
        self, **settings: Unpack[_FunctionAnalysisSettings]
    ) -> Callable[[Callable[..., Value]], Analysis[Value]]: ...
    def __call__(self, function: Any = None, /, **settings: Any) -> Any:  # type: ignore[misc]
        if function is None:
            return lambda given: self(given, **settings)
        known = _FunctionAnalysisSettings if self._scope == "function" else _Common
        base = _declare(function, self._scope, settings, known)
        if settings.get("reads", CFG) is not CFG:
            raise Error(f"{base.name}: reads= takes only graphpm.CFG")
        if options_of(function, base.name):
            raise Error(f"{base.name}: an analysis is shared between passes, and has no options")
        return Analysis(**vars(base), reads_cfg="reads" in settings)


module_pass = _PassDecorator("module")
cgscc_pass = _PassDecorator("cgscc")
function_pass = _PassDecorator("function")
loop_pass = _PassDecorator("loop")
module_analysis = _AnalysisDecorator("module")
function_analysis = _AnalysisDecorator("function")
