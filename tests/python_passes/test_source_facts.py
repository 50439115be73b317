"""From IR back to the source, and the printing of single instructions and nodes."""

import re

import pytest
from support import compile_text

import graphpm as gp
from graphpm.ir import Builder

TEXT = """struct point { int x; const char *na\u00efve; };
struct point origin;
static int twice(int n) {
  return n * 2 + origin.x;
}
int area(struct point *p, int scale) {
  { int width = twice(p->x + scale);
    return width / scale; }
}
int other(struct point *q) { return q->x; }
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return compile_text(tmp_path_factory.mktemp("g"), "a.c", TEXT, "-O1", "-g", "-emit-llvm")


@pytest.mark.parametrize("grain", [None, 1])
def test_a_value_leads_to_its_variable_type_and_members(path, grain):
    @gp.function_pass
    def describe(fn):
        (variable,) = fn.arguments[0].source_variables
        struct = variable["type"]["baseType"]
        members = [(m["name"], m.get("offset") or 0) for m in struct["elements"].operands]
        gp.emit((variable.kind, variable["name"], variable["arg"], struct["tag"], members))
        unit = variable["scope"]["unit"]
        assert unit["isOptimized"] is True
        with pytest.raises(gp.Error, match="use a module pass"):
            unit["globals"]

    shape = 1, "DW_TAG_structure_type", [("x", 0), ("na\u00efve", 64)]
    found = gp.Pipeline(describe).run(path, grain=grain, scheduler="sync").records["describe"]
    assert found == [("DILocalVariable", "p", *shape), ("DILocalVariable", "q", *shape)]


def test_frames_scopes_and_globals(path):
    with gp.Module.read(path).open() as module:
        shift = next(one for one in module.get("area").instructions if one.opcode == "shl")
        inner, outer = shift.frames
        assert [(f.function, f.location.line) for f in shift.frames] == [("twice", 4), ("area", 7)]
        assert (outer.scope.kind, outer.scope["scope"]["name"]) == ("DILexicalBlock", "area")
        assert "DISPFlagLocalToUnit" in inner.scope["spFlags"]
        assert shift.metadata["dbg"]["inlinedAt"]["line"] == 7
        (origin,) = module.get("origin").source_variables
        assert (origin.fields["name"], origin.fields["line"]) == ("origin", 2)
        assert "linkageName" not in origin


def test_a_debug_record_is_read_and_copied(path):
    module = gp.Module.read(path)
    with module.open() as opened:
        fn = opened.get("other")
        (record,) = fn.instructions[0].debug_records
        assert (record.kind, record.variable["name"]) == ("value", "q")
        assert (record.values, str(record.expression)) == ((fn.arguments[0],), "!DIExpression()")
        frozen = Builder.at_end(fn.entry).freeze(fn.arguments[0])
        fn.entry.terminator.add_debug_record(record._replace(values=(frozen,)))
        assert frozen.source_variables == [record.variable]
        with pytest.raises(gp.Error, match="location in its function"):
            opened.get("area").entry.terminator.add_debug_record(record)
    assert re.search(r"(%\d+) = freeze.*\n *#dbg_value\(ptr \1,", str(module))


@pytest.mark.parametrize("padding", [0, 200])
def test_instructions_and_nodes_print_as_in_the_module(path, padding):
    """In a large module, only the numbers of nodes and attribute groups differ."""
    text = str(gp.Module.read(path)) + "".join(f"declare void @pad{n}()\n" for n in range(padding))
    text += """%0 = type { i8 }
        @0 = global i8 0
        @1 = global i8 0
        define void @odd(ptr %p) {
          store ptr getelementptr (i8, ptr @1, i64 1), ptr @0
          %1 = load %0, ptr @1
          call void asm "<0x1> !DILocation(", ""() cold
          ret void }"""

    def plain(printed):
        return re.sub(r"([!#])\d+", r"\1", printed) if padding else printed

    with gp.Module(text).open() as module:
        for _ in range(2):
            whole = plain(str(module))
            for one in (one for fn in module.functions for one in fn.instructions):
                assert f"  {plain(str(one))}\n" in whole
                for node in (*map(one.metadata.get, one.metadata), *(f.scope for f in one.frames)):
                    assert f" = {plain(str(node))}\n" in whole
            Builder.at_start(module.get("area").entry).alloca("i8")  # The others get new numbers.
        assert [one.name for one in module.variables[-2:]] == ["", ""]
