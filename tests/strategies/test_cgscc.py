"""CGSCC stages as dataflow. test_hazards.py also runs every program through them."""

import re

import pytest
from cgscc import both, stores, walks
from support import compile_text, graphpm, run, shard_count, symbols, tool, unoptimized

import graphpm as gp
from graphpm.llvm.source import Source

pytestmark = pytest.mark.sampled(2)


def size(result):
    return Source("result", result.data).parse().instructions()


def singly(stage, module):
    return [unit.functions for unit in module.units] if stage.scope == "cgscc" else None


def test_a_task_waits_for_its_callees_alone_and_takes_their_bodies_and_attributes():
    module = gp.Module("""
        define i32 @leaf(i32 %n) { %m = add i32 %n, 0  ret i32 %m }
        define i32 @kept(i32 %n) noinline { %m = mul i32 %n, %n  ret i32 %m }
        define void @unrelated() { ret void }
        define i32 @top() {
          %a = call i32 @leaf(i32 5)
          %unused = call i32 @kept(i32 %a)
          ret i32 %a
        }""")
    result = gp.Pipeline("cgscc(inline,function(instsimplify,adce),function-attrs)").run(
        module, schedule=singly
    )
    assert {n: walk["inputs"] for n, walk in walks(result).items()} == {
        0: (),
        1: (),
        2: (),
        3: (0, 1),
    }
    assert re.search(r"@top\(\).*\n  ret i32 5\n", str(result.module))


@pytest.mark.parametrize("level", ["O2", "O3", "Oz"])
@pytest.mark.parametrize("module", ["c_module", "cxx_module"])
def test_real_modules_come_out_as_large_as_serial_llvms(request, module, level):
    split, serial = both(f"default<{level}>", request.getfixturevalue(module), grain=400)
    tool("opt", "-passes=verify", "-disable-output", stdin=split.data)
    assert size(split) == pytest.approx(size(serial), rel=0.03)


def test_a_giant_scc_is_spread(tmp_path):
    (module,) = unoptimized("recursion", tmp_path)
    split, _ = both("default<O2>", module)
    phases = [walk["phase"] for walk in walks(split).values() if walk["phase"] != "all"]
    assert (phases.count("inline"), phases.count("conclude")) == (1, 1)
    assert phases.count("simplify") > 1
    assert "alloca" not in str(split.module)
    assert "@accept" not in str(split.module)


def bodies(result):
    """The number of lines of each function."""
    found = re.findall(r"^define [^@]*@([\w.]+)(.*?)^}", str(result.module), re.M | re.S)
    return {name: body.count("\n") for name, body in found}


@pytest.mark.parametrize("entered_at", ["first", "second", "third"])
def test_an_scc_is_walked_from_where_the_whole_module_enters_it(entered_at):
    ring = {"first": "second", "second": "third", "third": "first"}
    cycle = "\n".join(
        f"""define internal void @{name}(ptr %p) {{
              {stores(20 + 10 * n)}
              call void @{callee}(ptr %p)
              ret void }}"""
        for n, (name, callee) in enumerate(ring.items())
    )
    module = gp.Module(f"""{cycle}
        define void @entry(ptr %p) {{ call void @{entered_at}(ptr %p)  ret void }}
        @table = global [3 x ptr] [ptr @first, ptr @second, ptr @third]""")
    pipeline = gp.Pipeline("cgscc(inline)")
    split = pipeline.run(module, schedule=singly)
    assert len(walks(split)) == 2
    assert bodies(split) == bodies(pipeline.run(module, schedule="serial"))


def test_what_inlining_leaves_of_a_giant_scc_goes_through_the_passes_again(tmp_path):
    (module,) = unoptimized("recursion", tmp_path)
    split, serial = both("default<O2>", module)
    assert "conclude" in {walk["phase"] for walk in walks(split).values()}
    assert bodies(split) == bodies(serial)


@pytest.mark.parametrize("weight", [1, 150])
def test_always_inline_holds_for_a_call_that_becomes_direct_in_a_giant_scc(tmp_path, weight):
    text = f"""volatile int seen;
        static inline __attribute__((always_inline)) int twice(int x) {{
          {"seen = x;" * weight} return 2 * x; }}
        int b(int);
        __attribute__((noinline)) int a(int n) {{
          int (*table[2])(int);
          for (int i = 0; i < 2; i++) table[i] = twice;
          return n <= 0 ? 1 : table[1](b(n - 1)) + 1; }}
        __attribute__((noinline)) int b(int n) {{ return n <= 0 ? 1 : a(n - 1) * 3; }}"""
    flags = "-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm"
    split, serial = both("default<O2>", compile_text(tmp_path, "a.c", text, *flags))
    assert "conclude" in {walk["phase"] for walk in walks(split).values()}
    assert "@twice" not in str(serial.module) + str(split.module)


@gp.function_pass
def note_entry(fn):
    gp.ir.Builder.before(next(iter(fn.instructions))).call(fn.module.declare("entered", "void ()"))


@pytest.mark.parametrize(
    "text",
    [
        "cgscc(inline,function(sroa)),cgscc(function(note-entry))",
        "cgscc(function(note-entry)),cgscc(inline,function(sroa))",
        "cgscc(function-attrs,function(adce)),cgscc(function(note-entry))",
        "cgscc(inline,function(sroa,note-entry))",
    ],
)
def test_each_walk_sees_callees_as_it_would_in_one_module(text):
    module = gp.Module("""
        define i32 @leaf(i32 %n) { ret i32 %n }
        define i32 @a(i32 %n) noinline {
          %unused = call i32 @leaf(i32 %n)  %v = call i32 @b(i32 %n)  ret i32 %v }
        define i32 @b(i32 %n) noinline { %v = call i32 @a(i32 %n)  ret i32 %v }""")
    split, serial = both(text, module, plugins=[note_entry], scheduler="threads")
    assert bodies(split) == bodies(serial)


def test_a_function_whose_arguments_are_promoted_in_a_giant_scc_keeps_its_name():
    module = gp.Module("""
        define internal i32 @inner(ptr %p) noinline {
          %n = load i32, ptr %p  %v = call i32 @outer(i32 %n)  ret i32 %v }
        define i32 @outer(i32 %n) noinline {
          %p = alloca i32  store i32 %n, ptr %p  %v = call i32 @inner(ptr %p)  ret i32 %v }""")
    split, _ = both("cgscc(argpromotion,function(sroa),function-attrs)", module)
    assert "define internal i32 @inner(i32" in str(split.module)


def test_a_devirtualized_call_is_inlined_from_another_task(tmp_path):
    text = """struct Base { virtual int get() const = 0; };
              struct Seven : Base { int get() const override { return 7; } };
              static int ask(const Base &base) { return base.get(); }
              extern "C" int answer() { return ask(Seven()) * 6; }"""
    module = compile_text(
        tmp_path, "a.cpp", text, "-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm"
    )
    result = gp.Pipeline("default<O2>").run(module, schedule=singly)
    assert len(walks(result)) > 3
    assert "ret i32 42" in str(result.module)


def test_always_inline_holds_for_a_large_callee():
    body = stores(2000)
    module = gp.Module(f"""
        define internal void @large(ptr %p) alwaysinline {{ {body}\n ret void }}
        define void @a(ptr %p) {{ call void @large(ptr %p)\n ret void }}
        define void @b(ptr %p) {{ call void @large(ptr %p)\n ret void }}""")
    assert "@large" not in str(gp.Pipeline("inline").run(module, schedule=singly).module)


def large_body(count=2100):
    return "\n".join(f"%v{n + 1} = call i32 @mix(i32 %v{n})" for n in range(count))


@pytest.mark.parametrize("at_call", ["", "alwaysinline"])
def test_callers_of_a_function_too_large_to_inline_wait_only_for_its_attributes(at_call):
    module = gp.Module(f"""
        declare i32 @mix(i32) memory(none) nounwind willreturn
        define i32 @leaf(i32 %n) {{ ret i32 %n }}
        define i32 @large(i32 %n) {{
          %v0 = call i32 @leaf(i32 %n)\n {large_body()}\n ret i32 %v2100 }}
        define i32 @drops(i32 %n) {{ %unused = call i32 @large(i32 %n)\n ret i32 0 }}
        define i32 @uses(i32 %n) {{ %v = call i32 @large(i32 %n) {at_call}\n ret i32 %v }}""")
    text = "cgscc(inline,function(instsimplify,adce),function-attrs)"
    split, serial = both(text, module, grain=10)
    phases = {n: walk["phase"] for n, walk in walks(split).items()}
    awaited = {phases[n] for walk in walks(split).values() for n in walk["inputs"]}
    assert awaited == ({"all"} if at_call else {"all", "infer"})
    assert ("resume" in phases.values()) == (not at_call)
    assert sorted(str(split.module).split("\n")) == sorted(str(serial.module).split("\n"))


def calls_large(first, last="ret i32 %v2100", others="", attributes=""):
    return gp.Module(f"""{others}
        declare i32 @mix(i32) memory(none) nounwind willreturn
        define i32 @large(i32 %n) {attributes} {{ {first}\n {large_body()}\n {last} }}
        define i32 @drops(i32 %n) {{ %unused = call i32 @large(i32 %n)\n ret i32 0 }}
        define i32 @uses(i32 %n) {{ %v = call i32 @large(i32 %n)\n ret i32 %v }}""")


def test_no_attributes_are_inferred_before_a_pass_that_adds_effects():
    counted = '"instrument-function-entry"="mcount"'
    module = calls_large("%v0 = add i32 %n, 1", attributes=counted)
    split, _ = both("cgscc(inline,function(ee-instrument,instcombine),function-attrs)", module)
    assert str(split.module).count("call i32 @large") == 2


def test_a_large_function_still_knows_what_its_callees_may_write():
    others = """@kept = internal global i32 0
        @other = internal global i32 0
        define void @set(i32 %n) { store i32 %n, ptr @kept  ret void }
        define void @bump() noinline { store volatile i32 1, ptr @other  ret void }"""
    first = """%a = load i32, ptr @kept  call void @bump()  %b = load i32, ptr @kept
        %v0 = add i32 %a, %b"""
    split, serial = both("default<O2>", calls_large(first, others=others))
    assert "resume" in [walk["phase"] for walk in walks(split).values()]
    assert str(split.module).count("load i32") == str(serial.module).count("load i32") == 1


def test_a_symbol_that_comes_with_an_import_keeps_its_metadata():
    """Without `!absolute_symbol`, the address would be taken not to be null."""
    module = gp.Module("""
        @base = external global i8, !absolute_symbol !{i64 0, i64 256}
        define ptr @at(i64 %n) { %p = getelementptr nuw i8, ptr @base, i64 %n  ret ptr %p }
        define i1 @is_null(i64 %n) {
          %p = call ptr @at(i64 %n)  %null = icmp eq ptr %p, null  ret i1 %null }""")
    for result in both("cgscc(inline,function(instcombine))", module):
        assert "icmp eq" in str(result.module)


def test_a_shard_lists_the_compile_units_of_what_it_imports(tmp_path):
    tool("llvm-link", *unoptimized("comdats", tmp_path, "-g"), "-o", tmp_path / "both.bc")
    words = "--grain=1", "-verify-each", "-disable-output", tmp_path / "both.bc"
    assert not graphpm("opt", "-passes=cgscc(inline)", *words).err


def test_a_callee_that_was_inlined_far_down_still_brings_its_own_callees():
    """Only the call at the top makes @choose cheap, and so lets @top reach @first."""
    module = gp.Module(f"""
        define i32 @choose(i1 %c, ptr %p) {{
          br i1 %c, label %slow, label %fast
          slow: {stores(80)}\n ret i32 1
          fast: ret i32 7 }}
        define i32 @a(i1 %c, ptr %p) {{ %v = call i32 @choose(i1 %c, ptr %p)\n ret i32 %v }}
        define i32 @b(i1 %c, ptr %p) {{ %v = call i32 @a(i1 %c, ptr %p)\n ret i32 %v }}
        define i32 @c(i1 %c, ptr %p) {{ %v = call i32 @b(i1 %c, ptr %p)\n ret i32 %v }}
        define i32 @top(ptr %p) {{ %v = call i32 @c(i1 false, ptr %p)\n ret i32 %v }}""")
    result = gp.Pipeline("default<O2>").run(module, schedule=singly)
    assert re.search(r"@top\(.*\n  ret i32 7\n", str(result.module))


DEFERRED = """
    define internal i32 @forced(i32 %n) alwaysinline { %m = add i32 %n, 0  ret i32 %m }
    define i32 @user(i32 %n) { %m = call i32 @forced(i32 %n)  ret i32 %m }
    define i32 @plain(i32 %n) { %m = mul i32 %n, 1  ret i32 %m }
    define i32 @0(i32 %n) { %m = sub i32 %n, 0  ret i32 %m }
"""


def runs_of(result, name):
    """How often the pass ran on the whole module's functions, and on those of shards."""
    found = [0, 0]
    for span in result.trace.spans:
        found["shard" in span.details] += sum(one.runs for one in span.passes if one.name == name)
    return found


def test_the_function_passes_before_the_walk_run_in_its_shards_once_on_each_function():
    text = "function(instcombine),always-inline,cgscc(inline,function-attrs)"
    split, serial = both(text, gp.Module(DEFERRED))
    assert (runs_of(split, "instcombine"), runs_of(serial, "instcombine")) == ([3, 1], [4, 0])
    assert str(split.module) == str(serial.module)


def test_deferred_passes_still_run_if_the_walk_is_not_split_after_all():
    """always-inline leaves only one function."""
    module = gp.Module("""
        define internal void @forced() alwaysinline { ret void }
        define i32 @plain(i32 %n) { %m = mul i32 %n, 1  ret i32 %m }""")
    text = "function(instcombine),always-inline,cgscc(inline,function-attrs)"
    result = gp.Pipeline(text).run(module, grain=1)
    assert not walks(result) and runs_of(result, "instcombine") == [2, 0]
    assert "ret i32 %n" in str(result.module)


def test_a_schedule_may_defer_only_a_stage_that_says_so():
    def deferring(stage, module):
        return gp.schedules.DEFER

    with pytest.raises(gp.Error, match=r"schedule 'deferring'.* cannot be deferred"):
        gp.Pipeline("instcombine").run(gp.Module(DEFERRED), schedule=deferring)


def test_an_aliased_function_is_never_inlined_as_a_stand_in():
    """@real is too long to import, so the task of @user has only a stand-in for its body."""
    body = "\n".join(f"store volatile i32 {n}, ptr @cell" for n in range(700))
    module = gp.Module(f"""
        @cell = global i32 0
        @other = alias i32 (), ptr @real
        define i32 @real() {{ {body}\n ret i32 3 }}
        define i32 @user() {{
          %a = call i32 @other()
          %b = call i32 @real()
          %c = add i32 %a, %b
          ret i32 %c
        }}""")
    result = gp.Pipeline("inline").run(module, schedule=singly)
    assert len(walks(result)) == 2
    assert str(result.module).count("call i32") == 2


def test_arguments_are_promoted_where_a_task_has_every_caller(tmp_path):
    (module,) = unoptimized("signatures", tmp_path)

    def callers_together(stage, summary):
        chosen = {"promoted", "first", "second", "result_unused"}
        return [chosen, summary.functions.keys() - chosen] if stage.scope == "cgscc" else None

    result = gp.Pipeline("default<O3>").run(module, schedule=callers_together)
    assert re.search(r"define internal .*@promoted\(i64", str(result.module))
    result.module.write(tmp_path / "out.bc")
    for name in (module, tmp_path / "out.bc"):
        tool("clang", name, "-o", name.with_suffix(".exe"))
    assert run(tmp_path / "out.exe").out == run(module.with_suffix(".exe")).out


def test_coroutines_are_split_and_elided_as_in_the_serial_walk(tmp_path):
    (module,) = unoptimized("coroutines", tmp_path)
    split, serial = both("default<O2>", module)
    split.write(tmp_path / "split.bc")
    serial.write(tmp_path / "serial.bc")
    assert symbols(tmp_path / "split.bc") == symbols(tmp_path / "serial.bc")
    assert str(split.module).count("@_Znwm(") == str(serial.module).count("@_Znwm(")


def test_profile_counts_go_with_inlined_calls():
    module = gp.Module("""
        define i32 @callee(i32 %n) !prof !{!"function_entry_count", i64 1000} { ret i32 %n }
        define i32 @caller() !prof !{!"function_entry_count", i64 400} {
          %v = call i32 @callee(i32 1)
          ret i32 %v
        }
        !llvm.module.flags = !{!0}
        !0 = !{i32 1, !"ProfileSummary", !{
          !{!"ProfileFormat", !"InstrProf"}, !{!"TotalCount", i64 1400}, !{!"MaxCount", i64 1000},
          !{!"MaxInternalCount", i64 1}, !{!"MaxFunctionCount", i64 1000}, !{!"NumCounts", i64 2},
          !{!"NumFunctions", i64 2},
          !{!"DetailedSummary", !{!{i32 990000, i64 100, i32 1}, !{i32 999999, i64 1, i32 2}}}}}""")
    for result in both("require<profile-summary>,cgscc(inline)", module):
        assert re.findall(r'entry_count", i64 (\d+)', str(result.module)) == ["600", "400"]


def test_a_python_cgscc_pass_sees_what_it_did_to_callees_in_other_tasks(loops):
    @gp.cgscc_pass(preserves=[gp.CFG])
    def height(scc):
        callees = {i.callee for fn in scc for i in fn.instructions if i.callee} - set(scc)
        below = [int(f.attributes["height"]) for f in callees if "height" in f.attributes]
        for fn in scc:
            fn.attributes["height"] = str(1 + max(below, default=0))
            gp.emit((fn.name, fn.attributes["height"]))

    split = gp.Pipeline(height).run(loops, grain=1)
    assert shard_count(split.trace) > 4
    assert split.records == gp.Pipeline(height).run(loops, schedule="serial").records
    assert ("main", "3") in split.records["height"]
