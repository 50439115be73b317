"""Writes graphpm/passes/observed-22.json, or its like, by watching LLVM run each of its passes.

    python tools/observe_passes.py [MORE-MODULES...]

Each pass runs twice on each module. With nothing cached, whatever LLVM computes is what the pass
requires. With everything cached, whatever LLVM drops is what the pass invalidates. The modules
are the programs of the tests and examples, at three points of optimization.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import TypeVar

from graphpm.llvm import _native, toolchain
from graphpm.llvm.target import PipelineSpec, Target
from graphpm.passes import registry

ROOT = Path(__file__).resolve().parent.parent
TARGET = Target(_native.host_triple())
STATES = ("", "function(sroa,instcombine,simplifycfg,loop(loop-rotate))", "default<O1>")
ADAPTORS = {
    "module": "{}",
    "cgscc": "cgscc({})",
    "function": "function({})",
    "loop": "function(loop-mssa({}))",
}
# Passes that open windows, write files, crash on purpose or stand for whole pipelines.
SKIPPED = ("view-", "dot-", "trigger-", "insert-gcov", "default", "lto", "thinlto", "fatlto")
PLUMBING = {"pass-instrumentation", "fam-proxy"}

Answer = TypeVar("Answer")
Computed = dict[str, set[str]]


def corpus(extra: list[str]) -> list[bytes]:
    sources = [p for d in ("tests", "examples") for p in sorted((ROOT / d).rglob("*.c*"))]
    flags = ["-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "-w", "-o", "-"]
    raw = [
        subprocess.check_output(
            [toolchain.find("clang"), *flags, *["-std=c++20"] * (path.suffix == ".cpp"), path]
        )
        for path in sources
        if path.suffix in (".c", ".cpp") and path.parent.name != "plugins"
    ]
    raw += (Path(path).read_bytes() for path in extra)
    return [run(bitcode, state)[0].bitcode() for bitcode in raw for state in STATES]


def run(bitcode: bytes, text: str) -> tuple[_native.IRModule, list[_native.PassRecord]]:
    module = _native.read_own(bitcode, "module")
    spec = PipelineSpec([text] if text else [])
    module.load_pipeline(spec, TARGET)
    entries = range(len(_native.describe(spec, TARGET, ())))
    return module, module.run([(entry, ()) for entry in entries], None, (0, 2**32 - 1), None, None)


def computed_by(text: str, modules: list[bytes]) -> Computed:
    found: Computed = defaultdict(set)
    for bitcode in modules:
        for record in run(bitcode, text)[1]:
            for user, counts in record.computed.items():
                found[user] |= counts.keys() - PLUMBING
    return dict(found)


def invalidated_by(text: str, modules: list[bytes], analyses: list[str]) -> set[str]:
    scopes = registry.analyses()
    warm = [ADAPTORS[scopes[name]].format(f"require<{name}>") for name in analyses]
    return {
        name
        for bitcode in modules
        for record in run(bitcode, ",".join([*warm, text]))[1]
        if record.index >= len(warm)
        for name in record.invalidated
    }


def silence(folder: str) -> None:
    os.chdir(folder)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def isolated(function: Callable[..., Answer], *arguments: object) -> Answer | None:
    """None if the pass crashes or fails, as those do that need a profile or a back end."""
    fork = multiprocessing.get_context("fork")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, fork, silence, (folder,)) as pool,
    ):
        try:
            return pool.submit(function, *arguments).result()
        except (BrokenProcessPool, _native.LLVMError):
            return None


def main() -> None:
    modules = corpus(sys.argv[1:])
    scopes = registry.analyses()
    texts, requires = {}, {}
    analysis_requires: Computed = defaultdict(set)
    for name, scope in sorted(registry.passes().items()):
        if name.startswith(SKIPPED) or name in ("invalidate", "print", "function-simplification"):
            continue
        text = ADAPTORS[scope].format(
            "instcombine<no-verify-fixpoint>" if name == "instcombine" else name
        )
        if scope == "loop" and name not in ("licm", "lnicm", "simple-loop-unswitch"):
            text = text.replace("loop-mssa", "loop")
        if (computed := isolated(computed_by, text, modules)) is None:
            print(f"cannot observe {name}", file=sys.stderr)
            continue
        texts[name], requires[name] = text, computed.pop("", set())
        for user, used in computed.items():
            analysis_requires[user] |= used

    # A `require<...>` in a default pipeline may name an analysis that no pass asks for.
    for name in ("globals-aa", "should-not-run-function-passes"):
        computed = computed_by(ADAPTORS[scopes[name]].format(f"require<{name}>"), modules)
        analysis_requires[name] |= computed.get(name, set())
    for user, used in analysis_requires.items():  # GlobalsAA is used only if it is cached.
        used -= {"globals-aa", user}

    seen = {*analysis_requires}.union(*requires.values(), *analysis_requires.values())
    cached = sorted(name for name in seen if scopes[name] in ("module", "function"))
    cached = [name for name in cached if name not in ("verify", "ir2vec-vocab")]
    invalidates = {}
    for name, text in texts.items():
        if (dropped := isolated(invalidated_by, text, modules, cached)) is not None:
            invalidates[name] = dropped - PLUMBING

    tables = {
        "requires": requires,
        "invalidates": invalidates,
        "analysis_requires": analysis_requires,
    }
    parts = [f'"llvm": "{_native.LLVM_VERSION}"']
    for title, table in tables.items():  # A row to a line, for readable diffs.
        rows = (f'  "{name}": {json.dumps(sorted(table[name]))}' for name in sorted(table))
        parts.append(f'"{title}": {{\n' + ",\n".join(rows) + "\n}")
    path = ROOT / f"graphpm/passes/observed-{toolchain.MAJOR}.json"
    path.write_text("{\n" + ",\n".join(parts) + "\n}\n")


if __name__ == "__main__":
    main()
