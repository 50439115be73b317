"""`graphpm bisect` finds a planted fault."""

import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import GRAPHPM, UNOPTIMIZED, body, compile_text, graphpm, refusal, run, tool

from graphpm.commands.bisection.search import first_bad

pytestmark = pytest.mark.sampled(2)

PLANT = """
import graphpm as gp

@gp.function_pass
def spoil(function):
    for instruction in [i for block in function.blocks for i in block.instructions]:
        if instruction.opcode == "xor" and function.name == "mix":
            instruction.replace_all_uses_with(instruction.operands[0])
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bisect")
    texts = {
        "main.c": "int mix(int, int), twice(int); volatile int a = 12, b = 10;"
        "int main() { return mix(a, b) + twice(b) != 26; }",
        "mix.c": "__attribute__((noinline)) int twice(int x) { return 2 * x; }"
        "__attribute__((noinline)) int mix(int x, int y) { return x ^ y; }",
    }
    (folder / "plant.py").write_text(PLANT)
    modules = [compile_text(folder, *item, *UNOPTIMIZED, "-emit-llvm") for item in texts.items()]
    return [*modules, "--grain=1", f"-load-pass-plugin={folder}/plant.py"]


# Threads spare each step the start of its workers, and -O0 most passes of code generation.
THREADS = "--scheduler=threads"
QUICK = (THREADS, "-O0")


def bisect(folder, test, *command):
    done = graphpm("bisect", "--test", test, "--", *command, "-o", "a", cwd=folder)
    return dict(re.findall(r"^  (\w+): +(.*)$", done.out, re.MULTILINE)) | {
        "first": done.out.partition("\n")[0]
    }


def for_both_job_counts(folder, test, *command):
    one, eight = (bisect(folder, test, *command, jobs) for jobs in ("-j1", "-j8"))
    assert eight.pop("rebuild") == one["rebuild"].replace("-j1", "-j8")
    assert eight.items() <= one.items()
    return one


@pytest.mark.parametrize(
    ("flags", "stage", "module"),
    [
        (
            ["--pre-link-passes=sroa,spoil,instcombine", *QUICK],
            "pre-link, in a function stage",
            "mix.o",
        ),
        (
            ["-passes-ep-peephole=spoil", THREADS],
            "link-time optimization, in a function stage, at peephole",
            "the merged module",
        ),
        (
            ["-passes=function(sroa),cgscc(inline,function(spoil,gvn)),globaldce", "-O0", "-j1"],
            "link-time optimization, in a CGSCC stage",
            "the merged module",
        ),
        (
            ["-passes-ep-full-link-time-optimization-last=function(spoil)", *QUICK],
            "link-time optimization, in a function stage, at full-link-time-optimization-last",
            "the merged module",
        ),
    ],
)
def test_a_planted_miscompile_is_found(program, tmp_path, flags, stage, module):
    found = bisect(tmp_path, "./a", "link", *program, *flags)
    assert (found["stage"], found["pass"], found["function"]) == (stage, "spoil", "mix")
    assert found["module"].endswith(module)
    changes = (tmp_path / found["diff"]).read_text().splitlines()[2:]
    assert [line[0] for line in changes if line[0] in "+-" and "ret i32" in line] == ["-", "+"]
    replayed = run(*GRAPHPM, *shlex.split(found["replay"])[1:], cwd=tmp_path)
    assert body(replayed.out) == body((tmp_path / found["after"]).read_text())
    assert "note" not in found


def test_a_pass_of_code_generation_is_found(program, tmp_path):
    objdump = tool("llvm-config", "--bindir").out.strip() + "/llvm-objdump"
    test = f"{objdump} -d a | grep -A4 'twice.*:$' | grep -q 'mov'"
    found = for_both_job_counts(tmp_path, test, "link", *program[:-1], "-passes=sroa", THREADS)
    assert (found["stage"], found["function"]) == ("code generation", "twice")
    assert "note" not in found
    assert (tmp_path / found["diff"]).read_text().count("\n-\tmov") >= 1
    assert (
        run(*shlex.split(found["replay"]), cwd=tmp_path).out
        == (tmp_path / found["after"]).read_text()
    )


def test_instruction_selection_is_found_and_replayed(tmp_path):
    text = "void g(int *); int f(int n) { int a[9]; g(a); return a[n & 7] / 3; }"
    module = compile_text(tmp_path, "f.c", text, "-O2", "-emit-llvm")
    unoptimized = graphpm("opt", module, "--emit=asm", "-opt-bisect-limit=0").stdout
    (tmp_path / "plain.s").write_bytes(unoptimized)
    found = bisect(tmp_path, "cmp a plain.s", "opt", module, "--emit=asm", THREADS)
    assert (found["pass"], found["function"]) == ("x86-isel", "f")
    assert "callq" in run(*shlex.split(found["replay"]), cwd=tmp_path).out


def test_a_loop_pass_of_llvms_is_found_and_a_test_that_hangs_is_bad(tmp_path):
    source = "void clear(char *p, int n) { for (int i = 0; i < n; i++) p[i] = 0; }"
    module = compile_text(tmp_path, "clear.c", source, *UNOPTIMIZED, "-emit-llvm")
    test = "! grep -q llvm.memset a || sleep 60"
    command = ("--", "opt", "-O2", module, "-S", "-o", "a", THREADS)
    done = graphpm("bisect", "--timeout=0.3", "--test", test, *command, cwd=tmp_path)
    assert "the test ran for more than 0.3 seconds" in done.err
    assert re.search(r"pass: +loop-idiom\n  function: +clear\n  loop: +%\S+( loop>)?\n", done.out)
    assert "note:" not in done.out


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("true", "the test passes with every pass run"),
        ("false", "the test fails even with no optional pass"),
        ("kill -SEGV $$", "status 139, which stops the search"),
        ("grep -q 'alloca i32' a || exit 1; test -e s && exit 125; touch s", "passes 1 to 7"),
    ],
)
def test_a_search_that_cannot_succeed_says_why(loops, tmp_path, test, message):
    command = ("--", "opt", "-passes=sroa", loops, "-S", "-o", "a", THREADS)
    done = graphpm("bisect", "--test", test, *command, cwd=tmp_path, ok=False)
    assert done.returncode == 1
    assert message in done.err.splitlines()[-1]


def test_a_command_that_cannot_be_bisected_is_refused(loops):
    assert "the opt or link command" in refusal("bisect", "--test", "true")
    assert "-o FILE" in refusal("bisect", "--test", "true", "--", "opt", loops)


@given(st.integers(1, 300), st.integers(0, 300), st.sets(st.integers(1, 600), max_size=200))
def test_the_search_narrows_as_far_as_the_skipped_steps_allow(culprit, more, skipped):
    total, asked = culprit + more, []

    def judge(number):
        asked.append(number)
        return "skip" if number in skipped else "bad" if number >= culprit else "good"

    suspects = first_bad(judge, 0, total)
    assert culprit in suspects
    assert skipped.issuperset(suspects[:-1])
    assert len(set(asked) - skipped) <= 2 * total.bit_length()
    assert len(set(asked)) == len(asked)
