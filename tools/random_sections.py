"""Families of assembly, named sections and per-file flags: what a link's IR says little about."""

from random_program import HIDDEN, NOINLINE, USED, File, Program

_RETAINED = "__attribute__((used, retain))"


def _assembly(*lines: str) -> str:
    """Returns the lines as a C string."""
    return '"' + "\\n".join(lines).replace('"', '\\"') + '"'


def _in_section(section: str, *lines: str) -> str:
    return _assembly(f".pushsection {section}", *lines, ".popsection")


def _section(p: Program, prefix: str, suffix: str, *, sized: bool = True) -> str:
    """Returns a new section's name, which ends in `suffix`."""
    name = f"{prefix}.{suffix}"
    while not p.claim(name):
        name = f"{(prefix := prefix + '.x')}.{suffix}"
    if sized:
        p.sized_sections.add(name)
    return name


def _bounds(p: Program, section: str) -> tuple[str, str]:
    """Declares a section's ends. If lld does not define them, a linker script does."""
    if section.isidentifier():
        start, stop = f"__start_{section}", f"__stop_{section}"
    else:
        start, stop, output = p.fresh(), p.fresh(), _section(p, ".gathered", str(len(p.script)))
        p.script.append(f"{output} : {{ {start} = .; KEEP(*({section})) {stop} = .; }}")
    for name in (start, stop):
        p.declare(name, f"extern {HIDDEN} const int {name}[];")
    return start, stop


def _sum(p: Program, section: str) -> str:
    """Returns an expression for the sum of the ints in a section."""
    start, stop = _bounds(p, section)
    loop = f"for (const int *at = {start}; at < (const int *)opaque((long){stop}); at++) s += *at;"
    return f"({{ long s = 0; {loop} s; }})"


def _short_lived_function(p: Program) -> tuple[str, str]:
    """Returns the name of a function that the link may inline and drop, and a value to check."""
    if p.function_names and p.chance(0.3):
        return p.pick(*p.function_names), "n"
    name = p.function("return n + 3;", traits="")
    return name, f"{name}(n)"


def assembly_label(p: Program) -> None:
    """Inline assembly defines a label, or storage, that other functions use."""
    label, home = p.fresh(), p.file()
    lines = [f".globl {label}", f".hidden {label}"] * (p.has_thin or p.chance(0.3))
    if is_data := p.chance(0.5):
        lines += [".pushsection .data", ".p2align 3", f"{label}: .quad 5", ".popsection"]
        lines += [f"incq {label}(%%rip)"]
    else:
        lines += [f"{label}:"]
    assembly = _assembly(*lines, f"leaq {label}(%%rip), %0")
    body = f'__asm__ volatile({assembly} : "=r"(n) :: "memory", "cc"); return n;'
    # There must be one instance of the label, so it may be inlined only if the function then goes.
    is_kept = p.has_thin or p.output == "-r" or p.sanitizer
    traits = f"{HIDDEN} {NOINLINE if is_kept else p.maybe(NOINLINE, 0.2)}"
    site = p.function(body, file=home, traits=traits)
    p.declare(label, f"extern {HIDDEN} volatile long {label}[];")
    address = p.function(f"return (long){label};", traits=p.maybe(NOINLINE, 0.7))
    values = [f"{site}(n) == opaque({address}(n))", *[f"{label}[0]"] * is_data]
    report = "".join(f"say({value}); " for value in values)
    user = p.function(f"{report}return 0;", file=p.file(but=[home]), traits=NOINLINE)
    p.check(f"{user}(n)")


def written_by_assembly(p: Program) -> None:
    """Only inline assembly writes to a variable, by its name."""
    # From -O2, lld itself takes such a variable for a constant, unless it is marked as used.
    may_be_plain = p.level == 1 and not p.has_thin and p.sanitizer != "address"
    traits = f"{HIDDEN} {p.maybe(USED, 0.2) if may_be_plain else USED}"
    name = p.variable("int @[4]", p.maybe("{1, 2}"), traits=traits)
    store = _assembly(f"{p.pick('movl', 'addl')} $7, {name}+4(%%rip)")
    write = p.function(f'__asm__ volatile({store} ::: "memory", "cc"); return 0;')
    p.check(f"{write}(n)", p.wrapped(f"{name}[n]"))


def assembly_entries(p: Program) -> None:
    """Functions add entries to a section, which may be in a comdat group."""
    section, home = p.fresh(), p.file()
    p.sized_sections.add(section)
    how = p.pick('"aR",@progbits', *[f'"aGR",@progbits,{p.fresh()},comdat'] * 2)
    calls = []
    for value in (1, 20, 300)[: p.dice.randint(2, 3)]:
        entry = _in_section(f"{section},{how}", f".long {value}")
        body = f"__asm__ volatile({entry}); return n;"
        calls.append(f"{p.function(body, file=home, traits=NOINLINE)}(n)")
    p.check(" + ".join(calls), _sum(p, section))


def assembly_table(p: Program) -> None:
    """Functions add entries to a table whose layout depends on one assembler seeing them all."""
    section, home = p.fresh(), p.file()
    p.sized_sections.add(section)
    label, kind = p.maybe("1:"), p.pick("padding", "subsection", "variable")
    calls = []
    for value in (1, 2, 3):
        how = f'{section},{f"{3 - value}," * (kind == "subsection")}"aR"'
        lines = [".long 0", ".balign 16"] * (kind == "padding") + [".long 7"]
        entry = _assembly(label, f".pushsection {how}", *lines, ".popsection")
        body = f"__asm__ volatile({entry}); return n;"
        calls.append(f"{p.function(body, file=home, traits=f'{NOINLINE} {USED}')}(n)")
    if kind == "variable" and p.sanitizer != "address":
        traits = f'{_RETAINED} __attribute__((section("{section}")))'
        home.data.append(f"{traits} static const int {p.fresh()} = 9;")
    start, stop = _bounds(p, section)
    p.check(" + ".join(calls), f"{stop} - {start}", f"((int *)opaque((long){stop}))[-1]")


def ordered_rows(p: Program) -> None:
    """Variables of one section are mentioned by other files, which moves them in the merge."""
    if p.sanitizer == "address":
        return
    section, rows = p.fresh(), []
    for value in (1, 2, 3):
        traits = f'{_RETAINED} __attribute__((section("{section}")))'
        rows.append(p.variable("int @", str(value), traits=traits))
    start, _ = _bounds(p, section)
    uses = [p.wrapped(f"*(int *)opaque((long)&{row})") for row in p.dice.sample(rows, 2)]
    everything = p.wrapped(" + ".join(f"*(volatile int *)&{row}" for row in rows))
    p.check(*uses, everything, *(f"((int *)opaque((long){start}))[{n}]" for n in range(3)))


def module_assembly(p: Program) -> None:
    """Module assembly defines a function and data, and refers to a C function."""
    entry, data, home = p.fresh(), p.fresh(), p.file()
    callee = p.function("return n * 3;", file=home, traits=f"{USED} {HIDDEN}")
    code = f"addq {data}(%rip), %rdi; jmp {callee}"
    for name, section, contents in (
        (
            entry,
            p.pick(".text", f'.text.{callee},"ax"'),
            code,
        ),
        (data, p.pick(".data", f'.data.{callee},"aw"'), ".quad 11"),
    ):
        binding = f"{p.pick('.globl', '.weak')} {name}; .hidden {name}"
        home.data.append(f"__asm__({_in_section(section, binding, f'{name}:', contents)});")
    p.declare(entry, f"long {entry}(long);")
    p.declare(data, f"extern {HIDDEN} long {data};")
    p.check(f"{entry}(n)", p.wrapped(f"{data} += n"), f"{entry}(n)")
    p.expressions.append(f"{entry}(n)")


def section_named_like_function(p: Program) -> None:
    """A note, a constructor or some data is in a section whose name ends in a function's."""
    function, value = _short_lived_function(p)
    home, kind = p.file(p.c_files), p.pick("note", "constructor", "data")
    if kind == "note":
        section = _section(p, ".note", function)
        lines = (".p2align 2", ".long 4, 4, 1", '.asciz "app"', ".long 7")
        home.data.append(f"""__asm__({_in_section(f'{section},"a",@note', *lines)});""")
        p.check(value)
    elif kind == "constructor":
        section, state = _section(p, ".init_array", function), p.variable()
        start = p.function(f"{state} = opaque(9);", file=home, shape="void @(void)", traits=USED)
        entry = _in_section(f'{section},"aw",@init_array', ".p2align 3", f".quad {start}")
        pointer = f'{USED} __attribute__((section("{section}"))) static void *{p.fresh()}'
        home.data.append(p.pick(f"__asm__({entry});", f"{pointer} = {start};"))
        p.check(value, state)
    else:
        section = _section(p, p.pick(".table", ".meta.info"), function)
        home.data.append(f"""__asm__({_in_section(f'{section},"aR"', ".long 8")});""")
        p.check(value, _sum(p, section))


def section_named_like_data(p: Program) -> None:
    """Variables are in a section whose name ends like a static's, or like one that LLVM makes."""
    if p.sanitizer == "address":  # The sum would read the red zones.
        return
    home, static = p.file(), p.fresh()
    home.data.append(f"static volatile long {static} = 2;")
    suffix = p.pick("str", "str", "str", "str.1", "L.str", static, static)
    section = _section(p, p.pick(".trace", ".log.events"), suffix)
    for value in range(p.dice.randint(1, 3)):
        traits = f'{_RETAINED} __attribute__((section("{section}")))'
        p.file().data.append(f"{traits} static const int {p.fresh()} = {value + 4};")
    # The compiler makes this a call to puts, with a string called `str`.
    said = f'(opaque(0) ? __builtin_printf("{static}\\n"), 0 : {static})'
    p.check(said if "puts" not in p.owners else static, _sum(p, section), file=home)
    p.claim("puts")


def linker_set(p: Program) -> None:
    """Files put pointers to their functions in a section, which the program walks."""
    section, state = p.fresh(), p.variable(value="1")
    p.sized_sections.add(section)
    code = p.maybe(f'__attribute__((section("{_section(p, ".code", section, sized=False)}")))')
    for value in (2, 3):
        file = p.file()
        body = f"return {state} = {state} * {value} + n;"
        step = p.function(body, file=file, traits=code, static=p.chance(0.5))
        traits = f'{_RETAINED} __attribute__((section("{section}")))'
        file.data.append(f"{traits} static long (*{p.fresh()})(long) = {step};")
    start, stop = _bounds(p, section)
    entry = f"((long (**)(long))opaque((long){start}))"
    p.check(f"{stop} - {start}", f"{entry}[0](n)", f"{entry}[1](n)")


def constructors(p: Program) -> None:
    """Constructors of several files and priorities record their order."""
    state, has_ties = p.variable(), p.chance(0.5)
    priorities = ("", "(200)", "(300)")
    chosen = p.dice.choices(priorities, k=3) if has_ties else p.dice.sample(priorities, 3)
    for digit, priority in enumerate(chosen, 1):
        traits = f"__attribute__((constructor{priority}))"
        # globalopt may run a constructor ahead of an earlier one of the same priority.
        value = f"opaque({digit})" if has_ties or p.chance(0.4) else digit
        body = f"{state} = {state} * 10 + {value};"
        p.function(body, shape="void @(void)", traits=traits, static=True)
    p.check(state)


def thin_assembly_state(p: Program) -> None:
    """The assembly of each ThinLTO file starts in .text and AT&T syntax, and ends otherwise."""
    calls = []
    for file in (file for file in p.files if file.thin):
        name = p.fresh()
        code = _assembly(f".globl {name}", f".hidden {name}", f"{name}: leaq 7(%rdi), %rax", "ret")
        file.first.append(f"__asm__({code});")
        ending = p.pick(".section .rodata", ".data", ".data", ".text", ".intel_syntax noprefix")
        file.last.append(f"__asm__({_assembly(ending)});")
        p.declare(name, f"long {name}(long);")
        calls.append(f"{name}(n)")
    if calls:
        p.check(*calls)


def thin_module_flags(p: Program) -> None:
    """One ThinLTO file is compiled with a flag that must not reach the others' code."""
    if not p.has_thin or p.sanitizer:
        return
    flag = p.pick(
        *["-mstack-alignment=8"] * 3,
        *("-mstack-protector-guard=global", "-mstack-protector-guard-offset=8"),
        *("-fcf-protection", "-mcmodel=large", "-mfunction-return=thunk-extern"),
    )
    odd = File("odd.c", thin=True, flags=[flag])
    p.extra_files.append(odd)
    if "thunk" in flag:
        thunk = ("__x86_return_thunk: ret", ".hidden __x86_return_thunk")
        odd.data.append(f"__asm__({_in_section('.text', *thunk)});")
    leaf = p.function("return n * 2;", file=odd, traits=NOINLINE)
    user = p.file()
    user.flags += ["-fstack-protector-all"] * ("protector" in flag)
    body = "return opaque((long)__builtin_frame_address(0)) % 16 + opaque(n) * opaque(n);"
    probe = p.function(body, file=p.file(), traits=NOINLINE)
    p.check(f"{leaf}(n)", f"{probe}(n)", file=user)
