"""Demotion, cloned loops, extracted functions and blocks' addresses. Each edited program is run."""

import pytest
from support import (
    PROGRAMS,
    UNOPTIMIZED,
    compile_file,
    compile_text,
    graphpm,
    run,
    shard_count,
    tool,
)

import graphpm as gp
from graphpm import analyses
from graphpm.ir import Builder

TEXT = """
#define APART __attribute__((noinline))
extern "C" {
APART int risk(int n) { if (n % 5 == 4) throw n; return n * 3; }
APART void fill(int *a, int n) { for (int i = 0; i < 8; i++) a[i] = i * n; }
APART int swaps(int n) {
  int a = 1, b = 2, last = 0;
  while (n-- > 0) { last = a; a = b; b = last; if (n == 7) return -a; }
  return a * 100 + b * 10 + last;
}
APART int nest(int n) {
  int total = 0, a[8];
  fill(a, n);
#pragma clang loop unroll_count(2)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < 8; j++) {
      switch (a[j] % 7) { case 1: case 3: continue; case 5: goto out; case 6: total++; }
      total += a[j] ^ i;
    }
out:
  return total;
}
APART int catches(int n) {
  int total = 0;
  for (int i = 0; i < n; i++)
    try { total += i & 1 ? risk(i) : risk(total); } catch (...) { total -= i; }
  return total;
}
int all(int n) { return swaps(n) + 1000 * nest(n) + 7 * catches(n); }
}"""
MAIN = '#include <stdio.h>\nint all(int); int main() { printf("%d", all(11)); }'


def answers(module, name="all"):
    return [*map(module.jit()[name], range(12))]


@pytest.fixture(scope="module", params=["function(sroa)", "default<O1>"])
def start(request, tmp_path_factory):
    flags = *UNOPTIMIZED, "-g", "-emit-llvm"
    path = compile_text(tmp_path_factory.mktemp("edits"), "a.cpp", TEXT, *flags)
    return gp.Pipeline(request.param).run(path).module.bitcode


def require_same_answers(start, edited):
    expected = answers(gp.Module(start))
    assert answers(edited) == expected
    assert answers(gp.Pipeline("default<O2>").run(edited).module) == expected


def defined(module):
    return [fn for fn in module.functions if not fn.is_declaration]


def outline(module):
    with module.open() as opened:
        return {
            fn.name: [[inst.opcode for inst in block.instructions] for block in fn.blocks]
            for fn in defined(opened)
        }


@gp.function_pass
def demote_all(fn):
    fn.demote_registers()
    for inst in fn.instructions:
        assert inst.opcode != "phi"
        assert inst.opcode in ("alloca", "invoke") or {u.block for u in inst.users} <= {inst.block}


@gp.function_pass
def demote_each(fn):
    for inst in fn.instructions:
        if inst.type.is_sized and inst.opcode != "alloca":
            assert inst.demote().block == fn.entry


@gp.function_pass(requires=[analyses.loops])
def clone_loops(fn, loops):
    for loop in loops:
        odd = Builder.at_start(fn.entry).cast("trunc", fn.arguments[-1], "i1")
        copy = loop.clone(odd)
        assert copy.loop.header == copy.of(loop.header) != loop.header
        assert copy.of(odd) == odd
        assert (copy.loop.hints, len(copy.loop.children)) == (loop.hints, len(loop.children))
        assert len({one.latch.terminator.metadata["llvm.loop"] for one in (loop, copy.loop)}) == 2


@pytest.mark.parametrize("edit", [demote_all, demote_each, clone_loops], ids=lambda one: one.name)
def test_a_function_pass_keeps_the_answers_whole_or_split(start, edit):
    whole = gp.Pipeline(edit).run(gp.Module(start), schedule="serial")
    split = gp.Pipeline(edit).run(gp.Module(start), grain=1, scheduler="sync")
    assert shard_count(split.trace) > 1
    assert outline(split.module) == outline(whole.module) != outline(gp.Module(start))
    require_same_answers(start, whole.module)
    require_same_answers(start, split.module)


def test_a_loop_pass_demotes_between_llvms_loop_passes(start):
    @gp.loop_pass
    def spill(loop):
        for phi in loop.header.instructions:
            if phi.opcode == "phi":
                phi.demote()

    pipeline = gp.Pipeline("function(loop-mssa(licm,spill,licm,indvars))", plugins=[spill])
    edited = pipeline.run(gp.Module(start)).module
    assert str(edited).count("alloca") > str(gp.Module(start)).count("alloca")
    require_same_answers(start, edited)


def test_every_dominated_region_is_extracted_or_refused(start):
    with gp.Module(start).open() as opened:
        places = [(fn.name, n) for fn in defined(opened) for n in range(len(fn.blocks))]
    expected, extracted = answers(gp.Module(start)), 0
    for name, position in places:
        module = gp.Module(start)
        with module.open() as opened:
            fn = opened.function(name)
            tree, before = analyses.dominators(fn), str(fn)
            region = {one for one in fn.blocks if tree.dominates(fn.blocks[position], one)}
            try:
                new = fn.extract(region, "part")
            except gp.Error as refusal:
                assert "cannot be extracted" in str(refusal)
                assert str(fn) == before
                continue
            assert [call.function for call in new.users] == [fn]
            assert (new.linkage, new.metadata["dbg"]["name"]) == ("internal", "part")
            assert set(analyses.dominators(fn).parents) <= set(fn.blocks)
        assert answers(module) == expected
        extracted += 1
    assert extracted > len(places) / 2


@pytest.mark.parametrize("grain", [None, 1])
def test_extracted_loops_go_through_the_rest_of_a_pipeline(start, grain):
    @gp.module_pass(requires=[analyses.loops])
    def extract_loops(module, loops):
        for fn in defined(module):
            for number, loop in enumerate(loops[fn].outermost):
                new = fn.extract(loop.blocks, f"{fn.name}.{number}")
                gp.emit((new.name, len(loops[new].outermost)))
            assert not loops[fn]

    result = gp.Pipeline(extract_loops, "default<O2>").run(
        gp.Module(start), grain=grain, scheduler="sync"
    )
    assert {("nest.0", 1), ("catches.0", 1)} <= set(result.records["extract-loops"])
    require_same_answers(start, result.module)


CARRIED = """
define i32 @f(i32 %n) {
entry:
  %slot = alloca i32
  call void @llvm.lifetime.start.p0(ptr %slot)
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br label %body
body:
  %first = icmp eq i32 %i, 0
  %old = load volatile i32, ptr %slot
  %base = select i1 %first, i32 %n, i32 %old
  %new = add i32 %base, 3
  store i32 %new, ptr %slot
  br label %latch
dead:
  br label %latch
latch:
  %kept = phi i32 [ %new, %body ], [ 0, %dead ]
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, 4
  br i1 %more, label %head, label %done
done:
  call void @llvm.lifetime.end.p0(ptr %slot)
  ret i32 %kept
}"""


def named(fn):
    return {one.name: one for one in (*fn.blocks, *fn.instructions, *fn.arguments)}


def test_a_slot_that_one_run_of_a_region_leaves_for_the_next_stays_in_the_caller():
    module = gp.Module(CARRIED)
    with module.open() as opened:
        fn = opened.function("f")
        own = named(fn)
        fn.extract([own["body"]], "step")
        assert own["slot"].function == fn != own["new"].function
    assert answers(module, "f") == answers(gp.Module(CARRIED), "f")


@pytest.mark.parametrize("takes_copy", [False, True])
def test_the_condition_chooses_the_copy(takes_copy):
    module = gp.Module(CARRIED)
    with module.open() as opened:
        fn = opened.function("f")
        (loop,) = analyses.loops(fn)
        loop.clone(takes_copy).of(named(fn)["new"]).operands[1] = 5
        assert len(analyses.loops(fn)) == 2
    assert module.jit()["f"](1) == (21 if takes_copy else 13)


def test_a_value_is_demoted_while_it_does_not_dominate_its_use():
    module = gp.Module(CARRIED)
    with module.open() as opened:
        own = named(opened.function("f"))
        own["done"].terminator.operands[0] = own["new"]  # The edge from `dead` is no path.
        own["entry"].terminator.erase()
        Builder.at_end(own["entry"]).branch(opened.constant("i1", 1), own["head"], own["done"])
        own["new"].demote()
    assert answers(module, "f") == answers(gp.Module(CARRIED), "f")


ODD = """
declare i32 @risk()
declare void @barrier() convergent
declare i32 @setjmp(ptr) returns_twice
declare i32 @__CxxFrameHandler3(...)
declare i32 @__gxx_personality_v0(...)
define i32 @tail() {
  %result = musttail call i32 @tail()
  ret i32 %result
}
define void @funclets() personality ptr @__CxxFrameHandler3 {
entry:
  %a = invoke i32 @risk() to label %next unwind label %dispatch
next:
  invoke i32 @risk() to label %done unwind label %dispatch
dispatch:
  %which = phi i32 [ 0, %entry ], [ %a, %next ]
  %switch = catchswitch within none [label %handler] unwind to caller
handler:
  %pad = catchpad within %switch [ptr null, i32 64, ptr null]
  br label %inside
inside:
  catchret from %pad to label %done
done:
  ret void
}
define void @plain(i1 %c) {
entry:
  %slot = alloca i32
  br i1 %c, label %loop, label %jumps
loop:
  call void @barrier()
  br i1 %c, label %loop, label %done
jumps:
  call i32 @setjmp(ptr %slot)
  br label %spin
spin:
  %late = icmp eq ptr %slot, null
  br i1 %late, label %spin, label %done
dead:
  br label %done
done:
  ret void
}
define void @throws() noreturn personality ptr @__gxx_personality_v0 {
entry:
  br label %try
try:
  invoke i32 @risk() to label %never unwind label %pad
never:
  unreachable
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %thrown
}
define void @stranger() {
foreign:
  ret void
}"""


def loop_at(block):
    return analyses.loops(block.function).containing(block)


@pytest.mark.parametrize(
    ("name", "misuse", "message"),
    [
        ("tail", lambda fn, v: v["result"].demote(), "musttail"),
        ("tail", lambda fn, v: fn.entry.terminator.demote(), "cannot hold"),
        ("tail", lambda fn, v: fn.extract(fn.blocks, "new"), "call of tail must stay"),
        ("funclets", lambda fn, v: v["pad"].demote(), "cannot hold"),
        ("funclets", lambda fn, v: fn.demote_registers(), "catchswitch"),
        ("funclets", lambda fn, v: fn.extract([v["next"]], "new"), "move together"),
        ("funclets", lambda fn, v: fn.extract([v["inside"]], "new"), "token"),
        ("throws", lambda fn, v: fn.extract([v["pad"]], "new"), "start with a pad"),
        ("plain", lambda fn, v: v["slot"].demote(), "slot already"),
        ("plain", lambda fn, v: loop_at(v["loop"]).clone(True), "convergent"),
        ("plain", lambda fn, v: loop_at(v["spin"]).clone(v["late"]), "before the loop"),
        ("plain", lambda fn, v: loop_at(v["spin"]).clone(v["slot"]), "expected i1"),
        ("plain", lambda fn, v: loop_at(v["spin"]).clone(None), "cannot take"),
        ("plain", lambda fn, v: fn.extract([], "new"), "there are none"),
        ("plain", lambda fn, v: fn.extract(v["spin"], "new"), "Function.extract takes"),
        ("plain", lambda fn, v: fn.extract([v["late"]], "new"), "expected a block"),
        ("plain", lambda fn, v: fn.extract([v["spin"]], "risk"), "already has"),
        ("plain", lambda fn, v: fn.extract([v["entry"]], "new"), "alloca must stay"),
        ("plain", lambda fn, v: fn.extract([v["jumps"]], "new"), "setjmp must stay"),
        ("plain", lambda fn, v: fn.extract([v["dead"]], "new"), "unreachable"),
        ("plain", lambda fn, v: fn.extract([v["loop"], v["spin"]], "new"), "entered at both"),
        (
            "plain",
            lambda fn, v: fn.extract(fn.module.function("stranger").blocks, "new"),
            "belongs",
        ),
        ("plain", lambda fn, v: fn.entry.take_address(), "entry block"),
        ("plain", lambda fn, v: v["c"].underlying_object, "not a pointer"),
        ("plain", lambda fn, v: fn.module.variable("plain"), "no variable 'plain'"),
        ("plain", lambda fn, v: fn.module.function("missing"), "no function 'missing'"),
    ],
)
def test_misuse_is_an_error_and_changes_nothing(name, misuse, message):
    with gp.Module(ODD).open() as opened:
        before, fn = str(opened), opened.function(name)
        with pytest.raises(gp.Error, match=message):
            misuse(fn, named(fn))
        assert str(opened) == before


def test_a_noreturn_function_does_not_return_after_a_region_that_throws():
    with gp.Module(ODD).open() as opened:
        fn = opened.function("throws")
        new = fn.extract(fn.blocks[1:], "new")
        assert new.personality == fn.personality
        assert new.users[0].next.opcode == "unreachable"


def test_an_extracted_function_inherits_no_promise_that_an_edit_has_broken():
    module = gp.Module(CARRIED.replace("%n) {", "%n) nounwind nofree {"))
    with module.open() as opened:
        fn = opened.function("f")
        body = named(fn)["body"]
        Builder.at_start(body).call(opened.declare("anything", "void ()"))
        fn.extract([body], "step")
    with module.open() as opened:
        assert [list(fn.attributes) for fn in defined(opened)] == [[], []]


@pytest.mark.parametrize(
    ("decorator", "edit", "message"),
    [
        (
            gp.function_pass,
            lambda fn: fn.extract(fn.blocks[2:3], "new"),
            "cannot define a function",
        ),
        (gp.function_pass, lambda fn: fn.blocks[1].take_address(), "use a module pass"),
        (gp.function_pass, lambda fn: fn.module.function("f"), "use a module pass"),
        (gp.loop_pass, lambda loop: loop.clone(True), "cannot change control flow"),
    ],
)
def test_a_pass_keeps_to_its_scope(decorator, edit, message):
    with pytest.raises(gp.Error, match=message):
        gp.Pipeline(decorator(name="edit")(edit)).run(gp.Module(CARRIED))


def test_a_cloned_loop_breaks_a_claim_to_preserve_the_cfg():
    @gp.function_pass(requires=[analyses.loops], preserves=[gp.CFG])
    def version(fn, loops):
        loops.outermost[0].clone(True)

    with pytest.raises(gp.Error, match="claims to preserve the CFG"):
        gp.Pipeline(version).run(gp.Module(CARRIED))


@gp.module_pass
def jump_by_table(module):
    """Each conditional branch of two of the functions reads its target from a table."""
    for fn in map(module.function, ("swaps", "nest")):
        for block in fn.blocks:
            branch = block.terminator
            if branch.opcode == "br" and len(targets := branch.successors[::-1]) == 2:
                addresses = [target.take_address() for target in targets]
                table = module.add_variable("table", "[2 x ptr]", addresses)
                build = Builder.before(branch)
                index = build.cast("zext", branch.operands[0], "i64")
                address = build.load("ptr", build.gep("ptr", table, [index]), volatile=True)
                branch.erase()
                Builder.at_end(block).indirect_branch(address, targets)


@pytest.mark.parametrize("grain", [None, 1])
def test_addresses_of_blocks_outlive_the_split(start, grain):
    @gp.function_pass
    def taken(fn):
        addresses = [block.take_address() for block in fn.blocks if block.is_address_taken]
        gp.emit((fn.name, {one.opcode for one in addresses}))

    result = gp.Pipeline(jump_by_table, taken, "default<O2>").run(
        gp.Module(start), grain=grain, scheduler="sync"
    )
    records = result.records["taken"]
    assert len(records) == len(dict(records))
    assert {name for name, kinds in records if kinds == {"blockaddress"}} == {"swaps", "nest"}
    assert "indirectbr" in str(result.module)
    require_same_answers(start, result.module)


def test_addresses_of_blocks_outlive_code_generation_in_shards(start, tmp_path):
    result = gp.Pipeline(jump_by_table).run(gp.Module(start), emit="obj", grain=1, scheduler="sync")
    (tmp_path / "all.o").write_bytes(result.data)
    objects = tmp_path / "all.o", compile_text(tmp_path, "main.c", MAIN)
    tool("clang++", *objects, "-o", tmp_path / "program")
    assert int(run(tmp_path / "program").out) == answers(gp.Module(start))[11]


@pytest.mark.parametrize("merge", ["regions", "whole"])
def test_addresses_of_blocks_outlive_a_link(start, merge, tmp_path):
    (tmp_path / "all.bc").write_bytes(
        gp.Pipeline(jump_by_table).run(gp.Module(start)).module.bitcode
    )
    main = compile_text(tmp_path, "main.c", MAIN, "-O2", "-flto")
    graphpm("link", tmp_path / "all.bc", main, "--merge", merge, "--grain=1", "-j1",
            "-o", tmp_path / "program", "--", "-lstdc++")  # fmt: skip
    assert int(run(tmp_path / "program").out) == answers(gp.Module(start))[11]


def test_a_block_whose_address_is_in_use_is_not_moved_copied_or_erased(tmp_path):
    source = PROGRAMS / "block_address.c"
    path = compile_file(source, tmp_path / "a.bc", *UNOPTIMIZED, "-emit-llvm")
    with gp.Module.read(path).open() as opened:
        fn = opened.function("interpret")
        block = next(block for block in fn.blocks if block.is_address_taken)
        for misuse in (
            block.erase,
            lambda: fn.clone("twin"),
            lambda: fn.extract([block], "new"),
            lambda: loop_at(block).clone(True),
        ):
            with pytest.raises(gp.Error, match="address"):
                misuse()


def test_an_address_that_nothing_uses_does_not_count():
    with gp.Module(ODD).open() as opened:
        fn = opened.function("plain")
        own = named(fn)
        for block in (own["dead"], own["spin"]):
            block.take_address()
            assert not block.is_address_taken
        own["dead"].erase()
        assert fn.extract([own["spin"]], "new").users


POINTERS = """
@table = global [9 x i32] zeroinitializer
@second = alias i32, getelementptr (i32, ptr @table, i64 1)
declare ptr @same(ptr returned)
define void @other() { ret void }
define void @f(ptr %given, i1 %c) {
entry:
  %slot = alloca [9 x i32]
  %inside = getelementptr i32, ptr %slot, i64 2
  %far = addrspacecast ptr %inside to ptr addrspace(1)
  %through = call ptr @same(ptr @second)
  %either = select i1 %c, ptr %inside, ptr %through
  br label %loop
loop:
  %walks = phi ptr [ %given, %entry ], [ %next, %loop ]
  %next = getelementptr i8, ptr %walks, i64 4
  br label %loop
dead:
  %circle = getelementptr i8, ptr %circle, i64 1
  ret void
}"""


@pytest.mark.parametrize("grain", [None, 1])
def test_the_objects_behind_pointers(grain):
    @gp.function_pass
    def objects(fn):
        for inst in fn.instructions:
            if inst.type.kind == "pointer":
                every = sorted(one.name for one in inst.underlying_objects)
                gp.emit((inst.name, (inst.underlying_object.name, every)))

    result = gp.Pipeline(objects).run(gp.Module(POINTERS), grain=grain, scheduler="sync")
    assert dict(result.records["objects"]) == {
        **dict.fromkeys(("slot", "inside", "far"), ("slot", ["slot"])),
        **dict.fromkeys(("walks", "next"), ("walks", ["given"])),
        "through": ("table", ["table"]),
        "either": ("either", ["slot", "table"]),
        "circle": ("circle", ["circle"]),
    }


@pytest.mark.parametrize("grain", [None, 1])
def test_a_new_symbol_takes_over_debug_info(tmp_path, grain):
    @gp.module_pass
    def replace(module):
        table, read = module.variable("table"), module.function("read")
        padded = module.add_variable(
            "padded", "{ [4 x i32], [32 x i8] }", [table.initializer, None]
        )
        one = module.declare("one", "i32 ()")
        Builder.at_end(one.add_block()).ret(1)
        with pytest.raises(gp.Error, match="another variable's 'dbg'"):
            padded.metadata["dbg"] = read.metadata["dbg"]
        for new, old in ((padded, table), (one, module.function("unit"))):
            new.metadata["dbg"] = old.metadata["dbg"]
            old.replace_all_uses_with(new)
            old.erase()

    text = """int table[4] = {5}; int unit(void) { return 1; }
              int read(int i) { return table[i]; } int main() { return read(0) - unit() - 4; }"""
    path = compile_text(tmp_path, "a.c", text, *UNOPTIMIZED, "-g", "-emit-llvm")
    result = gp.Pipeline(replace).run(path, emit="obj", grain=grain, scheduler="sync")
    (tmp_path / "b.o").write_bytes(result.data)
    tool("clang", tmp_path / "b.o", "-o", program := tmp_path / "program")
    run(program)
    rows = (line.split() for line in tool("llvm-nm", program).out.splitlines())
    address = next(int(row[0], 16) for row in rows if row[-1] == "padded")
    described = tool("llvm-dwarfdump", "--name=table", program).out
    assert described.count("DW_AT_location") == 1
    assert f"{address:x}" in tool("llvm-dwarfdump", "--debug-addr", program).out
    assert "DW_TAG_subprogram" in tool("llvm-dwarfdump", "--name=unit", program).out
