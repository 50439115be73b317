"""What is to be done to a module: plain data that every one of its tasks is given."""

from dataclasses import dataclass, field
from functools import lru_cache

from graphpm.errors import Error
from graphpm.graph.build import Graph, planned_graph
from graphpm.graph.stages import CODEGEN, Stage, derive_stages
from graphpm.llvm import _native
from graphpm.llvm.target import Target
from graphpm.pipeline.expansion import expand
from graphpm.pipeline.recipe import Recipe
from graphpm.plan.schedule import SCHEDULES
from graphpm.python_passes.user_code import Portable
from graphpm.serialization.cache import Store
from graphpm.tasks.caching import Cache, CacheKeys


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    emit: str  # "bc", "ll", "obj", "asm", or "merge": an envelope for the LTO merge.
    schedule: Portable
    grain: int | None
    target: Target
    """For code generation. An empty triple or relocation model follows the module."""
    audit: bool = False
    keep_ir: bool = False  # Beside the code, as it was when code generation began.
    store: Store | None = None
    missing: tuple[str, ...] = ()  # Functions that the link has no definition of.
    unsplit: str = ""  # Why nothing is to be split, whatever the schedule.
    cache_keys: CacheKeys | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        if self.recipe.writes_for_lto and self.emit != "bc":
            raise Error("-module-summary, -module-hash and -thinlto-bc need bitcode as the output")
        if self.store and not self.recipe.reporting_option:
            object.__setattr__(
                self, "cache_keys", CacheKeys.of(self.recipe, self.store, self.audit)
            )

    @property
    def repeatable(self) -> bool:
        """Whether it can be done over without anyone noticing. A user's pass may have effects."""
        recipe = self.recipe
        return not (recipe.python_passes or recipe.native_plugins or recipe.catalog.analyses)

    @property
    def compares(self) -> bool:
        """Whether code from shards is to be compared with that of the whole module."""
        return self.audit and self.recipe.role == "link" and self.emit == "obj"

    @property
    def cache(self) -> Cache | None:
        """Of whole modules. No key could cover a user's schedule."""
        if not self.cache_keys or self.schedule.value not in SCHEDULES.values():
            return None
        return self.cache_keys.for_module(
            (self.emit, self.schedule.value.__name__, self.grain, self.target, self.keep_ir),
            self.missing,
            self.audit and bool(self.recipe.catalog.module_claimants),
            *(library.data for library in self.recipe.libraries),
        )

    def optimizer_target(self, triple: str) -> Target:
        """As lld or clang has it where graphpm stands in for them, and otherwise as `opt` has."""
        target = self.target._replace(triple=triple)
        as_opt = self.recipe.role != "link" and self.recipe.tuning is None
        return target._replace(level=0) if as_opt else target

    def code_target(self, outline: _native.Outline) -> Target:
        implied = "pic" if outline.position_independent else ""
        return self.target._replace(
            triple=outline.triple or _native.host_triple(),
            relocation=self.target.relocation or implied,
        )

    def stages(self, triple: str) -> tuple[Stage, ...]:
        stages = _stages(self.recipe, self.optimizer_target(triple), self.audit)
        return (*stages, CODEGEN) if self.emit in ("obj", "asm") else stages


def graph_of(recipe: Recipe, target: Target) -> Graph:
    passes = expand(recipe, target)
    return planned_graph(passes, recipe.catalog, pipeline=recipe.text, triple=target.triple)


@lru_cache(maxsize=64)
def _stages(recipe: Recipe, target: Target, audit: bool) -> tuple[Stage, ...]:
    # A module analysis can be checked only between stages.
    return derive_stages(graph_of(recipe, target), recipe.catalog.module_claimants if audit else ())
