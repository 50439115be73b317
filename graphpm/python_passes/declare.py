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
from graphpm.llvm import _native
from graphpm.passes.points import point_named
from graphpm.python_passes.parameters import Option, options_of, read_options, write_options

Value = TypeVar("Value")
Hook = TypeVar("Hook", bound=Callable[..., Any])

REPORT = "report"  # The kind of hook of a finalizer that takes only records.


class _Shape(enum.Enum):
    CFG = "CFG"


CFG: Literal[_Shape.CFG] = _Shape.CFG
"""Stands for a function's control-flow graph: its blocks and the edges between them. A pass that
leaves them alone says `preserves=[CFG]`, and an analysis that rests on nothing else says
`reads=CFG`."""


@dataclass(frozen=True, eq=False, repr=False)
class Declared:
    function: Callable[..., Any]
    name: str
    """The name by which pipelines, graphs and messages know it."""
    scope: str
    requires: tuple["Analysis[Any] | str", ...]

    @property
    def is_pure(self) -> bool:
        """Whether it has opted in to caching, as graphpm's own analyses all have."""
        is_ours = isinstance(self, Analysis) and self.function.__module__.startswith("graphpm.")
        return getattr(self, "cache", False) or is_ours

    @property
    def help(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    def __repr__(self) -> str:
        kind = "pass" if isinstance(self, PythonPass) else "analysis"
        return f"<{self.scope} {kind} {self.name}>"


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Declared, Generic[Value]):
    """What an analysis decorator gives. A pass lists it in `requires` to get its result."""

    reads_cfg: bool = False
    cache: bool = False

    def __reduce_ex__(self, protocol: Any) -> Any:
        # graphpm's own are known by identity, so they travel by name.
        name, module = self.function.__name__, self.function.__module__
        own = getattr(sys.modules.get(module), name, None) is self and module.startswith("graphpm.")
        return (_built_in, (name, module)) if own else super().__reduce_ex__(protocol)

    def __call__(self, unit: ir.Function | ir.Module, /) -> Value:
        """Computes the analysis afresh, for a function or a module that `Module.open` has given.
        Inside a pass, use `requires` instead."""
        if not isinstance(unit, ir.Function if self.scope == "function" else ir.Module):
            raise Error(f"'{self.name}' is an analysis of a {self.scope}, and not of {unit!r}")
        opened = _native.keeper_of(unit if isinstance(unit, ir.Module) else unit.module)
        if not opened:
            raise Error(f"a pass or an analysis gets '{self.name}' through requires=")
        return cast(Value, opened.analyze(self, unit))


def _built_in(name: str, module: str) -> object:
    return getattr(import_module(module), name)


class Hooks(dict[str, Callable[..., Any] | None]):
    def __reduce__(self) -> tuple[Any, ...]:
        """Hooks run in the calling process. Workers need to know only which there are."""
        return Hooks, (dict.fromkeys(self),)


@dataclass(frozen=True, eq=False, repr=False)
class PythonPass(Declared):
    """What a pass decorator gives. It can stand in a pipeline, or at an extension point."""

    preserves: tuple["Analysis[Any] | str | _Shape", ...] = ()
    required: bool = False
    cache: bool = False
    at: tuple[str, ...] = ()
    triple: str = ""
    during: str = ""
    symbols: tuple[str, ...] = ()
    options: tuple[Option, ...] = ()
    takes_state: bool = False
    hooks: Hooks = field(default_factory=Hooks)
    is_policy: bool = False  # It does nothing where it stands, and the inliners ask it.

    def __call__(self, **options: object) -> "Configured":
        """This pass with values for its options, as in `unroll(limit=3)`, to put in a pipeline."""
        text = write_options(options)
        read_options(self.options, text, self.name)
        return Configured((self,), f"{self.name}<{text}>" if text else self.name)

    def initializer(self, hook: Hook) -> Hook:
        """A decorator for a function that gets each module before any pass runs on it. What that
        function returns becomes the last positional argument of the pass."""
        self.hooks["initializer"] = hook
        return hook

    def finalizer(self, hook: Hook) -> Hook:
        """A decorator for a function that runs after all passes. It gets the module, the records
        that the pass has emitted and, if it has a third parameter, what the initializer
        returned.

        If its first parameter is called `records`, it gets no module, and so a link can still go by
        regions. After the records, it may then take the results of the pass's program analyses."""
        takes_module = list(inspect.signature(hook).parameters)[:1] != ["records"]
        self.hooks["finalizer" if takes_module else REPORT] = hook
        return hook


@dataclass(frozen=True)
class Configured:
    """A part of a pipeline, such as `repeat`, `when` or a pass with options gives. It can stand
    wherever a pass can."""

    declared: tuple[Declared, ...]
    text: str


class CommonSettings(TypedDict, total=False):
    name: str
    """The name by which pipelines know it. By default it is the function's name, with dashes for
    underscores."""
    requires: Iterable[Analysis[Any] | str]
    """The analyses that it needs, or their names. It gets the result of each as a further
    positional argument."""


class _AnalysisSettings(CommonSettings, total=False):
    cache: bool
    """Whether it depends on nothing but the IR and the analyses that it requires. A pass that needs
    it is cached only if it does."""


class _FunctionAnalysisSettings(_AnalysisSettings, total=False):
    """The keywords that the decorators of analyses take."""

    reads: _Shape
    """`CFG`, if a function analysis rests only on the control-flow graph. Its result then outlives
    any pass that preserves the CFG."""


class _PassSettings(CommonSettings, total=False):
    """The keywords that the decorators of passes take, as in
    `@function_pass(preserves=[CFG])`."""

    preserves: Iterable[Analysis[Any] | str | _Shape]
    """`CFG` and the analyses whose results stay true even when the pass changes the IR. Leaving one
    out costs only time."""
    required: bool
    """Whether it runs on `optnone` functions too, and whether no bisection limit or instrumentation
    may skip it."""
    cache: bool
    """Whether its results may be cached, in which case it does not run on code that has not
    changed."""
    at: str | Iterable[str]
    """The extension points at which it attaches itself when it is loaded from a plugin. It does not
    attach itself if the pipeline names it."""
    triple: str
    """Limits `at` to some targets. It is the start of a triple, such as `"amdgcn"`, or a
    pattern."""
    during: Literal["compile", "link"]
    """Limits `at` to the pipeline that optimizes each file, or to that of the link. A few points,
    such as `peephole`, are in both."""
    symbols: Iterable[str]
    """The names of functions to which a link-time pass adds calls. The linker keeps them, and takes
    them from archives in time for the pass to see them."""


def positional_count(function: Callable[..., Any]) -> int:
    kinds = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return sum(p.kind in kinds for p in inspect.signature(function).parameters.values())


def listed(given: Any) -> tuple[Any, ...]:
    return (given,) if isinstance(given, str | Declared | _Shape) else tuple(given)


def declare(function: Any, scope: str, settings: dict[str, Any], known: type) -> Declared:
    if not inspect.isfunction(function):
        raise Error(f"a pass or analysis is made of a function, not of {function!r}")
    name = settings.get("name") or function.__name__.strip("_").replace("_", "-")
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise Error(f"'{name}' cannot stand in a pipeline; give a name=")
    if unknown := settings.keys() - known.__annotations__.keys():
        raise Error(f"{name}: {min(unknown)}= is none of {', '.join(known.__annotations__)}")
    requires = listed(settings.get("requires", ()))
    for item in (*requires, *(p for p in listed(settings.get("preserves", ())) if p is not CFG)):
        if not isinstance(item, Analysis | str):
            raise Error(f"{name}: {item!r} is not an analysis")
    spare = positional_count(function) - 1 - len(requires)
    unit = "function" if scope == "program" else scope
    if spare not in ((0, 1) if known is _PassSettings else (0,)):
        raise Error(
            f"{name} must take {1 + len(requires)} positional parameter(s): the {unit}, then one "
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
        base = declare(function, self._scope, settings, _PassSettings)
        if settings.get("during", "link") not in ("compile", "link"):
            raise Error(f"{base.name}: during= is 'compile' or 'link', not {settings['during']!r}")
        return PythonPass(
            **vars(base),
            during=settings.get("during", ""),
            preserves=listed(settings.get("preserves", ())),
            required=settings.get("required", False),
            cache=settings.get("cache", False),
            at=tuple(map(point_named, listed(settings.get("at", ())))),
            triple=settings.get("triple", ""),
            symbols=listed(settings.get("symbols", ())),
            options=options_of(function, base.name),
            takes_state=positional_count(function) > 1 + len(base.requires),
        )


class _AnalysisDecorator:
    """Usable bare, or with `name`, `requires`, `cache` and, at function scope, `reads=CFG`."""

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
        known = _FunctionAnalysisSettings if self._scope == "function" else _AnalysisSettings
        base = declare(function, self._scope, settings, known)
        if settings.get("reads", CFG) is not CFG:
            raise Error(f"{base.name}: reads= takes only graphpm.CFG")
        if options_of(function, base.name):
            raise Error(f"{base.name}: an analysis is shared between passes, and has no options")
        return Analysis(
            **vars(base), reads_cfg="reads" in settings, cache=settings.get("cache", False)
        )


module_pass = _PassDecorator("module")
"""A decorator that makes a pass of a function, which gets the whole `ir.Module`.

Use it bare, or with the settings of a pass. The function returns `True` if it has changed the IR
and `False` if not; after `None`, graphpm goes by the edits that it made. Its keyword-only
parameters are the pass's options, and the first line of its docstring is the pass's help.
docs/passes.md has the rules.
"""
cgscc_pass = _PassDecorator("cgscc")
"""A decorator like `module_pass`, for a pass that gets the list of the `ir.Function`s in one
strongly connected component of the call graph. Callees are visited before their callers."""
function_pass = _PassDecorator("function")
"""A decorator like `module_pass`, for a pass that gets one `ir.Function` at a time. It must keep to
that function, as it may run on many at once."""
loop_pass = _PassDecorator("loop")
"""A decorator like `module_pass`, for a pass that gets one `analyses.Loop` at a time, with inner
loops first. It must leave control flow alone."""
module_analysis = _AnalysisDecorator("module")
"""A decorator that makes an analysis of a function, which gets the whole `ir.Module`.

Use it bare, or with `name`, `requires` and `cache`. The function may only read the IR. Its result
must be plain data, as it is sent to other workers. docs/analyses.md has the rules.
"""
function_analysis = _AnalysisDecorator("function")
"""A decorator that makes an analysis of a function, which gets one `ir.Function` and may only read
it.

Use it bare, or with `name`, `requires`, `reads` and `cache`. The result is kept until a pass
changes that function without preserving the analysis.
"""
