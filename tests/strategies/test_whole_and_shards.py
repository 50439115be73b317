"""A strategy does none of the work, so here it is driven with made-up graphs and summaries.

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

import graphpm as gp
from graphpm.errors import Error
from graphpm.graph.dag import Dag
from graphpm.graph.stages import derive_stages
from graphpm.passes.facts import placement
from graphpm.plan.goal import Goal, Merge
from graphpm.plan.scheduling.built_in import SMALLEST_SPLIT, parallel, serial
from graphpm.plan.scheduling.interface import Whole
from graphpm.plan.task import given as known
from graphpm.plan.task import is_chain
from graphpm.serialization.envelope import Envelope
from graphpm.strategies import fallback
from graphpm.strategies.protocol import Replies, Rewind
from graphpm.strategies.request import LinkInputs, Request
from graphpm.summary.flags import DEFINED, FUNCTION
from graphpm.summary.module import ModuleSummary, Outline
from graphpm.summary.symbols import Symbols
from graphpm.tasks.parts.compile import Compiled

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
        about |= placement(name, in_adaptor=bool(within), python=False)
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
    lambda *name, **fields: Goal(*name, **fields),  # So that the other fields keep their defaults.
    st.just("a.bc"),
    emit=st.sampled_from(["bc", "obj"]),
    schedule=st.sampled_from([parallel, parallel, serial]),
    grain=st.sampled_from([None, 1, 400]),
    repeatable=st.booleans(),
)


def strategy_for(graph, goal, source=None):
    stages = derive_stages(graph)
    return fallback.build(Request(goal, source, known("job", None), lambda _: stages, None, ()))


def simulate(graph, goal, module, failing=False):
    """Returns the plans, and the indices of the passes that each function has been through.
    A plan of no tasks stands for a `Rewind`."""
    strategy, plans, passes = strategy_for(graph, goal), [], defaultdict(list)
    now = split = replies = None

    def run(stages, functions):
        for function in functions:
            passes[function] += (index for stage in stages for index, _ in stage.passes)

    while True:
        try:
            plan = strategy.send(replies)
        except StopIteration as end:
            assert end.value.held
            return plans, passes
        plans.append(plan := [] if isinstance(plan, Rewind) else plan)
        check_edges(plan)
        replies, everything = Replies({}), range(module.outline.functions)
        for task in plan:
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
                case "run-on":
                    step, functions, *moves_on = task.arguments
                    run([step.stage], functions)
                    now = replace(now, position=now.position + len(moves_on), listed=None)
                case "partition":
                    (split,) = task.arguments
                case "optimize" | "optimize-sccs" | "compile":
                    part = split.layout.parts[task.shard.number]
                    run([split.deferred], part.walk.deferred if part.walk else ())
                    run(split.stages, part.owned)
                case "rejoin":
                    now = replace(now, position=now.position + len(split.stages), listed=None)
            compiled = Compiled(None, Whole("no") if failing else None)
            others = {"compile": compiled, "join": None, "write": None}
            replies.by_key[task.key] = others.get(task.kind, now)
            task.result.held[:] = ["its value"] * task.keep


def check_edges(plan):
    keys = [task.key for task in plan]
    assert len(set(keys)) == len(keys)
    edges = nx.DiGraph()
    for place, task in enumerate(plan):
        assert {*task.waits_for} <= {
            *keys[:place],
            *(k for k, ref in task.reads.items() if ref.held),
        }
        edges.add_edges_from((key, task.key) for key in (*task.waits_for, "start"))
    on_module = [task.key for task in plan if task.site == "module"]
    assert all(nx.has_path(edges, *pair) for pair in pairwise(on_module))


def kinds(plans):
    return [task.kind for plan in plans for task in plan]


def splits_of(plans):
    return [task.arguments[0] for plan in plans for task in plan if task.kind == "partition"]


@given(PIPELINES, GOALS, modules())
def test_each_function_goes_through_each_pass_once_and_in_order(names, goal, module):
    _, passes = simulate(graph_of(names), goal, module)
    for function in range(module.outline.functions):
        assert passes[function] == list(range(len(names)))


@given(PIPELINES, GOALS, modules())
def test_what_needs_the_whole_module_is_never_on_a_shard(names, goal, module):
    plans, _ = simulate(graph_of(names), goal, module)
    splits = splits_of(plans)
    on_shards = {name for one in splits for stage in one.stages for _, name in stage.passes}
    assert on_shards.isdisjoint({"ipsccp", "unheard-of"})
    assert not (splits and goal.schedule is serial)


@given(PIPELINES, GOALS, modules())
def test_a_scripts_order_changes_no_task_and_no_input(names, goal, module):
    def unordered(order):
        plans, _ = simulate(graph_of(names), goal._replace(order=order), module)
        return splits_of(plans), [{t.key: (t.inputs, {*t.after}) for t in one} for one in plans]

    assert unordered(None) == unordered(lambda shard: -shard.number)


@given(PIPELINES, modules())
def test_failed_shards_are_done_over_unsplit(names, module):
    plans, passes = simulate(graph_of(names), Goal("a", "obj", grain=1), module, failing=True)
    (again,) = (place for place, plan in enumerate(plans) if not plan)
    assert "partition" not in kinds(plans[again:])
    assert passes[0] == list(range(len(names)))


def test_passes_with_side_effects_are_never_repeated():
    goal, module = Goal("a.bc", "obj", grain=1, repeatable=False), module_of([5, 5])
    with pytest.raises(Error, match=r"a\.bc: no"):
        simulate(graph_of(["ipsccp"]), goal, module, failing=True)
    risky = replace(module, outline=replace(module.outline, debug_info=True))
    done = kinds(simulate(graph_of(["ipsccp"]), goal, risky, failing=True)[0])
    assert (done.count("run-passes"), done[-2:]) == (1, ["restore", "write"])


@given(PIPELINES, st.sampled_from(["bc", "obj"]))
def test_a_small_module_takes_three_tasks_and_no_scheduling(names, emit):
    plans, _ = simulate(graph_of(names), Goal("a", emit), module_of([5, 5]))
    assert kinds(plans) == ["read", *["run-passes"] * bool(names), "write"]
    assert all(map(is_chain, plans))


@given(modules())
def test_a_shard_of_sccs_waits_for_those_that_hold_its_callees(module):
    plans, _ = simulate(graph_of(["inline"]), Goal("a", grain=1), module)
    tasks = [task for plan in plans for task in plan if task.kind == "optimize-sccs"]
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
        return [split.needs for split in splits_of(plans)]

    reads = ("aa", "1:gvn", "requires")
    assert splits() == [()]
    assert splits(reads) == [("globals-aa",)]
    assert splits(reads, ("0:sroa", "aa", "invalidates")) == [(), ("globals-aa",)]
    assert splits(("graph", "1:gvn", "requires")) == []  # That one cannot be sent to shards.


def link_graph(without=None):
    """That of lto<O2>, perhaps without the edges of one kind at one analysis."""
    graph = gp.Pipeline("lto<O2>").graph("x86_64-unknown-linux-gnu")
    for source, target, kind in list(graph.edges(data="kind")):
        if without in ((kind, graph.nodes[end]["name"]) for end in (source, target)):
            graph.remove_edge(source, target)
    return graph


@pytest.mark.parametrize(
    "analysis", ["symbol-liveness", "read-only-variables", "inferred-attributes"]
)
def test_regions_have_a_program_analysis_only_if_a_pass_requires_it(analysis):
    def anticipated(graph):
        inputs = LinkInputs([Envelope("a.o", "", (), (), b"")], None)
        *_, merging = next(strategy_for(graph, Goal("m", "obj", Merge("regions")), inputs))
        return merging.arguments[-2]

    assert all(found := anticipated(link_graph()))
    field = analysis.removeprefix("symbol-").replace("-", "_")
    assert anticipated(link_graph(("requires", analysis))) == found._replace(**{field: False})


def test_shards_find_a_program_analysis_again_only_if_a_pass_has_invalidated_it():
    def last_split(graph):
        plans, _ = simulate(graph, Goal("m", "obj"), module_of([9000] * 4))
        split, compiling = splits_of(plans)[-1], plans[-2]
        kept_for_liveness = all(task.keep for task in compiling if task.kind == "extract")
        return "cgscc(function-attrs)" in split.preview, kept_for_liveness

    assert last_split(link_graph()) == (True, True)
    assert last_split(link_graph(("invalidates", "inferred-attributes"))) == (False, True)
    assert last_split(link_graph(("invalidates", "symbol-liveness"))) == (True, False)


def test_a_passs_node_says_where_it_may_run():
    graph, goal = graph_of(["sroa", "gvn"]), Goal("a", grain=1)
    assert len(splits_of(simulate(graph, goal, module_of([5, 5]))[0])) == 1
    graph.nodes["1:gvn"]["runs_on"] = []
    (step,) = simulate(graph, goal, module_of([5, 5]))[0][1][0].arguments[0]
    assert step.whole == "'gvn' is not known to keep to its own function"


def test_planning_loads_no_llvm():
    code = "import sys, graphpm.plan.split, graphpm.plan.parts.regions\n"
    code += "sys.exit('graphpm.llvm._native' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
