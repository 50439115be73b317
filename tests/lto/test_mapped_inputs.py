"""A link's inputs stay in their files, and a file that changes meanwhile is never believed."""

import os
import threading
from pathlib import Path

import pytest
from links import FULL, link
from support import run, tool

import graphpm as gp

HOW = {"merge": "regions", "grain": 1, "cache_dir": "cache"}


def large(cc, name, letter):
    """lld maps a file of 16 kB or more."""
    text = f'const char data[] = "{letter * 40_000}"; int at(int n) {{ return data[n * 999]; }}'
    return cc(name, text, FULL)


def link_while(change, files):
    """The schedule is asked once the inputs are summarized, and before any region is read."""

    def schedule(stage, module):
        change()
        return gp.schedules.parallel(stage, module)

    gp.link(files, "out", schedule=schedule, **HOW)
    return run("./out").out


@pytest.fixture(params=["a.o", "liba.a"])
def files(request, cc):
    main = cc("main.c", 'int at(int); int main(int n) { printf("%c", at(n)); }', FULL)
    tool("llvm-ar", "rcs", "liba.a", large(cc, "a.c", "a"))
    return [main, request.param]


def test_a_file_that_is_replaced_is_still_linked_as_it_was(cc, files):
    other = Path(large(cc, "b.c", "b"))
    assert link_while(lambda: other.replace(files[1]), files) == "a"


def test_so_is_one_that_goes_while_lld_is_still_reading_the_others(files):
    os.mkfifo("pipe")

    def remove_and_go_on():
        with Path("pipe").open("wb") as pipe:
            Path(files[1]).unlink()
            pipe.write(Path(files[0]).read_bytes())

    threading.Thread(target=remove_and_go_on, daemon=True).start()
    link(files[1], "-Wl,pipe")
    assert run("./out").out == "a"


@pytest.mark.parametrize("size", [0, None])
def test_a_file_that_is_written_into_fails_the_link_and_leaves_the_cache_sound(files, size):
    path, before = Path(files[1]), Path(files[1]).read_bytes()
    other = before[:9000] + b"\x55" * 100 + before[9100:]
    with pytest.raises(gp.Error, match=r"a\.o.*: the file has changed during the link"):
        link_while(lambda: path.write_bytes(other[:size]), files)
    path.write_bytes(before)
    assert link_while(lambda: None, files) == "a"


def test_a_file_is_mapped_only_while_the_link_runs(files):
    maps, seen = Path("/proc/self/maps"), []
    link_while(lambda: seen.append(maps.read_text()), files)
    whole = str(Path(files[1]).resolve())
    assert whole in seen[0] and whole not in maps.read_text()
