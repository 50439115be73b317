"""The cut into regions is a pure function of the summaries, so these tests need no IR."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from graphpm.cache.keys import derive
from graphpm.plan.goal import Goal, Merge
from graphpm.plan.task import given as known
from graphpm.serialization.envelope import Envelope
from graphpm.strategies import regions
from graphpm.strategies.protocol import Replies
from graphpm.strategies.request import LinkInputs, Request
from graphpm.summary import flags as bits
from graphpm.summary.module import Outline
from graphpm.summary.program import Program, ProgramInput
from graphpm.summary.symbols import Symbols

PLAIN = bits.FUNCTION | bits.DEFINED | bits.LOCAL
EACH = 10  # Functions in an input.


def program_of(sizes, calls):
    count = len(sizes)
    names = [f"f{n}" for n in range(count)]
    return Program(
        Outline(arch="x86_64", format="elf"),
        Symbols(names, [PLAIN] * count, sizes, [0] * count, calls, calls=calls),
        [ProgramInput(n, 1, False, f"input {n}", f"excerpt {n}") for n in range(count // EACH + 1)],
        [n // EACH for n in range(count)],
        [""] * count,
        names,
    )


def tasks_of(program, grain, **link):
    """The plan that follows the merge of the summaries."""
    inputs = LinkInputs([Envelope("a.o", "", (), (), b"")] * len(program.inputs), None, **link)
    goal = Goal("m", "obj", Merge("regions"), grain=grain)
    strategy = regions.link(
        Request(goal, inputs, known("job", None), lambda _: (), None, ()), inputs
    )
    next(strategy)
    return strategy.send(Replies({"merge-summaries": program}))


def regions_of(program, grain, **link):
    return [task for task in tasks_of(program, grain, **link) if task.shard]


def cache_key(task):
    return derive(task.arguments[2].region)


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
        assert (function in exported) == any(function in v.imported + v.visible for v in views)
        for view in views:
            if function in view.owned + view.imported:
                assert {*view.owned, *view.imported, *view.visible} >= set(callees)


@given(programs(), st.sampled_from([1, 100]))
def test_a_region_reads_in_full_just_the_inputs_that_it_defines_something_of(program, grain):
    for task in regions_of(program, grain):
        own = {f"input {int(name[1:]) // EACH}" for name in task.shard.functions}
        assert {key for key in task.inputs if key.startswith("input")} == own
        digests = (one.digest for one in task.arguments[2].region.inputs)
        assert {one for one in digests if one.startswith("input")} == own


@given(st.integers(0, 599), st.integers(1, 3000))
def test_an_edit_changes_few_of_the_regions(edited, size):
    program = program_of([200] * 600, [[n + 1] if n % 3 == 0 else [] for n in range(600)])
    sizes = [size if n == edited else 200 for n in range(600)]
    after = replace(program, merged=replace(program.merged, sizes=sizes))
    before = [cache_key(task) for task in regions_of(program, 2000)]
    changed = [task for task in regions_of(after, 2000) if cache_key(task) not in before]
    assert len(before) > 50 and len(changed) <= 6


def test_after_an_edit_the_regions_of_that_input_go_first():
    program = program_of([400] * 10 + [200] * 10, [[]] * 20)

    def first(**merge):
        return min(regions_of(program, 1, **merge), key=lambda task: task.rank).shard.size

    assert (first(), first(summarized=frozenset([0]))) == (400, 200)
