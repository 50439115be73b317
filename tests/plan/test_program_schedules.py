"""Under `--merge regions`, a schedule cuts the program."""

import pytest
from links import FULL
from support import run

import graphpm as gp
from graphpm.schedules import Whole, parallel

APART = "__attribute__((noinline))"
A = f"""int table[9] = {{4}}; {APART} static int helper(int n) {{ return table[n]++; }}
    {APART} int first(int n) {{ return helper(n) + helper(n); }}"""
B = f"""int first(int); {APART} static int helper(int n) {{ return printf("%d", n); }}
    int main(int n) {{ helper(first(n - 1)); }}"""


@pytest.fixture
def link(cc):
    files = [cc("a.c", A, FULL), cc("b.c", B, FULL)]
    return lambda schedule, **more: gp.link(
        files, None if "emit" in more else "out", merge="regions", schedule=schedule, **more
    )


def owned(result):
    return sorted(task.details["owns"] for task in result.trace.tasks if "owns" in task.details)


def test_it_is_asked_once_and_sees_sizes_calls_and_files(link):
    asked = []

    def by_file(stage, program):
        asked.append((stage, program.functions))
        files = {one.file for one in program.functions.values()}
        return [
            [f.name for f in program.functions.values() if f.file == file] for file in sorted(files)
        ]

    result = link(by_file)
    ((stage, functions),) = asked
    assert (stage.scope, stage.makes_code, "inline" in stage.passes) == ("program", True, True)
    assert (functions["first"].calls, functions["first"].size) == (("helper",), 4)
    assert functions["main"].file.endswith("b.c")
    assert [(len(names), "first" in names) for names in owned(result)] in (
        [(2, True), (2, False)],
        [(2, False), (2, True)],
    )
    assert run("./out").out == "9"


def test_it_sees_profile_counts(tmp_path):
    text = 'target triple = "x86_64-unknown-linux-gnu"\ndefine i32 @main() !prof !0 { ret i32 0 }\n'
    (tmp_path / "a.ll").write_text(text + '!0 = !{!"function_entry_count", i64 7}')
    seen = []
    gp.link(
        [tmp_path / "a.ll"],
        emit="obj",
        merge="regions",
        schedule=lambda _, p: seen.append(p.functions),
    )
    assert seen[0]["main"].entry_count == 7


@pytest.mark.parametrize("grain", [None, 1])
def test_calling_parallel_gives_the_default_cut(link, grain):
    default, own = (
        link(one, grain=grain, emit="obj") for one in (parallel, lambda s, p: parallel(s, p))
    )
    assert (own.data, owned(own)) == (default.data, owned(default))


def test_whole_is_one_region(link):
    assert len(owned(link(lambda *_: Whole("no"), grain=1))) == 1
    assert run("./out").out == "9"


def test_a_wrong_answer_is_an_error(link):
    with pytest.raises(gp.Error, match=r"on a program stage: .*is in no group"):
        link(lambda *_: [["main"]])
