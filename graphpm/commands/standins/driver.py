"""A command of `graphpm-cc` in whose compiles graphpm may have a part.

clang's own driver does the driving, so its options, temporary files, messages and exit codes are
the real ones. It is started under this program's name, and so calls back for each compile.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from graphpm.allocator import prefer_jemalloc
from graphpm.commands.standins.cc1 import Compile
from graphpm.commands.standins.jobs import Jobs
from graphpm.commands.standins.words import FLAGS, asks_for_passes, become, for_clang, notice
from graphpm.errors import Error
from graphpm.llvm import toolchain


def drive(clang: str, words: Sequence[str], flags: Sequence[str]) -> NoReturn:
    prefer_jemalloc()
    own = str(Path(sys.argv[0]).absolute())
    words = [*_driver_options(clang), *_configuration(clang, words), *words]
    if asks_for_passes(flags):
        jobs = Jobs(clang, words, own)
        _check_compiles(jobs, own, flags)
        _check_link(jobs.link, flags)
    become(clang, for_clang(words), own)


def _check_compiles(jobs: Jobs, own: str, flags: Sequence[str]) -> None:
    """Fails if a pass of compile time would be skipped because no compile calls back to run it."""
    coding = [(job[0], cc1) for job in jobs.compiles if (cc1 := Compile(job[1:])).makes_code]
    if not coding:
        return
    if jobs.any_in_process or any(program != own for program, _ in coding):
        cause = "clang would compile by itself, as under -fintegrated-cc1 or -canonical-prefixes"
    elif not any(cc1.optimizes for _, cc1 in coding):
        cause = "-disable-llvm-passes turns all passes off"
    else:
        return
    from graphpm.commands.arguments import parse_flags
    from graphpm.commands.standins.asked import at_compile_time

    if passes := at_compile_time(parse_flags(flags, FLAGS), coding[0][1]):
        raise Error(f"{coding[0][1].source}: {passes[0]} cannot run at compile time: {cause}")


def _check_link(command: Sequence[str], flags: Sequence[str]) -> None:
    """Fails if a pass would be skipped because of the linker. graphpm-ld sees to its own links."""
    if not command or Path(command[0]).resolve().name == "graphpm-ld":
        return
    from graphpm.commands.arguments import parse_flags
    from graphpm.commands.standins.asked import at_link_time

    has_lto = "lld" in Path(command[0]).name or any("plugin-opt" in word for word in command)
    if passes := at_link_time(parse_flags(flags, FLAGS), has_lto=has_lto):
        raise Error(
            f"{passes[0]} cannot run at link time, because the linker is {command[0]}; "
            f"take -fuse-ld and --ld-path out of the command"
        )
    notice(f"graphpm has no part in the link, because the linker is {command[0]}")


def _driver_options(clang: str) -> list[str]:
    """clang finds its files by its own path, which it is no longer told."""
    folder = Path(clang).resolve().parent
    resources = folder.parent / "lib/clang" / str(toolchain.MAJOR)
    return [
        *(["--driver-mode=g++"] if "++" in Path(clang).name else []),
        "--start-no-unused-arguments",
        *("-no-canonical-prefixes", "-fno-integrated-cc1"),
        *("-ccc-install-dir", str(folder), "-resource-dir", str(resources)),
        "--end-no-unused-arguments",
    ]


def _configuration(clang: str, words: Sequence[str]) -> list[str]:
    """The configuration files that clang reads by default, in which conda gives it its sysroot.

    clang takes the `graphpm` of our name for a target, and would look for that target's files. So
    it is asked under its own name, unless there are no files in any of the usual places."""
    folder = Path(clang).resolve().parent
    found = (root.glob("etc/clang/**/*.cfg") for root in (folder.parent, Path("/")))
    elsewhere = any(word.startswith(("--config-system-dir", "--config-user-dir")) for word in words)
    if not (elsewhere or any(folder.glob("*.cfg")) or any(map(any, found))):
        return []

    def files(*more: str) -> list[str]:
        command = [clang, *for_clang(["--version", *more, *words])]
        said = os.fsdecode(subprocess.run(command, capture_output=True, close_fds=False).stdout)
        lines = (line.partition("Configuration file: ") for line in said.splitlines())
        return [file for _, label, file in lines if label]

    named = files("--no-default-config") if any(w.startswith("--config") for w in words) else []
    return ["--no-default-config", *(f"--config={file}" for file in files() if file not in named)]
