"""Has the installed graphpm write one file of each stored format: `python write_samples.py FOLDER`.

Run it once for each release, with its programs on the PATH. Binary files are kept as hex.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import msgpack

from graphpm.commands.bisection import jobs

MODULE = """target triple = "x86_64-unknown-linux-gnu"
target datalayout = "e-m:e-i64:64-i128:128-f80:128-n8:16:32:64-S128"
define i32 @twice(i32 %n) noinline { %r = add i32 %n, %n  ret i32 %r }
define i32 @main(i32 %n) { %r = call i32 @twice(i32 %n)  ret i32 %r }
"""
PLUGIN = """
import graphpm as gp
from graphpm.analyses import Dominators
from graphpm.analyses import dominators
from graphpm.analyses import evolution
from graphpm.analyses import loops
from graphpm.schedules import Whole
from graphpm.schedules import parallel

@gp.module_analysis
def names(module):
    return sorted(f.name for f in module.functions)

@gp.function_pass(requires=[names, loops, dominators], preserves=[gp.CFG])
def boom(fn, named, found, tree, state, *, limit: int = 1):
    gp.emit(fn.name)
    if fn.name == "twice" and isinstance(tree, Dominators):
        raise gp.Error(f"{named}, {len(found)} loops, {state}, limit {limit}")

@boom.initializer
def begin(module):
    return "begun"

@gp.inlining_policy
def never(site):
    return False

@gp.function_pass(requires=[evolution], at="peephole")
def evolves(fn, found):
    gp.emit(str(found.of(fn.arguments[0])))

def halves(stage, module):
    return parallel(stage, module) if stage.has_python else Whole("no Python")

class NoDce(gp.Instrumentation):
    def should_run(self, event):
        return event.name != "globaldce"
"""
PYTHON = ("-load-pass-plugin=plugin.py", "-passes=globaldce,function(boom<limit=7>)")
SCRIPTED = ("--grain=1", "--schedule=plugin.py:halves", "--instrumentation=plugin.py:NoDce")
REGIONS = ("--merge=regions", "--grain=1")
UNSELECTABLE = MODULE.replace("{ %r = add", "{ call void @llvm.aarch64.hint(i32 0)  %r = add")
EDITED = "function(sroa,adce,dce),without<adce>,move-after<dce#0>(sroa#0)"
BUILD = "graphpm-cc -O1 -S -emit-llvm f.c g.c"


def graphpm(*words):
    subprocess.run([Path(sys.executable).with_name("graphpm"), *words], check=False)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    os.chdir(tempfile.mkdtemp())
    Path("a.ll").write_text(MODULE)
    Path("plugin.py").write_text(PLUGIN)
    graphpm("opt", "a.ll", "-S", *PYTHON, *SCRIPTED, "--reproducer=opt.repro")
    graphpm("link", "a.ll", *PYTHON, "--reproducer=link.repro")
    graphpm("opt", "a.ll", "-passes=instcombine", "-o", "a.bc", "--cache-dir=.")
    graphpm("link", "a.ll", "-passes=instcombine", "--grain=1", f"--trace={folder}/trace.json")
    graphpm("graph", "-passes=early-cse,simplifycfg,early-cse", "-o", folder / "graph.json")
    (entry,) = Path("graphpm-entries").iterdir()
    binary = {name: Path(name).read_bytes() for name in ("opt.repro", "link.repro")}
    binary["envelope"] = msgpack.unpackb(binary["link.repro"])["inputs"][0][0]
    binary["cache-entry"] = entry.read_bytes()

    Path("b.ll").write_text(UNSELECTABLE)
    graphpm("link", "b.ll", *REGIONS, f"-passes={EDITED}", "--reproducer=regions.repro")
    binary["regions.repro"] = Path("regions.repro").read_bytes()
    graphpm("graph", f"-passes={EDITED}", "-inline-threshold=5", "-o", folder / "edited.json")

    relink = ("link", "a.ll", *REGIONS, "-passes=instcombine", "--cache-dir=regions")
    graphpm(*relink)
    entries = [*map(Path.read_bytes, Path("regions/graphpm-entries").iterdir())]
    note = msgpack.packb("twice") + msgpack.packb("own")  # The start of its fingerprint.
    binary["cache-note"] = next(data for data in entries if note in data)
    binary["cache-note-list"] = next(
        data for data in sorted(entries) if msgpack.unpackb(data)["body"].startswith(b"\x91")
    )  # It has the name of that one note.
    Path("a.ll").write_text(MODULE.replace("add i32", "mul i32"))
    graphpm(*relink, f"--trace={folder}/relink.json")

    for name in "fg":
        Path(f"{name}.c").write_text(f"int {name}(int n) {{ return n * 2; }}")
    graphpm("bisect", "--test=grep -q alloca f.ll", f"--build={BUILD}")
    (folder / "limits.json").write_bytes(Path("graphpm-bisect/limits.json").read_bytes())

    compiled = jobs.of_compile("/s/f.c", "/b/f.o", ["-O1"], b"BC", ["f"])
    os.chdir("/")
    linked = jobs.of_link("/b/program", ["/b/f.o", "lib.a(g.o at 8)"])
    (folder / "job-names.txt").write_text("\n".join([*compiled.names, *linked.names, ""]))

    for name, data in binary.items():
        (folder / f"{name}.hex").write_text(data.hex("\n", -50) + "\n")
