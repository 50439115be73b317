"""`--merge regions`: a link with no merged module gives the program that lld's full LTO gives."""

import json
import re
from pathlib import Path

import pytest
from links import FULL, SAY, THIN, link, same_as_lld, sections
from support import graphpm, refusal, run, symbols, tool, unoptimized

import graphpm as gp
from graphpm.plan import legality

pytestmark = pytest.mark.sampled(3)

APART = "__attribute__((noinline))"
TINY = {"merge": "regions", "grain": 1}


@pytest.fixture(autouse=True)
def _tiny_regions(cc, monkeypatch):
    monkeypatch.setenv("GRAPHPM_FLAGS", "--merge=regions --grain=1")


def choice(trace):
    *_, last = (span.details for span in trace.spans if "merge" in span.details)
    return last["merge"], last["why"]


def compiled(trace):
    """The regions that the cache did not have."""
    return [s.details["shard"] for s in trace.spans if s.category == "codegen"]


@pytest.mark.parametrize("lto", [FULL, THIN])
@pytest.mark.parametrize(
    "program", ["aliases", "assembly", "block_address", "comdats", "interposable", "local_clash"]
)
def test_a_program_prints_what_llds_does(tmp_path, program, lto):
    modules = unoptimized(program, tmp_path, lto, "-g")
    same_as_lld(*modules, driver="clang++")
    assert b"graphpm." not in Path("out").read_bytes().replace(bytes(tmp_path), b"")
    tool("llvm-dwarfdump", "--verify", "out")


def test_statics_stay_local_under_their_own_names(cc):
    text = f"""{APART} static double sqrt(double x) {{ return x / N; }}
        static volatile int count = N;
        {APART} double NAME(double x) {{ return sqrt(x) + sqrt(count); }}"""
    files = [cc(f"{n}.c", text, FULL, f"-DN={n}", f"-DNAME=f{n}") for n in (2, 4)]
    main = "double f2(double), f4(double);"
    main += 'int main(int n) { printf("%g %g", f2(16 * n), f4(16 * n)); }'
    assert same_as_lld(*files, cc("main.c", main, FULL)) == "9 5"
    found = symbols("out")
    assert (found["sqrt"], found["count"], found["f2"]) == ("t", "d", "t")
    assert len([name for name in found if re.fullmatch(r"(sqrt|count)\.\d+", name)]) == 2


def test_what_one_input_cannot_know_is_found_on_the_summaries(cc):
    other = f"""int limit = 7, seen;
        int small(int n) {{ return n * 3; }}
        int peek(void);
        {APART} int pure(int n) {{ return n + peek(); }}
        int unused(void) {{ void nowhere(void); nowhere(); return 1; }}"""
    third = f"extern int seen; {APART} int peek(void) {{ return seen; }}"
    main = """extern int limit, seen; int small(int), pure(int); void gone(void);
        int main(int n) {
          seen = n;
          if (limit != 7 || small(2) != 6 || pure(n) != pure(n)) gone();
          printf("%d", pure(n)); }"""
    files = [cc(f"{n}.c", text, FULL) for n, text in enumerate((other, third, main))]
    result = gp.link(files, "out", **TINY)
    assert (run("./out").out, choice(result.trace)[0]) == ("2", "regions")
    assert not {"small", "limit", "unused", "nowhere"} & symbols("out").keys()


def test_a_function_that_cannot_throw_needs_no_landing_pad(cc):
    quiet = f"int inner(int); {APART} int outer(int n) {{ return inner(n) + 1; }}"
    inner = f"volatile int v; {APART} int inner(int n) {{ return v += n; }}"
    main = """int outer(int); void gone();
        int main(int n, char **) { try { return outer(n) - 2; } catch (...) { gone(); } }"""
    files = [cc(f"{n}.cpp", text, FULL) for n, text in enumerate((quiet, inner, main))]
    assert choice(gp.link(files, "out", **TINY).trace)[0] == "regions"
    run("./out")


def test_what_holds_of_a_template_once_it_is_picked_reaches_other_regions(cc):
    text = f"""volatile int sink; void gone();
        template <int N> {APART} void inner(const int *p) {{ sink = *p + N; }}
        template <int N> {APART} void outer(const int *p) {{ inner<N>(p); inner<N + 1>(p); }}
        int main(int n, char **) {{ int own = n; outer<1>(&own); if (own != n) gone(); }}"""
    assert choice(gp.link([cc("main.cpp", text, FULL)], "out", **TINY).trace)[0] == "regions"
    run("./out")


def test_nothing_is_presumed_from_a_copy_that_the_link_has_not_picked(cc):
    picked = f"{APART} inline void inner(int *p) {{ *p = 5; }} auto *volatile keep = inner;"
    main = f"""volatile int sink;
        {APART} inline void inner(int *p) {{ sink = 1; }}
        {APART} inline void middle(int *p) {{ inner(p); sink = 2; }}
        {APART} inline void outer(int *p) {{ middle(p); sink = 3; }}
        int main() {{ int own = 1; outer(&own); __builtin_printf("%d", own); }}"""
    assert same_as_lld(cc("a.cpp", picked, FULL), cc("main.cpp", main, FULL)) == "5"


def test_statics_are_numbered_as_lld_numbers_them_after_many_strings(cc):
    calls = "".join(f'printf("<%d>", n + {n}); puts("line {n}");' for n in range(40))
    text = f"static volatile int count; void NAME(int n) {{ {calls} count++; }}"
    files = [cc(f"{n}.c", text, FULL, f"-DNAME=f{n}") for n in range(3)]
    main = cc("main.c", "void f0(int), f1(int), f2(int); int main() { f0(0); f1(1); f2(2); }", FULL)
    tool("clang", "-O2", "-flto", "-fuse-ld=lld", *files, main, "-o", "theirs")
    link(*files, main)
    ours, theirs = ({n for n in symbols(path) if "count" in n} for path in ("out", "theirs"))
    assert ours == theirs and len(ours) == 3


def test_an_alias_keeps_a_target_that_the_link_has_not_picked(cc):
    first = cc("a.c", "int target(void) { return 1; }", FULL)
    second = """__attribute__((weak)) int target(void) { return 2; }
        int other(void) __attribute__((alias("target")));"""
    main = 'int target(void), other(void); int main() { printf("%d%d", target(), other()); }'
    assert same_as_lld(first, cc("b.c", second, FULL), cc("main.c", main, FULL)) == "12"


def test_gdb_sees_the_members_of_a_type_that_only_an_import_uses(cc):
    other = f"""enum colour {{ red, green }}; struct inner {{ enum colour own; }};
        struct outer {{ struct inner *first; int second; }};
        {APART} void home(void) {{ puts("home"); }}
        int small(void *given) {{ struct outer *seen = given; return seen->second; }}"""
    main = (
        "void home(void); int small(void *); int main(int n, char **v) { home(); return small(v); }"
    )
    link(cc("a.c", other, FULL, "-g"), cc("main.c", main, FULL, "-g"))
    asked = (f"-ex=ptype {name}" for name in ("struct outer", "struct inner", "enum colour"))
    said = run("gdb", "-nx", "-batch", *asked, "./out").out
    assert re.findall("first|second|own|green", said) == ["first", "second", "own", "green"]
    assert tool("llvm-dwarfdump", "out").out.count("DW_TAG_structure_type") == 2


@pytest.mark.parametrize(
    "member", ["T v[4]", "struct { T x; } m", "void (*f)(T)", "union { T x; } *p[2]"]
)
def test_structs_that_one_macro_makes_are_told_apart(cc, member):
    ints, floats = (member.replace("T", name) for name in ("int", "float"))
    text = f"""#define BOTH typedef struct {{ {ints}; }} whole; typedef struct {{ {floats}; }} real;
        BOTH
        volatile whole a; volatile real b;
        {APART} void first(void) {{ a = a; }} {APART} void second(void) {{ b = b; }}
        int main() {{ second(); first(); }}"""
    link(cc("main.c", text, FULL, "-g"))
    said = run("gdb", "-nx", "-batch", "-ex=ptype a", "-ex=ptype b", "./out").out
    assert re.findall(r"\b(?:int|float)\b", said) == ["int", "float"]


def test_an_edit_spares_the_regions_that_only_import_from_its_file(cc):
    def version(number):
        text = f"""int small(int n) {{ return n * 3; }}
            {APART} void edited(void) {{ printf("%d", {number}); }}"""
        main = "int small(int); void edited(void); int main(int n) { edited(); return small(n); }"
        return [cc("a.c", text, FULL), cc("main.c", main, FULL)]

    gp.link(version(1), cache_dir="cache", **TINY)
    spans = gp.link(version(2), cache_dir="cache", **TINY).trace.spans
    assert [span.details["modules"] for span in spans if span.name == "assemble"] == [1, 1]


def test_strings_go_with_a_user_that_is_too_large_to_import(cc):
    words = [f"word {n}" for n in range(80)]
    table = f"const char *const words[] = {{ {', '.join(map(json.dumps, words))} }};"
    calls = "".join(f'printf("<%d>", n + {n}); puts("line {n}");' for n in range(40))
    other = cc("a.c", f"{table} void lines(int n) {{ {calls} }}", FULL, "-g")
    main = "extern const char *const words[]; void lines(int);"
    main += "int main(int n) { lines(n); lines(2); puts(words[n + 70]); }"
    assert same_as_lld(other, cc("main.c", main, FULL)).endswith("<41>line 39\nword 71\n")


def test_a_variable_that_some_input_writes_is_no_constant(cc):
    reader = f"int flag; {APART} int get(void) {{ return flag; }}"
    main = """extern int flag; int get(void); int *volatile to = &flag;
        int main() { *to = 5; printf("%d", get()); }"""
    assert same_as_lld(cc("a.c", reader, FULL), cc("main.c", main, FULL)) == "5"


def test_constructors_and_sections_keep_the_order_of_the_inputs(cc):
    text = """__attribute__((used, section("table"))) static int entry = N;
        __attribute__((constructor)) static void start(void) { printf("%d", N); }"""
    main = """extern int __start_table[], __stop_table[];
        int main() { for (int *p = __start_table; p < __stop_table; p++) printf("%d", *p); }"""
    files = [cc(f"{n}.c", text, FULL, f"-DN={n}") for n in (3, 1, 2)]
    assert same_as_lld(*files, cc("main.c", main, FULL)) == "312312"
    assert "table" in sections()


@pytest.mark.parametrize("how", ['__attribute__((error("no")))', ""])
def test_a_check_that_only_the_whole_program_proves_is_done_over(cc, how):
    text = f"""void gone(void) {how}; volatile int sink;
        {APART} int check(double n) {{ if (n != 3) gone(); return sink; }}"""
    main = f"int check(double); {APART} int f() {{ return check(3) + 1; }} "
    main += "int main() { return f() + check(3) - 1; }"
    files = cc("a.c", text, FULL), cc("main.c", main, FULL)
    result = gp.link(files, "out", **TINY)
    assert choice(result.trace) == (
        "whole",
        "it is done over, as in regions a call to 'gone' is left",
    )
    run("./out")


def test_gdb_finds_each_files_own_statics_and_types(cc):
    text = f"""struct own {{ char bytes[N]; }}; static volatile struct own own;
        static volatile int count = N;
        {APART} void SET(int n) {{ count = own.bytes[0] = n; }}
        {APART} int GET(void) {{ return count + own.bytes[0]; }}"""
    files = [
        cc(f"{n}.c", text, FULL, "-g", f"-DN={n}", f"-DGET=get{n}", f"-DSET=set{n}") for n in (1, 2)
    ]
    main = """int get1(void), get2(void); void set1(int), set2(int);
        int main(int n) { set1(get1() + get2()); set2(n); }"""
    link(*files, cc("main.c", main, FULL, "-g"))
    asked = ("print count", "print sizeof(struct own)")
    steps = ("break get1", "break get2", "run", *asked, "continue", *asked)
    said = run("gdb", "-nx", "-batch", *(f"-ex={step}" for step in steps), "./out").out
    assert re.findall(r"^\$\d+ = (.*)", said, re.M) == ["1", "1", "2", "2"]
    assert tool("llvm-dwarfdump", "out").out.count("DW_TAG_compile_unit") == 3


def test_the_bytes_are_the_same_however_it_is_run(tmp_path):
    modules = unoptimized("comdats", tmp_path, FULL, "-g")
    ways = [{"jobs": 1}, {"jobs": 3, "order": lambda region: -region.number}]
    ways += [{"scheduler": "processes"}, {"cache_dir": "cache"}, {"debug": ["-verify-each"]}]
    assert len({gp.link(modules, **TINY, **way).data for way in ways}) == 1


@pytest.mark.parametrize("debug", ["-g0", "-g"])
def test_an_edit_costs_only_its_own_region(cc, debug):
    def version(first="", last='puts("last");', more=""):
        own = [f'{APART} void f{n}(void) {{ puts("f{n}"); {first * (n == 0)} }}' for n in range(5)]
        calls = "".join(f"f{n}();" for n in range(5))
        text = "\n".join([*own, f"{more} int main() {{ {calls} \n{last} }}"])
        return [cc("main.c", text, FULL, debug)]

    assert len(compiled(gp.link(version(), cache_dir="cache", **TINY).trace)) == 7
    helper = f"{APART} static void added(void) {{ puts(__func__); }}"
    for edit, regions in (
        ({"first": 'puts("a new string");'}, 1),
        ({"last": "\n\nputs(0);"}, 1),
        ({"last": "added();", "more": helper}, 2),
    ):
        warm = gp.link(files := version(**edit), cache_dir="cache", **TINY)
        assert len(compiled(warm.trace)) == regions
        assert warm.data == gp.link(files, **TINY).data


def test_auto_takes_regions_for_a_large_program_unless_something_needs_it_whole(cc, monkeypatch):
    files = [cc("main.c", 'int main() { puts("hi"); }', FULL)]
    Path("say.py").write_text(SAY)
    assert choice(gp.link(files).trace) == ("whole", "the program is small")
    monkeypatch.setattr(legality, "_WORTH_SUMMARIES", 0)
    assert choice(gp.link(files).trace) == ("whole", "the program is small")
    monkeypatch.setattr(legality, "_WORTH_REGIONS", 0)
    assert choice(gp.link(files).trace) == ("regions", "the program is large")
    for options, why in (
        ({"merge": "whole"}, "it was asked for"),
        ({"schedule": "serial"}, "the schedule is serial"),
        ({"emit": "bc"}, "the output is IR"),
        ({"passes": gp.Pipeline("lto<O2>", plugins=["say.py"])}, "the pass 'say' needs the whole"),
    ):
        merge, reason = choice(gp.link(files, **options).trace)
        assert (merge, reason[: len(why)]) == ("whole", why)


def test_regions_are_refused_where_they_cannot_work(cc):
    text = "struct A { virtual int f() { return 0; } } a; A *volatile p = &a;"
    flags = ("-fvisibility=hidden", "-fwhole-program-vtables")
    file = cc("main.cpp", text + "int main() { return p->f(); }", FULL, *flags)
    for words, cause in (((), "the module has"), (("--emit=bc",), "the output is IR")):
        said = refusal("link", file, "--merge=regions", *words)
        assert f"--merge regions cannot work, because {cause}" in said
    assert not Path("a.out").exists()
    with pytest.raises(gp.Error, match="merge must be one of auto, whole, regions"):
        gp.link([file], merge="no")


def test_a_damaged_input_is_named(cc):
    file = Path(cc("main.c", 'int main() { puts("hi"); }', FULL))
    data = bytearray(file.read_bytes())
    data[len(data) // 3 : len(data) // 3 + 64] = b"\xff" * 64
    file.write_bytes(data)
    assert "main.o" in refusal("link", file, "--merge=regions")


def test_the_report_and_the_timing_say_which_was_chosen(cc):
    file = cc("main.c", "int main() {}", FULL)
    done = graphpm("link", file, "--merge=regions", "-time-passes", "--report=page.html")
    assert "Merge: regions (it was asked for)" in done.err
    assert "it was asked for" in Path("page.html").read_text()
