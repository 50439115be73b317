"""IR outside of a pass: `Module.open()` and `Module.jit()`."""

import array
import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor

import pytest
from python_passes.test_ir import SAMPLE
from support import compile_text, tool

import graphpm as gp
from graphpm.ir import Builder


def compiled(folder, name, text, *flags):
    return gp.Module.read(compile_text(folder, name, text, "-emit-llvm", *flags))


def test_edits_are_kept_when_it_is_closed():
    module = gp.Module(SAMPLE)
    with module.open() as opened:
        step = opened.get("sum").instructions[2]
        step.operands[1] = 2
        assert "%i, 1" in str(module)
    assert "%i, 2" in str(module)
    with pytest.raises(gp.Error, match="closed"):
        step.opcode  # noqa: B018


def test_edits_are_dropped_if_they_are_invalid_or_interrupted():
    module = gp.Module(SAMPLE, "sample.ll")
    before = str(module)
    with (
        pytest.raises(gp.Error, match=r"sample\.ll: .*not kept.* in function 'main'"),
        module.open() as opened,
    ):
        opened.get("main").entry.terminator.erase()
    with pytest.raises(ZeroDivisionError), module.open() as opened:
        opened.get("main").name = str(1 / len(opened.add_string("").name[4:]))
    assert str(module) == before


def test_of_two_that_have_it_open_only_one_may_edit():
    module = gp.Module("define void @f() { ret void }")
    with pytest.raises(gp.Error, match="opened twice"), module.open() as outer:
        outer.get("f").name = "lost"
        with module.open() as inner:
            inner.get("f").name = "kept"
    assert "@kept" in str(module)


def test_a_dominator_tree_refuses_another_functions_block():
    with gp.Module("define void @f() { ret void } define void @g() { ret void }").open() as ir:
        f, g = ir.functions
        for tree in (gp.analyses.dominators(f), gp.analyses.post_dominators(f)):
            with pytest.raises(gp.Error, match="whose tree this is"):
                tree.dominates(f.entry, g.entry)


def test_a_zero_extended_result_is_unsigned():
    text = "define zeroext i8 @u() { ret i8 200 } define i8 @s() { ret i8 200 }"
    compiled = gp.Module(text).jit()
    assert (compiled["u"](), compiled["s"]()) == (200, -56)


def test_a_handle_keeps_its_module_alive_for_its_own_thread():
    fn = gp.Module(SAMPLE).open().get("sum")
    gc.collect()
    assert [block.name for block in fn.blocks] == ["entry", "loop", "done"]
    with ThreadPoolExecutor() as other, pytest.raises(gp.Error, match="thread"):
        other.submit(str, fn).result()


def test_analyses_are_called_outside_a_pass_and_required_inside_one():
    @gp.function_analysis(requires=[gp.analyses.loops, "call_graph"])
    def summary(fn, loops, calls):
        return len(loops), list(calls.predecessors(fn.name))

    with gp.Module(SAMPLE).open() as module:
        assert summary(module.get("sum")) == (1, ["main"])
        with pytest.raises(gp.Error, match="analysis of a function"):
            summary(module)
    for misuse, message in (
        (lambda fn: summary(fn), "requires="),
        (lambda fn: fn.module.close(), "only what"),
    ):
        with pytest.raises(gp.Error, match=message):
            gp.Pipeline(gp.function_pass(name="trial")(misuse)).run(gp.Module(SAMPLE))


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda fn: Builder.before(fn), r"\(instruction: Instruction\), and not \(<Function"),
        (lambda fn: Builder.at_end(fn.entry).load("i8"), r"load takes \(type: .*not \('i8'\)"),
        (lambda fn: setattr(fn, "name", 3), r"Value.name takes \(str\), and not \(3\)"),
        (lambda fn: fn.attributes[0], "name: str"),
        (lambda fn: fn.entry.terminator.operands["a"], "by position"),
        (lambda fn: Builder(fn), "made by Builder.before"),
        (lambda fn: gp.analyses.aliases(fn).may_read(1, 2), "cannot take"),
        (lambda fn: gp.analyses.evolution(fn).trip_count(fn.entry), "expected a Loop"),
    ],
)  # fmt: skip
def test_arguments_of_the_wrong_kind_are_explained(misuse, message):
    with gp.Module(SAMPLE).open() as module, pytest.raises(gp.Error, match=message):
        misuse(module.get("sum"))


def test_compiled_functions_take_and_give_python_values():
    functions = gp.Module("""
        define internal fastcc signext i8 @negate(i8 signext %n) { %r = sub i8 0, %n  ret i8 %r }
        define i128 @square(i128 %n) { %r = mul i128 %n, %n  ret i128 %r }
        define i1 @less(float %a, float %b) { %r = fcmp olt float %a, %b  ret i1 %r }
        define { i8, double } @pair(double %x) {
          %r = insertvalue { i8, double } { i8 7, double 0.0 }, double %x, 1
          ret { i8, double } %r }
        define <4 x i32> @twice(<4 x i32> %v) { %r = add <4 x i32> %v, %v  ret <4 x i32> %r }
        define void @put(ptr %p) { store i32 9, ptr %p  ret void }
        define x86_fp80 @wide() { ret x86_fp80 0xK00000000000000000000 }
        """).jit()
    gc.collect()
    assert (functions["negate"](3), functions["negate"](255)) == (-3, 1)
    assert functions["square"](2**60) == 2**120
    assert functions["less"](1, 2.5) is True
    assert functions["pair"](0.25) == (7, 0.25)
    assert functions["twice"]([1, 2, 3, -4]) == (2, 4, 6, -8)
    numbers, cell = array.array("i", [0, 0]), ctypes.c_int()
    for target in (numbers, ctypes.byref(cell)):
        assert functions["put"](target) is None
    assert (list(numbers), cell.value) == ([9, 0], 9)
    assert sorted(functions) == ["less", "negate", "pair", "put", "square", "twice"]
    for name, given, message in (
        ("negate", [256], "does not fit in i8"),
        ("negate", ["3"], "no value of i8"),
        ("negate", [], "takes 1 arguments"),
        ("twice", [[1]], "not the 4 elements"),
        ("wide", [], "no values of x86_fp80"),
        ("absent", [], "defines no function 'absent'"),
    ):
        with pytest.raises(gp.Error, match=message):
            functions[name](*given)


def test_compiled_code_has_its_runtimes_constructors_and_exceptions(tmp_path):
    text = """
        extern "C" { unsigned long strlen(const char *); double cbrt(double); }
        struct Early { int n; Early() : n(cbrt(27) + strlen("")) {} ~Early() { n = 0; } } early;
        thread_local int calls;
        extern "C" int measure(const char *text) {
          try { throw int(strlen(text)); } catch (int n) { return n + early.n + 100 * ++calls; }
        }"""
    measure = compiled(tmp_path, "a.cpp", text, "-fno-builtin", "-fno-pic").jit()["measure"]
    assert (measure(b"four"), measure(b"")) == (107, 203)


def test_what_a_module_declares_comes_from_libraries_and_symbols(tmp_path):
    text = """int a(int), b(int); extern int c;
        int f(int n) { return a(b(n)) + c; } int g() { return 1; }"""
    module = compiled(tmp_path, "a.c", text)
    library = b"int a(int n) { return -n; }"
    tool("clang", "-shared", "-xc", "-", "-o", tmp_path / "a.so", stdin=library)
    symbols = {
        "b": ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda n: n * n),
        "c": ctypes.c_int(100),
    }
    assert module.jit(libraries=[tmp_path / "a.so"], symbols=symbols)["f"](3) == 91
    partly = module.jit(symbols=symbols)
    assert partly["g"]() == 1
    with pytest.raises(gp.Error, match="'f' cannot be called: it needs 'a'"):
        partly["f"]
    with pytest.raises(gp.Error, match="does not declare"):
        module.jit(symbols={"g": 1})
    with pytest.raises(gp.Error, match=r"absent\.so"):
        module.jit(libraries=["absent.so"])
    with pytest.raises(gp.Error, match="it is for riscv64"):
        gp.Module('target triple = "riscv64-unknown-linux-gnu"').jit()
