"""Which stages can run on shards at all, and how many in one go.

Whatever is not known to be safe to split runs whole, with a reason. No schedule is asked about it.
No pass is known here by name: a stage has what the graph says of its passes and their analyses.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

from graphpm.graph.stages import PipelineStage
from graphpm.plan.scheduling.interface import Whole
from graphpm.summary.flags import FUNCTION, LOCAL, RUNTIME_NAME
from graphpm.summary.module import ModuleSummary, Outline
from graphpm.summary.symbols import Symbols

# ELF targets whose code generators treat each function alone. AMDGPU, for one, does not.
_SPLIT_ARCHES = frozenset({"x86_64", "i386", "aarch64", "riscv32", "riscv64"})
_OUTLINING_ARCHES = frozenset({"aarch64", "riscv32", "riscv64"})

# Intrinsics, attributes and metadata that tie functions to one another.
_NEVER_SPLIT = ("llvm.localescape", "llvm.localrecover", "llvm.icall.branch.funnel")
_ONE_OBJECT = (
    *("llvm.experimental.stackmap", "llvm.experimental.patchpoint", "llvm.experimental.gc."),
    *("llvm.gcroot", "llvm.pseudo_probe_desc", "split-stack"),
)
# CFI, devirtualization, allocation tokens and OpenMP's passes look at the whole program, and a
# profile has large functions inlined that no region would import.
_WHOLE_PROGRAM = (
    *("llvm.type.", "llvm.public.type.test", "Virtual Function Elim", "Cross-DSO CFI"),
    *("cfi.functions", "openmp", "ProfileSummary", "CSProfileSummary"),
    *("llvm.alloc.token", "sanitize_alloc_token"),
)


def extent(
    stages: Sequence[PipelineStage], module: ModuleSummary, past: Sequence[PipelineStage]
) -> int | Whole:
    """How many of the stages still to run each shard could go through. The first is no module
    stage."""
    first, outline = stages[0], module.outline
    if reason := _needs_whole(first, outline) or outline.having(_NEVER_SPLIT):
        return Whole(reason)
    if _reach_code(stages, outline, past):
        reason = _needs_one_object(outline, lambda: module.symbols)
        if not (reason := reason or module.symbols.assembly.obstacle):
            return len(stages)
        if first.scope == "codegen":
            return Whole(reason)
    if outline.functions < 2:
        return Whole("there are no two functions to spread")
    if first.scope != "cgscc":
        return _spliced_together(stages, outline)
    return Whole(reason) if (reason := _runtime_namesake(module.symbols)) else 1


def _needs_whole(stage: PipelineStage, outline: Outline) -> str | None:
    """Why this stage cannot run on a shard, if it cannot."""
    if stage.nested:
        return "it works across functions"
    if stage.scope == "cgscc" and (reason := outline.having(("openmp",))):
        return reason
    for one in stage.facts:
        if not one.fits_shard and stage.scope == "module":
            return f"'{one.name}' needs the whole module"
        if not one.fits_shard:
            return f"'{one.name}' is not known to keep to its own {stage.scope}"
        if reason := outline.having(one.unless):
            return reason
    if stage.scope == "function" and stage.unavailable:
        return f"'{stage.unavailable[0]}' cannot be sent to shards"
    return None


def _can_follow(stage: PipelineStage, outline: Outline) -> bool:
    """Whether a shard can go on to this stage without the module being put back together."""
    return stage.scope != "cgscc" and not _waits(stage) and not _needs_whole(stage, outline)


def _waits(stage: PipelineStage) -> bool:
    """For something that is worked out on the whole module, just before it."""
    return bool(stage.refresh or stage.analyses or stage.conditions)


def _reach_code(
    stages: Sequence[PipelineStage], outline: Outline, past: Sequence[PipelineStage]
) -> bool:
    """Whether a shard can go through all of them, and become an object file."""
    # A Python pass may call any symbol by name, which only the whole module can resolve.
    if stages[0].scope == "cgscc" or stages[-1].scope != "codegen" or any(s.python for s in stages):
        return False
    walked = {one for s in past if s.scope == "cgscc" and not s.conditions for one in s.facts}
    still_true = True  # Of the analyses that are computed at the split, and carried.
    for before, stage in pairwise(stages):
        still_true &= all(one.keeps_carried for one in before.facts)
        if stage.scope == "cgscc":
            local = all(one.idle or (one.refines and one in walked) for one in stage.facts)
            fits = local and not _waits(stage) and not _needs_whole(stage, outline)
        elif stage.only_computes_carried:
            fits = still_true and not _waits(stage)
        else:
            fits = _can_follow(stage, outline)
        if not fits:
            return False
    return True


def _spliced_together(stages: Sequence[PipelineStage], outline: Outline) -> int:
    """Function stages share one split if the module passes between them do nothing."""
    count = 1
    for position, stage in enumerate(stages[1:], 2):
        if stage.scope == "codegen" or not _can_follow(stage, outline):
            break
        after_python = any(earlier.python for earlier in stages[: position - 1])
        if after_python and any(name not in stage.python for _, name in stage.passes):
            break  # LLVM's passes must not see attributes that an edit in another shard made false.
        if stage.scope == "function":
            count = position
        elif not all(one.idle for one in stage.facts):
            break
    return count


def against_regions(outline: Outline, symbols: Symbols, *, unusual_dwarf: bool) -> str | None:
    """Why a program must be merged whole, if it must."""
    if outline.debug_info and (unusual_dwarf or not outline.plain_dwarf):
        return "its debug info is of a kind whose compile units cannot be joined"
    whole_program = outline.having(_NEVER_SPLIT + _WHOLE_PROGRAM)
    return whole_program or _needs_one_object(outline, lambda: symbols)


def _runtime_namesake(symbols: Symbols) -> str | None:
    """LLVM binds the call that it makes of `llvm.round` to any static called `round`. So the
    program may be right only if the inliner deletes that static, which it may not do in shards."""
    for static in symbols.having(FUNCTION | LOCAL | RUNTIME_NAME):
        return f"the static '{symbols.names[static]}' could take calls that are for the library"
    return None


def _needs_one_object(outline: Outline, listed: Callable[[], Symbols]) -> str | None:
    if outline.format != "elf" or outline.arch not in _SPLIT_ARCHES:
        return f"code for {outline.target} is not known to be safe to generate in parts"
    if "minsize" in outline.attributes and outline.arch in _OUTLINING_ARCHES:
        return "the machine outliner works across functions"
    if "gc" in outline.attributes:
        return "a garbage collector's tables cover the whole object file"
    if reason := outline.having(_ONE_OBJECT):
        return reason

    symbols = listed()
    if any(not symbols.names[symbol] for symbol in symbols.having(0, without=LOCAL)):
        return "a global symbol has no name"
    return None
