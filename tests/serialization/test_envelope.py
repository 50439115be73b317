import hashlib

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphpm as gp
from graphpm.serialization.envelope import Envelope
from graphpm.serialization.packing import encode, in_pieces

text = st.binary(max_size=12).map(lambda raw: raw.decode(errors="surrogateescape"))
names = st.lists(text, max_size=4).map(tuple)
envelopes = st.builds(Envelope, text, text, names, names, st.binary(min_size=1, max_size=40))

VERSION_1 = {
    "format": "graphpm.envelope",
    "version": 1,
    "name": "a.bc",
    "triple": "x86_64-pc-linux-gnu",
    "symbols": {"defined": ["main"], "undefined": ["puts"]},
    "digest": hashlib.sha256(b"BC").digest(),
    "bitcode": b"BC",
}


@given(envelopes)
def test_round_trip(envelope):
    assert Envelope.unpack(envelope.pack()) == envelope


@given(envelopes, st.integers(1, 60))
def test_a_truncated_envelope_is_refused(envelope, lost):
    with pytest.raises(gp.Error, match="damaged"):
        Envelope.unpack(envelope.pack()[:-lost])


def test_version_1_opens():
    expected = Envelope("a.bc", "x86_64-pc-linux-gnu", ("main",), ("puts",), b"BC")
    assert Envelope.unpack(msgpack.packb(VERSION_1)) == expected


@pytest.mark.parametrize(
    ("change", "message"), [({"version": 99}, "version 99"), ({"bitcode": b"BD"}, "digest")]
)
def test_a_later_version_or_altered_bitcode_is_refused(change, message):
    with pytest.raises(gp.Error, match=message):
        Envelope.unpack(msgpack.packb(VERSION_1 | change))


def test_too_much_bitcode_is_refused(monkeypatch):
    monkeypatch.setattr("graphpm.serialization.envelope.MAX_BITCODE", 1)
    with pytest.raises(gp.Error, match=r"a\.bc: 2 bytes of bitcode, .* at most 1$"):
        Envelope("a.bc", "", (), (), b"BC").pack()


small = st.recursive(
    st.none() | st.integers(0, 2**40) | text | st.sampled_from([b"", b"BC", bytes(1 << 20)]),
    lambda inner: st.lists(inner, max_size=18) | st.dictionaries(text, inner, max_size=3),
    max_leaves=6,
)


@given(small)
def test_a_value_in_pieces_is_its_msgpack_and_has_large_bytes_uncopied(value):
    large = bytes(1 << 20)
    pieces = in_pieces({"objects": [("a.o", large)], "other": value})
    assert b"".join(pieces) == encode({"objects": [("a.o", large)], "other": value})
    assert any(piece is large for piece in pieces)
