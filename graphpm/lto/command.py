"""Asks clang for the command line that it would give lld: the start files, libraries and target."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from graphpm.errors import Error
from graphpm.llvm import _build, toolchain

_INPUTS = "--graphpm-inputs"
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"', re.DOTALL)


def lld_arguments(
    inputs: Sequence[str], triple: str, link_args: Sequence[str], *, cxx: bool
) -> list[str]:
    if any(argument == "-o" or argument.startswith("--output") for argument in link_args):
        raise Error("give the output to graphpm itself, and not among the link arguments")
    arguments = [
        *(["--driver-mode=g++"] if cxx else []),
        *([f"--target={triple}"] if triple else []),
        *("-###", "-fuse-ld=lld", f"-Wl,{_INPUTS}", *link_args, "-flto"),
        f"-B{Path(_build.LLD).parent}/",  # So that clang finds an lld, if none is installed.
    ]
    answer = subprocess.run(  # There may be more arguments than a command line holds.
        [toolchain.find("clang"), "@/dev/stdin"],
        input="\n".join(map(toolchain.quoted, arguments)),
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        check=False,
    )
    lines = answer.stderr.splitlines()
    errors = [line for line in lines if re.match(r"clang\S*: (fatal )?error: ", line)]
    if errors or answer.returncode:
        raise Error("\n".join(errors) or answer.stderr.strip())
    jobs = [
        [re.sub(r"\\(.)", r"\1", word) for word in _QUOTED.findall(line)]
        for line in lines
        if line.startswith(' "')
    ]
    if len(jobs) != 1:
        raise Error("the link arguments ask clang for more than a link; compile sources first")
    linker, *words = jobs[0]
    if Path(linker).name != "ld.lld" or _INPUTS not in words:
        raise Error(
            f"graphpm links with ld.lld, but clang would use {linker} for {triple or 'this'}"
        )
    place = words.index(_INPUTS)
    return [*words[:place], *inputs, *words[place + 1 :]]
