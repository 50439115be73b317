"""What a task can see of the worker that runs it."""

import threading
from dataclasses import dataclass, field
from typing import Any

from graphpm.llvm import _native


class WorkerLost(Exception):
    """A worker died and took a module with it. Starting that module again costs only time."""


@dataclass
class Workspace:
    """Lasts for one run. Threads share one, and each process has its own."""

    residents: dict[str, Any] = field(default_factory=dict)
    """Whole modules, kept between tasks so that they need no trip through bitcode."""
    cancellation: _native.Cancellation = field(default_factory=_native.Cancellation)


class _Current(threading.local):
    name: str = "main"
    workspace: Workspace


current = _Current()
