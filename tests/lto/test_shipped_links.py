"""Links with devirtualization or split DWARF are divided like any other."""

import re
from pathlib import Path

import pytest
from links import FULL, THIN, link, same_as_lld
from support import run, tool

from graphpm.lto import one_core
from graphpm.serialization.trace import Span, TaskRun, Trace

APART = "__attribute__((noinline))"
SHAPES = f"""extern "C" int printf(const char *, ...);
    struct Shape {{ virtual int sides(int) const = 0; }};
    struct Tri : Shape {{ int sides(int n) const override {{ return 3 * n; }} }};
    struct Quad : Shape {{ int sides(int n) const override {{ return n + 4; }} }};
    struct Many : Shape {{ int sides(int n) const override {{ return n << 4; }} }};
    {APART} Shape *make(int n) {{
      return n > 2 ? new Many : n > 1 ? static_cast<Shape *>(new Tri) : new Quad; }}
    {APART} int count(Shape *shape, int n) {{ return shape->sides(n); }}
    int main(int n, char **) {{ for (; n < 4; ++n) printf("%d ", count(make(n), n)); }}"""


def code_tasks(monkeypatch, *words, **settings):
    monkeypatch.setenv("GRAPHPM_FLAGS", "--grain=1 -time-passes")
    return int(re.findall(r"Code generation: (\d+)", link(*words, **settings).err)[0])


@pytest.mark.parametrize(
    "flags", [(), ("-mretpoline",), ("-mretpoline", "-fsanitize=cfi", "-fno-sanitize-ignorelist")]
)
def test_a_branch_funnel_stays_with_its_vtables(cc, monkeypatch, flags):
    """Only a build with retpolines calls the funnel."""
    flags = FULL, "-fvisibility=hidden", "-fwhole-program-vtables", *flags
    words = cc("shapes.cpp", SHAPES, *flags), *flags
    assert same_as_lld(*words, driver="clang++") == "5 6 48 "
    assert code_tasks(monkeypatch, *words, driver="clang++") > 3


def test_split_dwarf_divides_one_file_and_leaves_nothing_stale(cc, monkeypatch):
    text = f"""volatile int calls = 1, sink; {APART} void stop(void) {{ sink = calls; }}
        static inline int shared(int n) {{ static int calls = 40;
          calls += n; stop(); return calls; }}
        {APART} int f(int n) {{ return shared(n); }}
        {APART} int g(int n) {{ return shared(2 * n); }}
        int main(int n) {{ return f(n) + g(n) - 84; }}"""
    flags = "-g", "-gsplit-dwarf"
    tasks = code_tasks(monkeypatch, cc("a.c", text, FULL, *flags), *flags)
    assert tasks > 2
    steps = "break stop", "run", "up", "print calls", "continue", "up", "print calls"
    said = run("gdb", "-batch", *(f"-ex={step}" for step in steps), "./out").out
    assert re.findall(r"\$\d = (.*)", said) == ["41", "43"]

    Path("out-dwo/mine.dwo").touch()
    link(cc("a.c", "int main(void) {}", FULL, *flags), *flags)
    named = re.findall(r'dwo_name\s+\("(.*)"', tool("llvm-dwarfdump", "out").out)
    written = {str(path) for path in Path("out-dwo").iterdir()} - {"out-dwo/mine.dwo"}
    assert set(named) <= written
    assert len(written) < tasks
    assert Path("out-dwo/mine.dwo").exists()


def trace_of(*tasks):
    """Each task is its seconds, the tasks that it waits for, and its span's details."""
    trace = Trace()
    for number, (seconds, after, details) in enumerate(tasks):
        trace.tasks.append(TaskRun("task", seconds, after))
        trace.spans.append(Span("span", "codegen", "", "", 0, seconds, details, task=number))
    return trace


def test_a_long_link_on_one_core_says_why():
    merge, outliner = (3, [], {"whole": "module passes"}), (20, [0], {"whole": "it outlines"})
    expected = "23 s of this link's 23 s of work ran on one core, because it outlines"
    assert one_core.note(trace_of(merge, outliner)) == expected
    assert "much larger" in one_core.note(trace_of((30, [], {"shard": 0}), (4, [], {"shard": 1})))


@pytest.mark.parametrize(
    "tasks",
    [
        [(9, [], {"whole": "it outlines"})],
        [(30, [], {"whole": "the schedule is serial"})],
        [(12, [], {"whole": "module passes"}), *[(5, [0], {"shard": 0})] * 9],
    ],
)
def test_other_links_say_nothing(tasks):
    assert one_core.note(trace_of(*tasks)) == ""


def test_an_exception_gets_through_a_virtual_call_of_thin_lto(cc):
    text = SHAPES.replace("return n << 4;", "throw n;").replace(
        'for (; n < 4; ++n) printf("%d ", count(make(n), n));',
        'try { count(make(n + 2), n); } catch (int) { printf("caught"); }',
    )
    flags = THIN, "-fvisibility=hidden", "-fwhole-program-vtables", "-mretpoline"
    assert same_as_lld(cc("shapes.cpp", text, *flags), *flags, driver="clang++") == "caught"


def test_a_shared_folder_keeps_other_dwo_files(cc):
    native = cc("2024.c", "int year(void) { return 0; }", "-g", "-gsplit-dwarf")
    Path("2024.dwo").touch()
    link(native, cc("a.c", "int main(void) {}", FULL, "-g"), "-Wl,--plugin-opt=dwo_dir=.")
    assert {"0.dwo", "2024.dwo"} <= {path.name for path in Path().iterdir()}


def test_thin_lto_with_split_dwarf_tells_two_files_statics_apart(cc, monkeypatch):
    monkeypatch.delenv("GRAPHPM_FLAGS")
    text = f"static volatile int count = N; {APART} int NAME(void) {{ return count; }}"
    flags = THIN, "-g", "-gsplit-dwarf"
    files = [cc(f"{n}.c", text, *flags, f"-DN={n}", f"-DNAME=f{n}") for n in (1, 2)]
    main = cc("main.c", "int f1(void), f2(void); int main(void) { return f1() + f2(); }", *flags)
    assert "each have a 'count'" in link(*files, main, *flags).err
    steps = "break f1", "break f2", "run", "print count", "continue", "print count"
    said = run("gdb", "-batch", *(f"-ex={step}" for step in steps), "./out").out
    assert re.findall(r"\$\d = (.*)", said) == ["1", "2"]
