"""A Python pass's options: its keyword-only parameters, to and from `name<limit=3;no-verbose>`."""

import inspect
import re
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from graphpm.errors import Error

_TYPES = (bool, int, float, str, Path)
_TRUTH = {"true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True)
class Option:
    name: str  # As in Python.
    kind: type
    choices: tuple[object, ...]
    required: bool
    default: object

    @property
    def spelling(self) -> str:
        return self.name.replace("_", "-")

    @property
    def may_name_file(self) -> bool:
        return issubclass(self.kind, str | Path) and not self.choices

    def __str__(self) -> str:
        form = "|".join(map(str, self.choices)) or self.kind.__name__
        return f"{self.spelling}={form}" + ("" if self.required else f" (default {self.default})")

    def read(self, text: str) -> object:
        value = _TRUTH[text.lower()] if self.kind is bool else self.kind(unquote(text))
        if self.choices and value not in self.choices:
            raise ValueError
        return value


def options_of(function: Callable[..., Any], owner: str) -> tuple[Option, ...]:
    options = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is not parameter.KEYWORD_ONLY:
            continue
        required = parameter.default is parameter.empty
        kind = parameter.annotation
        if kind is parameter.empty:
            kind = str if required or parameter.default is None else type(parameter.default)
        elif isinstance(kind, str):  # Only this one: the others may name what is never imported.
            holder = types.SimpleNamespace(__annotations__={name: kind})
            kind = typing.get_type_hints(holder, function.__globals__)[name]
        if typing.get_origin(kind) in (types.UnionType, typing.Union):
            kind = next(part for part in typing.get_args(kind) if part is not types.NoneType)
        choices = typing.get_args(kind) if typing.get_origin(kind) is typing.Literal else ()
        kind = type(choices[0]) if choices else kind
        if not isinstance(kind, type) or not issubclass(kind, _TYPES):
            raise Error(
                f"{owner}: option '{name}' must be a bool, int, float, str, Path or Literal"
            )
        options.append(
            Option(name, kind, choices, required, None if required else parameter.default)
        )
    return tuple(options)


def read_options(options: tuple[Option, ...], text: str, owner: str) -> dict[str, Any]:
    known = {option.spelling: option for option in options}
    values = {}
    for entry in filter(None, text.split(";")):
        key, equals, value = (part.strip() for part in entry.partition("="))
        key = key.replace("_", "-")
        if not equals:
            negated = key not in known and key.removeprefix("no-") in known
            key, value = (key.removeprefix("no-"), "false") if negated else (key, "true")
        if key not in known:
            valid = f"its options are {', '.join(known)}" if known else "it takes none"
            raise Error(f"pass '{owner}' has no option '{key}'; {valid}")
        try:
            if not equals and known[key].kind is not bool:
                raise ValueError
            values[known[key].name] = known[key].read(value)
        except (ValueError, KeyError):
            raise Error(f"pass '{owner}': '{entry}' is not of the form {known[key]}") from None
    for option in options:
        if option.required and option.name not in values:
            raise Error(f"pass '{owner}' needs an option: {owner}<{option}>")
        values.setdefault(option.name, option.default)
    return values


def write_options(values: Mapping[str, object]) -> str:
    """The characters that a pipeline's syntax uses are percent-encoded."""

    def escaped(value: object) -> str:
        return re.sub(r"[%,;()<>\s]", lambda mark: quote(mark[0], safe=""), str(value))

    return ";".join(
        f"{name.replace('_', '-')}={escaped(value)}"
        for name, value in values.items()
        if value is not None
    )
