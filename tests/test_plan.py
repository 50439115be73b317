"""The planner is a pure function, so here it is driven with made-up graphs and summaries.

`simulate` stands in for the engine and its workers. It only notes which passes would run.
"""

import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphpm.errors import Error
from graphpm.graph.dag import Dag
from graphpm.plan.goal import HOOKS, INPUT, JOB, RECORDS, CodeSummary, Goal, State
from graphpm.plan.planner import plan
from graphpm.plan.scheduling.built_in import SMALLEST_SPLIT, parallel, serial
from graphpm.plan.task import is_chain
from graphpm.summary.flags import DEFINED, FUNCTION
from graphpm.summary.module import ModuleSummary, Outline
from graphpm.summary.symbols import Symbols

SCOPES = {
    **dict.fromkeys(("gvn", "sroa", "instcombine", "unheard-of"), "function"),
    **dict.fromkeys(("inline", "function-attrs"), "cgscc"),
    **dict.fromkeys(("ipsccp", "globaldce", "constmerge", "verify"), "module"),
}


def graph_of(names):
    graph = Dag()
    for index, name in enumerate(names):
        scope = SCOPES[name]
        within = [] if scope == "module" else [scope]
        about = {"python": False, "point": None, "guard": None, "within": within}
        path = [index, *[0] * len(within)]
        node = f"{index}:{name}"
        graph.add_node(node, kind="pass", name=name, scope=scope, index=index, path=path, **about)
        if index:
            graph.add_edge(f"{index - 1}:{names[index - 1]}", node, kind="order")
    return graph


def module_of(sizes, calls=None):
    count, calls = len(sizes), calls or [[] for _ in sizes]
    names, flags = [f"f{n}" for n in range(count)], [FUNCTION | DEFINED] * count
    symbols = Symbols(names, flags, sizes, [0] * count, calls, calls=calls)
    outline = Outline(arch="x86_64", format="elf", functions=count)
    return ModuleSummary(outline, small=sum(sizes) < SMALLEST_SPLIT, listed=symbols)


@st.composite
def modules(draw):
    sizes = draw(st.lists(st.sampled_from([5, 300, 9000]), min_size=1, max_size=7))
    callees = st.lists(st.integers(0, len(sizes) - 1), max_size=2, unique=True)
    return module_of(sizes, [draw(callees) for _ in sizes])


PIPELINES = st.lists(st.sampled_from(sorted(SCOPES)), max_size=8)
GOALS = st.builds(
    Goal,
    st.just("a.bc"),
    makes_code=st.booleans(),
    schedule=st.sampled_from([parallel, parallel, serial]),
    grain=st.sampled_from([None, 1, 400]),
    repeatable=st.booleans(),
)


def simulate(graph, goal, module, failing=False):
    """Returns the plans, and the indices of the passes that each function has been through."""
    state, plans, passes = State(), [], defaultdict(list)
    now = split = None

    def run(stages, functions):
        for function in functions:
            passes[function] += (index for stage in stages for index, _ in stage.passes)

    while step := plan(graph, goal, state):
        assert step == plan(graph, goal, state)
        check_edges(step, state)
        plans.append(step)
        told, everything = [], range(module.outline.functions)
        for task in step.tasks:
            match task.kind:
                case "read":
                    now = replace(module, listed=None)
                    passes.clear()
                case "checkpoint":
                    saved = now, {function: [*own] for function, own in passes.items()}
                case "restore":
                    now, passes = saved[0], defaultdict(list, saved[1])
                case "summarize":
                    now = replace(now, listed=module.listed)
                case "run-passes":
                    run(stages := [one.stage for one in task.arguments[0]], everything)
                    now = replace(now, position=now.position + len(stages), listed=None)
                case "partition":
                    (split,) = task.arguments
                case "optimize" | "optimize-sccs" | "compile":
                    run(split.stages, split.layout.shards[task.part].owned)
                    told += [CodeSummary(task.part, None, "no" * failing)] * split.makes_code
                case "rejoin":
                    now = replace(now, position=now.position + len(split.stages), listed=None)
        state = step.then.told([now, *told])
    assert state.output in state.values
    return plans, passes


def check_edges(step, before):
    keys = [task.key for task in step.tasks]
    assert len(set(keys)) == len(keys)
    assert step.then.values <= {*keys, *before.values}
    edges = nx.DiGraph()
    for place, task in enumerate(step.tasks):
        assert {*task.waits_for} <= {*keys[:place], *before.values, INPUT, JOB, HOOKS, RECORDS}
        edges.add_edges_from((key, task.key) for key in (*task.waits_for, "start"))
    on_module = [task.key for task in step.tasks if task.site == "module"]
    assert all(nx.has_path(edges, *pair) for pair in pairwise(on_module))


def kinds(plans):
    return [task.kind for step in plans for task in step.tasks]


@given(PIPELINES, GOALS, modules())
def test_each_function_goes_through_each_pass_once_and_in_order(names, goal, module):
    _, passes = simulate(graph_of(names), goal, module)
    for function in range(module.outline.functions):
        assert passes[function] == list(range(len(names)))


@given(PIPELINES, GOALS, modules())
def test_what_needs_the_whole_module_is_never_on_a_shard(names, goal, module):
    plans, _ = simulate(graph_of(names), goal, module)
    splits = [t.arguments[0] for step in plans for t in step.tasks if t.kind == "partition"]
    on_shards = {name for one in splits for stage in one.stages for _, name in stage.passes}
    assert on_shards.isdisjoint({"ipsccp", "unheard-of"})
    assert not (splits and goal.schedule is serial)


@given(PIPELINES, GOALS, modules())
def test_a_scripts_order_changes_no_task_and_no_input(names, goal, module):
    def unordered(order):
        plans, _ = simulate(graph_of(names), replace(goal, order=order), module)
        return [{t.key: (t.arguments, t.inputs, {*t.after}) for t in one.tasks} for one in plans]

    assert unordered(None) == unordered(lambda shard: -shard.number)


@given(PIPELINES, modules())
def test_failed_shards_are_done_over_unsplit(names, module):
    plans, passes = simulate(graph_of(names), Goal("a", None, True, grain=1), module, failing=True)
    (again,) = (place for place, step in enumerate(plans) if step.undoes)
    assert "partition" not in kinds(plans[again:])
    assert passes[0] == list(range(len(names)))


def test_passes_with_side_effects_are_never_repeated():
    goal, module = Goal("a.bc", None, True, grain=1, repeatable=False), module_of([5, 5])
    with pytest.raises(Error, match=r"a\.bc: no"):
        simulate(graph_of(["ipsccp"]), goal, module, failing=True)
    risky = replace(module, outline=replace(module.outline, debug_info=True))
    done = kinds(simulate(graph_of(["ipsccp"]), goal, risky, failing=True)[0])
    assert (done.count("run-passes"), done[-2:]) == (1, ["restore", "write"])


@given(PIPELINES, st.booleans())
def test_a_small_module_takes_three_tasks_and_no_scheduling(names, makes_code):
    plans, _ = simulate(graph_of(names), Goal("a", None, makes_code), module_of([5, 5]))
    assert kinds(plans) == ["read", *["run-passes"] * bool(names), "write"]
    assert all(is_chain(step.tasks) for step in plans)


@given(modules())
def test_a_shard_of_sccs_waits_for_those_that_hold_its_callees(module):
    plans, _ = simulate(graph_of(["inline"]), Goal("a", grain=1), module)
    tasks = [task for step in plans for task in step.tasks if task.kind == "optimize-sccs"]
    holder = {int(name[1:]): task for task in tasks for name in task.shard.functions}
    for caller, task in holder.items():
        for callee in module.symbols.calls[caller]:
            assert holder[callee].key in (task.key, *task.inputs)


def test_the_edges_decide_the_splits():
    def splits(*edges):
        graph = graph_of(["sroa", "gvn"])
        about = {"kind": "analysis", "scope": "module", "python": False}
        graph.add_node("aa", name="globals-aa", **about)
        graph.add_node("graph", name="callgraph", **about)
        for source, target, kind in edges:
            graph.add_edge(source, target, kind=kind)
        plans, _ = simulate(graph, Goal("a", grain=1), module_of([5, 5]))
        return [t.arguments[0].needs for one in plans for t in one.tasks if t.kind == "partition"]

    reads = ("aa", "1:gvn", "requires")
    assert splits() == [()]
    assert splits(reads) == [("globals-aa",)]
    assert splits(reads, ("0:sroa", "aa", "invalidates")) == [(), ("globals-aa",)]
    assert splits(("graph", "1:gvn", "requires")) == []  # That one cannot be sent to shards.


def test_planning_loads_no_llvm():
    code = "import sys, graphpm.plan.planner; sys.exit('graphpm.llvm._native' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
