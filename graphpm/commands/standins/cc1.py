"""One command line of `clang -cc1`: what it asks for, and how to run a part of it alone."""

import os
import re
import subprocess
import sys
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from graphpm.commands.standins import surviving
from graphpm.commands.standins.words import for_clang
from graphpm.llvm import toolchain
from graphpm.llvm.compat import HAS_SIZE_PIPELINES

if TYPE_CHECKING:
    from graphpm.commands.bisection.limits import Limit

Finished = subprocess.CompletedProcess[bytes]

_ACTIONS = ("-emit-obj", "-S", "-emit-llvm-bc", "-emit-llvm")
_BUILTINS = "-mlink-builtin-bitcode"
_FRONT_END_ONLY = (_BUILTINS, "-mlink-bitcode-file", "-serialize-diagnostic-file")
_BESIDE_OUTPUT = ("-split-dwarf-output", "-stack-usage-file")
_LEVELS = {"": "1", "g": "1", "fast": "3"} | ({} if HAS_SIZE_PIPELINES else {"s": "2", "z": "2"})


SMALL = 500_000
"""In bytes of bitcode. Below this nothing would be split, so graphpm could only be slower."""


class LeftToClang(Exception):
    """Says why graphpm cannot run the pipeline that clang would."""


class Compile:
    limit: "Limit | None" = None  # See limited.py.

    def __init__(self, words: list[str]) -> None:
        self.words = words

    @property
    def makes_code(self) -> bool:
        """Or IR."""
        return any(map(self._has, _ACTIONS))

    @property
    def optimizes(self) -> bool:
        """Whether clang's optimizer would run."""
        return self.makes_code and not self._has("-disable-llvm-passes")

    @property
    def emits_ir(self) -> bool:
        return self._has("-emit-llvm-bc") or self._has("-emit-llvm")

    @property
    def preprocesses(self) -> bool:
        return self._has("-E")

    @property
    def is_the_drivers(self) -> bool:
        """Whether it ends as the driver's commands do. The rest of this class counts on that."""
        return self.words[-3:-2] == ["-x"]

    @property
    def language(self) -> str:
        return self.last("-x")

    @property
    def source(self) -> str:
        return self.words[-1]

    @property
    def output(self) -> str:
        return self.last("-o") or "-"

    @property
    def level(self) -> str:
        given = [word[2:] for word in self.words if re.fullmatch(r"-O(\d*|[szg]|fast)", word)]
        level = _LEVELS.get(given[-1], given[-1]) if given else "0"
        return f"O{min(int(level), 3) if level.isdigit() else level}"

    @property
    def lto(self) -> str:
        """ "full", "thin" or nothing."""
        kinds = [word.partition("=")[2] or "full" for word in self._matching(r"-flto(=|$)")]
        return kinds[-1] if kinds else ""

    @property
    def pipeline(self) -> str:
        name = {"": "default", "full": "lto-pre-link", "thin": "thinlto-pre-link"}[self.lto]
        return f"{name}<{self.level}>"

    @property
    def tuning(self) -> tuple[str, ...]:
        """As optimizer.h has it."""
        unroll = self._matching("-f(no-)?unroll-loops$")[-1:]
        on = {
            "unroll": unroll == ["-funroll-loops"] if unroll else self.level not in ("O0", "O1"),
            "vectorize": "-vectorize-loops" in self.words,
            "slp": "-vectorize-slp" in self.words,
            "interchange": "-floop-interchange" in self.words,
            "merge-functions": "-fmerge-functions" in self.words,
            "cg-profile": "-no-integrated-as" not in self.words,
        }
        return tuple(name for name, wanted in on.items() if wanted)

    @property
    def builtins(self) -> list[str]:
        return self.values(_BUILTINS)

    @property
    def plugins(self) -> list[str]:
        return [word.partition("=")[2] for word in self._matching("-fpass-plugin=")]

    def values(self, option: str) -> list[str]:
        return [found[-1] for found in surviving.options(self.words) if found[0] == option]

    def last(self, option: str) -> str:
        return "".join(self.values(option)[-1:])

    def printing(self, action: str) -> list[str]:
        """The words of a compile that prints its assembly or its IR, and writes no code."""
        words = self._without(["-o", "-split-dwarf-output"])
        return [*(action if w in _ACTIONS else w for w in words), "-o", "-", *self.words[-3:]]

    def whole(self, output: str | None = None) -> Finished:
        """clang's own compile. With another `output`, it writes none of the real one's files."""
        words = self._without(["-o", *_BESIDE_OUTPUT]) if output else self.words[:-3]
        return _run([*words, *(["-o", output] if output else []), *self.words[-3:]], self._stdin)

    def front_end(self, *, builtins: bool) -> tuple[Finished, bytes]:
        """Gives bitcode that no pass has seen. Standard output is for what the user asks there."""
        words = self._without(["-o", *([] if builtins else [_BUILTINS])], plugins=False)
        words = [word for word in words if word not in _ACTIONS]
        raw = ("-emit-llvm-bc", "-emit-llvm-uselists", "-disable-llvm-passes", "-fno-temp-file")
        with os.fdopen(os.memfd_create("bitcode", 0), "rb") as file:
            output = ("-o", f"/proc/self/fd/{file.fileno()}")
            return _run([*words, *raw, *output, *self.words[-3:]], self._stdin), file.read()

    def back_end(self, bitcode: bytes, *, optimize: bool = False) -> Finished:
        # With no passes at all, clang would not write LTO's summary either. A C++ plugin stays for
        # its callback before code generation, but must not add its passes to that -O0.
        passes = [] if optimize else ["-O0" if self.lto else "-disable-llvm-passes"]
        words = self._without(_FRONT_END_ONLY, plugins=optimize or not self.lto)
        return _run([*words, *passes, "-x", "ir", "-"], bitcode)

    def clangs_pipeline(self) -> str:
        words = self._without([*_FRONT_END_ONLY, "-o", "-split-dwarf-output"], plugins=False)
        question = ("-mllvm", "-print-pipeline-passes", "-w", "-o", "/dev/null", "-x", "ir", "-")
        return _run([*words, *question], b"").stdout.decode(errors="replace").strip()

    @cached_property
    def _stdin(self) -> bytes | None:
        return sys.stdin.buffer.read() if self.source in ("-", "/dev/stdin") else None

    def _has(self, option: str) -> bool:
        return (option,) in surviving.options(self.words)

    def _matching(self, pattern: str | re.Pattern[str]) -> list[str]:
        return [word for word in self.words if re.match(pattern, word)]

    def _without(self, options: Collection[str], *, plugins: bool = True) -> list[str]:
        """Also without the input. Each of `options` has a value."""
        return [
            word
            for option in surviving.options(self.words[:-3])
            if option[0] not in options and (plugins or not option[0].startswith("-fpass-plugin="))
            for word in option
        ]


def _run(words: Sequence[str], given: bytes | None) -> Finished:
    command = [toolchain.find("clang"), *for_clang(words)]
    return subprocess.run(command, input=given, capture_output=True, close_fds=False)
