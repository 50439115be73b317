"""Whatever graphpm's own parsers are given, they answer with a value or with `Error`."""

import contextlib
import random
import resource

import msgpack
import psutil
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import refusal, sources, tool

import graphpm as gp
from graphpm.commands.response_files import expanded
from graphpm.passes.tree import parse, unparse
from graphpm.serialization.envelope import Envelope
from serialization.test_envelope import VERSION_1

many = settings(max_examples=150)


def soup(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=9).map("".join)


PIPELINES = soup(
    *"( ) , < > ; = sroa gvn licm inline globaldce function loop loop-mssa cgscc module".split(),
    *"default<O1> fixpoint<2> fixpoint< when< only< require< devirt< domtree -1 function(".split(),
    " ",
    "\0",
    "\udce9",
)


@many
@given(PIPELINES)
def test_what_parses_loses_nothing_but_white_space(text):
    with contextlib.suppress(gp.Error):
        assert "".join(unparse(parse(text)).split()) == "".join(text.split())


@settings(max_examples=150)
@given(PIPELINES)
@example("\udce9")
@example("fixpoint<2>(sroa)")
def test_a_pipeline_is_refused_or_runs(text):
    try:
        pipeline = gp.Pipeline(text)
    except gp.Error:
        return
    assert "@f" in str(pipeline.run(gp.Module("define void @f() { ret void }")).module)


plain = st.recursive(
    st.none() | st.integers(-2, 2) | st.floats() | st.text(max_size=3) | st.binary(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["defined", "undefined", "format"]), inner)
    ),
    max_leaves=5,
)


def opens_soundly_or_not_at_all(data):
    with contextlib.suppress(gp.Error):
        envelope = Envelope.unpack(data)
        assert envelope.bitcode == VERSION_1["bitcode"]
        assert type(envelope.defined) is type(envelope.undefined) is tuple
        texts = (envelope.name, envelope.triple, *envelope.defined, *envelope.undefined)
        assert all(isinstance(text, str) for text in texts)


@many
@given(st.sampled_from(list(VERSION_1)), plain)
def test_an_envelope_with_any_field(key, value):
    opens_soundly_or_not_at_all(msgpack.packb(VERSION_1 | {key: value}))


@many
@given(st.integers(0, 160), st.integers(0, 4), st.binary(max_size=6))
def test_an_envelope_with_any_bytes(place, lost, added):
    data = msgpack.packb(VERSION_1)
    opens_soundly_or_not_at_all(data[:place] + added + data[place + lost :])


@many
@given(st.binary(max_size=12) | soup("'", '"', "\\", " ", "\r\n", "@").map(str.encode))
def test_a_response_file_of_any_bytes(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "any.rsp"
    path.write_bytes(data)
    try:
        words = list(expanded([f"@{path}"]))
    except gp.Error as problem:
        assert str(path) in str(problem)
        return
    assert not any("\0" in word for word in words)  # No program could be given that.


def corrupted(data, seed):
    dice, changed = random.Random(seed), bytearray(data)
    for _ in range(dice.choice((1, 1, 4))):
        changed[dice.randrange(4, len(changed))] ^= 1 << dice.randrange(8)
    return bytes(changed)


@pytest.fixture(scope="module")
def bitcode():
    """It holds no path, so a seed damages the same bits in every checkout."""
    flags = ("-O1", "-g", "-flto", "-fdebug-compilation-dir=.", "-xc", "-c", "-", "-o", "-")
    return tool("clang", *flags, stdin=sources("loops")[0].read_bytes()).stdout


@pytest.fixture(scope="module")
def errors(bitcode):
    """By seed, for each damaged file that is refused. A damaged count can make LLVM's reader fill
    all of the machine's memory, so it is given a gigabyte."""
    found, limits = {}, resource.getrlimit(resource.RLIMIT_AS)
    room = psutil.Process().memory_info().vms + (1 << 30)
    resource.setrlimit(resource.RLIMIT_AS, (room, limits[1]))
    for seed in range(600):
        try:
            gp.Module(corrupted(bitcode, seed), "a.bc")._source.parse()
        except gp.Error as problem:
            found[seed] = str(problem)
    resource.setrlimit(resource.RLIMIT_AS, limits)
    return found


def test_corrupt_bitcode_is_an_error_even_where_llvms_reader_crashes(errors):
    assert all(message.startswith("a.bc: ") for message in errors.values())
    assert any("corrupt bitcode: LLVM crashed" in message for message in errors.values())


def test_a_link_names_the_file_on_which_the_reader_crashes(bitcode, errors, tmp_path):
    fatal = [seed for seed, message in errors.items() if "LLVM crashed" in message]
    assert fatal
    for seed in fatal[:4]:
        (tmp_path / "a.o").write_bytes(corrupted(bitcode, seed))
        message = refusal("link", "a.o", "-o", "a", cwd=tmp_path)
        assert message.startswith("graphpm: error: a.o: "), message
        assert "PLEASE" not in message
