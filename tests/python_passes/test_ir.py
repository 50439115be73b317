"""The IR handles: what they read, what they build, and that misuse is only ever an exception."""

import contextlib
import gc
import pickle
import random
import threading

import pytest
from support import compile_text, run, tool, unoptimized

import graphpm as gp
from graphpm.ir import Builder

pytestmark = pytest.mark.sampled(2)

SAMPLE = """
target triple = "x86_64-pc-linux-gnu"
%pair = type { i32, double }
@text = private constant [3 x i8] c"hi\\00"
@cell = global %pair { i32 -7, double 1.5 }
declare i32 @puts(ptr)
define internal i32 @sum(i32 noundef %n) nounwind "key"="value" {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add nsw i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %done, !note !0
done:
  ret i32 %next
}
define i32 @main() {
  %printed = call i32 @puts(ptr @text)
  %result = call i32 @sum(i32 5)
  ret i32 %result
}
!0 = !{!"why", i32 4}
"""


def apply(action, ir=SAMPLE, scope=gp.module_pass):
    declared = scope(name="trial")(lambda unit: action(unit))
    return gp.Pipeline(declared).run(gp.Module(ir, "sample.ll") if isinstance(ir, str) else ir)


def named(fn, name):
    return next(v for v in (*fn.arguments, *fn.blocks, *fn.instructions) if v.name == name)


def execute(result, folder):
    result.module.write(folder / "out.ll")
    tool("clang", "-w", folder / "out.ll", "-o", folder / "out")
    return run(folder / "out", ok=False)


def test_reading():
    def read(module):
        fn, cell = module.get("sum"), module.get("cell")
        step, loop = named(fn, "next"), named(fn, "loop")
        note = loop.terminator.metadata["note"]
        call = module.get("main").instructions[0]
        gp.emit([
            [f.name for f in module.functions if not f.is_declaration],
            (fn.linkage, str(fn.value_type), sorted(fn.attributes), fn.attributes["key"]),
            list(fn.arguments[0].attributes),
            (str(step), step.opcode, step.flags, step.operands[-1].value, step.type == "i32"),
            sorted(user.opcode for user in step.users),
            ([b.name for b in loop.successors], sorted(b.name for b in loop.predecessors)),
            [(str(value.type), block.name) for value, block in named(fn, "i").incoming],
            (note.operands[0], note.operands[1].value, named(fn, "again").predicate),
            ([c.value for c in cell.initializer.value], cell.value_type.size, str(cell.value_type)),
            (call.callee.name, call.arguments[0].initializer.value, step.callee),
        ])  # fmt: skip

    assert apply(read).records["trial"][0] == [
        ["sum", "main"],
        ("internal", "i32 (i32)", ["key", "nounwind"], "value"),
        ["noundef"],
        ("%next = add nsw i32 %i, 1", "add", ["nsw"], 1, True),
        ["icmp", "phi", "ret"],
        (["loop", "done"], ["entry", "loop"]),
        [("i32", "entry"), ("i32", "loop")],
        ("why", 4, "slt"),
        ([-7, 1.5], 16, "%pair"),
        ("puts", b"hi\0", None),
    ]


def test_source_locations(tmp_path):
    path = compile_text(
        tmp_path, "a.c", "\nint f(int n) {\n  return n / 3;\n}", "-g", "-O1", "-emit-llvm"
    )

    def read(fn):
        gp.emit((fn.location.line, fn.instructions[0].location[1:], fn.location.file[-3:]))

    assert apply(read, path, gp.function_pass).records["trial"] == [(2, (3, 12), "a.c")]


def test_a_program_built_from_nothing_runs(tmp_path):
    def build(module):
        printf = module.declare("printf", "i32 (ptr, ...)")
        table = module.add_variable("table", "[3 x { i8, i64 }]", [(1, 10), (2, 20), (3, 30)])
        total = module.add_variable("total", "i64")
        main = module.declare("main", "i32 ()")
        entry, loop, done, odd = (main.add_block(n) for n in ("entry", "loop", "done", "odd"))
        Builder.at_end(entry).jump(loop)
        b = Builder.at_end(loop)
        i = b.phi("i32")
        b.atomic("add", total, b.load("i64", b.gep(table.value_type, table, [0, i, 1])))
        after = b.binary("add", i, 1)
        i.add_incoming(0, entry)
        i.add_incoming(after, loop)
        b.branch(b.compare("ult", after, 3), loop, done)
        b = Builder.at_end(done)
        swapped = b.compare_exchange(total, module.constant("i64", 60), 61)
        slot = b.alloca("double")
        b.store(b.binary("fdiv", b.cast("sitofp", b.load("i64", total), "double"), 2), slot)
        choice = b.select(
            b.extract_value(swapped, 1), module.add_string("yes"), module.add_string("no")
        )
        b.call(printf, [module.add_string("%g %s"), b.load("double", slot), choice])
        Builder.at_end(odd).unreachable()
        last = main.add_block()
        b.switch(after, {3: last}, odd)
        Builder.at_end(last).ret(7)

    done = execute(apply(build, 'source_filename = "new"'), tmp_path)
    assert (done.out, done.returncode) == ("30.5 yes", 7)


def test_cloning_replacing_and_erasing(tmp_path):
    def edit(module):
        old = module.get("sum")
        new = old.clone("by_twos")
        named(new, "next").operands[1] = 2
        old.replace_all_uses_with(new)
        old.erase()
        call = module.get("main").instructions[0]
        Builder.after(call).clone(call)
        call.block.split(call.next, "rest")
        new.attributes.add("memory(none) noinline")
        new.attributes.discard("key")
        call.metadata["mine"] = ("a", 1, ())

    result = apply(edit)
    done = execute(result, tmp_path)
    assert (done.out, done.returncode) == ("hi\nhi\n", 6)
    assert "@sum" not in str(result.module)
    assert "{ noinline nounwind memory(none) }" in str(result.module)
    assert '!{!"a", i32 1, !' in str(result.module)


def erased(m):
    call = m.get("main").instructions[0]
    call.erase()
    return call


def before(m):
    return Builder.before(named(m.get("sum"), "again"))


def step(m):
    return named(m.get("sum"), "next")


MISUSES = {
    "has been erased": lambda m: erased(m).opcode,
    "this value has been erased": lambda m: before(m).binary("add", step(m), erased(m)),
    "still in use": lambda m: step(m).erase(),
    "'sum' is still in use": lambda m: m.get("sum").erase(),
    "still has predecessors": lambda m: step(m).block.erase(),
    "expected i32, not i1": lambda m: step(m).replace_all_uses_with(named(m.get("sum"), "again")),
    "expected i32, not ptr": lambda m: step(m).operands.__setitem__(0, m.get("cell")),
    "belongs to 'main'": lambda m: before(m).binary("add", step(m), m.get("main").instructions[0]),
    "'fadd' does not work on i32": lambda m: before(m).binary("fadd", step(m), 1),
    "'plus' is not a binary operation": lambda m: before(m).binary("plus", step(m), 1),
    "'zext' cannot make i8": lambda m: before(m).cast("zext", step(m), "i8"),
    "expected a pointer": lambda m: before(m).load("i32", step(m)),
    "cannot take 0 arguments": lambda m: before(m).call(m.get("puts")),
    "indices do not fit": lambda m: before(m).gep("%pair", m.get("cell"), [0, 2]),
    "needs a type": lambda m: before(m).binary("add", 1, 2),
    "300 does not fit in i8": lambda m: m.constant("i8", 300),
    "is not a type": lambda m: m.type("int"),
    "no type %absent": lambda m: m.type("[2 x %absent]"),
    "of type i32 \\(ptr\\)": lambda m: m.declare("puts", "void ()"),
    "no intrinsic": lambda m: m.declare("llvm.ctpop.i32", "void ()"),
    "cannot hold None": lambda m: step(m).metadata.__setitem__("range", (None, None)),
    "only be copied": lambda m: step(m).metadata.__setitem__("tbaa", ("a", "b")),
    "cannot be added to": lambda m: m.add_named_metadata("llvm.module.flags", (1, "PIC Level", "")),
    "not an attribute": lambda m: m.get("sum").attributes.add("noinlin"),
    "'add' has no predicate": lambda m: step(m).predicate,
    "cannot leave its task": lambda m: pickle.dumps(step(m)),
    "invalid IR in function 'sum': Instruction does not dominate": lambda m: named(
        m.get("sum"), "again"
    ).move_before(step(m)),
    "invalid IR in function 'main'": lambda m: m.get("main").entry.terminator.erase(),
    "invalid IR: .*linkage": lambda m: setattr(m.get("puts"), "linkage", "internal"),
}


@pytest.mark.parametrize("message", MISUSES)
def test_misuse_is_blamed_on_the_pass(message):
    with pytest.raises(gp.Error, match=f"(?s)^sample.ll: pass 'trial': .*{message}"):
        apply(lambda module: MISUSES[message](module) and None)


def test_a_handle_is_useless_after_its_pass_and_in_another_module():
    kept = []
    apply(lambda module: kept.extend([step(module), module, module.type("i32")]))
    with pytest.raises(gp.Error, match="pass that has ended"):
        kept[0].opcode  # noqa: B018
    with pytest.raises(gp.Error, match="pass that has ended"):
        str(kept[1])
    with pytest.raises(gp.Error, match="another module"):
        apply(lambda module: step(module).replace_all_uses_with(kept[0]))
    with pytest.raises(gp.Error, match="another module"):
        apply(lambda module: module.constant(kept[2], 1))
    assert "out of reach" in repr(kept[0])
    kept.clear()
    gc.collect()


def test_a_handle_is_useless_on_another_thread():
    def share(module):
        def read():
            with pytest.raises(gp.Error, match="thread") as caught:
                module.functions  # noqa: B018
            seen.append(caught)

        thread = threading.Thread(target=read)
        thread.start()
        thread.join()

    seen = []
    apply(share)
    assert seen


def test_a_value_that_llvm_deletes_is_erased_for_python():
    kept = []
    remember = gp.module_pass(name="remember")(lambda m: kept.append(m.get("sum")))
    look = gp.module_pass(name="look")(lambda m: gp.emit(kept[0].is_erased))
    result = gp.Pipeline(remember, look, "default<O2>", look).run(gp.Module(SAMPLE))
    assert result.records["look"] == [False, True]


@pytest.mark.parametrize("scope", ["module", "cgscc", "function", "loop"])
def test_random_edits_never_crash(tmp_path, scope):
    """Calls any method with any arguments, and has LLVM optimize whatever is still valid."""
    (module,) = unoptimized("loops", tmp_path, "-g")
    start = gp.Pipeline("sroa").run(module).module

    @getattr(gp, f"{scope}_pass")
    def monkey(unit, *, seed: int, steps: int):
        chance = random.Random(seed)
        fn = {
            "module": lambda: unit.get("main"),
            "cgscc": lambda: unit[0],
            "loop": lambda: unit.function,
        }.get(scope, lambda: unit)()
        things = [fn, fn.module, *fn.blocks, *fn.instructions, *fn.arguments]
        things += [Builder.before(chance.choice(fn.instructions)) for _ in range(len(things) // 3)]
        plain = [0, 1, -1, 2.5, None, "", "i32", "ptr", "void ()", "add", "eq", "dbg", "tbaa",
                 "cold", "internal", "trunc", (), [0, 1], {}, b"x", True]  # fmt: skip
        before = str(fn)
        for _ in range(steps):
            with contextlib.suppress(gp.Error, TypeError, AttributeError, LookupError):
                thing = chance.choice(things if chance.random() < 0.6 else things[-25:])
                names = [n for n in dir(thing) if n[0] != "_" or n.endswith("item__")]
                name = chance.choice(names)
                given = [
                    chance.choice(chance.choice((plain, things)))
                    for _ in range(chance.randrange(4))
                ]
                found = getattr(thing, name)
                if callable(found):
                    found = found(*given)
                elif len(given) == 1:
                    setattr(thing, name, given[0])
                made = found if isinstance(found, list) else [found]
                things += [x for x in made[:3] if type(x).__module__ == "graphpm.ir"]
                if chance.random() < 0.02:
                    str(thing)
        gp.emit(fn.is_erased or str(fn) != before)

    # Long runs nearly always leave invalid IR, so it is the short ones that reach the optimizer.
    pipelines = [
        gp.Pipeline(monkey(seed=seed, steps=steps), "default<O1>")
        for seed in range(25)
        for steps in (10, 1500)
    ]
    refused = optimized = 0
    for pipeline in pipelines:
        try:
            result = pipeline.run(start, schedule="serial")
        except gp.Error as problem:
            assert "pass 'monkey<" in str(problem)
            refused += 1
        else:
            optimized += any(result.records["monkey"])
    assert refused
    assert optimized


def test_erasing_a_functions_last_block_is_blamed_on_the_pass():
    ir = "define internal void @f() { ret void }"
    with pytest.raises(gp.Error, match="pass 'trial'"):
        apply(lambda fn: fn.entry.erase(), ir, gp.function_pass)
