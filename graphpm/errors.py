"""The exceptions that graphpm raises for anything a user can put right."""

TYPE_CHECKING: bool = False  # A command starts anew before it needs `typing`.

if TYPE_CHECKING:
    from graphpm.serialization.trace import Trace


class Error(Exception):
    """The exception for anything that you can put right: bad input, a bad option or a failed step.
    Its message names the file and the cause."""

    trace: "Trace | None" = None
    """The record of what had run until then, or `None` if nothing had. A pickle leaves it out."""

    def __reduce__(self) -> tuple[type, tuple[object, ...], dict[str, object]]:
        return type(self), self.args, {k: v for k, v in vars(self).items() if k != "trace"}


class Crash(Error):
    """The kind of `Error` that means a pass has crashed, run into the timeout, or raised an
    exception."""

    reproducer: str | None = None
    """The path of the file with which `graphpm replay` runs the failure again, or `None` if none
    was written."""


_warned: set[str] = set()
unheard: list[str] | None = None
"""In a worker process: the warnings that it has yet to send to the caller."""


def warn_once(text: str) -> None:
    """For a warning about the run as a whole, which many of its tasks may come upon."""
    import logging  # A command starts anew before it needs this, or traceback.

    if unheard is not None:
        unheard.append(text)
    elif text not in _warned:
        _warned.add(text)
        logging.getLogger("graphpm").warning("%s", text)


def as_error(problem: BaseException) -> Error | None:
    """For the end of a command. What the system has refused is an error too, wherever it struck.
    None for anything else, which is a fault of graphpm's own and needs its traceback."""
    if isinstance(problem, Error):
        return problem
    if isinstance(problem, MemoryError):
        return Error("out of memory")
    if isinstance(problem, OSError) and problem.strerror:
        return Error(": ".join(map(str, filter(None, (problem.filename, problem.strerror)))))
    if isinstance(problem, RuntimeError) and "can't start new thread" in str(problem):
        return Error("the system allows no more threads (see ulimit -u and ulimit -v)")
    if isinstance(problem, ImportError) and problem.path:  # A library could not be mapped.
        return Error(str(problem))
    return None


def explain(problem: BaseException) -> str:
    """An exception in a user's code, with the line of theirs at which it happened."""
    import traceback

    if isinstance(problem, SyntaxError):
        return f"{problem.filename}:{problem.lineno}: SyntaxError: {problem.msg}"
    theirs = [
        # A function that was sent to a worker has lost its file name, but its globals have not.
        f"{frame.f_globals.get('__file__', frame.f_code.co_filename)}:{line}: "
        for frame, line in traceback.walk_tb(problem.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith(("graphpm.", "importlib"))
    ]
    ours = isinstance(problem, Error) or type(problem).__module__.startswith("graphpm.")
    kind = "" if ours else f"{type(problem).__name__}: "
    # The outermost is the pass itself, and the innermost may be deep in some library.
    return f"{theirs[0] if theirs else ''}{kind}{problem}" + (
        f" (raised at {theirs[-1][:-2]})" if len(theirs) > 1 else ""
    )
