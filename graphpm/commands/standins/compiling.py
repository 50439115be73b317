"""One compile under `graphpm-cc`: clang's front end, graphpm's pipeline, and clang's back end.

The back end stays clang's, so that it can be given all of its flags again. `surviving.py` lists
those for which that is enough.
"""

import os
import re
import sys
from argparse import Namespace
from pathlib import Path

from graphpm.commands.arguments import parse_flags
from graphpm.commands.standins import surviving
from graphpm.commands.standins.asked import at_compile_time
from graphpm.commands.standins.cc1 import SMALL, Compile, Finished, LeftToClang
from graphpm.commands.standins.words import (
    FLAGS,
    LIMITS,
    become,
    for_clang,
    may_be_large,
    notice,
    own_flags,
)
from graphpm.errors import Error
from graphpm.llvm import toolchain

_PROFILING = re.compile("profil|pseudo-probe")


def compile_(words: list[str]) -> int:
    cc1, clang = Compile(words), toolchain.find("clang")
    if not cc1.optimizes:
        become(clang, for_clang(words))
    flags = parse_flags(own_flags(), FLAGS)
    cc1.words[1:1] = (word for option in flags.llvm_options for word in ("-mllvm", option))
    passes = at_compile_time(flags, cc1)
    if limited := bool(os.environ.get(LIMITS)) and cc1.is_the_drivers:
        from graphpm.commands.standins.limited import LimitedCompile

        cc1 = LimitedCompile(cc1.words, flags)

    def by_clang() -> int:
        return _relay(cc1.whole()) if limited else become(clang, for_clang(cc1.words))

    wanted = bool(passes or flags.trace or flags.time_passes or flags.grain or flags.audit)
    wanted |= bool(flags.report or flags.debug or flags.instrumentation or flags.timeout)
    wanted |= flags.schedule not in ("parallel", "serial")
    if not wanted and (cc1.level == "O0" or not (limited or may_be_large(cc1.source))):
        return by_clang()
    doubtful = _doubtful(cc1, for_passes=bool(passes))
    try:
        if doubtful:
            raise LeftToClang(doubtful[0])
        return _in_parts(cc1, flags, wanted=wanted, has_passes=bool(passes))
    except LeftToClang as reason:
        if passes:
            raise Error(
                f"{cc1.source}: {passes[0]} cannot run at compile time: only clang's own "
                f"pipeline has {reason}. Passes can still run at link time"
            ) from None
        # With a profile that is every file of the build, so it goes unsaid.
        if wanted and not (doubtful and all(map(_PROFILING.search, doubtful))):
            notice(f"{cc1.source} is left to clang's own pipeline, because of {reason}")
        return by_clang() if doubtful else _relay(cc1.whole())


def _doubtful(cc1: Compile, *, for_passes: bool) -> list[str]:
    """The options that stand in the way. Some change only how well the optimizer does, which is no
    reason to refuse a pass of the user's."""
    if not cc1.is_the_drivers:
        return ["a command for -cc1 that does not end with -x and the input"]
    tolerated = {surviving.FUSES_ALL, *surviving.FINITE_MATH}
    tolerated |= {surviving.ONE_THREAD} if cc1.emits_ir else set()
    found = surviving.doubtful(cc1.words[:-1])
    return [option for option in found if not (for_passes and option in tolerated)]


def _in_parts(cc1: Compile, flags: Namespace, *, wanted: bool, has_passes: bool) -> int:
    front, bitcode = cc1.front_end(builtins=not wanted)
    if front.returncode:
        return _relay(front)
    warnings: list[str] = []
    if wanted or cc1.limit or len(bitcode) >= SMALL:
        from graphpm.commands.standins.optimizing import optimize

        bitcode, warnings = optimize(cc1, flags, bitcode, builtins=wanted, has_passes=has_passes)
        back = cc1.back_end(bitcode)
    else:
        back = cc1.back_end(bitcode, optimize=True)
    back.stdout = front.stdout + back.stdout
    not_llvms = [text for text in warnings if not text.startswith(cc1.source)]
    if _has_diagnostics(back) or not_llvms != warnings:
        # Only with the source at hand does clang word these as usual, and heed -Werror for them.
        own = cc1.whole(os.devnull)
        stricter = own.returncode and b"-Werror" in own.stderr
        if stricter or bool(own.returncode) == bool(back.returncode):
            if stricter and Path(cc1.output).is_file():
                Path(cc1.output).unlink()
            own.stdout, own.stderr = back.stdout, own.stderr + _said(not_llvms)
            return _relay(own)
    back.stderr = front.stderr + _said(warnings) + back.stderr
    return _relay(back)


def _has_diagnostics(done: Finished) -> bool:
    """Not all that is printed is one: a plugin may print too."""
    return bool(done.returncode or re.search(rb"(warning|error|remark): ", done.stderr))


def _said(warnings: list[str]) -> bytes:
    return "".join(f"graphpm: warning: {text}\n" for text in warnings).encode(errors="replace")


def _relay(done: Finished) -> int:
    sys.stdout.buffer.write(done.stdout)
    sys.stderr.buffer.write(done.stderr)
    return done.returncode
