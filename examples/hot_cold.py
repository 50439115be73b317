"""Optimizes functions with loops for speed and all others for size, and compares the code's size.

python examples/hot_cold.py module.bc
"""

import sys

import graphpm as gp


@gp.function_analysis(requires=[gp.analyses.loops])
def temperature(fn: gp.ir.Function, loops: gp.analyses.Loops) -> str:
    """A profile would know better: see `fn.metadata["prof"]`."""
    return "hot" if len(loops) and "cold" not in fn.attributes else "cold"


mixed = gp.per_function(temperature, {"hot": "default<O3>", "cold": "default<Oz>"})
for name, pipeline in (("O3", gp.Pipeline("default<O3>")), ("hot/cold", gp.Pipeline(mixed))):
    code = pipeline.run(sys.argv[1], emit="obj").data
    print(f"{name}: {len(code)} bytes")
