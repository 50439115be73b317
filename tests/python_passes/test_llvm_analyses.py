"""The analyses that passes are built on give what `opt` prints, and follow a pass's edits."""

import re

import pytest
from support import compile_text, tool

import graphpm as gp
from graphpm import analyses
from graphpm.ir import Builder

TEXT = """
int sum(int *a, unsigned char n, int m) {
  int total = 0;
  for (int i = 0; i < n; i++)
    for (int j = i; j < m; j += 2)
      total += a[4 * i + j];
  return total;
}
void shift(int *restrict a, int *restrict b, int c) {
  for (long i = 0; i < 100; i++) {
    a[i + 2] = a[i] + 1;
    if (__builtin_expect(c > i, 0)) b[i] = 0;
  }
}
long last(long n) { long x = 3; for (long i = 0; i < n; i++) x += 5; return x; }
"""
PLAIN = "function(sroa,loop(loop-rotate),instcombine<no-verify-fixpoint>,simplifycfg,loop-simplify)"


@pytest.fixture(scope="module")
def bitcode(tmp_path_factory):
    flags = "-O1", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-fno-discard-value-names"
    path = compile_text(tmp_path_factory.mktemp("loops"), "a.c", TEXT, *flags)
    return gp.Pipeline(f"function(lower-expect),{PLAIN},instnamer").run(path).module.bitcode


@pytest.fixture
def module(bitcode):
    with gp.Module(bitcode).open() as opened:
        yield opened


def printed(fn, what):
    only = tool("llvm-extract", f"-func={fn.name}", stdin=str(fn.module).encode()).stdout
    done = tool("opt", f"-passes=print<{what}>", "-disable-output", stdin=only)
    return done.err + done.out


def having(fn, opcode):
    return [one for one in fn.instructions if one.opcode == opcode]


def without_flags(text):
    """LLVM adds flags to an expression as later questions prove them."""
    return re.sub("<(nuw|nsw|nw)>", "", str(text))


def test_expressions_and_trip_counts_are_llvms(module):
    fn = module.get("sum")
    theirs, evolution = without_flags(printed(fn, "scalar-evolution")), analyses.evolution(fn)
    expected = dict(re.findall(r"^  %(\S+) = .*\n  -->  (.*?) U:", theirs, re.M))
    ours = {i.name: without_flags(evolution.of(i)) for i in fn.instructions if i.name in expected}
    assert ours == expected
    assert any(text.startswith("{{") for text in ours.values())
    outer, inner = analyses.loops(fn)
    for loop in (outer, inner):
        taken = without_flags(evolution.backedge_count(loop))
        assert f"Loop %{loop.header.name}: backedge-taken count is {taken}\n" in theirs
    assert evolution.max_trip_count(outer) == 255
    j = next(evolution.of(i) for i in having(fn, "phi") if i.name.startswith("j"))
    assert (j.kind, j.loop, j.operands[1].value, j.operands[0].loop) == (
        "recurrence",
        inner,
        2,
        outer,
    )
    assert evolution.is_invariant(fn.arguments[2], inner)
    assert not evolution.is_invariant(having(fn, "load")[0], inner)


def test_an_expanded_expression_computes_what_the_loop_did(bitcode):
    @gp.function_pass(requires=[analyses.evolution, analyses.loops], preserves=[gp.CFG])
    def close_form(fn, evolution, loops):
        if fn.name != "last":
            return
        (loop,) = loops
        (after,) = loop.exits
        left = next(i for i in having(fn, "add") if i.operands[1].value == 5)
        with pytest.raises(gp.Error, match="no value at that instruction"):
            evolution.expand(evolution.of(left), before=fn.entry.terminator)
        final = evolution.expand(evolution.of(left, at=after), before=after.terminator)
        trips = evolution.expand(evolution.trip_count(loop), before=after.terminator)
        result = Builder.at_end(after).binary("add", final, trips)
        (phi,) = (i for i in after.successors[0].instructions if i.opcode == "phi")
        phi.remove_incoming(after)
        phi.add_incoming(result, after)

    last = gp.Pipeline(close_form).run(gp.Module(bitcode), audit=True).module.jit()["last"]
    assert [last(n) for n in (0, 1, 7)] == [3, 3 + 5 + 1, 3 + 35 + 7]


def test_dependences(module):
    fn = module.get("shift")
    (load,), (store, other), found = (
        having(fn, "load"),
        having(fn, "store"),
        analyses.dependences(fn),
    )
    assert "anti [-2]" in printed(fn, "da")
    flow = found.between(store, load)
    assert (flow.kind, flow.directions, flow.distances[0].value) == ("flow", ("<",), 2)
    assert found.between(load, store).kind == "anti"
    assert found.between(store, other) is None


def test_memory_ssa(module):
    fn = module.get("shift")
    (load,), (store, other), memory = (
        having(fn, "load"),
        having(fn, "store"),
        analyses.memory_ssa(fn),
    )
    (loop,) = analyses.loops(fn)
    assert memory.defining(load) == memory.defining(store) == loop.header
    assert memory.defining(other) == store
    assert memory.clobber(other) == loop.header
    assert memory.incoming(loop.header) == {loop.preheader: None, loop.latch: loop.latch}
    assert sum(bool(memory.incoming(b)) for b in fn.blocks) == printed(fn, "memoryssa").count(
        "MemoryPhi"
    )
    new = Builder.before(load).store(module.constant("i32", 1), load.operands[0])
    assert memory.clobber(load) == new
    with pytest.raises(gp.Error, match="touches no memory"):
        memory.clobber(fn.entry.terminator)


def test_ranges_and_known_bits_depend_on_the_place():
    text = """define i8 @f(i8 %n) {
          %even = shl i8 %n, 1
          %small = icmp ult i8 %n, 10
          br i1 %small, label %yes, label %no
        yes: %odd = or i8 %even, 1
          ret i8 %odd
        no: ret i8 0
        dead: ret i8 1 }"""
    with gp.Module(text).open() as module:
        fn = module.get("f")
        (n,), (_, yes, no, dead), ranges = fn.arguments, fn.blocks, analyses.value_ranges(fn)
        assert ranges.of(n) == analyses.Range(-128, 127, 0, 255, 0, 0)
        assert ranges.of(n, at=yes.terminator).maximum == 9
        assert ranges.of(n, at=no.terminator).unsigned_minimum == 10
        assert ranges.of(n, at=dead.terminator) is None
        assert (ranges.of(fn.instructions[0]).zeros, ranges.of(yes.instructions[0]).ones) == (1, 1)
        with pytest.raises(gp.Error, match="not yet computed"):
            ranges.of(yes.instructions[0], at=no.terminator)


def test_probabilities_frontiers_and_costs_are_llvms(module):
    fn = module.get("shift")
    theirs = re.findall(r"edge %(\S+) -> %(\S+) probability is (\w+)", printed(fn, "branch-prob"))
    ours = analyses.branch_probabilities(fn).items()
    assert {(a.name, b.name, f"0x{round(p * 2**31):08x}") for (a, b), p in ours} == set(theirs)

    theirs = re.findall(r"BB %(\S+) is:(.*)", printed(fn, "domfrontier"))
    ours = analyses.dominance_frontiers(fn).items()
    assert {b.name: {f"%{x.name}" for x in all_} for b, all_ in ours} == {
        name: set(rest.split()) for name, rest in theirs
    }

    costs = analyses.target_costs(fn)
    theirs = re.findall(r"estimated cost of (\d+)", printed(fn, "cost-model"))
    assert [costs.of(one) for one in fn.instructions] == [*map(int, theirs)]
    assert (costs.register_bits, costs.vector_bits) == (64, 128)
    assert [costs.is_legal(text) for text in ("i64", "i7", "<64 x i32>")] == [True, False, False]


@pytest.mark.parametrize("nest", ["loop", "loop-mssa"])
def test_a_loop_pass_asks_between_its_edits_and_llvms(bitcode, nest):
    needs = [analyses.evolution, analyses.memory_ssa, analyses.value_ranges, analyses.dependences]

    @gp.loop_pass(requires=needs)
    def probe(loop, evolution, memory, ranges, dependences):
        cell = loop.header.module.add_variable("cell", "i32")
        build = Builder.at_end(loop.header)
        store = build.store(cell.module.constant("i32", 1), cell)
        load = build.load("i32", cell)
        assert memory.clobber(load) == store
        assert dependences.between(store, load).kind == "flow"
        masked = build.binary("and", load, 7)
        gp.emit((ranges.of(masked).maximum, evolution.of(masked).kind))

    passes = f"function({nest}(probe,indvars,loop-instsimplify,probe)),default<O2>"
    result = gp.Pipeline(passes, plugins=[probe]).run(gp.Module(bitcode), grain=1, scheduler="sync")
    assert result.records["probe"] == [(7, "zext")] * 8
    assert result.module.jit()["last"](4) == 23


def test_they_are_in_the_graph_and_are_computed_again_only_after_a_change(bitcode):
    look = gp.function_pass(name="look", requires=["branch-prob", "memoryssa"])(
        lambda fn, a, b: None
    )
    pipeline = gp.Pipeline(look, look, "loop-unroll<O3>", look)
    assert {"memory-ssa", "memoryssa", "aa"} <= {
        name for _, name in pipeline.graph().nodes(data="name")
    }
    spans = pipeline.run(gp.Module(bitcode), schedule="serial").trace.spans
    runs = [run for span in spans for run in span.passes if run.name == "look"]
    first, second, third = (run.computed.get("", {}).get("branch-probabilities", 0) for run in runs)
    assert (first, second) == (3, 0)
    assert third
