"""Arithmetic on scalar evolutions. What it computes is expanded and run."""

import pytest

import graphpm as gp

TEXT = """
define i64 @f(i64 %n, i64 %m, i32 %small, ptr %p, ptr %q) {
entry:
  %real = sitofp i64 %n to double
  %enters = icmp sgt i64 %n, 0
  br i1 %enters, label %loop, label %other
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %more, %loop ]
  %here = getelementptr i32, ptr %p, i64 %i
  %more = add i64 %sum, %i
  %next = add nsw i64 %i, 1
  %again = icmp slt i64 %next, %n
  br i1 %again, label %loop, label %done
other:
  %j = phi i64 [ 0, %entry ], [ %down, %other ]
  %down = add i64 %j, -1
  %stays = icmp sgt i64 %down, %n
  br i1 %stays, label %other, label %done
done:
  ret i64 0
}"""


class Values:
    def __init__(self, fn):
        vars(self).update({one.name: one for one in (*fn.arguments, *fn.instructions)})


@pytest.mark.parametrize("grain", [None, 1])
@pytest.mark.parametrize(
    ("compute", "expected"),
    [
        (lambda e, v: e.add(v.n, v.m), 4),
        (lambda e, v: e.subtract(10, v.n), 3),
        (lambda e, v: e.multiply(e.add(v.n, 1), v.m), -24),
        (lambda e, v: e.divide(v.n, 2), 3),
        (lambda e, v: e.minimum(v.n, v.m, signed=True), -3),
        (lambda e, v: e.minimum(v.n, v.m, signed=False), 7),
        (lambda e, v: e.maximum(v.m, 0, signed=True), 0),
        (lambda e, v: e.maximum(v.n, v.m, signed=False), -3),
        (lambda e, v: e.cast("sext", v.small, "i64"), -1),
        (lambda e, v: e.cast("zext", e.cast("trunc", v.small, "i8"), "i64"), 255),
        (lambda e, v: e.cast("ptrtoint", e.add(v.p, 8), "i64"), 8),
        (lambda e, v: e.subtract(e.at_iteration(v.here, v.n), v.p), 28),
        (lambda e, v: e.subtract(e.add(v.here, 12), v.here), 12),
        (lambda e, v: e.at_iteration(v.sum, v.n), 21),
        (lambda e, v: e.at_iteration(e.multiply(v.i, v.m), 5), -15),
    ],
)
def test_the_result_computes_the_right_number(compute, expected, grain):
    @gp.function_pass(requires=[gp.analyses.evolution])
    def answer(fn, evolution):
        if fn.name == "f":
            end = fn.blocks[-1].terminator
            end.operands[0] = evolution.expand(compute(evolution, Values(fn)), end)

    module = gp.Module(TEXT + "\ndefine void @g() { ret void }")
    edited = gp.Pipeline(answer).run(module, grain=grain, scheduler="sync").module
    assert edited.jit()["f"](7, -3, -1, None, None) == expected


@pytest.fixture
def asked():
    with gp.Module(TEXT).open() as module:
        fn = module.function("f")
        yield gp.analyses.evolution(fn), Values(fn)


def test_comparisons_are_proved_refuted_or_unknown(asked):
    e, v = asked
    assert e.compare("sge", v.i, 0) is True
    assert e.compare("eq", e.add(v.n, 1), v.n) is False
    assert e.compare("sgt", v.n, 0) is None
    assert e.compare("sgt", v.n, 0, at=v.here) is True
    assert e.compare("sgt", v.n, 0, at=v.down) is False
    assert e.compare("ult", v.p, v.q) is None
    assert e.subtract(v.here, v.q) is None
    assert e.subtract(v.next, v.i).value == 1


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda e, v: e.add(v.n, v.small), "cast one of them"),
        (lambda e, v: e.add(v.p, v.small), "cast one of them"),
        (lambda e, v: e.add(v.p, v.q), "does not work on ptr and ptr"),
        (lambda e, v: e.subtract(v.n, v.p), "does not work on i64 and ptr"),
        (lambda e, v: e.multiply(v.p, 2), "does not work on"),
        (lambda e, v: e.divide(v.p, 2), "does not work on"),
        (lambda e, v: e.minimum(v.p, v.n, signed=False), "does not work on"),
        (lambda e, v: e.maximum(v.small, 2**31, signed=True), "read as signed"),
        (lambda e, v: e.add(1, 2), "needs a type"),
        (lambda e, v: e.add(v.small, 2**40), "does not fit"),
        (lambda e, v: e.add(v.n, None), "expected an Expression"),
        (lambda e, v: e.add(v.real, 1), "neither an integer nor a pointer"),
        (lambda e, v: e.add(v.i, v.j), "different paths"),
        (lambda e, v: e.cast("trunc", v.small, "i64"), "cannot make i64 of i32"),
        (lambda e, v: e.cast("zext", v.p, "i128"), "cannot make"),
        (lambda e, v: e.cast("bitcast", v.n, "i64"), "is not a cast"),
        (lambda e, v: e.compare("olt", v.n, v.m), "olt"),
        (lambda e, v: e.compare("eq", v.p, 0), "cannot be compared"),
        (lambda e, v: e.compare("eq", v.n, 0, at=v.m), "expected an instruction"),
        (lambda e, v: e.at_iteration(v.n, 0), "only a recurrence"),
        (lambda e, v: e.at_iteration(v.i, v.p), "is an integer"),
    ],
)
def test_misuse_is_an_error(asked, misuse, message):
    with pytest.raises(gp.Error, match=message):
        misuse(*asked)
