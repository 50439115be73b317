"""Saves what a bisection has found, with a command that runs that one pass again."""

import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from graphpm.commands.bisection.limits import InClang
from graphpm.errors import Error
from graphpm.llvm import _native, toolchain
from graphpm.llvm.source import Source, blame
from graphpm.observe.observation import Capture
from graphpm.passes.facts import REMOVES_LIFETIMES
from graphpm.passes.tree import Leaf, leaves
from graphpm.pipeline.expansion import expand
from graphpm.serialization.files import write_file
from graphpm.tasks.job import Job

_ROLES = {"compile": "optimization", "pre-link": "pre-link", "link": "link-time optimization"}
_ADAPTORS = ("cgscc", "function", "loop", "loop-mssa")
_WHOLE = "none: it ran on the whole module"
_GRAPHPM = (sys.executable, "-P", "-m", "graphpm")


def check_folder(folder: Path) -> None:
    """Before the search, which may take hours."""
    with blame(folder):
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not existing.is_dir():
            raise Error(f"{existing}: is a file, and the findings need a folder")
        tempfile.TemporaryFile(dir=existing).close()


def describe(
    capture: Capture, module: str, job: Job, folder: Path, plugins: Sequence[str]
) -> dict[str, str]:
    """Writes the files, and returns the findings by their headings."""
    with blame(folder):
        folder.mkdir(parents=True, exist_ok=True)
    before = _save(folder / "before.ll", capture.before)
    outline = Source.read(before).parse().outline()
    if capture.scope == "codegen":
        stage, name = "code generation", capture.name
        files = _in_codegen(capture, job, outline, before)
    else:
        passes = leaves(expand(job.recipe, job.optimizer_target(outline.triple)))
        leaf = list(passes)[capture.index] if capture.index >= 0 else None
        stage, name = _stage(job, capture, leaf), leaf.item.text if leaf else capture.name
        files = _in_optimizer(capture, job, leaf, before, plugins)
    functions = ", ".join(map(_readable, capture.functions)) or _WHOLE
    loop = (
        {"loop": capture.unit.removeprefix("loop ").partition(" in function ")[0]}
        if capture.scope == "loop"
        else {}
    )
    return {"stage": stage, "module": module, "pass": name, "function": functions} | loop | files


def describe_in_clang(found: InClang, folder: Path) -> dict[str, str]:
    """As `describe`, for a pass that graphpm-cc has left to clang."""
    with blame(folder):
        folder.mkdir(parents=True, exist_ok=True)
    before = _save(folder / f"before{found.suffix}", found.before)
    after = _save(folder / f"after{found.suffix}", found.after)
    # As in "function (f)", "loop %3 in function f", "(f, g)" and "f".
    named = re.sub(r"^(.* in )?function |[()]", "", found.unit).split(", ")
    whole = found.unit.startswith(("[module]", "module ("))
    return {
        "stage": f"{'code generation' if found.suffix == '.s' else 'optimization'}, in clang",
        "pass": found.name,
        "function": _WHOLE if whole else ", ".join(map(_readable, named)),
    } | _files(before, after)


def _stage(job: Job, capture: Capture, leaf: Leaf | None) -> str:
    around = (*leaf.within, leaf.item) if leaf else ()
    scopes = {item.scope for item in around} or {capture.scope}
    scope = "CGSCC" if "cgscc" in scopes else "module" if scopes == {"module"} else "function"
    point = next((f", at {item.point}" for item in around if item.point), "")
    return f"{_ROLES[job.recipe.role]}, in a {scope} stage{point}"


def _in_optimizer(
    capture: Capture, job: Job, leaf: Leaf | None, before: Path, plugins: Sequence[str]
) -> dict[str, str]:
    after = _save(before.with_name("after.ll"), capture.after)
    text = leaf.item.text if leaf else capture.name
    # Inside the same adaptors, it gets the same form of loop and the same order of SCCs.
    for adaptor in reversed([item.name for item in leaf.within] if leaf else []):
        text = f"{adaptor}({text})" if adaptor in _ADAPTORS else text
    command = ["opt", str(before), f"-passes={text}", "--schedule=serial", "-S"]
    command += [f"-load-pass-plugin={plugin}" for plugin in plugins]
    command += _llvm_options(job)
    listed = _run([*_GRAPHPM, *command, "-opt-bisect-limit=0"]).stderr
    line = rf"pass \((\d+)\) {re.escape(f'{capture.name} on {capture.unit}')}$"
    number = re.search(line, listed, re.MULTILINE)
    command += [f"-opt-bisect={number[1]}", "-opt-bisect-verbose=false"] if number else []
    found = _files(before, after) | {"replay": shlex.join(["graphpm", *command])}
    if _comparable(_run([*_GRAPHPM, *command]).stdout) != _comparable(capture.after):
        found["note"] = (
            "the replay's IR is not quite after.ll, as a text file keeps neither the order of "
            "uses nor cached analyses. The rebuild is exact"
        )
    return found


def _in_codegen(
    capture: Capture, job: Job, outline: _native.Outline, before: Path
) -> dict[str, str]:
    target = job.code_target(outline)
    command = [toolchain.find("llc"), str(before), f"-O{target.level}", "-o", "-"]
    flags = {"mcpu": target.cpu, "mattr": target.features, "relocation-model": target.relocation}
    command += [f"-{name}={value}" for name, value in flags.items() if value]
    command += ["-function-sections", "-data-sections"] if target.sections else []
    command += _llvm_options(job)
    (_, without), (replay, with_it) = (_llc(command, capture.index + n) for n in (-1, 0))
    old = _save(before.with_name("before.s"), without.stdout)
    found = {"IR": str(before)} | _files(old, _save(old.with_name("after.s"), with_it.stdout))
    found["replay"] = shlex.join(replay)
    if f"running pass ({capture.index}) {capture.name} on " not in with_it.stderr:
        found["note"] = "llc numbers its passes differently, so its assembly is of another pass"
    return found


def _llc(command: list[str], limit: int) -> "tuple[list[str], subprocess.CompletedProcess[str]]":
    """llc itself would skip the one pass that must follow instruction selection."""
    limited = [*command, f"-opt-bisect-limit={limit}"]
    done = _run(limited)
    needed = re.search(rf"NOT running pass \((\d+)\) {REMOVES_LIFETIMES} ", done.stderr)
    if done.returncode and needed:
        limited = [*command, f"-opt-bisect=1-{limit},{needed[1]}"]
        done = _run(limited)
    return limited, done


def _files(before: Path, after: Path) -> dict[str, str]:
    """One new node renumbers all later metadata, so the diff leaves that out."""
    with tempfile.TemporaryDirectory(prefix="graphpm-") as folder:
        for path in (before, after):
            text = re.sub(rb"(?m)^!\d+ = .*\n", b"", path.read_bytes())
            Path(folder, path.name).write_bytes(re.sub(rb"!\d+", b"!_", text))
        labels = (f"--label={before.name}", f"--label={after.name}")
        pair = (f"{folder}/{before.name}", f"{folder}/{after.name}")
        difference = _run(["diff", "-u", "-F", "^define ", *labels, *pair]).stdout
    changes = _save(before.with_name("changes.diff"), difference)
    return {"before": str(before), "after": str(after), "diff": str(changes)}


def _llvm_options(job: Job) -> list[str]:
    return [f"-{name}={value}" if value else f"-{name}" for name, value in job.recipe.llvm_options]


def _comparable(ir: str) -> list[str]:
    """Comments name the file, and reading gives intrinsics their own attributes back."""
    lines = (line for line in ir.splitlines() if not line.startswith((";", "attributes #")))
    return [re.sub(r" #\d+|;.*", "", line) for line in lines]


def _readable(symbol: str) -> str:
    name = _native.demangle(symbol)
    return symbol if name == symbol else f"{name} [{symbol}]"


def _save(path: Path, text: str) -> Path:
    write_file(path, text.encode(errors="surrogateescape"))
    return path


def _run(command: Sequence[str]) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(command, capture_output=True, text=True, errors="surrogateescape")
