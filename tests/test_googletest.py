"""googletest's own test suite judges a large C++ link."""

import re
from concurrent.futures import ThreadPoolExecutor

from support import GOOGLETEST, compiled_in_shards, lld_link, run, tool

import graphpm as gp

FILES = ("test/gtest_unittest.cc", "src/gtest-all.cc", "src/gtest_main.cc")


def complaints(program):
    """The kinds of error that the DWARF verifier finds."""
    report = tool("llvm-dwarfdump", "--verify", "--error-display=summary", program, ok=False)
    assert "Verifying .debug_info" in report.out or "error:" in report.err
    return set(re.findall(r"error: (.*) occurred \d+ time", report.out + report.err))


def test_gtest_unittest_passes_with_and_without_debug_info(tmp_path):
    def compile_both(name):
        debug, plain = (tmp_path / f"{name.replace('/', '-')}{g}.o" for g in ("-g", ""))
        tool("clang++", "-O1", "-g", "-flto", f"-I{GOOGLETEST}", f"-I{GOOGLETEST}/include",
             "-c", GOOGLETEST / name, "-o", debug)  # fmt: skip
        tool("opt", "-strip-debug", debug, "-o", plain)
        return debug, plain

    with ThreadPoolExecutor() as pool:
        debug, plain = zip(*pool.map(compile_both, FILES), strict=True)
        theirs = pool.submit(lld_link, tmp_path / "lld", *debug)
        for name, inputs in (("plain", plain), ("debug", debug)):
            assert compiled_in_shards(gp.link(inputs, tmp_path / name).trace)
            report = run(tmp_path / name, cwd=tmp_path).out
            assert int(re.search(r"\[  PASSED  \] (\d+) tests", report)[1]) > 400
    assert complaints(tmp_path / "debug") <= complaints(theirs.result())
    main = address_of(tmp_path / "debug", "main")
    assert "gtest_main.cc" in tool("llvm-addr2line", "-ie", tmp_path / "debug", main).out


def address_of(program, name):
    return "0x" + re.search(rf"^(\w+) T {name}$", tool("llvm-nm", program).out, re.M)[1]
