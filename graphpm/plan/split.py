"""Asks the schedule about a module's next stages, and lays out the shards that it answers with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from graphpm.errors import Error, explain
from graphpm.graph.stages import CODEGEN, INFERRED_ATTRIBUTES, LIVENESS, PipelineStage
from graphpm.plan import deferral
from graphpm.plan.goal import Goal
from graphpm.plan.legality import Case, Way, refusal
from graphpm.plan.parts import cgscc, shards
from graphpm.plan.parts.layout import Layout, Roles
from graphpm.plan.scheduling import answers, units
from graphpm.plan.scheduling.built_in import CHEAP, grain_for, parallel
from graphpm.plan.scheduling.interface import DEFER, Answer, Stage, Summary, Whole
from graphpm.plan.steps import Round
from graphpm.summary.module import ModuleSummary
from graphpm.summary.symbols import Symbols


@dataclass(frozen=True)
class Split:
    """Some stages, and the shards that are to go through them. It crosses the bridge by name."""

    stages: tuple[PipelineStage, ...]
    layout: Layout
    grain: int
    preview: tuple[str, ...]  # Passes whose findings on the whole module the shards are told.
    needs: tuple[str, ...]  # LLVM's module analyses that the shards are to have.
    makes_code: bool  # The shards are sealed and compiled, and not spliced back.
    has_python: bool
    self_contained: bool
    """The shards exchange nothing, and no pass looks at names. So a shard's bitcode can be the same
    whatever is edited elsewhere: it numbers its symbols from zero, and its types have no names."""
    final_debug_info: bool  # The join will leave each shard's as it is.
    preamble: str  # Assembly that every shard's object file needs.
    left_behind: str  # Why some functions go through the stages in the module, if any do.
    deferred: PipelineStage | None = None  # An earlier stage: see `deferral.py`.

    @property
    def is_walk(self) -> bool:
        """Whether it is for a CGSCC stage."""
        return self.stages[0].scope == "cgscc"

    @property
    def program_analyses(self) -> list[str]:
        """Those that are found across the shards, as no shard could find them alone."""
        sweeps = self.makes_code and any(LIVENESS in stage.stale for stage in self.stages)
        infers = any(one.startswith("cgscc(") for one in self.preview)
        return [LIVENESS] * sweeps + [INFERRED_ATTRIBUTES] * infers

    @property
    def analyses_at_start(self) -> tuple[str, ...]:
        """Of `needs`, those to have cached before the first stage. A stage that only asks for an
        analysis must find that it is not yet there."""
        asked = {a for stage in self.stages if stage.only_computes_carried for a in stage.needs}
        return tuple(a for a in self.needs if a not in asked or a in self.stages[0].needs)

    def after(self, deferred: deferral.Deferred, symbols: Symbols) -> "Split":
        """With each shard first taking its functions through that stage."""
        waiting, parts = deferred.waiting(symbols), []
        for part in self.layout.parts:
            assert part.walk
            own = tuple(function for function in part.owned if function in waiting)
            parts.append(replace(part, walk=part.walk._replace(deferred=own)))
        return replace(self, layout=replace(self.layout, parts=parts), deferred=deferred.stage)


def choose(stages: Sequence[PipelineStage], goal: Goal, module: ModuleSummary) -> Split | Whole:
    """`stages` are all of the pipeline's, with those that are over."""
    case = Case(goal, stages[module.position], module, past=stages[: module.position])
    if refused := refusal(Way.CUT, case):
        return refused
    ahead, no_code = stages[module.position :], None
    to_code = ahead[-1].scope == "codegen" and _reach(Way.ON_TO_CODE, ahead, case) == len(ahead)
    if not to_code or (no_code := refusal(Way.CODE, case)):
        if refused := no_code if len(ahead) == 1 and no_code else refusal(Way.SPLICE, case):
            return refused
        ahead = ahead[: _reach(Way.ON_TO_SPLICE, ahead, case)]
        while ahead[-1].scope == "module":  # It would do nothing.
            ahead = ahead[:-1]
    chosen = _scheduled(tuple(ahead), case, bool(deferral.walk_after(stages, goal, module)))
    if isinstance(chosen, Whole) and chosen is not DEFER and no_code and goal.schedule is parallel:
        return Whole(f"{chosen.reason}, and {no_code.reason}")  # It would have paid otherwise.
    return chosen


def of_regions(rounds: Sequence[Round], goal: Goal, program: ModuleSummary) -> Split | None:
    """The longest end of the pipeline through which a large region's shards could go on to code. It
    follows the inliner, and the last Python pass. Each region lays out its own shards, once it has
    got that far: see `parts/region_shards.py`."""
    if not any(step.drops_imports for step in rounds[-1].steps):
        return None
    steps = [step for one in rounds for step in one.steps]
    stages, dropped = [step.stage for step in steps], [step.drops_imports for step in steps]
    for first in range(dropped.index(True) + 1, len(stages) + 1):
        ahead = (*stages[first:], CODEGEN)
        case = Case(goal, ahead[0], program, past=stages[:first])
        if _reach(Way.ON_TO_CODE, ahead, case) < len(ahead) or refusal(Way.CUT | Way.CODE, case):
            continue
        return Split(
            ahead,
            Layout([], Roles((), ())),
            0,
            *_facts_to_send(ahead),
            makes_code=True,
            has_python=False,
            self_contained=True,
            final_debug_info=False,
            preamble=program.symbols.assembly.preamble,
            left_behind="",
        )
    return None


def _reach(way: Way, stages: Sequence[PipelineStage], case: Case) -> int:
    """How many of the stages a shard can go through, once it has been cut for the first."""
    cases = (case._replace(stage=stages[n], earlier=stages[:n]) for n in range(1, len(stages)))
    return next((len(one.earlier) for one in cases if refusal(way, one)), len(stages))


def _scheduled(stages: tuple[PipelineStage, ...], case: Case, can_defer: bool) -> Split | Whole:
    goal, module = case.goal, case.module
    stage = replace(_as_scheduled(stages), can_defer=can_defer)
    final_debug_info = bool(refusal(Way.ONE_DEBUG_INFO, case))
    find: Callable[[Symbols], units.Units] = units.of_functions
    if stage.scope == "cgscc":
        find = partial(units.of_calls, has_python=stage.has_python)
    if stage.makes_code:
        whole_units = bool(refusal(Way.COMPILE_UNITS, case))
        find = partial(units.of_objects, whole_units=whole_units, final_debug_info=final_debug_info)
    summary = Summary(module, goal.grain, find, goal.merge.size)
    groups = ask_schedule(goal, stage, summary, module)
    if isinstance(groups, Whole):
        return groups
    symbols, self_contained = module.symbols, not (stage.has_python or stage.scope == "cgscc")
    renames = self_contained and not refusal(Way.RENAMING, case)
    roles = Roles(
        symbols.stable_names if renames else symbols.names, sorted(symbols.assembly.named)
    )
    left_behind = None if stage.makes_code else refusal(Way.EVERY_FUNCTION, case)
    return Split(
        stages,
        _layout(stage, stages[0], summary, groups, roles),
        grain_for(stage, summary),
        *_facts_to_send(stages),
        makes_code=stage.makes_code,
        has_python=stage.has_python,
        self_contained=self_contained,
        final_debug_info=final_debug_info,
        preamble=symbols.assembly.preamble if stage.makes_code else "",
        left_behind=left_behind.reason if left_behind else "",
    )


def _as_scheduled(stages: Sequence[PipelineStage]) -> Stage:
    costs = (one.cost for stage in stages if stage.scope != "module" for one in stage.facts)
    return Stage(
        stages[0].scope,
        tuple(name for stage in stages for _, name in stage.passes),
        makes_code=stages[-1].scope == "codegen",
        has_python=any(stage.python for stage in stages),
        cost=sum(CHEAP if cost is None else cost for cost in costs),
    )


def ask_schedule(
    goal: Goal, stage: Stage, summary: Summary, module: ModuleSummary
) -> list[list[int]] | Whole:
    if goal.schedule is parallel:
        return _groups(parallel(stage, summary), stage, summary)
    _ = module.symbols  # A user's schedule is asked only once, so it must lack nothing.
    try:
        return _groups(goal.schedule(stage, summary), stage, summary)
    except Exception as problem:
        name = getattr(goal.schedule, "__name__", goal.schedule)
        culprit = f"{goal.name}: schedule '{name}', on a {stage.scope} stage"
        cause = None if isinstance(problem, Error) else problem
        raise Error(f"{culprit}: {explain(problem)}") from cause


def _groups(answer: Answer, stage: Stage, summary: Summary) -> list[list[int]] | Whole:
    if answer is DEFER and not stage.can_defer:
        raise Error("this stage cannot be deferred")
    if answer is None or isinstance(answer, Whole):
        return answer or Whole("the schedule left it whole")
    groups = answers.checked(answer, summary._units, by_calls=stage.scope == "cgscc")
    return groups or Whole("there is no function to spread")


def _layout(
    stage: Stage, first: PipelineStage, summary: Summary, groups: list[list[int]], roles: Roles
) -> Layout:
    found, grain = summary._units, grain_for(stage, summary)
    if stage.makes_code:
        return shards.for_code(found, groups, grain, roles)
    if stage.scope == "cgscc":
        # Only LLVM's own walk knows which functions a Python pass is to see a second time.
        spread = grain if first.simplifiers and not stage.has_python else None
        early = not stage.has_python and all(one.keeps_attributes for one in first.facts)
        return cgscc.for_walking(
            found, groups, spread, roles, all_data=stage.has_python, infers_early=early
        )
    return Layout(shards.for_splicing(found.symbols, groups, all_data=stage.has_python), roles)


def _facts_to_send(stages: Sequence[PipelineStage]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What shards are told of the whole module: `Split.preview`, and `Split.needs`."""
    carried = {analysis for stage in stages for analysis in stage.carried}
    wanted = {a for stage in stages for a in stage.needs if a not in stage.unavailable}
    # A shard cannot wait to hear what function-attrs finds in the others, so it is told what that
    # finds now. The passes in between keep all of that true, and seldom add to it.
    inferring = (stage for stage in stages[1:] if INFERRED_ATTRIBUTES in stage.stale)
    preview = sorted({f"cgscc({one.name})" for s in inferring for one in s.facts if one.refines})
    # These stages ask for the analyses themselves, and later ones count on that.
    if stages[0].scope == "cgscc" or any(stage.only_computes_carried for stage in stages):
        preview += (f"require<{analysis}>" for analysis in sorted(wanted))
    # A Python pass on another shard could make what is carried false.
    python = any(stage.python for stage in stages)
    return tuple(preview), tuple(sorted(wanted - carried if python else wanted))
