"""`graphpm opt -O2` on one large module, beside `opt`, and beside `opt` piped into `llc`."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

import programs
from measure import GRAPHPM, Race, executed, report, report_count, report_parallelism, text_size

import graphpm as gp
from graphpm.llvm.source import Source
from graphpm.llvm.toolchain import find

_OPT, _BOTH = "opt -O2", "opt -O2, then llc -O2"
_QUERIES = """
    CREATE TABLE t AS WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 9999)
      SELECT n, n * 7919 % 1000 AS k, printf('row %d', n * n) AS s FROM c;
    CREATE INDEX i ON t(k, s);
    UPDATE t SET s = upper(s) WHERE k % 3 = 0;
    SELECT k % 7, count(*), max(s) FROM t WHERE s LIKE '%1%' GROUP BY 1;
    SELECT count(*) FROM t a JOIN t b ON a.n = b.k;"""


def _allowed_by_sccs(module: Path) -> float:
    """The size of all the SCCs over that of their longest chain, as the inliner's stage begins."""
    found = []

    def measure(stage: gp.schedules.Stage, summary: gp.schedules.Summary) -> gp.schedules.Answer:
        if stage.scope == "cgscc":
            chains: list[int] = []
            for unit in summary.units:
                chains.append(unit.size + max((chains[n] for n in unit.needs), default=0))
            found.append(summary.instructions / max(chains))
        return gp.schedules.parallel(stage, summary)

    gp.Pipeline("default<O2>").run(module, schedule=measure)
    return found[0]


def _report_parallelism(module: Path, emit: str, rounds: int, target: float) -> None:
    """Not by --trace, whose counting of instructions would lengthen the tasks."""
    runs = (gp.Pipeline("default<O2>").run(module, emit=emit) for _ in range(rounds))
    report_parallelism((run.trace.scaling() for run in runs), target)


def _compare(
    name: str, module: Path, out: Path, rounds: int, driver: Sequence[Path], *arguments: str
) -> None:
    """With the `driver` objects it makes a program, which is run with the `arguments`."""
    commands = {
        "graphpm": [GRAPHPM, "opt", "-O2", module, "-o", out / "ours.bc"],
        _OPT: [find("opt"), "-O2", module, "-o", out / "theirs.bc"],
    }
    Race(commands, rounds).report_speed(f"{name}, IR to IR", "graphpm", _OPT, 1.55)
    sizes = (Source.read(out / f"{side}.bc").parse().instructions() for side in ("ours", "theirs"))
    report_count("its instructions", _OPT, next(sizes), next(sizes), 0.005)
    _report_parallelism(module, "bc", rounds, 3.5)

    opt = shlex.join([find("opt"), "-O2", str(module), "-o", "-"])
    llc = shlex.join([find("llc"), "-O2", "-relocation-model=pic", "-filetype=obj"])
    commands = {
        "graphpm": [GRAPHPM, "opt", "-O2", module, "--emit=obj", "-o", out / "ours.o"],
        _BOTH: ["sh", "-c", f'{opt} | {llc} -o "$0"', out / "theirs.o"],
    }
    Race(commands, rounds).report_speed(f"{name}, IR to an object", "graphpm", _BOTH, 1.75)
    report_count("its .text", _BOTH, text_size(out / "ours.o"), text_size(out / "theirs.o"), 0.005)
    counts = []
    for side in ("ours", "theirs"):
        inputs = out / f"{side}.o", *driver
        programs.call(find("clang++"), "-fuse-ld=lld", *inputs, "-lm", "-o", out / "run")
        counts.append(executed(out / "run", *arguments)[0])
    report_count("instructions that it executes", _BOTH, counts[0], counts[1], 0.005)
    _report_parallelism(module, "obj", rounds, 6)
    report("all its SCCs", "their longest chain", f"{_allowed_by_sccs(module):.1f}, by size")


def module_objdump(out: Path, rounds: int) -> None:
    module = programs.objdump_merged() / "objdump.bc"
    _compare("objdump as one module", module, out, rounds, (), "-dxr", "/usr/bin/make")


def _of_one_file(name: str, *arguments: str) -> Callable[[Path, int], None]:
    def job(out: Path, rounds: int) -> None:
        module = programs.large_module(name) / "module.bc"
        _compare(name, module, out, rounds, programs.driver_objects(name), *arguments)

    job.__name__ = f"module_{name}"
    return job


MODULE_JOBS = (
    module_objdump,
    _of_one_file("gtest_unittest"),
    _of_one_file("gmock"),
    _of_one_file("sqlite", ":memory:", _QUERIES),
    _of_one_file("duktape"),
)
