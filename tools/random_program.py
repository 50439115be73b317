"""Deals the pieces of a random program out to C and C++ files, for x86-64.

A *family* is a function that adds one feature to a `Program`: some variables and functions, and a
*check*, which prints what they compute. The program picks each piece's file, linkage, visibility
and inlining, and writes the declarations that each file needs. Text is in the common subset of C
and C++, unless it is put in a file of one language.

Each check runs in a process of its own, and each line that it prints starts with its family's name.
So a crash hides no other family.
"""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

NOINLINE = "__attribute__((noinline))"
USED = "__attribute__((used))"
HIDDEN = '__attribute__((visibility("hidden")))'

# These are also parts of the names that LLVM and lld give to sections and private data.
_WORDS = ("version", "plugin", "str", "hot", "unlikely", "startup", "ro", "rel", "local", "split")
_PRELUDE = """typedef unsigned long size_t;
int begin(const char *); void finish(void), say(long); long opaque(long);
extern void *volatile kept; extern const char *volatile text;"""

# Native code, so that no optimizer sees through `opaque` or `text`. It calls nothing that a family
# may define, and allocates nothing.
HARNESS = """
int fork(void), wait(int *), snprintf(char *, unsigned long, const char *, ...);
long write(int, const char *, unsigned long); void _exit(int), alarm(int), run(long);
static const char *family;
void *volatile kept;
const char *volatile text = "12 monkeys";
static void print(const char *what, long value) {
  char line[99];
  write(1, line, snprintf(line, sizeof line, "%s: %s%ld\\n", family, what, value));
}
void say(long value) { print("", value); }
long opaque(long value) { return value; }
void finish(void) { _exit(0); }
int begin(const char *name) {
  int status;
  family = name;
  if (!fork()) return alarm(20), 1;
  wait(&status);
  if (status) print("status ", status & ~128);
  return 0;
}
int main(int count) { run(count); }
#define IGNORE(name) __attribute__((weak)) void __sanitizer_cov_##name(void) {}
IGNORE(trace_pc_guard) IGNORE(trace_pc_guard_init) IGNORE(8bit_counters_init) IGNORE(pcs_init)
"""


@dataclass(eq=False)
class File:
    """A source file."""

    name: str
    thin: bool
    flags: list[str] = field(default_factory=list)
    first: list[str] = field(default_factory=list)  # Goes before all other definitions.
    data: list[str] = field(default_factory=list)  # Variables and module assembly, in order.
    functions: list[str] = field(default_factory=list)  # These are shuffled.
    last: list[str] = field(default_factory=list)
    declarations: dict[str, str] = field(default_factory=dict)  # They override the program's.

    @property
    def is_cxx(self) -> bool:
        return self.name.endswith(".cpp")

    @property
    def object(self) -> str:
        return self.name.split(".")[0] + ".o"


class Program:
    """The files of one program, and how they are to be compiled and linked."""

    def __init__(self, dice: random.Random) -> None:
        self.dice = dice
        self.output = dice.choice(("-pie",) * 4 + ("-no-pie",) * 2 + ("-shared",) * 3 + ("-r",))
        self.level = dice.choice((1, 2, 2, 2, 3))
        self.sanitizer = ""
        if self.output.endswith("pie") and dice.random() < 0.15:
            self.sanitizer = dice.choice(("address", "address", "undefined", "coverage"))
        self.export_dynamic = self.output.endswith("pie") and dice.random() < 0.15
        thin_share = dice.choice((0,) * 8 + (0.6, 1))
        names = ["a.c", "b.c", dice.choice(("c.c", "c.cpp", "c.cpp"))]
        names += [dice.choice(("d.c", "d.cpp"))] * (dice.random() < 0.3)
        self.files = [File(name, dice.random() < thin_share) for name in names]
        self.c_files = [file for file in self.files if not file.is_cxx]
        self.cxx_files = [file for file in self.files if file.is_cxx]
        self.extra_files: list[File] = []  # No piece is dealt to these.
        self.libraries: set[str] = set()
        self.script: list[str] = []  # Output sections for a linker script.
        self.family = ""  # The one that is being added.
        self.owners: dict[str, str] = {}  # The family of each symbol and section.
        self.sized_sections: set[str] = set()  # No optimization may change their sizes.
        self.function_names: list[str] = []
        self.expressions: list[str] = []  # Any function may evaluate these, in any order.
        self._declarations: dict[str, Sequence[str]] = {}
        self._checks: list[str] = []

    @property
    def has_thin(self) -> bool:
        return any(file.thin for file in self.files)

    def chance(self, probability: float) -> bool:
        return self.dice.random() < probability

    def maybe(self, text: str, probability: float = 0.5) -> str:
        return text if self.chance(probability) else ""

    def pick(self, *choices: str) -> str:
        return self.dice.choice(choices)

    def file(self, among: Sequence[File] = (), *, but: Sequence[File] = ()) -> File:
        return self.dice.choice([file for file in among or self.files if file not in but])

    def claim(self, name: str) -> bool:
        """Gives the name to the current family, unless it is taken."""
        is_free = name not in self.owners
        self.owners.setdefault(name, self.family)
        return is_free

    def fresh(self) -> str:
        """Returns a new name for a symbol."""
        name = self.pick(*_WORDS)
        while not (self.chance(0.15) and self.claim(name)):
            if self.claim(numbered := f"{self.family}_{len(self.owners)}"):
                return numbered
        return name

    def declare(self, name: str, *declarations: str) -> None:
        """Each file that mentions the name gets one of the declarations, at random."""
        self._declarations[name] = declarations

    def visibility(self) -> str:
        kind = self.pick("default", "default", "default", "hidden", "hidden", "protected")
        return "" if kind == "default" else f'__attribute__((visibility("{kind}")))'

    def variable(
        self, shape: str = "long @", value: str = "", *, file: File | None = None, traits: str = ""
    ) -> str:
        """Defines an external variable in a C file. In `shape`, @ stands for its name."""
        name, file = self.fresh(), file or self.file(self.c_files)
        head = shape.replace("@", name)
        traits += "" if "visibility" in traits else self.visibility()
        self.declare(name, f"extern {head};")
        file.declarations[name] = f"extern {traits} {head};"
        file.data.append(f"{traits} {head}{f' = {value}' if value else ''};")
        return name

    def function(
        self,
        body: str,
        *,
        file: File | None = None,
        shape: str = "long @(long n)",
        traits: str | None = None,
        name: str = "",
        static: bool = False,
    ) -> str:
        """Defines a function. Without `traits`, it is at times one that cannot be inlined."""
        name, file = name or self.fresh(), file or self.file()
        if traits is None:
            traits = self.pick("", "", "", "", NOINLINE, NOINLINE, "__attribute__((cold))")
        head = shape.replace("@", name)
        if static:
            traits += " static"
        else:
            traits += "" if "visibility" in traits else self.visibility()
            self.declare(name, f"{head};")
        file.declarations[name] = f"{traits} {head};"
        file.functions.append(f"{traits} {head} {{ {body} }}")
        self.function_names.append(name)
        return name

    def wrapped(self, expression: str, file: File | None = None) -> str:
        """Moves an expression of `n` into a small function, and returns a call to that."""
        call = f"{self.function(f'return {expression};', file=file)}(n)"
        return f"{self.function(f'return {call};')}(n)" if self.chance(0.1) else call

    def check(self, *expressions: str, file: File | None = None) -> None:
        """Has the program print the values of these expressions of `n`, in order."""
        body = " ".join(f"say((long)({expression}));" for expression in expressions)
        traits = self.maybe(NOINLINE, 0.7)
        name = self.function(body, file=file, shape="void @(long n)", traits=traits)
        self._checks.append(f'if (begin("{self.family}")) {name}(n), finish();')

    def add(self, family: Callable[["Program"], None], dice: random.Random) -> None:
        self.family, self.dice = family.__name__, dice
        family(self)

    def sources(self, dice: random.Random) -> Iterator[tuple[File, str]]:
        """Yields each file with its text, in the order of the link."""
        files = [*self.files, *self.extra_files]
        dice.shuffle(files)
        driver = dice.choice(self.files)
        for file in files:
            run = ["void run(long n) {", *self._checks, "}"] if file is driver else []
            functions = dice.sample(file.functions, len(file.functions))
            pieces = "\n".join([*file.first, *file.data, *functions, *run, *file.last])
            text = "\n".join([_PRELUDE, *self._needed(file, pieces, dice), pieces])
            yield file, f'extern "C" {{\n{text}\n}}\n' if file.is_cxx else f"{text}\n"

    def _needed(self, file: File, text: str, dice: random.Random) -> list[str]:
        """Returns the declarations for a text, each after those that it needs itself."""
        seen, found = set(), []

        def visit(text: str) -> None:
            for name in re.findall(r'"(?:[^"\\]|\\.)*"|\w+', text):  # Strings match no name.
                if name not in seen and (name in file.declarations or name in self._declarations):
                    seen.add(name)
                    declaration = file.declarations.get(name)
                    if declaration is None:
                        declaration = dice.choice(self._declarations[name])
                    visit(declaration)
                    found.append(declaration)

        visit(text)
        return found
