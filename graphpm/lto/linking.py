"""`link`: from modules to a program, by way of the whole-program pipeline."""

import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from graphpm.errors import Error
from graphpm.llvm.options import parse_llvm_options
from graphpm.llvm.source import StrPath
from graphpm.llvm.target import LEVELS, Target
from graphpm.lto import inputs as link_inputs
from graphpm.lto.command import LinkCommand
from graphpm.lto.lld import Linker
from graphpm.lto.program import Program, keep_runtime
from graphpm.passes.recipe import Recipe
from graphpm.pipeline import Pipeline, as_inputs
from graphpm.run.options import Options, RunArguments, check_choice
from graphpm.run.result import Module, Result
from graphpm.serialization.files import check_writable

_CXX_RUNTIME = re.compile(
    r"_Z(n[wa]|d[la]|[A-Z]*S[tasiod]|T[VI]N10__cxxabiv1|T[IS]P?K?[a-z]$)|__gxx_personality"
    r"|__cxa_(?!atexit|finalize)|__dynamic_cast"
)


def link(
    inputs: Iterable[Module | StrPath],
    output: StrPath | None = None,
    *,
    level: str = "O2",
    passes: Pipeline | str | None = None,
    pre_link_passes: Pipeline | str | None = None,
    emit: str = "exe",
    link_args: Sequence[str] = (),
    **options: Unpack[RunArguments],
) -> Result:
    """Links modules, archives and native objects with link-time optimization.

    `passes` replaces `lto<level>`. `link_args` are for clang, as in `["-shared", "-lm"]`.
    The result is also written to `output`, if that is given.
    """
    check_choice("the level", level, LEVELS)
    check_choice("emit", emit, ("exe", "obj", "asm", "bc", "ll"))
    if isinstance(link_args, str):
        raise Error(f"expected a list of link arguments, not just {link_args!r}")
    settings = Options.of(options)
    before, after = _recipes(f"lto<{level}>" if passes is None else passes, pre_link_passes or "")
    given = as_inputs(inputs)
    if not given:
        raise Error("there is nothing to link")
    if output is not None:
        check_writable(output)

    with (
        tempfile.TemporaryDirectory(prefix="graphpm-") as folder,
        settings.start(Path(folder)) as run,
    ):
        scratch = Path(folder)
        prepared = link_inputs.prepare(run, given, settings.job(before, "bc", Target()), scratch)
        prepared.arguments[:0] = keep_runtime(after)
        triple = next(iter(prepared.triples.values()), "")
        # As `clang++` links if the bitcode needs a C++ runtime, and as `clang` does if not.
        for cxx in (False, True):
            command = LinkCommand.ask_clang(triple, link_args, LEVELS[level], scratch, cxx=cxx)
            linker = Linker(command, prepared.arguments, prepared.names, scratch, output)
            resolution = Program.resolve(run, linker)
            has_runtime = {"-lstdc++", "-lc++"}.intersection(command.after)
            if has_runtime or not any(map(_CXX_RUNTIME.match, resolution.undefined())):
                break
        also = parse_llvm_options(command.lto.llvm_options)
        after = replace(after, llvm_options=(*after.llvm_options, *also))
        job = settings.job(after, "obj", command.target(LEVELS[level]))
        result = Program(run, linker, resolution, prepared, scratch).build(job, emit, before)

    if output is not None:
        result.write(output)
    return result


def _recipes(passes: Pipeline | str, pre_link: Pipeline | str) -> tuple[Recipe, Recipe]:
    """Text takes its plugins and extensions from the other pipeline."""
    if isinstance(passes, str):
        passes = pre_link._with_text(passes) if isinstance(pre_link, Pipeline) else Pipeline(passes)
    if isinstance(pre_link, str):
        pre_link = passes._with_text(pre_link)
    elif passes._recipe.prepares_modules and not pre_link._recipe.prepares_modules:
        raise Error("builtins are linked before the merge: give them to the pre-link pipeline")
    return pre_link._recipe.fresh(role="pre-link"), passes._recipe.fresh(role="link")
