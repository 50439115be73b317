"""graphpm: a graph-scheduled pass engine for LLVM IR.

The public names are those here and in `ir`, `analyses` and `schedules`. Other modules are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphpm import analyses as analyses
    from graphpm import ir as ir
    from graphpm import schedules as schedules
    from graphpm.candidates import run_candidates as run_candidates
    from graphpm.errors import Crash as Crash
    from graphpm.errors import Error as Error
    from graphpm.lto.linking import link as link
    from graphpm.passes.control import per_function as per_function
    from graphpm.passes.control import repeat as repeat
    from graphpm.passes.control import when as when
    from graphpm.passes.declare import CFG as CFG
    from graphpm.passes.declare import cgscc_pass as cgscc_pass
    from graphpm.passes.declare import function_analysis as function_analysis
    from graphpm.passes.declare import function_pass as function_pass
    from graphpm.passes.declare import loop_pass as loop_pass
    from graphpm.passes.declare import module_analysis as module_analysis
    from graphpm.passes.declare import module_pass as module_pass
    from graphpm.pipeline import Pipeline as Pipeline
    from graphpm.reporting import write_report as write_report
    from graphpm.run.records import emit as emit
    from graphpm.run.result import Module as Module
    from graphpm.run.result import Result as Result
    from graphpm.run.watch.instrumentation import Event as Event
    from graphpm.run.watch.instrumentation import Instrumentation as Instrumentation
    from graphpm.serialization.trace import Trace as Trace
else:
    # Loaded on first use, so that `graphpm --help` waits for neither LLVM, networkx nor Dask.
    _HOMES = {
        "CFG": "passes.declare",
        "Crash": "errors",
        "Error": "errors",
        "Event": "run.watch.instrumentation",
        "Instrumentation": "run.watch.instrumentation",
        "Module": "run.result",
        "Pipeline": "pipeline",
        "Result": "run.result",
        "Trace": "serialization.trace",
        "analyses": "analyses",
        "cgscc_pass": "passes.declare",
        "emit": "run.records",
        "function_analysis": "passes.declare",
        "function_pass": "passes.declare",
        "ir": "ir",
        "link": "lto.linking",
        "loop_pass": "passes.declare",
        "module_analysis": "passes.declare",
        "module_pass": "passes.declare",
        "per_function": "passes.control",
        "repeat": "passes.control",
        "run_candidates": "candidates",
        "schedules": "schedules",
        "when": "passes.control",
        "write_report": "reporting",
    }
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'graphpm' has no attribute {name!r}")
        home = import_module(f"graphpm.{_HOMES[name]}")
        return home if _HOMES[name] == name else getattr(home, name)

    def __dir__() -> list[str]:
        return __all__
