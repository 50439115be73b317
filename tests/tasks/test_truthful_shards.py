"""A shard answers as the whole module would, and the output shows nothing of the split."""

import json
import re
from pathlib import Path

import pytest
from links import FULL, LD, LLD, code, link, same_as_lld
from support import UNOPTIMIZED, compiled_in_shards, run, symbols, tool, whole_reasons

import graphpm as gp

APART = "__attribute__((noinline))"
PROOFS = {
    "a large constant": "static const int t[50000] = {1, 2, [49999] = 3};"
    f"{APART} int other(int n) {{ return t[n]; }}"
    "static int at(int n) { return t[n]; }"
    f"{APART} void check(int n) {{ if (at(1) != 2) gone(); }}",
    "a chain of constants": "static const struct l { const struct l *next; }"
    "e = {0}, d = {&e}, c = {&d}, b = {&c}, a = {&b};"
    f"{APART} int other(int n) {{ return puts((char *)&a); }}"
    "static int last(const struct l *p) { return !p->next->next->next->next->next; }"
    f"{APART} void check(int n) {{ if (!last(&a)) gone(); }}",
    "attributes": f"int seen; {APART} int other(int n) {{ return n * seen; }}"
    f"{APART} void check(int n) {{ if (other(n) != other(n)) gone(); }}",
    "GlobalsAA": f"static int a, b; {APART} int other(int n) {{ return b += n + a; }}"
    f"{APART} void check(int n) {{ a = n; other(n); if (a != n) gone(); }}",
}
MAIN = "int main(int n) { check(n); other(n + 1); }"


def test_a_static_function_with_a_librarys_name(cc):
    text = f"""{APART} static double sqrt(double x) {{ return x / 3; }}
        double in[64] = {{[9] = 81}}, out[64];
        {APART} void all(int n) {{ for (int i = 0; i < n; i++) out[i] = sqrt(in[i]); }}
        int main(int n) {{ all(63 + n); printf("%g %g", out[9], sqrt(n * 9)); }}"""
    assert same_as_lld(cc("main.c", text, FULL), "-Wl,--export-dynamic") == "27 3"


def test_a_declaration_with_a_sections_name_is_the_start_of_that_section(cc):
    text = f"""__attribute__((used, section("table"))) static int entry = 42;
        extern int table[]; {APART} int first(void) {{ return table[0]; }}
        int main(void) {{ printf("%d", first()); }}"""
    assert same_as_lld(cc("main.c", text, FULL), "-Wl,--export-dynamic") == "42"


def test_leaf_on_a_definition_promises_nothing(cc):
    text = f"""static int saved; int walk(int); int (*volatile hook)(int) = walk;
        {APART} __attribute__((leaf)) int visit(int n) {{ return hook(n); }}
        {APART} int walk(int n) {{ saved = n; if (n) visit(n - 1); return saved; }}
        int main(int n) {{ printf("%d", walk(n + 2)); }}"""
    module = cc("main.c", text, *UNOPTIMIZED, "-emit-llvm")
    gp.Pipeline("default<O2>").run(module, emit="obj", grain=1).write("split.o")
    tool("clang", "split.o")
    assert run("./a.out").out == "0"


def test_a_loop_with_the_only_call_to_a_local_is_not_unrolled():
    text = """define internal void @once() { ret void }
        define internal void @twice() { ret void }
        define void @other() { call void @twice()\n ret void }"""
    for name in ("once", "twice"):
        text += f"""\ndefine void @with_{name}() {{ e: br label %l
            l: %i = phi i32 [0, %e], [%n, %l]\n call void @{name}()\n %n = add i32 %i, 1
            %c = icmp eq i32 %n, 3\n br i1 %c, label %x, label %l\n x: ret void }}"""
    unroll = gp.Pipeline("loop-unroll")
    serial, split = (
        unroll.run(gp.Module(text), emit="ll", **how).data for how in ({}, {"grain": 1})
    )
    counts = [
        [ir.count(b"call void @" + name) for name in (b"once", b"twice")] for ir in (serial, split)
    ]
    assert counts == [[1, 4]] * 2


def test_locals_have_their_names_sections_and_order(cc, tmp_path):
    text = f"""static volatile int journal; {APART} static int one(void) {{ return journal++; }}
        {APART} static int two(void) {{ return one() + puts("two"); }}
        int main() {{ return one() + two() + puts("two") + journal; }}"""
    (tmp_path / "script").write_text("SECTIONS { .own : { *(.bss.journal) } } INSERT AFTER .bss;")
    flags = (cc("main.c", text, FULL, "-fcf-protection"), "-Wl,-T,script,-Map=map")
    table, instructions, _ = same_as_lld(
        *flags,
        use=lambda: (
            tool("llvm-objdump", "-t", "out").out.count(".own"),
            code(),
            Path("map").read_text().count("one"),
        ),
    )
    assert table == 1
    assert "endbr64" not in instructions.partition("<one>:")[2].partition("\n\n")[0]
    assert b"graphpm" not in Path("out").read_bytes()


def test_a_function_that_dies_in_shards_is_left_out():
    text = """target triple = "x86_64-unknown-linux-gnu"
        @state = internal global i32 0
        define internal void @deeper() noinline { store volatile i32 1, ptr @state\n ret void }
        define internal void @dies() noinline { call void @deeper()\n ret void }
        define i32 @main() { br i1 false, label %a, label %b
          a: call void @dies()\n br label %b\n b: ret i32 0 }"""
    result = gp.link(
        [gp.Module(text)], "/dev/null", passes="function(simplifycfg),globaldce", grain=1
    )
    assert compiled_in_shards(result.trace)
    assert not re.search(b"dies|deeper|state", result.data)


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_so_is_its_debug_info(cc, version):
    text = f"""{APART} static void one(void) {{ puts("1"); }}
        {APART} static void two(void) {{ puts("2"); }}
        int main() {{ int never = 0; if (never) one(), two(); puts("0"); }}"""
    inputs = [cc("main.c", text, *UNOPTIMIZED, FULL, version)]
    gp.link(inputs, "out", passes="function(sroa,instsimplify,simplifycfg),globaldce", grain=1)
    tool("llvm-dwarfdump", "--verify", "out")
    assert tool("llvm-dwarfdump", "out").out.count("DW_AT_frame_base") == 1


def test_a_warning_has_the_functions_own_name(cc):
    text = f"{APART} static void big(void) {{ char b[999]; puts(b); }} void NAME(void) {{ big(); }}"
    inputs = []
    for name in ("main", "other"):
        cc(f"{name}.c", text.replace("NAME", name).replace("999", str(len(name) * 200)))
        tool("clang", "-O2", FULL, "-Wframe-larger-than=99", "-c", f"{name}.c")
        inputs.append(f"{name}.o")
    theirs, ours = (link(*inputs, "-rdynamic", linker=one).err for one in (LLD, LD))
    assert "'big." in theirs
    assert sorted(ours.splitlines()) == sorted(theirs.splitlines())


@pytest.mark.parametrize("proof", PROOFS)
def test_shards_prove_a_call_dead_as_the_whole_module_does(cc, proof):
    module = cc("main.c", f"void gone(void);{PROOFS[proof]}{MAIN}", *UNOPTIMIZED, "-emit-llvm")
    result = gp.Pipeline("default<O2>").run(module, emit="obj", grain=1)
    result.write("split.o")
    assert compiled_in_shards(result.trace)
    assert "gone" not in symbols("split.o")


def only_whole(attribute=""):
    """One function raises a variable's alignment, and only then is the other's check dead."""
    return gp.Module(f"""target triple = "x86_64-unknown-linux-gnu"
        @v = internal global [4 x i32] zeroinitializer, align 1
        declare void @gone() {attribute}
        define void @raise() {{ store volatile i32 1, ptr @v, align 1\n ret void }}
        define i32 @main() {{
          call void @raise()
          %a = ptrtoint ptr @v to i64\n %low = and i64 %a, 3\n %c = icmp eq i64 %low, 0
          br i1 %c, label %end, label %bad
          bad: call void @gone()\n br label %end
          end: ret i32 0 }}""")


CHECKING = "function(infer-alignment,instcombine<no-verify-fixpoint>,simplifycfg)"


@pytest.mark.parametrize("emit", ["ll", "obj", "asm"])
def test_a_check_that_shards_cannot_prove_is_done_over(emit):
    module = only_whole('"dontcall-error"')
    result = gp.Pipeline(CHECKING).run(module, emit=emit, grain=1)
    assert result.data == gp.Pipeline(CHECKING).run(module, emit=emit, schedule="serial").data
    reason = "it is done over unsplit, as in shards a call to 'gone' is left"
    assert reason in whole_reasons(result.trace)


def test_so_is_a_call_to_a_function_that_the_link_lacks(tmp_path):
    result = gp.link([only_whole()], tmp_path / "out", passes=CHECKING, grain=1)
    run(tmp_path / "out")
    assert any("done over unsplit" in reason for reason in whole_reasons(result.trace))


def test_a_python_pass_is_never_run_twice_for_that(tmp_path):
    @gp.function_pass
    def note(function):
        with (tmp_path / "log").open("a") as log:
            print(function.name, file=log)

    module = only_whole('"dontcall-error"')
    result = gp.Pipeline(note, CHECKING).run(module, emit="obj", grain=1)
    assert sorted((tmp_path / "log").read_text().split()) == ["main", "raise"]
    assert "the calls to 'gone' must be optimized away" in whole_reasons(result.trace)


def test_a_check_that_really_fails_gives_llvms_error():
    with pytest.raises(gp.Error, match='call to gone marked "dontcall-error"'):
        gp.Pipeline("sroa").run(only_whole('"dontcall-error"'), emit="obj", grain=1)


def test_audit_says_when_it_cannot_compare(caplog):
    gp.link([only_whole()], passes=CHECKING, emit="ll", link_args=["-r"], audit=True, grain=1)
    assert "not compared with an unsplit build's, as the output is no object" in caplog.text


def test_audit_names_what_differs(tmp_path, caplog):
    flags = {"passes": CHECKING, "emit": "obj", "link_args": ["-r"], "audit": True, "grain": 1}
    result = gp.link([only_whole()], tmp_path / "a.o", **flags)
    assert "1 of 2 functions have the code" in caplog.text
    assert "  gone: added\n  main: code" in caplog.text
    result.trace.write(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["args"]["added"] for event in events if event["name"] == "audit"] == [1]
