"""Digests of passes and pipelines, for the cache's keys. Any process gets the same ones."""

import hashlib
import io
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType

from graphpm.errors import Error
from graphpm.llvm.source import Source
from graphpm.passes import facts
from graphpm.passes.tree import Pass, parse
from graphpm.pipeline.recipe import Recipe
from graphpm.python_passes import sources


def digest(*parts: object) -> str:
    """Of bytes, and of anything whose `repr` says all about it."""
    whole = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else ascii(part).encode()
        whole.update(hashlib.sha256(data).digest())
    return whole.hexdigest()


def of_llvm_part(recipe: Recipe) -> str:
    """All that decides which passes LLVM builds, and how its own behave."""
    named = (recipe.profile[1], *(value for _, value in recipe.llvm_options))
    return digest(
        (recipe.text, recipe.attached, recipe.role, recipe.edits, recipe.tuning),
        (recipe.llvm_options, recipe.profile[0], bool(recipe.libraries)),
        [(p.name, p.scope, p.required) for p in recipe.python_passes],
        *(plugin.data for plugin in recipe.native_plugins),
        *map(_content, named),
    )


def of_python_passes(recipe: Recipe) -> dict[str, str]:
    """By name, for those that have opted in."""
    found: dict[str, str] = {}
    for declared in recipe.python_passes:
        try:
            if declared.cache:
                found[declared.name] = _with_its_code((declared, recipe.catalog.needs(declared)))
        except sources.Unknowable as cause:
            logging.getLogger("graphpm").warning("'%s' is not cached, as %s", declared.name, cause)
        except Exception as problem:
            raise Error(f"'{declared.name}' cannot be cached: {problem}") from None
    return found


def only_edits_ir(recipe: Recipe) -> bool:
    """Whether to skip the whole pipeline would lose nothing but its output."""
    return not with_effects(recipe)


def with_effects(recipe: Recipe) -> list[str]:
    """The passes and plugins that may do more than edit the IR."""

    def walk(passes: tuple[Pass, ...]) -> Iterator[Pass]:
        for item in passes:
            yield from (item, *walk(item.children))

    def harmless(item: Pass) -> bool:
        declared = recipe.catalog.find(item)
        return (
            declared.cache and not declared.hooks if declared else item.name in facts.ONLY_EDIT_IR
        )

    texts = (recipe.text, *(e.text for e in recipe.attached), *(e.passes for e in recipe.edits))
    passes = (item.name for text in texts for item in walk(parse(text)) if not harmless(item))
    return [*passes, *(plugin.name for plugin in recipe.native_plugins)]


def _content(path: str | None) -> bytes:
    return Source.read(path).data if path and Path(path).is_file() else b""


def _with_its_code(value: object) -> str:
    homes: set[ModuleType] = set()
    own = _fingerprint(value, homes)
    return digest(own, *sorted(sources.reachable(homes).values()))


def _fingerprint(value: object, homes: set[ModuleType]) -> str:
    """Of code and the variables that it uses. Notes the modules that it names something in."""
    import cloudpickle

    pickled = io.BytesIO()

    class Steady(cloudpickle.Pickler):  # type: ignore[misc]
        """Leaves out what differs from process to process: sets' order, and classes' ids."""

        def persistent_id(self, item: object) -> str | None:
            if isinstance(item, set | frozenset):
                return digest(sorted(_fingerprint(one, homes) for one in item))
            if isinstance(item, FunctionType | type | ModuleType):
                home = item if isinstance(item, ModuleType) else sys.modules.get(item.__module__)
                if home and Path(getattr(home, "__file__", None) or "/").is_file():
                    homes.add(home)
                    return item.__qualname__ if isinstance(item, type) else None
            return None

    Steady(pickled).dump(value)
    return digest(pickled.getvalue())
