"""Each file in ll/ shows one step on a small module, and has its expectations inline, for
FileCheck.

Its first line names the step, and for a part the symbol whose part is meant:

    ; STEP: extract @f
"""

import re
from pathlib import Path

import pytest
from support import tool

import graphpm as gp
from graphpm.llvm import _native
from graphpm.tasks.load.summaries import summary_of
from graphpm.tasks.parts import compile as compiling
from graphpm.tasks.parts.work import PartWork

FILES = sorted(Path(__file__).with_name("ll").glob("*.ll"))


def given_to(monkeypatch, owner, name, place):
    """A list that gets the IR of the module in one argument of each call to this function."""
    real, texts = getattr(owner, name), []

    def spy(*arguments, **keywords):
        texts.append(arguments[place].text().decode())
        return real(*arguments, **keywords)

    monkeypatch.setattr(owner, name, spy)
    return texts


def in_shards(file):
    gp.Pipeline("function(sroa)").run(file, emit="obj", grain=1, scheduler="sync")


def extract(file, monkeypatch):
    texts = given_to(monkeypatch, PartWork, "host", 1)
    in_shards(file)
    return texts


def seal(file, monkeypatch):
    texts = given_to(monkeypatch, compiling, "generate_code", 0)
    in_shards(file)
    return texts


def summarize(file, _):
    bitcode = tool("opt", file, "-o", "-").stdout
    return [_native.read_own(summary_of(bitcode, 0).skeleton, "skeleton").text().decode()]


def assemble(file, monkeypatch):
    texts = given_to(monkeypatch, PartWork, "host", 1)
    gp.link([file], emit="obj", merge="regions", grain=1, scheduler="sync")
    return texts


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_step(file, monkeypatch):
    step, *symbol = file.read_text().splitlines()[0].removeprefix("; STEP: ").split()
    texts = globals()[step](file, monkeypatch)
    owns = rf"^define (?!available_externally).*{symbol[0]}\(.*\n(?! +indirectbr)" if symbol else ""
    (text,) = (text for text in texts if re.search(owns, text, re.MULTILINE))
    tool("FileCheck", file, stdin=text.encode())
