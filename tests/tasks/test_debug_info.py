"""The shards' debug info, once joined, says what lld's does, in as little room."""

import re

import pytest
from links import FULL, LD, LLD, link, same_as_lld
from support import run, tool, whole_reasons

import graphpm as gp

pytestmark = pytest.mark.sampled(3)

APART = "__attribute__((noinline))"
FILE = f"""#define LIMIT {{n}}0
    namespace config{{n}} {{{{ volatile int depth = {{n}}00; }}}}
    using namespace config{{n}};
    namespace {{{{ enum Kind {{{{ chosen = {{n}} }}}}; struct Own {{{{ char bytes[{{n}}]; }}}}; }}}}
    static volatile int count = {{n}}; static volatile Kind kind; static volatile Own own;
    {APART} static int helper(int n) {{{{ static volatile int calls = {{n}}; return calls += n; }}}}
    {APART} int get{{n}}(int m) {{{{
      return helper(m + count + depth + kind + own.bytes[0]) + 1; }}}}
    {APART} void set{{n}}(int n) {{{{ count = depth = helper(n); }}}}"""
MAIN = "int get1(int), get2(int); void set1(int), set2(int);"
MAIN += "int main(int n, char **) { set1(get1(n) + get2(7)); set2(n); }"


@pytest.fixture
def files(cc):
    def compile_(*flags):
        texts = {"one": FILE.format(n=1), "two": FILE.format(n=2), "main": MAIN}
        return [cc(f"{name}.cpp", text, FULL, "-g", *flags) for name, text in texts.items()]

    return compile_


def gdb(*steps):
    said = run("gdb", "-nx", "-batch", *(f"-ex={step}" for step in steps), "./out").out
    return re.findall(r"^\$\d+ = (.*)", said, re.M)


def debug_size():
    return sum(map(int, re.findall(r"\.debug\S+ +(\d+)", tool("llvm-size", "-A", "out").out)))


@pytest.mark.parametrize("flags", [["-gdwarf-5"], ["-gdwarf-4"], ["-gpubnames"], ["-gsplit-dwarf"]])
def test_gdb_finds_each_files_own_names(files, flags):
    asked = [f"print {what}" for what in ("count", "depth", "sizeof(Own)", "(int)chosen")]
    inner = ("break helper", "continue", "print calls", "delete 3")
    steps = ("break get1", "break get2", "run", *asked, "continue", *asked, *inner)
    link(*files(*flags), *flags, "-g")
    assert gdb(*steps) == ["1", "100", "1", "1", "2", "200", "2", "2", "2"]
    assert b"graphpm." not in run("cat", "out").stdout


@pytest.mark.parametrize("version", ["-gdwarf-5", "-gdwarf-4"])
def test_macros(files, version):
    steps = ("break *get2", "run", "print LIMIT")
    assert same_as_lld(*files(version, "-fdebug-macro"), use=lambda: gdb(*steps)) == ["20"]


def test_a_call_from_another_shard_gives_entry_values(cc):
    text = f"""{APART} void f(int n) {{ printf("%d", n);\nputs("n is gone");\n}}
        int main(int n) {{ f(7); f(n); }}"""
    inputs = [cc("main.c", text, FULL, "-g"), "-Wl,-mllvm,-emit-call-site-info"]
    steps = ("break main.c:3", "run", "print n")
    assert same_as_lld(*inputs, use=lambda: gdb(*steps)) == ["7"]


@pytest.mark.parametrize("version", ["-gdwarf-5", "-gdwarf-4"])
@pytest.mark.parametrize("arch", ["x86_64", "i386", "aarch64", "riscv64"])
def test_it_is_sound_and_has_the_same_entries_and_lines(files, arch, version):
    def described(linker):
        target = (f"--target={arch}-linux-gnu", "-shared", "-nostdlib")
        link(*inputs, *target, "-Wl,-mllvm,-generate-arange-section", linker=linker)
        tool("llvm-dwarfdump", "--verify", "out")
        dump = tool("llvm-dwarfdump", "--debug-info", "--debug-aranges", "out").out
        counted = (
            "DW_TAG_compile_unit",
            "DW_TAG_call_site",
            "DW_TAG_structure_type",
            "Address Range",
        )
        starts = re.findall(r"^(\w+) [tT] ", tool("llvm-nm", "out").out, re.M)
        lines = tool("llvm-symbolizer", "--obj=out", *(f"0x{start}" for start in starts)).out
        return [dump.count(word) for word in counted], sorted(lines.split("\n\n"))

    inputs = files(version, f"--target={arch}-linux-gnu")
    assert described(LD) == described(LLD)


@pytest.mark.long
def test_each_type_is_described_once(cc):
    count = 150
    text = "".join(f"struct s{n} {{ struct s{n + 1} *next; }};" for n in range(count))
    text += "".join(f"void *f{n}(struct s{n} *p) {{ return p->next; }}" for n in range(count))
    inputs = [cc("chain.c", text, FULL, "-g"), "-shared"]
    link(*inputs, linker=LLD)
    theirs = debug_size()
    link(*inputs)
    assert debug_size() < 1.2 * theirs


def test_units_that_assembly_has_written_are_left_to_one_object(cc):
    unit = ".section .debug_info; .long 8; .short 5; .byte 1, 8; .long 0; .previous"
    text = f'__asm__("{unit}");'
    text += f"{APART} int f(int n) {{ return n; }} int main(int n) {{ return f(n) - 1; }}"
    result = gp.link([cc("main.c", text, FULL, "-g")], "out", grain=1)
    run("./out")
    assert any("debug info cannot be joined" in reason for reason in whole_reasons(result.trace))
