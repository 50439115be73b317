"""What a scripted schedule works with. docs/schedules.md explains it."""

from graphpm.plan.schedule import parallel, serial
from graphpm.plan.summary import Answer, Function, Shard, Stage, Summary, Unit, Whole

__all__ = ["Answer", "Function", "Shard", "Stage", "Summary", "Unit", "Whole", "parallel", "serial"]
