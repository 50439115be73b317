"""Loads pickles that an earlier release wrote, when some of graphpm's modules had other names."""

import io
import pickle
from typing import Any

MOVED = {
    "graphpm.candidates": "graphpm.api.candidates",
    "graphpm.passes.analyses": "graphpm.python_passes.analyses",
    "graphpm.passes.control": "graphpm.python_passes.control",
    "graphpm.passes.declare": "graphpm.python_passes.declare",
    "graphpm.passes.parameters": "graphpm.python_passes.parameters",
    "graphpm.pipeline": "graphpm.api.pipeline",
    "graphpm.reporting": "graphpm.api.reporting",
    "graphpm.run.records": "graphpm.python_passes.records",
    "graphpm.run.result": "graphpm.api.result",
    "graphpm.run.watch.instrumentation": "graphpm.observe.instrumentation",
    "graphpm.schedulers.schedule": "graphpm.plan.schedule",
    "graphpm.schedulers.summary": "graphpm.plan.summary",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(MOVED.get(module, module), name)


def loads(data: bytes) -> Any:
    return _Unpickler(io.BytesIO(data)).load()
