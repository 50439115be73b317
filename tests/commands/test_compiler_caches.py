"""ccache and sccache never serve an object that was made with other passes."""

import os
import shutil
from pathlib import Path

import pytest
from support import BIN, run, tool

pytestmark = pytest.mark.sampled(3)

CC = BIN / "graphpm-cc"
CHECK = {"CCACHE_COMPILERCHECK": "%compiler% --graphpm-id"}
RETURN = """import graphpm as gp
from helper import N
@gp.module_pass(at="pipeline-start")
def change(module):
    for one in (one for function in module.functions for one in function.instructions):
        if one.opcode == "ret":
            one.operands[0] = module.constant("i32", N)
"""


@pytest.mark.parametrize(
    ("settings", "hit"),
    [
        ({}, "preprocessed_cache_hit"),
        (CHECK, "direct_cache_hit"),
    ],
)
@pytest.mark.parametrize("given", ["in GRAPHPM_FLAGS", "as -Xgraphpm", "as -fpass-plugin"])
def test_ccache_is_never_stale(cc, tmp_path, monkeypatch, settings, hit, given):
    def answer(*flags):
        words = {
            "in GRAPHPM_FLAGS": [],
            "as -Xgraphpm": [f"-Xgraphpm={flag}" for flag in flags],
            "as -fpass-plugin": [flag.replace("-load-", "-f") for flag in flags],
        }[given]
        monkeypatch.setenv("GRAPHPM_FLAGS", "" if words else " ".join(flags))
        run("ccache", CC, "-O1", "-c", "main.c", *words, env=os.environ | settings)
        tool("clang", "main.o")
        return run("./a.out", ok=False).returncode

    def write(name, text):
        """ccache does not trust a file that is less than a second old."""
        (tmp_path / name).write_text(text)
        os.utime(name, (len(text), len(text)))

    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    monkeypatch.setenv("CCACHE_SLOPPINESS", "include_file_ctime")
    write("main.c", "int main() { return 1; }")
    write("change.py", RETURN)
    write("helper.py", "N = 2")
    load = "-load-pass-plugin=change.py"
    assert [answer(), answer(load), answer(load)] == [1, 2, 2]
    assert f"{hit}\t1\n" in run("ccache", "--print-stats").out
    write("helper.py", "N = 30")
    assert answer(load) == 30
    write("change.py", RETURN.replace(", N)", ", N + 1)"))
    assert [answer(load), answer()] == [31, 1]


@pytest.fixture
def answers(tmp_path, monkeypatch):
    """Gives what the program returns after each of two compiles, between which a file changes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    monkeypatch.setenv("GRAPHPM_FLAGS", f"-load-pass-plugin={tmp_path}/change.py")

    def write(name, text):
        Path(name).write_text(text)
        os.utime(name, (len(text), len(text)))

    def compile_twice(cache, source, changing, settings):
        write(source, "int main() { return 1; }")
        write("change.py", RETURN)
        write("helper.py", f"N = int(open({str(tmp_path / 'number')!r}).read())")
        for number in ("2", "30"):
            write(changing, f"N = {number}" if changing.endswith(".py") else number)
            run(cache, CC, "-O1", "-MD", "-c", source, "-o", "main.o", env=os.environ | settings)
            tool("clang", "main.o")
            yield run("./a.out", ok=False).returncode

    return lambda *arguments: list(compile_twice(*arguments))


@pytest.mark.parametrize(
    ("source", "changing", "settings"),
    [
        ("main.i", "helper.py", {}),
        ("main.c", "number", {}),
        ("main.c", "helper.py", {"CCACHE_NODIRECT": "1", "CCACHE_NOCPP2": "1"}),
        ("main.c", "helper.py", {"CCACHE_DEPEND": "1", **CHECK}),
    ],
)
def test_ccache_in_its_other_modes(answers, source, changing, settings):
    assert answers("ccache", source, changing, settings) == [2, 30]


@pytest.mark.parametrize("setting", [{"CCACHE_DEPEND": "1"}, {"CCACHE_SLOPPINESS": "time_macros"}])
def test_a_mode_that_skips_the_preprocessor_is_refused(answers, setting):
    with pytest.raises(AssertionError, match="set CCACHE_COMPILERCHECK="):
        answers("ccache", "main.c", "helper.py", setting)


@pytest.mark.skipif(not shutil.which("sccache"), reason="Debian's sccache is too old")
@pytest.mark.parametrize("changing", ["helper.py", "number"])
def test_sccache(answers, tmp_path, changing):
    settings = {"SCCACHE_DIR": str(tmp_path / "s"), "SCCACHE_SERVER_UDS": str(tmp_path / "socket")}
    try:
        assert answers("sccache", "main.c", changing, settings) == [2, 30]
    finally:
        run("sccache", "--stop-server", env=os.environ | settings)


def test_ccache_sees_a_cached_passes_variable_and_a_rebuilt_cxx_plugin(answers, monkeypatch):
    Path("main.c").write_text("int main() { return 1; }")
    Path("change.py").write_text(RETURN.replace('start")', 'start", cache=True)'))
    Path("helper.py").write_text("import os\nN = int(os.environ['N'])")
    plugin = """struct info { unsigned api; const char *name, *version; void *hooks[2]; };
        struct info llvmGetPassPluginInfo(void) { return (struct info){2, "p", VERSION}; }"""
    for number, version in ("21", "31", "32", "32"):
        words = ("-shared", "-fPIC", f'-DVERSION="{version}"', "-xc", "-", "-o", "p.so")
        tool("clang", *words, stdin=plugin.encode())
        monkeypatch.setenv("N", number)
        run("ccache", CC, "-O1", "-fpass-plugin=./p.so", "-c", "main.c")
        tool("clang", "main.o")
        assert run("./a.out", ok=False).returncode == int(number)
    assert "\ncache_miss\t3\n" in run("ccache", "--print-stats").out
