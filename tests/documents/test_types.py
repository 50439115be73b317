"""The manual's Python passes strict mypy, and editors find the installed package's types.

The manual leaves its `def` lines bare. They are annotated here, so that their bodies are checked.
"""

import ast
import re
import sys

import jedi
import pytest
from manual import PAGES, blocks
from support import ROOT, run

PRELUDE = """
import typing as _typing
import graphpm as _gp
from graphpm.python_passes.declare import Analysis as _Analysis
_T = _typing.TypeVar("_T")
def _result(analysis: _Analysis[_T]) -> _T: raise NotImplementedError
"""
BY_NAME = {
    "fn": "_gp.ir.Function",
    "function": "_gp.ir.Function",
    "module": "_gp.ir.Module",
    "scc": "list[_gp.ir.Function]",
    "loop": "_gp.analyses.Loop",
    "site": "_gp.CallSite",
    "event": "_gp.Event",
    "changed": "bool",
    "stage": "_gp.schedules.Stage",
    "shard": "_gp.schedules.Shard",
    "records": "list[_typing.Any]",
    "values": "_typing.Mapping[_gp.ir.Symbol, _typing.Any]",
}


def required(function):
    calls = (one for one in function.decorator_list if isinstance(one, ast.Call))
    lists = (word.value for call in calls for word in call.keywords if word.arg == "requires")
    return [analysis for one in lists for analysis in one.elts]


def annotate(function):
    parameters = [one for one in function.args.args if one.arg != "self"]
    is_schedule = [one.arg for one in parameters[:1]] == ["stage"]
    types = BY_NAME | ({"module": "_gp.schedules.Summary"} if is_schedule else {})
    for parameter, analysis in zip(parameters[1:], required(function), strict=False):
        if not parameter.annotation and not isinstance(analysis, ast.Constant):
            function.body[:0] = ast.parse(
                f"{parameter.arg} = _result({ast.unparse(analysis)})"
            ).body
            parameter.arg = f"_{parameter.arg}"
    for position, parameter in enumerate(parameters):
        # After the unit, a pass may get its initializer's state, which can be anything.
        known = types.get(parameter.arg, "_typing.Any") if position else types.get(parameter.arg)
        assert known or parameter.annotation, f"add '{parameter.arg}' to BY_NAME"
        parameter.annotation = parameter.annotation or ast.parse(known, mode="eval").body
    function.returns = function.returns or ast.parse("_typing.Any", mode="eval").body


def annotated(text):
    tree = ast.parse(text)
    for function in [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]:
        annotate(function)
    return PRELUDE + ast.unparse(tree)


def complaints(folder):
    """What mypy says of each file, in a folder that is far from the checkout."""
    for page in PAGES:
        for number, block in enumerate(one for one in blocks(page) if one.language == "python"):
            assert "type: ignore" not in block.text
            assert "import cast" not in block.text
            text = annotated(block.text)
            (folder / f"manual_{page.stem.replace('-', '_')}_{number}.py").write_text(text)
            if block.file:  # A later block may import it.
                (folder / block.file).write_text(text)
    (folder / "wrong.py").write_text(annotated(WRONG))
    for example in ROOT.glob("examples/**/*.py"):
        (folder / f"example_{example.stem}.py").write_text(example.read_text())
    command = sys.executable, "-m", "mypy", "--strict", "--untyped-calls-exclude=distributed"
    done = run(*command, ".", cwd=folder, ok=False)
    assert done.returncode == 1, done.out + done.err
    return [line for line in done.out.splitlines() if ": error: " in line]


WRONG = """
import graphpm as gp

@gp.function_pass(requires=[gp.analyses.loops])
def mistaken(fn, loops):
    fn.entry.terminator.in_instruction
    fn.instructions[0].users[0].in_user
    loops.outermost[0].clone(True).of(fn.entry).in_block
    gp.Pipeline("gvn").run("a.ll").trace.spans[0].in_span
    gp.schedules.Whole("why").in_schedule
"""


def test_the_manual_and_the_examples_pass_and_mistakes_do_not(tmp_path):
    found = complaints(tmp_path)
    assert [line for line in found if not line.startswith("wrong.py")] == []
    assert re.findall(r'no attribute "(in_\w+)"', "".join(found)) == re.findall(r"in_\w+", WRONG)


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("gp.", "function_pass"),
        ("gp.schedules.", "parallel"),
        ("gp.analyses.", "loops"),
        ("gp.Pipeline('gvn').run('a.ll').trace.", "spans"),
        ("def count(fn: gp.ir.Function):\n    fn.", "blocks"),
        ("def count(fn: gp.ir.Function):\n    fn.entry.terminator.", "opcode"),
        ("with gp.Module.read('a.ll').open() as module:\n    module.function('f').", "entry"),
    ],
)
def test_an_editor_completes(typed, offered, tmp_path):
    script = jedi.Script(
        f"import graphpm as gp\n{typed}",
        project=jedi.Project(tmp_path, environment_path=sys.executable),
    )
    assert offered in {one.name for one in script.complete()}
