"""Has the installed graphpm write one file of each stored format: `python write_samples.py FOLDER`.

Run it once for each release. Binary files are kept as hexadecimal text.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import msgpack

MODULE = """target triple = "x86_64-unknown-linux-gnu"
target datalayout = "e-m:e-i64:64-i128:128-f80:128-n8:16:32:64-S128"
define i32 @twice(i32 %n) noinline { %r = add i32 %n, %n  ret i32 %r }
define i32 @main(i32 %n) { %r = call i32 @twice(i32 %n)  ret i32 %r }
"""
PLUGIN = """
import graphpm as gp
from graphpm.analyses import Dominators
from graphpm.analyses import dominators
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

def halves(stage, module):
    return parallel(stage, module) if stage.has_python else Whole("no Python")

class NoDce(gp.Instrumentation):
    def should_run(self, event):
        return event.name != "globaldce"
"""
PYTHON = ("-load-pass-plugin=plugin.py", "-passes=globaldce,function(boom<limit=7>)")
SCRIPTED = ("--grain=1", "--schedule=plugin.py:halves", "--instrumentation=plugin.py:NoDce")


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
    for name, data in binary.items():
        (folder / f"{name}.hex").write_text(data.hex("\n", -50) + "\n")
