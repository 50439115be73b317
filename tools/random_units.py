"""Writes random translation units, as IR, that compete for a handful of symbols.

Every definition prints which unit it came from, so a program's output shows what each reference
was bound to, which archive members were taken, and in what order the constructors ran. A function
calls only those after it in FUNCTIONS, so every program ends.
"""

import random
from collections.abc import Sequence

FUNCTIONS = tuple(f"f{n}" for n in range(7))
VARIABLES = ("v0", "v1", "v2", "tls")
INLINE = ("inline0", "inline1")
_VISIBILITIES = ("",) * 12 + ("hidden", "protected")


class Unit:
    def __init__(self, name: str, dice: random.Random) -> None:
        self.name, self.dice = name, dice
        self.defined: set[str] = set()
        self._lines = ["declare i32 @dprintf(i32, ptr, ...)"]
        self._declarations: dict[str, str] = {}
        self._count = 0

    def text(self) -> str:
        needed = (text for name, text in self._declarations.items() if name not in self.defined)
        return "\n".join([*self._lines, *needed, ""])

    def function(self, name: str, linkage: str, callees: Sequence[str] | None = None) -> None:
        if callees is None:
            later = (*FUNCTIONS[FUNCTIONS.index(name) + 1 :], *INLINE)
            callees = self.dice.sample(later, self.dice.randint(0, 2))
        body = [self._say(name), *map(self._call, callees)]
        body += map(self._bump, self.dice.sample(VARIABLES, self.dice.randint(0, 2)))
        if self.dice.random() < 0.2:
            body.append(self._call_helper())
        if self.dice.random() < 0.05:
            body.append(self._divide())
        visibility = self.dice.choice(_VISIBILITIES)
        if name != "main" and self.dice.random() < 0.1:
            self._define(f"{name}.body", "internal", body)
            self._lines.append(f"@{name} = {linkage} {visibility} alias void (), ptr @{name}.body")
            self.defined.add(name)
        else:
            self._define(name, f"{linkage} {visibility * (name != 'main')}", body)

    def versions(self, name: str, *, default: bool) -> None:
        """Defines NAME@V1, and perhaps NAME@@V2."""
        for suffix, version in (("old", "@V1"), ("new", "@@V2"))[: 1 + default]:
            own = f"{name}_{suffix}_{self.name}"
            self._define(own, "", [self._say(name + version)])
            self._lines.append(f'module asm ".symver {own}, {name}{version}"')

    def variable(self, name: str, linkage: str) -> None:
        size, alignment = self.dice.choice((1, 2, 9)), self.dice.choice((4, 4, 64, 4096))
        numbers = ", ".join([f"i32 {self.dice.randint(1, 99)}"] * size)
        value = "zeroinitializer" if linkage == "common" else f"[{numbers}]"
        kind = f"{linkage} {self.dice.choice(_VISIBILITIES)} {_storage(name)}"
        self._lines.append(f"@{name} = {kind} [{size} x i32] {value}, align {alignment}")
        self.defined.add(name)

    def constructor(self, *callees: str) -> None:
        self._define("start", "internal", [self._say("start"), *map(self._call, callees)])
        priority, entry = self.dice.choice((65535, 65535, 200)), "{ i32, ptr, ptr }"
        self._lines.append(
            f"@llvm.global_ctors = appending global [1 x {entry}] "
            f"[{entry} {{ i32 {priority}, ptr @start, ptr null }}]"
        )

    def set_entry(self) -> None:
        """Only __start_entries and __stop_entries lead to it."""
        linkage = self.dice.choice(("internal", "", "hidden"))
        self._lines.append(f'@entry_{self.name} = {linkage} global i32 1, section "entries"')
        if linkage == "internal" or self.dice.random() < 0.5:
            used = f'[1 x ptr] [ptr @entry_{self.name}], section "llvm.metadata"'
            self._lines.append(f"@llvm.used = appending global {used}")

    def count_entries(self) -> None:
        self._lines += (f"@__{end}_entries = extern_weak global i8" for end in ("start", "stop"))
        start, stop = (f"i32 ptrtoint (ptr @__{end}_entries to i32)" for end in ("start", "stop"))
        size = f"%size = sub {stop}, {start.removeprefix('i32 ')}"
        self._define("entries_size", "", [size, self._say("entries %d", "%size")])

    def runtime_function(self) -> None:
        """No IR names it: the code generator calls it."""
        self._lines.append(
            f"define i128 @__udivti3(i128 %a, i128 %b) {{\n{self._say('__udivti3')}\n"
            "ret i128 %b\n}"
        )

    def _define(self, name: str, linkage: str, body: Sequence[str], after: str = "") -> None:
        kind, value = ("i32", "i32 0") if name == "main" else ("void", "void")
        inlining = self.dice.choice(("", "", "noinline"))
        head = f"define {linkage} {kind} @{name}() nounwind {inlining} {after} {{"
        self._lines += [head, *body, f"ret {value}", "}"]
        self.defined.add(name)

    def _fresh(self) -> str:
        self._count += 1
        return f"n{self._count}"

    def _say(self, words: str, number: str = "0", *, signed: bool = True) -> str:
        text, name = f"{words} of {self.name}" if signed else words, f"@.str.{self._fresh()}"
        value = f'[{len(text) + 2} x i8] c"{text}\\0A\\00"'
        self._lines.append(f"{name} = private unnamed_addr constant {value}")
        return f"call i32 (i32, ptr, ...) @dprintf(i32 1, ptr {name}, i32 {number})"

    def _call(self, name: str) -> str:
        if name in INLINE and name not in self.defined:
            self._inline_function(name)
        linkage = self.dice.choice(("",) * 5 + ("extern_weak",))
        visibility = self.dice.choice(("",) * 40 + ("hidden",))
        declared = f"declare {linkage} {visibility} void @{name}()"
        if "extern_weak" not in self._declarations.setdefault(name, declared):
            return f"call void @{name}()"
        n = self._fresh()
        return (
            f"%{n} = icmp ne ptr @{name}, null\nbr i1 %{n}, label %{n}.call, label %{n}.end\n"
            f"{n}.call:\ncall void @{name}()\nbr label %{n}.end\n{n}.end:"
        )

    def _bump(self, name: str, *, signed: bool = True) -> str:
        self._declarations[name] = f"@{name} = external {_storage(name)} i32"
        n = self._fresh()
        return (
            f"%{n} = load volatile i32, ptr @{name}\n%{n}.next = add i32 %{n}, 1\n"
            f"store volatile i32 %{n}.next, ptr @{name}\n"
        ) + self._say(f"{name} is %d", f"%{n}", signed=signed)

    def _inline_function(self, name: str) -> None:
        """As C++ has one with a static variable. It must be the same in every unit."""
        linkage = self.dice.choice(("linkonce_odr", "linkonce_odr", "weak_odr"))
        self._lines += [
            f"${name} = comdat any\n${name}.calls = comdat any",
            f"@{name}.calls = {linkage} global i32 0, comdat",
        ]
        self.defined.add(f"{name}.calls")
        self._define(name, linkage, [self._bump(f"{name}.calls", signed=False)], "comdat")

    def _call_helper(self) -> str:
        """Many units have a static function of this name."""
        if "helper" not in self.defined:
            self._define("helper", "internal", [self._say("helper")])
        return "call void @helper()"

    def _divide(self) -> str:
        n = self._fresh()
        self._lines.append(f"@{n} = internal global i128 6")
        return (
            f"%{n}.a = load volatile i128, ptr @{n}\n%{n}.b = load volatile i128, ptr @{n}\n"
            f"%{n}.c = udiv i128 %{n}.a, %{n}.b\n%{n} = trunc i128 %{n}.c to i32\n"
        ) + self._say("quotient %d", f"%{n}")


def _storage(name: str) -> str:
    return "thread_local global" if name == "tls" else "global"


def units(dice: random.Random, wrapped: Sequence[str], *, versioned: bool) -> list[Unit]:
    """The first has main. Most symbols get one strong definition, some none, and some two."""
    made = [Unit(f"u{n}", dice) for n in range(dice.randint(3, 7))]
    for name in (*FUNCTIONS, *VARIABLES):
        weak = ("weak", "common", "common") if name.startswith("v") else ("weak",)
        linkages = [""] * dice.choices((0, 1, 2), (8, 40, 2))[0]
        linkages += dice.choices(weak, k=dice.choice((0, 0, 1, 2)))
        linkages = linkages or dice.choices(weak, k=dice.random() < 0.9)
        for unit, linkage in zip(dice.sample(made, len(made)), linkages, strict=False):
            if name in VARIABLES:
                unit.variable(name, linkage)
            elif versioned and not linkage and dice.random() < 0.3:
                unit.versions(name, default=dice.random() < 0.9)
            else:
                unit.function(name, linkage)
    for name in wrapped:
        dice.choice(made).function(f"__wrap_{name}", "", [f"__real_{name}"][: dice.randint(0, 3)])
    if dice.random() < 0.3:
        dice.choice(made).runtime_function()
    roots = [*dice.sample(FUNCTIONS, 3), dice.choice(INLINE)]
    if dice.random() < 0.2:
        dice.choice(made).count_entries()
        roots.append("entries_size")
        for unit in dice.sample(made, 2):
            unit.set_entry()
    made[0].function("main", "", roots)
    for unit in made:
        if dice.random() < 0.5:
            unit.constructor(*dice.sample(FUNCTIONS, dice.random() < 0.3))
    return made
