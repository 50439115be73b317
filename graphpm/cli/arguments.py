"""The command line's grammar. As in `opt` and lld, a long option has one dash or two."""

import argparse
import itertools
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from graphpm.cli.response_files import expanded
from graphpm.errors import Error
from graphpm.llvm.target import LEVELS
from graphpm.observe import debug


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        if not self.add_help:  # It reads a variable, and not a command line.
            raise Error(f"{self.prog}: {message}")
        self.exit(2, f"graphpm: error: {message} (see '{self.prog} --help')\n")

    def option(self, name: str, **settings: Any) -> None:
        self.add_argument(f"--{name}", f"-{name}", **settings)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from importlib.metadata import version

        from graphpm.llvm import _native

        print(f"graphpm {version('graphpm')} (LLVM {_native.LLVM_VERSION})")
        parser.exit()


def parse(words: list[str]) -> argparse.Namespace:
    top = _Parser(prog="graphpm", description="Optimize and link LLVM IR in parallel.")
    top.add_argument("--version", action=_Version, nargs=0, help="show the versions and exit")
    choices = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands = {}
    for name, define, summary in (
        ("opt", _opt, "optimize each module alone, as opt does"),
        ("link", _link, "link modules into a program, with link-time optimization"),
        ("graph", _graph, "write a pipeline's graph of passes and analyses"),
        ("report", _report, "make the report of a saved trace"),
        ("bisect", _bisect, "find the pass that makes a test fail"),
        ("reduce", _reduce, "shrink a module or a reproducer while it still fails"),
        ("replay", _replay, "run a crash's reproducer"),
        ("passes", _plugins, "list passes, analyses and extension points"),
    ):
        commands[name] = choices.add_parser(name, help=summary, description=summary.capitalize())
        if words[:1] == [name]:
            define(commands[name])
    choices.add_parser("cargo", help="run a Cargo command, with graphpm in place of rustc's LTO")
    if not words or words[0] not in commands:
        return top.parse_args(words)

    name, *rest = words
    own = rest.index("--") if "--" in rest else len(rest)  # clang reads its own response files.
    rest[:own] = expanded(rest[:own])
    after_dashes: list[str] = []
    if name in ("link", "bisect") and "--" in rest:
        rest, after_dashes = rest[: rest.index("--")], rest[rest.index("--") + 1 :]
    # Inputs may stand between options, which a subparser would not allow.
    known = argparse.Namespace(command=name, link_args=after_dashes)
    if name == "bisect":
        arguments = commands[name].parse_args(rest, known)
        if arguments.build is not None:
            if after_dashes:
                commands[name].error("give --build, or a command after --, but not both")
            return arguments
        if after_dashes[:1] not in (["opt"], ["link"]):
            commands[name].error("give --build, or end with -- and the opt or link command")
        arguments.words, arguments.bisected = after_dashes, parse(after_dashes)
        return arguments
    if name in ("passes", "report", "reduce"):
        return commands[name].parse_args(rest, known)
    rest = _set_aside(rest, commands[name], known)
    if name == "replay":
        if unknown := [*known.llvm_options, *(f"-passes-ep-{p}" for p, _ in known.extensions)]:
            commands[name].error(f"unrecognized arguments: {unknown[0]}")
        return commands[name].parse_args(rest, known)
    arguments = commands[name].parse_intermixed_args(rest, known)
    if len({word for word in rest if word[1:] in LEVELS and word[0] == "-"}) > 1:
        commands[name].error("give one optimization level")
    if name != "link" and arguments.level and has_pipeline(arguments):
        other = "--graph" if arguments.passes is None else "-passes"
        commands[name].error(f"give -{arguments.level} or {other}, not both")
    return arguments


def has_pipeline(arguments: argparse.Namespace) -> bool:
    return arguments.passes is not None or arguments.graph is not None


def parse_flags(words: Sequence[str], variable: str) -> argparse.Namespace:
    """The options that the stand-ins for clang and lld take from the environment."""
    parser = _Parser(prog=variable, add_help=False)
    _passes(parser)
    parser.option("pre-link-passes")
    _merge(parser)
    _running(parser)
    known = argparse.Namespace()
    return parser.parse_args(_set_aside(list(words), parser, known), known)


def _set_aside(words: list[str], parser: _Parser, known: argparse.Namespace) -> list[str]:
    """Moves to `known` what argparse cannot read: `-passes-ep-NAME=TEXT`, `opt`'s debugging
    options, and those that can only be LLVM's or a plugin's."""
    ours: list[str] = []
    known.extensions, known.debug, known.llvm_options = [], [], []
    stream = iter(words)
    for word in stream:
        option, equals, value = word.partition("=")
        action = parser._option_string_actions.get(option)
        if option.lstrip("-").startswith("passes-ep-") and option[0] == "-":
            known.extensions.append(
                (option.partition("passes-ep-")[2], value if equals else next(stream, ""))
            )
        elif name := debug.option_in(word):
            apart = not equals and debug.needs_value(name)
            known.debug.append(f"{word}={next(stream, '')}" if apart else word)
        elif action:
            ours += [word, *([] if equals or action.nargs == 0 else itertools.islice(stream, 1))]
        elif re.match(r"--?[a-z][\w.-]+(=|$)", word) and not re.fullmatch(r"-j\d+|-o\w*\..*", word):
            apart = not equals and _needs_value(option.lstrip("-"))
            known.llvm_options.append(f"{word}={next(stream, '')}" if apart else word)
        else:
            ours.append(word)
    return ours


def _needs_value(name: str) -> bool:
    from graphpm.llvm import options  # It loads LLVM, which most compiles do without.

    return options.needs_value(name)


def _names(text: str) -> list[str]:
    """Split at the commas that are not in brackets, as those of `max(int, int)` are."""
    names = [""]
    for part in text.split(","):
        is_open = any(names[-1].count(one) > names[-1].count(other) for one, other in ("()", "<>"))
        if is_open and not names[-1].endswith(("operator<", "operator<<", "operator<=")):
            names[-1] += f",{part}"
        else:
            names.append(part)
    return names[1:]


def size_in_bytes(text: str) -> int:
    """As in `500m` or `2G`."""
    if not (size := re.fullmatch(r"(\d+)([kmg]?)", text.lower())):
        raise ValueError(text)
    return int(size[1]) << 10 * ("", "k", "m", "g").index(size[2])


def _opt(parser: _Parser) -> None:
    parser.add_argument("inputs", nargs="*", metavar="IN", help=".ll or .bc; - or none: stdin")
    parser.add_argument("-o", dest="output", default="-", metavar="OUT",
                        help="a file, or a folder for several (default: stdout)")  # fmt: skip
    _pipeline(parser, "default<On>")
    _emit(parser, "bc", "ll", "obj", "asm")
    _target(parser)
    parser.option("relocation-model", choices=("static", "pic"), help="default: the module's")
    parser.option("codegen-opt-level", type=int, choices=range(4), metavar="{0,1,2,3}",
                  help="for --emit obj and asm (default: that of -O, or 2)")  # fmt: skip
    parser.option("disable-output", action="store_true", help="write nothing")
    parser.add_argument("-f", action="store_true", dest="force",
                        help="write binary output even to a terminal")  # fmt: skip
    parser.option("print-pipeline-passes", action="store_true",
                  help="print the pipeline as single passes, and run nothing")  # fmt: skip
    parser.option("print-passes", action="store_true", help="as `graphpm passes`")
    parser.option("load", action="append", default=[], metavar="FILE",
                  help="accepted beside -load-pass-plugin=FILE")  # fmt: skip
    _running(parser)


def _link(parser: _Parser) -> None:
    parser.epilog = "Arguments after -- go to clang's link step, as in: -- -shared -lm"
    parser.add_argument("inputs", nargs="+", metavar="IN", help="IR, archives, native objects")
    parser.add_argument("-o", dest="output", default="a.out", metavar="OUT", help="default: a.out")
    _pipeline(parser, "lto<On> (default: -O2)")
    parser.option("pre-link-passes", metavar="TEXT", help="run on each module before the merge")
    _emit(parser, "exe", "obj", "asm", "bc", "ll")
    _merge(parser)
    _running(parser)


def _merge(parser: _Parser) -> None:
    parser.option("merge", choices=("auto", "whole", "regions"), default="auto",
                  help="optimize one merged module, or regions of the program")  # fmt: skip


def _graph(parser: _Parser) -> None:
    parser.add_argument("inputs", nargs="*", metavar="IN",
                        help="run on these, and show the edges that really occurred")  # fmt: skip
    parser.add_argument("-o", dest="output", required=True, metavar="OUT.{html,svg,dot,json}")
    _compare(parser)
    _pipeline(parser, "default<On> (default: -O2)")
    _target(parser)
    _running(parser)


def _report(parser: _Parser) -> None:
    parser.add_argument("trace", metavar="TRACE.json", help="from an earlier run's --trace")
    parser.add_argument("-o", dest="output", required=True, metavar="OUT.html")
    _compare(parser)


def _compare(parser: _Parser) -> None:
    parser.option("compare", metavar="TEXT", help="a pipeline whose graph the page sets beside it")


def _bisect(parser: _Parser) -> None:
    parser.usage = "graphpm bisect --test COMMAND [options] (--build COMMAND | -- opt|link ...)"
    parser.option("test", required=True, metavar="COMMAND",
                  help="for the shell. It exits with 0 if the output is good, 1 to 127 if it is "
                       "bad, and 125 if it cannot tell")  # fmt: skip
    parser.option("build", metavar="COMMAND",
                  help="for the shell. It rebuilds everything with graphpm-cc or graphpm-ld, "
                       "as 'make -B' may")  # fmt: skip
    parser.option("timeout", type=float, default=600, metavar="SECONDS",
                  help="a test that takes longer has failed (default: 600)")  # fmt: skip
    parser.add_argument("-o", dest="output", default="graphpm-bisect", metavar="DIR",
                        help="for the IR around the pass (default: graphpm-bisect)")  # fmt: skip


def _reduce(parser: _Parser) -> None:
    parser.add_argument("file", metavar="FILE", help=".ll, .bc, or a reproducer that you trust")
    parser.add_argument("-o", dest="output", required=True, metavar="OUT.{ll,bc,repro}")
    parser.option("test", metavar="COMMAND",
                  help='for the shell, with the file to try as "$1". It exits with 0 if that is '
                       "good, 1 to 127 if it still fails, and 125 if it cannot tell. A reproducer "
                       "needs none")  # fmt: skip
    parser.option("timeout", type=float, metavar="SECONDS",
                  help="for one test (default: 600, then ten times what FILE took)")  # fmt: skip
    _plugins(parser)


def _replay(parser: _Parser) -> None:
    parser.add_argument("file", metavar="FILE", help="it holds code, so trust where it came from")
    parser.option("module", metavar="FILE", help="run on this IR, in place of the stored IR")
    _plugins(parser)
    parser.option("scheduler", default="processes", choices=("processes", "threads", "sync"),
                  help="default: processes; sync suits a debugger")  # fmt: skip
    _debugging(parser)


def _pipeline(parser: _Parser, meaning: str) -> None:
    parser.add_argument("-O", dest="level", type=lambda digit: f"O{digit}", choices=LEVELS,
                        metavar="{0,1,2,3,s,z}", help=meaning)  # fmt: skip
    _passes(parser)


def _passes(parser: _Parser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--passes", "-passes", "-p", "--p", metavar="TEXT",
                       help="a pipeline in opt's syntax")  # fmt: skip
    group.add_argument("--graph", "-graph", metavar="FILE.json",
                       help="a pipeline as a graph, which `graphpm graph` writes")  # fmt: skip
    _plugins(parser)
    parser.option("passes-ep-NAME", metavar="TEXT", help="passes for an extension point")
    parser.option("link-builtin-bitcode", action="append", default=[], metavar="FILE",
                  help="link what each module needs of this library")  # fmt: skip


def _plugins(parser: _Parser) -> None:
    parser.option("load-pass-plugin", action="append", default=[], metavar="FILE",
                  help="a .py file, a C++ plugin, or an installed plugin's name")  # fmt: skip


def _emit(parser: _Parser, *forms: str) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--emit", "-emit", choices=forms, help=f"default: {forms[0]}")
    group.add_argument("-S", dest="emit", action="store_const", const="ll", help="--emit ll")


def _target(parser: _Parser) -> None:
    parser.option("mtriple", default="", metavar="TRIPLE", help="override the target")
    parser.option("mcpu", default="", metavar="CPU")
    parser.option("mattr", default="", metavar="+A,-B", help="target features")


def _running(parser: _Parser) -> None:
    parser.add_argument(
        "-j", "--jobs", "-jobs", type=int, metavar="N", help="default: the usable CPUs"
    )
    parser.option("memory", type=size_in_bytes, metavar="SIZE",
                  help="as in 4G; default: the cgroup's or the machine's limit")  # fmt: skip
    parser.option("scheduler", metavar="threads|processes|sync|ADDRESS",
                  help="default: threads, and processes for Python passes on shards")  # fmt: skip
    parser.option("schedule", default="parallel", metavar="parallel|serial|FILE.py:NAME",
                  help="serial splits nothing, and gives opt's own output")  # fmt: skip
    parser.option("order", metavar="FILE.py:NAME", help="chooses which shards go first")
    parser.option("place", metavar="FILE.py:NAME", help="chooses a cluster's workers for each")
    parser.option("grain", type=int, metavar="N",
                  help="instructions in a shard; also splits small modules")  # fmt: skip
    parser.option("cache-dir", metavar="DIR", help="reuse what has not changed since earlier runs")
    parser.option("cache-size", type=size_in_bytes, metavar="SIZE", help="as in 500M; default: 2G")
    parser.option("audit", action="store_true",
                  help="check cache hits, passes' claims, and a link's shards")  # fmt: skip
    parser.option("trace", metavar="FILE.json|DIR/", help="write a trace in Chrome's format")
    parser.option("time-passes", action="store_true", help="print where the time went")
    parser.option("report", metavar="FILE.html|DIR/", help="write a page about the run")
    parser.option("follow", type=_names, action="extend", default=[],
                  metavar="FUNCTION,...", help="that page shows each change to these")  # fmt: skip
    parser.option("instrumentation", metavar="FILE.py:NAME",
                  help="a subclass of graphpm.Instrumentation")  # fmt: skip
    parser.option("timeout", type=float, metavar="SECONDS", help="for one pass on one unit")
    parser.option("reproducer", metavar="FILE", help="for a crash; default: a temporary file")
    _debugging(parser)


def _debugging(parser: _Parser) -> None:
    """Only for the help: `_set_aside` reads them."""
    group = parser.add_argument_group("debugging, as in opt")
    for name, (_, value, summary) in debug.OPTIONS.items():
        spelt = f"-{name}[={value[1:]}" if value[:1] == "[" else f"-{name}={value}".rstrip("=")
        group.add_argument(spelt, action="store_true", default=argparse.SUPPRESS, help=summary)
