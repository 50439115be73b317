"""Runs a reproducer again, on its own IR or on other IR, and tells how it has failed."""

import logging
import os
import re
import select
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from importlib import import_module
from typing import NoReturn

from graphpm.api.options import Options
from graphpm.engine.crashes import Reproducer
from graphpm.engine.inputs import ModuleInput
from graphpm.engine.observers import BisectionStep
from graphpm.engine.timeline import Progress
from graphpm.errors import Error
from graphpm.llvm.source import Source, blame
from graphpm.observe.log import Log
from graphpm.python_passes.plugins import load
from graphpm.serialization.versions import REPRODUCER
from graphpm.strategies.request import LinkInputs
from graphpm.tasks.load import merge

# Those that decide which passes run, or whether one fails. The others only print.
_KEPT = ("-opt-bisect", "-opt-disable", "-verify-each")
_ERROR = "graphpm: error: "


def read(file: Source, plugins: Sequence[str], *, trust: bool) -> tuple[Reproducer, ModuleInput]:
    """`plugins`, if any, stand in for the stored Python passes."""
    declared, native = load(plugins)
    if native:
        raise Error(f"{native[0].name}: a replay runs the C++ plugins that its reproducer holds")
    case = Reproducer.unpack(file, declared, trust=trust)
    try:
        # A link's reproducer has one module, with its name, once it has been reduced.
        merged = case.job.recipe.role == "link" and not isinstance(case.inputs[0], str)
        return case, ModuleInput.from_stored(case.inputs, merged=merged)
    except Error as problem:
        raise Error(f"{REPRODUCER.damaged(file.name)}: {problem}") from None
    except (TypeError, ValueError, IndexError):
        raise REPRODUCER.damaged(file.name) from None


def replay(
    case: Reproducer,
    source: ModuleInput,
    scheduler: str,
    debug: Sequence[str] = (),
    progress: Progress | None = None,
) -> None:
    kept = [word for word in case.debug if word.startswith(_KEPT)]
    options = Options(
        scheduler=scheduler,
        timeout=case.timeout if scheduler == "processes" else None,
        debug=[*kept, *debug],
        instrumentation=case.vetoer,
        progress=progress,
        _probe=BisectionStep(),
    )
    with options.start() as run:
        run.observers.total.count = case.count
        run.expect("replaying")
        run.publish(run.module(source, case.job)[1])


def module_of(case: Reproducer, source: ModuleInput) -> Source:
    """A link's inputs are merged, as they were when its passes began."""
    if not isinstance(link := source.ir, LinkInputs):
        return link
    recipe, log, how = case.job.recipe, Log(case.name), link.resolved.settings
    envelopes = [
        merge.mergeable(one).envelope if number in link.thin else one
        for number, one in enumerate(link.envelopes)
    ]
    with blame(case.name), closing(merge.merged(recipe, envelopes, link.resolved, log)) as module:
        outline = module.outline()
        passes = merge.left_by_thin_lto(recipe, outline.intrinsics) if how.thin else []
        merge.lower(module, recipe, case.job.optimizer_target(outline.triple), passes, log)
        return Source(case.name, module.bitcode())


def with_module(case: Reproducer, module: bytes, message: str) -> bytes:
    return replace(case, inputs=(case.name, module)).pack(message)


def failure(case: Reproducer, module: bytes, timeout: float) -> str | None:
    """The message, which is empty if no pass fails. None if the run takes too long.

    It runs in a fork, which contains a crash as a worker would, and starts far sooner.
    """
    import_module("graphpm.strategies.shards")  # Or each fork would import it anew.
    ended, running = os.pipe()
    with tempfile.TemporaryFile() as printed:
        if not (child := os.fork()):
            _replay_and_exit(case, module, printed.fileno())
        os.close(running)
        try:
            in_time = select.select([ended], [], [], min(timeout, 1e9))[0]
        finally:
            os.close(ended)
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        printed.seek(0)
        _, failed, message = printed.read().decode(errors="replace").rpartition(_ERROR)
    if not in_time:
        return None
    if failed or not status:
        return message.strip() if failed else ""
    how = signal.Signals(-status).name if status < 0 else f"exit status {status}"
    return f"{case.name}: crashed with {how}"


def _replay_and_exit(case: Reproducer, module: bytes, output: int) -> NoReturn:
    status = 1
    try:
        for stream in (1, 2):
            os.dup2(output, stream)
        logging.disable(logging.WARNING)
        source = ModuleInput.read(Source(case.name, module))
        replay(case, source, "processes" if case.timeout else "sync")
        status = 0
    except Error as problem:
        print(f"{_ERROR}{problem}", file=sys.stderr, flush=True)
    finally:
        os._exit(status)


def manner(message: str) -> str:
    """What two failures share if they are alike: the pass and the cause, and not the place."""
    first = message.partition("\n")[0]
    named = re.search(r"(?:pass|analysis) '([^']*)'", first)
    cause = first[named.end() :] if named else first
    if raised := re.search(r"[^\s:]+\.py:\d+: (\w+(?=:))?", cause):  # Its text may quote the IR.
        cause = raised[0]
    else:
        cause = re.sub(r"^ on .*?(?=: | left invalid IR)", "", cause)
        cause = re.sub(r"'[^']*'|[%@][\w.$-]+|\b(0x[0-9a-f]+|t?\d+)\b", "_", cause)
        cause = re.sub(r"(Cannot select).*", r"\1", cause)
    return f"{named[1] if named else ''}: {cause}"
