"""Initializers and finalizers.

They run in the calling process, on a copy of the module, so they can open files, print and fill
the caller's variables under any scheduler.
"""

import inspect
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from graphpm.llvm import _native
from graphpm.llvm.target import Target
from graphpm.observe.log import Log
from graphpm.passes.tree import Pass
from graphpm.pipeline.recipe import Recipe
from graphpm.python_passes import records
from graphpm.python_passes.declare import positional_count
from graphpm.python_passes.records import Record
from graphpm.serialization.envelope import Envelope
from graphpm.tasks.python.host import Host, in_user_code

_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class HookCall:
    """The module waits for the caller to run one kind of hook."""

    kind: str  # "initializer" or "finalizer"
    passes: list[str]  # Each with its options, in the pipeline's order.
    copy: Envelope


class ModuleHooks:
    """Of one module."""

    def __init__(self, recipe: Recipe) -> None:
        self.states: dict[str, bytes] = {}
        self._recipe = recipe
        self._done: set[str] = set()

    def run(self, call: HookCall, emitted: Sequence[Record], log: Log) -> None:
        if call.kind in self._done:
            return
        self._done.add(call.kind)
        with _one_at_a_time, log.span(f"{call.kind}s", "hooks"):
            module = _native.read_own(call.copy.bitcode, call.copy.name)
            Recipe("").load(module, Target())
            Host(self._recipe, module).read(
                partial(self._call_all, call, in_order(emitted)),
                "hooks allocate and collect, and cannot edit the IR; use a module pass",
            )
            module.close()

    def _call_all(self, call: HookCall, emitted: list[Record], visit: _native.Visit) -> None:
        catalog = self._recipe.catalog
        for text in call.passes:
            item = Pass(text)
            hook = catalog.passes[item.name].hooks[call.kind]
            assert hook
            wanted = inspect.signature(hook).parameters
            options = {
                name: value for name, value in catalog.options(item).items() if name in wanted
            }
            with in_user_code(f"the {call.kind} of '{text}'"):
                if call.kind == "initializer":
                    self.states[text] = records.pack(hook(visit.module, **options))
                    continue
                own = [records.unpack(record.data) for record in emitted if record.text == text]
                state = records.unpack(self.states[text]) if text in self.states else None
                hook(*(visit.module, own, state)[: positional_count(hook)], **options)


def in_order(emitted: Sequence[Record]) -> list[Record]:
    return sorted(emitted, key=lambda record: record[:2])
