"""`graphpm doctor`: runs the checks in turn, and prints each finding as it comes."""

import os
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from graphpm.commands.arguments import parse_flags
from graphpm.commands.doctor_checks import compilers, installation, settings
from graphpm.commands.doctor_checks.finding import Finding
from graphpm.commands.doctor_checks.trials import Trials
from graphpm.commands.response_files import split
from graphpm.errors import Error

_FLAGS = "GRAPHPM_FLAGS"
_INDENT = " " * 18


def execute(arguments: Namespace, _progress: object) -> str:
    if arguments.scheduler is not None and ":" not in arguments.scheduler:
        raise Error(f"--scheduler takes a cluster's address here, and not {arguments.scheduler!r}")
    faults = 0
    with tempfile.TemporaryDirectory(prefix="graphpm-doctor-") as folder:
        for finding in _findings(arguments, Trials(Path(folder))):
            print(_as_text(finding), flush=True)
            faults += finding.state == "FAULT"
    if faults:
        raise Error(f"found {faults} {'fault' if faults == 1 else 'faults'}")
    print("No faults found.")
    return ""


def _findings(arguments: Namespace, trials: Trials) -> Iterator[Finding]:
    yield from installation.package()
    engine = installation.engine(trials)
    yield engine
    if engine.state == "FAULT":  # Every other check would fail for the same reason.
        return
    yield from installation.memory_allocator()
    yield from (clang := list(compilers.clang(trials)))
    yield from compilers.default_clang(trials)
    yield from compilers.tools()
    yield from compilers.rustc(trials, can_link=clang[0].state == "ok")

    flags = parse_flags([], _FLAGS)
    try:
        flags = parse_flags(split(os.environ.get(_FLAGS, ""), _FLAGS), _FLAGS)
    except Error as problem:
        yield Finding("FAULT", "options", str(problem), f"unset {_FLAGS}")
    yield from settings.pipeline(trials, flags)
    yield from settings.cache(arguments.cache_dir or flags.cache_dir)
    yield from settings.cluster(trials, arguments.scheduler or flags.scheduler)


def _as_text(finding: Finding) -> str:
    lines = finding.text.splitlines()
    if finding.remedy:
        lines.append(f"$ {finding.remedy}")
    return f"{finding.state:<7}{finding.subject:<11}" + f"\n{_INDENT}".join(lines)
