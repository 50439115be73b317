"""What a shard of a CGSCC stage takes from the others: each symbol once, and as it finally is."""

import re

import pytest
from cgscc import both, stores, walks
from support import graphpm, shard_count

import graphpm as gp
from graphpm.ir import Builder


def callees_together(stage, module):
    """Each function whose name starts with `top` has a shard, and all the others share one."""
    if stage.scope != "cgscc":
        return None
    tops = [name for name in module.functions if name.startswith("top")]
    return [[name for name in module.functions if name not in tops], *([top] for top in tops)]


def test_a_caller_opens_only_the_part_of_a_shard_that_it_needs():
    names = [f"@entry{n}" for n in range(1000)]
    module = gp.Module(f"""
        {" ".join(f"declare void {name}()" for name in names)}
        @table = internal constant [1000 x ptr] [{", ".join(f"ptr {name}" for name in names)}]
        define i32 @light() {{ ret i32 7 }}
        define ptr @heavy(i64 %n) {{
          %p = getelementptr ptr, ptr @table, i64 %n  %f = load ptr, ptr %p  ret ptr %f }}
        define i32 @top1() {{ %v = call i32 @light()  ret i32 %v }}
        define ptr @top2() {{ %v = call ptr @heavy(i64 999)  ret ptr %v }}""")
    result = gp.Pipeline("cgscc(inline,function(instcombine))").run(
        module, schedule=callees_together
    )
    assert re.search(r"@top1\(.*\n  ret i32 7\n", str(result.module))
    assert re.search(r"@top2\(.*\n  ret ptr @entry999\n", str(result.module))
    assert 0 < 10 * walks(result)[1]["bytes"] < walks(result)[2]["bytes"]


def test_bodies_from_different_excerpts_still_share_their_types_symbols_and_metadata():
    """Each callee is too heavy to share an excerpt, and @second is inlined only through @first."""
    body = stores(400, ", !note !0")
    module = gp.Module(f"""
        %pair = type {{ i32, i32 }}
        @counter = internal global i32 0
        define internal i32 @second(%pair %both, ptr %p, i1 %c) {{
          br i1 %c, label %slow, label %fast
          slow: {body}\n ret i32 0
          fast: %v = load volatile i32, ptr @counter, !note !0  ret i32 %v }}
        define i32 @first(%pair %both, ptr %p, i1 %c) {{
          br i1 %c, label %slow, label %fast
          slow: {body}\n br label %fast
          fast: store volatile i32 1, ptr @counter, !note !0
          %v = call i32 @second(%pair %both, ptr %p, i1 %c)  ret i32 %v }}
        define i32 @other(ptr %p, i1 %c) {{
          %v = call i32 @second(%pair zeroinitializer, ptr %p, i1 %c)  ret i32 %v }}
        define i32 @top(%pair %both, ptr %p) {{
          %v = call i32 @first(%pair %both, ptr %p, i1 false)  ret i32 %v }}
        !0 = distinct !{{ptr @counter}}""")
    split, serial = both("cgscc(inline)", module, schedule=callees_together)
    assert "call" not in str(split.module).partition("@top")[2]
    assert str(split.module) == str(serial.module)


def test_a_body_that_only_a_large_import_names_is_inlined_too():
    """No other shard names @choose, so it is in no excerpt."""
    module = gp.Module(f"""
        define internal i32 @choose(i1 %c, ptr %p) {{
          br i1 %c, label %slow, label %fast
          slow: {stores(80)}\n ret i32 1
          fast: ret i32 7 }}
        define i32 @other(i1 %c, ptr %p) {{ %v = call i32 @choose(i1 %c, ptr %p)\n ret i32 %v }}
        define internal i32 @large(i1 %c, ptr %p) {{
          {stores(700)}\n %v = call i32 @choose(i1 %c, ptr %p)\n ret i32 %v }}
        define i32 @top(ptr %p) {{ %v = call i32 @large(i1 false, ptr %p)\n ret i32 %v }}""")
    result = gp.Pipeline("cgscc(inline)").run(module, schedule=callees_together)
    assert "ret i32 7" in str(result.module).partition("@top")[2]


def body_of(result, name):
    return re.search(rf"define [^\n]*@{name}\(.*?\n}}", str(result.module), re.S)[0]


@pytest.mark.parametrize("own", ["external global [3 x i8]", "external global [0 x i8]"])
@pytest.mark.parametrize("prints", ["call void @hello()", "call i32 (ptr, ...) @printf(ptr @text)"])
def test_a_string_that_a_pass_adds_is_not_taken_for_its_imported_namesake(own, prints):
    """instcombine turns the printf into a call of puts, with a string that it calls @str."""
    module = gp.Module(f"""
        @text = private constant [4 x i8] c"hi\\0A\\00"
        @str = {own}
        declare i32 @printf(ptr, ...)
        define void @hello() {{ call i32 (ptr, ...) @printf(ptr @text)  ret void }}
        define ptr @get() {{ ret ptr @str }}
        define ptr @top() {{ {prints}  %p = call ptr @get()  ret ptr %p }}""")
    for result in both("function(instcombine),cgscc(inline,function(instcombine))", module):
        top = body_of(result, "top")
        assert "ret ptr @str\n" in top and re.search(r"@puts\(.*@str\.\d+\)", top)


def stores_seven_in(variable):
    @gp.function_pass
    def mark(fn):
        if fn.name == "marked":
            declared = fn.module.declare_variable(variable, "i32")
            Builder.at_start(fn.entry).store(fn.module.constant("i32", 7), declared)
        return fn.name == "marked"

    return mark


@pytest.mark.parametrize("linkage", ["", "internal"])
def test_a_variable_that_a_pass_declares_is_the_one_that_another_import_names(linkage):
    module = gp.Module(f"""
        @count = {linkage} global i32 0
        define void @marked() {{ ret void }}
        define i32 @get() {{ %v = load i32, ptr @count  ret i32 %v }}
        define i32 @top() {{
          %a = call i32 @get()  call void @marked()  %b = call i32 @get()
          %d = sub i32 %b, %a  ret i32 %d }}""")
    passes = "cgscc(inline,function(mark,gvn,instcombine))"
    for result in both(passes, module, plugins=[stores_seven_in("count")]):
        assert "sub i32 7, " in body_of(result, "top")


def test_a_variable_that_a_pass_declares_is_not_a_string_of_another_shard():
    module = gp.Module("""
        @text = private constant [4 x i8] c"hi\\0A\\00"
        declare i32 @printf(ptr, ...)
        define void @marked() { ret void }
        define void @hello() { call i32 (ptr, ...) @printf(ptr @text)  ret void }
        define void @top() { call i32 (ptr, ...) @printf(ptr @text)  call void @marked()  ret void }
        """)
    split, _ = both("cgscc(function(instcombine,mark))", module, plugins=[stores_seven_in("str")])
    text = str(split.module)
    assert "@str = external" in text and "store i32 7, ptr @str," in text


@pytest.mark.parametrize("passes", ["function(instcombine)", "cgscc(inline)"])
def test_intrinsics_that_are_overloaded_on_unnamed_types_stay_apart(passes):
    module = gp.Module("""
        %0 = type { i32 }
        %1 = type { i64 }
        declare i1 @llvm.is.constant.s_s.0(%0)
        declare i1 @llvm.is.constant.s_s.1(%1)
        define i1 @a(%0 %x) { %v = call i1 @llvm.is.constant.s_s.0(%0 %x)  ret i1 %v }
        define i1 @b(%1 %x) { %v = call i1 @llvm.is.constant.s_s.1(%1 %x)  ret i1 %v }
        define i1 @top(%0 %x, %1 %y) {
          %a = call i1 @a(%0 %x)  %b = call i1 @b(%1 %y)  %v = and i1 %a, %b  ret i1 %v }""")
    split, serial = (
        gp.Pipeline(passes).run(module, **how) for how in ({"grain": 1}, {"schedule": "serial"})
    )
    assert shard_count(split.trace) > 1
    assert sorted(str(split.module).split("\n")) == sorted(str(serial.module).split("\n"))


def test_an_imported_alias_leads_to_a_definition(tmp_path):
    """A shard is not given a constant that has the address of a block."""
    (tmp_path / "alias.ll").write_text("""
        @table = constant [1 x ptr] [ptr blockaddress(@jumps, %end)]
        @alias = alias [1 x ptr], ptr @table
        define void @jumps(ptr %p) { indirectbr ptr %p, [label %end]
          end: ret void }
        define ptr @get() { ret ptr @alias }
        define ptr @top(ptr %p) { store ptr @table, ptr %p  %v = call ptr @get()  ret ptr %v }""")
    words = "-passes=cgscc(inline,instcombine)", "--grain=1", "-verify-each", "-S", "-o", "-"
    assert graphpm("opt", tmp_path / "alias.ll", *words).out.count("ret ptr @alias") == 2


def test_a_variadic_function_is_inlined_where_it_would_not_read_its_arguments():
    module = gp.Module("""
        define void @log(i1 %on, ...) { br i1 %on, label %print, label %end
          print: %list = alloca ptr  call void @llvm.va_start(ptr %list)  br label %end
          end: ret void }
        define void @top() { call void (i1, ...) @log(i1 false, i32 1)  ret void }""")
    for result in both("cgscc(inline)", module):
        assert "call" not in body_of(result, "top")


@pytest.mark.parametrize("size", [1, 700])
def test_a_function_that_only_an_import_calls_has_its_final_attributes(size):
    """Its name is a library function's, so every shard has it from the start."""
    steps = "\n".join(f"%v{n + 1} = mul i32 %v{n}, %v0" for n in range(size))
    module = gp.Module(f"""
        define i32 @getenv(i32 %v0) noinline {{ {steps}\n ret i32 %v{size} }}
        define i32 @mid(i32 %n) {{ %v = call i32 @getenv(i32 %n)  ret i32 %v }}
        define void @top(i32 %n) {{ %unused = call i32 @mid(i32 %n)  ret void }}""")
    for result in both("cgscc(inline,function(adce),function-attrs)", module):
        assert "call" not in body_of(result, "top")


@pytest.mark.parametrize(
    ("linkage", "own", "at_call"), [("", "noinline", "alwaysinline"), ("weak", "alwaysinline", "")]
)
def test_a_mandatory_call_is_inlined_even_if_no_other_could_be(linkage, own, at_call):
    module = gp.Module(f"""
        define {linkage} i32 @callee(i32 %n) {own} {{ %m = add i32 %n, 1  ret i32 %m }}
        define i32 @top() {{ %v = call i32 @callee(i32 1) {at_call}  ret i32 %v }}""")
    for result in both("cgscc(inline)", module):
        assert "ret i32 2" in body_of(result, "top")
