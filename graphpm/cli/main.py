"""The entry point: one message for an error, and a prompt stop for Ctrl-C."""

import contextlib
import gc
import logging
import os
import signal
import sys
from typing import NoReturn

from graphpm.cli.allocator import restart_on_jemalloc
from graphpm.cli.arguments import parse
from graphpm.cli.progress import progress_bar
from graphpm.errors import Error


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Not a StreamHandler: the progress bar swaps sys.stderr while it shows.
        print(f"graphpm: warning: {record.getMessage()}", file=sys.stderr)


def main() -> NoReturn:
    arguments = parse(sys.argv[1:])
    restart_on_jemalloc()
    logging.getLogger("graphpm").addHandler(_Warnings())
    gc.set_threshold(200_000)  # Summaries are large, and have no cycles to collect.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if arguments.command == "passes":
            from graphpm.cli.listing import listing

            print(listing(arguments.load_pass_plugin))
            _leave(0, "")
        from graphpm.cli.commands import execute

        with progress_bar() as progress:
            report = execute(arguments, progress)
    except BrokenPipeError:  # As after `graphpm passes | head`.
        _leave(0, "")
    except Error as problem:
        _leave(1, f"graphpm: error: {problem}\n")
    except KeyboardInterrupt:
        _leave(128 + signal.SIGINT, "graphpm: interrupted\n")
    _leave(0, report)


def _leave(status: int, message: str) -> NoReturn:
    """Everything is cleaned up by now, except that a thread may still be generating code that
    nobody wants. A normal exit would wait for it."""
    with contextlib.suppress(BrokenPipeError):
        sys.stdout.flush()
    sys.stderr.write(message)
    sys.stderr.flush()
    os._exit(status)
