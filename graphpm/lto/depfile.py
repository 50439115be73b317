"""Mends lld's --dependency-file, which lists the files that stood in for the bitcode."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from graphpm.llvm.source import Source
from graphpm.serialization.files import write_file


def correct(path: str, output: str, bitcode: Iterable[str], scratch: Path) -> None:
    rule = os.fsdecode(Source.read(path).data).partition("\n\n")[0].rstrip("\n")
    ours = (os.devnull, _for_make(str(scratch)))
    listed = [name for name in rule.split(" \\\n ")[1:] if not name.startswith(ours)]
    names = dict.fromkeys([*map(_for_make, bitcode), *listed])
    lines = [" \\\n ".join([f"{_for_make(output)}:", *names]), *(f"{name}:" for name in names)]
    write_file(path, os.fsencode("\n\n".join(lines) + "\n"))


def _for_make(path: str) -> str:
    return re.sub("[ #]", r"\\\g<0>", path).replace("$", "$$")
