"""One counter numbers the optional passes of a whole run."""

import re

import pytest
from support import (
    body,
    compile_text,
    graphpm,
    in_the_long_run,
    lld_link,
    run,
    sources,
    tool,
    unoptimized,
)

import graphpm as gp

pytestmark = pytest.mark.sampled(3)


def passes(text):
    found = re.findall(r"^BISECT: (NOT )?running pass \((\d+)\) (.*) on (.*)$", text, re.MULTILINE)
    return [(not skipped, int(number), name, unit) for skipped, number, name, unit in found]


@pytest.mark.parametrize("fixture", ["loops", "cxx_module"])
def test_the_serial_schedule_has_opts_numbers(fixture, request):
    flags = ("-O2", request.getfixturevalue(fixture), "-opt-bisect-limit=-1", "-o", "/dev/null")
    theirs = passes(tool("opt", *flags).err)
    assert len(theirs) > 500
    assert passes(graphpm("opt", *flags, "--schedule=serial").err) == theirs


@pytest.mark.parametrize(
    "flag",
    [
        *(f"-opt-bisect-limit={limit}" for limit in (0, 30, 150, 333, 600)),
        "-opt-bisect=1-200,205,330-9999",
        "-opt-disable=gvn,licm",
    ],
)
def test_the_ir_is_opts(loops, flag):
    ours = graphpm("opt", "-O2", loops, "-S", flag, "--schedule=serial")
    assert body(ours.out) == body(tool("opt", "-O2", loops, "-S", flag).out)


def test_a_limit_combines_with_intervals_and_disabled_passes(loops):
    flags = ("-opt-bisect-limit=40", "-opt-bisect=1-20,30-900", "-opt-disable=sroa")
    listed = passes(graphpm("opt", "-O2", loops, "-o", "/dev/null", *flags).err)
    assert any(name == "sroa" and number < 20 for _, number, name, _ in listed)
    for ran, number, name, _ in listed:
        assert ran == ((number <= 20 or 30 <= number <= 40) and name != "sroa")


@pytest.mark.long
def test_one_counter_runs_through_a_link_whatever_the_scheduler(tmp_path):
    modules = unoptimized("local_clash", tmp_path)
    link = (
        "link",
        *modules,
        "--pre-link-passes=lto-pre-link<O2>",
        "--grain=1",
        "-o",
        tmp_path / "a",
    )
    ways = ("-j1", "-j8", "--scheduler=processes", "--scheduler=sync")
    (text,) = {graphpm(*link, "-opt-bisect-limit=-1", way).err for way in ways}
    listed = passes(text)
    assert [number for _, number, _, _ in listed] == list(range(1, len(listed) + 1))
    names = [name for _, _, name, _ in listed]
    assert names.index("forceattrs") < names.index("wholeprogramdevirt") < names.index("x86-isel")


def limits(total):
    return sorted({0, 1, 2, *range(3, total, total // 6), total})


@pytest.mark.parametrize(
    ("program", "grain"),
    [
        *(("coroutines", None), ("comdats", None), ("last_call", None), ("last_call", 1)),
        *(in_the_long_run("coroutines", 1), in_the_long_run("comdats", 1)),
    ],
)
def test_every_limit_gives_a_program_that_works(program, grain, tmp_path, capsys):
    expected = run(
        lld_link(
            tmp_path / "theirs",
            "-std=c++20" if program != "last_call" else "-xc",
            *sources(program),
        )
    ).out
    modules, output = unoptimized(program, tmp_path), tmp_path / "ours"

    def build(*debug):
        gp.link(modules, output, pre_link_passes="lto-pre-link<O2>", grain=grain, debug=debug)
        assert run(output).out == expected, debug

    build("-opt-bisect-limit=-1")
    total = len(passes(capsys.readouterr().err))
    for limit in limits(total):
        build(f"-opt-bisect-limit={limit}")
    build(f"-opt-bisect={total // 20}-{total}")


def test_type_tests_are_lowered_at_any_limit(tmp_path):
    flags = ("-flto", "-fvisibility=hidden", "-fsanitize=cfi-vcall", "-fno-sanitize-ignorelist")
    (source := tmp_path / "a.cpp").write_text(
        "struct A { virtual int f() { return 7; } }; A a, *volatile p = &a;"
        "int main() { return p->f(); }"
    )
    tool("clang", "-O2", *flags, "-c", source, "-o", tmp_path / "a.o")
    graphpm("link", tmp_path / "a.o", "-o", tmp_path / "a", "-opt-bisect-limit=0")
    assert run(tmp_path / "a", ok=False).returncode == 7

    class Never(gp.Instrumentation):
        def should_run(self, event):
            return False

    gp.link([tmp_path / "a.o"], tmp_path / "b", instrumentation=Never())
    assert run(tmp_path / "b", ok=False).returncode == 7


@pytest.mark.parametrize("triple", ["x86_64-linux-gnu", "aarch64-linux-gnu", "riscv64-linux-gnu"])
def test_code_generation_can_stop_after_any_pass(tmp_path, triple, capsys):
    text = "void g(int *); int f(int n) { int a[9]; while (n--) g(a); return a[2]; }"
    module = compile_text(tmp_path, "a.c", text, "-O2", "-emit-llvm", f"--target={triple}")

    def assembly(limit):
        return gp.Pipeline("").run(module, emit="asm", debug=[f"-opt-bisect-limit={limit}"]).data

    assembly(-1)
    listed = passes(capsys.readouterr().err)
    assert "stack-coloring" in {name for _, _, name, _ in listed}
    for limit in range(len(listed)):
        assert b"LIFETIME" not in assembly(limit)


@pytest.mark.long
def test_the_cache_serves_both_sides_of_a_limit_and_changes_nothing(tmp_path, capsys):
    modules = unoptimized("local_clash", tmp_path)

    def build(limit, *debug, **options):
        debug = [f"-opt-bisect-limit={limit}", *debug]
        return gp.link(modules, pre_link_passes="lto-pre-link<O2>", grain=1, debug=debug, **options)

    build(-1)
    total, hits = len(passes(capsys.readouterr().err)), 0
    for limit in (-1, 0, *limits(total)[::-1]):
        cached = build(limit, "-opt-bisect-verbose=false", cache_dir=tmp_path / "cache")
        hits += sum(span.details.get("cache") == "hit" for span in cached.trace.spans)
        assert cached.data == build(limit).data, limit
    assert hits > 20
