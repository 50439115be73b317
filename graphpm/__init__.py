"""graphpm: a graph-scheduled pass engine for LLVM IR.

The public names are those here and in `ir`, `analyses` and `schedules`. Other modules are internal.
"""

from importlib import import_module

# As in `typing`, which a command would import only to start anew. Without the annotation, Jedi
# would take the imports below for dead code.
TYPE_CHECKING: bool = False

if TYPE_CHECKING:
    from graphpm import analyses as analyses
    from graphpm import ir as ir
    from graphpm import schedules as schedules
    from graphpm.api.pipeline import Pipeline as Pipeline
    from graphpm.api.reporting import write_report as write_report
    from graphpm.api.result import Module as Module
    from graphpm.api.result import Result as Result
    from graphpm.candidates import run_candidates as run_candidates
    from graphpm.errors import Crash as Crash
    from graphpm.errors import Error as Error
    from graphpm.lto.linking import link as link
    from graphpm.observe.instrumentation import Event as Event
    from graphpm.observe.instrumentation import Instrumentation as Instrumentation
    from graphpm.python_passes.control import per_function as per_function
    from graphpm.python_passes.control import repeat as repeat
    from graphpm.python_passes.control import when as when
    from graphpm.python_passes.declare import CFG as CFG
    from graphpm.python_passes.declare import cgscc_pass as cgscc_pass
    from graphpm.python_passes.declare import function_analysis as function_analysis
    from graphpm.python_passes.declare import function_pass as function_pass
    from graphpm.python_passes.declare import loop_pass as loop_pass
    from graphpm.python_passes.declare import module_analysis as module_analysis
    from graphpm.python_passes.declare import module_pass as module_pass
    from graphpm.python_passes.inlining import CallSite as CallSite
    from graphpm.python_passes.inlining import inlining_policy as inlining_policy
    from graphpm.python_passes.program import program_analysis as program_analysis
    from graphpm.python_passes.records import emit as emit
    from graphpm.serialization.trace import Trace as Trace
else:
    # Loaded on first use, so that `graphpm --help` waits for neither LLVM, networkx nor Dask.
    _HOMES = {
        "CFG": "python_passes.declare",
        "CallSite": "python_passes.inlining",
        "Crash": "errors",
        "Error": "errors",
        "Event": "observe.instrumentation",
        "Instrumentation": "observe.instrumentation",
        "Module": "api.result",
        "Pipeline": "api.pipeline",
        "Result": "api.result",
        "Trace": "serialization.trace",
        "analyses": "analyses",
        "cgscc_pass": "python_passes.declare",
        "emit": "python_passes.records",
        "function_analysis": "python_passes.declare",
        "function_pass": "python_passes.declare",
        "inlining_policy": "python_passes.inlining",
        "ir": "ir",
        "link": "lto.linking",
        "loop_pass": "python_passes.declare",
        "module_analysis": "python_passes.declare",
        "module_pass": "python_passes.declare",
        "per_function": "python_passes.control",
        "program_analysis": "python_passes.program",
        "repeat": "python_passes.control",
        "run_candidates": "candidates",
        "schedules": "schedules",
        "when": "python_passes.control",
        "write_report": "api.reporting",
    }
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'graphpm' has no attribute {name!r}")
        home = import_module(f"graphpm.{_HOMES[name]}")
        return home if _HOMES[name] == name else getattr(home, name)

    def __dir__() -> list[str]:
        return __all__
