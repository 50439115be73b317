"""Links with `graphpm.link` in processes that stay alive, since a campaign's links are so small
that starting the engine would be most of their cost."""

import atexit
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from random_schedule import few_regions

import graphpm

_SECONDS = 120
_idle: list[subprocess.Popen[str]] = []


def link(folder: Path, **arguments: Any) -> tuple[int, str]:
    """Calls `graphpm.link` in the folder. Returns a status and the messages, as a linker would."""
    try:
        server = _idle.pop()
    except IndexError:
        pipe = subprocess.PIPE
        server = subprocess.Popen([sys.executable, __file__], stdin=pipe, stdout=pipe, text=True)
    assert server.stdin and server.stdout
    print(json.dumps([str(folder.resolve()), arguments]), file=server.stdin, flush=True)
    if answer := server.stdout.readline():
        status = int(answer)
        _idle.append(server)
    else:
        server.communicate()
        status = server.returncode or 1
    return status, (folder / "messages").read_text(errors="replace")


@atexit.register
def stop() -> None:
    """Ends the processes that are waiting for a link."""
    while _idle:
        _idle.pop().communicate()


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    for line in sys.stdin:
        folder, arguments = json.loads(line)
        os.chdir(folder)
        with Path("messages").open("w") as messages:
            os.dup2(messages.fileno(), 1)
            os.dup2(messages.fileno(), 2)
        signal.alarm(_SECONDS)
        status, trace = 0, arguments.pop("trace")
        if arguments.pop("has_few_regions", False):
            arguments["schedule"] = few_regions
        try:
            graphpm.link(**arguments).trace.write(trace)
        except graphpm.Error as problem:
            print(f"graphpm: error: {problem}", file=sys.stderr)
            status = 1
        signal.alarm(0)
        sys.stderr.flush()
        print(status, file=answers, flush=True)


if __name__ == "__main__":
    _serve()
