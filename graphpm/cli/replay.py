"""`graphpm replay`: runs again the one module that a reproducer holds."""

from argparse import Namespace

from graphpm.errors import Error
from graphpm.llvm.source import Source
from graphpm.lto import merge
from graphpm.passes.plugins import load
from graphpm.run import whole
from graphpm.run.crashes import Case
from graphpm.run.options import Options
from graphpm.run.timeline import Progress
from graphpm.run.watch.audience import Probe

# Those that decide which passes run, or whether one fails. The others only print.
_KEPT = ("-opt-bisect", "-opt-disable", "-verify-each")


def execute(arguments: Namespace, progress: Progress | None) -> str:
    declared, native = load(arguments.load_pass_plugin)
    if native:
        raise Error(f"{native[0].name}: a replay runs the C++ plugins that its reproducer holds")
    case = Case.unpack(Source.read(arguments.file), declared)
    kept = [word for word in case.debug if word.startswith(_KEPT)]
    options = Options(
        scheduler=arguments.scheduler,
        timeout=case.timeout if arguments.scheduler == "processes" else None,
        debug=[*kept, *arguments.debug],
        instrumentation=case.vetoer,
        progress=progress,
        _probe=Probe(),
    )
    first = merge.merge if case.job.recipe.role == "link" else whole.start
    with options.start() as run:
        run.audience.total.count = case.count
        run.expect("replaying")
        run.publish(run.module(case.name, case.job, first, *case.inputs)[1])
    return f"graphpm: {case.name}: no pass failed this time\n"
