"""The entry point: one message for an error, and a prompt stop for Ctrl-C."""

import contextlib
import logging
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn

from graphpm.allocator import collect_seldom
from graphpm.commands.arguments import parse
from graphpm.commands.progress import progress_bar
from graphpm.errors import as_error

if TYPE_CHECKING:
    from graphpm.engine.timeline import Progress


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Not a StreamHandler: the progress bar swaps sys.stderr while it shows.
        print(f"graphpm: warning: {record.getMessage()}", file=sys.stderr)


def run() -> NoReturn:
    with _ending_on_failure():
        arguments = parse(sys.argv[1:])
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    # These wait for other programs, and have no tasks to count.
    builds = getattr(arguments, "build", None) is not None
    waits = builds or arguments.command in ("reduce", "doctor")
    conclude(partial(_execute, arguments), bar=not waits)


def _execute(arguments: Namespace, progress: "Progress | None") -> str:
    if arguments.command == "passes" or getattr(arguments, "print_passes", False):
        from graphpm.commands.listing import listing

        text = listing(arguments.load_pass_plugin)
        signal.signal(signal.SIGPIPE, lambda *_: os._exit(0))  # After `| head`, nothing is lost.
        print(text)
        return ""
    apart = arguments.command in ("bisect", "reduce", "replay", "doctor")
    module = arguments.command if apart else "execute"
    return str(import_module(f"graphpm.commands.{module}").execute(arguments, progress))


def conclude(work: Callable[["Progress | None"], str], *, bar: bool = True) -> NoReturn:
    """Does the work, prints the report that it returns, and ends the process."""
    logging.getLogger("graphpm").addHandler(_Warnings())
    collect_seldom()
    with _ending_on_failure():
        with progress_bar() if bar else contextlib.nullcontext() as progress:
            report = work(progress)
        sys.stdout.flush()
        sys.stderr.write(report)
        sys.stderr.flush()
    _leave(0, "")


@contextlib.contextmanager
def _ending_on_failure() -> Iterator[None]:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        yield
    except BrokenPipeError:  # Nobody is left to tell, so the status must say it.
        _leave(128 + signal.SIGPIPE, "")
    except KeyboardInterrupt:
        _leave(128 + signal.SIGINT, "graphpm: interrupted\n")
    except Exception as problem:
        if not (error := as_error(problem)):
            raise
        _leave(1, f"graphpm: error: {error}\n")


def _leave(status: int, message: str) -> NoReturn:
    """Everything is cleaned up by now, except that a thread may still be generating code that
    nobody wants. A normal exit would wait for it."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    for stream, text in ((sys.stdout, ""), (sys.stderr, message)):
        with contextlib.suppress(OSError):
            stream.write(text)
            stream.flush()
    os._exit(status)
