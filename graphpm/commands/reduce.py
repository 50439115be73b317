"""`graphpm reduce`: shrinks a module, or the one in a reproducer, while it still fails."""

import codecs
import logging
import shlex
import sys
import tempfile
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from graphpm.commands.bisection import judges, replaying
from graphpm.commands.bisection.reducer import reductions
from graphpm.commands.bisection.shell import check_timeout
from graphpm.engine.crashes import Reproducer
from graphpm.engine.timeline import Progress
from graphpm.errors import Error
from graphpm.llvm import toolchain
from graphpm.llvm.source import Source
from graphpm.serialization.files import PRIVATE, check_writable, write_file
from graphpm.serialization.versions import REPRODUCER

_HEADER_BYTES = 64


def execute(arguments: Namespace, _: Progress | None) -> str:
    file = Source.read(arguments.file)
    # A reproducer is a msgpack map whose first key gives the format.
    head = file.data[:_HEADER_BYTES]
    stored = head[:1] >= b"\x80" and REPRODUCER.header["format"].encode() in head
    _check(arguments, stored=stored)
    case = None
    if stored:
        with REPRODUCER.in_use(file.name):
            case, source = replaying.read(file, arguments.load_pass_plugin, trust=arguments.trust)
            file = Source(file.name, replaying.module_of(case, source).data)
    module = Source(file.name, file.data.removeprefix(codecs.BOM_UTF8))
    before = _size(module)
    with tempfile.TemporaryDirectory(prefix="graphpm-") as scratch:
        result = _Reduction(arguments, module, case, Path(scratch)).run()
    print(f"Reduced {file.name} from {before} to {_size(result)}, in {arguments.output}.")
    if case:
        words = [arguments.output]
        if not arguments.output.endswith(".repro"):
            words = [file.name, f"--module={arguments.output}"]
            words += [f"-load-pass-plugin={plugin}" for plugin in arguments.load_pass_plugin]
        trust = (
            ["--trust"]
            if arguments.trust or (len(words) == 1 and arguments.load_pass_plugin)
            else []
        )
        print(f"To run it: graphpm replay {shlex.join([*trust, *words])}")
    return ""


def _check(arguments: Namespace, *, stored: bool) -> None:
    name, output = arguments.file, Path(arguments.output)
    if output.exists() and output.samefile(name):
        raise Error(f"{output}: is the input, which is never overwritten")
    if output.suffix not in (".ll", ".bc", ".repro"):
        raise Error(f"{output}: the name must end in .ll, .bc or .repro")
    check_writable(output)
    if arguments.timeout is not None:
        check_timeout(arguments.timeout)
    if arguments.test is not None:
        arguments.test = judges.reading_candidate(arguments.test, name)
    toolchain.find("llvm-reduce")
    if stored:
        return
    if arguments.test is None:
        raise Error(f"{name}: is no reproducer, so --test must say whether it fails")
    if output.suffix == ".repro":
        raise Error(f"{name}: is no reproducer, so the output must be .ll or .bc")
    if arguments.trust:
        raise Error(f"{name}: is no reproducer, so it holds no code to --trust")
    if arguments.load_pass_plugin:
        raise Error(f"{name}: is no reproducer, so give -load-pass-plugin in the test's command")


class _Reduction:
    def __init__(
        self, arguments: Namespace, module: Source, case: Reproducer | None, scratch: Path
    ) -> None:
        self._module, self._case, self._scratch = module, case, scratch
        self._output, self._message = Path(arguments.output), ""
        if arguments.test is not None:
            self._fails = judges.by_test(arguments.test, module, self._for_test, arguments.timeout)
        else:
            assert case
            self._fails, self._message = judges.by_replay(case, module, arguments.timeout)
            _say("keeping this failure: " + self._message.partition("\n")[0])

    def run(self) -> Source:
        """The output is written even if the search is cut short, as that may have taken hours."""
        best = module = self._module
        said = len(module.data)
        try:
            with closing(reductions(module, self._fails, self._scratch)) as found:
                for data in found:
                    best = Source(module.name, data)
                    if 2 * len(data) < said:
                        said = len(data)
                        _say(f"{_size(best)} left")
        except (Error, KeyboardInterrupt):
            if best.data != module.data:
                self._write(best)
                _say(f"{self._output} has the smallest so far: {_size(best)}")
            raise
        written = self._write(best)
        if (written.kind, best.kind) == ("other", "bitcode") and not self._fails(
            _converted(written, ".bc")
        ):
            logging.getLogger("graphpm").warning(
                "%s: as text it no longer fails, as text loses the order of uses; ask for .bc",
                self._output,
            )
        return best

    def _write(self, module: Source) -> Source:
        """Returns the IR in it."""
        if self._case and self._output.suffix == ".repro":
            packed = replaying.with_module(self._case, module.data, self._message)
            write_file(self._output, packed, access=PRIVATE)
            return module
        write_file(self._output, data := _converted(module, self._output.suffix))
        return Source(module.name, data)

    def _for_test(self, candidate: bytes) -> Path:
        """A copy in the input's form, which the test is free to spoil."""
        suffix = ".bc" if self._module.kind == "bitcode" else ".ll"
        if self._case:
            suffix, candidate = ".repro", replaying.with_module(self._case, candidate, "")
        write_file(path := self._scratch / f"candidate{suffix}", candidate)
        return path


def _converted(module: Source, suffix: str) -> bytes:
    if (module.kind == "bitcode") == (suffix == ".bc"):
        return module.data
    with closing(module.parse()) as parsed:
        return parsed.bitcode() if suffix == ".bc" else parsed.text()


def _size(module: Source) -> str:
    with closing(module.parse()) as parsed:
        count = parsed.instructions()
    return f"{count:,} instruction{'s' * (count != 1)}"


def _say(text: str) -> None:
    print(f"graphpm: {text}", file=sys.stderr)
