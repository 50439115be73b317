"""`graphpm-ld`: stands in for ld.lld, and leaves it every link that has no bitcode."""

import errno
import os
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from graphpm.cli.allocator import restart_on_jemalloc
from graphpm.llvm import toolchain
from graphpm.standins.words import FROM_CC, notice, own_flags, start

_PASSES = ("load-pass-plugin", "passes")


def main() -> NoReturn:
    start(_link)


def _link(words: list[str]) -> int:
    if not any(map(_is_bitcode, words)) and (status := _without_lto(words)) is not None:
        return status
    restart_on_jemalloc()
    from graphpm.standins import resolving

    resolving.main(words)


def _is_bitcode(word: str) -> bool:
    """Only a short cut. Bitcode may also be in an archive, or wherever a linker script says."""
    try:
        if word[:1] == "-" or not Path(word).is_file():
            return False
        with Path(word).open("rb", buffering=0) as file:
            return file.read(4) == b"BC\xc0\xde"
    except OSError:
        return False


def _without_lto(words: list[str]) -> int | None:
    """lld's status, or None if it came to bitcode: that is when it opens its statistics file."""
    colours = ["--color-diagnostics"] if sys.stderr.isatty() else []
    command = [toolchain.find("ld.lld"), *colours, "--plugin-opt=stats-file=/", *words]
    if any("stats-file=" in word for word in words):
        command.append("--plugin-opt=stats-file=/")
    done = subprocess.run(command, capture_output=True, close_fds=False)
    if done.returncode and os.strerror(errno.EISDIR).encode() in done.stderr:
        return None
    sys.stdout.buffer.write(done.stdout)
    sys.stderr.buffer.write(done.stderr)
    linked = not done.returncode and "-o" in words and FROM_CC not in os.environ
    if linked and any(word.lstrip("-").startswith(_PASSES) for word in (*words, *own_flags())):
        notice("no input has any IR, so no pass has run; compile with -flto")
    return done.returncode
