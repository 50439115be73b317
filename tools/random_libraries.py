"""Families in which the program defines a name that LLVM knows from a library.

A function that stands in for the library's is never inlined, and its arguments are opaque, so that
no link removes a call to it. The C library calls it too, so only changes in its counter count.
"""

from random_program import NOINLINE, USED, File, Program

_EXPORTED = f'{NOINLINE} __attribute__((visibility("default")))'

# The prototype and body of each function, and a call to it.
_FUNCTIONS = {
    "getenv": ("char *@(const char *s)", "return 0;", "getenv(text)"),
    "atoi": ("int @(const char *s)", "return *s - 48;", "atoi(text)"),
    "puts": ("int @(const char *s)", "return *s;", "puts(text)"),
    "strlen": (
        "size_t @(const char *s)",
        "const volatile char *e = s; while (*e) e++; return e - s;",
        "strlen(text)",
    ),
    "strtol": ("long @(const char *s, char **e, int b)", "return *s + b;", "strtol(text, 0, 9)"),
    "rmdir": ("int @(const char *s)", "return -1;", "rmdir(text)"),
    "cbrt": ("double @(double x)", "return x / 3;", "(long)cbrt(opaque(27))"),
    "memcpy": (
        "void *@(void *to, const void *s, size_t n)",
        "while (n--) ((volatile char *)to)[n] = ((const char *)s)[n]; return to;",
        "*(char *)memcpy(kept = __builtin_alloca(8), text, opaque(4))",
    ),
}

# For each function that LLVM adds calls to: a call that passes rewrite once they see its argument
# `A` and its use, the type and value of that argument, and the use.
_REWRITES = {
    "bcmp": ("__builtin_memcmp(text, A, opaque(2))", "const char *", "text", "@ == 0"),
    "stpcpy": ("__builtin_sprintf((char *)kept, A, text)", "const char *", '"%s"', "@"),
    "strcpy": ("__builtin_sprintf((char *)kept, A, text)", "const char *", '"%s"', "@ * 0"),
    "memchr": ("(long)__builtin_strchr(A, opaque(98))", "const char *", '"abc"', "*(char *)@"),
    "putchar": ("__builtin_printf(A, (int)opaque(10))", "const char *", '"%c"', "@ * 0"),
    "exp2": ("(long)__builtin_pow(A, opaque(6) / 2.0)", "double", "2.0", "@"),
}


def _observe(p: Program, counter: str, call: str, file: File | None = None) -> None:
    """Checks what a call adds to a counter, which a function of another file may read."""
    read = p.wrapped(counter) if p.chance(0.8) else counter
    change = f"({{ long before = {read}; kept = (void *)(long){call}; {read} - before; }})"
    p.check(change, file=file)


def _allocator(p: Program) -> tuple[str, str]:
    """Defines malloc and its kin. Returns their counter, and a call that allocates."""
    home = p.file(p.c_files)
    used, arena = p.variable(file=home), p.fresh()
    home.data.append(f"static _Alignas(16) char {arena}[1 << 20];")
    take = f"void *at = {arena} + {used}; {used} += (n + 15) & -16; return at;"
    functions = {
        "malloc": ("void *@(size_t n)", take),
        "calloc": ("void *@(size_t n, size_t size)", f"n *= size; {take}"),
        "free": ("void @(void *at)", f"{used} += 16;"),
    }
    for name, (shape, body) in functions.items():
        p.function(body, file=home, shape=shape, traits=_EXPORTED, name=name)
    return used, p.pick("malloc(n * 48)", "malloc(n * 48)", "calloc(n, 80)")


def _library_function(p: Program) -> tuple[str, str] | None:
    """Defines a function of the C library. Returns its counter, and a call to it."""
    name = p.pick("malloc", "malloc", p.pick(*_FUNCTIONS), p.pick(*_FUNCTIONS))
    if p.sanitizer or not p.claim(name):  # A sanitizer has its own.
        return None
    if name == "malloc":
        return _allocator(p)
    shape, body, call = _FUNCTIONS[name]
    home = p.file(p.c_files)
    counter = p.variable(file=home)
    p.function(f"{counter}++; {body}", file=home, shape=shape, traits=_EXPORTED, name=name)
    return counter, call


def own_library(p: Program) -> None:
    """The program's own malloc, getenv or the like changes a variable."""
    if made := _library_function(p):
        _observe(p, *made)


def own_library_in_template(p: Program) -> None:
    """The same, but called by a C++ function whose attributes only the link may infer."""
    if p.cxx_files and (made := _library_function(p)):
        (counter, call), name = made, p.fresh()
        kind = p.pick("template <class T> auto @(T n)", "inline auto @(long n)")
        head = kind.replace("auto @", f"{p.maybe(NOINLINE, 0.8)} auto {name}")
        p.declare(name, f'extern "C++" {{ {head} {{ return {call}; }} }}')
        _observe(p, counter, f"{name}(n)", p.file(p.cxx_files))


def own_operator_new(p: Program) -> None:
    """The program replaces operator new, and counts the bytes."""
    if p.sanitizer or not p.cxx_files:
        return
    p.libraries.add("-lstdc++")
    # Full LTO itself misses the write, unless the counter's address escapes.
    used = p.variable(traits=USED)
    arena = p.variable("char @[4096]", traits="__attribute__((aligned(16)))")
    p.file(p.cxx_files).functions.append(
        f'extern "C++" {NOINLINE} void *operator new(size_t n) {{'
        f" void *at = {arena} + {used}; {used} += (n + 15) & -16; return at; }}"
    )
    user = p.file(p.cxx_files)
    user.flags.append("-fno-assume-sane-operator-new")  # Or calls would claim to write nothing.
    _observe(p, used, p.pick("new long(n)", "operator new(n * 40)"), user)


def namesake(p: Program) -> None:
    """An unrelated function has the name of one that LLVM would call once it has inlined."""
    name = p.pick("bcmp", *_REWRITES)
    if p.sanitizer or not p.claim(name):
        return
    call, kind, argument, use = _REWRITES[name]
    home = p.file(p.c_files)
    inner, outer = p.dice.sample([file for file in p.files if file is not home], 2)
    # ThinLTO itself would call an external one.
    static = p.has_thin or p.chance(0.3)
    shape = "long @(long n, long a, long b, long c)"
    body = "return opaque(77);"
    p.function(body, file=home, shape=shape, traits=NOINLINE, name=name, static=static)
    wrapper = p.function(f"return {call};", file=inner, shape=f"long @({kind} A)", traits="")
    buffer = p.variable("char @[32]")
    p.libraries.add("-lm")
    p.check(
        f"(kept = {buffer}, {use.replace('@', f'{wrapper}({argument})')})",
        f"{buffer}[1]",
        p.wrapped(f"{name}(n, n, n, n)", home),
        file=outer,
    )


def own_runtime_function(p: Program) -> None:
    """The program defines a function that only the code generator calls."""
    name, operator = p.dice.choice((("__udivti3", "/"), ("__umodti3", "%")))
    if p.sanitizer:
        return
    shape = "unsigned __int128 @(unsigned __int128 a, unsigned __int128 b)"
    p.function("return a + b;", shape=shape, name=name)
    wide = "((unsigned __int128)opaque(n) << 64 | opaque({}))"
    p.check(p.wrapped(f"{wide.format(50)} {operator} {wide.format(7)}"))


def own_personality(p: Program) -> None:
    """The program defines the personality routine, which only unwind tables name."""
    asked, user = p.variable("volatile long @"), p.file(p.c_files)
    shape = "int @(int abi, int actions, long kind, void *thrown, void *context)"
    body = f"{asked} = 1; return 8; /* _URC_CONTINUE_UNWIND */"
    p.function(body, file=p.file(p.c_files), shape=shape, name="__gcc_personality_v0")
    p.declare("_Unwind_RaiseException", "int _Unwind_RaiseException(void *);")
    user.flags.append("-fexceptions")
    if "-lstdc++" not in p.libraries and not p.sanitizer:  # No shared library then asks for it.
        p.libraries.add("-static-libgcc")
    thrown = p.variable("long @[8]", traits="__attribute__((aligned(16)))")
    done = p.function("opaque(*at);", shape="void @(long *at)")
    body = f"long guard __attribute__((cleanup({done}))) = n; "
    raiser = p.function(f"{body}return _Unwind_RaiseException({thrown});", file=user)
    p.check(f"{raiser}(n)", asked)
