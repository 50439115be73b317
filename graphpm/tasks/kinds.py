"""The function for each kind of task that a plan can name, in the order in which IR meets them.

Each takes a `TaskContext`, then the task's arguments, then the values of its inputs. They are
named here and not imported, so that a job which is never split does not load what splits.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from graphpm.observe.log import TaskResult

TaskFunction = Callable[..., TaskResult[Any]]

KINDS = {
    "read": "whole.read",
    "convert": "load.merge.convert",
    "merge": "load.merge.merge",
    "run-passes": "whole.run_passes",
    "skip": "whole.skip",
    "write": "whole.write",
    # A split.
    "summarize": "whole.summarize",
    "partition": "parts.extract.partition",
    "extract": "parts.extract.extract",
    "optimize": "parts.optimize.optimize",
    "optimize-sccs": "parts.cgscc.walk",
    "splice": "parts.extract.splice",
    "rejoin": "parts.extract.rejoin",
    "compile": "parts.optimize.compile_",
    "release": "parts.extract.release",
    "join": "parts.join.join",
    # Regions, in place of the merge and all after it.
    "summarize-input": "load.summaries.summarize",
    "merge-summaries": "load.summaries.merge_summaries",
    "prepare-regions": "parts.assemble.prepare",
    "begin-views": "views.begin",
    "extract-views": "views.extract",
    "release-summaries": "views.release",
    "region": "parts.assemble.compile_",
    "audit-cut": "audit.views.audit",
    # Building again, unsplit.
    "checkpoint": "whole.checkpoint",
    "restore": "whole.restore",
    "compare": "parts.join.compare",
    "cannot-compare": "parts.join.cannot_compare",
    # For Python passes.
    "copy-for-hooks": "python.between_stages.copy_for_hooks",
    "call-hooks": "python.between_stages.call_hooks",
    "take-states": "python.between_stages.take_states",
    "decide": "python.between_stages.decide",
    "analyze": "python.between_stages.analyze",
    "copy-for-analyses": "python.between_stages.copy_for_analyses",
    "analyze-copy": "python.between_stages.analyze_copy",
    "take-analyses": "python.between_stages.take_analyses",
}


def function_for(kind: str) -> TaskFunction:
    module, name = KINDS[kind].rsplit(".", 1)
    function: TaskFunction = getattr(import_module(f"graphpm.tasks.{module}"), name)
    return function
