"""What passes send to their finalizers, and the plain data that crosses between tasks."""

import io
import pickle
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from graphpm.errors import Error
from graphpm.serialization import pickling


class Record(NamedTuple):
    """Sorting by the first two fields gives an order that no schedule changes."""

    position: int  # Of the pass in its pipeline.
    function: str
    text: str  # The pass, with its options.
    data: bytes


RESULT = -1  # The `position` of a record that takes a program analysis's result to finalizers.

# What a record in the cache may be made of, beside the types that a pickle has by itself.
_PLAIN = {
    "builtins": ("bytearray", "complex", "dict", "float", "int", "list", "range", "set", "str"),
    "collections": ("Counter", "OrderedDict", "defaultdict", "deque"),
    "graphpm.llvm.location": ("Location", "Symbol"),
    "pathlib": ("PosixPath", "PurePosixPath"),
}


class _Sink(threading.local):
    take: Callable[[bytes], None] | None = None


sink = _Sink()


def emit(record: object) -> None:
    """Sends a record from a running pass to its finalizer, and to `Result.records`.

    A pass may run in another process, so this is how it hands anything back. The record must be
    plain data that can be pickled, and not IR. An `Instrumentation` uses it to reach its `finish`.
    """
    if sink.take is None:
        raise Error(
            "only a running pass can emit a record; an analysis or a hook returns its value"
        )
    sink.take(pack(record))


def pack(value: object) -> bytes:
    """Under every scheduler, so that what works on threads works on a cluster."""
    try:
        return pickling.dumps(value)
    except (pickle.PicklingError, TypeError, AttributeError) as problem:
        raise Error(f"only plain data can leave a task: {problem}") from None


def unpack(data: bytes) -> Any:
    return pickle.loads(data)


class _StandIn:
    """Takes the place of each plain class while a pickle is checked."""

    def __init__(self, *_: object) -> None: ...

    __setitem__ = append = extend = __init__

    def __setstate__(*_: object) -> None:
        """With that step, a pickle could set the attributes of the classes themselves."""
        raise pickle.UnpicklingError("BUILD")


class _Checker(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in _PLAIN.get(module, ()):
            raise pickle.UnpicklingError(name)
        return _StandIn


def is_plain(data: bytes) -> bool:
    """Whether it can be unpacked without running any code. Only such a record is cached."""
    try:
        _Checker(io.BytesIO(data)).load()
    except Exception:
        return False
    return True
