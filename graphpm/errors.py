"""The exceptions that graphpm raises for anything a user can put right."""

import traceback


class Error(Exception):
    """The exception for anything that you can put right: bad input, a bad option or a failed step.
    Its message names the file and the cause."""


class Crash(Error):
    """The kind of `Error` that means a pass has crashed, run into the timeout, or raised an
    exception."""

    reproducer: str | None = None
    """The path of the file with which `graphpm replay` runs the failure again, or `None` if none
    was written."""


def explain(problem: BaseException) -> str:
    """An exception in a user's code, with the line of theirs at which it happened."""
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
