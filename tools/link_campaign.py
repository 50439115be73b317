"""Differential testing: graphpm-ld beside ld.lld, on random links.

A seed fixes a case: its units, whether each is full or thin bitcode or native, the archives and
shared libraries that hold them, and lld's options. The two linkers must agree on the exit status,
the diagnostics, the symbol tables and what the program prints. A case that fails keeps its
folder, with `commands.sh` and both outputs.

graphpm gives ThinLTO's modules full LTO's meaning, and lld's own two kinds of LTO do not always
agree: ThinLTO may inline a definition that has lost, or keep a variable that full LTO drops. So
where a link has such modules, each aspect must be what lld gives with either kind.

The symbols that compete are strong, weak, common, comdat and versioned. Without ThinLTO modules or
shards, the two linkers must write the same bytes.
"""

import difflib
import json
import random
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import campaign
from campaign import Case, Failed
from random_units import FUNCTIONS, VARIABLES, units

from graphpm.llvm.toolchain import find

OURS = Path(sys.executable).with_name("graphpm-ld")
_FORMS = {
    "full": ["-flto"],
    "thin": ["-flto=thin"],
    "fat": ["-flto", "-ffat-lto-objects"],
    "native": [],
}
_OUTPUTS = ("-pie", "-pie", "-pie", "-no-pie", "-static", "-shared", "-shared", "-r")
# F is a function and S any symbol. Each is given with the chance beside it.
_OPTIONS = {
    "--allow-multiple-definition": 0.3,
    "--gc-sections": 0.25,
    "--export-dynamic": 0.15,
    "--export-dynamic-symbol=S": 0.1,
    "--dynamic-list=exported": 0.07,
    "--exclude-libs=ALL": 0.07,
    "--undefined=S": 0.15,
    "--undefined-glob=f[0-2]": 0.04,
    "--defsym=F=f6": 0.08,
    "--defsym=another=S": 0.05,
    "script": 0.08,
    "-Bsymbolic": 0.05,
    "-Bsymbolic-non-weak-functions": 0.05,
    "--as-needed": 0.15,
    "--warn-backrefs": 0.15,
    "--warn-common": 0.1,
    "--fortran-common": 0.1,
    "--fatal-warnings": 0.1,
    "--no-undefined": 0.08,
    "--unresolved-symbols=ignore-all": 0.04,
    "--warn-unresolved-symbols": 0.04,
    "--allow-shlib-undefined": 0.3,
    "--no-undefined-version": 0.1,
    "-z,nostart-stop-gc": 0.1,
    "-z,dynamic-undefined-weak": 0.05,
    "--icf=safe": 0.05,
    "--fat-lto-objects": 0.5,
    "--trace": 0.1,
    "--trace-symbol=S": 0.1,
    "--why-extract=-": 0.2,
    "--lto-O0": 0.07,
    "--lto-O3": 0.07,
}


class Link:
    """The inputs of one link, which it makes, and its command line."""

    def __init__(self, case: Case, *, thin_as_full: bool = False) -> None:
        self.case, dice = case, case.dice
        self.output = dice.choice(_OUTPUTS)
        self.flags = dice.choice(("", "--schedule=serial", "--grain=1", "--grain=1", "--grain=20"))
        if case.regions:
            self.flags = f"--merge=regions --grain={20 if '20' in self.flags else 1}"
            self.flags = " ".join([self.flags, *case.few_regions])
        wrapped = dice.sample(FUNCTIONS, dice.choice((0, 0, 0, 1, 2)))
        self._versioned = self.output not in ("-static", "-r") and dice.random() < 0.25
        made = units(dice, wrapped, versioned=self._versioned)
        forms = ["full", "full", "native", "fat", *["thin"] * dice.choice((0, 0, 2, 9))]
        self.forms = {f"{unit.name}.o": dice.choice(forms) for unit in made}
        for unit in made:
            (case.folder / f"{unit.name}.ll").write_text(unit.text())
        for form, flags in _FORMS.items():
            names = [name[:-1] + "ll" for name, its in self.forms.items() if its == form]
            if names:
                level = dice.choice(("-O0", "-O1", "-O2"))
                lto = _FORMS["full"] if form == "thin" and thin_as_full else flags
                case.clang(level, "-fPIC", "-fdata-sections", *lto, "-c", *names)
        self._write_scripts(dice)
        options = [*self._options(dice), *(f"--wrap={name}" for name in wrapped)]
        self.arguments = [self.output, *(f"-Wl,{word}" for word in options), *self._inputs(dice)]

    def _write_scripts(self, dice: random.Random) -> None:
        a, b, c, d = dice.sample((*FUNCTIONS, *VARIABLES[:-1]), 4)
        hidden = dice.choice((c, f"{c}; v*", "f*"))
        scripts = {
            "versions": f"V1 {{ global: {a}; main; local: {hidden}; }}; V2 {{ {b}; }} V1;",
            "exported": f"{{ {c}; {d}; }};",
            "script": f"EXTERN({a}) PROVIDE({dice.choice(FUNCTIONS[:-1])} = f6); other = {d};",
            "all-versions": "V1 {}; V2 {} V1;",
        }
        for name, text in scripts.items():
            (self.case.folder / name).write_text(text)

    def _options(self, dice: random.Random) -> Iterator[str]:
        for option, chance in _OPTIONS.items():
            if dice.random() < chance and not (self.output == "-r" and _is_final(option)):
                option = option.replace("=F", f"={dice.choice(FUNCTIONS[:-1])}")
                yield option.replace("=S", f"={dice.choice((*FUNCTIONS, *VARIABLES[:-1]))}")
        if self._versioned or dice.random() < 0.1:
            yield "--undefined-version"
            yield f"--version-script={dice.choice(('versions', 'all-versions'))}"

    def _inputs(self, dice: random.Random) -> list[str]:
        first, *others = self.forms
        pieces = [[first]]
        while others:
            count = dice.randint(1, 3)
            pieces.append(self._container(dice, others[:count], f"lib{len(pieces)}"))
            del others[:count]
        dice.shuffle(pieces)
        words = [word for piece in pieces for word in piece]
        grouped = dice.random() < 0.1 and "-Wl,--start-lib" not in words
        return ["-Wl,--start-group", *words, "-Wl,--end-group"] if grouped else words

    def _container(self, dice: random.Random, members: list[str], name: str) -> list[str]:
        kinds = ["objects", "objects", "archive", "archive", "thin archive", "whole", "lazy"]
        kind = dice.choice(kinds + ["shared"] * 2 * (self.output not in ("-static", "-r")))
        if kind == "objects":
            return members
        if kind == "lazy":
            return ["-Wl,--start-lib", *members, "-Wl,--end-lib"]
        if kind == "shared":
            flags = "-Wl,-z,muldefs,--version-script=all-versions,--unresolved-symbols=ignore-all"
            command = (find("clang"), "-fuse-ld=lld", "-shared", flags, *members)
            if self.case.outcome(*command, "-o", f"{name}.so").returncode:
                return members
            self.forms |= dict.fromkeys(members, "shared")
            return [f"./{name}.so"]
        how = "rcsT" if kind == "thin archive" else "rcs"
        self.case.peer("llvm-ar fails on it", find("llvm-ar"), how, f"{name}.a", *members)
        if kind == "whole":
            return ["-Wl,--whole-archive", f"{name}.a", "-Wl,--no-whole-archive"]
        return [f"{name}.a"]

    @property
    def has_thin(self) -> bool:
        return "thin" in self.forms.values()


def _is_final(option: str) -> bool:
    """Whether lld refuses it in a relocatable link."""
    return option.startswith(("--icf", "--export-dynamic"))


class Outcome:
    """What one linker has made of a link."""

    def __init__(self, link: Link, linker: Path | str, kept_as: str) -> None:
        case, self._link = link.case, link
        command = (find("clang"), "-fuse-ld=lld", f"--ld-path={linker}", *link.arguments)
        # On several threads, lld lists the references to an undefined symbol in any order.
        settings = ("env", f"GRAPHPM_FLAGS=-j2 {link.flags}")
        done = case.outcome(*settings, *command, "-Wl,--threads=1", "-o", "out")
        case.check_regions(done.stderr)
        self.status, self.linked = done.returncode, (case.folder / "out").exists()
        self.said = (done.stdout + done.stderr).decode().splitlines()
        self.printed = self._run() if self.linked else []
        self.tables = symbol_tables(case, "out") if self.linked else {}
        self.data = (case.folder / "out").read_bytes() if self.linked else b""
        if self.linked:
            (case.folder / "out").rename(case.folder / kept_as)

    def _run(self) -> list[str]:
        case, program = self._link.case, "./out"
        if self._link.output in ("-shared", "-r"):  # main is in there.
            program = "./user"
            flags = ("-fuse-ld=lld", "-Wl,--allow-shlib-undefined")
            if case.outcome(find("clang"), *flags, "./out", "-o", program).returncode:
                return ["it cannot be linked against"]
        done = case.outcome(program)
        return [*(done.stdout + done.stderr).decode().splitlines(), f"status {done.returncode}"]


def symbol_tables(case: Case, path: str) -> dict[str, list[str]]:
    """Without addresses, nor the sizes of functions."""
    flags = ("--elf-output-style=JSON", "--symbols", "--dyn-symbols", "--needed-libs", "-S")
    (file,) = json.loads(case.call(find("llvm-readobj"), *flags, path))
    tables = {"needed": file["NeededLibraries"]}
    for table in ("Symbols", "DynamicSymbols"):
        tables[table] = sorted(
            f"{one['Name']['Name']} {one['Binding']['Name']} {one['Type']['Name']} "
            f"{one['Other']['Value']} {one['Section']['Name']} "
            f"{one['Size'] if one['Type']['Name'] != 'Function' else ''}"
            for one in (entry["Symbol"] for entry in file[table])
        )
    sections = (entry["Section"] for entry in file["Sections"])
    tables["alignments"] = sorted(
        f"{one['Name']['Name']} {one['AddressAlignment']}"
        for one in sections
        if one["AddressAlignment"] >= 64
    )
    return tables


def comparable_locals(theirs: list[str], ours: list[str]) -> tuple[list[str], list[str]]:
    """Regions inline and drop other locals than the whole module does. So a local is compared if
    both have one of its name, or if its name is one of graphpm's making."""
    shared = {row.split(" ")[0] for row in theirs} & {row.split(" ")[0] for row in ours}

    def is_compared(row: str) -> bool:
        return " Local " not in row or "graphpm" in row or row.split(" ")[0] in shared

    return [*filter(is_compared, theirs)], [*filter(is_compared, ours)]


def same(what: str, theirs: Sequence[object], ours: Sequence[object]) -> None:
    if list(theirs) != list(ours):
        old, new = ([*map(str, side)] for side in (theirs, ours))
        changes = difflib.unified_diff(old, new, "ld.lld", "graphpm-ld", n=0, lineterm="")
        raise Failed("\n  ".join([f"{what} differ", *list(changes)[:14]]))


def _headlines(said: Sequence[str]) -> list[str]:
    """Where a reference is depends on the inliner, and ThinLTO's objects have other names."""
    lines = (line for line in said if not line.startswith(">>>"))
    # A shared library cannot have a hidden symbol. ThinLTO keeps that, and one module drops it.
    hidden = r"non-exported symbol '(\w+)' in .* is referenced by DSO .*"
    lines = (re.sub(hidden, r"undefined reference: \1", line) for line in lines)
    return sorted(
        {re.sub(r"\S*\.lto\.(\S* at \d+\))?\S*o\b(:\(.*?\))?", "LTO", line) for line in lines}
        - {""}
    )


def _in_fixed_order(said: Sequence[str]) -> list[str]:
    """lld reports backward references in the order of their addresses in its memory."""
    backward = sorted(line for line in said if "backward reference" in line)
    return [*backward, *(line for line in said if line not in backward)]


def _aspects(link: Link, theirs: Outcome, ours: Outcome) -> dict[str, tuple[list[Any], list[Any]]]:
    exact = not link.has_thin and "grain" not in link.flags
    shape = _in_fixed_order if exact else _headlines
    aspects: dict[str, tuple[list[Any], list[Any]]] = {
        "the diagnostics": (shape(theirs.said), shape(ours.said)),
        "the exit statuses": ([theirs.status, theirs.linked], [ours.status, ours.linked]),
        "the programs' outputs": (theirs.printed, ours.printed),
    }
    for name in sorted({*theirs.tables, *ours.tables}):
        table, own = theirs.tables.get(name, []), ours.tables.get(name, [])
        if name == "Symbols" and link.has_thin:
            # One module can internalize more than ThinLTO, whose objects refer to each other.
            own = [row for row in own if " Local " not in row]
            table = [row for row in table if row in own]
        elif name == "Symbols" and link.case.regions:
            table, own = comparable_locals(table, own)
        aspects[f"the tables of {name}"] = table, own
    if exact:
        aspects["the bytes"] = [hash(theirs.data)], [hash(ours.data)]
    return aspects


def random_link(case: Case) -> str:
    link = Link(case)
    theirs, ours = Outcome(link, find("ld.lld"), "theirs"), Outcome(link, OURS, "ours")
    differing = {
        what: two for what, two in _aspects(link, theirs, ours).items() if two[0] != two[1]
    }
    excused = {}
    if differing and link.has_thin:
        (case.folder / "full").mkdir()
        again = Link(Case(case.seed, case.folder / "full", regions=case.regions), thin_as_full=True)
        excused = _aspects(link, Outcome(again, find("ld.lld"), "theirs"), ours)
    for what, two in differing.items():
        full, own = excused.get(what, ([], []))
        if not excused or sorted(full) != sorted(own):  # Its constructors stay in ThinLTO's order.
            same(what, *two)
    if differing:
        return "as lld's full LTO has it, and not its ThinLTO"
    if not theirs.linked:
        return "both refuse it"
    return "both programs " + ("run" if theirs.printed[-1] == "status 0" else "fail")


if __name__ == "__main__":
    campaign.main([random_link], __doc__)
