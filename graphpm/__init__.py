"""graphpm: a graph-scheduled pass engine for LLVM IR."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphpm.errors import Error
    from graphpm.lto.linking import link
    from graphpm.passes.tree import Pass
    from graphpm.pipeline import Pipeline
    from graphpm.run.result import Module, Result
    from graphpm.serialization.trace import Trace

__all__ = ["Error", "Module", "Pass", "Pipeline", "Result", "Trace", "link"]

# Loaded on first use, so that `graphpm --help` waits for neither LLVM, networkx nor Dask.
_HOMES = {
    "Error": "errors",
    "Module": "run.result",
    "Pass": "passes.tree",
    "Pipeline": "pipeline",
    "Result": "run.result",
    "Trace": "serialization.trace",
    "link": "lto.linking",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'graphpm' has no attribute {name!r}")
        return getattr(import_module(f"graphpm.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
