"""Digests of passes and pipelines, for the cache's keys. Any process gets the same ones."""

import hashlib
import io
import logging
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType

from graphpm.errors import Error
from graphpm.llvm.source import Source, StrPath
from graphpm.passes import facts
from graphpm.passes.tree import Pass, parse
from graphpm.pipeline.recipe import Recipe
from graphpm.python_passes import sources
from graphpm.python_passes.declare import PythonPass
from graphpm.serialization import pickling


def digest(*parts: object) -> str:
    """Of bytes, and of anything whose `repr` says all about it."""
    whole = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else ascii(part).encode()
        whole.update(hashlib.sha256(data).digest())
    return whole.hexdigest()


def of_llvm_part(recipe: Recipe) -> str:
    """All that decides which passes LLVM builds, and how its own behave."""
    values = [value for _, value in recipe.llvm_options]
    of_passes = (item.parameters for item in recipe.written() if not recipe.catalog.find(item))
    parts = (part for text in (*values, *of_passes) for part in re.split("[,;=]", text))
    named = (recipe.profile[1], *dict.fromkeys((*values, *parts)))
    return digest(
        (recipe.text, recipe.attached, recipe.role, recipe.edits, recipe.tuning),
        (recipe.llvm_options, recipe.profile[0], bool(recipe.libraries)),
        [(p.name, p.scope, p.required) for p in recipe.python_passes],
        *(plugin.data for plugin in recipe.native_plugins),
        *map(_content, named),
    )


def of_python_passes(recipe: Recipe) -> dict[str, str]:
    """By name, for those that have opted in. The result of a module analysis is not covered: it is
    computed anew, and goes into the keys of shards itself."""
    found: dict[str, str] = {}
    for declared in recipe.python_passes:
        try:
            if all(one.is_pure for one in recipe.catalog.runs_with(declared)):
                code = with_its_code((declared, recipe.catalog.needs(declared)))
                found[declared.name] = digest(code, *_files_in_options(declared, recipe))
        except sources.Unknowable as cause:
            logging.getLogger("graphpm").warning("'%s' is not cached, as %s", declared.name, cause)
        except Exception as problem:
            raise Error(f"'{declared.name}' cannot be cached: {problem}") from None
    return found


def of_maps(recipe: Recipe) -> dict[str, str]:
    """Likewise for the maps of program analyses, each under its `map_name`."""
    catalog, found = recipe.catalog, dict[str, str]()
    for analysis in {one for user in recipe.python_passes for one in catalog.needs(user)}:
        if analysis.scope == "program" and all(one.is_pure for one in catalog.runs_with(analysis)):
            try:
                found[map_name(analysis.name)] = with_its_code(catalog.runs_with(analysis))
            except Exception as cause:
                logging.getLogger("graphpm").warning(
                    "'%s' is not cached, as %s", analysis.name, cause
                )
    return dict(sorted(found.items()))


def map_name(analysis: str) -> str:
    return f"the map of {analysis}"


def of_data(value: object) -> str:
    """Of plain data. Unlike its pickle, this does not depend on the order within sets."""
    return _fingerprint(value, set())


def with_effects(recipe: Recipe) -> list[str]:
    """The passes and plugins that may do more than edit the IR."""

    def walk(passes: tuple[Pass, ...]) -> Iterator[Pass]:
        for item in passes:
            yield from (item, *walk(item.children))

    def harmless(item: Pass) -> bool:
        declared = recipe.catalog.find(item)
        if not declared:
            return item.name in facts.ONLY_EDIT_IR
        return recipe.catalog.may_cache(declared) and not declared.hooks

    texts = (recipe.text, *(e.text for e in recipe.attached), *(e.passes for e in recipe.edits))
    passes = (item.name for text in texts for item in walk(parse(text)) if not harmless(item))
    return [*passes, *(plugin.name for plugin in recipe.native_plugins)]


def _files_in_options(declared: PythonPass, recipe: Recipe) -> Iterator[object]:
    """The contents of each file that an option names, and of each folder that a `Path` does."""
    items = (
        *recipe.written(),
        *(Pass(one.text) for one in recipe.attached if one in recipe.offered),
    )
    for item in (item for item in items if item.name == declared.name):
        values = recipe.catalog.options(item)
        for option in declared.options:
            if option.may_name_file and (value := values[option.name]):
                yield _content(value)
                if issubclass(option.kind, Path) and os.path.isdir(value):  # noqa: PTH112
                    for path in sorted(Path(value).rglob("*")):
                        yield from (str(path), _content(path))


def _content(path: StrPath) -> bytes | None:
    """Any text may be given, which `Path.is_file` would not take."""
    return Source.read(path).data if os.path.isfile(path) else None  # noqa: PTH113


def with_its_code(value: object) -> str:
    modules: set[ModuleType] = set()
    own = _fingerprint(value, modules)
    return digest(own, *sorted(sources.reachable(modules).values()))


def _fingerprint(value: object, modules: set[ModuleType]) -> str:
    """Of code and the variables that it uses. Notes the modules that it names something in."""
    pickled = io.BytesIO()

    class Steady(pickling.pickler_class()):  # type: ignore[misc]
        """Leaves out what differs from process to process: sets' order, and classes' ids."""

        def persistent_id(self, item: object) -> str | None:
            if isinstance(item, set | frozenset):
                return digest(sorted(_fingerprint(one, modules) for one in item))
            if isinstance(item, FunctionType | type | ModuleType):
                module = item if isinstance(item, ModuleType) else sys.modules.get(item.__module__)
                if module and Path(getattr(module, "__file__", None) or "/").is_file():
                    modules.add(module)
                    return item.__qualname__ if isinstance(item, type) else None
            return None

    Steady(pickled).dump(value)
    return digest(pickled.getvalue())
