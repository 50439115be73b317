"""cloudpickle, which only runs with Python in them need. It is imported on first use."""

import functools
import io
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

CACHED_FUNCTION = type(functools.cache(int))


def dumps(value: object) -> bytes:
    """By value, for whatever another process could not import."""
    pickler_class()(stream := io.BytesIO()).dump(value)
    return stream.getvalue()


@functools.cache
def pickler_class() -> Any:
    """cloudpickle's, except that it would send a `functools.cache` by its name alone."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: Any) -> Any:
            if isinstance(item, CACHED_FUNCTION) and _goes_by_value(item):
                return with_cache, (item.__wrapped__, item.cache_parameters())
            return super().reducer_override(item)

    return Pickler


def _goes_by_value(item: Any) -> bool:
    """Whether it is in a script, in a plugin, or inside another function."""
    import cloudpickle

    home = getattr(item, "__module__", "")
    found = getattr(sys.modules.get(home), getattr(item, "__qualname__", ""), None)
    return found is not item or home in ("__main__", *cloudpickle.list_registry_pickle_by_value())


def with_cache(function: Callable[..., Any], parameters: dict[str, Any]) -> Callable[..., Any]:
    cached: Callable[..., Any] = functools.lru_cache(**parameters)(function)
    return cached


def send_by_value(module: ModuleType) -> None:
    import cloudpickle

    cloudpickle.register_pickle_by_value(module)
