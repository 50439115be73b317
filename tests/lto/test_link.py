"""Symbols resolve as lld resolves them, whatever form the inputs take."""

import re

import pytest
from support import compile_text, graphpm, lld_link, refusal, run, symbols, tool

import graphpm as gp

pytestmark = pytest.mark.sampled(2)

FULL, THIN, NATIVE = ("-O2", "-flto"), ("-O2", "-flto=thin"), ("-O2",)


@pytest.fixture
def cc(tmp_path):
    return lambda name, text, *flags: compile_text(
        tmp_path, name, f"int puts(const char *), printf(const char *, ...);\n{text}", *flags
    )


def archive(path, *members, flags="rcs"):
    tool("llvm-ar", flags, path, *members)
    return path


def same_as_lld(folder, inputs, *link_args):
    """The program's output, once it is known to be that of lld's program."""
    gp.link(inputs, folder / "ours", link_args=list(map(str, link_args)), grain=1)
    lld_link(folder / "theirs", *inputs, *link_args)
    assert run(folder / "ours").out == run(folder / "theirs").out
    defined = ("-D", "--defined-only")
    assert symbols(folder / "ours", *defined) == symbols(folder / "theirs", *defined)
    return run(folder / "ours").out


def test_every_kind_of_input_in_one_link(cc, tmp_path):
    main = cc(
        "main.c",
        'int a(), b(), c(), d(); int main() { printf("%d", a() + b() + c() + d()); }',
        *FULL,
    )
    thin = cc("a.c", "int a() { return 1; }", *THIN)
    native = cc("b.c", "int helper(); int b() { return helper(); }", *NATIVE)
    tool("llvm-dis", cc("c.c", "int c() { return 100; }", *FULL), "-o", tmp_path / "c.ll")
    library = archive(
        tmp_path / "libmixed.a",
        cc("d.c", "int d() { return 1000; }", *NATIVE),
        cc("helper.c", "int helper() { return 10; }", *THIN),
    )
    graphpm("link", main, thin, native, tmp_path / "c.ll", library, "-o", tmp_path / "program")
    assert run(tmp_path / "program").out == "1111"
    left = symbols(tmp_path / "program")
    assert "helper" in left  # A native object needs it.
    assert "a" not in left
    assert "c" not in left


@pytest.mark.parametrize("kind", ["rcs", "rcsT"])
@pytest.mark.parametrize("flags", [FULL, THIN, NATIVE], ids=["full", "thin", "native"])
def test_archive_members_are_lazy(cc, tmp_path, flags, kind):
    announce = "__attribute__((constructor)) static void hello() { puts(__FILE_NAME__); }\n"
    library = archive(
        tmp_path / "lib.a",
        cc("unused.c", f"{announce}int missing(); int unused() {{ return missing(); }}", *flags),
        cc("used.c", f"{announce}int used() {{ return 0; }}", *flags),
        cc("weakly.c", f"{announce}int weakly() {{ return 0; }}", *flags),
        flags=kind,
    )
    main = cc("main.c", f"{announce}int used(); __attribute__((weak)) int weakly();"
              "int main() { return used() + !!weakly; }", *FULL)  # fmt: skip
    assert sorted(same_as_lld(tmp_path, [main, library]).split()) == ["main.c", "used.c"]


def test_weak_and_common_symbols(cc, tmp_path):
    weak = "__attribute__((weak))"
    inputs = [
        cc("main.c", f"int pool[2]; {weak} int f() {{ return 1; }} {weak} int g() {{ return 2; }}"
           'int fill(); int main() { fill(); printf("%d %d %d", f(), g(), pool[1]); }',
           *FULL, "-fcommon"),
        cc("big.c", f"int pool[900]; {weak} int g() {{ return 3; }}"
           "int fill() { return pool[899] = pool[1] = 8; }", *FULL, "-fcommon"),
        cc("strong.c", "int pool[4]; int f() { return 4; }", *NATIVE, "-fcommon"),
    ]  # fmt: skip
    assert same_as_lld(tmp_path, inputs) == "4 2 8"


@pytest.mark.parametrize("native_first", [False, True])
def test_a_comdat_shared_with_a_native_object(tmp_path, native_first):
    shared = (
        '#include <cstdio>\ninline int &count() { static int n = puts("once") * 0; return n; }\n'
    )
    inputs = [
        compile_text(
            tmp_path,
            "main.cpp",
            shared + 'void up(); int main() { up(); printf("%d", ++count()); }',
            *FULL,
        ),
        compile_text(tmp_path, "up.cpp", shared + "void up() { ++count(); }", *NATIVE),
    ]
    assert same_as_lld(tmp_path, inputs[:: -1 if native_first else 1]) == "once\n2"


def test_what_a_shared_library_needs_stays_exported(cc, tmp_path):
    plugin = cc("plugin.c", "int callback(); int enter() { return callback(); }", *NATIVE, "-fPIC")
    tool("clang", "-shared", plugin, "-o", tmp_path / "plugin.so")
    main = cc("main.c", "int enter(); int callback() { return 6; } int spare() { return 7; }"
              'int main() { printf("%d", enter()); }', *FULL)  # fmt: skip
    assert same_as_lld(tmp_path, [main, tmp_path / "plugin.so"]) == "6"
    assert "spare" not in symbols(tmp_path / "ours")
    same_as_lld(tmp_path, [main, tmp_path / "plugin.so"], "-rdynamic")
    assert "spare" in symbols(tmp_path / "ours", "-D")


@pytest.mark.parametrize("mode", ["-static", "-no-pie", "-Wl,--gc-sections,--icf=all"])
def test_bitcode_found_through_the_link_arguments(cc, tmp_path, mode):
    archive(tmp_path / "libfound.a", cc("found.c", "int found() { return 5; }", *FULL))
    main = cc("main.c", 'int found(); int main() { printf("%d", found()); }', *FULL)
    assert same_as_lld(tmp_path, [main], f"-L{tmp_path}", "-lfound", mode) == "5"
    assert "found" not in symbols(tmp_path / "ours", "--extern-only")


def test_named_sections_and_constructors_follow_those_of_native_objects(cc, tmp_path):
    entry = '__attribute__((used, retain, section("%s"))) '
    inputs = [
        cc(
            "native.c",
            entry % "table"
            + 'int one = 1; __attribute__((constructor)) void n() { puts("native"); }',
            *NATIVE,
        ),
        cc(
            "main.c",
            entry % "table" + "int two = 2; extern int __start_table[];"
            '__attribute__((constructor)) void c() { puts("listed"); }'
            'static void h() { puts("by hand"); }'
            + entry
            % ".init_array"
            + "static void (*p)() = h;"
            'int main() { printf("%d %d", __start_table[0], __start_table[1]); }',
            *FULL,
        ),
    ]
    output = same_as_lld(tmp_path, inputs)
    assert output.startswith("native")
    assert output.endswith("1 2")


@pytest.mark.parametrize("flags", [FULL, NATIVE], ids=["bitcode", "native"])
def test_calls_that_code_generation_adds_bind_as_in_lld(cc, tmp_path, flags):
    own = cc("own.c", "unsigned __int128 __udivti3(__int128 a, __int128 b) { return 42; }", *flags)
    text = 'volatile unsigned __int128 a = 98, b = 7; int main() { printf("%d", (int)(a / b)); }'
    same_as_lld(tmp_path, [cc("main.c", text, *FULL), archive(tmp_path / "own.a", own)])


def test_bitcodes_definitions_beat_later_weak_and_lazy_ones(cc, tmp_path):
    weak = "__attribute__((weak))"
    inputs = [
        cc(
            "main.c",
            f"{weak} int f() {{ return 1; }} int g() {{ return 2; }}"
            'int use(); int main() { printf("%d", use()); }',
            *FULL,
        ),
        cc(
            "use.c",
            f"{weak} int f() {{ return 5; }} int g(); int use() {{ return 10 * f() + g(); }}",
            *NATIVE,
        ),
        archive(tmp_path / "lib.a", cc("g.c", "int g() { return 6; }", *NATIVE)),
    ]
    assert same_as_lld(tmp_path, inputs) == "12"


def test_a_common_symbol_that_an_archive_defines(cc, tmp_path):
    main = cc("main.c", 'int cell; int main() { printf("%d", cell); }', *FULL, "-fcommon")
    library = archive(tmp_path / "lib.a", cc("cell.c", "int cell = 3;", *NATIVE))
    assert same_as_lld(tmp_path, [main, library], "-Wl,--fortran-common") == "3"


def test_a_module_with_nothing_in_it(cc, tmp_path):
    empty = cc("empty.c", "", *FULL)
    graphpm("link", empty, "--grain=1", "-o", tmp_path / "a.so", "--", "-shared")
    assert "-r or -shared" in graphpm("link", empty, "--grain=1", "-S", "-o", "-").err


def test_a_library_that_the_source_asks_for(cc, tmp_path):
    text = '#pragma comment(lib, "m")\ndouble cbrt(double);'
    main = cc("main.c", text + 'int main(int n) { printf("%g", cbrt(n * 27)); }', *FULL)
    assert same_as_lld(tmp_path, [main]) == "3"


def test_pre_link_passes_reach_archive_members(cc, tmp_path):
    raw = ("-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm")
    library = archive(tmp_path / "lib.a", cc("f.c", "int f(int n) { int m = n; return m; }", *raw))
    main = cc("main.c", "int f(int); int main() { return f(0); }", *raw)

    def merged(passes):
        return str(gp.link([main, library], emit="ll", passes="", pre_link_passes=passes).module)

    assert merged("").count("alloca") == 3
    assert "alloca" not in merged("sroa")
    assert "define internal i32 @f" in merged("sroa")


def test_serial_link_time_ir_is_llds(loops, tmp_path):
    gp.Pipeline("lto-pre-link<O2>").run(loops).write(tmp_path / "loops.o")
    lld_link(tmp_path / "lld", tmp_path / "loops.o", "-Wl,--save-temps=opt")
    theirs = (tmp_path / "lld.0.4.opt.bc").read_bytes()
    ours = gp.link([tmp_path / "loops.o"], emit="bc", schedule="serial").data
    unnamed = [tool("opt", "-S", "-passes=strip", stdin=ir).out for ir in (ours, theirs)]
    assert re.sub(";.*", "", unnamed[0]) == re.sub(";.*", "", unnamed[1])


@pytest.mark.parametrize(
    ("emit", "suffix"), [("obj", "o"), ("asm", "s"), ("bc", "bc"), ("ll", "ll")]
)
def test_emit_stops_earlier(cc, tmp_path, emit, suffix):
    inputs = (
        cc("a.c", "int f(); int main() { f(); }", *FULL),
        cc("b.c", 'int f() { return puts("hi"); }', *THIN),
    )
    graphpm("link", *inputs, "--emit", emit, "--grain=1", "-o", tmp_path / f"merged.{suffix}")
    tool("clang", tmp_path / f"merged.{suffix}", "-o", tmp_path / "program")
    assert run(tmp_path / "program").out == "hi\n"


def test_odd_paths(cc, tmp_path):
    folder = tmp_path / 'd\N{LATIN SMALL LETTER E WITH ACUTE} (a=b) [*] "q", $x'
    folder.mkdir()
    main = cc("main.c", 'int f(); int main() { printf("%d", f()); }', *FULL)
    archive(folder / "l(i)b.a", cc("f.c", "int f() { return 3; }", *FULL))
    main = main.rename(folder / "@main at 1).o")
    graphpm("link", main.name, folder / "l(i)b.a", "-o", "out put", cwd=folder)
    assert run(folder / "out put").out == "3"


def test_a_symbol_with_a_line_break_in_its_name(cc, tmp_path):
    name = 'int f() __asm__("two\\nlines");'
    main = cc("main.c", name + 'int main() { printf("%d", f()); }', *FULL)
    gp.link([main, cc("f.c", name + "int f() { return 3; }", *FULL)], tmp_path / "a", grain=1)
    assert run(tmp_path / "a").out == "3"


def test_link_errors_name_the_users_files(cc, tmp_path):
    main = cc("main.c", "int f(); int main() { return f(); }", *FULL)
    one, two = (cc(f"{name}.c", "int f() { return 0; }", *FULL) for name in ("one", "two"))
    arm = cc("arm.c", "int f() { return 0; }", *FULL, "--target=aarch64-linux-gnu")
    output = ("-o", tmp_path / "program")

    message = refusal("link", main, one, two, *output)
    assert all(text in message for text in ("duplicate symbol: f", "one.o", "two.o"))
    message = refusal("link", main, arm, *output)
    assert all(text in message for text in ("mixed targets", "arm.o", "aarch64", "main.o"))
    assert "undefined symbol: f" in refusal("link", main, *output)
    assert "level 3" in refusal("link", main, one, *output, "--", "-Wl,--lto-O3")
    assert "-lnothing" in refusal("link", main, one, *output, "--", "-lnothing")
    assert not (tmp_path / "program").exists()
