"""Pickles a user's pipeline, and says when two pipelines are equal.

A recipe tells Python passes apart by identity, which no copy keeps. So here each pass also has a
digest of its code and variables, as they were when it was first asked for. A copy inherits that.
"""

import os
import pickle
from dataclasses import replace
from weakref import WeakKeyDictionary

from graphpm.errors import Error
from graphpm.pipeline.identity import with_its_code
from graphpm.pipeline.recipe import Recipe
from graphpm.python_passes.builtins import link_builtin_bitcode
from graphpm.python_passes.catalog import Catalog
from graphpm.python_passes.declare import Declared
from graphpm.serialization import pickling

_digests: WeakKeyDictionary[Declared, str] = WeakKeyDictionary()
_NO_PYTHON = Catalog()


def pack(recipe: Recipe) -> bytes:
    """Unlike what a worker is sent, this has the passes' initializers and finalizers."""
    python = [(one, _hooks(one), _digest(one)) for one in _python(recipe)]
    try:
        return pickling.dumps((replace(recipe, catalog=_NO_PYTHON), python))
    except Exception as problem:
        raise Error(f"the pipeline '{recipe.text}' cannot be pickled: {problem}") from None


def unpack(packed: bytes) -> Recipe:
    stored, python = pickle.loads(packed)
    recipe: Recipe = stored
    for one, hooks, digest in python:
        getattr(one, "hooks", {}).update(hooks)
        _digests.setdefault(one, digest)
    return replace(recipe, catalog=Catalog([*(one for one, _, _ in python), link_builtin_bitcode]))


def outline(recipe: Recipe) -> tuple[Recipe, tuple[tuple[str, str], ...]]:
    """All but the code of its Python passes. Equal pipelines have equal outlines."""
    return replace(recipe, catalog=_NO_PYTHON), tuple(map(_key, _python(recipe)))


def are_equal(first: Recipe, second: Recipe) -> bool:
    return outline(first) == outline(second) and all(
        one is other or _digest(one) == _digest(other)
        for one, other in zip(_python(first), _python(second), strict=True)
    )


def _python(recipe: Recipe) -> list[Declared]:
    everything = {*recipe.catalog.members, *recipe.catalog.analyses.values()}
    return sorted(everything - {link_builtin_bitcode}, key=_key)


def _key(one: Declared) -> tuple[str, str]:
    return one.name, type(one).__name__


def _hooks(one: Declared) -> dict[str, object]:
    return dict(getattr(one, "hooks", ()))


def _digest(one: Declared) -> str:
    if one not in _digests:
        try:
            _digests[one] = with_its_code((one, _hooks(one)))
        except Exception:  # Its code cannot be known, so only its copies are equal to it.
            _digests[one] = os.urandom(16).hex()
    return _digests[one]
