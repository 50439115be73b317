"""Keeps ccache from serving an object that was made with other options or another plugin.

ccache hashes the preprocessor's output, so graphpm-cc adds a digest to that. But in its direct mode
ccache runs nothing at all, and only compares the files that an earlier output had named. So unless
ccache is known to ask for the digest itself, the output also names this very file. It has __TIME__
in it, and ccache gives up its direct mode for a source that includes such a file.
"""

import itertools
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from graphpm.llvm import toolchain
from graphpm.standins import identity

ASK = "--graphpm-id"


def is_asking(words: Sequence[str]) -> bool:
    """ccache sets this for what it runs, so as not to be called again. A bisection sets it too."""
    by_ccache = os.environ.get("CCACHE_DISABLE", "bisect") != "bisect"
    return by_ccache and "-E" in words and "-P" not in words


def preprocess(clang: str, words: Sequence[str], flags: Sequence[str]) -> int:
    status = os.spawnv(os.P_WAIT, clang, [clang, *words])
    if status:
        return status
    names = [f"<graphpm {identity.digest(flags)}>", *map(str, identity.inputs(flags))]
    names += [] if ASK in os.environ.get("CCACHE_COMPILERCHECK", "") else [__file__]
    lines = os.fsencode("".join(f"# 1 {toolchain.quoted(name)}\n" for name in names))
    outputs = [then for word, then in itertools.pairwise(words) if word == "-o"]
    if outputs[-1:] in ([], ["-"]):
        sys.stdout.buffer.write(lines)
    else:
        with Path(outputs[-1]).open("ab") as file:
            file.write(lines)
    return 0
