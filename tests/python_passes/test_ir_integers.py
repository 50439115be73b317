"""A Python integer means in IR what it means in Python, or it is refused."""

import pytest

import graphpm as gp
from graphpm.ir import Builder

TEXT = """target datalayout = "{}"
define i64 @f(ptr %p, i8 %n, <2 x i8> %v) {{ ret i64 0 }}"""


def built(make, layout="e"):
    with gp.Module(TEXT.format(layout)).open() as module:
        fn = module.get("f")
        return str(make(Builder.at_start(fn.entry), *fn.arguments)).partition("= ")[2]


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda b, p, *_: b.gep("i8", p, [2**31 - 1]), "i8, ptr %p, i32 2147483647"),
        (lambda b, p, *_: b.gep("i8", p, [2**31]), "i8, ptr %p, i64 2147483648"),
        (lambda b, p, *_: b.gep("i8", p, [-(2**31) - 1]), "i8, ptr %p, i64 -2147483649"),
        (lambda b, *_: b.alloca("i8", 2**32), "alloca i8, i64 4294967296"),
        (lambda b, _, n, v: b.binary("udiv", n, 200), "udiv i8 %n, -56"),
        (lambda b, _, n, v: b.compare("ult", n, 200), "icmp ult i8 %n, -56"),
    ],
)
def test_a_number_keeps_its_value(make, text):
    assert text in built(make)


@pytest.mark.parametrize(
    "make",
    [
        lambda b, p, *_: b.gep("i8", p, [2**63]),
        lambda b, *_: b.alloca("i8", -1),
        lambda b, _, n, v: b.binary("add", n, 256),
        lambda b, _, n, v: b.binary("sdiv", n, 200),
        lambda b, _, n, v: b.binary("srem", v, [1, 200]),
        lambda b, _, n, v: b.binary("shl", n, 8),
        lambda b, _, n, v: b.compare("slt", n, 128),
        lambda b, _, n, v: b.call(n.module.declare("llvm.smin.i8", "i8 (i8, i8)"), [n, 200]),
        lambda b, _, n, v: b.compare("slt", n, 1).operands.__setitem__(1, 128),
    ],
)
def test_a_number_that_would_change_is_refused(make):
    with pytest.raises(gp.Error, match=r"does not fit|cannot be shifted|is no number from"):
        built(make)


def test_an_index_must_fit_the_targets_addresses():
    with pytest.raises(gp.Error, match="2147483648 does not fit in i32"):
        built(lambda b, p, *_: b.gep("i8", p, [2**31]), "e-p:32:32")


def test_an_integer_becomes_a_float_in_one_rounding():
    with gp.Module(TEXT.format("e")).open() as module:
        assert str(module.constant("x86_fp80", 2**63 + 1)).endswith("403E8000000000000001")
        with pytest.raises(gp.Error, match="does not fit in half"):
            module.constant("half", 70_000)
