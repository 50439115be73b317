"""`link`: from modules to a program, by way of the whole-program pipeline."""

import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from graphpm.api.options import Options, RunArguments, check_choice
from graphpm.api.pipeline import Pipeline, as_inputs
from graphpm.api.result import Module, Result
from graphpm.errors import Error
from graphpm.llvm.source import Source, StrPath
from graphpm.llvm.target import LEVELS
from graphpm.lto.command import lld_arguments
from graphpm.lto.driver import MERGES, Link, SplitFailsLink
from graphpm.lto.inputs import Inputs, prepare
from graphpm.lto.lld import Arguments, ChildLld, Request
from graphpm.observe.log import Log
from graphpm.pipeline.recipe import Recipe
from graphpm.report.timing import timing_report
from graphpm.serialization.files import check_writable, write_files
from graphpm.tasks.load.merge import NAME

_CXX_RUNTIME = re.compile(
    r"_Z(n[wa]|d[la]|[A-Z]*S[tasiod]|T[VI]N10__cxxabiv1|T[IS]P?K?[a-z]$)|__gxx_personality"
    r"|__cxa_(?!atexit|finalize)|__dynamic_cast"
)


class LinkArguments(RunArguments, total=False):
    """The option that only `link` takes."""

    merge: str
    """How the program is optimized: `"whole"` merges it into one module, and `"regions"` cuts it
    into parts along its call graph. The default, `"auto"`, takes regions for a large program unless
    something needs to see all of it. See docs/regions.md."""


@dataclass(frozen=True)
class LinkForm:
    """The arguments of `link` that say how to link, whatever the inputs and the passes are."""

    level: str
    emit: str
    link_args: Sequence[str]
    merge: str

    def __post_init__(self) -> None:
        check_choice("the level", self.level, LEVELS)
        check_choice("emit", self.emit, ("exe", "obj", "asm", "bc", "ll"))
        if isinstance(self.link_args, str):
            raise Error(f"expected a list of link arguments, not just {self.link_args!r}")
        check_choice("merge", self.merge, MERGES)


def link(
    inputs: Iterable[Module | StrPath],
    output: StrPath | None = None,
    *,
    level: str = "O2",
    passes: Pipeline | str | None = None,
    pre_link_passes: Pipeline | str | None = None,
    emit: str = "exe",
    link_args: Sequence[str] = (),
    **options: Unpack[LinkArguments],
) -> Result:
    """Links a program with link-time optimization, as `graphpm link` does.

    The inputs are modules, or the paths of IR files, archives, native objects and shared libraries.
    The output is in the result, and is also written to `output` if you give that.

    `level` is one of `"O0"` to `"O3"`, `"Os"` and `"Oz"`, and selects a pipeline such as `lto<O2>`,
    which `passes` replaces. `pre_link_passes` runs on each module before the link. If one of those
    two is text and the other is a `Pipeline`, the text takes the other's plugins and extensions.

    `emit` is `"exe"`, or it is `"obj"`, `"asm"`, `"bc"` or `"ll"` to stop earlier, with the
    optimized program in that form. `link_args` go to clang, as in `["-shared", "-lm"]`.
    """
    form = LinkForm(level, emit, link_args, options.pop("merge", "auto"))
    settings = Options.of(options)
    before, after = recipes(f"lto<{level}>" if passes is None else passes, pre_link_passes or "")
    given = link_inputs(inputs)
    if output is not None:
        check_writable(output)
    return link_prepared(prepare(given, before, settings), before, after, form, settings, output)


def link_inputs(inputs: Iterable[Module | StrPath]) -> list[Source | StrPath]:
    if not (given := as_inputs(inputs)):
        raise Error("there is nothing to link")
    return given


def link_prepared(
    prepared: Inputs,
    before: Recipe,
    after: Recipe,
    form: LinkForm,
    settings: Options,
    output: StrPath | None = None,
) -> Result:
    """Links inputs that have been through the pipeline `before`, with the pipeline `after`."""
    level, link_args = form.level, form.link_args
    triple = next(iter(prepared.triples.values()), "")
    name = "a.out" if output is None else str(output)
    # As `clang++` links if the bitcode needs a C++ runtime, and as `clang` does if not.
    cxx = any(map(_CXX_RUNTIME.match, prepared.undefined))
    failed_with = ""
    while True:
        words = lld_arguments(prepared.arguments, triple, link_args, cxx=False)
        has_runtime = not {"-lstdc++", "-lc++"}.isdisjoint(words)
        if cxx and not has_runtime:
            words = lld_arguments(prepared.arguments, triple, link_args, cxx=True)
        with closing(ChildLld([f"--lto-O{LEVELS[level]}", *words], prepared.files, name)) as lld:
            arguments = lld.arguments()
            recipe = _with_lld_options(after, arguments, level)
            started = Link(lld, arguments, recipe, form.merge, failed_with=failed_with)
            if not (cxx or has_runtime) and _needs_cxx_runtime(started.request):
                # Only an archive's member needs it, which could not be known beforehand.
                cxx = True
                continue
            try:
                return _finish(started, lld, prepared, settings, before, form.emit, output)
            except SplitFailsLink as problem:
                failed_with = str(problem)


def _finish(
    started: Link,
    lld: ChildLld,
    prepared: Inputs,
    options: Options,
    earlier: Recipe,
    emit: str,
    output: StrPath | None,
) -> Result:
    built = started.build(options, earlier, emit, prepared.run)
    if emit == "exe" and built.job.emit == "obj":
        data = started.finish(built)
    else:
        lld.stop()
        lld.relay()
        data = built.outputs[0].data
    if started.settings.time_passes and not built.left_to_lld:
        sys.stderr.write(timing_report(built.run.trace, started.settings.output))

    relocatable = started.settings.arguments.named("relocatable")
    program = emit == "exe" and built.job.emit == "obj" and not relocatable
    if output is not None and data is not None:
        # lld replaces a symbolic link, and does not write to the file that it points to.
        write_files({Path(output): data}, executable=program, follow=emit != "exe")
    triple = built.outputs[0].triple if built.outputs else ""
    logs = [*prepared.logs, *(built.logs or [Log(NAME)])]
    trace = built.run.trace
    return Result("ld-temp.o", data or b"", built.job, triple, logs, trace, _executable=program)


def _needs_cxx_runtime(request: Request) -> bool:
    symbols = [symbol for module in request.modules for symbol in module.symbols]
    undefined = {name for name, _ in symbols} - {name for name, how in symbols if "p" in how}
    return any(map(_CXX_RUNTIME.match, undefined))


def _with_lld_options(recipe: Recipe, arguments: Arguments, level: str) -> Recipe:
    """The link arguments may have passes and plugins of their own."""
    if (asked := int(arguments.last("lto-O"))) != LEVELS[level]:
        raise Error(f"the link arguments ask for level {asked}: give -O to graphpm itself")
    if plugins := arguments.values("load-pass-plugin"):
        recipe = recipe.with_plugins_of(Pipeline(plugins=plugins)._recipe)
    if text := arguments.last("lto-newpm-passes"):
        if not recipe.is_standard:
            raise Error("give --lto-newpm-passes, or passes to graphpm itself, but not both")
        recipe = Pipeline._of(recipe)._with_text(text)._recipe
    return replace(recipe, role="link")


def recipes(passes: Pipeline | str, pre_link: Pipeline | str) -> tuple[Recipe, Recipe]:
    """Text takes its plugins and extensions from the other pipeline."""
    if isinstance(passes, str):
        passes = pre_link._with_text(passes) if isinstance(pre_link, Pipeline) else Pipeline(passes)
    if isinstance(pre_link, str):
        pre_link = passes._with_text(pre_link)
    elif passes._recipe.prepares_modules and not pre_link._recipe.prepares_modules:
        raise Error("builtins are linked before the merge: give them to the pre-link pipeline")
    return pre_link._recipe.fresh(role="pre-link"), passes._recipe.fresh(role="link")
