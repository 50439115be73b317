"""The command line's grammar. As in `opt` and lld, a long option has one dash or two.

docs/reference/command-line.md is generated from the help here, by `make reference`.
"""

import argparse
import itertools
import re
from collections.abc import Callable, Container, Sequence
from typing import Any, NoReturn

from graphpm.commands.response_files import expanded
from graphpm.errors import Error
from graphpm.llvm.target import LEVELS
from graphpm.observe import debug


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)
        self.section: argparse._ActionsContainer = self

    def error(self, message: str) -> NoReturn:
        if not self.add_help:  # It reads a variable, and not a command line.
            raise Error(f"{self.prog}: {message}")
        if self.prog == "graphpm link" and message.startswith("unrecognized"):
            message += "; a link's arguments go after --"
        self.exit(2, f"graphpm: error: {message} (see '{self.prog} --help')\n")

    def begin(self, title: str) -> None:
        """The options that follow go under this heading of the help."""
        self.section = self.add_argument_group(title)

    def option(self, name: str, help: str, **settings: Any) -> None:
        self.section.add_argument(f"--{name}", f"-{name}", help=help, **settings)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from importlib.metadata import version

        from graphpm.llvm import _native

        print(f"graphpm {version('graphpm')} (LLVM {_native.LLVM_VERSION})")
        parser.exit()


def parsers(wanted: Container[str]) -> tuple[_Parser, dict[str, _Parser]]:
    """graphpm's own, and each command's. For a quick start, only the `wanted` get their options."""
    top = _Parser(prog="graphpm", description="Optimize and link LLVM IR in parallel.")
    top.add_argument("--version", action=_Version, nargs=0,
                     help="Show the versions of graphpm and LLVM, and exit.")  # fmt: skip
    choices = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands = {}
    for name, (define, summary) in COMMANDS.items():
        commands[name] = choices.add_parser(name, help=summary, description=summary)
        if name in wanted:
            define(commands[name])
    return top, commands


def parse(words: list[str]) -> argparse.Namespace:
    top, commands = parsers(words[:1])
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
    if name in ("passes", "report", "reduce", "doctor"):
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


def flags_parser(variable: str) -> _Parser:
    """For the options that the stand-ins for clang and lld take from the environment."""
    parser = _Parser(prog=variable, add_help=False)
    parser.option("pre-link-passes", metavar="TEXT",
                  help="Under -flto, run this pipeline in place of the compiler's.")  # fmt: skip
    _merge(parser)
    _pipeline(parser)
    _running(parser)
    return parser


def parse_flags(words: Sequence[str], variable: str) -> argparse.Namespace:
    parser, known = flags_parser(variable), argparse.Namespace()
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


# fmt: off
def _opt(parser: _Parser) -> None:
    parser.add_argument("inputs", nargs="*", metavar="IN",
                        help="A module, as text or bitcode. With - or with no input, graphpm reads "
                             "standard input.")
    parser.add_argument("-o", dest="output", default="-", metavar="OUT",
                        help="The output file, or a folder if there are several inputs. The "
                             "default is standard output.")
    _level(parser, "Run the pipeline `default<On>`, and generate code at that level. With neither "
                   "a level nor a pipeline, no pass runs.")
    _emit(parser, ("bc", "ll", "obj", "asm"),
          "Write bitcode, which is the default, or text IR, an object file or assembly.")
    _target(parser)
    parser.option("relocation-model", choices=("static", "pic"),
                  help="The relocation model of the generated code. By default it is pic if the "
                       "module has a PIC level.")
    parser.option("codegen-opt-level", type=int, choices=range(4), metavar="{0,1,2,3}",
                  help="The level of code generation, for --emit obj and asm. By default it is the "
                       "level of -O, or else 2.")
    parser.option("disable-output", action="store_true", help="Run the passes, and write nothing.")
    parser.add_argument("-f", action="store_true", dest="force",
                        help="Write binary output even to a terminal.")
    parser.option("print-pipeline-passes", action="store_true",
                  help="Print the pipeline as the individual passes that it expands to, and run "
                       "nothing.")
    parser.option("print-passes", action="store_true",
                  help="List the passes as `graphpm passes` does, and run nothing.")
    parser.option("load", action="append", default=[], metavar="FILE",
                  help="This has no effect. For tests that were written for opt, it is accepted "
                       "if -load-pass-plugin names the same file.")
    _pipeline(parser)
    _running(parser)


def _link(parser: _Parser) -> None:
    parser.epilog = "Arguments after -- go to clang's link step, as in `-- -shared -lm`."
    parser.add_argument("inputs", nargs="+", metavar="IN",
                        help="Full or ThinLTO bitcode, text IR, an archive, a native object or a "
                             "shared library.")
    parser.add_argument("-o", dest="output", default="a.out", metavar="OUT",
                        help="The output file. The default is a.out.")
    _level(parser, "Run the pipeline `lto<On>`, unless -passes or --graph replaces it, and "
                   "generate code at that level. The default is -O2.")
    parser.option("pre-link-passes", metavar="TEXT",
                  help="Run this pipeline on each module before the link. Without it, the inputs "
                       "are taken to have been compiled with -flto.")
    _emit(parser, ("exe", "obj", "asm", "bc", "ll"),
          "Write the linked program, which is the default. The other forms stop earlier, and write "
          "the optimized IR or its code.")
    _merge(parser)
    _pipeline(parser)
    _running(parser)


def _merge(parser: _Parser) -> None:
    parser.option("merge", choices=("auto", "whole", "regions"), default="auto",
                  help="Merge the program into one whole module, or cut it into regions along its "
                       "call graph. The default, auto, takes regions for a large program unless "
                       "something needs to see all of it.")


def _graph(parser: _Parser) -> None:
    parser.add_argument("inputs", nargs="*", metavar="IN",
                        help="Run the pipeline on these modules, and write the edges that did "
                             "occur, with each pass's time. With no input, nothing runs and the "
                             "edges are those that may occur.")
    parser.add_argument("-o", dest="output", required=True, metavar="OUT.{html,svg,dot,json}",
                        help="The output file, whose suffix chooses its form. It is required.")
    _compare(parser)
    _level(parser, "Take the pipeline `default<On>`. The default is -O2.")
    _target(parser)
    _pipeline(parser)
    _running(parser)


def _report(parser: _Parser) -> None:
    parser.add_argument("trace", metavar="TRACE.json",
                        help="The file that an earlier run has written with --trace.")
    parser.add_argument("-o", dest="output", required=True, metavar="OUT.html",
                        help="The page to write. It is required.")
    _compare(parser)


def _compare(parser: _Parser) -> None:
    parser.option("compare", metavar="TEXT",
                  help="Show the graph of this second pipeline beside the first, on an HTML page.")


def _bisect(parser: _Parser) -> None:
    parser.usage = "graphpm bisect --test COMMAND [options] (--build COMMAND | -- opt|link ...)"
    parser.epilog = "Give either --build, or -- and then the opt or link command to search."
    parser.option("test", required=True, metavar="COMMAND",
                  help="A shell command that judges each output. It exits with 0 if the output is "
                       "good, 1 to 127 if it is bad, and 125 if it cannot tell. It is required.")
    parser.option("build", metavar="COMMAND",
                  help="Search a whole build. This shell command must rebuild everything with "
                       "graphpm-cc or graphpm-ld, as `make -B` may.")
    parser.option("timeout", type=float, default=600, metavar="SECONDS",
                  help="A test that takes longer than this has failed. The default is 600.")
    parser.add_argument("-o", dest="output", default="graphpm-bisect", metavar="DIR",
                        help="The folder for the IR from before and after the pass that is found. "
                             "The default is graphpm-bisect.")


def _reduce(parser: _Parser) -> None:
    parser.add_argument("file", metavar="FILE",
                        help="A module as text or bitcode, or a reproducer.")
    parser.add_argument("-o", dest="output", required=True, metavar="OUT.{ll,bc,repro}",
                        help="The output file, whose suffix chooses its form. It is required.")
    parser.option("test", metavar="COMMAND",
                  help='A shell command that gets the file to try as "$1". It exits with 0 if the '
                       "file is good, 1 to 127 if it still fails, and 125 if it cannot tell. A "
                       "reproducer needs no test.")
    parser.option("timeout", type=float, metavar="SECONDS",
                  help="How long one test may take. By default the input gets 600 seconds, and "
                       "each smaller module ten times what the input took, but at least 5.")
    _stored_code(parser)


def _replay(parser: _Parser) -> None:
    parser.add_argument("file", metavar="FILE", help="The reproducer.")
    parser.option("module", metavar="FILE", help="Run on this IR in place of the stored IR.")
    _stored_code(parser)
    parser.option("scheduler", default="processes", choices=("processes", "threads", "sync"),
                  help="What runs the passes. The default is processes, which contains the crash. "
                       "Under a debugger use sync, which runs them on the main thread.")
    _debugging(parser)


def _doctor(parser: _Parser) -> None:
    parser.option("cache-dir", metavar="DIR",
                  help="Check this cache. The default is the one in GRAPHPM_FLAGS, if any.")
    parser.option("scheduler", metavar="ADDRESS",
                  help="Check this Dask cluster. The default is the one in GRAPHPM_FLAGS, if any.")


def _cargo(parser: _Parser) -> None:
    """Only for the help: `graphpm.__main__` hands the arguments to Cargo before any is parsed."""
    parser.usage = "graphpm cargo ARGUMENTS..."
    parser.epilog = "All of the arguments go to Cargo. Give graphpm's options in GRAPHPM_FLAGS."


def _level(parser: _Parser, meaning: str) -> None:
    parser.add_argument("-O", dest="level", type=lambda digit: f"O{digit}", choices=LEVELS,
                        metavar="{0,1,2,3,s,z}", help=meaning)


def _pipeline(parser: _Parser) -> None:
    parser.begin("options of every pipeline")
    group = parser.section.add_mutually_exclusive_group()
    group.add_argument("--passes", "-passes", "-p", "--p", metavar="TEXT",
                       help="The pipeline, in opt's syntax. It can name Python passes too.")
    group.add_argument("--graph", "-graph", metavar="FILE.json",
                       help="The pipeline as a graph, in place of -passes. `graphpm graph` writes "
                            "such a file, and you can edit it.")
    _plugins(parser)
    parser.option("passes-ep-NAME", metavar="TEXT",
                  help="Add these passes at the extension point NAME, as in "
                       "-passes-ep-peephole=instsimplify.")
    parser.option("link-builtin-bitcode", action="append", default=[], metavar="FILE",
                  help="Link into each module the definitions that it needs from this library of "
                       "bitcode. You can give several.")


def _plugins(parser: _Parser) -> None:
    parser.option("load-pass-plugin", action="append", default=[], metavar="FILE",
                  help="Load the passes of a .py file, of a C++ plugin, or of an installed plugin "
                       "with that name. You can give several.")


def _stored_code(parser: _Parser) -> None:
    parser.option("trust", action="store_true",
                  help="Let the reproducer's own code run: its Python, its C++ plugins, and LLVM "
                       "options that name files or programs. Without this, one that has any is "
                       "refused.")
    parser.option("load-pass-plugin", action="append", default=[], metavar="FILE",
                  help="Use the Python passes of this plugin in place of those that the reproducer "
                       "holds. You can give several.")


def _emit(parser: _Parser, forms: Sequence[str], meaning: str) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--emit", "-emit", choices=forms, help=meaning)
    group.add_argument("-S", dest="emit", action="store_const", const="ll",
                       help="Write text IR, as --emit ll does.")


def _target(parser: _Parser) -> None:
    parser.option("mtriple", default="", metavar="TRIPLE",
                  help="Use this target in place of the module's own.")
    parser.option("mcpu", default="", metavar="CPU", help="The target's processor, as for opt.")
    parser.option("mattr", default="", metavar="+A,-B",
                  help="The target's features to turn on and off, as for opt.")


def _running(parser: _Parser) -> None:
    parser.begin("options of every run")
    parser.section.add_argument("-j", "--jobs", "-jobs", type=int, metavar="N",
                                help="The number of workers. By default it is the number of CPUs "
                                     "that the process may use.")
    parser.option("memory", type=size_in_bytes, metavar="SIZE",
                  help="Keep the whole run within this much memory, such as 4G, by running fewer "
                       "tasks at once. The default is the limit of the cgroup or the machine.")
    parser.option("scheduler", metavar="threads|processes|sync|ADDRESS",
                  help="What runs the tasks: threads, worker processes, the main thread alone, or "
                       "the Dask cluster at an address such as tcp://HOST:8786. Processes contain "
                       "a crash, and the run outlives a worker's death. By default LLVM's passes "
                       "run on threads, and Python passes on shards run in processes.")
    parser.option("schedule", default="parallel", metavar="parallel|serial|FILE.py:NAME",
                  help="What decides how a module is split into shards. The default is parallel. "
                       "With serial nothing is split, and the output is what opt writes. "
                       "FILE.py:NAME is a function of your own.")
    parser.option("order", metavar="FILE.py:NAME",
                  help="A function that gives each shard a sort key. Of the shards that can start, "
                       "the one with the lowest key goes first.")
    parser.option("place", metavar="FILE.py:NAME",
                  help="A function that chooses which of a cluster's workers may take each shard.")
    parser.option("grain", type=int, metavar="N",
                  help="About how many instructions go into one shard. If you give it, small "
                       "modules are split too, and 1 makes a shard of each function.")
    parser.option("cache-dir", metavar="DIR",
                  help="Keep results in this folder, and reuse whatever has not changed since an "
                       "earlier run.")
    parser.option("cache-size", type=size_in_bytes, metavar="SIZE",
                  help="The most that the cache may hold, such as 500M. The default is 2G.")
    parser.option("audit", action="store_true",
                  help="Check graphpm's shortcuts. It recomputes each cache hit and each analysis "
                       "that a Python pass claims to preserve, compares each region's symbols "
                       "with the merged module's, and compares a link's code with that of an "
                       "unsplit link.")
    parser.option("trace", metavar="FILE.json|DIR/",
                  help="Write a timeline with a lane for each worker, which Perfetto and "
                       "chrome://tracing open. A folder gets a file for each command.")
    parser.option("time-passes", action="store_true",
                  help="Print the CPU time of each pass, summed over the workers, and the speed-up "
                       "that is predicted for more workers.")
    parser.option("report", metavar="FILE.html|DIR/",
                  help="Write a page about the run. A folder gets a file for each command.")
    parser.option("follow", type=_names, action="extend", default=[], metavar="FUNCTION,...",
                  help="Keep each change that a pass makes to these functions, for --report or "
                       "--trace.")
    parser.option("instrumentation", metavar="FILE.py:NAME",
                  help="Watch the passes with this subclass of graphpm.Instrumentation.")
    parser.option("timeout", type=float, metavar="SECONDS",
                  help="Treat it as a crash if one pass spends longer than this on one module, "
                       "SCC, function or loop. The tasks then run in processes.")
    parser.option("reproducer", metavar="FILE",
                  help="Where to write the file for `graphpm replay` after a crash. By default it "
                       "goes to the temporary folder.")
    _debugging(parser)
# fmt: on


def _debugging(parser: _Parser) -> None:
    """Only for the help: `_set_aside` reads them."""
    group = parser.add_argument_group("debugging options, as in opt")
    for name, (_, value, summary) in debug.OPTIONS.items():
        spelt = f"-{name}[={value[1:]}" if value[:1] == "[" else f"-{name}={value}".rstrip("=")
        group.add_argument(spelt, action="store_true", default=argparse.SUPPRESS, help=summary)


COMMANDS: dict[str, tuple[Callable[[_Parser], None], str]] = {
    "opt": (_opt, "Optimize each module alone, as opt does."),
    "link": (_link, "Link modules into a program, with link-time optimization."),
    "graph": (_graph, "Write a pipeline's graph of passes and analyses."),
    "report": (_report, "Make the report of a saved trace."),
    "bisect": (_bisect, "Find the pass that makes a test fail."),
    "reduce": (_reduce, "Shrink a module or a reproducer while it still fails."),
    "replay": (_replay, "Run a crash again, from its reproducer."),
    "passes": (_plugins, "List the passes, analyses and extension points."),
    "doctor": (_doctor, "Check this machine, by compiling and linking a small program."),
    "cargo": (_cargo, "Run a Cargo command, with graphpm in place of rustc's LTO."),
}
