"""Program analyses: a map over each function, and a reducer over the values of them all.

A result is kept as a pickle for each entry. A pass then unpacks only what it looks up, and the
cache can tell which entries a part's code depends on.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, TypeVar, Unpack, overload

from graphpm.errors import Error
from graphpm.llvm.location import Symbol
from graphpm.passes.points import point_named
from graphpm.python_passes import records
from graphpm.python_passes.declare import (
    Analysis,
    CommonSettings,
    Hook,
    Hooks,
    declare,
    listed,
    positional_count,
)
from graphpm.python_passes.parameters import options_of

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False, repr=False)
class ProgramAnalysis(Analysis[Mapping[Any, Any]]):
    """What `program_analysis` gives. A pass that lists it in `requires` gets its result, as a
    read-only mapping."""

    at: tuple[str, ...] = ()
    steps: dict[str, Callable[..., Any]] = field(default_factory=dict)  # Those besides the map.
    hooks: Hooks = field(default_factory=Hooks)

    def variables(self, function: Hook) -> Hook:
        """A decorator for a second map, which gets each `ir.Variable` that the program defines,
        other than string literals. Its values reach the reducer beside those of the functions."""
        self.steps["variables"] = function
        return function

    def reducer(self, function: Hook) -> Hook:
        """A decorator for the function that gets a dict of each symbol's value, and returns the
        result as a mapping. It may also take the results of the program analyses that this one
        requires. Without a reducer, the result is that dict."""
        self.steps["reducer"] = function
        return function

    def finalizer(self, hook: Hook) -> Hook:
        """A decorator for a function that gets the last result, as a dict, after all passes. It
        runs in the process that started the run."""
        self.hooks["finalizer"] = hook
        return hook

    def reduce(self, values: Mapping[Symbol, Any], required: Iterable[Any]) -> Mapping[Any, Any]:
        in_order = {symbol: values[symbol] for symbol in sorted(values)}
        if not (reducer := self.steps.get("reducer")):
            return in_order
        result = reducer(*(in_order, *required)[: positional_count(reducer)])
        if not isinstance(result, Mapping):
            raise Error(f"it returned a {type(result).__name__}, and not a mapping such as a dict")
        return result


class _Settings(CommonSettings, total=False):
    """The keywords that `program_analysis` takes."""

    cache: bool
    """Whether the map's values may be cached. That is so by default: the map must then depend on
    nothing but its arguments. The reducer runs in every link."""
    at: str | Iterable[str]
    """The extension points at which it is computed when it is loaded from a plugin, even if no pass
    requires it. One that has a finalizer is by default computed at the start of a link."""


@overload
def program_analysis(function: Callable[..., Any], /) -> ProgramAnalysis: ...
@overload
def program_analysis(
    **settings: Unpack[_Settings],
) -> Callable[[Callable[..., Any]], ProgramAnalysis]: ...
def program_analysis(function: Any = None, /, **settings: Any) -> Any:
    """A decorator that makes an analysis of the whole program out of a *map*: a function that gets
    one `ir.Function`, may only read it, and returns plain data.

    Use it bare, or with `name`, `requires`, `cache` and `at`. The map runs in parallel, and in a
    relink only on what was edited. docs/analyses.md has the rules.
    """
    if function is None:
        return partial(program_analysis, **settings)
    base = declare(function, "program", settings, _Settings)
    if options_of(function, base.name):
        raise Error(f"{base.name}: an analysis is shared between passes, and has no options")
    at = tuple(map(point_named, listed(settings.get("at", ()))))
    return ProgramAnalysis(**vars(base), cache=settings.get("cache", True), at=at)


def pack_result(result: Mapping[Any, Any]) -> bytes:
    quick = (int, bool, float, str, type(None))
    packed = (pickle.dumps(v) if type(v) in quick else records.pack(v) for v in result.values())
    return records.pack(dict(zip(result, packed, strict=True)))


@lru_cache(maxsize=8)
def entries_of(packed: bytes) -> dict[Any, bytes]:
    entries: dict[Any, bytes] = records.unpack(packed)
    return entries


def unpack_result(packed: bytes) -> dict[Any, Any]:
    return {key: records.unpack(entry) for key, entry in entries_of(packed).items()}


class ProgramResult(Mapping[Any, Any]):
    """The result of a program analysis, as a pass gets it. It notes what is looked up."""

    def __init__(self, packed: bytes, unpack: Callable[[bytes], object]) -> None:
        self._entries, self._unpack = entries_of(packed), unpack
        self._read: set[Any] | None = set()

    def __getitem__(self, key: object) -> Any:
        if self._read is not None:
            self._read.add(key)
        return self._unpack(self._entries[key])

    def __iter__(self) -> Iterator[Any]:
        self._read = None
        return iter(self._entries)

    def __len__(self) -> int:
        self._read = None
        return len(self._entries)

    def _keys_read(self) -> list[Any] | None:
        """None stands for all of them, and for keys that the cache could not store."""
        if self._read is None or not all(type(key) in (Symbol, str) for key in self._read):
            return None
        return sorted(self._read, key=repr)
