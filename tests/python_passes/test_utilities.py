"""LLVM's utilities, as passes call them. Each edited program is run."""

import pytest
from support import compile_text

import graphpm as gp
from graphpm.ir import Builder

TEXT = """
extern "C" {
static int risk(int n, int step) { if (n % 5 == 4) throw n; return n * step; }
struct Guard { int &total; ~Guard() { total++; } };
int sum(int n) {
  int total = 0;
#pragma clang loop unroll_count(2)
  for (int i = 0; i < n; i++)
    try {
      Guard guard{total};
      switch (i) { case 1: case 3: total += risk(i, 2); default: total += risk(i + 1, 3); }
    } catch (int thrown) { total -= thrown; }
  return total;
}
}"""


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    flags = "-O1", "-g", "-Xclang", "-disable-llvm-passes", "-emit-llvm"
    path = compile_text(tmp_path_factory.mktemp("edits"), "a.cpp", TEXT, *flags)
    return gp.Pipeline("function(sroa,simplifycfg)").run(path).module.bitcode


@pytest.fixture
def module(start):
    """It must still give the same answers after the test, optimized or not."""
    module = gp.Module(start)
    expected = [*map(module.jit()["sum"], range(12))]
    yield module
    for edited in (module, gp.Pipeline("default<O2>").run(module).module):
        assert [*map(edited.jit()["sum"], range(12))] == expected


def risk_of(module):
    return next(fn for fn in module.functions if "risk" in fn.name)


def test_every_edge_is_split_even_to_a_landing_pad(module):
    with module.open() as opened:
        fn = opened.get("sum")
        pads = [one for one in fn.instructions if one.opcode == "landingpad"]
        for block in fn.blocks:
            for position in range(len(block.successors)):
                new = block.split_edge(block.successors[position], "edge")
                assert set(new.predecessors) == {block}
        assert sum(one.opcode == "landingpad" for one in fn.instructions) > len(pads)
        (loop,) = gp.analyses.loops(fn)
        assert loop.latch.name.startswith("edge")
        assert loop.hints == {"mustprogress": True, "unroll.count": 2}
        with pytest.raises(gp.Error, match="no edge from"):
            fn.entry.split_edge(fn.entry)


def test_calls_and_invokes_are_inlined(module):
    with module.open() as opened:
        risk = risk_of(opened)
        brought = [new for call in risk.users for new in call.inline()]
        assert "__cxa_allocate_exception" in {call.callee.name for call in brought}
        assert [frame.function for frame in brought[0].frames] == ["risk", "sum"]
        risk.erase()
        with pytest.raises(gp.Error, match="it has no body"):
            brought[0].inline()


def test_a_function_pass_cannot_inline(start):
    @gp.function_pass
    def eager(fn):
        next(i for i in fn.instructions if i.callee and "risk" in i.callee.name).inline()

    with pytest.raises(gp.Error, match="use a module pass"):
        gp.Pipeline(eager).run(gp.Module(start))


def test_a_clone_has_its_parameters_fixed_added_and_moved(module):
    with module.open() as opened:
        risk = risk_of(opened)
        n, step = risk.arguments
        for call in risk.users:
            given, factor = call.arguments
            clone = risk.clone(f"by{factor.value}", parameters=["ptr", n], fixed={step: factor})
            new = call.redirect(clone, [None, given])
            assert (clone.value_type, new.opcode) == ("i32 (ptr, i32)", "invoke")
            assert [list(one) for one in new.argument_attributes] == [[], ["noundef"]]
        assert risk.clone("quiet", result="void").value_type == "void (i32, i32)"
        with pytest.raises(gp.Error, match="is in use"):
            risk.clone("short", parameters=[n])


def test_code_runs_only_under_its_condition(start):
    module = gp.Module(start)
    with module.open() as opened:
        fn = opened.get("sum")
        build = Builder.at_start(fn.entry)
        inner = build.if_then(build.compare("eq", fn.arguments[0], 0), unlikely=True)
        inner.store(opened.constant("i32", 5), cell := opened.add_variable("cell", "i32"))
        for one in fn.instructions:
            if one.opcode == "ret":
                one.operands[0] = Builder.before(one).load("i32", cell)
    assert [*map(module.jit()["sum"], (1, 0))] == [0, 5]


def test_hints_are_replaced_and_taken_away(module):
    with module.open() as opened:
        (loop,) = gp.analyses.loops(opened.get("sum"))
        loop.set_hints({"unroll.count": None, "unroll.disable": True, "vectorize.enable": False})
        assert loop.hints == {
            "mustprogress": True,
            "unroll.disable": True,
            "vectorize.enable": False,
        }
        assert loop.latch.terminator.metadata["llvm.loop"].operands[1].kind == "DILocation"
    assert '!{!"llvm.loop.vectorize.enable", i1 false}' in str(module)


@pytest.mark.parametrize("grain", [None, 1])
def test_what_a_function_pass_adds_outlives_the_split(grain):
    @gp.function_pass
    def guard(fn):
        module = fn.module
        counter = module.add_variable("counter", "i8", thread_local=True)
        counter.section, counter.alignment, counter.tls_model = "counters", 16, "initialexec"
        fn.personality = module.declare("__gxx_personality_v0", "i32 (...)")
        rest, pad = fn.entry.split(fn.entry.terminator), fn.add_block()
        fn.entry.terminator.erase()
        Builder.at_end(fn.entry).invoke(module.declare("log", "void (ptr)"), [counter], rest, pad)
        build = Builder.at_end(pad)
        build.resume(build.landing_pad(cleanup=True))
        with pytest.raises(gp.Error, match="use a module pass"):
            fn.visibility = "hidden"

    module = gp.Module("define void @f() { ret void }\ndefine void @g() { ret void }")
    text = str(gp.Pipeline(guard).run(module, grain=grain, scheduler="sync").module)
    assert text.count('thread_local(initialexec) global i8 0, section "counters", align 16') == 2
    assert text.count("personality ptr @__gxx_personality_v0") == 2
