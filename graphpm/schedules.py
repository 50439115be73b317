"""What a schedule of your own works with.

A schedule is a function that takes a `Stage` and a `Summary`, and divides the module's functions
into groups. Each group becomes a shard, which is a small module that one worker optimizes.
docs/schedules.md has an example and the rules.
"""

# Jedi takes a name as exported only if it has an `as`, when it reads this file as a stub.
from graphpm.plan.scheduling.built_in import parallel as parallel
from graphpm.plan.scheduling.built_in import serial as serial
from graphpm.plan.scheduling.interface import DEFER as DEFER
from graphpm.plan.scheduling.interface import Answer as Answer
from graphpm.plan.scheduling.interface import Function as Function
from graphpm.plan.scheduling.interface import Shard as Shard
from graphpm.plan.scheduling.interface import Stage as Stage
from graphpm.plan.scheduling.interface import Summary as Summary
from graphpm.plan.scheduling.interface import Unit as Unit
from graphpm.plan.scheduling.interface import Whole as Whole

__all__ = [
    "DEFER",
    "Answer",
    "Function",
    "Shard",
    "Stage",
    "Summary",
    "Unit",
    "Whole",
    "parallel",
    "serial",
]
