"""What the wheel holds, where it may be installed, and which other LLVMs it can live with."""

import os
import sys
from ctypes.util import find_library
from zipfile import ZipFile

import pytest
from support import ROOT, compile_text, run, tool

from graphpm.llvm.toolchain import MAJOR

OURS = """
import graphpm as gp
@gp.function_pass(requires=[gp.analyses.loops])
def look(fn, loops): gp.emit(len(loops))
text = "define i32 @f(i32 %n) { %a = add i32 %n, %n %m = mul i32 %a, 7 ret i32 %m }"
result = gp.Pipeline("default<O2>", look).run(gp.Module(text))
print("ours", result.module.jit()["f"](3), "14" in str(result.module))
"""
LLVMLITE = """
import ctypes, llvmlite.binding as llvm
llvm.initialize_native_target(); llvm.initialize_native_asmprinter()
machine = llvm.Target.from_default_triple().create_target_machine()
module = llvm.parse_assembly("define i32 @g() { %a = add i32 40, 2 ret i32 %a }")
builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2))
builder.getModulePassManager().run(module, builder)
engine = llvm.create_mcjit_compiler(module, machine)
print("theirs", ctypes.CFUNCTYPE(ctypes.c_int)(engine.get_function_address("g"))())
"""
# As Mesa loads the system's LLVM, but for all to see.
SYSTEMS = """
import ctypes
llvm = ctypes.CDLL("LIBRARY", ctypes.RTLD_GLOBAL)
llvm.LLVMIntType.restype = ctypes.c_void_p
print("theirs", llvm.LLVMGetIntTypeWidth(ctypes.c_void_p(llvm.LLVMIntType(42))))
"""
OTHERS = {
    "llvmlite": LLVMLITE,
    **{f"LLVM {n}": SYSTEMS.replace("LIBRARY", f"libLLVM-{n}.so") for n in (14, 19, 22)},
}


@pytest.fixture(scope="module")
def commands(install, wheel):
    return install(wheel, "llvmlite", name="a folder with spaces")


def test_its_tag_and_its_licences(wheel):
    assert "-manylinux_2_34_" in wheel.name
    with ZipFile(wheel) as archive:
        texts = {
            name.rpartition("/")[2]: archive.read(name).decode()
            for name in archive.namelist()
            if ".dist-info/licenses/" in name and name[-1] != "/"
        }
    assert texts.keys() == {"LICENSE", "LLVM-and-lld", "Apache-2.0", "jemalloc", "zstd", "nanobind"}
    assert "LLVM Exceptions" in texts["LLVM-and-lld"]


@pytest.mark.parametrize("other", OTHERS)
@pytest.mark.parametrize("ours_first", [True, False])
def test_beside_another_llvm(commands, other, ours_first, tmp_path):
    steps = [(OURS, "ours 42 True"), (OTHERS[other], "theirs 42")][:: 1 if ours_first else -1] * 2
    done = run(commands / "python", "-c", "".join(code for code, _ in steps), cwd=tmp_path)
    assert (done.out.splitlines(), done.err) == ([said for _, said in steps], "")


@pytest.mark.skipif(not find_library(f"LLVM-{MAJOR}"), reason="the system has no such LLVM")
def test_a_plugin_that_is_linked_to_the_systems_llvm_is_refused(commands, loops, tmp_path):
    flags = tool("llvm-config", "--cxxflags", "--ldflags", "--libs").out.split()
    tool("clang++", ROOT / "tests/plugins/greet.cpp", *flags, "-shared", "-fPIC", "-o", "greet.so",
         cwd=tmp_path)  # fmt: skip
    words = ("opt", loops, "-load-pass-plugin=greet.so", "-passes=greet")
    done = run(commands / "graphpm", *words, cwd=tmp_path, ok=False)
    assert done.returncode == 1
    assert "greet.so: it brings an LLVM of its own" in done.err


def test_the_doctor_finds_no_fault(commands):
    path = os.pathsep.join([str(commands), os.environ["PATH"]])
    said = run("graphpm", "doctor", env=os.environ | {"PATH": path}).out
    assert "from the wheel" in said
    assert "has a space" in said


@pytest.mark.parametrize("option", ["--target", "--prefix"])
def test_graphpm_ld_finds_its_library_outside_a_virtual_environment(wheel, tmp_path, option):
    pip = (sys.executable, "-m", "pip")
    run(*pip, "install", "--no-deps", "--ignore-installed", option, tmp_path / "there", wheel)
    (tmp_path / "ld").symlink_to(tmp_path / "there/bin/graphpm-ld")  # As pipx does.
    native = compile_text(tmp_path, "a.c", "int f(void) { return 1; }", "-fPIC")
    run(tmp_path / "ld", "-shared", native, "-o", tmp_path / "a.so")
    assert "T f" in tool("llvm-nm", "-D", tmp_path / "a.so").out
