"""Compiles a program of the meaning campaign, links it with lld, and examines any link of it.

A link is reduced to facts: what the program prints, its global symbols, and its own sections and
notes. Each fact is filed under the family that it comes from.
"""

import json
import random
import re
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import random_libraries as libraries
import random_sections as sections
import random_symbols as symbols
from campaign import Case, Unfit
from random_program import HARNESS, Program

from graphpm.llvm.toolchain import find

# The chance of each. It is low for those that may fail a link or make it fall back to the whole
# merge, which hides the others. Some need C++, ThinLTO or a sanitizer, and otherwise add nothing.
FAMILIES = {
    symbols.const_declaration: 0.2,
    symbols.loose_declaration: 0.15,
    symbols.loose_prototype: 0.12,
    symbols.thread_local: 0.1,
    symbols.rival_definitions: 0.12,
    symbols.static_namesakes: 0.12,
    symbols.private_helpers: 0.12,
    symbols.variable_alias: 0.2,
    symbols.function_alias: 0.15,
    symbols.equal_constants: 0.2,
    symbols.constant_graph: 0.1,
    symbols.dead_undefined: 0.04,
    symbols.inline_functions: 0.1,
    symbols.exceptions: 0.08,
    symbols.overflow: 0.8,
    libraries.own_library: 0.2,
    libraries.own_library_in_template: 0.2,
    libraries.own_operator_new: 0.08,
    libraries.namesake: 0.2,
    libraries.own_runtime_function: 0.06,
    libraries.own_personality: 0.08,
    sections.assembly_label: 0.15,
    sections.written_by_assembly: 0.2,
    sections.assembly_entries: 0.1,
    sections.assembly_table: 0.08,
    sections.ordered_rows: 0.08,
    sections.module_assembly: 0.1,
    sections.section_named_like_function: 0.2,
    sections.section_named_like_data: 0.2,
    sections.linker_set: 0.1,
    sections.constructors: 0.1,
    sections.thin_assembly_state: 0.35,
    sections.thin_module_flags: 0.3,
    symbols.crossing: 0.5,
}
_FILE_FLAGS = {
    "-ffunction-sections -fdata-sections": 0.2,
    "-fno-builtin": 0.05,
    "-fcommon": 0.1,
    "-fstack-protector-strong": 0.1,
    "-fno-omit-frame-pointer": 0.1,
}
_SANITIZE = {
    "": [],
    "address": ["-fsanitize=address"],
    "undefined": ["-fsanitize=undefined"],
    "coverage": ["-fsanitize-coverage=trace-pc-guard,inline-8bit-counters,pc-table"],
}
_GATHER = "SECTIONS { .text : { *(.text .text.*) } .data : { *(.data .data.*) } }"
_OVERRUN = re.compile(rb" 0 bytes after (global variable '\w+' defined in '[^':]*)")
OUTPUT = "out"  # Every link has the same name for it, which is then renamed.

Facts = dict[tuple[str, str], list[str]]
"""What a link has given, by family and aspect."""


@cache
def _lld_words(arguments: tuple[str, ...]) -> list[str]:
    """Returns what clang would pass to the linker, with INPUTS in place of the inputs."""
    command = [find("clang"), "-###", "-fuse-ld=lld", "-Wl,INPUTS", *arguments]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return shlex.split(said.splitlines()[-1])[1:]


@cache
def _runtime_folder() -> str:
    return subprocess.check_output([find("clang"), "-print-runtime-dir"], text=True).strip()


@cache
def _harness() -> dict[str, bytes]:
    """Returns the harness's object, and a program that runs the `main` of a library lib.so."""
    with tempfile.TemporaryDirectory() as name:
        case = Case(0, Path(name))
        (case.folder / "harness.c").write_text(HARNESS)
        case.clang("-O1", "-fPIC", "-c", "harness.c")
        case.clang("-shared", "harness.o", "-o", "lib.so")
        case.clang("lib.so", "-Wl,--allow-shlib-undefined,-rpath,.", "-o", "host")
        return {name: (case.folder / name).read_bytes() for name in ("harness.o", "host")}


class Build:
    """The objects of a case's program, and the means to link and examine them."""

    def __init__(self, case: Case, only: Sequence[str]) -> None:
        self.case, dice = case, case.dice
        self.program = program = Program(dice)
        for family, chance in FAMILIES.items():
            its_dice = random.Random(f"{case.seed} {family.__name__}")
            if its_dice.random() < chance and (not only or family.__name__ in only):
                program.add(family, its_dice)
        self._options = ["--threads=1", *["--export-dynamic"] * program.export_dynamic]
        self._options += ["--gc-sections"] * (program.output != "-r" and dice.random() < 0.3)
        self._options += ["-T", "gather.lds"] * (program.output == "-r" and dice.random() < 0.5)
        self._compiles: list[list[str]] = []
        self._instrumented = False
        self.objects = self._compile()
        script = f"SECTIONS {{ {' '.join(program.script)} }} INSERT AFTER .text;"
        (case.folder / "sections.lds").write_text(script)
        (case.folder / "gather.lds").write_text(_GATHER)
        for name, data in _harness().items():
            (case.folder / name).write_bytes(data)
        (case.folder / "host").chmod(0o755)

    def _compile(self) -> list[str]:
        program, dice, objects = self.program, self.case.dice, []
        code = {"-no-pie": "-fno-pic", "-shared": "-fPIC"}.get(program.output, "-fPIE")
        common = [code, *_SANITIZE[program.sanitizer], *["-g"] * (dice.random() < 0.25)]
        for file, text in program.sources(dice):
            (self.case.folder / file.name).write_text(text)
            level = dice.choice(("-O1", "-O2", "-O2", "-O3"))
            flags = ["-flto=thin" if file.thin else "-flto", level]
            flags += [] if file.is_cxx else ["-std=c11"]
            for words, chance in _FILE_FLAGS.items():
                flags += words.split() * (dice.random() < chance)
            # This makes a ThinLTO file a plain one, whose flags would reach the others in lld too.
            if not program.sanitizer and dice.random() < 0.1 and not file.flags:
                flags += ["-Xclang", "-disable-llvm-passes"]
            self._compiles.append(
                [find("clang"), "-w", *common, *flags, *file.flags, "-c", file.name]
            )
            self.case.call(*self._compiles[-1])
            objects.append(file.object)
        return objects

    def use_profile(self) -> None:
        """Compiles the objects again, with a profile of the program's own run."""
        case = self.case
        for command in self._compiles:
            case.call(*command, "-fprofile-generate=counts")
        self._instrumented = True
        self.link_with_lld("instrumented")
        self._instrumented = False
        if case.outcome(find("llvm-profdata"), "merge", "counts", "-o", "all.profdata").returncode:
            raise Unfit("the instrumented program writes no profile")
        for command in self._compiles:
            case.call(*command, "-fprofile-use=all.profdata")

    def _final_arguments(self, output: str) -> list[str]:
        """Returns clang's arguments for the link of a program or a shared library."""
        arguments = [output, "-Wl,harness.o", *sorted(self.program.libraries)]
        arguments += ["-fprofile-generate"] * self._instrumented
        arguments += ["-Wl,-T,sections.lds"] * bool(self.program.script)
        if self.program.sanitizer in ("address", "undefined"):  # The archives are slow to link.
            arguments += [*_SANITIZE[self.program.sanitizer], "-shared-libsan"]
            arguments += [f"-Wl,-rpath,{_runtime_folder()}"]
        return arguments

    @property
    def arguments(self) -> list[str]:
        """clang's arguments for the link under test, without the inputs."""
        output = self.program.output
        first = ["-r"] if output == "-r" else self._final_arguments(output)
        return [*first, "-Wl," + ",".join(self._options)]

    def command(self, linker: Path | str) -> list[str]:
        words = _command(self.arguments, self.objects, OUTPUT)
        return [str(linker), *words, f"--lto-O{self.program.level}"]

    def link_with_lld(self, name: str, *words: str) -> Facts:
        self.case.peer("lld fails on it", *self.command(find("ld.lld")), *words)
        return self.examine(name)

    def examine(self, name: str) -> Facts:
        """Runs and reads the output of the last link, and keeps it under `name`."""
        self.case.call("mv", OUTPUT, name)
        facts: Facts = {}
        for line in self._run(name):
            family, _, value = line.partition(": ")
            facts.setdefault((family, "outputs"), []).append(value)
        flags = ("--elf-output-style=JSON", "--symbols", "--dyn-symbols", "--sections")
        (file,) = json.loads(self.case.call(find("llvm-readobj"), *flags, name))
        owners = self.program.owners
        for section in (entry["Section"] for entry in file["Sections"]):
            its_name, is_note = section["Name"]["Name"], section["Type"]["Name"] == "SHT_NOTE"
            if its_name in owners or (is_note and not self.program.has_thin):
                size = section["Size"] if is_note or its_name in self.program.sized_sections else 0
                row = f"{its_name} {section['Type']['Name']} {size}"
                facts.setdefault((owners.get(its_name, "other"), "sections"), []).append(row)
        # ThinLTO's objects refer to each other, so more of their symbols stay global. And what
        # --gc-sections leaves of those that are not exported depends on what has been inlined.
        varies = self.program.has_thin or "--gc-sections" in self._options
        for table in ("DynamicSymbols", *["Symbols"] * (not varies)):
            for one in (entry["Symbol"] for entry in file[table]):
                its_name, kind, binding = (one[key]["Name"] for key in ("Name", "Type", "Binding"))
                if binding != "Local" and one["Section"]["Name"] != "Undefined":
                    size = one["Size"] if kind != "Function" else ""
                    row = f"{table} {its_name} {binding} {kind} {one['Other']['Value']} {size}"
                    facts.setdefault((owners.get(its_name, "other"), "symbols"), []).append(row)
        return {key: rows if key[1] == "outputs" else sorted(rows) for key, rows in facts.items()}

    def _run(self, name: str) -> list[str]:
        """Returns lines that each start with a family's name."""
        case, program = self.case, f"./{name}"
        if self.program.output == "-shared":
            case.call("cp", name, "lib.so")
            program = "./host"
        elif self.program.output == "-r":
            program += ".exe"
            words = _command(self._final_arguments("-pie"), [name], program)
            if case.outcome(find("ld.lld"), "--threads=1", *words).returncode:
                return ["program: it cannot be linked against"]
        done = case.outcome("env", "ASAN_OPTIONS=symbolize=0:detect_leaks=0", program)
        overrun = _OVERRUN.findall(done.stderr)
        return [
            *filter(None, done.stdout.decode(errors="replace").splitlines()),
            *(f"overflow: {report.decode()}" for report in overrun),
            f"program: status {done.returncode}",
        ]


def _command(arguments: Sequence[str], inputs: Sequence[str], output: str) -> list[str]:
    """Returns lld's arguments. clang is asked only about those that it does not just pass on."""
    own = tuple(word for word in arguments if not word.startswith(("-Wl,", "-l")))
    passed = [part for word in arguments if word not in own for part in word.split(",")]
    words = _lld_words(own)
    place, passed = words.index("INPUTS"), [word for word in passed if word != "-Wl"]
    return [*words[:place], *inputs, *passed, *words[place + 1 :], "-o", output]
