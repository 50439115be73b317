"""graphpm-cc does what clang does, with the user's passes."""

import os
import re
import shutil

import pytest
from support import BIN, PROGRAMS, run, symbols, tool

from graphpm.commands.standins import surviving
from graphpm.commands.standins.jobs import Jobs
from graphpm.llvm.toolchain import find

pytestmark = pytest.mark.sampled(2)

CC, CXX = BIN / "graphpm-cc", BIN / "graphpm-c++"
PLUGIN = """import graphpm as gp
@gp.module_pass(at="{}")
def say_{}(module): print("{}", *sorted(f.name for f in module.functions if not f.is_declaration))
"""


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(PROGRAMS / "loops.c", tmp_path)
    for name, point in (
        ("compile", "pipeline-start"),
        ("link", "full-link-time-optimization-early"),
    ):
        (tmp_path / f"{name}.py").write_text(PLUGIN.format(point, name, name))


def flagged(flags):
    return {"env": os.environ | {"GRAPHPM_FLAGS": flags}}


def test_clangs_default_configuration_files_are_read(tmp_path):
    triple = tool("clang", "-dumpmachine").out.strip()
    (tmp_path / f"{triple}-clang.cfg").write_text("-DFROM_FILE=40")
    (tmp_path / "own.cfg").write_text("-Xclang -include -Xclang once.h")
    (tmp_path / "once.h").write_text("static int two = 2;")
    (tmp_path / "a.c").write_text("int main(void) { return FROM_FILE + two; }")
    run(CC, f"--config-system-dir={tmp_path}", "--config=./own.cfg", "-O2", "-flto", "a.c")
    assert run("./a.out", ok=False).returncode == 42


@pytest.mark.parametrize(
    "flags",
    [
        "-O0 -g",
        "-O1 -funroll-loops",
        "-O2 -g -MD -ffunction-sections -fdata-sections",
        "-O3 -fno-vectorize -fno-unroll-loops -fno-pic",
        "-Os -S -fno-verbose-asm -fno-slp-vectorize",
        "-O2 -flto -g",
        "-O2 -flto=thin -mllvm -inline-threshold=0",
        "-O2 -ffast-math -ffp-contract=on -march=haswell",
    ],
)
def test_the_output_is_clangs(tmp_path, flags):
    def output(*compiler, **settings):
        assert not run(
            *compiler, *flags.split(), "-w", "-c", "loops.c", "-o", "out", **settings
        ).err
        made = {path.name: path.read_bytes() for path in tmp_path.glob("out*")}
        if "-flto" in flags:  # Bitcode also has the order of uses, and names for values.
            text = tool("opt", "-passes=strip-nondebug", "-S", "out").out
            made["out"] = re.sub(r"; preds.*", "", text)
        return made

    theirs = output(tool("clang", "-print-prog-name=clang").out.strip())
    assert output(CC) == theirs
    assert output(CC, **flagged("--trace=trace.json")) == theirs
    assert (tmp_path / "trace.json").exists()


def test_a_plugin_reaches_the_compile_and_the_link(tmp_path):
    (tmp_path / "a.cpp").write_text(
        '#include <cstdio>\nextern "C" int f(); int main() { try { throw f(); } '
        'catch (int n) { printf("%d", n); } }'
    )
    (tmp_path / "b.c").write_text("int f() { return 5; }")
    (tmp_path / "flags").write_text("-fpass-plugin=compile.py -fpass-plugin=link.py")
    done = run(CXX, "-O2", "-flto", "-Werror", "@flags", "a.cpp", "-xc", "b.c", "-o", "out")
    assert (done.out.splitlines(), done.err) == (["compile main", "compile f", "link f main"], "")
    assert run("./out").out == "5"


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("int f() { int unused; return missing; }", "-Wall"),
        ("int f() { int unused; return 0; }", "-Wall"),
        ('void f() { __asm__("no such instruction"); }', ""),
        ("void g(char *); void f() { char big[999]; g(big); }", "-Wframe-larger-than=99"),
        ("void g(); void f(int n) {\n#pragma clang loop vectorize(enable)\nwhile (n--) g(); }",
         "-Werror"),
    ],
)  # fmt: skip
def test_diagnostics_and_exit_codes_are_clangs(tmp_path, text, flags):
    def outcome(run_, *compiler, **settings):
        arguments = ("-O2", *flags.split(), "-c", "-xc", "-", "-o", "out")
        (tmp_path / "out").unlink(missing_ok=True)
        done = run_(*compiler, *arguments, stdin=text.encode(), ok=False, **settings)
        return done.returncode, done.err, (tmp_path / "out").exists()

    theirs = outcome(tool, "clang")
    assert "<stdin>:" in theirs[1]
    assert outcome(run, CC) == theirs
    assert outcome(run, CC, **flagged("--grain=1")) == theirs


@pytest.mark.parametrize(
    ("flag", "sign"),
    [
        ("-fsanitize=address", "__asan_init"),
        ("-fprofile-generate", "__profc_main"),
        ("--coverage", "llvm_gcov_init"),
        ("-Rpass=inline", "main"),
    ],
)
def test_what_only_clangs_pipeline_has_is_left_to_it(flag, sign):
    arguments = (CC, "-O2", "-w", flag, "-c", "loops.c")
    for settings in ({}, flagged("--grain=1")):
        noted = "loops.c is left to clang's own pipeline" in run(*arguments, **settings).err
        assert noted == (bool(settings) and "profile" not in flag)
        assert sign in symbols("loops.o")
    refused = run(*arguments, "-fpass-plugin=compile.py", ok=False)
    assert refused.returncode == 1
    assert "compile.py cannot run at compile time" in refused.err


def test_passes_come_before_clangs_builtin_library(tmp_path):
    (tmp_path / "lib.c").write_text("int f() { return 5; } int unused() { return 0; }")
    (tmp_path / "a.c").write_text("int f(); int main() { return f(); }")
    (tmp_path / "early.py").write_text(PLUGIN.format("pre-builtin-link", "early", "early"))
    tool("clang", "-O1", "-c", "-emit-llvm", "lib.c")
    library = ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", "lib.bc")
    plugins = ("-fpass-plugin=early.py", "-fpass-plugin=compile.py")
    assert run(CC, "-O1", "a.c", *library, *plugins).out == "early main\ncompile f main\n"
    assert run("./a.out", ok=False).returncode == 5


@pytest.mark.parametrize(
    "arguments", ["-E loops.c", "--version", "-dumpmachine", "-c a.S", "-print-search-dirs", "no.c"]
)
def test_other_work_goes_straight_to_clang(tmp_path, arguments):
    (tmp_path / "a.S").write_text("#define N 1\n.long N\n")
    loud = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "GRAPHPM_FLAGS": "--grain=1"}
    ours = run(CC, *arguments.split(), env=loud, ok=False)
    theirs = tool("clang", *arguments.split(), ok=False)
    assert (ours.returncode, ours.out) == (theirs.returncode, theirs.out)
    assert "graphpm.commands.standins.words" in ours.err
    assert not re.search("_native|dask|networkx", ours.err)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-j x", "GRAPHPM_FLAGS: argument -j"),
        ("'", "GRAPHPM_FLAGS: No closing"),
        ("-load-pass-plugin=no.py", "no.py"),
    ],
)
def test_bad_flags(tmp_path, flags, message):
    failed = run(CC, "-O2", "-c", "loops.c", ok=False, **flagged(flags))
    assert re.fullmatch(f"graphpm: error: .*{message}.*\n", failed.err)
    assert not (tmp_path / "loops.o").exists()


def test_a_compile_with_nothing_to_do_starts_no_python():
    loud = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "GRAPHPM_FLAGS": "-j4 --cache-dir=/none"}
    assert not run(CC, "-O2", "-w", "-flto", "-c", "loops.c", env=loud).err


def test_a_large_source_is_split_unasked(tmp_path):
    (tmp_path / "unity.c").write_text('#include "loops.c"')
    loud = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    assert (
        "graphpm.commands.standins.compiling" in run(CC, "-O2", "-w", "-c", "unity.c", env=loud).err
    )


@pytest.mark.parametrize(
    "flags",
    [
        "--target=thumbv6m-none-eabi -mthread-model single",
        "--target=x86_64-linux-gnu -mfma -ffp-contract=fast",
        "--target=x86_64-linux-gnu -fexceptions -fsjlj-exceptions",
        "-Xclang -fdump-record-layouts-complete",
    ],
)
def test_language_options_and_the_front_ends_output_are_clangs(tmp_path, flags):
    (tmp_path / "a.c").write_text("""struct s { int n; } v; void g(), done(int *);
        int next(void) { return __atomic_add_fetch(&v.n, 1, __ATOMIC_SEQ_CST); }
        void guarded(void) { int x __attribute__((cleanup(done))); g(); }
        double f(double a, double b, double c) {
        #pragma STDC FP_CONTRACT OFF
          double product = a * b; return product + c; }""")
    words = ("-O2", "-w", *flags.split(), "-S", "a.c")
    ours = run(CC, *words, **flagged("--grain=1")).out[:99], (tmp_path / "a.s").read_text()
    assert ours == (tool("clang", *words).out[:99], (tmp_path / "a.s").read_text())


def test_a_pass_runs_under_fast_math_and_operations_are_still_fused(tmp_path):
    (tmp_path / "a.c").write_text(
        "double f(double a, double b) { double p = a * b; return p + a; }"
    )
    words = ("-O2", "--target=x86_64-linux-gnu", "-mfma", "-ffp-contract=fast", "-S", "-o-", "a.c")
    said = run(CC, *words, "-fpass-plugin=compile.py").out
    assert "compile f" in said
    assert "vfmadd" in said


@pytest.mark.parametrize(
    "data",
    [
        rb"""'-DTEXT="a\\x41"'""",
        rb"""-DTEXT=\"open\" -Io'brien""",
        '-DTEXT=\\"wide\\"'.encode("utf-16"),
        b"-DTEXT=1 " + (b"-DPADDING=" + b"x" * 9999 + b" ") * 250,
    ],
    ids=["escapes", "open quote", "UTF-16", "longer than a command"],
)
def test_a_response_file_is_read_as_clang_reads_it(tmp_path, data):
    (tmp_path / "a.c").write_text("int size = sizeof TEXT;")
    (tmp_path / "flags").write_bytes(data)
    words = ("@flags", "-S", "a.c", "-o-")
    assert run(CC, "-Xgraphpm=--grain=1", *words).out == tool("clang", *words).out


def test_a_cxx_plugin_is_called_before_code_generation(tmp_path):
    (tmp_path / "p.c").write_text("""int puts(const char *), fflush(void *);
        struct info { unsigned api; const char *name, *version; void *passes, *before_codegen; };
        static _Bool called() { puts("called"); return fflush(0); }
        struct info llvmGetPassPluginInfo(void) { return (struct info){2, "p", "", 0, called}; }""")
    tool("clang", "-shared", "-fPIC", "p.c", "-o", "p.so")
    compile_ = (CC, "-O1", "-w", "-c", "loops.c")
    assert run(*compile_, "-fpass-plugin=./p.so", **flagged("--grain=1")).out == "called\n"
    assert run(*compile_, **flagged("-load-pass-plugin=./p.so")).out == "called\n"
    run(*compile_, "-flto")
    opt = (BIN / "graphpm", "opt", "loops.o", "-load-pass-plugin=./p.so", "--grain=1")
    assert run(*opt, "--emit=obj", "-o", "out").out == "called\n"


@pytest.mark.parametrize(
    "flags",
    [
        *(f"--target={arch}-linux-gnu" for arch in ("aarch64", "riscv64", "i686", "powerpc64le")),
        *("--target=thumbv7em-none-eabi", "--target=wasm32-wasi -fwasm-exceptions -xc++"),
        "-g -fstack-protector-strong -fstack-clash-protection -fcf-protection",
        "-ffp-model=strict -Wframe-larger-than=2048 -ftrivial-auto-var-init=zero -fopenmp",
    ],
)
def test_common_flags_let_a_pass_run_at_compile_time(flags):
    (command,) = Jobs(find("clang"), ["-O2", *flags.split(), "-c", "loops.c"]).compiles
    assert surviving.doubtful(command[1:-1]) == []
