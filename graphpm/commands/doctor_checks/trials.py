"""Runs the checks' commands as a user would, in a scratch folder."""

import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

from graphpm.allocator import users_environment

_SECONDS = 120
_LINES = 8  # Of what a failed command has said.
# These are for the user's own builds.
_NOT_FOR_US = ("GRAPHPM_", "MAKEFLAGS", "CARGO_MAKEFLAGS", "CARGO_TARGET_DIR", "CARGO_BUILD_TARGET")


class Failed(Exception):
    pass


def command(name: str) -> Path:
    """One of the commands that were installed with this graphpm."""
    beside = Path(sys.argv[0]).resolve().with_name(name)
    return beside if beside.is_file() else Path(sysconfig.get_path("scripts"), name)


class Trials:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._environment = {
            name: value
            for name, value in users_environment().items()
            if not name.startswith(_NOT_FOR_US)
        }

    def write(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text)
        return self.folder / name

    def run(self, *words: object, here: bool = False, **variables: str) -> str:
        """Gives what the command prints. With `here`, it runs in the user's folder."""
        given = list(map(str, words))
        name = Path(given[0]).name
        try:
            done = subprocess.run(
                given,
                cwd=None if here else self.folder,
                env=self._environment | variables,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=_SECONDS,
                check=False,
            )
        except OSError as problem:
            raise Failed(f"{given[0]}: {problem.strerror}") from None
        except subprocess.TimeoutExpired:
            raise Failed(f"`{shlex.join(given)}` did not end within {_SECONDS} s") from None
        if done.returncode:
            said = done.stderr.strip().removeprefix("graphpm: error: ").splitlines()
            said = said[-1:] if "Traceback" in done.stderr else said[:_LINES]
            raise Failed("\n".join(said) or f"{name} ended with status {done.returncode}")
        return done.stdout

    def expect(self, wanted: str, *words: object) -> None:
        if (printed := self.run(*words).strip()) != wanted:
            raise Failed(f"the sample program printed {printed!r}, and not {wanted!r}")
