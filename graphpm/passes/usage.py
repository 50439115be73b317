"""Which analyses each of LLVM's passes uses and invalidates, from the table for this LLVM."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from graphpm.llvm.toolchain import MAJOR


class PassUsage(NamedTuple):
    """What `tools/observe_passes.py` saw this version of LLVM do. Each maps a name to analyses."""

    requires: dict[str, list[str]]
    invalidates: dict[str, list[str]]
    analysis_requires: dict[str, list[str]]


@cache
def observed() -> PassUsage:
    table = json.loads(Path(__file__).with_name(f"observed-{MAJOR}.json").read_bytes())
    return PassUsage(table["requires"], table["invalidates"], table["analysis_requires"])


def keeps_cfg(name: str) -> bool:
    """No pass updates the dominance frontier, so that survives just when the CFG does."""
    return "domfrontier" not in observed().invalidates.get(name, ["domfrontier"])
