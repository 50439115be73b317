"""Partitioning is a pure function of a summary, so these tests need no IR."""

from dataclasses import replace

import networkx as nx
from hypothesis import given
from hypothesis import strategies as st

from graphpm.plan.parts import cgscc, shards
from graphpm.plan.parts.layout import Roles
from graphpm.plan.scheduling import answers, units
from graphpm.plan.scheduling.built_in import parallel
from graphpm.plan.scheduling.interface import Stage, Summary
from graphpm.summary import reach
from graphpm.summary.flags import DEFINED, FUNCTION, LOCAL, VARIABLE
from graphpm.summary.module import ModuleSummary, Outline
from graphpm.summary.symbols import Symbols

NO_ROLES = Roles((), ())


def split(symbols, grain, scope):
    find = units.of_calls if scope == "cgscc" else units.of_objects
    module = Summary(ModuleSummary(Outline(), listed=symbols), grain, find)
    found = module._units
    answer = parallel(Stage(scope, (), scope == "codegen", False, 0), module)
    return found, answers.checked(answer, found, by_calls=scope == "cgscc")


def layout_of(symbols, grain):
    return shards.for_code(*split(symbols, grain, "codegen"), grain, NO_ROLES)


@st.composite
def summaries(draw):
    count = draw(st.integers(2, 40))
    index = st.integers(0, count - 1)

    def each(strategy):
        return draw(st.lists(strategy, min_size=count, max_size=count))

    kinds = [FUNCTION, FUNCTION | DEFINED, FUNCTION | DEFINED | LOCAL, VARIABLE | DEFINED | LOCAL]
    return Symbols(
        [f"s{n}" for n in range(count)],
        sorted(each(st.sampled_from(kinds)), key=lambda flags: not flags & FUNCTION),
        each(st.integers(1, 300)),
        [0] * count,
        each(st.lists(index, max_size=3, unique=True)),
        {"comdat": draw(st.lists(st.lists(index, min_size=2, max_size=3), max_size=3))},
    )


@given(summaries(), st.integers(1, 1000))
def test_every_definition_has_one_owner_and_crossings_are_exported(symbols, grain):
    layout = layout_of(symbols, grain)
    owned = [symbol for shard in layout.parts for symbol in shard.owned]
    assert sorted(owned) == symbols.having(DEFINED)
    owner = {symbol: n for n, shard in enumerate(layout.parts) for symbol in shard.owned}
    for tie in symbols.ties["comdat"]:
        assert len({owner[symbol] for symbol in tie if symbol in owner}) <= 1
    for user, home in owner.items():
        for used in symbols.refs[user]:
            assert owner.get(used, home) == home or used in layout.roles.exported


@given(summaries(), st.integers(1, 1000))
def test_a_shard_of_a_walk_waits_for_its_callees_and_has_every_use_of_its_privates(symbols, grain):
    defined = symbols.having(FUNCTION | DEFINED)
    symbols = replace(symbols, calls=[[s for s in refs if s in defined] for refs in symbols.refs])
    shards = cgscc.for_walking(
        *split(symbols, grain, "cgscc"), None, NO_ROLES, all_data=False, infers_early=False
    ).parts
    owner = {function: n for n, shard in enumerate(shards) for function in shard.owned}
    assert sorted(owner) == defined
    for n, shard in enumerate(shards):
        assert all(earlier < n for earlier in shard.walk.inputs)
        assert {owner[c] for f in shard.owned for c in symbols.calls[f]} <= {n, *shard.walk.inputs}
        for user, refs in enumerate(symbols.refs):
            assert owner.get(user) == n or not set(refs) & set(shard.walk.private)


@given(summaries())
def test_components_are_networkxs_and_come_after_what_they_reach(symbols):
    edges = dict(enumerate(symbols.refs))
    found = reach.components(edges)
    assert sorted(found) == sorted(map(sorted, nx.strongly_connected_components(nx.DiGraph(edges))))
    place = {node: number for number, group in enumerate(found) for node in group}
    assert all(place[used] <= place[user] for user in edges for used in edges[user])


def functions(sizes):
    count = len(sizes)
    flags = [FUNCTION | DEFINED] * count
    return Symbols(list(sizes), flags, list(sizes.values()), [0] * count, [[]] * count)


def groups(sizes):
    symbols = functions(sizes)
    shards = layout_of(symbols, 1000).parts
    return {tuple(symbols.names[symbol] for symbol in shard.owned) for shard in shards}


@given(st.integers(0, 299), st.integers(1, 5000))
def test_an_edit_moves_only_the_boundaries_near_it(edited, size):
    before = {f"f{n}": 20 + n * 37 % 200 for n in range(300)}
    removed = {name: old for name, old in before.items() if name != f"f{edited}"}
    assert len(groups(before)) > 20
    for after in ({**before, f"f{edited}": size}, removed):
        assert len(groups(before) - groups(after)) <= 4


def test_only_a_single_function_makes_a_shard_of_over_twice_the_grain():
    sizes = {f"f{n}": 3000 if n % 50 == 7 else 20 + n * 37 % 200 for n in range(300)}
    large = [group for group in groups(sizes) if sum(map(sizes.get, group)) > 2000]
    assert sorted(large) == sorted((name,) for name, size in sizes.items() if size == 3000)


def test_a_strings_name_does_not_depend_on_the_strings_before_it():
    flags = [VARIABLE | DEFINED | LOCAL] * 3
    three = Symbols([".str", ".str.1", ".str.2"], flags, [1] * 3, [7, 8, 9], [[]] * 3)
    two = replace(three, names=[".str", ".str.1"], flags=flags[:2], digests=[7, 9])
    assert three.stable_names[2] == two.stable_names[1]
    assert len(set(three.stable_names)) == 3


def test_a_huge_static_initializer_does_not_wait_for_what_it_only_registers():
    tests, names = 100, ["constructor"]
    names += [f"{kind}{n}" for kind in ("register", "test") for n in range(tests)]
    registers = list(range(1, 1 + tests))
    refs = [registers, *([n + tests] for n in registers), *[[]] * tests, [0]]
    symbols = Symbols(
        [*names, "llvm.global_ctors"],
        [FUNCTION | DEFINED | LOCAL] * len(names) + [VARIABLE | DEFINED],
        [tests] + [20] * tests + [200] * tests + [1],
        [0] * len(refs),
        refs,
        calls=[registers, *[[]] * (len(refs) - 1)],
    )
    shards = walk_of(symbols, 2000)
    (own,) = (shard for shard in shards if 0 in shard.owned)
    waited_for = [f for shard in (own, *(shards[n] for n in own.walk.inputs)) for f in shard.owned]
    assert sum(function > tests for function in waited_for) < tests / 10


def walk_of(symbols, grain):
    return cgscc.for_walking(
        *split(symbols, grain, "cgscc"), grain, NO_ROLES, all_data=False, infers_early=True
    ).parts


def longest_chain(shards):
    chains = []
    for shard in shards:
        chains.append(shard.size + max((chains[n] for n in shard.walk.inputs), default=0))
    return max(chains)


def calling(sizes, calls):
    count = len(sizes)
    names, flags = [f"f{n}" for n in range(count)], [FUNCTION | DEFINED] * count
    return Symbols(names, flags, sizes, [0] * count, calls, calls=calls)


def test_many_callers_of_a_few_helpers_run_side_by_side_each_with_its_own_callees():
    helpers, callers = 20, 200
    own = [[n % helpers] for n in range(callers)]
    top = [[helpers + n, n * 7 % helpers] for n in range(callers)]
    shards = walk_of(calling([60] * (helpers + 2 * callers), [*[[]] * helpers, *own, *top]), 1000)
    assert sum(shard.size for shard in shards) > 6 * longest_chain(shards)
    owner = {function: n for n, shard in enumerate(shards) for function in shard.owned}
    assert all(owner[helpers + n] == owner[helpers + callers + n] for n in range(callers))


def test_a_chain_of_functions_that_are_too_large_to_inline_runs_side_by_side():
    shards = walk_of(calling([5000] * 10, [[], *([n] for n in range(9))]), 8000)
    assert longest_chain(shards) < 2 * 5000


def test_the_edges_of_a_long_chain_of_shards_grow_as_it_does():
    shards = walk_of(calling([5] * 1000, [[], *([n] for n in range(999))]), 1)
    assert len(shards) == 1000 and max(len(shard.walk.inputs) for shard in shards) == 2
