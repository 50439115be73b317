"""Initializers and finalizers.

They run in the calling process, on a copy of the module if they take one, so they can open files,
print and fill the caller's variables under any scheduler.
"""

import inspect
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import cast

from graphpm.llvm import _native
from graphpm.llvm.target import Target
from graphpm.observe.log import Log
from graphpm.passes.tree import Pass, leaves
from graphpm.pipeline.expansion import expand
from graphpm.pipeline.recipe import Recipe
from graphpm.python_passes import records
from graphpm.python_passes.declare import REPORT, positional_count
from graphpm.python_passes.program import ProgramAnalysis, unpack_result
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

    def report(self, target: Target, emitted: Sequence[Record], log: Log) -> None:
        """Calls the finalizers that take only records, and then those of program analyses."""
        if REPORT in self._done:
            return
        self._done.add(REPORT)
        catalog, in_turn = self._recipe.catalog, in_order(emitted)
        results = {one.text: one.data for one in emitted if one.position == records.RESULT}
        items = {leaf.item.text: leaf.item for leaf in leaves(expand(self._recipe, target))}
        with _one_at_a_time, log.span("finalizers", "hooks"):
            for text, item in items.items():
                if (declared := catalog.find(item)) and (hook := declared.hooks.get(REPORT)):
                    own = [records.unpack(one.data) for one in in_turn if one.text == text]
                    required = (one for one in catalog.requires[declared] if one.scope == "program")
                    given = (
                        unpack_result(results[a.name]) if a.name in results else {}
                        for a in required
                    )
                    with in_user_code(f"the finalizer of '{text}'"):
                        hook(
                            *islice(chain([own], given), positional_count(hook)),
                            **self._options(item, hook),
                        )
            for name, packed in results.items():
                if hook := cast(ProgramAnalysis, catalog.analyses[name]).hooks.get("finalizer"):
                    with in_user_code(f"the finalizer of '{name}'"):
                        hook(unpack_result(packed))

    def _call_all(self, call: HookCall, emitted: list[Record], visit: _native.Visit) -> None:
        for text in call.passes:
            item = Pass(text)
            hook = self._recipe.catalog.passes[item.name].hooks[call.kind]
            assert hook
            options = self._options(item, hook)
            with in_user_code(f"the {call.kind} of '{text}'"):
                if call.kind == "initializer":
                    self.states[text] = records.pack(hook(visit.module, **options))
                    continue
                own = [records.unpack(record.data) for record in emitted if record.text == text]
                state = records.unpack(self.states[text]) if text in self.states else None
                hook(*(visit.module, own, state)[: positional_count(hook)], **options)

    def _options(self, item: Pass, hook: Callable[..., object]) -> dict[str, object]:
        """Those of the pass's options that the hook has parameters for."""
        wanted, options = inspect.signature(hook).parameters, self._recipe.catalog.options(item)
        return {name: value for name, value in options.items() if name in wanted}


def in_order(emitted: Sequence[Record]) -> list[Record]:
    """Those that passes have emitted."""
    return sorted(
        (one for one in emitted if one.position != records.RESULT), key=lambda one: one[:2]
    )
