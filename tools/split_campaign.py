"""Differential testing: graphpm's shards beside serial LLVM, on programs made of hazards.

A seed fixes a case: its files, flags, schedule, and whether it is a program or a shared library
whose functions a program interposes. Both builds must print the same, and a link must give the
symbols that lld gives. A case that fails keeps its folder, with `commands.sh`.

The hazards are what csmith never writes: library names as statics, attributes, aliases, sections,
module and inline assembly, comdats and thread-local variables. A case is split by opt or in a link.
"""

import campaign
from campaign import Case, Failed
from link_campaign import OURS, comparable_locals, same, symbol_tables
from random_hazards import File

from graphpm.llvm.toolchain import find

_FLAGS = {
    "-fno-semantic-interposition": 0.4,
    "-fcf-protection": 0.3,
    "-ffunction-sections": 0.2,
    "-gdwarf-4": 0.15,
}


class Program:
    def __init__(self, case: Case) -> None:
        self.case, dice = case, case.dice
        case.level = case.level.replace("O0", "O1")  # Its compile-time checks need folding.
        files = [File(number, dice) for number in range(dice.randint(1, 3))]
        self.sources = [f"{file.number}.c" for file in files]
        for name, file in zip(self.sources, files, strict=True):
            (case.folder / name).write_text(file.text())
        self.shared = dice.random() < 0.4
        chosen = (flag for flag, chance in _FLAGS.items() if dice.random() < chance)
        self.flags = ["-fPIC" if self.shared else "-fPIE", "-fdeclspec", "-fms-extensions", *chosen]
        self.flags += ["-fno-builtin"] * (dice.random() < 0.1)
        rivals = [name for file in files for name in file.exported if self.shared]
        main = [
            *(f"long {name}(long n) {{ return -1; }}" for name in rivals),
            *(f"void run{file.number}(long);" for file in files),
            "int main(int n) {",
            *(f"run{file.number}(n);" for file in files),
            "}",
        ]
        (case.folder / "main.c").write_text("\n".join(main))
        case.clang("-c", "main.c")

    def link(self, output: str, *words: object, flags: str = "") -> list[str]:
        """Returns what it prints."""
        case, clang = self.case, (find("clang"), "-w", "-fuse-ld=lld")
        kind = ("-shared", "-Wl,-soname,lib.so") if self.shared else ("main.o",)
        case.call("env", f"GRAPHPM_FLAGS={flags}", *clang, *kind, *words, "-o", output)
        if self.shared:
            case.call("cp", output, "lib.so")
            case.call(*clang, "main.o", "lib.so", "-Wl,-rpath,.", "-o", "user")
        return case.call("./user" if self.shared else f"./{output}").decode().splitlines()

    def as_peer(self, *words: object) -> list[str]:
        try:
            return self.link("theirs", *words)
        except Failed:
            raise campaign.Unfit("LLVM's own tools fail on it") from None


def link(case: Case) -> None:
    program = Program(case)
    words = [f"-{case.level}", "-flto", *case.compiled(program.sources, "-flto", *program.flags)]
    expected = program.as_peer(*words)
    printed = program.link("ours", *words, f"--ld-path={OURS}", flags=" ".join(case.schedule))
    same("the programs' outputs", expected, printed)
    theirs, ours = (symbol_tables(case, name) for name in ("theirs", "ours"))
    for name, table in theirs.items():
        both = comparable_locals(table, ours[name]) if case.regions else (table, ours[name])
        same(f"the tables of {name}", *both)
    if case.debug == "-g":
        verify = (find("llvm-dwarfdump"), "--verify")
        if not case.outcome(*verify, "theirs").returncode:
            case.call(*verify, "ours")


def separate_modules(case: Case) -> None:
    program, emit = Program(case), case.dice.choice(("obj", "obj", "bc"))
    as_given = ("-Xclang", "-disable-llvm-passes")
    modules = case.compiled(program.sources, *as_given, "-emit-llvm", *program.flags)
    code = (f"-{case.level}", "-fPIC" if program.shared else "-fPIE")
    expected = program.as_peer(*code, *modules)
    case.graphpm("opt", *modules, f"--emit={emit}", "-o", "out/")
    outputs = sorted((case.folder / "out").iterdir())
    same("the programs' outputs", expected, program.link("ours", *code, *as_given, *outputs))


KINDS = (link, link, separate_modules)

if __name__ == "__main__":
    campaign.main(KINDS, __doc__)
