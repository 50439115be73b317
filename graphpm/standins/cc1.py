"""One command line of `clang -cc1`: what it asks for, and how to run a part of it alone."""

import re
import subprocess
import sys
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from graphpm.llvm import toolchain

if TYPE_CHECKING:
    from graphpm.bisection.limits import Limit

Finished = subprocess.CompletedProcess[bytes]

_ACTIONS = ("-emit-obj", "-S", "-emit-llvm-bc", "-emit-llvm")
_BUILTINS = "-mlink-builtin-bitcode"
_FRONT_END_ONLY = (_BUILTINS, "-mlink-bitcode-file", "-serialize-diagnostic-file")
_LEVELS = {"": "1", "g": "1", "fast": "3"}

# These act on clang's optimizer without showing in its pipeline, or tie it to the front end.
_NEEDS_CLANG = re.compile(
    r"-(Rpass|opt-record-|ftime-|fdebug-pass-manager|fveclib=(?!none)|fembed-|ffat-lto-objects"
    r"|funified-lto|fthinlto-index|fthin-link-bitcode|mlink-builtin-bitcode-postopt|stats-file"
    r"|fverify-debuginfo|llvm-verify-each|plugin$)"
)
# These may add passes. Whether they have is found by asking clang.
_ADDS_PASSES = re.compile(
    r"-(fsanitize=|fsanitize-coverage|fprofile-(?!update)|coverage-|fmemory-profile"
    r"|fpseudo-probe|fdebug-info-for-profiling)"
)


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
        """Whether clang's optimizer would run."""
        acts = any(action in self.words for action in _ACTIONS)
        return acts and self.words[-3:-2] == ["-x"] and "-disable-llvm-passes" not in self.words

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

    @property
    def needing_clang(self) -> list[str]:
        return self._matching(_NEEDS_CLANG)

    @property
    def adding_passes(self) -> list[str]:
        return self._matching(_ADDS_PASSES)

    def values(self, option: str) -> list[str]:
        return [
            value for word, value in zip(self.words, self.words[1:], strict=False) if word == option
        ]

    def last(self, option: str) -> str:
        return "".join(self.values(option)[-1:])

    def printing(self, action: str) -> list[str]:
        """The words of a compile that prints its assembly or its IR, and writes no code."""
        words = self._without(["-o", "-split-dwarf-output"])
        return [*(action if w in _ACTIONS else w for w in words), "-o", "-", *self.words[-3:]]

    def whole(self, output: str | None = None) -> Finished:
        """clang's own compile."""
        words = self._without(["-o"]) if output else self.words[:-3]
        return _run([*words, *(["-o", output] if output else []), *self.words[-3:]], self._stdin)

    def front_end(self, *, builtins: bool) -> Finished:
        """Gives bitcode that no pass has seen."""
        words = self._without(["-o", *([] if builtins else [_BUILTINS])])
        words = [word for word in words if word not in _ACTIONS]
        raw = ("-emit-llvm-bc", "-emit-llvm-uselists", "-disable-llvm-passes", "-o", "-")
        return _run([*words, *raw, *self.words[-3:]], self._stdin)

    def back_end(self, bitcode: bytes, *, optimize: bool = False) -> Finished:
        words = self._without(_FRONT_END_ONLY, plugins=optimize)
        # With no passes at all, clang would not write LTO's summary either.
        passes = [] if optimize else ["-O0" if self.lto else "-disable-llvm-passes"]
        return _run([*words, *passes, "-x", "ir", "-"], bitcode)

    def clangs_pipeline(self) -> str:
        words = self._without([*_FRONT_END_ONLY, "-o", "-split-dwarf-output"], plugins=False)
        question = ("-mllvm", "-print-pipeline-passes", "-w", "-o", "/dev/null", "-x", "ir", "-")
        return _run([*words, *question], b"").stdout.decode(errors="replace").strip()

    @cached_property
    def _stdin(self) -> bytes | None:
        return sys.stdin.buffer.read() if self.source in ("-", "/dev/stdin") else None

    def _matching(self, pattern: str | re.Pattern[str]) -> list[str]:
        return [word for word in self.words if re.match(pattern, word)]

    def _without(self, options: Collection[str], *, plugins: bool = True) -> list[str]:
        """Also without the input. Each of `options` has a value."""
        kept, stream = [], iter(self.words[:-3])
        for word in stream:
            if word in options:
                next(stream)
            elif plugins or not word.startswith("-fpass-plugin="):
                kept.append(word)
        return kept


def _run(words: Sequence[str], given: bytes | None) -> Finished:
    command = [toolchain.find("clang"), *words]
    return subprocess.run(command, input=given, capture_output=True, close_fds=False)
