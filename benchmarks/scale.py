"""How time and memory grow with the program, and how long graphpm takes to start."""

import statistics
import time
from collections.abc import Sequence
from pathlib import Path

import programs
from measure import GRAPHPM, Command, Race, peak_of_all, report

import graphpm as gp
from graphpm.engine.run import Run
from graphpm.llvm.toolchain import find
from graphpm.observe.log import Log, TaskResult
from graphpm.plan.task import AnyTask
from graphpm.schedulers.local import LocalScheduler
from graphpm.strategies.protocol import task
from graphpm.tasks.context import TaskContext

_PLUGIN = "import graphpm as gp\n@gp.function_pass(at='optimizer-last')\ndef look(fn): pass"
_LINEAR = 12  # Ten times the input, with room for noise.


def _function(number: int, callees: Sequence[int]) -> str:
    calls = "".join(f"if (x % {3 + n % 5} == 0) x ^= f{n}(x / 2);" for n in callees)
    return (
        f"{''.join(f'unsigned f{n}(unsigned);' for n in callees)}\n"
        f"__attribute__((noinline)) unsigned f{number}(unsigned x) {{\n"
        f"  static unsigned seen; seen += x * {number}; {calls} return x + seen; }}\n"
    )


def _source(numbers: range, total: int) -> str:
    """Each function calls two more, as in a heap."""
    text = "".join(_function(n, [c for c in (2 * n + 1, 2 * n + 2) if c < total]) for n in numbers)
    return text + ("int main(int n) { return f0(n * 60) == 7; }" if 0 in numbers else "")


@programs.once
def one_module(folder: Path, functions: str) -> None:
    (folder / "a.c").write_text(_source(range(int(functions)), int(functions)))
    programs.call(find("clang"), *programs.UNOPTIMIZED, "-flto", "-c", "a.c", cwd=folder)


@programs.once
def many_modules(folder: Path, modules: str) -> None:
    count, each = int(modules), 10
    for n in range(count):
        (folder / f"{n}.c").write_text(_source(range(n * each, (n + 1) * each), count * each))
    programs.compile_all([(c, c.with_suffix(".o")) for c in folder.glob("*.c")], "-O2", "-flto")


def _growth(job: str, small: Command, large: Command, rounds: int) -> None:
    race = Race({"small": small, "large": large}, rounds)
    for label, median, unit in (
        (job, race.seconds, "s"),
        ("its peak memory", race.megabytes, "MB"),
    ):
        low, high = median("small"), median("large")
        figures = f"{high / low:.1f}x; {high:.1f} {unit} against {low:.1f} {unit}"
        report(label, "a tenth as many", figures, f"at most {_LINEAR}x", high <= _LINEAR * low)


def growth(out: Path, rounds: int) -> None:
    def opt(*inputs: Path, into: str) -> Command:
        return [GRAPHPM, "opt", "-O2", *inputs, "-o", out / into]

    def link(*inputs: Path) -> Command:
        return [GRAPHPM, "link", *inputs, "-o", out / "program"]

    few, lots = (one_module(str(count)) / "a.o" for count in (5_000, 50_000))
    _growth("optimize 50,000 functions", opt(few, into="a.bc"), opt(lots, into="a.bc"), rounds)
    _growth("link 50,000 functions", link(few), link(lots), rounds)
    some, all_ = (sorted(many_modules(str(count)).glob("*.o")) for count in (200, 2_000))
    _growth("optimize 2,000 modules", opt(*some, into="all"), opt(*all_, into="all"), rounds)
    _growth("link 2,000 modules", link(*some), link(*all_), rounds)


def memory(out: Path, rounds: int) -> None:
    """The module is the same, so all that more workers add is their shards."""
    link = [GRAPHPM, "link", *programs.objdump_inputs("-flto"), "-o", out / "objdump"]
    commands = {f"-j{jobs}": [*link, f"-j{jobs}"] for jobs in (1, 2, 16)}
    race = Race({"whole": [*link, "--schedule=serial"], **commands}, rounds)
    for name in commands:
        race.report_memory(f"peak memory of the link with {name}", name, "whole", 2)


def budget(out: Path, rounds: int) -> None:
    link = [GRAPHPM, "link", *programs.objdump_inputs("-flto"), "-o", out / "objdump"]

    def in_each_round(*flags: str) -> list[int]:
        return [peak_of_all([*link, *flags]) for _ in range(rounds)]

    limit = int(1.1 * statistics.median(in_each_round("-j1")))
    free = statistics.median_low(in_each_round("-j16"))
    held = max(in_each_round("-j16", f"--memory={limit}"))
    figures = f"{held >> 20} MB, where it takes {free >> 20} MB with no limit"
    job, target = "all processes of that link with -j16", f"at most {limit >> 20} MB"
    report(job, "--memory at 1.1x the peak of -j1", figures, target, held <= limit)


def _engines_share(shards: int, seconds: float, workers: int) -> float:
    """Its CPU time over the work of a plan in the shape of a split, whose tasks only sleep."""

    def sleep(context: TaskContext, *_: None) -> TaskResult[None, None]:
        with (log := Log(context.module)).span("sleep", "function"):
            time.sleep(seconds)
        return log.done(None)

    tasks: list[AnyTask] = []
    for n in range(shards):  # In chains of a thousand, as the sleeping takes real time.
        cut = task(sleep, n, kind="extract", follows=f"extract {n - 1}" if n % 1000 else None)()
        optimized = task(sleep, n, kind="optimize", site="anywhere", rank=(1, n))(cut.value)
        tasks += cut, optimized, task(sleep, n, kind="compile", site="anywhere")(optimized.value)

    before = time.process_time()
    with LocalScheduler("threads", workers) as scheduler:
        Run(scheduler).compute(tasks, "")
    return (time.process_time() - before) / (len(tasks) * seconds)


def overhead(out: Path, rounds: int) -> None:
    shards = 6667
    share = statistics.median(_engines_share(shards, 0.02, 16) for _ in range(rounds))
    job = f"the engine's CPU time on {3 * shards:,} tasks of 20 ms"
    report(job, "their work", f"{share:.1%}", "under 5%", share < 0.05)


def debug_shards(out: Path, rounds: int) -> None:
    for name, inputs in (
        ("objdump", programs.objdump_inputs("-flto", "-g")),
        ("gtest_unittest", programs.gtest_inputs("-g")),
    ):
        spans = gp.link(inputs, merge="whole").trace.spans
        shards = sum(span.details["bytes"] for span in spans if span.name == "extract")
        whole = len(gp.link(inputs, passes="", emit="bc").data)
        figures = f"{shards / whole:.2f}x; {shards / 1e6:.1f} MB against {whole / 1e6:.1f} MB"
        met = 0 < shards <= 2.5 * whole
        report(f"all shards of {name} with -g", "its merged module", figures, "at most 2.5x", met)


def startup(out: Path, rounds: int) -> None:
    (out / "tiny.ll").write_text("define i32 @f(i32 %x) {\n  ret i32 %x\n}\n")
    tiny = ("-O2", out / "tiny.ll", "-o", out / "tiny.bc")
    (out / "plugin.py").write_text(_PLUGIN)
    for job, words, limit in (
        ("a tiny module", ("opt", *tiny), 0.2),
        ("with a Python plugin", ("opt", *tiny, f"-load-pass-plugin={out}/plugin.py"), 0.25),
        ("--help", ["--help"], 0.15),
    ):
        peer = [
            find("opt"),
            *(word for word in words if word != "opt" and "-load" not in str(word)),
        ]
        race = Race({"graphpm": [GRAPHPM, *words], "opt": peer}, 10 * rounds)
        ours, theirs = race.seconds("graphpm"), race.seconds("opt")
        figures = f"{ours:.2f} s against {theirs:.2f} s"
        report(job, "opt", figures, f"at most {limit} s", ours <= limit)
