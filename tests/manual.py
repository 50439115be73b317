"""Follows a page of the manual as a reader would: docs/contributing.md has the rules for a page."""

import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from support import BIN, ROOT, run

from graphpm.llvm.toolchain import find

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
_FENCE = re.compile(r"(?:^<!-- ([^\n]*) -->\n+)?^```([^\n]*)\n(.*?)^```", re.M | re.S)
_KEEP_STATE = 'trap \'env -0 PWD="$PWD" > "$_MANUAL_STATE"\' EXIT\n'


class Block(NamedTuple):
    remark: str  # The comment before it.
    language: str
    file: str  # Where the reader saves it, if anywhere.
    text: str


def blocks(page):
    for remark, label, text in _FENCE.findall(page.read_text()):
        language, _, file = label.partition(" ")
        yield Block(remark, language, file, text)


def prose(page):
    return _FENCE.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def shows(shown, printed, *, varies=False):
    """Whether `shown` is in `printed`, where `...` stands for any text."""
    if varies:
        shown, printed = (re.sub(r"\s*\d+([.,]\d+)*\s*", "0", text) for text in (shown, printed))
    at = 0
    for part in re.split(r"\s*\.\.\.\s*", shown.strip()):
        if (at := printed.find(part, at)) < 0:
            return False
        at += len(part)
    return True


def follow(page, folder):
    """Runs the page's blocks in turn, checks the output that it shows, and gives all they print."""
    (folder / "examples").symlink_to(ROOT / "examples")
    state = folder / ".state"
    path = os.pathsep.join([str(BIN), str(Path(find("clang")).parent), os.environ["PATH"]])
    shell = {**os.environ, "PATH": path, "PWD": str(folder), "_MANUAL_STATE": str(state)}
    printed = [""]
    for block in blocks(page):
        if block.remark.startswith("not run: ") or block.language == "plain":
            continue
        if block.file:
            saved = Path(shell["PWD"], block.file)
            saved.parent.mkdir(parents=True, exist_ok=True)
            saved.write_text(block.text)
        elif block.language == "python":
            done = run(sys.executable, "-c", block.text, cwd=shell["PWD"], env=shell)
            printed.append(done.out + done.err)
        elif block.language == "sh":
            script = f"exec 2>&1\n{_KEEP_STATE}{block.text}"
            done = run("bash", "-euo", "pipefail", "-c", script,
                       cwd=shell["PWD"], env=shell, ok=False)  # fmt: skip
            assert done.returncode == 0, f"{block.text}\ngave {done.returncode}:\n{done.out}"
            printed.append(done.out)
            shell = dict(one.split("=", 1) for one in state.read_text().split("\0") if one)
        else:
            assert block.language, f"this block does not say what it is:\n{block.text}"
            assert shows(block.text, printed[-1], varies=block.remark == "numbers vary"), (
                f"the page shows:\n{block.text}\nbut the block before it prints:\n{printed[-1]}"
            )
    return "".join(printed)
