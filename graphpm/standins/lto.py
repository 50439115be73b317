"""A link that `graphpm-ld` has found bitcode in."""

import os
from dataclasses import replace
from pathlib import Path

from graphpm.cli import commands
from graphpm.cli.arguments import parse_flags
from graphpm.errors import Error
from graphpm.lto.inputs import Inputs
from graphpm.lto.lld import Linker
from graphpm.lto.program import Program, keep_runtime
from graphpm.passes.recipe import Recipe
from graphpm.run.options import Options
from graphpm.run.result import Result
from graphpm.run.timeline import Progress
from graphpm.serialization.files import check_writable, write_file, write_files
from graphpm.standins.words import FLAGS, FROM_CC, own_flags


def link(linker: Linker, scratch: Path, progress: Progress | None) -> str:
    command, lto = linker.command, linker.command.lto
    output = command.output
    flags = parse_flags(own_flags(), FLAGS)
    compiled = FROM_CC in os.environ
    if (flags.pre_link_passes or flags.link_builtin_bitcode) and not compiled:
        raise Error("--pre-link-passes and --link-builtin-bitcode need graphpm-cc as the compiler")

    flags.load_pass_plugin += lto.plugins
    flags.llvm_options += lto.llvm_options
    flags.debug += lto.debug
    flags.link_builtin_bitcode = []
    flags.cache_dir = flags.cache_dir or lto.cache_dir
    flags.cache_size = flags.cache_size or (lto.cache_size if flags.cache_dir else None)
    if ":" not in (flags.scheduler or ""):
        flags.jobs = flags.jobs or lto.jobs or command.threads
    if lto.passes and flags.passes is not None:
        raise Error(f"give --lto-newpm-passes, or -passes in {FLAGS}, but not both")
    level = 2 if lto.level is None else lto.level
    text = lto.passes or f"lto<O{level}>" if flags.passes is None else flags.passes
    recipe = commands.pipeline_of(flags, text)._recipe.fresh(role="link", profile=lto.profile)
    # What graphpm-cc has run already is not to be reported as never having fired.
    pre_link = replace(recipe, text=f"lto-pre-link<O{level}>", role="pre-link", profile=("", ""))
    settings = Options(**commands.run_arguments(flags, progress))
    if output != "-":
        check_writable(output)

    result = _build(linker, scratch, recipe, pre_link if compiled else Recipe(""), settings, level)
    commands.write(result, f"{output}.lto.s" if lto.emit == "asm" else output)
    return commands.report(result.trace, flags, output)


def _build(
    linker: Linker, scratch: Path, recipe: Recipe, earlier: Recipe, settings: Options, level: int
) -> Result:
    command, lto = linker.command, linker.command.lto
    job = settings.job(recipe, "obj", command.target(level))
    linker.add_inputs(keep_runtime(recipe))
    with settings.start(scratch) as run:
        program = Program(run, linker, Program.resolve(run, linker), Inputs(), scratch)
        if "resolution" in lto.temps:
            write_file(f"{command.output}.resolution.txt", program.resolution.report())
        if "internalize" in lto.temps and program.resolution.modules:
            write_file(f"{command.output}.0.2.internalize.bc", program.merged())
        result = program.build(job, lto.emit, earlier)
    if "prelink" in lto.temps and lto.emit == "exe":
        names = (
            f"{command.output}.lto{f'.{n}' if n else ''}.o" for n in range(len(program.objects))
        )
        write_files(dict(zip(map(Path, names), program.objects, strict=True)))
    return result
