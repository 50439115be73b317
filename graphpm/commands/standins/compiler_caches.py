"""Keeps ccache and sccache from serving an object that was made with other options or passes.

On a hit they may run nothing of ours, so all that graphpm can decide is what they store.

- Both hash the preprocessor's output, so graphpm-cc adds a digest to that.
- In their direct modes they skip the preprocessor, and only compare the files that an earlier
  output had named. So the output also names a file that makes them give up that mode.
- Where neither would reach the key, ccache is kept from storing the object, or the compile is
  refused with the setting that helps.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from graphpm.commands.standins import identity
from graphpm.commands.standins.cc1 import Compile
from graphpm.commands.standins.jobs import Jobs
from graphpm.commands.standins.words import for_clang
from graphpm.errors import Error
from graphpm.llvm import toolchain

_CHECK = "%compiler% --graphpm-id"
# ccache has no direct mode for a source that includes a file with __TIME__ in it, such as this one.
# sccache has none if a file is missing, whatever its settings.
_NO_DIRECT_MODE = {"ccache": __file__, "sccache": f"{__file__}.missing"}
_PREPROCESSED_BY_CCACHE = ("c", "c++", "objective-c", "objective-c++", "cuda", "hip")


def answer(
    cache: tuple[str, int], clang: str, words: list[str], flags: Sequence[str]
) -> int | None:
    """The exit status, or None if the command is to go on as usual. It may add to the `words`."""
    name, process = cache
    jobs = Jobs(clang, words)
    compiles = [Compile(job[1:]) for job in jobs.compiles]
    flags = [*flags, *(f"-load-pass-plugin={path}" for one in compiles[:1] for path in one.plugins)]
    settings = _ccache_settings(process) if name == "ccache" else {}
    asks = "--graphpm-id" in settings.get("compiler_check", "")
    if (
        compiles
        and len(compiles) == len(jobs.commands)
        and all(one.preprocesses for one in compiles)
    ):
        marks = [f"<graphpm {identity.digest(flags)}>", *map(str, identity.inputs(flags))]
        more = identity.beyond_digest(flags)
        marks += [f"<graphpm {more}>"] if more else []
        marks += [_NO_DIRECT_MODE[name]] if more or not asks else []
        if name == "sccache" and more is None:
            marks.append(f"<graphpm {os.urandom(16).hex()}>")  # So that it is never found.
        return _preprocess(clang, words, compiles[-1].output, marks)
    if name != "ccache" or not (coding := [one for one in compiles if one.makes_code]):
        return None
    if not asks and (setting := _skips_preprocessor(settings)):
        raise Error(
            f"with {setting}, ccache would reuse this object after graphpm's options or passes "
            f"have changed; set CCACHE_COMPILERCHECK='{_CHECK}'"
        )
    source = compiles[0]
    marked = source.language in _PREPROCESSED_BY_CCACHE or _has_mark(source.source, flags)
    more = identity.beyond_digest(flags)
    if not marked or more is None or (more and _skips_preprocessor(settings)):
        # If there is no object, ccache stores nothing, and runs the command again without itself.
        last = jobs.commands[-1]
        for output in map(Path, Compile(last[1:]).values("-o") or [coding[-1].output]):
            if output.is_file():
                output.unlink()
        return 0
    if settings.get("depend_mode") == "true":  # Its key is then the list of dependencies.
        words[:0] = (f"-fdepfile-entry={path}" for path in identity.inputs(flags))
    return None


def _ccache_settings(process: int) -> dict[str, str]:
    shown = subprocess.run(
        ["ccache", "--show-config"], executable=f"/proc/{process}/exe", capture_output=True
    )
    lines = (line.partition(") ")[2] for line in os.fsdecode(shown.stdout).splitlines())
    settings = dict(line.partition(" = ")[::2] for line in lines)
    # From version 4.8, settings may stand before the compiler on its command line.
    for word in os.fsdecode(Path(f"/proc/{process}/cmdline").read_bytes()).split("\0")[1:]:
        key, _, value = word.partition("=")
        if key not in settings:
            break
        settings[key] = value
    return settings


def _skips_preprocessor(settings: dict[str, str]) -> str:
    """The setting under which ccache would keep its direct mode in spite of us, if there is one."""
    if settings.get("direct_mode") == "false":
        return ""
    if settings.get("depend_mode") == "true":
        return "depend_mode"
    if "time_macros" in settings.get("sloppiness", ""):
        return "sloppiness = time_macros"
    ignored = filter(None, settings.get("ignore_headers_in_manifest", "").split(":"))
    return "ignore_headers_in_manifest" if __file__.startswith(tuple(ignored)) else ""


def _has_mark(source: str, flags: Sequence[str]) -> bool:
    """Under `run_second_cpp = false`, ccache compiles what `_preprocess` has given it."""
    return Path(source).is_file() and identity.digest(flags).encode() in Path(source).read_bytes()


def _preprocess(clang: str, words: Sequence[str], output: str, marks: Sequence[str]) -> int:
    if status := subprocess.run([clang, *for_clang(words)], close_fds=False).returncode:
        return status
    lines = os.fsencode("".join(f"# 1 {toolchain.quoted(mark)}\n" for mark in marks))
    if output == "-":
        sys.stdout.buffer.write(lines)
    else:
        with Path(output).open("ab") as file:
            file.write(lines)
    return 0
