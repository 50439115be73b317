"""The exceptions that graphpm raises for anything a user can put right."""


class Error(Exception):
    """Bad input, a bad option or a failed step. The message names the file and the cause."""


class Crash(Error):
    """A pass has crashed, hung, or raised an exception."""

    reproducer: str | None = None
    """The file that `graphpm replay` runs."""
