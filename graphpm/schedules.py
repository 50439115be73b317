"""What a schedule of your own works with.

A schedule is a function that takes a `Stage` and a `Summary`, and divides the module's functions
into groups. Each group becomes a shard, which is a small module that one worker optimizes.
docs/schedules.md has an example and the rules.
"""

from graphpm.plan.scheduling.built_in import parallel, serial
from graphpm.plan.scheduling.interface import Answer, Function, Shard, Stage, Summary, Unit, Whole

__all__ = ["Answer", "Function", "Shard", "Stage", "Summary", "Unit", "Whole", "parallel", "serial"]
