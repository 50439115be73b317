"""The examples do what they say."""

import re
import sys

import pytest
from manual import follow
from support import ROOT, compile_file, compile_text, graphpm, run, symbols, tool

EXAMPLES = ROOT / "examples"


def test_the_whole_program_report(tmp_path):
    text = """
        #define APART __attribute__((noinline, disable_tail_calls))
        int puts(const char *);
        APART int odd(int);
        APART int even(int n) { return n ? odd(n - 1) : puts("even"); }
        APART int odd(int n) { return n ? even(n - 1) : puts("odd"); }
        APART int spare(void) { return 1; }
        int main(int n) { return even(n) < 0; }"""
    module = compile_text(tmp_path, "a.c", text, "-O2", "-flto")
    load = f"-load-pass-plugin={EXAMPLES}/whole_program_report.py"
    assert graphpm(
        "link", module, load, "-o", tmp_path / "a", "--", "-rdynamic"
    ).out.splitlines() == [
        "even -> odd, puts",
        "main -> even",
        "odd -> even, puts",
        "spare -> (nothing)",
        "unreachable from main: spare",
        "recursion: even odd",
    ]


def test_the_call_counter(tmp_path):
    folder = EXAMPLES / "call_counter"
    runtime = compile_file(folder / "runtime.c", tmp_path / "runtime.o", "-O2", "-flto")
    tool("llvm-ar", "rcs", tmp_path / "libcount.a", runtime)
    shapes = compile_file(folder / "shapes.cpp", tmp_path / "shapes.o", "-O2", "-g", "-flto")
    graphpm("link", shapes, tmp_path / "libcount.a", f"-load-pass-plugin={folder}/count_calls.py",
            "--grain=1", "-o", tmp_path / "shapes")  # fmt: skip
    assert run(tmp_path / "shapes").out.splitlines()[2:] == [
        "total 305",
        "     2 complain(std::exception const&)",
        "    10 area(int)",
        "     1 main",
    ]
    tool("llvm-dwarfdump", "--verify", tmp_path / "shapes")


def test_the_peephole(tmp_path):
    text = """int printf(const char *, ...);
              int main(int n) { printf("%d %d", (((n - 90) & 0xff) + 3) / 8, (n - 90) / 8); }"""
    module = compile_text(
        tmp_path, "a.c", text, "-O1", "-Xclang", "-disable-llvm-passes", "-emit-llvm"
    )
    graphpm("opt", module, f"-load-pass-plugin={EXAMPLES}/peephole.py", "--audit",
            "-passes=sroa,shift-divisions", "-S", "-o", tmp_path / "a.ll")  # fmt: skip
    assert re.findall("lshr|sdiv", (tmp_path / "a.ll").read_text()) == ["lshr", "sdiv"]
    tool("clang", tmp_path / "a.ll", "-o", tmp_path / "a")
    assert run(tmp_path / "a").out == "21 -11"


def test_the_opencl_kernel(tmp_path):
    assert "global_atomic_add" in follow(EXAMPLES / "gpu/README.md", tmp_path)
    assert symbols(tmp_path / "kernel.o", "--undefined-only").keys() == {
        "print_used",
        "print_words",
    }
    assert "lengths.kd" in symbols(tmp_path / "kernel.o")


def test_lowered_printf_fills_the_buffer(tmp_path):
    """The same pass and library, on a machine that can run them."""
    library = compile_file(
        EXAMPLES / "gpu/print_buffer.c", tmp_path / "buffer.bc", "-O1", "-emit-llvm"
    )
    text = """int printf(const char *, ...), dprintf(int, const char *, ...);
              unsigned long print_words[4096]; unsigned print_used;
              int main() {
                printf("%d %g", -3, 2.5);
                dprintf(1, "%u: ", print_used);
                dprintf(1, (char *)print_words[0], (int)print_words[1], *(double *)&print_words[2]);
              }"""
    module = compile_text(tmp_path, "a.c", text, "-emit-llvm")
    graphpm("link", module, f"-load-pass-plugin={EXAMPLES}/gpu/lower.py",
            f"--link-builtin-bitcode={library}",
            "-passes-ep-pre-builtin-link=lower-printf", "-o", tmp_path / "a")  # fmt: skip
    assert run(tmp_path / "a").out == "3: -3 2.5"


@pytest.fixture
def wordfreq(tmp_path):
    sources = sorted(EXAMPLES.glob("wordfreq/*.c"))
    return [compile_file(path, tmp_path / f"{path.stem}.o", "-O2", "-flto") for path in sources]


def test_the_custom_schedule(wordfreq, tmp_path):
    graphpm(
        "link",
        *wordfreq,
        "--schedule",
        f"{EXAMPLES}/schedule.py:balanced",
        "--trace=t.json",
        "--",
        "-rdynamic",
        cwd=tmp_path,
    )
    assert '"shard": 3' in (tmp_path / "t.json").read_text()
    assert run(tmp_path / "a.out", stdin=b"b a B").out.split() == ["2", "b", "1", "a"]


def test_the_cluster(wordfreq, tmp_path):
    printed = run(sys.executable, EXAMPLES / "cluster.py", tmp_path / "a.out", *wordfreq).out
    assert "workers: 0 1\n" in printed
    assert run(tmp_path / "a.out", stdin=b"b a B").out.split() == ["2", "b", "1", "a"]


def test_hot_and_cold(cxx_module):
    fast, mixed = map(
        int,
        re.findall(r"(\d+) bytes", run(sys.executable, EXAMPLES / "hot_cold.py", cxx_module).out),
    )
    assert mixed < fast


def test_the_search_beats_oz(cxx_module):
    printed = run(sys.executable, EXAMPLES / "phase_ordering.py", cxx_module).out
    baseline, best = map(int, re.findall(r"(\d+) bytes", printed))
    assert best < baseline
