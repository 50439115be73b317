"""Asks clang's driver what a command line means, by the commands that it would run for it."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from graphpm.commands.standins.words import for_clang

_WORD = r'"((?:[^"\\]|\\.)*)"'
_JOB = re.compile(rf"^(?: {_WORD})+$", re.MULTILINE | re.DOTALL)
_IN_PROCESS = re.compile(r"^ \(in-process\)$", re.MULTILINE)


class Jobs:
    """If the command line is wrong there are none, and clang will say so when it is really run."""

    def __init__(self, clang: str, words: Sequence[str], name: str = "") -> None:
        """clang is started under the `name`, if there is one."""
        self._clang, self._name, self._words = clang, name or clang, words
        said = self._ask("-###")
        self.commands = [
            [re.sub(r"\\(.)", r"\1", word, flags=re.S) for word in re.findall(_WORD, job[0], re.S)]
            for job in _JOB.finditer(said)
        ]
        self.any_in_process = bool(_IN_PROCESS.search(said))

    @property
    def compiles(self) -> list[list[str]]:
        """Each starts with the program, and `-cc1`."""
        return [command for command in self.commands if command[1:2] == ["-cc1"]]

    @property
    def link(self) -> list[str]:
        """Empty if there is none."""
        last = self.commands[-1] if self.commands else []
        if not last or last[1:2] in (["-cc1"], ["-cc1as"]):
            return []
        is_ours = Path(last[0]).name == "graphpm-ld"
        return last if is_ours or re.search(r"\d: linker, ", self._ask("-ccc-print-phases")) else []

    def _ask(self, question: str) -> str:
        done = subprocess.run(
            [self._name, *for_clang([question, *self._words])],
            executable=self._clang,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            close_fds=False,
        )
        return "" if done.returncode else os.fsdecode(done.stderr)
