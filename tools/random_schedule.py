"""Schedules that group functions at random, within the rules. One module gets one answer."""

import random
from collections import defaultdict

from graphpm.schedules import DEFER, Stage, Summary, parallel


def at_random(stage: Stage, module: Summary) -> object:
    """No unit comes before a group that it needs, so no two groups wait for each other."""
    dice = random.Random(module.instructions)
    if dice.random() < 0.1:
        return None
    if stage.can_defer and dice.random() < 0.7:
        return DEFER
    spread = dice.choice((1, 3, 20))
    places: list[int] = []
    groups: dict[int, list[str]] = defaultdict(list)
    for unit in module.units:
        places.append(max((places[n] for n in unit.needs), default=0) + dice.randint(0, spread))
        groups[places[-1]] += unit.functions
    return dice.sample(list(groups.values()), len(groups))


def few_regions(stage: Stage, module: Summary) -> object:
    """For `--merge regions`. With a small grain, each of them is then cut into shards."""
    if stage.scope != "program":
        return parallel(stage, module)
    dice = random.Random(module.instructions)
    groups: list[list[str]] = [[] for _ in range(dice.choice((1, 2, 3)))]
    for unit in module.units:
        dice.choice(groups).extend(unit.functions)
    return groups
