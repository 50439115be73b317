"""What the tests share: LLVM's own tools as judges, and ways to run graphpm and its output."""

import re
import subprocess
import sys
import threading
import time
from functools import cache
from pathlib import Path

import pytest

from graphpm.llvm.compat import HAS_SIZE_PIPELINES
from graphpm.llvm.toolchain import find
from graphpm.schedulers.scheduler import Batch
from graphpm.strategies.protocol import task

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests/programs"
GOOGLETEST = Path("/usr/src/googletest/googletest")
UNOPTIMIZED = ("-O2", "-Xclang", "-disable-llvm-passes")
GRAPHPM = (sys.executable, "-P", "-m", "graphpm")
BIN = Path(sys.executable).parent
# The levels that `opt` has, and the one of them whose inliner is the least like that of -O2.
LEVELS = ("O0", "O1", "O2", "O3", *("Os", "Oz") * HAS_SIZE_PIPELINES)
UNLIKE_O2 = LEVELS[-1]


def run(*command, ok=True, stdin=None, **settings):
    done = subprocess.run(
        list(map(str, command)), input=stdin, capture_output=True, timeout=600, **settings
    )
    done.out = done.stdout.decode(errors="surrogateescape")
    done.err = done.stderr.decode(errors="surrogateescape")
    assert not ok or done.returncode == 0, f"{command} gave {done.returncode}:\n{done.err}"
    return done


def tool(name, *arguments, **settings):
    return run(find(name), *arguments, **settings)


def graphpm(*arguments, **settings):
    return run(*GRAPHPM, *arguments, **settings)


def refusal(*arguments, **settings):
    """The message with which the command fails."""
    done = graphpm(*arguments, ok=False, **settings)
    assert done.returncode in (1, 2), done.err
    assert done.err.startswith("graphpm: error: "), done.err
    assert "Traceback" not in done.err
    return done.err


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def sources(program):
    """The files of a program in tests/programs, which is one file or a folder."""
    (path,) = (p for p in PROGRAMS.iterdir() if p.stem == program)
    return list(sorted(path.glob("*.c*")) or [path])


def compile_file(source, output, *flags):
    standard = ["-std=c++20"] if Path(source).suffix == ".cpp" else []
    tool("clang", *standard, *flags, "-w", "-c", source, "-o", output)
    return output


def compile_text(folder, name, text, *flags):
    """Compiles C, or whatever the suffix of `name` says, to NAME.o."""
    (folder / name).write_text(text)
    return compile_file(folder / name, (folder / name).with_suffix(".o"), *flags)


def unoptimized(program, folder, *flags):
    return [
        compile_file(source, folder / f"{source.stem}.bc", *UNOPTIMIZED, "-emit-llvm", *flags)
        for source in sources(program)
    ]


def in_the_long_run(*values):
    """A case of a parametrized test that `make test` leaves to `make long-test`."""
    return pytest.param(*values, marks=pytest.mark.long)


def native_plugin(name, folder):
    (folder / f"{name}.so").write_bytes(_compiled_plugin(name))
    return folder / f"{name}.so"


@cache
def _compiled_plugin(name):
    flags = (*tool("llvm-config", "--cxxflags").out.split(), "-fno-rtti", "-shared", "-fPIC")
    return tool("clang++", *flags, ROOT / f"tests/plugins/{name}.cpp", "-fuse-ld=lld", "-o-").stdout


def lld_link(output, *arguments):
    tool("clang++", "-O2", "-flto", "-fuse-ld=lld", "-w", *arguments, "-o", output)
    return output


def symbols(path, *flags):
    """Each symbol's letter, by name."""
    rows = (line.split() for line in tool("llvm-nm", "-P", *flags, path).out.splitlines())
    return {row[0]: row[1] for row in rows}


class Crowd:
    """Each visitor waits for a moment when more than `allowed` are there, which must not come."""

    def __init__(self, allowed):
        self.allowed, self.present, self.most, self.changed = allowed, 0, 0, threading.Condition()

    def visit(self):
        with self.changed:
            self.present += 1
            self.most = max(self.most, self.present)
            self.changed.notify_all()
            self.changed.wait_for(lambda: self.most >= self.allowed, 20)
            self.changed.wait_for(lambda: self.most > self.allowed, 0.05)
            self.present -= 1


def sample_task(number, *reads, **fields):
    """One that stands for no IR. A batch's `bind` says what it does."""
    return task(print, number, kind="test", site="anywhere", **fields)(*reads)


def compute(scheduler, functions, **fields):
    """Runs the functions as independent tasks, and gives their values."""
    tasks = [sample_task(n, keep=True, **fields) for n in range(len(functions))]
    work = {one.key: function for one, function in zip(tasks, functions, strict=True)}
    batch = Batch(tasks, lambda t: lambda: (work[t.key](), None), {}, "", lambda *_: None)
    return list(scheduler.compute(batch).values())


def shard_count(trace):
    return sum(span.details.get("shards", 0) for span in trace.spans)


def compiled_in_shards(trace):
    return any(span.category == "codegen" and "shard" in span.details for span in trace.spans)


def most_at_once(trace, category):
    spans = [span for span in trace.spans if span.category == category]
    return max(sum(s.start <= one.start < s.start + s.seconds for s in spans) for one in spans)


def whole_reasons(trace):
    return {span.details["whole"] for span in trace.spans if span.details.get("whole")}


def body(text):
    """IR without its first line, which names the file that it was read from."""
    text = text.decode() if isinstance(text, bytes) else text
    return text.partition("\n")[2]


def without_alignment(bitcode):
    """A load's alignment can depend on whether another function's passes have yet raised that of
    its variable. A Python pass changes that order."""
    return re.sub(r"(load .*), align \d+", r"\1", tool("llvm-dis", stdin=bitcode).out)
