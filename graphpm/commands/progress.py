"""A progress bar, for runs on a terminal that last long enough to want one."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_PATIENCE_SECONDS = 1.0
_REFRESH_SECONDS = 0.1


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    latest = ("starting", 0, 0)
    over = threading.Event()

    def report(activity: str, finished: int, planned: int) -> None:
        nonlocal latest
        latest = activity, finished, planned

    def show() -> None:
        if over.wait(_PATIENCE_SECONDS):
            return
        from rich import console, progress  # A short run never pays for this import.

        columns = (
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("tasks"),
        )
        screen = console.Console(stderr=True)
        with progress.Progress(
            *columns, console=screen, transient=True, auto_refresh=False, redirect_stdout=False
        ) as bar:
            task = bar.add_task(latest[0])
            while not over.is_set():
                activity, finished, planned = latest
                bar.reset(task, description=activity, completed=finished, total=planned)
                over.wait(_REFRESH_SECONDS)

    painter = threading.Thread(target=show, name="progress")
    with suppress(RuntimeError):  # If no thread is to be had, there is no bar.
        painter.start()
    try:
        yield report
    finally:
        over.set()
        if painter.ident:
            painter.join()
