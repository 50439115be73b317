"""`link`: from modules to a program, by way of the whole-program pipeline."""

import logging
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
from graphpm.passes.recipe import Recipe
from graphpm.pipeline import Pipeline, as_inputs, report_never_fired
from graphpm.run import objects
from graphpm.run.driver import Run
from graphpm.run.job import Job
from graphpm.run.options import Options, RunArguments, check_choice
from graphpm.run.result import Module, Result
from graphpm.run.steps import Log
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
    before, after = _recipes(f"lto<{level}>" if passes is None else passes, pre_link_passes or "")
    pre_link = Job(
        before, "bc", settings.portable_schedule, settings.grain, Target(), settings.audit
    )
    job = replace(pre_link, recipe=after, emit="obj" if emit == "exe" else emit)
    # The linker then keeps these visible, and takes them from archives.
    runtime = [f"--undefined={name}" for one in after.python_passes for name in one.symbols]
    given = as_inputs(inputs)
    if not given:
        raise Error("there is nothing to link")
    if output is not None:
        check_writable(output)

    with tempfile.TemporaryDirectory(prefix="graphpm-") as folder, settings.start() as run:
        scratch = Path(folder)
        prepared = link_inputs.prepare(run, given, pre_link, scratch)
        prepared.arguments[:0] = runtime
        run.expect("resolving symbols")
        with run.step("resolve", merge.NAME):
            linker, resolution = _resolve(prepared, link_args, LEVELS[level], scratch)
        if not resolution.modules and emit != "exe":
            raise Error(f"no input has any IR that the link needs, so there is no {emit} to emit")

        if emit != "exe" and not any(
            "x" in r for m in resolution.modules for _, r in m.symbols if "p" in r
        ):
            logging.getLogger("graphpm").warning(
                "a program would use none of these symbols, so all are dropped; "
                "to keep them, add the link argument -r or -shared"
            )
        job = replace(job, target=linker.command.target(LEVELS[level]))
        if emit == "exe" and not linker.command.relocatable:
            job = replace(job, head_asm=resolution.keep_extracted())
        code, record = Output("", []), Log(merge.NAME)
        if resolution.modules:
            run.expect("optimizing the whole program")
            arguments = (
                job,
                link_inputs.collect(run, prepared, resolution.modules),
                [module.symbols for module in resolution.modules],
            )
            code, record = run.module(
                merge.NAME,
                job,
                lambda home: Task("merge", merge.merge, (home, *arguments), home=home),
            )
            run.publish(record)
            report_never_fired([before, after], [job.optimizer_target(code.triple)])
        elif after.python_passes or after.attached:
            logging.getLogger("graphpm").warning("no input has any IR, so no pass has run")
        data = _finish(run, code, linker if emit == "exe" else None, resolution, scratch)

    result = Result("ld-temp.o", data, job, code.triple, [*prepared.logs, record], run.trace)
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
        if code.head is None:
            parts = [objects.combine(code.parts)] if code.parts else []
            return linker.link(resolution, objects.save(parts, scratch), [], [])
        head, *shards = objects.save([code.head.data, *code.parts], scratch)
        return linker.link(resolution, [head], shards, code.head.weak)
