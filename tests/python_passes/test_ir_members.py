"""What the smaller members of ir.pyi answer, and what the editing ones leave behind."""

import pytest
from support import run, tool

import graphpm as gp
from graphpm.ir import Builder

EMPTY = "; A pass fills this in."
LAYOUT = "e-p3:32:32-i64:64"
DATA = f"""
target datalayout = "{LAYOUT}"
@byte = global i8 -2
@wide = global i128 -1
@local = thread_local global i32 0
@pair = global {{ ptr, i16 }} {{ ptr getelementptr (i8, ptr @wide, i64 4), i16 9 }}
@outside = external global i32
@unset = global i32 undef
@other = alias i8, ptr @byte
declare void @log(ptr, ...)
!notes = !{{!0, !1}}
!0 = !{{!"first"}}
!1 = !{{!"second"}}
"""
CODE = """
declare noalias nonnull ptr @make(i32 noundef) cold
declare i32 @peek(ptr) memory(read) nounwind willreturn
declare i32 @may_hang() memory(none)
declare i32 @personality(...)
define i32 @f(i32 %n) personality ptr @personality {
entry:
  %slot = alloca [2 x i64]
  %field = getelementptr i16, ptr %slot, i32 %n
  store i32 %n, ptr %field
  %loaded = load i8, ptr %field
  %square = mul i32 %n, %n
  %peeked = call i32 @peek(ptr %slot)
  %invoked = invoke i32 @may_hang() to label %done unwind label %failed
done:
  ret i32 %square
failed:
  %pad = landingpad { ptr, i32 } cleanup
  unreachable
}
"""


def apply(ir, action):
    """The module after `action`, which may assert."""

    @gp.module_pass
    def trial(module):
        action(module)
        gp.emit("ran")

    result = gp.Pipeline(trial).run(gp.Module(ir))
    assert result.records == {"trial": ["ran"]}
    return result.module


def execute(module, folder):
    module.write(folder / "program.bc")
    tool("clang", "-w", folder / "program.bc", "-o", folder / "program")
    return run(folder / "program", ok=False)


def names(values):
    return [value.name for value in values]


def test_types():
    def check(module):
        of = module.type
        assert [of(text).width for text in ("i1", "i37", "half", "x86_fp80")] == [1, 37, 16, 80]
        assert [of(text).address_space for text in ("ptr", "ptr addrspace(3)")] == [0, 3]
        assert of("[2 x [3 x i8]]").element == "[3 x i8]"
        assert of("<4 x float>").element == "float"
        assert of("{ i8, { ptr }, double }").fields == ["i8", "{ ptr }", "double"]
        assert of("void (ptr, ...)").is_variadic
        assert not of("void (ptr)").is_variadic

    apply(DATA, check)


@pytest.mark.parametrize("member", ["width", "address_space", "element", "fields"])
def test_a_type_refuses_a_property_that_its_kind_lacks(member):
    def check(module):
        with pytest.raises(gp.Error, match=member.replace("_", " ")):
            getattr(module.type("void (i32)"), member)

    apply(DATA, check)


def test_constants():
    def check(module):
        byte, wide, zero, pair, undef = (
            module.get(name).initializer for name in ("byte", "wide", "local", "pair", "unset")
        )
        assert (byte.value, byte.unsigned_value, wide.unsigned_value) == (-2, 254, 2**128 - 1)

        poison = module.constant("i32", "poison")
        zeros = [zero, *(module.constant(text, None) for text in ("ptr", "float", "{ i8, ptr }"))]
        others = [byte, pair, module.constant("double", -0.0), module.get("local")]
        constants = [*zeros, *others, undef, poison]
        assert [constant for constant in constants if constant.is_zero] == zeros
        assert [constant for constant in constants if constant.is_undefined] == [undef, poison]

        address, nine = pair.parts
        assert nine == module.constant("i16", 9)
        assert address.parts == [module.get("wide"), module.constant("i64", 4)]
        assert nine.parts == module.get("pair").parts == []

    apply(DATA, check)


def test_what_a_module_lists():
    def check(module):
        variables = ["byte", "wide", "local", "pair", "outside", "unset"]
        assert names(module.variables) == variables
        assert sorted(names(module.globals)) == sorted([*variables, "other", "log"])
        assert names(one for one in module.variables if one.is_thread_local) == ["local"]
        assert module.data_layout == LAYOUT
        assert [note.operands for note in module.named_metadata("notes")] == [["first"], ["second"]]
        assert module.named_metadata("absent") == []

    apply(DATA, check)


@pytest.mark.parametrize(
    ("member", "opcodes"),
    [
        ("is_call", ["call", "invoke"]),
        ("is_terminator", ["invoke", "ret", "unreachable"]),
        ("may_read_memory", ["load", "call"]),
        ("may_write_memory", ["store"]),
        ("has_side_effects", ["store", "invoke"]),
    ],
)
def test_what_instructions_do(member, opcodes):
    def check(module):
        instructions = module.get("f").instructions
        assert [inst.opcode for inst in instructions if getattr(inst, member)] == opcodes

    apply(CODE, check)


def test_accessed_types():
    def check(module):
        found = [inst.accessed_type for inst in module.get("f").entry.instructions]
        assert found == ["[2 x i64]", "i16", "i32", "i8", None, None, None]

    apply(CODE, check)


def test_order_holds_within_a_block_and_follows_edits():
    def check(module):
        entry, done, _ = module.get("f").blocks
        slot, field, _, _, square, *_ = instructions = entry.instructions
        assert [inst.previous for inst in instructions] == [None, *instructions[:-1]]
        assert done.terminator.previous is None
        assert [inst for inst in instructions if inst.comes_before(square)] == instructions[:4]
        square.move_before(field)
        assert [inst for inst in instructions if inst.comes_before(square)] == [slot]
        with pytest.raises(gp.Error, match="different blocks"):
            slot.comes_before(done.terminator)

    apply(CODE, check)


def test_uses_give_each_operands_position():
    def check(module):
        (n,) = module.get("f").arguments
        found = sorted((user.opcode, position) for user, position in n.uses)
        assert found == [("getelementptr", 1), ("mul", 0), ("mul", 1), ("store", 0)]

    apply(CODE, check)


def test_result_attributes_are_apart_from_the_functions_and_the_arguments():
    def edit(module):
        attributes = module.get("make").result_attributes
        assert set(attributes) == {"noalias", "nonnull"}
        attributes.discard("nonnull")
        attributes.add("align 16")

    assert "declare noalias align 16 ptr @make(i32 noundef) #" in str(apply(CODE, edit))


def test_delete_body_leaves_a_declaration_for_the_callers():
    ir = """define internal i32 @gone() { ret i32 7 }
            define i32 @user() { %n = call i32 @gone()  ret i32 %n }"""
    text = str(apply(ir, lambda module: module.get("gone").delete_body()))
    assert "ret i32 7" not in text
    assert "call i32 @gone()" in text
    assert [line for line in text.splitlines() if line.startswith("declare")] == [
        "declare dso_local i32 @gone()"
    ]


def test_remove_incoming_takes_out_that_blocks_value():
    ir = """define i32 @f(i1 %c) {
            entry: br i1 %c, label %side, label %join
            side: br label %join
            join: %n = phi i32 [ 1, %entry ], [ 2, %side ]  ret i32 %n
            }"""

    def edit(module):
        entry, side, join = module.get("f").blocks
        entry.terminator.erase()
        Builder.at_end(entry).jump(side)
        join.instructions[0].remove_incoming(entry)

    assert "%n = phi i32 [ 2, %side ]\n" in str(apply(ir, edit))


@pytest.mark.parametrize("aggregate", ["{ i32, i32 }", "[2 x i32]", "<2 x i32>"])
def test_insert_replaces_one_element(aggregate, tmp_path):
    def edit(module):
        build = Builder.at_end(module.declare("main", "i32 ()").add_block())
        changed = build.insert_value(module.constant(aggregate, [50, 1]), 1, 8)
        build.ret(
            build.binary("sub", build.extract_value(changed, 0), build.extract_value(changed, 1))
        )

    assert execute(apply(EMPTY, edit), tmp_path).returncode == 42


def test_constructors_and_destructors_run_by_priority(tmp_path):
    def edit(module):
        def saying(word):
            fn = module.declare(word, "i32 ()" if word == "main" else "void ()")
            build = Builder.at_end(fn.add_block())
            build.call(module.declare("puts", "i32 (ptr)"), [module.add_string(word)])
            build.ret(0 if word == "main" else None)
            return fn

        saying("main")
        module.add_constructor(saying("second"))
        module.add_constructor(saying("first"), priority=200)
        module.add_destructor(saying("fourth"))
        module.add_destructor(saying("fifth"), priority=200)

    said = execute(apply(EMPTY, edit), tmp_path).out.split()
    assert said == ["first", "second", "main", "fourth", "fifth"]


def test_keep_saves_an_unused_symbol():
    ir = "@kept = internal global i32 1  @dropped = internal global i32 2"
    module = apply(ir, lambda module: module.keep(module.get("kept")))
    text = str(gp.Pipeline("globaldce").run(module).module)
    assert "@llvm.used = appending global [1 x ptr] [ptr @kept]" in text
    assert "@dropped" not in text


@pytest.mark.parametrize(
    ("constant", "values"),
    [("[2 x i32] [i32 1, i32 2]", [1, 2]), ("<2 x i8> zeroinitializer", [0, 0])],
)
def test_packed_data_has_parts_too(constant, values):
    def look(module):
        assert [part.value for part in module.get("g").initializer.parts] == values

    apply(f"@g = global {constant}", look)


def test_the_type_that_an_atomic_accesses():
    def look(module):
        assert module.get("f").instructions[0].accessed_type == "i16"

    apply("define void @f(ptr %p) { atomicrmw add ptr %p, i16 1 seq_cst  ret void }", look)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda module, f: module.type("i32").is_variadic, "parameters"),
        (lambda module, f: module.add_constructor(f, 70000), "from 0 to 65535"),
        (lambda module, f: f.instructions[1].remove_incoming(f.blocks[1]), "no value for that"),
    ],
)
def test_what_can_have_no_meaning_is_refused(misuse, message):
    ir = "define void @f() {\na: br label %b\nb: phi i32 [0, %a]  ret void }"
    with pytest.raises(gp.Error, match=message):
        apply(ir, lambda module: misuse(module, module.get("f")))
