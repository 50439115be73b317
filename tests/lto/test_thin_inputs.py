"""ThinLTO inputs stay as independent as under ld.lld, and are merged wherever that is the same."""

import re
from pathlib import Path

import pytest
from links import FULL, LD, LLD, NATIVE, THIN, code, dynamic, link, same_as_lld
from support import BIN, graphpm, refusal, run, tool

from graphpm.llvm.toolchain import MAJOR

pytestmark = pytest.mark.sampled(6)

APART = "__attribute__((noinline))"
SEVEN = r""".globl seven; seven: movl $7, %eax; pushq %rax; popq %rax; ret"""
INLINE_VARIABLES = "-std=c++17", "-fno-threadsafe-statics"
SHOW_SEVEN = 'int seven(void); int main() { printf("%d", seven()); }'


@pytest.fixture(params=["whole", "regions"])
def merge(request, cc, monkeypatch):
    monkeypatch.setenv("GRAPHPM_FLAGS", f"--merge={request.param} --grain=1")


@pytest.fixture(params=["whole", pytest.param("regions", marks=pytest.mark.long)])
def mostly_whole(request, cc, monkeypatch):
    """For the large tables of cases. Both merges ask the same code which modules may share."""
    monkeypatch.setenv("GRAPHPM_FLAGS", f"--merge={request.param} --grain=1")


def asm(text):
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'__asm__("{escaped}");\n'


def groups(*arguments):
    """Links, and returns the number of object files that graphpm-ld has made."""
    for path in Path().glob("kept*"):
        path.unlink()
    assert not link(*arguments, "-Wl,--lto-obj-path=kept").err
    return len([*Path().glob("kept*")])


@pytest.mark.parametrize(
    ("left", "count"),
    [
        (".section .rodata; .byte 1", 1),
        (".pushsection .data; .pushsection .bss; .zero 1", 1),
        (".data 2; .byte 1", 1),
        (".intel_syntax noprefix; mov eax, 1", 1),
        (".code32; nop", 1),
        (".code16gcc; nop", 1),
        (".globl elsewhere # .altmacro", 1),
        (".macro ret; ud2; .endm", 2),
        (".altmacro", 2),
        ("nop; .end", 2),
    ],
)
def test_assembly_starts_in_the_initial_state(cc, mostly_whole, left, count):
    inputs = cc("a.c", asm(left), THIN), cc("main.c", asm(SEVEN) + SHOW_SEVEN, THIN)
    assert groups(*inputs) == count
    assert run("./out").out == "7"


def test_a_full_lto_module_leaves_no_state_either(cc, merge):
    first = cc("a.c", asm(".intel_syntax noprefix; .data; .byte 1"), FULL)
    main = cc("main.c", asm(SEVEN) + SHOW_SEVEN, THIN)
    assert same_as_lld(main, first) == "7"
    assert groups(main, first) == 1


def inline(text):
    return f'int get(void) {{ int n; __asm__("{text}" : "=a"(n) :: "memory"); return n; }}'


CLASHES = {
    "a macro": (asm(".macro incl to; .endm"), inline(r"movl $1, %0; incl %0"), "2"),
    "an assigned symbol": (
        asm(".set FAST, 1"),
        inline(r".ifdef FAST; movl $1, %0; .else; movl $2, %0; .endif"),
        "2",
    ),
    "a static with the name of a library's function": (
        "__attribute__((used)) static int getpagesize(void) { return 1; }",
        asm(".globl get; get: jmp getpagesize@PLT"),
        "4096",
    ),
    "a section's flags": (
        asm('.section cells,"a"; .long 1'),
        asm('.section cells,"aw"; .globl cell; .hidden cell; cell: .long 1')
        + "extern volatile int cell; int get(void) { return ++cell; }",
        "2",
    ),
    "the start of a section": (
        asm(".data; .byte 1"),
        asm(".data; .globl cell; .hidden cell; cell: .balign 8; .long 2")
        + "extern int cell; int get(void) { return cell; }",
        "2",
    ),
    "a subsection": (
        asm(".globl get; get: movl $2, %eax; .subsection 1; ret"),
        asm("ud2"),
        "2",
    ),
}


@pytest.mark.parametrize(
    ("kind", "lto"),
    [*((kind, THIN) for kind in CLASHES), ("a macro", FULL), ("a subsection", FULL)],
)
def test_assembly_that_would_clash(cc, mostly_whole, kind, lto):
    first, second, expected = CLASHES[kind]
    main = cc("main.c", 'int get(void); int main() { printf("%d", get()); }', THIN)
    assert same_as_lld(cc("a.c", first, lto), cc("b.c", second, THIN), main) == expected


def test_a_symbol_version_is_for_one_module(cc, merge):
    text = "void *memcpy(); void NAME(char *a, char *b, long n) { memcpy(a, b, n); }"
    old = cc("old.c", asm(".symver memcpy, memcpy@GLIBC_2.2.5") + text, THIN, "-DNAME=old", "-w")
    new = cc("new.c", text, THIN, "-DNAME=new", "-w")
    same_as_lld(old, new, "-shared", use=lambda: None)


def test_a_weak_reference_is_for_one_module(cc, merge):
    weak = cc("weak.c", asm(".weak absent; .data; .quad absent"), THIN)
    main = cc("main.c", "void absent(void); int main() { absent(); }", THIN)
    for linker in (LLD, LD):
        assert "undefined symbol: absent" in link(weak, main, linker=linker, ok=False).err


@pytest.mark.parametrize(
    ("target", "left", "count"),
    [
        ("aarch64", '.asciz "odd!"', 1),
        ("aarch64", ".arch armv8-a+nofp; nop", 2),
        ("aarch64", "other .req x1; nop", 2),
        ("riscv64", ".option rvc; nop", 2),
    ],
)
def test_the_state_of_other_targets_assemblers(cc, mostly_whole, target, left, count):
    flags = f"--target={target}-linux-gnu", THIN, *["-mabi=lp64"] * (target == "riscv64")
    body = "fmov d0, x0; ret" if target == "aarch64" else "mv a0, a1; ret"
    inputs = cc("a.c", asm(left), *flags), cc("b.c", asm(f".globl f; f: {body}"), *flags)
    arguments = *inputs, flags[0], "-shared", "-nostdlib"

    def body_of_f():
        listing = tool("llvm-objdump", "--disassemble-symbols=f", "--no-addresses", "out").out
        return listing.partition("<f>:")[2]

    assert same_as_lld(*arguments, use=body_of_f)
    assert groups(*arguments) == count


@pytest.mark.parametrize(
    ("flag", "lto"),
    [
        ("-mstack-alignment=8", THIN),
        ("-mstack-alignment=8", FULL),
        ("-mstack-protector-guard=global", THIN),
        ("-mcmodel=large", THIN),
        ("-fcf-protection", THIN),
        ("-fshort-wchar", THIN),
        ("--target=x86_64-linux-android", THIN),
    ],
)
def test_a_flag_is_for_one_module(cc, mostly_whole, flag, lto):
    odd = cc("odd.c", f"{APART} int odd(int n) {{ return 2 * n; }}", lto, flag)
    plain = cc("plain.c", 'void plain() { printf("%f", 1.5); }', THIN, "-fstack-protector-all")

    def instructions():
        body = re.search(r"<plain>:\n(.*?)\n\n", code() + "\n", re.DOTALL)[1]
        return re.sub(r"\S*\(%rip\).*|<.*>|\tint3\s*", "", body)

    assert "%fs:0x28" in same_as_lld(odd, plain, "-shared", use=instructions)
    assert groups(odd, plain, "-shared") == 2


def test_a_library_keeps_its_kind_of_tls_beside_a_module_for_executables(cc, merge):
    for_executables = cc("a.c", "int f(void) { return 1; }", THIN, "-fPIE")
    tls = cc("b.c", "static _Thread_local int n; int g(void) { return n++; }", THIN)
    assert "__tls_get_addr" in same_as_lld(for_executables, tls, "-shared", use=code)


def test_ordinary_builds_are_one_group(cc, merge):
    Path("r.rs").write_text('#![no_std]\n#[no_mangle] pub extern "C" fn r() -> i32 { 1 }')
    run("rustc", "-O", "-g", "--crate-type=lib", "-Clinker-plugin-lto", "--emit=obj", "r.rs")
    spin = 'static void spin(void) { __asm__ volatile("1: pause; jz 1b; .p2align 4"); }\n'
    header = asm(".globl _ZSt21ios_base_library_initv") + spin
    choices = ["-g", "-gdwarf-4", "-fPIE", "-fno-pic", "-fpic", "-fno-plt", "-O0"]
    choices += ["-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer", FULL]
    inputs = [
        cc(f"{n}.c", f"{header} void f{n}(void) {{ spin(); }}", THIN, flag)
        for n, flag in enumerate(choices)
    ]
    main = cc("main.cpp", 'extern "C" int r(); int main() { return r() - 1; }', THIN)
    assert groups(*inputs, "r.o", main) == 1
    run("./out")


def test_groups_are_few_and_keep_the_order_of_constructors(cc, merge):
    def files(text):
        flags = ["-mstack-alignment=16", "-g"] * 3
        made = [cc(f"{n}.c", text, THIN, f"-DN={n}", flag) for n, flag in enumerate(flags)]
        return *made, cc("main.c", "int main() {}", THIN)

    assert groups(*files("__attribute__((used)) static int n = N;")) == 2
    constructor = '__attribute__((constructor)) static void say() { printf("%d", N); }'
    assert same_as_lld(*files(constructor)) == "012345"


def test_constructors_keep_their_order_however_they_are_listed(cc, merge):
    say = '__attribute__((used)) static void say{0}() {{ printf("{0}"); }}'
    listed = '__attribute__((used, section(".init_array"))) static void (*entry)() = say1;'
    texts = [
        "__attribute__((constructor))" + say.format(0),
        say.format(1) + listed,
        say.format(2) + asm('.section .init_array,"aw"; .balign 8; .quad say2'),
        "__attribute__((constructor))" + say.format(3) + "int main() {}",
    ]
    assert same_as_lld(*(cc(f"{n}.c", text, THIN) for n, text in enumerate(texts))) == "0123"


def test_code_that_only_another_groups_dead_code_uses_is_dropped(cc, merge):
    odd = cc("odd.c", "void absent(); void used() { absent(); }", THIN, "-mstack-alignment=16")
    main = cc("main.c", 'void used(); void dead() { used(); } int main() { puts("hi"); }', THIN)
    assert same_as_lld(odd, main) == "hi\n"


def test_groups_come_from_the_cache(cc, merge):
    odd = cc("odd.c", "int seven(void) { return 7; }", THIN, "-mstack-alignment=8")
    for text in ("", "", "int edited;"):
        main = cc("main.c", SHOW_SEVEN + text, THIN)
        assert groups(odd, main, "-Wl,--thinlto-cache-dir=cache") == 2
        assert run("./out").out == "7"


def test_pre_link_passes_leave_a_module_thin(cc):
    first = cc("a.c", asm(".data; .macro ret; .endm"), THIN)
    main = cc("main.c", asm(SEVEN) + SHOW_SEVEN, THIN)
    graphpm("link", first, main, "--pre-link-passes=instcombine", "-o", "out")
    assert run("./out").out == "7"


def test_the_reason_for_groups_is_given(cc):
    odd = cc("odd.c", "int seven(void) { return 7; }", THIN, "-mstack-alignment=8")
    main = cc("main.c", SHOW_SEVEN, THIN)
    reason = "main.o cannot share an object file, as the modules differ in 'override-stack-align"
    assert reason in graphpm("link", odd, main, "-time-passes").err
    assert reason in refusal("link", odd, main, "--emit=ll")


def test_groups_with_type_tests_are_left_to_lld(cc):
    text = "struct A { virtual int f() { return 0; } } a; A *volatile p = &a;"
    flags = THIN, "-fvisibility=hidden", "-fwhole-program-vtables"
    main = cc("main.cpp", text + "int main() { return p->f(); }", *flags)
    odd = cc("odd.c", "int odd;", *flags, "-mstack-alignment=8")
    assert "left to lld's own LTO" in link(main, odd, driver="clang++").err
    run("./out")


def test_statics_of_one_name_under_cfi(cc):
    flags = THIN, "-fsanitize=cfi-icall", "-fno-sanitize-ignorelist"
    text = "static int own(void) {{ return {0}; }} int (*volatile hook{0})(void) = own;"
    main = f"""extern int (*volatile hook1)(void), (*volatile hook2)(void);
        {APART} static void own(int n) {{ printf("%d", n); }}
        int main() {{ own(hook1()); own(hook2()); }}"""
    inputs = [cc(f"{n}.c", text.format(n), *flags) for n in (1, 2)]
    assert groups(*inputs, cc("main.c", main, *flags)) == 1
    assert run("./out").out == "12"


def test_a_call_to_another_group_does_not_end_the_regions(cc):
    odd = cc("odd.c", "int seven(void) { return 7; }", THIN, "-mstack-alignment=8")
    said = graphpm("link", odd, cc("main.c", SHOW_SEVEN, THIN), "--merge=regions", "-time-passes")
    assert re.findall(r"Merge: (\w+)", said.err) == ["regions", "regions"]


def test_a_name_is_not_taken_for_a_type_test(cc):
    odd = cc("odd.c", 'int get(void) __asm__("a.type.test"); int get(void) { return 7; }', THIN)
    assert groups(odd, cc("main.c", "int main() {}", THIN, "-mstack-alignment=16")) == 2


def test_a_late_member_of_two_modules(cc):
    start = """void _start(void) {
        printf("hello\\n"); __asm__ volatile("syscall" :: "a"(60), "D"(status)); }"""
    unoptimized = "-O0", "-Xclang", "-disable-O0-optnone"  # So that only the link calls puts.
    cfi = "-fsanitize=cfi-icall", "-fno-sanitize-ignorelist"
    puts = """extern int status; static int put(const char *text) { return status = 0; }
        int (*volatile hook)(const char *) = put; int puts(const char *s) { return hook(s); }"""
    members = (
        cc("puts.c", puts, THIN, "-fno-builtin", *cfi),
        cc("printf.c", "int status = 1; int printf(const char *f, ...) { return 0; }"),
    )
    tool("llvm-ar", "rc", "libc.a", *members)
    main = cc("start.c", "extern int status;" + start, FULL, *unoptimized)
    run(BIN / "graphpm-ld", "-static", main, "libc.a", "-o", "out")
    # LLVM 23 adds no call to a library function that is bitcode.
    assert run("./out", ok=False).returncode == int(MAJOR >= 23)


def test_a_files_initializers_run_in_order_beside_anothers(cc, merge):
    text = """volatile int source{0} = {0}; inline int first{0} = source{0};
        int second{0} = __builtin_printf("%d", first{0});
        inline int shared = __builtin_printf("s"); int *user{0} = &shared;"""
    files = [cc(f"{n}.cpp", text.format(n), THIN, *INLINE_VARIABLES) for n in (1, 2)]
    main = cc("main.c", "int main() {}", THIN)
    assert same_as_lld(*files, main, driver="clang++") == "s12"
    assert groups(*files, main) == 1
    link(*files, "-r", output="both.o")
    link(cc("rival.cpp", text.format(3), NATIVE, *INLINE_VARIABLES), "both.o", main)
    assert run("./out").out.count("s") == 1


def test_a_full_lto_module_whose_copy_of_an_inline_variable_loses(cc, merge):
    text = 'inline int shared = __builtin_printf("s"); int *volatile NAME = &shared;'
    thin = cc("a.cpp", text + "int main() {}", THIN, *INLINE_VARIABLES, "-DNAME=a")
    assert same_as_lld(thin, cc("b.cpp", text, FULL, *INLINE_VARIABLES, "-DNAME=b")) == "s"


def test_no_constructor_is_run_at_compile_time_ahead_of_another_modules(cc, merge):
    start = "__attribute__((constructor)) static void start()"
    first = cc("a.c", f"int level; volatile int given = 4; {start} {{ level = given; }}", THIN)
    text = f'extern int level; {start} {{ level = 9; }} int main() {{ printf("%d", level); }}'
    assert same_as_lld(first, cc("main.c", text, THIN)) == "9"


@pytest.mark.parametrize(
    ("static", "count"),
    [
        (f"{APART} static double ceil(double n) {{ return -n; }}\n#define USE ceil(n)", 2),
        (f"{APART} static long ceil(long n) {{ return -n; }}\n#define USE ceil(n)", 1),
        ("static volatile double ceil = -1;\n#define USE ceil * n", 1),
    ],
    ids=["of the library's type", "of another type", "a variable"],
)
def test_a_static_takes_no_other_modules_call_to_the_library(cc, merge, static, count):
    main = """double f(double), ceil(double); void *dead() { return ceil; }
        int main(int n) { printf("%g %g", f(n), __builtin_ceil(n + .5)); }"""
    static += "\ndouble f(double n) { return USE; }"
    files = cc("a.c", static, THIN, "-fno-builtin"), cc("main.c", main, THIN), "-lm"
    assert same_as_lld(*files) == "-1 2"
    assert groups(*files) == count
    graphpm("link", *files[:2], "--merge=regions", "--audit", "--", "-lm")


@pytest.mark.parametrize(
    ("odd", "count"),
    [("const long", 1), ("long", 3), ("__attribute__((retain)) const long", 3)],
)
def test_a_sections_entries_keep_their_order_whatever_their_flags(cc, merge, odd, count):
    entry = '__attribute__((used, section("steps"))) static {} entry = {};'
    show = """extern long __start_steps[], __stop_steps[];
        int main() { for (long *p = __start_steps; p < __stop_steps; p++) printf("%ld", *p); }"""
    texts = (
        entry.format("const long", 1),
        entry.format(odd, 2),
        entry.format("const long", 3) + show,
    )
    files = [cc(f"{n}.c", text, THIN) for n, text in enumerate(texts)]
    assert same_as_lld(*files) == "123"
    assert groups(*files) == count


def test_a_sections_name_is_no_label_for_another_module(cc, merge):
    first = cc("a.c", '__attribute__((used, retain, section("optind"))) static int n = 5;', THIN)
    main = cc("main.c", 'extern int optind; int main() { printf("%d", optind); }', THIN)
    assert same_as_lld(first, main) == "1"


def test_split_stacks_are_for_one_module(cc):
    split = cc(
        "a.c", "int f(int *); int main() { int n = 0; return f(&n); }", THIN, "-fsplit-stack"
    )
    plain = cc("b.c", f"{APART} int f(volatile int *n) {{ return *n; }}", THIN)
    assert groups(split, plain, "-fsplit-stack") == 2
    run("./out")


@pytest.mark.parametrize(
    ("rule", "blamed", "size"),
    [
        ("*keys.o(.data.*)", "*keys.o", "12"),
        ("*(.data.keys)", ".data.keys", "20"),
        ("/* no file */ *crtbegin.o(.data.*) *(*main*.none)", "", "0"),
    ],
)
def test_a_script_that_tells_modules_apart_leaves_the_link_to_lld(cc, rule, blamed, size):
    keys = cc("keys.c", "__attribute__((used)) static int keys[3] = {1};", THIN)
    text = """static volatile int keys[2] = {1}; extern char first[], last[];
        int main() { printf("%ld", (last - first) * keys[0]); }"""
    gathered = f".keys : {{ first = .; {rule} last = .; }}"
    Path("script").write_text(f"SECTIONS {{ {gathered} }} INSERT AFTER .data;")
    said = link(Path(keys).absolute(), cc("main.c", text, THIN), "-Wl,-T,script").err
    assert run("./out").out == size
    assert said.partition("a linker script with the pattern ")[2].strip() == blamed


def test_a_sections_members_keep_their_order_whoever_mentions_them(cc, merge):
    row = '__attribute__((used, section("rows"))) int row{0} = {0};'
    steps = "".join(
        f'{APART} __attribute__((section("steps"))) int {n}() {{ return printf("{n}"); }}'
        for n in "abc"
    )
    early = "int a(), b(), c(); int (*volatile all[])() = {c, b, a};"
    main = """extern int __start_rows[], row1; int a(), b(), c(), *volatile at;
        int main() { at = &row1; volatile long x = (long)a, y = (long)b, z = (long)c;
          printf("%d%d %d", __start_rows[0], __start_rows[1], x < y && y < z); }"""
    texts = early, row.format(1) + steps, row.format(2), main
    files = [cc(f"{n}.c", text, THIN) for n, text in enumerate(texts)]
    assert same_as_lld(*files) == "12 1"
    assert groups(*files) == 1


def test_a_link_that_only_the_merge_fails_is_left_to_lld(cc):
    hot = '__attribute__((used, noinline, section(".hot")))'
    unused = cc("a.c", f"void absent(void); {hot} void unused(void) {{ absent(); }}", THIN)
    main = cc("main.c", f'{hot} int main() {{ printf("ran"); }}', THIN)
    assert "caused (undefined symbol: absent)" in link(unused, main, "-Wl,--gc-sections").err
    graphpm("link", unused, main, "-o", "own", "--", "-Wl,--gc-sections")
    assert run("./out").out == run("./own").out == "ran"


def test_a_library_function_that_another_group_defines_has_its_own_effects(cc, merge):
    own = f"int asked; {APART} char *getenv(const char *name) {{ asked++; return 0; }}"
    count = "extern int asked; int count(void) { return asked; }"
    main = """char *getenv(const char *), *volatile kept; int count(void);
        int main() { int before = count(); kept = getenv("A"); printf("%d", count() - before); }"""
    apart = cc("own.c", own, THIN, "-mstack-alignment=16")
    files = cc("count.c", count, FULL), cc("main.c", main, THIN), apart
    assert same_as_lld(*files) == "1"
    assert groups(*files) == 2


def test_an_alias_that_another_group_defines_is_its_target(cc, merge):
    both = 'int total; extern int sum __attribute__((alias("total")));'
    other = f"extern int sum; {APART} int *other(void) {{ return &sum; }}"
    main = 'extern int total; int *other(void); int main() { printf("%d", other() == &total); }'
    apart = cc("both.c", both, THIN, "-mstack-alignment=16")
    assert same_as_lld(cc("other.c", other, THIN), cc("main.c", main, THIN), apart) == "1"


def test_a_use_does_not_move_a_full_lto_modules_variable_within_its_section(cc, merge):
    rows = "".join(f'__attribute__((used, section("rows"))) int row{n} = {n};' for n in (1, 2))
    main = """extern int __start_rows[], row1; int *volatile at;
        int main() { at = &row1; printf("%d%d", __start_rows[0], __start_rows[1]); }"""
    assert same_as_lld(cc("rows.c", rows, FULL), cc("main.c", main, THIN)) == "12"


@pytest.mark.parametrize("owner", [(NATIVE,), (THIN, "-mstack-alignment=16")])
def test_one_modules_const_does_not_hold_for_anothers_declaration(cc, merge, owner):
    reader = "extern const int level; int (*volatile hook)(); int peek() { return level > 0; }"
    writer = "extern int level; void set(int n) { level = n; }"
    main = """extern int level, peek(), (*volatile hook)(); void set(int);
        int main() { hook = peek; set(7); printf("%d", level); }"""
    files = (cc(f"{n}.c", text, THIN) for n, text in enumerate((reader, writer, main)))
    assert same_as_lld(*files, cc("owner.c", "int level = 5;", *owner)) == "7"


@pytest.mark.parametrize("output", ["-shared", "-rdynamic"])
def test_an_inline_function_that_two_groups_share_is_not_exported(cc, merge, output):
    text = f"""struct S {{ {APART} int get() {{ return __builtin_printf("x"); }} }};
        int NAME() {{ return S().get() - 1; }}"""
    odd = cc("odd.cpp", text, THIN, "-DNAME=odd", "-mstack-alignment=16")
    exported = same_as_lld(
        odd, cc("main.cpp", text, THIN, "-DNAME=main"), output, use=lambda: str(dynamic("out"))
    )
    assert "_Z3oddv" in exported and "_ZN1S3getEv" not in exported
