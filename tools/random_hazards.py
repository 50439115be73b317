"""Writes random C for x86-64, out of what csmith never writes and a split could get wrong.

A file is a row of steps. Each step is a hazard: some definitions, and an expression that uses them
and `n`. It is evaluated in two functions, which may fall into different shards, and both print it.
"""

import random
from collections.abc import Callable

APART = "__attribute__((noinline))"
USED = "__attribute__((used))"


class File:
    def __init__(self, number: int, dice: random.Random) -> None:
        self.number, self.dice = number, dice
        self.exported: list[str] = []  # Functions that a program may interpose.
        self._lines = ["int printf(const char *, ...);", "static volatile long sink;"]
        self._steps: list[str] = []
        for hazard in dice.sample(HAZARDS, dice.randint(3, 7)):
            self._add_step(hazard)

    def add(self, *lines: str) -> None:
        self._lines += lines

    def fresh(self, stem: str) -> str:
        """A name that no other file has."""
        return f"{stem}_{self.number}_{len(self._lines)}"

    def _add_step(self, hazard: Callable[["File"], str]) -> None:
        expression = hazard(self)
        for _ in range(2):
            name, manner = self.fresh(hazard.__name__), self.dice.choice((APART, APART, ""))
            manner += self.dice.choice((" static", " static", ""))
            self.add(f"{manner} long {name}(long n) {{ return {expression}; }}")
            self._steps.append(f'printf("{name} %ld\\n", {name}(n + {len(self._steps)}));')

    def text(self) -> str:
        return "\n".join([*self._lines, f"void run{self.number}(long n) {{", *self._steps, "}\n"])


def library_name(file: File) -> str:
    name = file.dice.choice(("sqrt", "fabs", "floor", "sin", "exp2"))
    file.add(
        f"{APART} static double {name}(double x) {{ return x * 3 + {file.number}; }}",
        "static double in[32], out[32];",
        "static void fill(long n) {",
        f"for (long i = 0; i < 20 + n % 9; i++) out[i] = {name}(in[i]); }}",
    )
    return f"in[5] = n, fill(n), (long)(out[5] + {name}(n + 16))"


def string_function(file: File) -> str:
    name = file.dice.choice(("strlen", "atoi", "puts"))
    result = "unsigned long" if name == "strlen" else "int"
    file.add(f"{APART} static {result} {name}(const char *s) {{ return s[1] + sink++; }}")
    return f'{name}("12345")'


def attributes(file: File) -> str:
    visit, walk = file.fresh("visit"), file.fresh("walk")
    attribute = file.dice.choice(("leaf", "cold", "hot", "aligned(64)", "minsize", "no_builtin"))
    file.add(
        f"static long saved; long {walk}(long); static long (*volatile hook)(long) = {walk};",
        f"{APART} __attribute__(({attribute})) long {visit}(long n) {{ return hook(n); }}",
        f"{APART} long {walk}(long n) {{ saved = n; if (n) {visit}(n - 1); return saved; }}",
    )
    return f"{walk}(n + 2)"


def alias(file: File) -> str:
    other, weak = file.fresh("other"), file.dice.choice(("", "weak,"))
    file.add(
        f"{APART} static long aliased(long n) {{ return n * 5 + sink++; }}",
        f'long {other}(long) __attribute__(({weak} alias("aliased")));',
    )
    return f"{other}(n) + aliased(n) * 3"


def indirect_function(file: File) -> str:
    name = file.fresh("chosen")
    file.add(
        "static long choice(long n) { return n + 70; }",
        "static void *resolver(void) { return choice; }",
        f'long {name}(long) __attribute__((visibility("hidden"), ifunc("resolver")));',
    )
    return f"{name}(n)"


def linker_set(file: File) -> str:
    name = file.fresh("set")
    for n in range(3):
        file.add(f'{USED} __attribute__((section("{name}"))) static long member{n} = {n + 1};')
    file.add(f"extern long __start_{name}[], __stop_{name}[];")
    return f"member1++ + __start_{name}[n % 3] * 10 + (__stop_{name} - __start_{name}) * 100"


def code_section(file: File) -> str:
    """Large enough, at times, to be spread over shards."""
    name, stores = file.fresh("code"), "sink = n;" * file.dice.choice((1, 800))
    for n in range(3):
        head = f'{APART} __attribute__((section("{name}"))) static long part{n}(long n)'
        file.add(f"{head} {{ {stores} return n + {n}; }}")
    file.add("static long (*volatile parts[])(long) = {part0, part1, part2};")
    return "part2(n) + parts[n % 3](n) + 8 * (parts[0] < parts[1]) + 16 * (parts[1] < parts[2])"


def constant_table(file: File) -> str:
    size = file.dice.choice((10, 30000))
    file.add(
        f"static const int table[{size}] = {{4, 5, 6, [{size - 1}] = 1}};",
        'void bad_entry(void) __attribute__((error("no such entry")));',
        "static inline int entry(int i) { if (!table[i]) bad_entry(); return table[i]; }",
    )
    return f"entry({file.dice.randrange(3)}) + table[n % 10]"


def untouched_variable(file: File) -> str:
    file.add("static long kept, other;", f"{APART} static void disturb(long n) {{ other += n; }}")
    return "kept = n, disturb(n), kept + other"


def thread_local(file: File) -> str:
    model = file.dice.choice(("global-dynamic", "local-dynamic", "initial-exec"))
    name, linkage = file.fresh("mine"), file.dice.choice(("static", ""))
    file.add(f'{linkage} __thread __attribute__((tls_model("{model}"))) long {name} = 3;')
    return f"{name} += n"


def comdat(file: File) -> str:
    file.add("__attribute__((selectany)) long in_every_file = 9;")
    return "in_every_file += n"


def interposed(file: File) -> str:
    name = file.fresh("who")
    visibility = file.dice.choice(("default", "default", "protected", "hidden"))
    head = f'{APART} __attribute__((visibility("{visibility}"))) long {name}(long n)'
    file.add(f"{head} {{ return sink = n; }}", f"static long (*volatile by_data)(long) = {name};")
    file.exported.append(name)
    return f"{name}(n) * 100 + by_data(n)"


def assembly_function(file: File) -> str:
    name = file.fresh("in_assembly")
    label = file.dice.choice((name, f".L{name}"))
    file.add(
        f"{USED} {APART} static long {name}_callee(long n) {{ return n + 40; }}",
        f'__asm__(".text; {label}: incq %rdi; jmp {name}_callee");',
        f'__attribute__((visibility("hidden"))) long {name}(long) __asm__("{label}");',
    )
    return f"{name}(n)"


def assembly_macro(file: File) -> str:
    name = file.fresh("add")
    definition, use = file.dice.choice(
        (
            (f".macro {name} r\\naddq $7, \\\\r\\n.endm", f"{name} %0"),
            (f".set {name}, 12", f"addq ${name}, %0"),
            (f".irp k, 3, 4\\n.set {name}_\\\\k, \\\\k\\n.endr", f"addq ${name}_4, %0"),
        )
    )
    file.add(f'__asm__("{definition}");')
    return f'({{ __asm__("{use}" : "+r"(n)); n; }})'


def assembly_alias(file: File) -> str:
    name = file.fresh("second")
    target = file.dice.choice((f"{name}_target", "labs"))
    file.add(
        f"{USED} {APART} static long {name}_target(long n) {{ return n * 9; }}",
        f'long {name}(long); __asm__("{name} = {target}");',
    )
    return f"{name}(-n)"


def assembly_table(file: File) -> str:
    name = file.fresh("notes")
    file.add(
        f'__asm__(".pushsection {name}, \\"awR\\"; .quad 1; .popsection");',
        f"extern long __start_{name}[], __stop_{name}[];",
    )
    note = f'"1: .pushsection {name}; .quad 1b; .popsection; .set .Lstep, 2; addq $.Lstep, %0"'
    return f'({{ __asm__ volatile({note} : "+r"(n)); n + __start_{name}[0]; }})'


def computed_goto(file: File) -> str:
    file.add(
        f"{APART} static long jump(long n) {{ static void *to[] = {{&&a, &&b}}; goto *to[n & 1];",
        "a: return sink = 5; b: return 6; }",
    )
    return "jump(n)"


HAZARDS = (
    *(library_name, string_function, attributes, alias, indirect_function, linker_set),
    *(code_section, constant_table, untouched_variable, thread_local, comdat, interposed),
    *(assembly_function, assembly_macro, assembly_alias, assembly_table, computed_goto),
)
