"""Families in which one file's view of a symbol is not the whole truth about it.

What a family prints must not depend on what the link inlines. The compiler may draw false
conclusions from a declaration, as long as it has acted on them before the link.
"""

from random_program import HIDDEN, NOINLINE, USED, File, Program

_WEAK = "__attribute__((weak))"


def const_declaration(p: Program) -> None:
    """Some files declare a variable const. They ask only what no write changes."""
    home = p.file(p.c_files)
    shape, value, cell = p.dice.choice(
        (("long @", "5", "@"), ("int @[4]", "{1, 2, 3}", "@[1]"), ("short @[99]", "{1}", "@[0]"))
    )
    name = p.variable(shape, value, file=home)
    cell, reader = cell.replace("@", name), p.file(but=[home])
    reader.declarations[name] = f"extern const {shape.replace('@', name)};"
    peek = p.wrapped(f"{cell} > 0", reader)
    store = p.pick(f"{cell} = n + {peek} + 6", f"{cell} += {peek}", f"{cell} = n + 9, {peek}")
    write = p.wrapped(store, p.file(but=[reader]))
    read = p.wrapped(cell, p.file(but=[reader]))
    p.check(peek, write, read)
    p.expressions += [write, read]


def loose_declaration(p: Program) -> None:
    """Declarations lack an array's size or alignment, or add weakness or visibility."""
    size, alignment = p.dice.choice((4, 8, 40, 400)), p.dice.choice((16, 64, 4096))
    const = p.maybe("const", 0.3)
    traits = f"__attribute__((aligned({alignment}))) {p.maybe(_WEAK, 0.2)}"
    name = p.variable(f"{const} int @[{size}]", "{3, 1, 4, 1}", traits=traits)
    p.declare(
        name,
        f"extern {const} int {name}[];",
        f"extern {const} int {name}[{size}] __attribute__((aligned(4)));",
        f"extern {_WEAK} {const} int {name}[];",
        f"extern {HIDDEN} {const} int {name}[{size}];",
    )
    total = p.function(f"int s = 0; for (int i = 0; i < {size}; i++) s += {name}[i] * n; return s;")
    step = p.wrapped(f"{name}[n & 3]{'' if const else '++'}")
    p.check(step, f"{total}(n)", f"opaque((long){name}) % {alignment}", f"{name}[2]")
    p.expressions += [step, f"{total}(n)"]


def loose_prototype(p: Program) -> None:
    """Declarations lack a prototype, or have true attributes that the definition lacks."""
    state, is_pure = p.variable(value="2"), p.chance(0.5)
    name = p.function(f"return {state} {'+' if is_pure else '+='} n;")
    truths = ["weak", "cold", "nothrow", "noinline", *["pure"] * 2 * is_pure]
    p.declare(name, *(f"__attribute__(({truth})) long {name}(long);" for truth in truths))
    old_style = p.file(p.c_files)
    old_style.declarations.setdefault(name, f"long {name}();")
    calls = [p.wrapped(f"{name}(n)", old_style), p.wrapped(f"{name}(n + 1)")]
    p.check(*calls, f"{state} += 10", *calls)
    p.expressions += calls


def thread_local(p: Program) -> None:
    """Files disagree on the model of a thread-local variable."""
    models = ["global-dynamic", "initial-exec", *["local-exec"] * p.output.endswith("pie")]
    heads = [f'__attribute__((tls_model("{model}"))) __thread long @' for model in models]
    name = p.variable(p.pick(*heads), p.maybe("3"))
    p.declare(name, *(f"extern {head.replace('@', name)};" for head in heads))
    step = p.wrapped(f"{name} += n")
    p.check(step, name, f"{p.wrapped(f'(long)&{name}')} == (long)&{name}")
    p.expressions.append(step)


def rival_definitions(p: Program) -> None:
    """Weak and common definitions lose to others, whose size, value or behaviour differs."""
    loser, winner = p.dice.sample(p.c_files, 2)
    table, strength = p.fresh(), p.maybe(_WEAK, 0.3)
    common = "__attribute__((common))"
    lost, won = p.dice.choice(
        (
            (f"{common} long @[2];", f"{common} _Alignas(64) long @[9];"),
            (f"{common} long @[2];", "long @[2] = {4, 5};"),
            (f"{_WEAK} long @[2] = {{1, 2}};", f"{strength} long @[3] = {{6, 7}};"),
        )
    )
    p.declare(table, f"extern long {table}[];")
    loser.data.append(lost.replace("@", table))
    winner.data.append(won.replace("@", table))
    hook = p.function("return 1;", file=loser, traits=_WEAK)
    p.function(f"return {table}[1] += n;", file=winner, traits=strength, name=hook)
    call = p.wrapped(f"{hook}(n)", loser)
    p.check(f"{table}[1]", call, f"{table}[1]")
    p.expressions.append(call)


def static_namesakes(p: Program) -> None:
    """Files have statics of one name, and one of them may be external."""
    count, step, calls = p.fresh(), p.fresh(), []
    for number, file in enumerate(p.dice.sample(p.files, 2)):
        static = number > 0 or p.chance(0.6)
        file.data.append(f"{'static' * static} long {count} = {number * 50 + 1};")
        p.function(f"return {count} += n;", file=file, name=step, static=static)
        calls.append(p.wrapped(f"{step}(n) + {count}", file))
    p.check(*calls, *calls)
    p.expressions += calls


def private_helpers(p: Program) -> None:
    """Two functions share statics that the link inlines away, as the compiler has not."""
    home, table = p.file(p.c_files), p.fresh()
    if not p.sanitizer:  # Its instrumentation is a pass too.
        home.flags += ["-Xclang", "-disable-llvm-passes"]
    step = p.function("return n * 2;", file=home, static=True)
    home.data.append(f"static long (*{p.maybe('const', 0.8)} {table}[])(long) = {{{step}}};")
    helper = p.function(f"return {table}[0](n);", file=home, static=True, traits="")
    calls = [p.wrapped(f"{helper}(n) + {number}", home) for number in (1, 2)]
    p.check(*calls)
    p.expressions += calls


def _alias(p: Program, home: File, shape: str, target: str) -> str:
    """Defines an alias in the file of its target, and returns its name."""
    name = p.fresh()
    head = shape.replace("@", name)
    linkage = p.pick("extern", f"extern {_WEAK}", f"extern {p.visibility()}", f"extern {USED}")
    p.declare(name, f"extern {head};")
    home.declarations[name] = f'{linkage} {head} __attribute__((alias("{target}")));'
    home.data.append(f"/* {name} */")  # A file has only the declarations that it mentions.
    return name


def variable_alias(p: Program) -> None:
    """A variable is written and read through each of its names."""
    home = p.file(p.c_files)
    shape, cell = p.dice.choice((("long @", "@"), ("long @", "@"), ("int @[6]", "@[2]")))
    target = p.variable(shape, "{1}", file=home, traits=p.maybe(USED, 0.3))
    names = [target, _alias(p, home, shape, target)]
    if p.chance(0.2):
        names.append(_alias(p, home, shape, target))
    first, second = (cell.replace("@", name) for name in p.dice.sample(names, 2))

    def accessor(expression: str) -> str:
        return p.wrapped(expression, home if p.chance(0.7) else None)

    write, overwrite, read = map(accessor, (f"{first} = n", f"{second} = n + 7", first))
    p.check(f"({write}, {overwrite}, {read})", f"{accessor(f'(long)&{second}')} == (long)&{first}")
    p.expressions += [write, overwrite, read]


def function_alias(p: Program) -> None:
    """A function is called through its alias, and their addresses are compared."""
    home, state, static = p.file(p.c_files), p.variable(), p.chance(0.3)
    target = p.function(f"return {state} += n;", file=home, static=static)
    alias = _alias(p, home, "long @(long)", target)
    other = _alias(p, home, "long @(long)", target) if static else target
    address = p.function(f"return (void *){alias};", shape="void *@(void)")
    p.check(f"{alias}(n)", f"{other}(n)", f"{address}() == (void *){other}", state)
    p.expressions.append(f"{alias}(n)")


def equal_constants(p: Program) -> None:
    """Constants with an alignment or a significant address have a string literal's bytes."""
    literal = '"' + p.pick("none", "0123456789abcde", "x" * 31, "y" * 63) + '"'
    shape = "const char *@(long n)"
    source = p.file()
    fallback = p.function(f"return {literal};", file=source, shape=shape, traits="")
    keys, values = [], []
    for _ in range(2):
        file, name = p.file(but=[source]), p.fresh()
        alignment = p.dice.choice((1, 1, 16, 64, 256))
        file.data.append(f"static const char {name}[] __attribute__((aligned({alignment}))) =")
        file.data.append(f"  {literal};")
        body = f"return n ? {name} : {fallback}(n);"
        key = p.function(body, file=file, shape=shape, traits=p.maybe(NOINLINE, 0.7))
        keys.append(f"opaque((long){key}(n))")
        values += [f"{keys[-1]} % {alignment}", f"{key}(n - 1)[n]"]
    p.check(" == ".join(keys), *values)


def constant_graph(p: Program) -> None:
    """Constants point to other files' constants, variables and functions."""
    state = p.variable(value="4")
    steps = [p.function(f"return {state} {operator}= n + 1;") for operator in "+^"]
    table = p.variable("long (*const @[2])(long)", f"{{{', '.join(steps)}}}")
    pointer = p.variable(f"long *{p.maybe('const')} @", f"&{state}")
    call = p.wrapped(f"{table}[{p.pick('0', '1', 'n & 1')}](n)")
    p.check(call, f"++*{pointer}", state, f"{table}[n & 1] == {steps[1]}")
    p.expressions += [call, f"++*{pointer}"]


def dead_undefined(p: Program) -> None:
    """Code that only the whole program shows to be dead uses a symbol that nothing defines."""
    if p.level < 2 or p.has_thin or p.output == "-r" or p.sanitizer:
        return
    missing, home = p.fresh(), p.file()
    declaration, use = p.dice.choice((("long @", "@"), ("long @(void)", "@()")))
    p.declare(missing, f"extern {p.maybe(HIDDEN)} {declaration.replace('@', missing)};")
    body = f"return n ? {use.replace('@', missing)} : opaque(1);"
    p.check(f"{p.function(body, file=home, traits=f'{NOINLINE} {HIDDEN}')}(0)")


def inline_functions(p: Program) -> None:
    """C++ files share templates and inline functions, with static variables and vtables."""
    if not p.cxx_files:
        return
    name, state = p.fresh(), p.variable(value="1")
    p.declare(
        name,
        f"""extern "C++" {{ template <int N> struct {name} {{
  static inline long seed = opaque(N);
  {p.maybe(NOINLINE)} virtual long step(long n) {{ return {state} += n * seed; }}
  {p.maybe(NOINLINE)} static {name} *get() {{ static {name} one; return &one; }}
}}; }}""",
    )
    p.libraries.add("-lstdc++")
    calls = [
        p.wrapped(f"{name}<{p.pick('2', '2', '3')}>::get()->step(n)", file) for file in p.cxx_files
    ]
    p.check(*calls, state)
    p.expressions += calls


def exceptions(p: Program) -> None:
    """An exception passes a destructor on its way to a handler."""
    if not p.cxx_files:
        return
    p.libraries.add("-lstdc++")
    error, state = p.fresh(), p.variable()
    p.declare(error, f"struct {error} {{ long code; ~{error}() {{ {state} += code; }} }};")
    thrower = p.function(f"if (n) throw {error}{{n}}; return 0;", file=p.file(p.cxx_files))
    guarded = p.function(f"{error} guard{{20}}; return {thrower}(n);", file=p.file(p.cxx_files))
    body = f"try {{ return {guarded}(n); }} catch ({error} &e) {{ return e.code + 100; }}"
    call = f"{p.function(body, file=p.file(p.cxx_files))}(n)"
    p.check(call, state)
    p.expressions.append(call)


def overflow(p: Program) -> None:
    """AddressSanitizer names the variable that is overrun, among many that are unused."""
    if p.sanitizer != "address":
        return
    home = p.file(p.c_files)
    # Without an initializer, -fcommon would keep ASan from giving them red zones.
    tables = [p.variable("int @[4]", "{0}", file=home) for _ in range(p.dice.choice((2, 10, 60)))]
    p.check(p.wrapped(f"{p.pick(*tables)}[n + 3]++"))


def crossing(p: Program) -> None:
    """One function uses the pieces of several other families, so it must be added last."""
    if p.expressions:
        p.check(*p.dice.choices(p.expressions, k=6))
