"""Has llvm-reduce search for a smaller module, while this process judges each candidate.

llvm-reduce starts a program for every candidate. Here that is two lines of shell, which pass the
file's name up one pipe and read the verdict from another. So Python starts once, and none of the
user's text is ever written into a script.
"""

import hashlib
import os
import signal
import subprocess
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from graphpm.allocator import users_environment
from graphpm.errors import Error
from graphpm.llvm import toolchain
from graphpm.llvm.source import Source

_ASK = 'printf "%s\\0" "$3" > "/dev/fd/$1"; read -r status < "/dev/fd/$2"; exit "${status:-1}"'


def reductions(
    module: Source, fails: Callable[[bytes], bool], scratch: Path
) -> Generator[bytes, None, None]:
    """Each candidate that still fails, in the form of `module`. The last is the result."""
    binary = module.kind == "bitcode"
    (start := scratch / ("start.bc" if binary else "start.ll")).write_bytes(module.data)
    (questions, asking), (hearing, answers) = os.pipe(), os.pipe()
    words = ["-c", _ASK, "sh", str(asking), str(hearing)]
    command = [toolchain.find("llvm-reduce"), str(start), "-o", str(scratch / "result")]
    command += ["--test=/bin/sh", *(f"--test-arg={word}" for word in words)]
    command += ["--write-tmp-files-as-bitcode"] if binary else []
    with (
        (scratch / "log").open("w+b") as log,
        os.fdopen(questions, "rb", 0) as asked,
        os.fdopen(answers, "wb", 0) as told,
    ):
        search = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=(asking, hearing),
            env=users_environment() | {"TMPDIR": str(scratch)},
            process_group=0,  # Ctrl-C is for this process to act on.
        )
        os.close(asking)
        try:
            verdicts: dict[bytes, bool] = {}  # It often comes to the same candidate again.
            for path in _paths(asked):
                candidate = path.read_bytes()
                # The first line of text has the temporary file's name.
                text = candidate.partition(b"\n")[2] if candidate.startswith(b";") else candidate
                if (key := hashlib.sha256(text).digest()) not in verdicts:
                    verdicts[key] = fails(candidate)
                if verdicts[key]:
                    yield candidate
                told.write(b"0\n" if verdicts[key] else b"1\n")
            status = search.wait()
        finally:
            os.close(hearing)
            with suppress(ProcessLookupError):
                os.killpg(search.pid, signal.SIGKILL)
            search.wait()
        if status:
            log.seek(0)
            raise Error(f"{module.name}: {_why(status, log.read().decode(errors='replace'))}")


def _paths(pipe: IO[bytes]) -> Iterator[Path]:
    """One at a time, as each waits for its verdict."""
    text = b""
    while more := pipe.read(4096):
        if (text := text + more).endswith(b"\0"):
            yield Path(os.fsdecode(text[:-1]))
            text = b""


def _why(status: int, log: str) -> str:
    if status < 0:
        return f"llvm-reduce crashed with {signal.Signals(-status).name}"
    if "isn't interesting" in log or "no longer interesting" in log:
        return (
            "it stopped failing when llvm-reduce wrote the same IR anew, so the test depends on "
            "comments or layout, or gives other results from one time to the next"
        )
    return f"llvm-reduce exited with {status}: {log.strip().rpartition(chr(10))[2]}"
