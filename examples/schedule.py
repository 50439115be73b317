"""A custom schedule: four even shards for code generation.

graphpm link *.o --schedule examples/schedule.py:balanced -o program
"""

from graphpm.schedules import Answer, Stage, Summary, parallel

SHARDS = 4


def balanced(stage: Stage, module: Summary) -> Answer:
    """Deals the units out to the lightest shard, the largest first."""
    if not stage.makes_code:
        return parallel(stage, module)
    groups: list[list[str]] = [[] for _ in range(SHARDS)]
    loads = [0] * SHARDS
    for unit in sorted(module.units, key=lambda unit: -unit.size):
        lightest = loads.index(min(loads))
        groups[lightest] += unit.functions
        loads[lightest] += unit.size
    return groups
