"""The inliner's wrapper holds one walk of the SCCs, and a move may ask it for two."""

import pytest

import graphpm as gp
from graphpm.passes.tree import leaves

STEPS = "\n".join(f"store volatile i32 {n}, ptr %p" for n in range(78))
# Only the threshold of -O3, and not a bare inliner's, lets this be inlined.
IR = f"""
define void @callee(ptr %p) {{ {STEPS}  ret void }}
define void @caller(ptr %p) {{ call void @callee(ptr %p)  ret void }}
"""


def passes_of(pipeline):
    names = [leaf.item.name for leaf in leaves(pipeline.expand())]
    return [f"{name}#{names[:n].count(name)}" for n, name in enumerate(names)]


@pytest.mark.parametrize("distance", [1, 2, 3, 4])
def test_it_moves_up_and_keeps_its_threshold(distance):
    passes = passes_of(gp.Pipeline("default<O3>"))
    place = passes.index("inline#0") - distance
    moved = gp.Pipeline(f"default<O3>,move-before<{passes[place]}>(inline#0)")
    passes.insert(place, passes.pop(place + distance))
    assert passes_of(moved) == passes
    assert "call void" in str(gp.Pipeline("cgscc(inline)").run(gp.Module(IR)).module)
    assert "call void" not in str(moved.run(gp.Module(IR)).module)
