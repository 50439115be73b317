"""graphpm-cc does what clang does, with the user's passes."""

import os
import re
import shutil

import pytest
from support import BIN, PROGRAMS, run, symbols, tool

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


def test_a_link_with_lto_says_when_its_passes_had_no_bitcode():
    tool("clang", "-c", "loops.c")
    assert "no input has any IR" in run(CC, "-flto", "-fpass-plugin=link.py", "loops.o").err
    assert not run(CC, "-fpass-plugin=compile.py", "loops.o").err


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
        "-O2 -ffast-math -march=haswell",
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
    assert "never fires" in run(CC, "-O2", "-c", "b.c", "-fpass-plugin=link.py").err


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
        assert noted == ("profile" not in flag)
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
    assert "graphpm.standins.words" in ours.err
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
