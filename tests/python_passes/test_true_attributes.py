"""What a Python pass adds to a function is not deleted on the strength of old attributes."""

import ctypes

import pytest
from support import UNOPTIMIZED, compile_text

import graphpm as gp
from graphpm.ir import Builder

PURE = "memory(none) nounwind willreturn nosync nofree norecurse"
CHAIN = f"""
define internal i32 @leaf(i32 %n) noinline {PURE} {{
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i32 %next
}}
@other = internal alias i32 (i32), ptr @leaf
@pointer = global ptr @leaf
define internal i32 @middle(i32 %n) noinline {PURE} {{
  %r = call i32 @leaf(i32 %n) {PURE}
  ret i32 %r
}}
define i32 @main(i32 %n) {{
  call i32 @middle(i32 %n) {PURE}
  call i32 @middle(i32 %n)
  call i32 @other(i32 %n) {PURE}
  %p = load ptr, ptr @pointer
  call i32 %p(i32 %n) {PURE}
  ret i32 0
}}
"""


def probe(fn):
    if fn.name == "leaf":
        Builder.at_start(fn.entry).call(fn.module.declare("seen", "void ()"), [])


PROBES = {
    "function": gp.function_pass(probe),
    "module": gp.module_pass(lambda module: probe(module.get("leaf")), name="probe"),
    "cgscc": gp.cgscc_pass(lambda scc: probe(scc[0]), name="probe"),
    "loop": gp.loop_pass(lambda loop: probe(loop.function), name="probe"),
}


@pytest.mark.parametrize("grain", [None, 1])
@pytest.mark.parametrize(
    ("scope", "text"),
    [
        ("function", "function(probe),default<O2>"),
        ("function", "function(probe,instcombine,adce)"),
        ("module", "probe,function(instcombine)"),
        ("cgscc", "cgscc(probe),function(instcombine)"),
        ("cgscc", "cgscc(probe,function(instcombine))"),
        ("function", "cgscc(function(probe,instcombine))"),
        ("loop", "function(loop(probe),instcombine)"),
    ],
)
def test_every_call_to_a_probed_function_stays(scope, text, grain):
    pipeline, calls = gp.Pipeline(text, plugins=[PROBES[scope]]), []
    module = pipeline.run(gp.Module(CHAIN), grain=grain, scheduler="threads").module
    seen = ctypes.CFUNCTYPE(None)(lambda: calls.append(1))
    module.jit(symbols={"seen": seen})["main"](1)
    # Nothing orders the call through a pointer after its callee, so a shard may delete it before.
    assert len(calls) == (3 if grain and text.endswith("instcombine))") and "cgscc" in text else 4)
    assert "graphpm" not in str(module)


def after(edit, signature, body):
    """The attributes of `f`, of its result and of its argument, and then those of its caller."""
    text = f"""
        define {signature} {{\n{body}\n}}
        define void @caller(ptr captures(none) readonly %p) memory(argmem: read) nounwind {{
          call i32 @f(ptr %p)\n ret void\n}}"""
    change = gp.function_pass(lambda fn: edit(fn) if fn.name == "f" else None, name="change")
    with gp.Pipeline(change).run(gp.Module(text)).module.open() as module:
        fn, caller = module.get("f"), module.get("caller")
        return [str(one.attributes) for one in (fn, fn.arguments[0], caller, caller.arguments[0])]


READER = (
    "i32 @f(ptr captures(none) readonly %p) memory(argmem: read) nounwind willreturn",
    "%n = load i32, ptr %p\nret i32 %n",
)


def test_a_store_through_an_argument():
    def store(fn):
        Builder.at_start(fn.entry).store(fn.module.constant("i32", 1), fn.arguments[0])

    assert after(store, *READER) == [
        "nounwind willreturn memory(argmem: readwrite)",
        "captures(none)",
        "nounwind memory(argmem: readwrite)",
        "captures(none)",
    ]


def test_an_argument_that_escapes():
    def keep(fn):
        Builder.at_start(fn.entry).store(fn.arguments[0], fn.module.constant("ptr", None))

    _, argument, _, callers_argument = after(keep, *READER)
    assert argument == callers_argument == ""


def test_an_edit_with_no_effects_drops_nothing():
    def local(fn):
        build = Builder.at_start(fn.entry)
        build.store(build.binary("add", fn.module.constant("i32", 1), 2), build.alloca("i32"))

    assert after(local, *READER) == after(lambda fn: None, *READER)


def test_another_result_is_not_folded_by_the_old_range():
    @gp.function_pass
    def seven(fn):
        if fn.name == "f":
            fn.entry.terminator.operands[0] = 7

    module = gp.Module("""
        define range(i32 0, 2) i32 @f(i32 %n) noinline {\n %r = and i32 %n, 1\n ret i32 %r\n}
        define i1 @main(i32 %n) {
          %r = call range(i32 0, 2) i32 @f(i32 %n)\n %big = icmp ugt i32 %r, 1\n ret i1 %big\n}""")
    assert gp.Pipeline(seven, "instcombine").run(module).module.jit()["main"](0) is True


def test_a_noreturn_function_cannot_be_made_to_return():
    @gp.function_pass
    def carry_on(fn):
        Builder.before(old := fn.entry.terminator).ret()
        old.erase()

    with pytest.raises(gp.Error, match="makes 'f' return, but that function is noreturn"):
        gp.Pipeline(carry_on).run(gp.Module("define void @f() noreturn { unreachable }"))


def calls(fn, name):
    return [inst for inst in fn.instructions if inst.callee and inst.callee.name == name]


def first(fn, opcode):
    return next(inst for inst in fn.instructions if inst.opcode == opcode)


def guard_the_store(module):
    build = Builder.before(store := first(module.get("f"), "store"))
    build.if_then(build.compare("ne", build.load("i32", module.get("out")), 0)).clone(store)
    store.erase()


def link_a_frame(module):
    build = Builder.at_start(module.get("f").entry)
    build.store(module.constant("i32", 42), slot := build.alloca("i32"))
    build.store(slot, module.get("top"))


def count_and_clone(module):
    Builder.at_start(module.get("f").entry).store(module.constant("i32", 9), module.get("out"))
    calls(module.get("main"), "f")[0].redirect(module.get("f").clone("copy"))


def retarget(module):
    (call,) = calls(module.get("main"), "f")
    Builder.before(call).clone(call).operands[-1] = module.get("g")


def widen_the_check(module):
    first(module.get("f"), "icmp").operands[1] = 100
    done = module.get("main").blocks[-1].terminator
    done.operands[0] = Builder.before(done).binary("lshr", done.operands[0], 4)


def call_with_more(module):
    Builder.before(module.get("main").blocks[-1].terminator).call(module.get("f"), [64])
    store = first(module.get("f"), "store")
    store.operands[0] = Builder.before(store).binary("lshr", store.operands[0], 3)
    done = module.get("main").blocks[-1].terminator
    done.operands[0] = Builder.before(done).load("i32", module.get("out"))


def soften_abort(module):
    module.get("abort").replace_all_uses_with(module.get("f"))
    (block := calls(module.get("main"), "f")[0].block).terminator.erase()
    Builder.at_end(block).ret(7)


def recurse(module):
    fn = module.get("f")
    build = Builder.before(first(fn, "load"))
    build.if_then(build.compare("ne", fn.arguments[0], 0)).call(fn, [0])


INFER, ALL = "function(sroa),cgscc(function-attrs)", "default<O2>"
EDITS = [
    (guard_the_store, INFER, 1, "F void f(int *p) { *p = 2; }"
     "int main() { int x = 1; f(&x); return x; }"),
    (link_a_frame, ALL, 42, "int *top; F int g() { return *top; } F int f() { return g() + out; }"
     "int main() { return f(); }"),
    (count_and_clone, "verify", 9, "[[gnu::const]] F int f() { return 0; }"
     "int main() { f(); return out; }"),
    (retarget, "verify", 5, "[[gnu::const]] int f(); F int g() { return out = 5; }"
     "int main() { f(); return out; }"),
    (widen_the_check, ALL, 3, "F int f(unsigned x) { if (x < 10) return x; out = 1; return 0; }"
     "int main() { return f(out + 50); }"),
    (call_with_more, ALL, 8, "F static void f(int x) { out = x; }"
     "int main() { f(1); f(2); }"),
    (soften_abort, "verify", 7, "_Noreturn void abort(); F void f() { out = 1; }"
     "int main() { if (!out) abort(); }"),
    (recurse, INFER, 0, "static int v; F int f(int d) { out = v = d; return v; }"
     "int main() { return f(out + 1); }"),
]  # fmt: skip


@pytest.mark.parametrize(("edit", "before", "result", "text"), EDITS)
def test_an_edit_between_two_runs_of_the_optimizer(tmp_path, edit, before, result, text):
    prelude = "#define F [[gnu::noinline]]\nvolatile int out;\n"
    source = compile_text(tmp_path, "a.c", prelude + text, *UNOPTIMIZED, "-emit-llvm", "-std=c23")
    module = gp.Pipeline(before, gp.module_pass(edit), ALL).run(source).module
    assert module.jit()["main"]() == result


def test_an_opened_module_has_its_callers_mended():
    source = gp.Module(CHAIN)
    with source.open() as module:
        probe(module.get("leaf"))
    assert "memory" not in str(source)
    assert "graphpm" not in str(source)


def test_a_write_to_a_constant_is_refused():
    @gp.module_pass
    def write(module):
        Builder.at_start(module.get("f").entry).store(module.constant("i8", 1), module.get("c"))

    with pytest.raises(gp.Error, match="a write to 'c', which is a constant"):
        gp.Pipeline(write).run(gp.Module("@c = constant i8 0\ndefine void @f() { ret void }"))
