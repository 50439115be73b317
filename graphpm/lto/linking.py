"""`link`: from modules to a program, by way of the whole-program pipeline."""

import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from graphpm.errors import Error
from graphpm.llvm.source import StrPath
from graphpm.llvm.target import Target
from graphpm.lto import inputs as link_inputs
from graphpm.lto import merge
from graphpm.lto.command import LinkCommand
from graphpm.lto.lld import Linker, Resolution
from graphpm.pipeline import Pipeline, as_inputs
from graphpm.run import objects
from graphpm.run.driver import Run
from graphpm.run.job import Job
from graphpm.run.options import Options, RunArguments, check_choice
from graphpm.run.result import Module, Result
from graphpm.run.whole import Output
from graphpm.schedulers.scheduler import Task
from graphpm.serialization.files import check_writable

LEVELS = {"O0": 0, "O1": 1, "O2": 2, "O3": 3, "Os": 2, "Oz": 2}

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
    settings = Options(**options)
    pre_link = Job(_text(pre_link_passes or ""), "bc", settings.schedule, settings.grain, Target())
    job = replace(
        pre_link,
        passes=_text(f"lto<{level}>" if passes is None else passes),
        emit="obj" if emit == "exe" else emit,
        link_time=True,
    )
    given = as_inputs(inputs)
    if not given:
        raise Error("there is nothing to link")
    if output is not None:
        check_writable(output)

    with tempfile.TemporaryDirectory(prefix="graphpm-") as folder, settings.start() as run:
        scratch = Path(folder)
        prepared = link_inputs.prepare(run, given, pre_link, scratch)
        run.expect("resolving symbols")
        with run.step("resolve", merge.NAME):
            linker, resolution = _resolve(prepared, link_args, LEVELS[level], scratch)
        if not resolution.modules and emit != "exe":
            raise Error(f"no input has any IR that the link needs, so there is no {emit} to emit")

        job = replace(job, target=linker.command.target(LEVELS[level]))
        if emit == "exe" and not linker.command.relocatable:
            job = replace(job, tail_asm=resolution.keep_extracted())
        code, spans = Output("", []), []
        if resolution.modules:
            run.expect("optimizing the whole program")
            arguments = (
                job,
                link_inputs.collect(run, prepared, resolution.modules),
                [module.symbols for module in resolution.modules],
            )
            code, record = run.module(
                merge.NAME, lambda home: Task("merge", merge.merge, (home, *arguments), home=home)
            )
            run.publish(record)
            spans = record.spans
        data = _finish(run, code, linker if emit == "exe" else None, resolution, scratch)

    result = Result("ld-temp.o", data, job, code.triple, spans, run.trace)
    if output is not None:
        result.write(output)
    return result


def _text(passes: Pipeline | str) -> str:
    return str(Pipeline(passes) if isinstance(passes, str) else passes)


def _resolve(
    inputs: link_inputs.Inputs, link_args: Sequence[str], level: int, scratch: Path
) -> tuple[Linker, Resolution]:
    """Links as `clang++` does if the bitcode needs a C++ runtime, and as `clang` does if not."""
    triple = next(iter(inputs.triples.values()), "")

    def attempt(*, cxx: bool) -> tuple[Linker, Resolution]:
        command = LinkCommand.ask_clang(triple, link_args, level, scratch, cxx=cxx)
        linker = Linker(command, inputs.arguments, inputs.names, scratch)
        return linker, linker.resolve()

    linker, resolution = attempt(cxx=False)
    has_runtime = {"-lstdc++", "-lc++"}.intersection(linker.command.after)
    if not has_runtime and any(map(_CXX_RUNTIME.match, resolution.undefined())):
        return attempt(cxx=True)
    return linker, resolution


def _finish(
    run: Run, code: Output, linker: Linker | None, resolution: Resolution, scratch: Path
) -> bytes:
    run.expect("linking")
    with run.step("link", merge.NAME):
        if linker is None:
            return objects.combine(code.parts)
        if code.tail is None:
            parts = [objects.combine(code.parts)] if code.parts else []
            return linker.link(resolution, objects.save(parts, scratch), [])
        # lld puts the code from LTO last, and so runs its constructors after native ones.
        *first, last = objects.save([*code.parts, code.tail], scratch)
        return linker.link(resolution, first, [last])
