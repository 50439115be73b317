"""The two runs of lld: one to learn how symbols resolve, and one to link.

The second has the same command line as the first, with the merged bitcode hidden from it through
`--remap-inputs`, wherever lld found that: on the command line, by `-l` or in a linker script.
The objects made from the bitcode go last, as those of lld's own LTO do.
"""

import errno
import logging
import os
import re
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, Future, wait
from pathlib import Path

from graphpm.errors import Error
from graphpm.llvm import _native, toolchain
from graphpm.llvm.source import Source, StrPath
from graphpm.lto import depfile
from graphpm.lto.command import LinkCommand
from graphpm.lto.resolution import (
    Resolution,
    Resolved,
    archive_of,
    members,
    read_extractions,
    read_modules,
    sources,
)

_logger = logging.getLogger("graphpm")
_TRACED = re.compile(r": ((lazy |shared |common )?definition of|reference to) ")
_UNREAD = "error: unified LTO compilation must use compatible bitcode modules"
_REPORTS = ("why-extract", "y", "trace-symbol")  # A probe uses these for itself.


class Linker:
    def __init__(
        self,
        command: LinkCommand,
        inputs: Sequence[str],
        names: dict[str, str],
        scratch: Path,
        output: StrPath | None,
    ) -> None:
        """`names` has the user's name for each input that is really a temporary file."""
        self.command = command
        self._destination = os.fspath(output or "")
        self._inputs, self._names, self._scratch = list(inputs), names, scratch
        self._output, self._why = scratch / "output", scratch / "why-extract"
        self._ahead: Future[Resolution] | None = None

    def resolve_ahead(self, executor: Executor) -> None:
        self._ahead = executor.submit(self._resolve)

    def add_inputs(self, inputs: Sequence[str]) -> None:
        if inputs and self._ahead:
            wait([self._ahead])  # It is of no use now, but it has the scratch files.
            self._ahead = None
        self._inputs += inputs

    def resolve(self) -> Resolution:
        return self._ahead.result() if self._ahead else self._resolve()

    def _resolve(self) -> Resolution:
        """lld has no option to stop once symbols are resolved, but it opens the statistics file
        at just that point. Naming a folder for it saves a merge that would be thrown away. Under
        --lto=full it also refuses each ordinary module, after resolving and before reading it."""
        report = Path(f"{self._output}.resolution.txt")
        report.unlink(missing_ok=True)
        stop = ["--save-temps=resolution", f"--plugin-opt=stats-file={self._scratch}"]
        finished = self._run([], [*stop, "--trace", "--lto=full", "--error-limit=0"], probe=True)
        lines = finished.stderr.splitlines()
        errors = [line for line in lines if ": error: " in line and _UNREAD not in line]
        stopped = len(errors) == 1 and errors[0].endswith(f"error: {os.strerror(errno.EISDIR)}")
        modules = read_modules(report)
        if finished.returncode and not (stopped and report.exists()):
            read = [module.label for module in modules] or finished.stdout.splitlines()[-1:]
            self._check_bitcode(read)
            if finished.returncode < 0 and read:
                how = signal.Signals(-finished.returncode).name
                raise Error(f"{self._rename(read[-1])}: lld ended with {how} on it; is it corrupt?")
            raise self._failure(self._run([], stop))
        with_ir = {re.sub(r" at \d+\)$", ")", module.label) for module in modules}
        traced = dict.fromkeys(finished.stdout.splitlines())
        native = [self._rename(name) for name in traced if name not in with_ir]
        return Resolution(modules, read_extractions(self._why), native)

    def _check_bitcode(self, labels: Iterable[str]) -> None:
        """On corrupt bitcode lld crashes, or fails without naming the file."""
        modules = (Resolved(label, []) for label in labels)
        for source in sources((m for m in modules if Path(m.place[0]).is_file()), self._names):
            if source.kind == "bitcode":
                source.verify_for_link()

    def link(
        self, resolution: Resolution, first: Sequence[str], last: Sequence[str], weak: Sequence[str]
    ) -> bytes:
        """The `weak` symbols of `last` are to win over any others."""
        hidden: dict[str, set[int | None]] = defaultdict(set)
        for module in resolution.modules:
            path, offset = module.place
            hidden[path].add(offset)
        while True:
            aliases: dict[str, str] = {}
            arguments = [*last, *self._remaps(hidden, aliases)]
            # The first run has checked the version script, and what it names may be internal now.
            arguments += ["--undefined-version"] if hidden else []
            traced = [f"--trace-symbol={name}" for name in weak]
            finished = self._run(first, [*arguments, *traced], probe=True)
            if finished.returncode:
                self._run(first, [*arguments, "--allow-multiple-definition"], probe=True)
            if not self._hide_strays(resolution, aliases, hidden):
                break
        said = [line for line in finished.stdout.splitlines() if not _TRACED.search(line)]
        beaten = self._strengthen(last, weak, finished.stdout)
        if beaten or finished.returncode or finished.stderr or said or self.command.has(*_REPORTS):
            finished = self._run(first, arguments)  # For its messages, with names demangled.
            sys.stdout.write(self._rename(finished.stdout))
        if finished.returncode:
            raise self._failure(finished)
        for line in self._rename(finished.stderr).splitlines():
            _logger.warning("%s", line)
        for path in self.command.values("dependency-file")[-1:]:
            output = self._destination or "a.out"
            depfile.correct(path, output, map(self._rename, hidden), self._scratch)
        # lld's LTO leaves a wrapped symbol weak, where an object file's would become strong.
        wrapped = set(weak).intersection(self.command.values("wrap"))
        return _native.restore_symbols(self._as_named(first, arguments), beaten | wrapped)

    def _as_named(self, first: Sequence[str], last: Sequence[str]) -> bytes:
        """A library with versions and no soname holds the name that it was linked under, and a
        time trace is called after that. Only then does lld write to the real place."""
        data = self._output.read_bytes()
        if os.fsencode(self._output) + b"\0" not in data and not self.command.has("time-trace"):
            return data
        named = [] if self._destination else ["--soname=a.out"]
        output = Path(self._destination or self._output)
        if (finished := self._run(first, [*last, *named], output=self._destination)).returncode:
            raise self._failure(finished)
        return Source.read(output).data

    def _strengthen(self, ours: Sequence[str], weak: Sequence[str], trace: str) -> set[str]:
        """Of two weak definitions the first wins, so ours is made strong if it has a rival."""
        rivals = {
            found[2]
            for line in trace.splitlines()
            if (found := re.fullmatch("(.*): definition of (.*)", line)) and found[1] not in ours
        }
        beaten = rivals.intersection(weak)
        options = [f"--globalize-symbol={name}" for name in beaten]
        for path in ours if options else ():
            if (done := toolchain.run("llvm-objcopy", [*options, path], self._scratch)).returncode:
                raise self._failure(done)
        return beaten

    def _hide_strays(
        self,
        resolution: Resolution,
        aliases: dict[str, str],
        hidden: dict[str, set[int | None]],
    ) -> bool:
        """Coming last, our objects let others pull a member out of an archive for a symbol that
        the bitcode, in its own place, had defined. Returns whether there was one to hide."""
        known = {extraction.member for extraction in resolution.extractions}
        settled = resolution.defined()
        count = sum(map(len, hidden.values()))
        for extraction in read_extractions(self._why):
            label = extraction.member
            for alias, original in aliases.items():
                label = label.replace(alias, original)
            if extraction.symbol not in settled or label in known:
                continue
            if Path(label).exists():
                hidden[label].add(None)
            else:
                archive, name = archive_of(label[:-1])
                hidden[archive] |= {m.offset for m in members(archive) if m.name == name}
        return sum(map(len, hidden.values())) > count

    def _remaps(self, hidden: dict[str, set[int | None]], aliases: dict[str, str]) -> list[str]:
        """Options that put, in each file's place, what is left of it."""
        options = []
        for number, (path, offsets) in enumerate(hidden.items()):
            inside = [] if None in offsets else members(path)
            left = [(m.name, m.data) for m in inside if m.offset not in offsets]
            # It keeps its name, which a linker script or --exclude-libs may give.
            substitute = str(self._scratch / str(number) / Path(path).name) if left else os.devnull
            if left:
                Path(substitute).parent.mkdir(exist_ok=True)
                Path(substitute).write_bytes(_native.write_archive(left))
                aliases[substitute] = self._names[substitute] = path
            pattern = path
            if re.search(r"[*?\[=]", path):  # lld takes it for a pattern, or cuts it at the =.
                pattern = re.sub(r"[*?\[\\{]", r"\\\g<0>", path).replace("=", "[<->]")
            options.append(f"--remap-inputs={pattern}={substitute}")
        return options

    def _run(
        self, first: Sequence[str], last: Sequence[str], *, probe: bool = False, output: str = ""
    ) -> "subprocess.CompletedProcess[str]":
        command = self.command
        arguments = [*command.before, *first, *self._inputs, *command.after, *last]
        if probe:
            self._why.unlink(missing_ok=True)
            arguments += ["--no-demangle", "--no-color-diagnostics", f"--why-extract={self._why}"]
        return toolchain.run(
            "ld.lld", [*arguments, "-o", output or str(self._output)], self._scratch
        )

    def _failure(self, finished: "subprocess.CompletedProcess[str]") -> Error:
        text = re.sub(r"^ld\.lld\S*: error: ", "", self._rename(finished.stderr), flags=re.M)
        return Error(text.strip() or f"ld.lld ended with status {finished.returncode}")

    def _rename(self, text: str) -> str:
        for temporary, name in self._names.items():
            text = text.replace(temporary, name)
        text = re.sub(re.escape(f"{self._scratch}/") + r"shard-\d+\.o", "the merged module", text)
        return text.replace(_native.PROMOTED_SUFFIX, "")
