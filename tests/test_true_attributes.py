"""What a Python pass adds to a function is not deleted on the strength of old attributes."""

import ctypes

import pytest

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
    assert len(calls) == 4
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
