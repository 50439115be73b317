"""`graphpm bisect --build` finds a planted fault among the compiles and links of a build."""

import os
import re
import shlex
from pathlib import Path

import pytest
from support import BIN, UNOPTIMIZED, compile_text, graphpm, refusal, run

from graphpm.commands import bisect_build
from graphpm.commands.arguments import parse
from graphpm.commands.bisection import jobs
from graphpm.commands.bisection.build import Build
from graphpm.commands.bisection.limits import ALL, Limit, Limits
from graphpm.errors import Error
from graphpm.llvm.toolchain import find

pytestmark = pytest.mark.sampled(2)

PLANT = """
import graphpm as gp

@gp.function_pass
def spoil(function):
    for instruction in [i for block in function.blocks for i in block.instructions]:
        if instruction.opcode == "xor":
            instruction.replace_all_uses_with(instruction.operands[0])
"""
MAKEFILE = """
all: add.ll xor.ll
add.ll: ; ccache graphpm-cc -O2 -S -emit-llvm -DOP=+ mix.c -o $@
xor.ll: ; ccache graphpm-cc -O2 -S -emit-llvm -DOP=^ mix.c -o $@
"""
MIX = "int mix(int x, int y) { return x ^ y; }"


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    (folder := tmp_path / "it's a project").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))


def bisect(test, build):
    done = graphpm("bisect", "--test", test, "--build", build)
    found = dict(re.findall(r"^  (\w+): +(.*)$", done.out, re.MULTILINE))
    return found | {"first": done.out.partition("\n")[0]}


def changed(found):
    return re.findall(r"^[-+]\s.*", Path(found["diff"]).read_text(), re.MULTILINE)


@pytest.mark.long
def test_a_compile_is_found_in_a_parallel_build_behind_ccache(monkeypatch):
    monkeypatch.setenv("GRAPHPM_FLAGS", "-load-pass-plugin=plant.py -passes=sroa,spoil")
    Path("plant.py").write_text(PLANT)
    Path("mix.c").write_text(MIX.replace("^", "OP"))
    Path("Makefile").write_text(MAKEFILE)
    test = "! grep -Eq 'ret i32 %(0|x)$' xor.ll"
    found = bisect(test, "make -B -j2")
    assert found["first"].endswith("number 2 of 2 in the compile of mix.c for xor.ll.")
    assert (found["file"], found["pass"], found["function"]) == ("mix.c", "spoil", "mix")
    assert ["ret i32" in line for line in changed(found)] == [True, True]
    assert "note" not in found
    assert found["tree"].startswith("built with every pass")


def test_a_pass_in_a_region_is_found_with_its_functions_source(monkeypatch):
    monkeypatch.setenv("GRAPHPM_FLAGS", "--merge=regions -passes=sroa,tailcallelim")
    texts = {
        "main.c": "void down(int); void _start(int n) { down(n); }",
        "down.c": "volatile int v; void down(int n) { if (v = n) down(n - 1); }",
    }
    for name, text in texts.items():
        compile_text(Path(), name, text, *UNOPTIMIZED, "-flto")
    test = shlex.quote(find("llvm-objdump")) + " --disassemble-symbols=down a | grep -q call"
    found = bisect(test, "graphpm-ld main.o down.o --lto-CGO0 -o a")
    assert found["first"].endswith("in the link of a.")
    assert (found["file"], found["pass"], found["function"]) == ("down.c", "tailcallelim", "down")
    assert any(line.startswith("-  call void @down") for line in changed(found))


@pytest.mark.long
def test_clangs_own_passes_go_on_from_graphpms(monkeypatch):
    monkeypatch.setenv("GRAPHPM_FLAGS", "-passes=sroa")
    Path("f.c").write_text("void g(int *); int f(int n) { int a[9]; g(a); return a[n & 7] / 3; }")
    found = bisect("grep -q idiv f.s", "graphpm-cc -O2 -S f.c")
    assert (found["stage"], found["pass"]) == ("code generation, in clang", "x86-isel")
    assert (found["file"], found["function"]) == ("f.c", "f")
    assert any(line.startswith("-\tidiv") for line in changed(found))
    restored = Path("f.s").read_text()
    run("sh", "-c", found["rebuild"])
    assert Path("f.s").read_text() == Path(found["after"]).read_text() != restored


def test_a_compile_that_is_left_to_clang_has_the_limit_too(tmp_path):
    Path("mix.c").write_text(MIX)
    build = Build("graphpm-cc -O2 -fprofile-generate -S -emit-llvm mix.c", tmp_path, 600)
    (record,) = build.run(Limits(ALL)).records
    assert "alloca" not in Path("mix.ll").read_text()
    assert build.run(Limits(ALL, {record.names[0]: 0})).records[0].count > 0
    assert "alloca" in Path("mix.ll").read_text()


def test_one_command_that_compiles_and_links_is_known_again(tmp_path):
    Path("a.c").write_text("int main() {}")
    build = Build("graphpm-cc -O1 -flto a.c -o prog", tmp_path, 600)
    found, lost = jobs.matched(build.run(Limits(ALL)).records, build.run(Limits(0)).records)
    assert [job.title for job in found] == ["the compile of a.c for prog", "the link of prog"]
    assert not lost


def compiled(source="a.c", output="a.o", flags=("-O2",), content="", defined=("f",)):
    return jobs.of_compile(source, output, flags, content.encode(), defined)


def build_number(n):
    """Whatever has `n` in it changes with every build."""
    return [
        compiled(),
        compiled(output="pic/a.o"),
        compiled(flags=["-O3"]),
        compiled("sub/a.c", "sub/a.o"),
        compiled("temp.c", f"/tmp/one{n}.o", ["-DONE"]),
        compiled("temp.c", f"/tmp/two{n}.o", ["-DTWO"]),
        compiled("conftest.c", "conftest", content="one", defined=["main"]),
        compiled("conftest.c", "conftest", content="two", defined=["main"]),
        compiled(f"try{n}/probe.c", f"try{n}/{n}.o", content=f"{n}", defined=["probe"]),
        compiled("time.c", "time.o", content=f"{n}"),
        compiled("stamp.c", "stamp.o", [f"-DNOW={n}"], f"{n}"),
        jobs.of_link("one/prog", [f"/tmp/a-00000{n}.o", f"lib.a(b.o at {n})"]),
        jobs.of_link("two/prog", ["a.o", f"lib.a(more{n}.o at 8)"]),
        jobs.of_link(f"draft{n}", ["c.o"]),
    ]


def test_each_job_is_told_from_the_others_in_any_later_build():
    once = compiled("cached.c", "cached.o")
    found, lost = jobs.matched([once, *build_number(1)], build_number(2)[::-1])
    assert lost == [once]
    later = build_number(3)
    owned = [jobs.records_of(job, found, later) for job in found]
    assert sorted(later.index(record) for (record,) in owned) == list(range(len(later)))
    assert [bool(record.source) for (record,) in owned] == [True] * 11 + [False] * 3


def test_a_job_is_not_taken_for_its_twin_when_its_name_changes():
    first = [compiled(content="1"), compiled(output="b.o", content="1")]
    found, _ = jobs.matched(first, first)
    later = [compiled(content="2"), compiled(output="b.o", content="2")]
    assert [jobs.records_of(job, found, later) for job in found] == [later[:1], later[1:]]


def failed_search(monkeypatch, build, test):
    """With a build that is a function from limits to records, or to None if it fails."""
    builds = []

    def run_build(_, variables):
        limits = Limits.read(variables["GRAPHPM_LIMITS"]) if variables else None
        builds.append(limits)
        Path("limit").write_text(str(limits and limits.others))
        monkeypatch.setenv("GRAPHPM_LIMITS", variables.get("GRAPHPM_LIMITS", ""))
        made = build(limits) if limits else []
        for record in made or ():
            record.count = 4
            Limit(record)
        return ("the build exited with 2" if made is None else ""), ""

    monkeypatch.setattr(Build, "_run", run_build)
    with pytest.raises(Error) as problem:
        bisect_build.search(parse(["bisect", "--test", test, "--build", "make"]))
    return str(problem.value), builds[-1] is None


A, B, BAD_WITH_ALL = compiled(), compiled("b.c", "b.o"), "! grep -q -e -1 limit"


@pytest.mark.parametrize(
    ("build", "test", "message", "restored"),
    [
        (lambda _: [A], "true", "the test passes with every pass run", False),
        (lambda _: [A], "echo oops; false", r"(?s)fails even with no optional pass.*\| oops", True),
        (lambda at: [A] if at.others else [], "false", "not redo the compile of .*a.c.*-B", False),
        (
            lambda at: [A, B] if at.others else [B],
            "false",
            "not redo the compile of .*a.c.*-B",
            True,
        ),
        (lambda at: [A] if at.others else None, "false", "exited with 2 with no optional", True),
        (
            lambda at: None if at.by_name else [A, B],
            BAD_WITH_ALL,
            r"skipped:\n.*a.c.*\n.*b.c",
            True,
        ),
        (lambda at: None if at.by_name else [A], BAD_WITH_ALL, "passes 1 to 4 in the comp", True),
        (lambda _: [A], BAD_WITH_ALL, "does not fail again", True),
    ],
)
def test_a_search_that_cannot_succeed_says_why(monkeypatch, build, test, message, restored):
    said, rebuilt = failed_search(monkeypatch, build, test)
    assert re.search(message, said)
    assert rebuilt == restored


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--build", "true"], "no compile through graphpm-cc.*'make -B'"),
        (["--build", "echo no rule; exit 2"], r"exited with 2 with every pass run\n  \| no rule"),
        (["--build", "graphpm-cc -mllvm -opt-bisect-limit=3 -c -xc /dev/null"], "limit itself"),
        (["--build", "make", "--", "opt"], "not both"),
        (["--build", "make", "-o", "/dev/null/x"], "the findings need a folder"),
    ],
)
def test_a_build_that_cannot_be_bisected_is_refused(words, message):
    assert re.search(message, refusal("bisect", "--test", "false", *words))


def test_the_preprocessor_does_not_take_a_bisection_for_ccache():
    variables = os.environ | Limits(0).write(Path("limits.json"))
    assert "<graphpm" not in run("graphpm-cc", "-E", "-xc", "/dev/null", env=variables).out


def test_an_interrupted_search_removes_what_it_has_built():
    Path("mix.c").write_text(MIX)
    # The first test is of the full build, and the second of one with no passes.
    test = "test -e tested && sleep 0.3 && kill -INT $SEARCH && sleep 9; touch tested; false"
    script = 'export SEARCH=$$; exec graphpm bisect --test "$0" --build "graphpm-cc -O2 -c mix.c"'
    done = run("sh", "-c", script, test, ok=False)
    assert (done.returncode, "are removed (1 in all)" in done.err) == (130, True)
    assert not Path("mix.o").exists()
