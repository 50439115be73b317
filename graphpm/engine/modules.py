"""Runs one job on many modules, each alone and all at once."""

import os
from collections.abc import Sequence
from pathlib import Path

from graphpm.engine.inputs import ModuleInput
from graphpm.engine.run import Run
from graphpm.llvm.source import Source, StrPath, blame
from graphpm.observe.log import Log
from graphpm.tasks.job import Job
from graphpm.tasks.whole import Output


def run_each(
    run: Run, job: Job, inputs: Sequence[Source | StrPath], *, publish: bool = True
) -> list[tuple[Output, Log]]:
    """Files are read only when their turn comes, and the largest have theirs first."""
    sizes = [_size(item) for item in inputs]
    order = list(range(len(inputs)))
    if not run.observers.numbering:
        order.sort(key=lambda position: -sizes[position])

    def drive(position: int) -> tuple[Output, Log]:
        item = inputs[position]
        source = item if isinstance(item, Source) else Source.read(item)
        return run.look_up(source.name, job, (source.name, source.data), lambda: compute(source))

    def compute(source: Source) -> tuple[Output, Log]:
        return run.module(ModuleInput.read(source), job)

    finished = dict(zip(order, run.each(drive, order), strict=True))
    results = [finished[position] for position in range(len(inputs))]
    for _, log in results if publish else ():
        run.publish(log)
    return results


def _size(item: Source | StrPath) -> int:
    if isinstance(item, Source):
        return len(item.data)
    with blame(os.fspath(item)):
        return Path(item).stat().st_size
