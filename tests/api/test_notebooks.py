"""In a real Jupyter kernel, which talks over a socket file."""

import os
import re
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient
from support import BIN, ROOT

import graphpm as gp
from graphpm.llvm.toolchain import find

CRASHES = """
import ctypes
import graphpm as gp

wild = gp.function_pass(name="wild")(lambda fn: ctypes.string_at(8))
for crashing in ("trigger-crash-module", wild):
    try:
        gp.Pipeline(crashing).run(table)
    except gp.Crash as crash:
        print(str(crash).splitlines()[0])
print("the kernel lives, with", len(modules), "modules")
"""


def test_the_example_runs_and_a_crash_is_an_error(tmp_path, monkeypatch):
    path = [str(BIN), str(Path(find("clang")).parent), os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(path))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(CRASHES))
    kernel = AsyncKernelManager(transport="ipc", ip=str(tmp_path / "k"))
    NotebookClient(notebook, kernel, timeout=200).execute(cwd=ROOT / "examples", cleanup_kc=True)
    outputs = [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]
    module, graph, loads, diff, trace = (cell[-1]["data"] for cell in outputs[:5])
    measured, crashes = ("".join(one.get("text", "") for one in cell) for cell in outputs[5:])
    assert "@table_add</span>" in module["text/html"]
    assert all(shown["text/html"].startswith("<iframe") for shown in (graph, trace))
    assert "'table_add'" in loads["text/plain"]
    assert "\n-" in diff["text/plain"]
    sizes = [int(size.replace(",", "")) for size in re.findall(r"([\d,]+) bytes", measured)]
    assert len(sizes) == 4
    assert sizes[2] != sizes[0]
    assert "pass 'trigger-crash-module': crashed with SIGABRT" in crashes
    assert "'wild'" in crashes
    assert crashes.endswith("the kernel lives, with 3 modules\n")


def test_ir_and_diffs_stay_text():
    old = gp.Module('define void @"<img src=x>\\FF"() { ret void }', "<b>")
    new = gp.Module('define i8 @"<img src=x>\\FF"() { ret i8 1 }')
    for shown in (old._repr_html_(), old.diff(new)._repr_html_()):
        assert set(re.findall(r"<(\w+)", shown)) == {"pre", "span"}
        assert "&lt;img src=x&gt;" in shown
    assert {"-  ret void", "+  ret i8 1"} <= set(str(old.diff(new)).splitlines())
    assert not old.diff(old)
    with pytest.raises(gp.Error, match="compared with a module"):
        old.diff("a.bc")
