"""googletest's own test suite judges a large C++ link."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import GOOGLETEST, compiled_in_shards, run, tool

import graphpm as gp

FILES = ("test/gtest_unittest.cc", "src/gtest-all.cc", "src/gtest_main.cc")


@pytest.mark.long
def test_gtest_unittest_passes_and_has_sound_debug_info(tmp_path):
    def compile_(name):
        output = tmp_path / f"{name.replace('/', '-')}.o"
        tool("clang++", "-O1", "-g", "-flto", f"-I{GOOGLETEST}", f"-I{GOOGLETEST}/include",
             "-c", GOOGLETEST / name, "-o", output)  # fmt: skip
        return output

    with ThreadPoolExecutor() as pool:
        inputs = list(pool.map(compile_, FILES))
    program = tmp_path / "program"
    assert compiled_in_shards(gp.link(inputs, program).trace)
    report = run(program, cwd=tmp_path).out
    assert int(re.search(r"\[  PASSED  \] (\d+) tests", report)[1]) > 400
    tool("llvm-dwarfdump", "--verify", program)
    assert (
        "gtest_main.cc" in tool("llvm-addr2line", "-ie", program, address_of(program, "main")).out
    )


def address_of(program, name):
    return "0x" + re.search(rf"^(\w+) T {name}$", tool("llvm-nm", program).out, re.M)[1]
