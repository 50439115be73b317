"""A region sees each symbol as the merged module has it, whatever its own inputs say of it."""

import re
from pathlib import Path

import pytest
from links import FULL, LLD, link, same_as_lld
from support import BIN, run, symbols, tool

import graphpm as gp
from graphpm.llvm import _native
from graphpm.llvm.toolchain import MAJOR
from graphpm.strategies import regions
from graphpm.summary import flags as bits
from graphpm.summary.asm_piece import Piece

pytestmark = pytest.mark.sampled(2)

APART = "__attribute__((noinline))"
TINY = {"merge": "regions", "grain": 1}


@pytest.fixture(autouse=True)
def _tiny_regions(cc, monkeypatch):
    monkeypatch.setenv("GRAPHPM_FLAGS", "--merge=regions --grain=1")


def by_regions(cc, *texts, flags=(), suffixes=(), level="O2"):
    """What the program prints, which is what lld's does. No link has fallen back."""
    names = [f"{n}{suffix}" for n, suffix in enumerate(suffixes or [".c"] * len(texts))]
    files = [cc(name, text, FULL, *flags) for name, text in zip(names, texts, strict=True)]
    link(*files, f"-{level}", linker=LLD, output="theirs")
    trace = gp.link(files, "ours", level=level, audit=True, **TINY).trace
    assert "done over" not in str([span.details for span in trace.spans])
    assert run("./ours").out == run("./theirs").out
    return run("./ours").out


OWN_GETENV = f"""static int asked; int times_asked(void) {{ return asked; }}
    {APART} char *getenv(const char *name) {{ asked++; return 0; }}"""


@pytest.mark.parametrize("manner", ["", "__attribute__((weak))"])
def test_a_library_function_of_the_programs_own_has_its_own_effects(cc, manner):
    main = """char *getenv(const char *), *volatile kept; int times_asked(void);
        int main() { int before = times_asked(); kept = getenv("A");
          printf("%d", times_asked() - before); }"""
    assert by_regions(cc, OWN_GETENV.replace(APART, f"{APART} {manner}"), main) == "1"


def test_nothing_is_presumed_of_a_template_from_a_declaration_that_is_untrue(cc):
    main = f"""extern "C" {{ char *getenv(const char *); int times_asked(); void step(); }}
        extern "C" const int steps; char *volatile kept;
        template <int> {APART} char *ask() {{ return getenv("A"); }}
        template <int> {APART} int peek() {{ return steps; }}
        int main() {{ int before = times_asked(); kept = ask<1>();
          int asked = times_asked() - before;
          before = peek<1>(); step(); __builtin_printf("%d %d", asked, peek<1>() - before); }}"""
    other = f"{OWN_GETENV} int steps; {APART} void step(void) {{ steps += 5; }}"
    assert by_regions(cc, other, main, suffixes=(".c", ".cpp")) == "1 5"


def test_a_declaration_does_not_decide_what_a_variable_is(cc):
    first = "extern const char buffer[]; int peek(int n) { return buffer[n]; }"
    second = f"""_Alignas(64) char buffer[64]; int peek(int);
        {APART} int poke(int n) {{ int old = peek(n); buffer[n] = 9; return old; }}
        {APART} int again(int n) {{ return buffer[n]; }}"""
    main = 'int poke(int), again(int); int main(int n) { n += poke(n); printf("%d", again(n)); }'
    assert by_regions(cc, first, second, main) == "9"


@pytest.mark.parametrize("merge", ["regions", "whole"])
def test_an_alias_is_its_target(cc, monkeypatch, merge):
    monkeypatch.setenv("GRAPHPM_FLAGS", f"--merge={merge} --grain=1")
    names = """long total; extern long sum __attribute__((alias("total")));
        void add(long n) { sum += n; } void reset(long n) { total = n; }
        long get(void) { return total; }
        void first(void) {} void second(void) __attribute__((alias("first")));
        void *one(void) { return first; } void *other(void) { return second; }"""
    user = """void add(long), reset(long), *one(void), *other(void); long get(void);
        int main(int n) { reset(n); add(n + 4); printf("%ld %d", get(), one() == other()); }"""
    flags = (FULL, "-fno-semantic-interposition") if merge == "regions" else (FULL,)

    def use():
        tool("clang", "./out", "-o", "user")
        return run("./user").out

    files = cc("a.c", names, *flags), cc("b.c", user, *flags)
    assert same_as_lld(*files, "-shared", use=use) == "6 1"


def test_no_constant_is_merged_into_a_copy(cc):
    text = 'const char *plain(void) { return "fifteen letters"; }'
    own = f"""const char *plain(void); static _Alignas(256) const char own[] = "fifteen letters";
        {APART} const char *NAME(int n) {{ return n ? own : plain(); }}"""
    main = """const char *a(int), *b(int), *plain(void);
        int main(int n) { printf("%d %ld", a(n) == b(n), ((long)a(n) | (long)b(n)) % 256); }"""
    assert by_regions(cc, text, own.replace("NAME", "a"), own.replace("NAME", "b"), main) == "0 0"


@pytest.mark.parametrize(
    "namesake",
    [
        f"{APART} long bcmp(long n) {{ return n + 1; }} long use(long n) {{ return bcmp(n); }}",
        f"{APART} static long bcmp(long n) {{ return n + 1; }}"
        "long use(long n) { return bcmp(n); }",
        "volatile long bcmp = 1; long use(long n) { return n + bcmp; }",
    ],
    ids=["function", "static", "variable"],
)
def test_no_call_is_added_to_a_namesake_of_a_library_function(cc, namesake):
    order = "int order(char *a, char *b, long n) { return __builtin_memcmp(a, b, n); }"
    same = f"int order(char *, char *, long); {APART} int same(char **v, long n) {{"
    same += "return !order(v[0], v[n - 1], n + 2); }"
    main = """int same(char **, long); long use(long);
        int main(int n, char **v) { printf("%d %ld", same(v, n), use(n)); }"""
    assert by_regions(cc, namesake, order, same, main, flags=["-std=c11"]) == "1 2"


def test_assembly_that_defines_a_symbol_is_not_copied(cc):
    counter = r"""int next(void) { int n;
        __asm__ volatile(".pushsection .data; calls: .long 0; .popsection\n"
                         "incl calls(%%rip); movl calls(%%rip), %0" : "=r"(n)); return n; }"""
    main = f"""int next(void); extern volatile int calls; {APART} int seen(void) {{ return calls; }}
        int main() {{ next(); printf("%d", seen()); }}"""
    assert by_regions(cc, counter, main) == "1"


@pytest.mark.parametrize(
    ("text", "may_repeat"),
    [
        ("addl $$1, $0", True),
        ("1: nop; .pushsection table; .long 1b - .; .popsection", True),
        (".Lagain${:uid}: decl $0; jnz .Lagain${:uid}", True),
        (".set .Lstep, 2; addq $$.Lstep, $0", True),
        ("site: nop", False),
        (".Lsite: nop", False),
        (".lcomm scratch, 8", False),
        (".set .Lcount, .Lcount + 1", False),
        (".pushsection table; .long 7; .popsection", False),
    ],
)
def test_which_assembly_may_be_in_a_program_twice(text, may_repeat):
    assert Piece(text, "x86_64", inline=True).may_repeat == may_repeat


@pytest.mark.parametrize(
    ("variable", "write"),
    [
        ("int flags[2];", '__asm__ volatile("movl $3, flags+4(%%rip)" ::: "memory");'),
        (
            '__attribute__((section("own"))) int flags[2]; extern int __start_own[];',
            "__start_own[1] = 3;",
        ),
    ],
    ids=["assembly", "section"],
)
def test_at_o1_a_variable_that_no_ir_writes_to_stays_writable(cc, variable, write):
    text = f"""{variable} {APART} void set(void) {{ {write} }}
        {APART} int get(int n) {{ return flags[n]; }}
        int main(int n) {{ set(); printf("%d", get(n)); }}"""
    assert by_regions(cc, text, flags=["-O1"], level="O1") == "3"


def test_no_constructor_is_run_ahead_of_those_before_it(cc):
    first = "int start(); inline int first = start(); inline int second = first + 1;"
    first += 'int main() { __builtin_printf("%d", second); }'
    other = f"{APART} int start() {{ return 4; }}"
    assert (
        by_regions(cc, first, other, flags=["-fno-threadsafe-statics"], suffixes=[".cpp"] * 2)
        == "5"
    )


@pytest.mark.parametrize("merge", ["regions", "whole"])
def test_only_a_variables_definition_says_whether_it_has_a_memory_tag(cc, monkeypatch, merge):
    monkeypatch.setenv("GRAPHPM_FLAGS", f"--merge={merge} --grain=1")
    text = """__attribute__((visibility("hidden"))) int fixed[500] = {4, 5}; int changing[4];
        int read_one(int n) { return fixed[n]; }
        int copy(int n) { return changing[n] = fixed[n]; }"""
    target = ("--target=aarch64-linux-android34", "-march=armv8.5-a+memtag")
    file = cc("a.c", text, FULL, *target, "-fsanitize=memtag-globals")
    mode = "-zmemtag-mode=sync" if MAJOR >= 23 else "--android-memtag-mode=sync"
    run(BIN / "graphpm-ld", "-shared", mode, file, "-o", "out")
    assert re.findall(r"^ +0x\w+: (0x\w+)", tool("llvm-readelf", "--memtag", "out").out, re.M) == [
        "0x10"
    ]


def test_a_static_takes_no_call_that_code_generation_adds(cc):
    setters = "".join(f"{APART} void set{n}(int n) {{ lrint = n + {n}; }}" for n in range(2))
    static = f"static long lrint; long dead(void) {{ return lrint; }} {setters}"
    main = """void set0(int), set1(int);
        int main(int n) { set0(n); set1(n); printf("%ld", __builtin_lrint(n + .75)); }"""
    files = cc("a.c", static, FULL), cc("main.c", main, FULL, "-fno-math-errno")
    assert same_as_lld(*files, "-lm") == "2"


def test_an_ifunc_has_one_address(cc):
    owner = """extern int choice; static int a(void) { return 1; } static int b(void) { return 2; }
        static void *pick(void) { return choice ? a : b; }
        int chosen(void) __attribute__((ifunc("pick")));"""
    takers = f"""int choice, chosen(void); void *volatile first; {APART} void take(void) {{
        first = chosen; }} void (*volatile taker)(void) = take;"""
    main = """extern void *volatile first, (*volatile taker)(void); int chosen(void);
        int main() { taker(); printf("%d %d", first == chosen, chosen()); }"""
    assert by_regions(cc, owner, takers, main) == "1 2"


def test_a_sections_variables_have_the_merges_order(cc):
    rows = [f'__attribute__((used, section("rows"))) int row{n} = {n};' for n in (1, 2, 3)]
    first = f"extern int row1; {APART} int peek(void) {{ return row1; }}"
    main = """extern int __start_rows[], row1, row2, row3; int peek(void), *volatile at;
        int main() { at = &row1, at = &row2, at = &row3;
          for (int n = 0; n < 3 * peek(); n++) printf("%d", __start_rows[n]); }"""
    assert by_regions(cc, *rows, first, main) == "123"


def test_a_call_through_an_alias_of_a_variable_may_do_anything(cc):
    stores_seven = "{0xc6, 0x07, 7, 0xc3}"
    data = f"""__attribute__((section(".text.raw"))) const unsigned char raw[] = {stores_seven};
        extern const unsigned char store[4] __attribute__((alias("raw")));"""
    main = f"""void store(char *); {APART} void through(char *to) {{ store(to); }}
        int main() {{ char n = 0; through(&n); printf("%d", n); }}"""
    files = cc("a.c", data, FULL), cc("main.c", main, FULL)
    assert same_as_lld(*files) == "7"


def test_a_program_with_coverage_goes_by_regions(cc):
    main = cc("main.c", "int main() {}", FULL, "--coverage")
    trace = gp.link([main], link_args=["--coverage"], **TINY).trace
    assert "done over" not in str([span.details for span in trace.spans])


def test_no_list_of_callees_is_left_incomplete(cc):
    text = f"""{APART} static int one(void) {{ return puts("1"); }}
        {APART} static int two(void) {{ return puts("2"); }} static int (*chosen)(void) = one;
        {APART} void choose(void) {{ chosen = two; }} {APART} void call(void) {{ chosen(); }}"""
    main = "void choose(void), call(void); int main() { call(); choose(); call(); }"
    assert by_regions(cc, text, main) == "1\n2\n"
    assert "!callees" in tool("llvm-dis", "0.o", "-o", "-").out


def test_statics_are_numbered_in_the_order_that_a_list_of_callees_gives(cc):
    text = """@name = private constant [2 x i8] c"a\\00"
        @word = private constant [2 x i8] c"b\\00"
        declare i32 @puts(ptr)
        define internal void @listed() { call i32 @puts(ptr @name)
          ret void }
        define internal void @called() { call i32 @puts(ptr @word)
          ret void }
        define void @ENTRY(ptr %f) { call void %f(), !callees !{ptr @listed, ptr @puts}
          call void @called()
          call void @listed()
          ret void }"""
    texts = (text.replace("ENTRY", name) for name in ("first", "second"))
    files = [cc(f"{n}.ll", one, FULL, "-O0") for n, one in enumerate(texts)]
    gp.link(files, "out", link_args=["-shared"], audit=True, **TINY)
    assert {"first", "second"} <= symbols("out").keys()


def test_a_headers_inline_copy_of_a_library_function_is_the_librarys(cc):
    text = f"""int putchar(int); {APART} int twice(int n) {{ return 2 * n; }}
        extern inline __attribute__((gnu_inline)) int putchar(int n) {{ return puts("a"); }}
        int (*volatile put)(int) = putchar; int main(int n) {{ put(twice(n) + '0'); }}"""
    assert by_regions(cc, text) == "2"


# --audit. Each fault is planted in the plan or in a view, and must be named.

AUDITED = f"""_Alignas(32) static int count; int limit = 3;
    {APART} void bump(void) {{ count += limit - 2; }}
    {APART} int get(void) {{ return count + limit; }}
    {APART} int abs(int n) {{ return n + count; }} int (*volatile hook)(int) = abs;
    int main() {{ bump(); return get() + hook(0) - 5; }}"""


def test_audit_says_how_many_views_it_has_compared(cc, caplog):
    gp.link([cc("main.c", AUDITED, FULL, "-g")], audit=True, **TINY)
    said = re.search(r"all (\d+) views of symbols in (\d+) regions are the merged", caplog.text)
    assert int(said[1]) > int(said[2]) > 3


@pytest.mark.parametrize(
    ("name", "claim", "shown"),
    [("count", bits.ONLY_LOADED, "constant i32"), ("bump", bits.NEVER_WRITES, "memory(read")],
)
def test_audit_finds_a_false_finding(cc, monkeypatch, name, claim, shown):
    monkeypatch.setattr(regions, "findings", lambda s: {s.names.index(name): claim})
    with pytest.raises(gp.Error, match=f"(?s)'{name}' in region .*{re.escape(shown)}"):
        gp.link([cc("main.c", AUDITED, FULL)], audit=True, **TINY)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("align 32", "align 16", "'count' in region .* align 16\n.*\n.* align 32"),
        (r"(declare .*@bump\(\).*)", r'\1 section "unheard.of"', "'bump' .*unheard.of"),
        (r"define available_externally (.*@abs.*) \{\n.*\n\}", r"declare \1", "only declared"),
        (', section "graphpm.context"', "", "'limit' .* may merge other constants"),
        ("(@count = )available_externally ", r"\1", "'count' .* may change it"),
    ],
)
def test_audit_finds_any_difference_in_a_view(cc, monkeypatch, old, new, complaint):
    assemble = _native.assemble_region

    def with_a_fault(region, view, *rest):
        text = re.sub(old, new, _native.read_own(view, "view").text().decode())
        return assemble(region, _native.read_input(text.encode(), "view", "", []).bitcode(), *rest)

    monkeypatch.setattr(_native, "assemble_region", with_a_fault)
    with pytest.raises(gp.Error, match=f"(?s)not the merged module's.*{complaint}"):
        gp.link([cc("main.c", AUDITED, FULL)], "out", audit=True, **TINY)
    assert not Path("out").exists()
