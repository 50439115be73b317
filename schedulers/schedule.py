"""Decides, for each stage, whether it runs whole or on shards.

A decision rests on the stages, the module and the grain, and never on the number of workers, so
the output does not either. Whatever is not known to be safe to split runs whole, with a reason.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from graphpm.graph.stages import Stage
from graphpm.llvm import _native
from graphpm.llvm._native import DEFINED, DO_NOT_CALL, LOCAL, RUNTIME_NAME
from graphpm.passes import facts
from graphpm.schedulers.symbols import Symbols

DEFAULT_GRAIN = 4000
# Each object file repeats the debug types that its functions use, so fewer are better.
DEBUG_GRAIN = 16000

# Below these sizes, in instructions, shards cost more than they save.
_SMALL_FOR_CODE = 8000
_SMALL_FOR_SPLICING = 30000
SMALL_FOR_PYTHON = 10000
# A trip through bitcode and back costs about as much as passes that add up to 6.
_CHEAP = 20

# ELF targets whose code generators treat each function alone. AMDGPU, for one, does not.
_SPLIT_ARCHES = frozenset({"x86_64", "i386", "aarch64", "riscv32", "riscv64"})
_OUTLINING_ARCHES = frozenset({"aarch64", "riscv32", "riscv64"})

# Intrinsics, attributes and metadata that tie functions to one another.
_NEVER_SPLIT = ("llvm.localescape", "llvm.localrecover", "llvm.icall.branch.funnel")
_ONE_OBJECT = (
    *("llvm.experimental.stackmap", "llvm.experimental.patchpoint", "llvm.experimental.gc."),
    *("llvm.gcroot", "llvm.pseudo_probe_desc", "split-stack"),
)


@dataclass(frozen=True)
class Whole:
    reason: str


@dataclass(frozen=True)
class Split:
    stages: int  # How many consecutive stages each shard runs.
    for_code: bool  # The last of them is code generation, so nothing is spliced back.
    grain: int


Decision = Whole | Split


class ModuleView:
    """What a schedule may ask about a module. Each answer is worked out only if asked for."""

    def __init__(self, module: _native.Module) -> None:
        self._module = module

    @cached_property
    def outline(self) -> _native.Outline:
        return self._module.outline()

    @cached_property
    def symbols(self) -> Symbols:
        return Symbols.of(self._module)


Schedule = Callable[[Sequence[Stage], ModuleView, int | None], Decision]
"""Given the stages still to run and the grain, decides about the first stage. An explicit grain
also splits small modules and cheap stages."""


def serial(stages: Sequence[Stage], module: ModuleView, grain: int | None) -> Decision:
    return Whole("the schedule is serial")


def parallel(stages: Sequence[Stage], module: ModuleView, grain: int | None) -> Decision:
    first = stages[0]
    if first.scope not in ("function", "codegen"):
        return Whole(f"{first.scope} passes work across functions")
    if reason := _needs_whole(first, module):
        return Whole(reason)
    # A Python pass may call any symbol by name, which only the whole module can resolve.
    fusable = stages[-1].scope == "codegen" and not any(stage.python for stage in stages)
    if fusable and all(_can_follow(stage, module) for stage in stages[1:]):
        decision = _into_code(stages, module, grain)
        if isinstance(decision, Split) or first.scope == "codegen":
            return decision
    return _and_back(stages, module, grain)


def _into_code(stages: Sequence[Stage], module: ModuleView, grain: int | None) -> Decision:
    if grain is None and module.outline.instructions < _SMALL_FOR_CODE:
        return Whole("the module is small")
    if reason := _needs_one_object(module, after_passes=len(stages) > 1):
        return Whole(reason)
    usual = DEBUG_GRAIN if module.outline.debug_info else DEFAULT_GRAIN
    return Split(len(stages), for_code=True, grain=grain or usual)


def _and_back(stages: Sequence[Stage], module: ModuleView, grain: int | None) -> Decision:
    count = _spliced_together(stages, module)
    cost = sum(
        facts.FUNCTION_PASSES.get(name, _CHEAP)
        for stage in stages[:count]
        if stage.scope == "function"
        for _, name in stage.passes
    )
    if grain is None and cost < _CHEAP:
        return Whole("the stage is cheap")
    python = any(stage.python for stage in stages[:count])
    small = SMALL_FOR_PYTHON if python else _SMALL_FOR_SPLICING
    if grain is None and module.outline.instructions < small:
        return Whole("the module is small")
    if module.outline.functions < 2:
        return Whole("there are no two functions to spread")
    if reason := _marker(module, _NEVER_SPLIT):
        return Whole(reason)
    return Split(count, for_code=False, grain=grain or DEFAULT_GRAIN)


SCHEDULES: dict[str, Schedule] = {"parallel": parallel, "serial": serial}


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
    if stage.scope == "cgscc" or stage.nested:
        return "it works across functions"
    for _, name in stage.passes:
        if stage.scope == "function":
            if name not in facts.FUNCTION_PASSES and name not in stage.python:
                return f"'{name}' is not known to keep to its own function"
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
    return not stage.refresh and not stage.analyses and not _needs_whole(stage, module)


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


def _needs_one_object(module: ModuleView, *, after_passes: bool) -> str | None:
    outline = module.outline
    triple = _native.parse_triple(outline.triple or _native.host_triple())
    if triple.format != "elf" or triple.arch not in _SPLIT_ARCHES:
        return f"code for {triple.normalized} is not known to be safe to generate in parts"
    if "minsize" in outline.function_attributes and triple.arch in _OUTLINING_ARCHES:
        return "the machine outliner works across functions"
    if "gc" in outline.function_attributes:
        return "a garbage collector's tables cover the whole object file"
    if reason := _marker(module, _NEVER_SPLIT + _ONE_OBJECT):
        return reason

    symbols = module.symbols
    if any(not symbols.names[symbol] for symbol in symbols.having(0, without=LOCAL)):
        return "a global symbol has no name"
    # The code generator calls these by name, and would find them only in their own shard.
    for symbol in symbols.having(RUNTIME_NAME):
        if symbols.flags[symbol] & LOCAL or (symbols.module_asm and symbol in symbols.named_by_asm):
            return f"the module has its own '{symbols.names[symbol]}', which code generation calls"
    # A shard keeps a function that turns out dead for as long as another shard might call it.
    # That must not raise an error that the whole module would not.
    if after_passes and symbols.having(DO_NOT_CALL, without=DEFINED):
        return "calls that must be optimized away have to go before code generation"
    if after_passes and symbols.inline_asm and _marker(module, ("llvm.is.constant",)):
        return "assembly that must be optimized away has to go before code generation"
    return None
