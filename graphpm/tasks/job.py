"""What is to be done to a module: plain data that travels to its worker."""

from dataclasses import dataclass, field
from functools import lru_cache

from graphpm.cache.keys import PipelineKeys
from graphpm.cache.lookup import Cache
from graphpm.errors import Error
from graphpm.graph.build import about_graph, planned_graph
from graphpm.graph.dag import Dag
from graphpm.graph.stages import PipelineStage, derive_stages
from graphpm.llvm import _native
from graphpm.llvm.target import Target
from graphpm.pipeline.expansion import expand
from graphpm.pipeline.recipe import Recipe
from graphpm.plan.goal import Goal, Merge, Order
from graphpm.plan.scheduling.built_in import SCHEDULES
from graphpm.python_passes.declare import REPORT
from graphpm.python_passes.user_code import Portable
from graphpm.serialization.cache import Store
from graphpm.summary.module import Outline

_stages_of = lru_cache(maxsize=64)(derive_stages)


@dataclass(frozen=True)
class Job:
    recipe: Recipe = field(metadata={"in_key": False})  # `cache_keys` stands for it.
    emit: str  # "bc", "ll", "obj", "asm", or "merge": bitcode that is fit for the LTO merge.
    schedule: Portable = field(metadata={"in_key": False})  # Its name is.
    grain: int | None
    target: Target
    """For code generation. An empty triple or relocation model follows the module."""
    audit: bool = field(default=False, metadata={"in_key": False})
    keep_ir: bool = False  # Beside the code, as it was when code generation began.
    store: Store | None = field(default=None, metadata={"in_key": False})
    missing: tuple[str, ...] = ()  # Functions that the link has no definition of.
    cache_keys: PipelineKeys | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        if self.recipe.writes_for_lto and self.emit != "bc":
            raise Error("-module-summary, -module-hash and -thinlto-bc need bitcode as the output")
        if self.store and not self.recipe.whole_module_option:
            object.__setattr__(self, "cache_keys", PipelineKeys.of(self.recipe))

    @property
    def repeatable(self) -> bool:
        """Whether it can be run again without anyone noticing. A user's pass may have effects."""
        recipe = self.recipe
        return not (recipe.python_passes or recipe.native_plugins or recipe.catalog.analyses)

    def goal(
        self,
        name: str,
        merge: Merge | None = None,
        order: Order | None = None,
        *,
        numbering: bool = False,
    ) -> Goal:
        """What a plan needs to know of it. `numbering` is set under a bisection."""
        recipe, python = self.recipe, self.recipe.python_passes
        incomparable = "its passes would get other numbers" if numbering else ""
        return Goal(
            name,
            self.emit,
            merge or Merge(),
            self.schedule.value,
            self.grain,
            order,
            pipeline=recipe.text,
            options=dict(recipe.llvm_options),
            whole_module_option=recipe.whole_module_option or "",
            native_plugins=tuple(one.name for one in recipe.native_plugins),
            has_python=bool(python),
            with_effects=tuple(
                one.name for one in python if not one.is_pure and one.scope != "module"
            ),
            runtime=tuple(sorted({name for one in python for name in one.symbols})),
            has_reports=any(
                REPORT in one.hooks
                or any(map(recipe.catalog.is_reported, recipe.catalog.needs(one)))
                for one in python
            ),
            numbering=numbering,
            repeatable=self.repeatable,
            inlining_policy=next((one.name for one in python if one.is_policy), ""),
            codegen_hooks=bool(recipe.codegen_hooks),
            profile=recipe.profile[0],
            split_dwarf=bool(self.target.dwo),
            checked_after=self._checked_after,
            compares=self.audit and recipe.role == "link",
            incomparable=incomparable if self.emit == "obj" else "the output is no object file",
        )

    @property
    def _checked_after(self) -> frozenset[str]:
        return self.recipe.catalog.module_claimants if self.audit else frozenset()

    def cache_for(self, work: str | None) -> Cache | None:
        """`work` is that part of the keys, or None for work that has no key."""
        return (
            Cache(self.store, self.audit, work) if self.cache_keys and self.store and work else None
        )

    @property
    def cache(self) -> Cache | None:
        """Of whole modules. No key could cover a user's schedule."""
        if not self.cache_keys or self.schedule.value not in SCHEDULES.values():
            return None
        besides = self.schedule.value.__name__, bool(self._checked_after)
        libraries = [library.data for library in self.recipe.libraries]
        return self.cache_for(self.cache_keys.for_module(self, besides, libraries))

    def optimizer_target(self, triple: str) -> Target:
        """As lld or clang has it where graphpm stands in for them, and otherwise as `opt` has."""
        target = self.target._replace(triple=triple)
        as_opt = self.recipe.role != "link" and self.recipe.tuning is None
        return target._replace(level=0) if as_opt else target

    def code_target(self, outline: _native.Outline | Outline) -> Target:
        implied = "pic" if outline.position_independent else ""
        return self.target._replace(
            triple=outline.triple or _native.host_triple(),
            relocation=self.target.relocation or implied,
        )

    def graph(self, triple: str) -> Dag:
        return graph_of(self.recipe, self.optimizer_target(triple))

    def stages(self, triple: str) -> tuple[PipelineStage, ...]:
        return _stages_of(self.graph(triple), self._checked_after)


@lru_cache(maxsize=64)
def graph_of(recipe: Recipe, target: Target) -> Dag:
    passes = expand(recipe, target)
    return planned_graph(passes, recipe.catalog, **about_graph(recipe, target))
