"""Where a module comes from: one file, or the merge of many."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from graphpm.frozen import frozen
from graphpm.llvm.source import Source
from graphpm.plan import memory
from graphpm.plan.planner import JOB
from graphpm.plan.task import Task
from graphpm.serialization.envelope import Envelope
from graphpm.tasks.merge import NAME, MergeSettings, Resolutions


@frozen
class ModuleInput:
    name: str
    task: Task  # Loads it.
    values: Callable[[], dict[str, Any]]
    """The task's inputs. A cluster can lose them with a worker, so each attempt asks again."""
    need: memory.Need

    @classmethod
    def read(cls, source: Source) -> Self:
        need = memory.of_module(len(source.data), text=source.kind != "bitcode")
        task = Task("read", inputs=(JOB, "input"))
        return cls(source.name, task, lambda: {"input": source}, need)

    @classmethod
    def merged(
        cls,
        envelopes: Callable[[], Sequence[Any]],
        resolutions: Sequence[Resolutions],
        settings: MergeSettings,
        size: int,
    ) -> Self:
        """`size` is that of all the bitcode."""
        keys = [f"input {number}" for number in range(len(resolutions))]
        task = Task("merge", None, (resolutions, settings), (JOB, *keys))
        need = memory.of_module(size)
        return cls(NAME, task, lambda: dict(zip(keys, envelopes(), strict=True)), need)

    def stored(self, values: Sequence[Any]) -> Sequence[Any]:
        """As a reproducer has it."""
        if self.task.kind == "read":
            return values[0].name, values[0].data
        return [envelope.pack() for envelope in values], *self.task.arguments

    @classmethod
    def from_stored(cls, stored: Sequence[Any], *, merged: bool) -> Self:
        if not merged:
            return cls.read(Source(*stored))
        packed, resolutions, *settings = stored
        envelopes = list(map(Envelope.unpack, packed))
        how = MergeSettings(*settings[0]) if settings else MergeSettings()
        return cls.merged(envelopes.copy, resolutions, how, sum(map(len, packed)))
