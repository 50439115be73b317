"""Partitioning is a pure function of a summary, so these tests need no IR."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from graphpm.llvm._native import DEFINED, FUNCTION, LOCAL, VARIABLE
from graphpm.schedulers import partition
from graphpm.schedulers.symbols import Symbols


@st.composite
def summaries(draw):
    count = draw(st.integers(2, 40))
    index = st.integers(0, count - 1)

    def each(strategy):
        return draw(st.lists(strategy, min_size=count, max_size=count))

    kinds = [FUNCTION, FUNCTION | DEFINED, FUNCTION | DEFINED | LOCAL, VARIABLE | DEFINED | LOCAL]
    return Symbols(
        [f"s{n}" for n in range(count)],
        each(st.sampled_from(kinds)),
        each(st.integers(1, 300)),
        [0] * count,
        each(st.lists(index, max_size=3, unique=True)),
        {"comdat": draw(st.lists(st.lists(index, min_size=2, max_size=3), max_size=3))},
    )


@given(summaries(), st.integers(1, 1000))
def test_every_definition_has_one_owner_and_crossings_are_exported(symbols, grain):
    layout = partition.for_code(symbols, grain)
    owned = [symbol for shard in layout.shards for symbol in shard.owned]
    assert sorted(owned) == symbols.having(DEFINED)
    owner = {symbol: n for n, shard in enumerate(layout.shards) for symbol in shard.owned}
    for tie in symbols.ties["comdat"]:
        assert len({owner[symbol] for symbol in tie if symbol in owner}) <= 1
    for user, home in owner.items():
        for used in symbols.refs[user]:
            assert owner.get(used, home) == home or used in layout.exported


def functions(sizes):
    count = len(sizes)
    flags = [FUNCTION | DEFINED] * count
    return Symbols(list(sizes), flags, list(sizes.values()), [0] * count, [[]] * count)


def groups(sizes):
    symbols = functions(sizes)
    shards = partition.for_code(symbols, 1000).shards
    return {tuple(symbols.names[symbol] for symbol in shard.owned) for shard in shards}


@given(st.integers(0, 299), st.integers(1, 5000))
def test_an_edit_moves_no_boundary_but_its_own(edited, size):
    before = {f"f{n}": 20 + n * 37 % 200 for n in range(300)}
    removed = {name: old for name, old in before.items() if name != f"f{edited}"}
    assert len(groups(before)) > 20
    for after in ({**before, f"f{edited}": size}, removed):
        assert len(groups(before) - groups(after)) <= 2


def test_a_strings_name_does_not_depend_on_the_strings_before_it():
    flags = [VARIABLE | DEFINED | LOCAL] * 3
    three = Symbols([".str", ".str.1", ".str.2"], flags, [1] * 3, [7, 8, 9], [[]] * 3)
    two = replace(three, names=[".str", ".str.1"], flags=flags[:2], digests=[7, 9])
    assert three.stable_names[2] == two.stable_names[1]
    assert len(set(three.stable_names)) == 3
