"""make, CMake, Meson, gcc and ccache build programs with graphpm, and need know nothing of it."""

import os
import shutil
from pathlib import Path

import pytest
from links import FULL, SAY
from support import BIN, ROOT, run, tool

from graphpm.llvm.toolchain import find

pytestmark = pytest.mark.sampled(2)

CC, CXX = BIN / "graphpm-cc", BIN / "graphpm-c++"
SHAPES = ROOT / "examples/builds/cmake"


@pytest.fixture
def say(cc, tmp_path):
    (tmp_path / "say.py").write_text(SAY)
    return os.environ | {"GRAPHPM_FLAGS": f"-load-pass-plugin={tmp_path}/say.py"}


def test_make_with_a_plugin_among_its_flags(say, tmp_path):
    shutil.copytree(ROOT / "examples/wordfreq", "source")
    flags = f"CFLAGS=-O2 -flto -fpass-plugin={tmp_path}/say.py"
    done = run("make", "-s", "-j2", "-C", "source", f"CC={CC}", f"AR={find('llvm-ar')}", flags)
    assert "main next_word table_add" in done.out
    assert run("source/wordfreq", stdin=b"b a b").out.split() == ["2", "b", "1", "a"]


@pytest.mark.parametrize("cmake", ["/usr/bin/cmake", BIN / "cmake"], ids=["system", "newest"])
def test_cmake_with_its_own_switch_for_lto(say, tmp_path, cmake):
    shutil.copytree(SHAPES, "source")
    with Path("source/CMakeLists.txt").open("a") as file:
        file.write("include(CheckIPOSupported)\ncheck_ipo_supported(LANGUAGES C)\n")
    settings = ("-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON")
    plain = os.environ | {"CC": str(CC), "CXX": str(CXX), "GRAPHPM_FLAGS": ""}
    run(cmake, "-S", "source", "-B", "build", *settings, env=plain)
    assert "main square_area\n" in run(cmake, "--build", "build", env=say).out
    assert run("build/shapes").out == "area 49\nsides 4\n"


@pytest.mark.parametrize("mode", ["default", "thin"])
def test_meson(say, tmp_path, mode):
    shutil.copytree(ROOT / "examples/wordfreq", "source")
    Path("source/meson.build").write_text(
        "project('wordfreq', 'c')\n"
        "executable('wordfreq', 'main.c', link_with: static_library('w', 'table.c', 'words.c'))\n"
    )
    path = f"{Path(find('llvm-ar')).parent}:{os.environ['PATH']}"
    plain = os.environ | {"CC": str(CC), "GRAPHPM_FLAGS": "", "PATH": path}
    settings = ("--buildtype=release", "-Db_lto=true", f"-Db_lto_mode={mode}", "-Db_lto_threads=2")
    run("meson", "setup", "build", "source", *settings, env=plain)
    assert "main next_word table_add" in run("ninja", "-C", "build", env=say | {"PATH": path}).out
    assert run("build/wordfreq", stdin=b"b a b").out.split() == ["2", "b", "1", "a"]


@pytest.mark.parametrize(("name", "flags"), [("ld", []), ("ld.lld", ["-fuse-ld=lld"])])
def test_gcc_as_the_driver(cc, say, tmp_path, name, flags):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / name).symlink_to(BIN / "graphpm-ld")
    (tmp_path / "main.c").write_text("int f(void); int main(void) { return f(); }")
    ir = cc("f.c", 'int f() { return puts("f") < 0; }', FULL)
    done = run("gcc", "-Bbin", *flags, "main.c", ir, env=say)
    assert (done.out, done.err, run("./a.out").out) == ("f\n", "", "f\n")


def test_a_profile_guided_build_is_quiet(say, tmp_path):
    sources = sorted((ROOT / "examples/wordfreq").glob("*.c"))
    assert not run(CC, "-O2", "-flto", "-fprofile-generate=raw", *sources).err
    counted = run("./a.out", stdin=b"b a b").out
    tool("llvm-profdata", "merge", "raw", "-o", "counts.profdata")
    done = run(CC, "-O2", "-flto", "-fprofile-use=counts.profdata", *sources, env=say)
    assert (done.err, "main" in done.out) == ("", True)
    assert run("./a.out", stdin=b"b a b").out == counted
