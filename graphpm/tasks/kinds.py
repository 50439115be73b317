"""The function for each kind of task that a plan can name, in the order in which IR meets them.

Each takes a `TaskContext`, then the task's arguments, then the values of its inputs. They are
named here and not imported, so that a job which is never split does not load what splits.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from graphpm.tasks.log import TaskResult

TaskFunction = Callable[..., TaskResult[Any]]

KINDS = {
    "read": "whole.read",
    "convert": "merge.convert",
    "merge": "merge.merge",
    "run-passes": "whole.run_passes",
    "skip": "whole.skip",
    "write": "whole.write",
    # A split.
    "summarize": "whole.summarize",
    "partition": "splitting.partition",
    "extract": "splitting.extract",
    "optimize": "shards.optimize",
    "optimize-sccs": "cgscc.walk",
    "splice": "splitting.splice",
    "rejoin": "splitting.rejoin",
    "compile": "shards.compile_",
    "release": "splitting.release",
    "join": "join.join",
    # Regions, in place of the merge and all after it.
    "summarize-input": "skeletons.summarize",
    "merge-summaries": "skeletons.merge_summaries",
    "prepare-regions": "regions.prepare",
    "begin-views": "views.begin",
    "extract-views": "views.extract",
    "release-summaries": "views.release",
    "region": "regions.compile_",
    "audit-cut": "cut_audit.audit",
    # Building again, unsplit.
    "checkpoint": "whole.checkpoint",
    "restore": "whole.restore",
    "compare": "join.compare",
    "cannot-compare": "join.cannot_compare",
    # For Python passes.
    "copy-for-hooks": "for_python.copy_for_hooks",
    "call-hooks": "for_python.call_hooks",
    "take-states": "for_python.take_states",
    "decide": "for_python.decide",
    "analyze": "for_python.analyze",
    "copy-for-analyses": "for_python.copy_for_analyses",
    "analyze-copy": "for_python.analyze_copy",
    "take-analyses": "for_python.take_analyses",
}


def function_for(kind: str) -> TaskFunction:
    module, name = KINDS[kind].split(".")
    function: TaskFunction = getattr(import_module(f"graphpm.tasks.{module}"), name)
    return function
