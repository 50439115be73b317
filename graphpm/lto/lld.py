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
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from graphpm.errors import Error
from graphpm.llvm import _native, toolchain
from graphpm.llvm.source import Source, StrPath, blame
from graphpm.lto.command import LinkCommand
from graphpm.serialization.files import write_file

_logger = logging.getLogger("graphpm")
_TRACED = re.compile(r": ((lazy |shared |common )?definition of|reference to) ")
_LETTERS = re.compile(r",p?l?x?r?\Z")
_UNREAD = "error: unified LTO compilation must use compatible bitcode modules"
_REPORTS = ("why-extract", "y", "trace-symbol")  # A probe uses these for itself.


@dataclass(frozen=True)
class Resolved:
    """A bitcode file that is part of the link."""

    label: str  # lld's: a path, or "archive(member at offset)".
    symbols: list[tuple[str, str]]  # Each with lld's letters, such as p for "prevails".

    @property
    def place(self) -> tuple[str, int | None]:
        """The file, and the member's offset if that is an archive."""
        member = re.fullmatch(r"(.*) at (\d+)\)", self.label, re.DOTALL)
        if member and not Path(self.label).exists():
            return _archive_of(member[1])[0], int(member[2])
        return self.label, None


@dataclass(frozen=True)
class Extraction:
    user: str
    member: str  # "archive(member)", or a path between --start-lib and --end-lib.
    symbol: str


@dataclass(frozen=True)
class Resolution:
    modules: list[Resolved]
    extractions: list[Extraction]
    native: list[str]  # The inputs that have no IR.

    def report(self) -> bytes:
        """As lld's --save-temps writes it."""
        lines = (
            line
            for module in self.modules
            for line in (module.label, *(f"-r={module.label},{n},{r}" for n, r in module.symbols))
        )
        return os.fsencode("".join(f"{line}\n" for line in lines))

    def defined(self) -> set[str]:
        return {n for module in self.modules for n, letters in module.symbols if "p" in letters}

    def undefined(self) -> set[str]:
        """What bitcode names and does not itself define."""
        return {name for module in self.modules for name, _ in module.symbols} - self.defined()


def _archive_of(label: str) -> tuple[str, str]:
    """Splits "archive(member". Either may have brackets of its own."""
    for bracket in re.finditer(r"\(", label):
        if Path(label[: bracket.start()]).is_file():
            return label[: bracket.start()], label[bracket.end() :]
    raise Error(f"{label}): the archive has gone")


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
        modules = _resolved(report)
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
        return Resolution(modules, self._extractions(), native)

    def _check_bitcode(self, labels: Iterable[str]) -> None:
        """On corrupt bitcode lld crashes, or fails without naming the file."""
        archive = cache(members_by_offset)
        for label in labels:
            path, offset = Resolved(label, []).place
            if not Path(path).is_file():
                continue
            found = Source.read(path) if offset is None else archive(path)[offset]
            source = Source(self._rename(found.name), found.data)
            if source.kind != "bitcode":
                continue
            with source.as_bitcode():
                if _native.inspect_bitcode(source.data).thin:  # It may be two modules in one file.
                    _native.convert_thin_bitcode(source.data)
                else:
                    source.parse()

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
            self._correct_dependencies(path, hidden)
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

    def _correct_dependencies(self, path: str, hidden: Iterable[str]) -> None:
        """lld has listed the files that stood in for the bitcode."""
        rule = os.fsdecode(Source.read(path).data).partition("\n\n")[0].rstrip("\n")
        ours = (os.devnull, _for_make(str(self._scratch)))
        listed = [name for name in rule.split(" \\\n ")[1:] if not name.startswith(ours)]
        names = dict.fromkeys([*(_for_make(self._rename(name)) for name in hidden), *listed])
        lines = [
            " \\\n ".join([f"{_for_make(self._destination or 'a.out')}:", *names]),
            *(f"{n}:" for n in names),
        ]
        write_file(path, os.fsencode("\n\n".join(lines) + "\n"))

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
        for extraction in self._extractions():
            label = extraction.member
            for alias, original in aliases.items():
                label = label.replace(alias, original)
            if extraction.symbol not in settled or label in known:
                continue
            if Path(label).exists():
                hidden[label].add(None)
            else:
                archive, name = _archive_of(label[:-1])
                hidden[archive] |= {m.offset for m in _members(archive) if m.name == name}
        return sum(map(len, hidden.values())) > count

    def _remaps(self, hidden: dict[str, set[int | None]], aliases: dict[str, str]) -> list[str]:
        """Options that put, in each file's place, what is left of it."""
        options = []
        for number, (path, offsets) in enumerate(hidden.items()):
            members = [] if None in offsets else _members(path)
            left = [(m.name, m.data) for m in members if m.offset not in offsets]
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
            arguments += ["--no-demangle", f"--why-extract={self._why}"]
        return toolchain.run(
            "ld.lld", [*arguments, "-o", output or str(self._output)], self._scratch
        )

    def _extractions(self) -> list[Extraction]:
        rows = (line.split("\t") for line in _lines(self._why)[1:])
        return [Extraction(*row) for row in rows if len(row) == 3]

    def _failure(self, finished: "subprocess.CompletedProcess[str]") -> Error:
        text = re.sub(r"^ld\.lld\S*: error: ", "", self._rename(finished.stderr), flags=re.M)
        return Error(text.strip() or f"ld.lld ended with status {finished.returncode}")

    def _rename(self, text: str) -> str:
        for temporary, name in self._names.items():
            text = text.replace(temporary, name)
        text = re.sub(re.escape(f"{self._scratch}/") + r"shard-\d+\.o", "the merged module", text)
        return text.replace(_native.PROMOTED_SUFFIX, "")


def _resolved(report: Path) -> list[Resolved]:
    modules: list[Resolved] = []
    lines = iter(_lines(report))
    for line in lines:
        prefix = f"-r={modules[-1].label}," if modules else None
        if not (prefix and line.startswith(prefix)):
            modules.append(Resolved(line, []))
            continue
        entry = line.removeprefix(prefix)
        while not _LETTERS.search(entry):  # A name may have a line break in it.
            entry += "\n" + next(lines, ",")
        name, _, letters = entry.rpartition(",")
        modules[-1].symbols.append((name, letters))
    return modules


def _for_make(path: str) -> str:
    return re.sub("[ #]", r"\\\g<0>", path).replace("$", "$$")


def _members(archive: str) -> list[_native.ArchiveMember]:
    with blame(archive):
        return _native.read_archive(archive)


def members_by_offset(archive: str) -> dict[int, Source]:
    return {m.offset: Source(f"{archive}({m.name})", m.data) for m in _members(archive)}


def _lines(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).split("\n")[:-1] if path.exists() else []
