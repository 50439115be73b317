"""What each command does with its arguments. What only one of them needs is imported by that one,
as a build may start thousands of small commands."""

import logging
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from graphpm.api.options import RunArguments
from graphpm.api.pipeline import CompileArguments, Pipeline, as_inputs
from graphpm.api.result import Module, Result, combined_graph
from graphpm.commands.arguments import has_pipeline
from graphpm.engine.timeline import Progress
from graphpm.errors import Error
from graphpm.llvm.source import Source, StrPath, blame
from graphpm.llvm.target import LEVELS
from graphpm.observe.unused import report_unattached
from graphpm.passes.points import point_named
from graphpm.passes.tree import Pass
from graphpm.pipeline.identity import digest
from graphpm.report.timing import timing_report
from graphpm.schedulers.budget import Budget
from graphpm.serialization.files import check_writable, write_file, write_files
from graphpm.serialization.trace import Trace

_SUFFIXES = {"bc": ".bc", "ll": ".ll", "obj": ".o", "asm": ".s"}
_OF_A_RUN = (
    *("trace", "report", "time_passes", "mcpu", "mattr"),
    *sorted(RunArguments.__optional_keys__ - {"progress", "detail"}),
)
_UNSET: tuple[object, ...] = (None, False, "", [], "parallel")


def execute(arguments: Namespace, progress: Progress | None) -> str:
    """Returns a report for standard error."""
    if arguments.command == "report":
        compare = None if arguments.compare is None else Pipeline(arguments.compare)
        _write_report(Trace.read(arguments.trace), arguments.output, compare)
        return ""
    with reporting_failure(arguments, arguments.output):
        trace = build(arguments, run_arguments(arguments, progress))
    return report(trace, arguments, arguments.output) if trace else ""


def build(arguments: Namespace, options: RunArguments) -> Trace | None:
    return {"opt": _opt, "link": _link, "graph": _graph}[arguments.command](arguments, options)


def run_arguments(arguments: Namespace, progress: Progress | None) -> RunArguments:
    Budget.whole_process = True
    saved = [path for path in (arguments.trace, arguments.report) if path]
    for path in (path for path in saved if not _is_folder(path)):
        check_writable(path)
    drawn = getattr(arguments, "command", "") == "graph" and arguments.output.endswith(".html")
    if arguments.follow and not (saved or drawn):
        raise Error("--follow needs --report or --trace, which is where the changes go")
    own = {"progress": progress, "detail": bool(saved) or drawn}
    names = RunArguments.__optional_keys__ - own.keys()
    return cast(RunArguments, {name: getattr(arguments, name) for name in names} | own)


def report(trace: Trace, arguments: Namespace, output: str) -> str:
    if arguments.trace:
        trace.write(_place(arguments.trace, output, ".json"))
    if arguments.report:
        _write_report(trace, _place(arguments.report, output, ".html"))
    return timing_report(trace, output) if arguments.time_passes else ""


@contextmanager
def reporting_failure(arguments: Namespace, output: str) -> Iterator[None]:
    """A run that fails still writes its trace and its report."""
    try:
        yield
    except Error as problem:
        if problem.trace:
            with suppress(Error):  # The first failure is the one to tell of.
                report(problem.trace, arguments, output)
        raise


def _write_report(subject: Any, path: StrPath, compare: Any = None) -> None:
    from graphpm.api.reporting import write_report

    write_report(subject, path, compare=compare)


def _place(given: str, output: str, suffix: str) -> Path:
    """A build has many outputs, so a folder gets a file for each."""
    if not _is_folder(given):
        return Path(given)
    with blame(given):
        Path(given).mkdir(parents=True, exist_ok=True)
    place = Path(output).absolute()
    return Path(given, f"{place.name}-{digest(str(place))[:8]}{suffix}")


def _is_folder(path: str) -> bool:
    return path.endswith("/") or Path(path).is_dir()


def _opt(arguments: Namespace, options: RunArguments) -> Trace | None:
    names, output, emit = arguments.inputs or ["-"], arguments.output, arguments.emit or "bc"
    level = arguments.level
    pipeline = chosen_pipeline(arguments, f"default<{level}>" if level else "")
    if alone := set(arguments.load) - set(arguments.load_pass_plugin):
        raise Error(f"{min(alone)}: -load is for the legacy pass manager; give -load-pass-plugin")
    if arguments.print_pipeline_passes:
        _print_pipeline(pipeline, names, arguments)
        return None
    check_plugins_are_used(arguments, pipeline, in_build=False)
    writes = not arguments.disable_output
    if not writes and output != "-":
        logging.getLogger("graphpm").warning("%s is not written, under -disable-output", output)
    several = writes and (len(names) > 1 or _is_folder(output))
    paths = _paths_in_folder(names, output, _SUFFIXES[emit]) if several else []
    if writes and not several:
        _check_output(output, emit, force=arguments.force)
    settings = _for_target(arguments, options)
    settings["relocation_model"] = arguments.relocation_model
    asked = arguments.codegen_opt_level
    settings["codegen_level"] = LEVELS[level or "O2"] if asked is None else asked
    results = pipeline.run_all(_inputs(names), emit=emit, **settings)
    if several:
        with blame(output):
            Path(output).mkdir(parents=True, exist_ok=True)
        write_files({path: result.data for path, result in zip(paths, results, strict=True)})
    elif writes:
        write(results[0], output)
    return results[0].trace


def _print_pipeline(pipeline: Pipeline, names: list[str], arguments: Namespace) -> None:
    """As `opt` does, with the passes that it adds to verify and to write."""
    last = ["verify"] if pipeline._recipe.verifies else []
    if not arguments.disable_output:
        last.append("print" if arguments.emit == "ll" else "BitcodeWriterPass")
    for item in as_inputs(_inputs(names)):
        source = item if isinstance(item, Source) else Source.read(item)
        triple = source.parse(arguments.mtriple, pipeline._recipe.opt_options).outline().triple
        printed = (one for item in pipeline.expand(triple) for one in _as_llvm_prints(item))
        print(",".join([*map(str, printed), *last]))


def _as_llvm_prints(item: Pass) -> Sequence[Pass]:
    """It shows neither the inliner's wrapper, nor what that runs after its walk of the SCCs."""
    names = [child.name for child in item.children]
    wraps = item.name == "module" and "cgscc" in names
    return item.children[: names.index("cgscc") + 1] if wraps else [item]


def _link(arguments: Namespace, options: RunArguments) -> Trace:
    from graphpm.lto import linking

    emit, level = arguments.emit or "exe", arguments.level or "O2"
    _check_output(arguments.output, emit)
    pipeline = chosen_pipeline(arguments, f"lto<{level}>")
    check_plugins_are_used(arguments, pipeline, in_build=True)
    result = linking.link(
        _inputs(arguments.inputs),
        None if arguments.output == "-" else arguments.output,
        level=level,
        passes=pipeline,
        pre_link_passes=arguments.pre_link_passes,
        emit=emit,
        link_args=arguments.link_args,
        merge=arguments.merge,
        **options,
    )
    if arguments.output == "-":
        write(result, "-")
    return result.trace


def _graph(arguments: Namespace, options: RunArguments) -> Trace | None:
    from graphpm.graph import export

    form = Path(arguments.output).suffix.removeprefix(".")
    if form not in (*export.FORMATS, "html"):
        raise Error(f"{arguments.output}: the name must end in .html, .json, .dot or .svg")
    if arguments.compare is not None and form != "html":
        raise Error("only the .html page can compare two pipelines")
    check_writable(arguments.output)
    default = f"default<{arguments.level or 'O2'}>"
    pipeline = chosen_pipeline(arguments, default)
    trace = None
    if arguments.inputs:
        results = pipeline.run_all(_inputs(arguments.inputs), **_for_target(arguments, options))
        graph, trace = combined_graph(results), results[0].trace
    elif unused := [name for name in _OF_A_RUN if getattr(arguments, name) not in _UNSET]:
        name = "debugging" if unused[0] == "debug" else f"--{unused[0].replace('_', '-')}"
        raise Error(f"without an input nothing runs, so {name} would have no effect")
    else:
        graph = pipeline.graph(arguments.mtriple or None)
    if form == "html":
        other = None if arguments.compare is None else pipeline_of(arguments, arguments.compare)
        compare = other.graph(graph.graph["triple"]) if other else None
        _write_report(trace or graph, arguments.output, compare)
    else:
        write_file(arguments.output, export.render(graph, form))
    return trace


def chosen_pipeline(arguments: Namespace, default: str) -> Pipeline:
    """That of -passes or --graph, if one is given."""
    if arguments.graph is not None:
        return _extended(Pipeline.from_graph(arguments.graph, **_beside(arguments)), arguments)
    return pipeline_of(arguments, default if arguments.passes is None else arguments.passes)


def check_plugins_are_used(arguments: Namespace, pipeline: Pipeline, *, in_build: bool) -> None:
    """A pass with no `at=` is only offered, which a newcomer may not expect."""
    named = has_pipeline(arguments) or getattr(arguments, "pre_link_passes", None)
    if arguments.load_pass_plugin and not (named or arguments.extensions):
        report_unattached(pipeline._recipe, arguments.load_pass_plugin, in_build=in_build)


def pipeline_of(arguments: Namespace, text: str) -> Pipeline:
    return _extended(Pipeline(text, **_beside(arguments)), arguments)


def _beside(arguments: Namespace) -> dict[str, Any]:
    return {
        "plugins": arguments.load_pass_plugin,
        "builtin_bitcode": arguments.link_builtin_bitcode,
        "llvm_options": arguments.llvm_options,
    }


def _extended(pipeline: Pipeline, arguments: Namespace) -> Pipeline:
    for point, passes in arguments.extensions:
        pipeline = pipeline.extended(**{point_named(point): passes})
    return pipeline


def _for_target(arguments: Namespace, options: RunArguments) -> CompileArguments:
    target = {"triple": arguments.mtriple, "cpu": arguments.mcpu, "features": arguments.mattr}
    return cast(CompileArguments, options | target)


def _inputs(names: list[str]) -> list[Module | str]:
    if names.count("-") > 1:
        raise Error("standard input can be read only once")
    if "-" in names and sys.stdin.isatty():
        raise Error("no input: name a file, or pipe IR to standard input")
    return [Module(sys.stdin.buffer.read(), "<stdin>") if name == "-" else name for name in names]


def _paths_in_folder(names: list[str], folder: str, suffix: str) -> list[Path]:
    if folder == "-" or (Path(folder).exists() and not Path(folder).is_dir()):
        raise Error("several inputs need a folder for their outputs: -o FOLDER")
    owners: dict[Path, str] = {}
    for name in names:
        path = Path(folder, ("stdin" if name == "-" else Path(name).stem) + suffix)
        if path in owners:
            raise Error(f"{owners[path]} and {name} would both be written to {path}")
        owners[path] = name
    return list(owners)


def _check_output(output: str, emit: str, *, force: bool = False) -> None:
    if output != "-":
        check_writable(output)
    elif emit not in ("ll", "asm") and sys.stdout.isatty() and not force:
        raise Error("binary output would go to a terminal: give -o FILE, or -S for text")


def write(result: Result, output: str) -> None:
    if output != "-":
        result.write(output)
        return
    with blame("standard output"):
        sys.stdout.buffer.write(result.data)
        sys.stdout.buffer.flush()
