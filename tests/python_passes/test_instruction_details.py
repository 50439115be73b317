"""What an instruction has besides its operands, and what else passes can say about memory."""

import pytest

import graphpm as gp
from graphpm.ir import Builder
from python_passes.test_ir_members import apply

FLAGGED = {
    "%r = add {} i32 %n, 1": ["nuw", "nsw", "nuw nsw"],
    "%r = trunc {} i32 %n to i8": ["nuw nsw"],
    "%r = sdiv {} i32 %n, 2": ["exact"],
    "%r = or {} i32 %n, 1": ["disjoint"],
    "%r = zext {} i32 %n to i64": ["nneg"],
    "%r = icmp {} ult i32 %n, 1": ["samesign"],
    "%r = getelementptr {} i8, ptr %p, i32 %n": ["inbounds", "nusw", "nuw", "inbounds nuw"],
    "%r = fmul {} float %x, %x": ["fast", "reassoc nnan", "ninf nsz arcp", "contract afn"],
    "%r = load {} i8, ptr %p, align 1": ["volatile"],
    "{} call void %p()": ["tail", "notail"],
}


def function_of(*lines):
    body = "\n".join(lines)
    return f"define void @f(i32 %n, float %x, ptr %p, ptr %q) {{\n{body}\nret void\n}}"


def first(module):
    return module.get("f").instructions[0]


@pytest.mark.parametrize(("line", "flags"), [(k, one) for k, v in FLAGGED.items() for one in v])
def test_flags_are_read_and_set_as_llvm_writes_them(line, flags):
    flagged, plain = function_of(line.format(flags)), function_of(line.format(""))

    def clear(module):
        assert first(module).flags == flags.split()
        first(module).flags = []

    def add(module):
        first(module).flags = flags.split()

    assert str(apply(flagged, clear)) == str(gp.Module(plain))
    assert str(apply(plain, add)) == str(gp.Module(flagged))


def test_a_flag_that_does_not_fit_is_refused():
    for flags, cause in (
        (["nnan"], "'add' cannot have the flag 'nnan'"),
        (["atomic"], "follows from"),
    ):
        with pytest.raises(gp.Error, match=cause):
            ir = function_of("%r = add i32 %n, 1")
            apply(ir, lambda module, flags=flags: setattr(first(module), "flags", flags))


def test_a_switchs_cases_are_read_and_replaced():
    ir = function_of("switch i32 %n, label %b [ i32 -1, label %a  i32 287454020, label %b ]")
    ir = ir.replace("ret void", "a: ret void\nb: ret void")

    def edit(module):
        switch, (_, a, b) = first(module), module.get("f").blocks
        assert switch.cases == {-1: a, 287454020: b}
        switch.cases = {7: a}

    assert "[ i32 7, label %a ]" in " ".join(str(apply(ir, edit)).split())


def test_alignment_ordering_indices_masks_and_signatures():
    ir = function_of(
        "%a = load atomic i32, ptr %p acquire, align 4",
        "%b = atomicrmw umax ptr %p, i32 1 monotonic, align 8",
        "%c = extractvalue { i8, [3 x i8] } poison, 1, 2",
        "%d = shufflevector <2 x i8> poison, <2 x i8> poison, <2 x i32> <i32 3, i32 poison>",
        "%e = call i8 (ptr, ...) %p(ptr %q, i32 %n)",
    )

    def look(module):
        load, update, extract, shuffle, call, _ = module.get("f").instructions
        assert (load.ordering, update.ordering) == ("acquire", "monotonic")
        assert (update.operation, update.alignment) == ("umax", 8)
        assert (extract.indices, shuffle.mask) == ([1, 2], [3, None])
        assert call.signature == "i8 (ptr, ...)"
        load.alignment = 16
        with pytest.raises(gp.Error, match="'call' has no alignment"):
            call.alignment = 4
        with pytest.raises(gp.Error, match="power of two"):
            load.alignment = 3

    assert "acquire, align 16" in str(apply(ir, look))


@pytest.mark.parametrize("grain", [None, 1])
def test_function_passes_declare_one_variable_between_them(grain):
    @gp.function_pass
    def mark(fn):
        area = fn.module.declare_variable("area", "i8", thread_local=True)
        Builder.at_start(fn.entry).store(fn.module.constant("i8", 1), area)
        with pytest.raises(gp.Error, match="another kind of 'area'"):
            fn.module.declare_variable("area", "i8")

    module = gp.Module("define void @f() { ret void }\ndefine void @g() { ret void }")
    text = str(gp.Pipeline(mark).run(module, grain=grain, scheduler="sync").module)
    assert text.count("= external thread_local global i8") == 1
    assert text.count("store i8 1, ptr @area,") == 2


def test_alias_queries_take_accesses_and_use_tbaa():
    ir = function_of(
        "store float 1.0, ptr %p, !tbaa !3",
        "%a = load ptr, ptr %q, !tbaa !4",
        "%b = load ptr, ptr %q, !tbaa !4",
    )
    ir += """
        !0 = !{!"root"}
        !1 = !{!"float", !0, i64 0}
        !2 = !{!"pointer", !0, i64 0}
        !3 = !{!1, !1, i64 0}
        !4 = !{!2, !2, i64 0}"""

    @gp.function_pass(requires=[gp.analyses.aliases])
    def ask(fn, aliases):
        store, a, b, _ = fn.instructions
        gp.emit([aliases.alias(store, a), aliases.alias(a, b), aliases.overlap(a, b)])
        gp.emit([aliases.alias(*fn.arguments[2:]), aliases.may_write(store, fn.arguments[3])])

    assert gp.Pipeline(ask).run(gp.Module(ir)).records["ask"] == [
        ["no", "may", "must"],
        ["may", True],
    ]


LOOP = """declare void @g()
define void @f() {
entry: br label %loop
loop: %i = phi i32 [0, %entry], [%next, %loop]
  call void @g()
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 1000
  br i1 %more, label %loop, label %end
end: ret void
}"""


def unrolled(*hint):
    @gp.loop_pass
    def give(loop):
        loop.latch.terminator.metadata["llvm.loop"] = (None, hint)

    return str(gp.Pipeline(give, "function(loop-unroll)").run(gp.Module(LOOP)).module)


def test_llvm_follows_a_loops_hint():
    assert unrolled("llvm.loop.unroll.count", 4).count("call void @g") == 4
    for hint in (("llvm.loop.unroll.count",), ("llvm.loop.unroll.count", "4"), (4,), ()):
        with pytest.raises(gp.Error, match="hint"):
            unrolled(*hint)
