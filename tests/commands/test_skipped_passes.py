"""In a build, a pass that was asked for runs, or the command fails and writes nothing."""

import os
from pathlib import Path

import pytest
from support import BIN, graphpm, run, symbols, tool

pytestmark = pytest.mark.sampled(2)

CC = BIN / "graphpm-cc"
POINTS = {"compile": "pipeline-start", "link": "full-link-time-optimization-early"}
COMPILE, LINK = (f"-fpass-plugin={name}.py" for name in POINTS)


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.c").write_text("int main(void) { return 0; }")
    for name, at in (*POINTS.items(), ("nowhere", None)):
        attached = f"(at={at!r})" if at else ""
        Path(f"{name}.py").write_text(
            f"import graphpm as gp\n@gp.module_pass{attached}\ndef at_{name}(m): print('{name}')"
        )


def fails(*command, **settings):
    done = run(*command, "-o", "out", ok=False, **settings)
    assert (done.returncode, Path("out").exists(), "Traceback" in done.err) == (1, False, False)
    return done.err


@pytest.mark.parametrize(
    "spelling",
    ["-Xlinker -E", "-Xlinker -S", "-I -c", "-MD -MT -E", "--for-linker -E"],
)
def test_another_options_value_is_not_taken_for_an_option(spelling):
    done = run(CC, "-O1", "-flto", COMPILE, LINK, *spelling.split(), "a.c")
    assert done.out.split() == ["compile", "link"]


@pytest.mark.parametrize("spelling", ["--compile", "--assemble", "-c -x c"])
def test_each_spelling_of_a_compile_runs_the_pass(spelling):
    assert run(CC, COMPILE, *spelling.split(), "a.c").out == "compile\n"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (f"{LINK} native.o", "no input has any IR"),
        (f"{LINK} -flto native.o", "no input has any IR"),
        (f"{COMPILE} native.o", "graphpm-cc has not run it on any input"),
        (f"{COMPILE} -flto bitcode.o", "graphpm-cc has not run it on any input"),
        ("-Xgraphpm=--pre-link-passes=sroa -flto bitcode.o", "has not run it on any input"),
        (f"{LINK} {COMPILE} -flto bitcode.o", "graphpm-cc has not run it on any input"),
        ("-Xgraphpm=-p=sroa native.o", "the pipeline 'sroa' did not run"),
        (f"{LINK} a.c", "no input has any IR"),
        (f"{LINK} -flto -fuse-ld=gold bitcode.o", "because the linker is"),
        (f"{COMPILE} -fintegrated-cc1 -c a.c", "clang would compile by itself"),
        (f"{COMPILE} -Xclang -disable-llvm-passes -c a.c", "turns all passes off"),
        ("-fpass-plugin=nowhere.py -c a.c", "no pass of it is in the pipeline"),
        ("-fpass-plugin=nowhere.py -flto bitcode.o", "no pass of it is in the pipeline"),
    ],
)
def test_a_pass_that_cannot_run_is_an_error(words, cause):
    tool("clang", "-c", "a.c", "-o", "native.o")
    tool("clang", "-c", "-flto", "a.c", "-o", "bitcode.o")
    assert cause in fails(CC, "-O1", *words.split())


@pytest.mark.parametrize("lto", ["-fno-lto", "-flto", "-flto=thin"])
def test_a_link_finds_the_receipt_of_a_compile_even_in_an_archive(lto):
    assert run(CC, "-O1", lto, COMPILE, "-c", "a.c").out == "compile\n"
    tool("llvm-ar", "rc", "lib(1).a", "a.o")
    for inputs in ("a.o", "lib(1).a"):
        assert not run(CC, lto, COMPILE, inputs).err
    assert "graphpm" not in tool("llvm-readelf", "-S", "a.out").out
    assert not any("graphpm" in name for name in symbols("a.out"))


def test_graphpm_ld_and_link_check_a_link_of_native_objects():
    tool("clang", "-c", "a.c")
    flags = os.environ | {"GRAPHPM_FLAGS": "-load-pass-plugin=link.py"}
    assert "no input has any IR" in fails(BIN / "graphpm-ld", "a.o", env=flags)
    assert "no input has any IR" in fails(
        BIN / "graphpm", "link", "a.o", "-load-pass-plugin=link.py"
    )


def test_opt_refuses_to_skip_only_a_required_pass():
    Path("a.ll").write_text("define void @f() { ret void }")
    words = ("opt", "a.ll", "-O0", "-load-pass-plugin=p.py")
    plugin = "import graphpm as gp\n@gp.function_pass(at='peephole', required={})\ndef p(f): pass"
    Path("p.py").write_text(plugin.format(False))
    assert "warning: 'p' did not run" in graphpm(*words, "-disable-output").err
    Path("p.py").write_text(plugin.format(True))
    assert "error: 'p' did not run" in fails(BIN / "graphpm", *words)


@pytest.mark.parametrize("plugin", [COMPILE, LINK])
def test_a_partial_link_passes_its_receipts_on(plugin):
    assert run(CC, "-O1", "-flto", plugin, "-r", "a.c", "-o", "part.o").out
    assert not run(CC, "-O1", "-flto", plugin, "part.o").err
    assert "graphpm" not in tool("llvm-readelf", "-S", "a.out").out
    run("./a.out")


def test_a_pass_for_one_target_is_wanted_just_on_that_target():
    plugin = (
        f"import graphpm as gp\n@gp.module_pass(at={POINTS['link']!r}, triple={{!r}})\ndef p(m): 0"
    )
    Path("p.py").write_text(plugin.format("amdgcn"))
    run(CC, "-fpass-plugin=p.py", "a.c")
    Path("p.py").write_text(plugin.format(os.uname().machine))
    assert "no input has any IR" in fails(CC, "-fpass-plugin=p.py", "a.c")


def test_an_optional_peephole_pass_does_not_fail_a_probe_at_o0():
    flag = "-Xgraphpm=-passes-ep-peephole=dce"
    assert "warning: 'dce' did not run" in run(CC, "-O0", flag, "a.c").err


def test_a_pass_for_the_link_alone_does_not_hinder_a_compile_with_a_profile():
    Path("late.py").write_text(
        "import graphpm as gp\n@gp.function_pass(at='peephole', during='link')\n"
        "def late(fn): print(fn.name)"
    )
    words = "-O2", "-flto", "-fprofile-generate", "-fpass-plugin=late.py", "a.c"
    assert "main" in run(CC, *words).out.split()
    assert "because the linker is" in fails(CC, *words, "-fuse-ld=gold")
