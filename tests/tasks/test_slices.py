"""A large input is cut into a slice for each region, which gives the code that the input gives."""

from pathlib import Path

import pytest
from links import FULL, THIN
from support import run, unoptimized

import graphpm as gp
from graphpm.plan.parts import slices

TINY = {"merge": "regions", "grain": 1}


def slicings(trace):
    return [span.details for span in trace.spans if span.name == "slice"]


@pytest.mark.parametrize("flags", [(FULL,), (THIN, "-g", "-fPIC")])
@pytest.mark.parametrize(
    "program", ["aliases", "assembly", "block_address", "comdats", "local_clash"]
)
def test_slices_give_the_bytes_that_the_inputs_give(tmp_path, monkeypatch, program, flags):
    modules = unoptimized(program, tmp_path, *flags)
    monkeypatch.setattr(slices, "_READERS", 10_000)
    plain = gp.link(modules, tmp_path / "plain", **TINY)
    monkeypatch.setattr(slices, "_READERS", 1)
    monkeypatch.setattr(slices, "_SMALL", 0)
    sliced = gp.link(modules, tmp_path / "sliced", **TINY)
    assert slicings(sliced.trace) and not slicings(plain.trace)
    assert not any("done over" in span.details.get("why", "") for span in sliced.trace.spans)
    assert (tmp_path / "sliced").read_bytes() == (tmp_path / "plain").read_bytes()


def large_input(cc, count, factor=3):
    text = f'__attribute__((used)) const char data[] = "{"abcdefghij" * 100 * count}";\n'
    for n in range(count):
        text += f"__attribute__((used, noinline)) int f{n}(int x) {{ return x * {n} + 1; }}\n"
    return cc("large.c", f'{text} int main(int n) {{ printf("%d", f7(n) * {factor}); }}', FULL)


def test_what_regions_read_grows_as_the_input_does(cc):
    def bytes_read(count):
        trace = gp.link([large_input(cc, count)], "out", **TINY).trace
        opened = [size for one in trace.tasks for _, size in one.details.get("inputs", ())]
        cut = [one.details["bytes"] for one in trace.tasks if one.name.startswith("slice-input")]
        return sum(opened) + sum(cut)

    assert bytes_read(200) < 2.2 * bytes_read(100)
    assert run("./out").out == "24"


def test_a_relink_cuts_no_slice_of_an_input_that_has_not_changed(cc):
    def relink(factor, other):
        files = [large_input(cc, 40, factor), cc("other.c", f"int other = {other};", FULL)]
        trace = gp.link(files, "out", cache_dir=Path("cache"), **TINY).trace
        cut = sum(one["cut"] for one in slicings(trace))
        return cut, sum(span.name == "assemble" for span in trace.spans), run("./out").out

    cut, _, printed = relink(3, 1)
    assert cut > 40 and printed == "24"
    assert relink(3, 2) == (0, 0, "24")
    assert relink(5, 2) == (cut, 1, "40")  # Only main's slice has changed.
