"""The cut into regions is a pure function of the summaries, so these tests need no IR."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from graphpm.plan import region_tasks
from graphpm.plan.goal import Goal, Merge, State
from graphpm.summary import flags as bits
from graphpm.summary.module import Outline
from graphpm.summary.program import InputSummary, Program
from graphpm.summary.symbols import Symbols

PLAIN = bits.FUNCTION | bits.DEFINED | bits.LOCAL | bits.INLINABLE
EACH = 10  # Functions in an input.


def program_of(sizes, calls):
    count = len(sizes)
    names = [f"f{n}" for n in range(count)]
    return Program(
        Outline(arch="x86_64", format="elf"),
        Symbols(names, [PLAIN] * count, sizes, [0] * count, calls, calls=calls),
        [InputSummary(n, f"input {n}", excerpt=f"excerpt {n}") for n in range(count // EACH + 1)],
        [n // EACH for n in range(count)],
        [""] * count,
        names,
    )


def tasks_of(program, grain, **merge):
    inputs = range(len(program.inputs))
    asked = Merge((), tuple(1 for _ in inputs), choice="regions", **merge)
    state = State(summaries=tuple(("summaries", n) for n in inputs))
    return region_tasks.plan(Goal("m", asked, grain=grain), state, program).tasks


def regions_of(program, grain, **merge):
    return [task for task in tasks_of(program, grain, **merge) if task.shard]


@st.composite
def programs(draw):
    sizes = draw(st.lists(st.sampled_from([3, 60, 400]), min_size=1, max_size=35))
    callees = st.lists(st.integers(0, len(sizes) - 1), max_size=3, unique=True)
    return program_of(sizes, [draw(callees) for _ in sizes])


@given(programs(), st.sampled_from([1, 100, 1000]))
def test_each_function_has_one_region_which_exports_it_if_another_names_it(program, grain):
    tasks = tasks_of(program, grain)
    (exported,) = (task.arguments[0].exported for task in tasks if task.kind == "begin-views")
    views = [view for task in tasks if task.kind == "extract-views" for view in task.arguments[0]]
    for function, callees in enumerate(program.symbols.calls):
        assert sum(function in view.owned for view in views) == 1
        assert (function in exported) == any(function in v.copies + v.others for v in views)
        for view in views:
            if function in view.owned + view.copies:
                assert {*view.owned, *view.copies, *view.others} >= set(callees)


@given(programs(), st.sampled_from([1, 100]))
def test_a_region_reads_in_full_just_the_inputs_that_it_defines_something_of(program, grain):
    for task in regions_of(program, grain):
        own = {f"input {int(name[1:]) // EACH}" for name in task.shard.functions}
        assert {key for key in task.inputs if key.startswith("input")} == own
        assert {one for one in task.arguments[1].digests if one.startswith("input")} == own


@given(st.integers(0, 599), st.integers(1, 3000))
def test_an_edit_changes_few_of_the_regions(edited, size):
    program = program_of([200] * 600, [[n + 1] if n % 3 == 0 else [] for n in range(600)])
    sizes = [size if n == edited else 200 for n in range(600)]
    after = replace(program, symbols=replace(program.symbols, sizes=sizes))
    before = [task.arguments[1] for task in regions_of(program, 2000)]
    changed = [task for task in regions_of(after, 2000) if task.arguments[1] not in before]
    assert len(before) > 50 and len(changed) <= 6


def test_after_an_edit_the_regions_of_that_input_go_first():
    program = program_of([400] * 10 + [200] * 10, [[]] * 20)

    def first(**merge):
        return max(regions_of(program, 1, **merge), key=lambda task: task.priority).shard.size

    assert (first(), first(summarized=frozenset([0]))) == (400, 200)
