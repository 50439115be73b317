"""graphpm-ld gives the program that ld.lld gives, for every kind of link."""

import json
import os
import re

import pytest
from links import FULL, LD, LLD, NATIVE, THIN, link, same_as_lld, says_what_lld_says
from support import BIN, run, symbols, tool

from graphpm.llvm.toolchain import find

pytestmark = pytest.mark.sampled(3)

HELLO = "__attribute__((constructor)) static void hello() { puts(__FILE_NAME__); }\n"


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


def test_no_bitcode_is_llds_link_and_starts_no_python(cc, tmp_path):
    main = cc("main.c", "int main() { return 0; }", NATIVE)
    link(main, linker=LLD, output="theirs")
    loud = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    assert not link(main, env=loud).err
    assert (tmp_path / "out").read_bytes() == (tmp_path / "theirs").read_bytes()
    assert "import time" in link(cc("ir.c", "int main() {}", FULL), env=loud).err
    assert "compatible with GNU linkers" in run(BIN / "graphpm-ld", "--version").out
    assert says_what_lld_says(main, "-lnothing").returncode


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


@pytest.mark.parametrize("kinds", [(FULL, NATIVE), (NATIVE, FULL), (THIN, FULL)])
def test_every_caller_gets_the_first_of_two_definitions(cc, kinds):
    inputs = [
        cc("one.c", "int f() { return 1; }", kinds[0]),
        cc("two.c", "int f() { return 2; }", kinds[1]),
        cc("native.c", "int f(); int g() { return f(); }", NATIVE),
        cc("main.c", 'int f(), g(); int main() { printf("%d %d", f(), g()); }', FULL),
    ]
    assert same_as_lld(*inputs, "-Wl,--allow-multiple-definition") == "1 1"
    assert "duplicate symbol: f" in says_what_lld_says(*inputs).err


def test_a_wrapper_in_a_native_archive(cc):
    main = cc("main.c", 'int f(); int main() { printf("%d", f()); }', FULL)
    wrapper = cc("wrap.c", "int __real_f(); int __wrap_f() { return 10 + __real_f(); }", NATIVE)
    tool("llvm-ar", "rcs", "lib.a", wrapper, cc("f.c", "int f() { return 1; }", FULL))
    assert same_as_lld(main, "lib.a", "-Wl,--wrap=f") == "11"


@pytest.mark.parametrize("kinds", [(FULL, NATIVE), (NATIVE, FULL), (FULL, FULL)])
def test_a_common_symbol_has_the_greatest_size_and_alignment(cc, kinds):
    inputs = [
        cc("big.c", "char pad[3], block[500];", "-fcommon", kinds[0]),
        cc("aligned.c", "char block[1] __attribute__((aligned(4096)));", "-fcommon", kinds[1]),
        cc("main.c", 'extern char block[]; int main() { printf("%ld", (long)block % 4096); }'),
    ]

    def use():
        return run("./out").out, re.findall(r"block B \w+ (\w+)", tool("llvm-nm", "-P", "out").out)

    assert same_as_lld(*inputs, use=use)[1] == ["1f4"]


@pytest.mark.parametrize("fatal", [[], ["-Wl,--fatal-warnings"]])
def test_warnings_are_llds(cc, fatal):
    tool("llvm-ar", "rcs", "lib.a", cc("f.c", "int f() { return 0; }", FULL))
    main = cc("main.c", "int f(); int main() { return f(); }", FULL)
    done = says_what_lld_says("lib.a", main, "-Wl,--warn-backrefs", *fatal)
    assert ("backward reference" in done.err, done.returncode) == (True, len(fatal))
    text = "int main() { char big[999]; return puts(big); }"
    cc("frame.c", text)
    tool("clang", "-O2", FULL, "-Wframe-larger-than=99", "-c", "frame.c")
    done = says_what_lld_says("frame.o", *fatal)
    assert ("stack frame size" in done.err, done.returncode) == (True, len(fatal))


def test_reports_speak_of_the_users_files(parts, tmp_path):
    inputs = (*parts, "libmixed.a")
    said = says_what_lld_says(*inputs, "-Wl,--trace,--why-extract=-,-y,d").out
    assert "main.o\tlibmixed.a(d.o)\td" in said

    def files_in_map():
        return set(re.findall(r"(\S+):\(", (tmp_path / "map").read_text()))

    link(*inputs, "-Wl,-Map=map")
    assert {name for name in files_in_map() if name[0] not in "/<"} == {
        *("c.o", "libmixed.a(f.o)", "out.lto.o")
    }


def test_a_reproducer_links_again_with_lld(parts, tmp_path):
    link(*parts, "libmixed.a", "-Wl,--reproduce=case.tar")
    run("tar", "xf", "case.tar")
    tool("ld.lld", "@response.txt", cwd=tmp_path / "case")
    assert run("case/out").out == run("./out").out


def test_lld_reads_its_own_command_line(cc, tmp_path):
    (tmp_path / "blob").write_text("hello")
    text = 'extern char _binary_blob_start[]; int main() { printf("%.5s", _binary_blob_start); }'
    main = cc("main.c", text, FULL)
    assert same_as_lld(main, "-Wl,-b,binary,blob,-b,elf") == "hello"
    for linker, name in ((BIN / "graphpm-ld", "ours"), (find("ld.lld"), "theirs")):
        words = ("-flavor", "gnu", "-pic-executable", "-e", "main", "-T", "/dev/stdin", main)
        words += ("-soname", "", "-o", name, "--format=binary", "blob")
        script = b"printf = main; SECTIONS { marker = 7; }"
        run(linker, *words, stdin=script)
    assert symbols("ours") == symbols("theirs")


def test_members_of_one_name(cc, tmp_path):
    for n in (1, 2):
        tool("llvm-ar", "qc", "lib.a", cc("twin.c", f"int f{n}() {{ return {n}; }}", THIN))
    main = cc("main.c", 'int f1(), f2(); int main() { printf("%d%d", f1(), f2()); }', FULL)
    assert same_as_lld(main, "lib.a") == "12"


def test_thin_modules_keep_their_assembly_apart(cc):
    text = """__attribute__((used)) static int own() {{ return {0}; }}
        __asm__(".text\\n.globl get{0}\\nget{0}: jmp step\\nstep: jmp own");"""
    inputs = [cc(f"part{n}.c", text.format(n), THIN) for n in (1, 2)]
    main = 'int get1(), get2(); int main() { printf("%d%d", get1(), get2()); }'
    assert same_as_lld(cc("main.c", main, THIN), *inputs) == "12"


def test_an_output_that_is_a_symbolic_link(cc, tmp_path):
    def use():
        found = (tmp_path / "out").is_symlink(), (tmp_path / "target").read_text()
        (tmp_path / "out").rename("made")
        (tmp_path / "out").symlink_to("target")
        return found

    (tmp_path / "target").write_text("kept")
    (tmp_path / "out").symlink_to("target")
    main = cc("main.c", "int main() {}", FULL)
    assert [link(main, linker=one) and use() for one in (LLD, LD)] == [(False, "kept")] * 2
