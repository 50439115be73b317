"""What the tests of graphpm-ld share. They run in a folder of their own: see `cc` in conftest."""

import re

from support import BIN, run, tool

LD, LLD = f"--ld-path={BIN}/graphpm-ld", "-fuse-ld=lld"
FULL, THIN, NATIVE = "-flto", "-flto=thin", "-fno-lto"
SAY = """import graphpm as gp
@gp.module_pass(at="full-link-time-optimization-early")
def say(module): print(*sorted(f.name for f in module.functions if not f.is_declaration))
"""


def link(*arguments, output="out", linker=LD, driver="clang", **settings):
    return tool(driver, "-O2", "-flto", linker, *arguments, "-o", output, **settings)


def dynamic(path):
    """The dynamic symbols and what else the loader reads, without addresses and sizes."""
    rows = (row.split() for row in tool("llvm-readelf", "-W", "--dyn-syms", path).out.splitlines())
    table = [(*row[3:6], row[6] == "UND", *row[7:]) for row in rows if len(row) > 7]
    named = re.findall(r"\[.*\]|Name: \S+", tool("llvm-readelf", "-dV", path).out)
    return sorted(table), sorted(named)


def same_as_lld(*arguments, use=lambda: run("./out").out, **settings):
    """Links with both, and gives what `use` has found after each."""
    seen = []
    for linker in (LLD, LD):
        assert not link(*arguments, linker=linker, **settings).err
        seen.append((use(), dynamic("out")))
    assert seen[1] == seen[0]
    return seen[1][0]


def says_what_lld_says(*arguments, **settings):
    theirs, ours = (link(*arguments, linker=one, ok=False, **settings) for one in (LLD, LD))
    said = re.sub(r"'\S+/ld.lld ", "'ld.lld ", theirs.err)
    assert (ours.returncode, ours.out, ours.err) == (theirs.returncode, theirs.out, said)
    return ours


def sections(path="out"):
    return re.findall(r"\] (\S+) ", tool("llvm-readelf", "-WS", path).out)


def code(path="out"):
    return tool("llvm-objdump", "-dr", "--no-addresses", "--no-show-raw-insn", path).out
