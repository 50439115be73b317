"""`graphpm replay`: runs again the one module that a reproducer holds."""

from argparse import Namespace

from graphpm.commands.bisection import replaying
from graphpm.engine.inputs import ModuleInput
from graphpm.engine.timeline import Progress
from graphpm.llvm.source import Source
from graphpm.serialization.versions import REPRODUCER


def execute(arguments: Namespace, progress: Progress | None) -> str:
    file, plugins = Source.read(arguments.file), arguments.load_pass_plugin
    with REPRODUCER.in_use(file.name):
        case, source = replaying.read(file, plugins, trust=arguments.trust)
        if arguments.module is not None:
            source = ModuleInput.read(Source.read(arguments.module))
        replaying.replay(case, source, arguments.scheduler, arguments.debug, progress)
    return f"graphpm: {source.name}: no pass failed this time\n"
