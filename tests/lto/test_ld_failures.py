"""A link that fails names the cause, keeps the old output and leaves no process behind."""

import os
import subprocess
from pathlib import Path

import pytest
from links import FULL, link
from support import BIN, GRAPHPM, eventually, graphpm, run

# clang would remove the output of a link that fails.
LINKS = {
    "graphpm-ld": (BIN / "graphpm-ld", "-e", "main", "--no-undefined"),
    "graphpm link": (*GRAPHPM, "link"),
}
WAIT = """import os, pathlib, time, graphpm as gp
@gp.module_pass(at="full-link-time-optimization-early")
def wait(module):
    pathlib.Path("pid").write_text(str(os.getpid()))
    os.rename("pid", "engine")
    for _ in range(600): time.sleep(0.1)
"""


@pytest.fixture
def main(cc):
    return cc("main.c", 'int main() { puts("linked"); }', FULL)


def status(pid):
    """The state and the parent."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    except OSError:
        return "Z", 0


def lld_of(engine):
    children = (p.read_text().split() for p in Path(f"/proc/{engine}/task").glob("*/children"))
    related = [status(engine)[1], *(pid for some in children for pid in some)]
    names = ("graphpm-ld\n", "ld.lld\n")  # The second is the copy that the engine starts.
    (lld,) = (pid for pid in related if Path(f"/proc/{pid}/comm").read_text() in names)
    return int(lld)


@pytest.mark.parametrize(
    ("way", "victim", "message"),
    [
        ("graphpm-ld", "engine", "graphpm: error: the LTO engine was killed by SIGKILL"),
        ("graphpm-ld", "lld", ""),
        ("graphpm link", "engine", ""),
        ("graphpm link", "lld", "graphpm: error: lld was killed by SIGKILL"),
    ],
)
def test_if_one_dies_the_other_ends(main, tmp_path, monkeypatch, way, victim, message):
    (tmp_path / "wait.py").write_text(WAIT)
    (tmp_path / "out").write_text("old")
    monkeypatch.setenv("GRAPHPM_FLAGS", load := "-load-pass-plugin=wait.py")
    command = [*LINKS[way], main, "-o", "out", *[load] * (way == "graphpm link")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        eventually((tmp_path / "engine").exists)
        engine = int((tmp_path / "engine").read_text())
        both = {"engine": engine, "lld": lld_of(engine)}
        os.kill(both[victim], 9)
        said = process.communicate(timeout=60)[1]
    eventually(lambda: all(status(pid)[0] == "Z" for pid in both.values()))
    assert process.returncode
    assert message in said
    assert "Traceback" not in said
    assert (tmp_path / "out").read_text() == "old"


@pytest.mark.parametrize("way", LINKS)
@pytest.mark.parametrize("output", ["main.o/out", "nowhere/out", "."])
def test_an_output_that_cannot_be_written_is_found_before_the_work(main, tmp_path, way, output):
    (tmp_path / "wait.py").write_text(WAIT)
    failed = run(*LINKS[way], main, "--load-pass-plugin=wait.py", "-o", output, ok=False)
    assert failed.returncode == 1
    assert f" {output}: " in failed.err
    assert "Traceback" not in failed.err


@pytest.mark.parametrize("way", LINKS)
def test_an_undefined_symbol_leaves_the_old_output(cc, tmp_path, way):
    (tmp_path / "out").write_text("old")
    main = cc("main.c", "int f(); int main() { return f(); }", FULL)
    assert "undefined symbol: f" in run(*LINKS[way], main, "-o", "out", ok=False).err
    assert (tmp_path / "out").read_text() == "old"


@pytest.mark.parametrize("name", ["a=b", "100%s", "with space", "missing"])
def test_a_link_needs_no_temporary_folder(main, tmp_path, monkeypatch, name):
    if name != "missing":
        (tmp_path / name).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / name))
    link(main)
    graphpm("link", main, "--grain=1", "-o", "other")
    assert run("./out").out == run("./other").out == "linked\n"
