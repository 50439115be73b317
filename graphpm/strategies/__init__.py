"""How a module or a link is built, from top to bottom. Start at `fallback.build`.

    fallback.py         tries regions, then the whole module, then the whole module unsplit
    regions.py          a link that has no merged module
    summaries.py        its first steps
    python_rounds.py    its Python passes and program analyses
    whole.py            a module in one worker's memory, stage by stage
    shards.py           one split of that module: spliced back, in CGSCC rounds, or compiled
    parts.py            what shards and regions share: their tasks' order, and the join
    python_passes.py    what a stage's Python passes wait for

A strategy is a generator: `protocol.py`. It decides, and does none of the work itself.
"""
