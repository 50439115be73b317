"""graphpm-ld gives the program that ld.lld gives, for every kind of link."""

import json
import os
import re

import pytest
from support import BIN, compile_text, run, symbols, tool

LD = f"--ld-path={BIN}/graphpm-ld"
FULL, THIN, NATIVE = "-flto", "-flto=thin", "-fno-lto"
PRELUDE = "int puts(const char *), printf(const char *, ...);\n"
HELLO = "__attribute__((constructor)) static void hello() { puts(__FILE_NAME__); }\n"


@pytest.fixture
def cc(tmp_path):
    def compile_(name, text, *flags):
        prelude = PRELUDE if name.endswith(".c") else ""
        return compile_text(tmp_path, name, prelude + text, "-O2", "-fPIC", *flags).name

    return compile_


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAPHPM_FLAGS", "--grain=1")


def link(*arguments, output="out", linker=LD, driver="clang", **settings):
    return tool(driver, "-O2", "-flto", linker, *arguments, "-o", output, **settings)


def dynamic(path):
    """The dynamic symbols and what else the loader reads, without addresses and sizes."""
    rows = (row.split() for row in tool("llvm-readelf", "-W", "--dyn-syms", path).out.splitlines())
    table = [(*row[3:6], row[6] == "UND", *row[7:]) for row in rows if len(row) > 7]
    named = re.findall(r"\[.*\]|Name: \S+", tool("llvm-readelf", "-dV", path).out)
    return sorted(table), sorted(named)


def same_as_lld(*arguments, use=lambda: run("./out").out, **settings):
    seen = []
    for linker in ("-fuse-ld=lld", LD):
        assert not link(*arguments, linker=linker, **settings).err
        seen.append((use(), dynamic("out")))
    assert seen[1] == seen[0]
    return seen[1][0]


@pytest.fixture
def parts(cc):
    """Each kind of object, in and out of archives, and each with a constructor."""
    for name, kind in zip("abcdef", (FULL, THIN, NATIVE) * 2, strict=True):
        cc(f"{name}.c", f"{HELLO}int {name}(int n) {{ return n + '{name}'; }}", kind)
    cc("idle.c", f"{HELLO}int idle() {{ return 0; }}", FULL)
    tool("llvm-ar", "rcs", "libmixed.a", "f.o", "idle.o", "e.o", "d.o")
    tool("llvm-ar", "rcsT", "libthin.a", "f.o", "idle.o", "e.o", "d.o")
    calls = "int a(int), b(int), c(int), d(int), e(int), f(int);"
    cc("main.c", HELLO + calls + 'int main(int n) { printf("%d", a(b(c(d(e(f(n))))))); }', FULL)
    return ["main.o", "a.o", "b.o", "c.o"]


@pytest.mark.parametrize(
    "arguments",
    [
        "libmixed.a -pie -fuse-ld=lld",
        "libthin.a -no-pie",
        "-L. -lmixed -static",
        "libmixed.a -static-pie",
        "-Wl,--whole-archive libmixed.a -Wl,--no-whole-archive -Wl,--export-dynamic",
        "-Wl,--whole-archive libthin.a -Wl,--no-whole-archive",
        "-Wl,--start-group libmixed.a libthin.a -Wl,--end-group -Wl,--gc-sections,--icf=all",
        "-Wl,--start-lib idle.o e.o f.o d.o -Wl,--end-lib",
        "libmixed.a -Wl,--export-dynamic-symbol=d,-u,idle,--defsym=other=a",
    ],
)
def test_executables(parts, arguments):
    assert same_as_lld(*parts, *arguments.split()).endswith("598")


def test_response_files_and_linker_scripts(parts, tmp_path):
    (tmp_path / "a.o").rename("a b.o")
    (tmp_path / "inner").write_text("b.o\nc.o")
    (tmp_path / "outer").write_bytes(b'\xef\xbb\xbfmain.o "a b.o"\r\n@inner --lto-O1\r\n')
    (tmp_path / "group.ld").write_text("GROUP(libmixed.a)")
    script = (
        "SECTIONS { .ours : { *libmixed.a:*(.text) } } INSERT AFTER .text; marker = ADDR(.ours);"
    )
    (tmp_path / "place.ld").write_text(script)
    assert same_as_lld("-Wl,@outer", "group.ld", "-Wl,-T,place.ld").endswith("598")
    assert symbols("out")["marker"] == "T"
    assert re.search(r"\.ours\s.*\bf$", tool("llvm-objdump", "-t", "out").out, re.M)


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "-Wl,--version-script=versions",
        "-Wl,--exclude-libs,libmixed.a,-soname,out",
        "-Wl,--exclude-libs=ALL,-Bsymbolic",
    ],
)
def test_shared_libraries(cc, parts, tmp_path, arguments):
    (tmp_path / "versions").write_text("V1 { global: a; c; sum; local: b; *; }; V2 { d; } V1;")
    cc("sum.c", "int d(int), e(int), f(int); int sum(int n) { return d(e(f(n))); }", NATIVE)
    cc("user.c", 'int a(int), sum(int); int main() { printf("%d", a(sum(0))); }', NATIVE)

    def use():
        tool("clang", "user.o", "./out", "-Wl,-rpath,.", "-o", "user")
        return run("./user").out

    given = [*parts[1:], "sum.o", "libmixed.a", "-shared", *arguments.split()]
    assert same_as_lld(*given, use=use).endswith("400")


def test_symbol_versions_and_visibility_from_the_source(cc, tmp_path):
    (tmp_path / "versions").write_text("V1 {}; V2 {};")
    hidden = '__attribute__((visibility("hidden")))'
    inputs = [
        cc("old.c", 'int old() { return 1; } int new() { return 2; } int mine() { return 3; }'
           '__asm__(".symver old, f@V1\\n.symver new, f@@V2");', FULL),
        cc("hide.c", f"{hidden} int theirs(), mine();"
           "static int never; int g() { return never ? theirs() + mine() : 0; }"
           "__attribute__((weak)) int either() { return 1; }",
           FULL, "-Xclang", "-disable-llvm-passes"),
        cc("native.c", "int mine(); int theirs() { return mine(); }"
           "__attribute__((weak)) int either() { return 2; }", NATIVE),
    ]  # fmt: skip
    same_as_lld(*inputs, "-shared", "-Wl,--version-script=versions", use=str)
    exported = symbols("out", "-D", "--defined-only")
    assert {"f@V1", "f@@V2", "either"} <= exported.keys()
    assert not {"theirs", "mine"} & exported.keys()


def test_a_relocatable_link(parts):
    def use():
        tool("clang", "out", "-o", "program")
        return run("./program").out, symbols("out", "--extern-only")

    assert same_as_lld(*parts, "libmixed.a", "-r", use=use)[0].endswith("598")


def test_wrap(cc):
    inputs = [
        cc("main.c", 'int f(); int main() { puts("hi"); printf("%d", f()); }', FULL),
        cc("f.c", "int f() { return 1; }", THIN),
        cc("wrap.c", "int __real_f(); int __wrap_f() { return 10 + __real_f(); }"
           'int __wrap_puts(const char *s) { return printf("<%s>", s); }', FULL),
    ]  # fmt: skip
    assert same_as_lld(*inputs, "-Wl,--wrap=f,--wrap=puts", "-rdynamic") == "<hi>11"


@pytest.mark.parametrize("lto", [FULL, THIN])
def test_cfi_and_devirtualization(cc, lto):
    flags = (lto, "-fvisibility=hidden", "-fsanitize=cfi", "-fwhole-program-vtables")
    flags += ("-fno-sanitize-ignorelist",)
    shared = """#include <cstdio>
        struct A { virtual int f(); virtual int only(); }; struct B : A { int f() override; };
        struct Other { virtual int f(); }; A *make(int); void *pick(int);"""
    inputs = [
        cc("kinds.cpp", shared + """int A::f() { return 1; } int A::only() { return 7; }
           int B::f() { return 2; } int Other::f() { return 3; }
           static int good(int) { return 4; } static int bad(long, long) { return 5; }
           A a; B b; Other other;
           A *make(int n) { return n == 2 ? (A *)(void *)&other : n ? &b : &a; }
           void *pick(int n) { return n == 3 ? (void *)bad : (void *)good; }""", *flags),
        cc("main.cpp", shared + """int main(int n) { A *a = make(n); int f = a->f();
           printf("%d %d %d", f, a->only(), ((int (*)(int))pick(n))(0)); }""", *flags),
    ]  # fmt: skip

    def use():
        runs = (run("./out", *"x" * extra, ok=False) for extra in range(3))
        return [done.out or done.returncode < 0 for done in runs]

    assert same_as_lld(*inputs, *flags, use=use, driver="clang++") == ["2 7 4", True, True]


def test_no_bitcode_is_llds_link_and_loads_nothing_heavy(cc, tmp_path, monkeypatch):
    main = cc("main.c", "int main() { return 0; }", NATIVE)
    link(main, linker="-fuse-ld=lld", output="theirs")
    imports = link(main, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert (tmp_path / "out").read_bytes() == (tmp_path / "theirs").read_bytes()
    assert "graphpm.standins.words" in imports
    assert not re.search("_native|dask|networkx", imports)
    assert "compatible with GNU linkers" in run(BIN / "graphpm-ld", "--version").out
    failed = link(main, "-lnothing", ok=False)
    assert failed.err == link(main, "-lnothing", linker="-fuse-ld=lld", ok=False).err
    assert "compile with -flto" in link(main, "-Wl,--load-pass-plugin=x.py").err


def test_what_a_build_reads_afterwards(parts, tmp_path, monkeypatch):
    def dependencies():
        return sorted((tmp_path / "out.d").read_text().split())

    arguments = (*parts, "libmixed.a", "-Wl,--dependency-file=out.d")
    monkeypatch.setenv("GRAPHPM_FLAGS", "--trace traces/")
    assert "a.o" in same_as_lld(*arguments, use=dependencies)
    (trace,) = (tmp_path / "traces").glob("out-*.json")
    events = json.loads(trace.read_text())["traceEvents"]
    (native,) = (e["args"]["without_ir"] for e in events if "without_ir" in e["args"])
    assert [name for name in native if name[0] != "/"] == ["c.o", "libmixed.a(f.o)"]


def test_lto_options_are_honoured(cc, tmp_path):
    inputs = [
        cc("main.c", 'int f(int); int main(int n) { printf("%d", f(n)); }', FULL),
        cc("f.c", 'int f(int n) { return puts("f") * n; }', FULL),
    ]
    (tmp_path / "say.py").write_text(
        "import graphpm as gp\n@gp.module_pass\ndef say(module): print(len(module.functions))"
    )
    link(*inputs, "-Wl,--save-temps,--thinlto-jobs=1,--thinlto-cache-dir=cache")
    assert "f" not in symbols("out")
    assert "f" in symbols("out.0.2.internalize.bc")
    assert symbols("out.lto.o").keys() >= {"main"}
    assert list((tmp_path / "cache").rglob("?" * 64))
    ours = (tmp_path / "out.resolution.txt").read_text()
    link(*inputs, "-Wl,--save-temps", linker="-fuse-ld=lld")
    assert ours == (tmp_path / "out.resolution.txt").read_text()

    for option in ("-Xlinker --lto-O0", "-Wl,-mllvm,-inline-threshold=-99999"):
        link(*inputs, *option.split())
        assert "f" in symbols("out")
    assert link(*inputs, "-Wl,--load-pass-plugin=say.py,--lto-newpm-passes=say").out == "4\n"
    link(*inputs, "-fstack-size-section")
    assert ".stack_sizes" in tool("llvm-readelf", "-S", "out").out
    link(*inputs, "-Wl,--lto-emit-llvm")
    assert "define" in tool("llvm-dis", "out", "-o", "-").out


def test_profiles_give_llds_ir(cc, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHPM_FLAGS", "--schedule=serial")
    (tmp_path / "samples").write_text("main:90000:1\n 1: 9000\n 2: 10\n")
    # The hash of main's control flow, as -fcs-profile-generate records it, and its two counters.
    (tmp_path / "counts").write_text(":csir\nmain\n1936928564262407938\n2\n7000\n300\n")
    tool("llvm-profdata", "merge", "counts", "-o", "counts.profdata")
    text = 'int main(int n) {\n if (n > 1)\n  puts("many");\n}'
    for flags, sign in (
        (["-g", "-fprofile-sample-use=samples"], "function_entry_count"),
        (["-fcs-profile-generate"], "__profc_main"),
        (["-fprofile-use=counts.profdata"], '"branch_weights", i32 300, i32 6700'),
    ):
        main = cc("main.c", text, FULL, *flags)

        def ir(linker, main=main, flags=flags):
            link(main, *flags, "-noprofilelib", "-Wl,--lto-emit-llvm", linker=linker)
            return tool("llvm-dis", "out", "-o", "-").out

        ours, theirs = ir(LD), ir("-fuse-ld=lld")
        assert sign in ours
        assert re.sub(r"; preds.*", "", ours) == re.sub(r"; preds.*", "", theirs)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("-g -gsplit-dwarf", "dwo_dir"),
        ("-fsave-optimization-record=bitstream", "remarks-format takes yaml"),
        ("-Wl,--lto-whole-program-visibility", "--lto-whole-program-visibility"),
        ("-Wl,--thinlto-cache-policy=prune_after=1h", "--thinlto-cache-policy=prune_after"),
        ("-Wl,--save-temps=opt", "--save-temps=opt"),
        ("-Wl,--lto-O7", "--lto-O7"),
        ("-Wl,-mllvm,-code-model=large", "-code-model"),
    ],
)
def test_other_lto_options_are_refused_by_name(cc, tmp_path, flags, named):
    failed = link(cc("main.c", "int main() {}", FULL), *flags.split(), ok=False)
    assert re.match(f"graphpm: error: .*{named}", failed.err)
    assert not (tmp_path / "out").exists()
