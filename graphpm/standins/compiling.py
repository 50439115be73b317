"""One compile under `graphpm-cc`: clang's front end, graphpm's pipeline, and clang's back end.

The back end stays clang's, so none of its many flags can be lost.
"""

import os
import re
import sys
from argparse import Namespace
from pathlib import Path

from graphpm.cli.arguments import parse_flags
from graphpm.errors import Error
from graphpm.llvm import toolchain
from graphpm.passes.points import LINK_TIME, point_named
from graphpm.standins.cc1 import SMALL, Compile, Finished, LeftToClang
from graphpm.standins.words import FLAGS, LIMITS, become, notice, own_flags

_PROFILING = re.compile("profil|pseudo-probe")


def compile_(words: list[str]) -> int:
    cc1, clang = Compile(words), toolchain.find("clang")
    if not cc1.makes_code:
        become(clang, words)
    flags = parse_flags(own_flags(), FLAGS)
    cc1.words[1:1] = (word for option in flags.llvm_options for word in ("-mllvm", option))
    if limited := bool(os.environ.get(LIMITS)):
        from graphpm.standins.limited import LimitedCompile

        cc1 = LimitedCompile(cc1.words, flags)
    passes = _own_passes(flags, cc1)
    wanted = bool(passes or flags.trace or flags.time_passes or flags.grain or flags.audit)
    wanted |= bool(flags.report or flags.debug or flags.instrumentation or flags.timeout)
    wanted |= flags.schedule not in ("parallel", "serial")
    try:
        if unusual := cc1.needing_clang or ([] if wanted else cc1.adding_passes):
            raise LeftToClang(unusual[0])
        if not wanted and cc1.level == "O0":
            return _relay(cc1.whole()) if limited else become(clang, cc1.words)
        return _in_parts(cc1, flags, wanted=wanted)
    except LeftToClang as reason:
        if passes:
            raise Error(
                f"{cc1.source}: {passes[0]} cannot run at compile time: only clang's own "
                f"pipeline has {reason}. Passes can still run at link time"
            ) from None
        causes = [*cc1.needing_clang, *cc1.adding_passes]
        if causes and all(map(_PROFILING.search, causes)):
            # In such a build that is every file, so it goes unsaid.
            return _relay(cc1.whole()) if limited else become(clang, cc1.words)
        notice(f"{cc1.source} is left to clang's own pipeline, because of {reason}")
        return _relay(cc1.whole())


def _own_passes(flags: Namespace, cc1: Compile) -> list[str]:
    """What the user has asked for that clang could not run here."""
    text = flags.pre_link_passes if cc1.lto else flags.passes
    found = [] if text is None else [repr(text)]
    found += [flags.graph] if flags.graph is not None and not cc1.lto else []
    found += flags.link_builtin_bitcode
    later = LINK_TIME if cc1.lto else ()
    found += (repr(text) for point, text in flags.extensions if point_named(point) not in later)
    for path in flags.load_pass_plugin:
        from graphpm.python_passes.plugins import load  # It loads LLVM.

        declared, native = load([path])
        if native or any(
            point not in later for one in declared for point in getattr(one, "at", ())
        ):
            found.append(path)
    return found


def _in_parts(cc1: Compile, flags: Namespace, *, wanted: bool) -> int:
    front = cc1.front_end(builtins=not wanted)
    if front.returncode:
        return _relay(front, output=False)
    warnings: list[str] = []
    if wanted or cc1.limit or len(front.stdout) >= SMALL:
        from graphpm.standins.optimizing import optimize

        bitcode, warnings = optimize(cc1, flags, front, builtins=wanted)
        back = cc1.back_end(bitcode)
    else:
        back = cc1.back_end(front.stdout, optimize=True)
    not_llvms = [text for text in warnings if not text.startswith(cc1.source)]
    if back.stderr or not_llvms != warnings:
        # Only with the source at hand does clang word these as usual, and heed -Werror for them.
        own = cc1.whole(os.devnull)
        stricter = own.returncode and b"-Werror" in own.stderr
        if stricter or bool(own.returncode) == bool(back.returncode):
            if stricter and Path(cc1.output).is_file():
                Path(cc1.output).unlink()
            sys.stdout.buffer.write(back.stdout)
            own.stderr += _said(not_llvms)
            return _relay(own, output=False)
    back.stderr = front.stderr + _said(warnings) + back.stderr
    return _relay(back)


def _said(warnings: list[str]) -> bytes:
    return "".join(f"graphpm: warning: {text}\n" for text in warnings).encode(errors="replace")


def _relay(done: Finished, *, output: bool = True) -> int:
    sys.stdout.buffer.write(done.stdout if output else b"")
    sys.stderr.buffer.write(done.stderr)
    return done.returncode
