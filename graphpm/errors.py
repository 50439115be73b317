"""The one exception that graphpm raises for anything a user can put right."""


class Error(Exception):
    """Bad input, a bad option or a failed step. The message names the file and the cause."""
