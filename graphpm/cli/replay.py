"""`graphpm replay`: runs again the one module that a reproducer holds."""

from argparse import Namespace

from graphpm.api.options import Options
from graphpm.engine.crashes import Reproducer
from graphpm.engine.inputs import ModuleInput
from graphpm.engine.observers import BisectionStep
from graphpm.engine.timeline import Progress
from graphpm.errors import Error
from graphpm.llvm.source import Source
from graphpm.python_passes.plugins import load
from graphpm.serialization.versions import REPRODUCER

# Those that decide which passes run, or whether one fails. The others only print.
_KEPT = ("-opt-bisect", "-opt-disable", "-verify-each")


def execute(arguments: Namespace, progress: Progress | None) -> str:
    declared, native = load(arguments.load_pass_plugin)
    if native:
        raise Error(f"{native[0].name}: a replay runs the C++ plugins that its reproducer holds")
    case = Reproducer.unpack(Source.read(arguments.file), declared)
    kept = [word for word in case.debug if word.startswith(_KEPT)]
    options = Options(
        scheduler=arguments.scheduler,
        timeout=case.timeout if arguments.scheduler == "processes" else None,
        debug=[*kept, *arguments.debug],
        instrumentation=case.vetoer,
        progress=progress,
        _probe=BisectionStep(),
    )
    try:
        source = ModuleInput.from_stored(case.inputs, merged=case.job.recipe.role == "link")
    except (TypeError, ValueError):
        raise REPRODUCER.damaged(arguments.file) from None
    with options.start() as run:
        run.observers.total.count = case.count
        run.expect("replaying")
        run.publish(run.module(source, case.job)[1])
    return f"graphpm: {case.name}: no pass failed this time\n"
