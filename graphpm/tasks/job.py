"""What is to be done to a module: plain data that travels to its worker."""

from dataclasses import field
from functools import lru_cache

from graphpm.cache.lookup import Cache, CacheKeys
from graphpm.errors import Error
from graphpm.frozen import frozen
from graphpm.graph.build import about_graph, planned_graph
from graphpm.graph.dag import Dag
from graphpm.llvm import _native, options
from graphpm.llvm.target import Target
from graphpm.pipeline import identity
from graphpm.pipeline.expansion import expand
from graphpm.pipeline.recipe import Recipe
from graphpm.plan.goal import Goal, Merge, Order
from graphpm.plan.scheduling.built_in import SCHEDULES, parallel, serial
from graphpm.python_passes.user_code import Portable
from graphpm.serialization.cache import Store
from graphpm.summary.module import Outline


@frozen
class Job:
    recipe: Recipe
    emit: str  # "bc", "ll", "obj", "asm", or "merge": bitcode that is fit for the LTO merge.
    schedule: Portable
    grain: int | None
    target: Target
    """For code generation. An empty triple or relocation model follows the module."""
    audit: bool = False
    keep_ir: bool = False  # Beside the code, as it was when code generation began.
    store: Store | None = None
    missing: tuple[str, ...] = ()  # Functions that the link has no definition of.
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

    def goal(self, name: str, merge: Merge | None, order: Order | None, *, numbering: bool) -> Goal:
        """What a plan needs to know of it. `numbering` is set under a bisection."""
        recipe, given = self.recipe, dict(self.recipe.llvm_options)
        reporting = recipe.reporting_option
        unsplit = f"-{reporting} reports on the whole module" if reporting else ""
        incomparable = "its passes would get other numbers" if numbering else ""
        policy = next((one.name for one in recipe.python_passes if one.is_policy), None)
        return Goal(
            name,
            merge,
            makes_code=self.emit in ("obj", "asm"),
            schedule=self.schedule.value,
            grain=self.grain,
            order=order,
            repeatable=self.repeatable,
            unsplit=merge.why if merge and merge.unsplit else unsplit,
            inlines_whole=f"the inlining policy '{policy}' sees the whole module" if policy else "",
            one_object=self._one_object,
            real_names=not options.NEED_NAMES.isdisjoint(given),
            unusual_dwarf=bool(self.target.dwo) or not options.UNUSUAL_DWARF.isdisjoint(given),
            checked_after=recipe.catalog.module_claimants if self.audit else frozenset(),
            compares=self.audit and recipe.role == "link",
            incomparable=incomparable if self.emit == "obj" else "the output is no object file",
        )

    @property
    def against_regions(self) -> str:
        """Why a link must merge the whole program, whatever that is. Empty if it need not."""
        recipe = self.recipe
        named = [
            *(one.name for one in recipe.python_passes),
            *(p.name for p in recipe.native_plugins),
        ]
        named += (item.name for item in recipe.written() if item.name in ("internalize", "when"))
        if self.emit != "obj":
            return "the output is " + ("assembly" if self.emit == "asm" else "IR")
        if self.schedule.value is not parallel:
            return "the schedule is " + ("serial" if self.schedule.value is serial else "a script")
        if named:
            return f"the pass '{named[0]}' needs the whole program"
        if not identity.only_edits_ir(recipe):
            return "the pipeline has a pass that may need the whole program"
        if recipe.profile[0]:
            return "the link has a profile"
        given = (name for name, _ in recipe.llvm_options if name in options.NEED_NAMES)
        if option := recipe.reporting_option or next(given, None):
            return f"-{option} works on the whole module"
        return self._one_object

    @property
    def _one_object(self) -> str:
        if self.emit == "asm":
            return "assembly is written as one file"
        if self.recipe.codegen_hooks:
            return "a C++ plugin has a callback before code generation"
        on = (
            name for name, value in self.recipe.llvm_options if value not in ("0", "false", "never")
        )
        return next(filter(None, map(options.ONE_OBJECT.get, on)), "")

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

    def code_target(self, outline: _native.Outline | Outline) -> Target:
        implied = "pic" if outline.position_independent else ""
        return self.target._replace(
            triple=outline.triple or _native.host_triple(),
            relocation=self.target.relocation or implied,
        )

    def graph(self, triple: str) -> Dag:
        return graph_of(self.recipe, self.optimizer_target(triple))


@lru_cache(maxsize=64)
def graph_of(recipe: Recipe, target: Target) -> Dag:
    passes = expand(recipe, target)
    return planned_graph(passes, recipe.catalog, **about_graph(recipe, target))
