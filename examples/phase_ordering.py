"""Searches for passes that make a module smaller than -Oz alone does.

python examples/phase_ordering.py module.bc
"""

import sys

import graphpm as gp

MOVES = ("default<Oz>", "mergefunc", "gvn-hoist", "gvn-sink", "newgvn", "simplifycfg", "iroutliner")
BEAM, DEPTH = 2, 2


def sizes(candidates: list[tuple[str, ...]]) -> dict[tuple[str, ...], int]:
    """Of what each object loads. Shared prefixes run once, and a candidate that fails drops out."""
    pipelines = [gp.Pipeline(*passes) for passes in candidates]
    results = gp.run_candidates(sys.argv[1], pipelines, emit="obj", timeout=60)
    pairs = zip(candidates, results, strict=True)
    return {passes: r.loaded_size for passes, r in pairs if not isinstance(r, gp.Error)}


baseline = ("default<Oz>",)
tried = sizes([baseline])
for _ in range(DEPTH):
    best = sorted(tried, key=lambda passes: tried[passes])[:BEAM]
    longer = [(*passes, move) for passes in best for move in MOVES]
    tried |= sizes([passes for passes in longer if passes not in tried])
winner = min(tried, key=lambda passes: tried[passes])
print(f"-Oz: {tried[baseline]} bytes")
print(f"best of {len(tried)}: {tried[winner]} bytes, by {','.join(winner)}")
