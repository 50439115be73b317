"""Which stages can run on shards at all, and how many in one go.

Whatever is not known to be safe to split runs whole, with a reason. No schedule is asked about it.
"""

from collections.abc import Sequence, Set
from functools import cached_property
from itertools import pairwise

from graphpm.graph.stages import Stage
from graphpm.llvm import _native
from graphpm.llvm._native import FUNCTION, LOCAL
from graphpm.passes import facts
from graphpm.plan.summary import Whole
from graphpm.plan.symbols import Symbols

# ELF targets whose code generators treat each function alone. AMDGPU, for one, does not.
_SPLIT_ARCHES = frozenset({"x86_64", "i386", "aarch64", "riscv32", "riscv64"})
_OUTLINING_ARCHES = frozenset({"aarch64", "riscv32", "riscv64"})

# Intrinsics, attributes and metadata that tie functions to one another.
_NEVER_SPLIT = ("llvm.localescape", "llvm.localrecover", "llvm.icall.branch.funnel")
_ONE_OBJECT = (
    *("llvm.experimental.stackmap", "llvm.experimental.patchpoint", "llvm.experimental.gc."),
    *("llvm.gcroot", "llvm.pseudo_probe_desc", "split-stack"),
)


class ModuleView:
    """A module as it is now. Each answer is worked out only if asked for."""

    def __init__(self, module: _native.IRModule) -> None:
        self._module = module

    @cached_property
    def outline(self) -> _native.Outline:
        return self._module.outline()

    @cached_property
    def instructions(self) -> int:
        if "symbols" in vars(self):  # That saves a walk over the module.
            return sum(self.symbols.sizes[s] for s in self.symbols.having(FUNCTION))
        return self._module.instructions()

    @cached_property
    def symbols(self) -> Symbols:
        return Symbols.of(self._module)


def extent(stages: Sequence[Stage], module: ModuleView, walked: Set[str]) -> int | Whole:
    """How many of the stages still to run each shard could go through. `walked` are the CGSCC
    passes that have been over the whole call graph."""
    first = stages[0]
    if first.scope == "module":
        return Whole("module passes work across functions")
    if reason := _needs_whole(first, module) or _marker(module, _NEVER_SPLIT):
        return Whole(reason)
    if _reach_code(stages, module, walked):
        if not (reason := _needs_one_object(module)):
            return len(stages)
        if first.scope == "codegen":
            return Whole(reason)
    if module.outline.functions < 2:
        return Whole("there are no two functions to spread")
    return 1 if first.scope == "cgscc" else _spliced_together(stages, module)


def _marker(module: ModuleView, prefixes: tuple[str, ...]) -> str | None:
    outline = module.outline
    names = (
        *outline.intrinsics,
        *outline.function_attributes,
        *outline.module_flags,
        *outline.named_metadata,
    )
    return next((f"the module has {name}" for name in names if name.startswith(prefixes)), None)


def _needs_whole(stage: Stage, module: ModuleView) -> str | None:
    """Why this stage cannot run on a shard, if it cannot."""
    if stage.nested:
        return "it works across functions"
    if stage.scope == "cgscc" and (reason := _marker(module, ("openmp",))):
        return reason
    for _, name in stage.passes:
        if stage.scope != "module":
            known = name in facts.FUNCTION_PASSES or name in facts.CGSCC_PASSES
            if not known and name not in stage.python:
                return f"'{name}' is not known to keep to its own {stage.scope}"
        elif name not in facts.MODULE_PASSES:
            return f"'{name}' needs the whole module"
        elif (unless := facts.MODULE_PASSES[name].unless) and (reason := _marker(module, unless)):
            return reason
    unavailable = set(stage.needs) - facts.CARRIED - facts.RECOMPUTED
    if stage.scope == "function" and unavailable:
        return f"'{min(unavailable)}' cannot be sent to shards"
    return None


def _can_follow(stage: Stage, module: ModuleView) -> bool:
    """Whether a shard can go on to this stage without the module being put back together."""
    return stage.scope != "cgscc" and not _waits(stage) and not _needs_whole(stage, module)


def _waits(stage: Stage) -> bool:
    """For something that is worked out on the whole module, just before it."""
    return bool(stage.refresh or stage.analyses or stage.conditions)


def _reach_code(stages: Sequence[Stage], module: ModuleView, walked: Set[str]) -> bool:
    """Whether a shard can go through all of them, and become an object file."""
    # A Python pass may call any symbol by name, which only the whole module can resolve.
    if stages[0].scope == "cgscc" or stages[-1].scope != "codegen" or any(s.python for s in stages):
        return False
    passed: set[str] = set()
    for before, stage in pairwise(stages):
        passed |= before.names
        if stage.scope == "cgscc":
            local = stage.names <= facts.IDLE_CGSCC | (facts.REFINING & walked)
            fits = local and not _waits(stage) and not _needs_whole(stage, module)
        elif asks_for_globals_aa(stage):
            fits = passed <= facts.KEEP_GLOBALS_AA and not _waits(stage)
        else:
            fits = _can_follow(stage, module)
        if not fits:
            return False
    return True


def asks_for_globals_aa(stage: Stage) -> bool:
    """And does nothing else. A shard is given the answer as it was when the module was split."""
    return stage.scope == "module" and stage.names == {"require"} and stage.needs == ("globals-aa",)


def _spliced_together(stages: Sequence[Stage], module: ModuleView) -> int:
    """Function stages share one split if the module passes between them do nothing."""
    count = 1
    for position, stage in enumerate(stages[1:], 2):
        if stage.scope == "codegen" or not _can_follow(stage, module):
            break
        if stage.scope == "function":
            count = position
        elif any(facts.MODULE_PASSES[name].shardwise for _, name in stage.passes):
            break
    return count


def _needs_one_object(module: ModuleView) -> str | None:
    outline = module.outline
    triple = _native.parse_triple(outline.triple or _native.host_triple())
    if triple.format != "elf" or triple.arch not in _SPLIT_ARCHES:
        return f"code for {triple.normalized} is not known to be safe to generate in parts"
    if "minsize" in outline.function_attributes and triple.arch in _OUTLINING_ARCHES:
        return "the machine outliner works across functions"
    if "gc" in outline.function_attributes:
        return "a garbage collector's tables cover the whole object file"
    if reason := _marker(module, _ONE_OBJECT):
        return reason

    symbols = module.symbols
    if any(not symbols.names[symbol] for symbol in symbols.having(0, without=LOCAL)):
        return "a global symbol has no name"
    return symbols.assembly.obstacle or None
