"""Assembly ties together only what must share an object file, and means the same in shards."""

import pytest
from links import FULL, link, same_as_lld
from support import compiled_in_shards, run, tool, whole_reasons

import graphpm as gp
from graphpm.summary.assembly import MODULE, Assembly
from graphpm.summary.flags import DEFINED, FUNCTION

APART = "__attribute__((noinline))"
F, G, H, OUTSIDE = range(4)


def assembly(module="", f="", g=""):
    """Of three functions. h calls `outside`, which IR only declares."""
    flags = [FUNCTION | DEFINED] * 3 + [FUNCTION]
    refs = [[], [], [OUTSIDE], []]
    return Assembly(
        ["f", "g", "h", "outside"], flags, refs, module, [f, g], {F: [0], G: [1]}, {0: [H]}
    )


@pytest.mark.parametrize(
    ("texts", "tied"),
    [
        ({"f": "pause", "g": "pause"}, set()),
        ({"module": "export: .quad f, g", "f": "call h"}, set()),
        ({"module": ".globl outside\noutside: ret", "f": "call outside"}, set()),
        ({"f": "1: jmp 1b", "g": "jmp 1f; 1:"}, set()),
        ({"f": ".Lx${:uid}: nop", "g": ".Lx${:uid}: ret"}, set()),
        ({"f": ".macro m\n.endm\nm\n.purgem m", "g": ".macro m\n.endm\nm 1\n.purgem m"}, set()),
        ({"f": ".set .Ln, 0; .set .Ln, .Ln+1", "g": ".set .Ln, 2; .long .Ln"}, set()),
        ({"module": "outside = elsewhere"}, set()),
        ({"module": ".weak g"}, {MODULE, G}),
        ({"module": "outside = g"}, {MODULE, G}),
        ({"module": ".symver g, g@V1"}, {MODULE, G}),
        ({"module": ".set outside, 4096"}, {MODULE, H}),
        ({"module": ".macro m\n.endm", "g": "m"}, {MODULE, G}),
        ({"module": "/* a */ .Ldata: .long 0", "f": "lea .Ldata(%rip), $0"}, {MODULE, F}),
        ({"f": ".set count, count + 1", "g": ".long count"}, {F, G}),
        ({"f": ".ifndef once\nonce:\n.endif", "g": ".ifndef once\nonce: nop\n.endif"}, {F, G}),
        ({"f": "2:", "g": "jmp 2b"}, {F, G}),
        ({"f": ".set other, ${0:c}"}, {F, H}),
        ({"f": '.asciz "${0:c}"'}, {F, H}),
    ],
)
def test_what_is_tied(texts, tied):
    ties = [set(tie) for tie in assembly(**texts).ties]
    assert {symbol for tie in ties if len(tie) > 1 for symbol in tie} == tied


def test_what_every_shard_is_told():
    found = assembly(
        ".symver memcpy,memcpy@OLD; .symver f, f@V; memset = fill; a = g; .weakref b, c"
    )
    assert found.preamble == ".symver memcpy,memcpy@OLD\n.set memset, fill\n.weakref b, c\n"


def test_what_needs_one_object():
    assert assembly(f='.include "x.s"').obstacle == "assembly has .include"
    assert not assembly('.include "x.s"').obstacle


def test_it_redirects_the_calls_that_code_generation_adds(cc):
    text = f"""__asm__(".symver memcpy, memcpy@GLIBC_2.2.5; memset = mine");
        __attribute__((used)) static void mine(void) {{ printf("mine"); }}
        char a[99], b[99];
        {APART} void work(int n) {{ __builtin_memset(b, 1, n); __builtin_memcpy(a, b + 1, n); }}
        int main(int n) {{ work(n); }}"""
    assert same_as_lld(cc("main.c", text, FULL), "-rdynamic") == "mine"
    assert "memcpy@GLIBC_2.2.5" in tool("llvm-nm", "-D", "out").out


def test_macros_of_an_included_file_that_make_up_names(cc, tmp_path):
    (tmp_path / "names.s").write_text(".macro pair n\nnew_\\n = old_\\n\n.endm\npair one\n")
    text = f"""__asm__(".include \\"names.s\\""); int new_one(void);
        __attribute__((used)) static int old_one(void) {{ return 11; }}
        {APART} int first(void) {{ return new_one(); }} int main() {{ printf("%d", first()); }}"""
    result = gp.link([cc("main.c", text, FULL)], "out", grain=1)
    assert (run("./out").out, compiled_in_shards(result.trace)) == ("11", True)
    assert not any("done over" in reason for reason in whole_reasons(result.trace))


@pytest.mark.parametrize("in_python", [False, True])
def test_what_assembles_only_in_one_file_is_done_over(cc, tmp_path, in_python):
    @gp.module_pass(at="full-link-time-optimization-early")
    def note(module):
        with (tmp_path / "log").open("a") as log:
            log.write("ran")

    text = f"""__attribute__((used, section("pair"))) long one = 1, two = 2;
        {APART} long apart(void) {{ long n; __asm__("movq $two - one, %0" : "=r"(n)); return n; }}
        int main() {{ printf("%ld", apart()); }}"""
    passes = gp.Pipeline("lto<O2>", plugins=[note] * in_python)
    result = gp.link([cc("main.c", text, FULL)], "out", passes=passes, grain=1)
    assert run("./out").out == "8"
    assert any("done over" in reason for reason in whole_reasons(result.trace))
    assert not in_python or (tmp_path / "log").read_text() == "ran"


def test_a_large_section_of_code_is_spread_and_keeps_its_order(cc):
    body = "sink = 1;" * 900
    text = "volatile int sink;" + "".join(
        f'__attribute__((used, section(".init.text"))) static void f{n}(void) {{ {body} }}'
        for n in range(4)
    )
    inputs = [cc("a.c", text, FULL), "-shared"]
    same_as_lld(
        *inputs, use=lambda: tool("llvm-objdump", "-tj", ".init.text", "out").out.count("f3")
    )
    order = [name for name in tool("llvm-nm", "-nj", "out").out.split() if len(name) == 2]
    assert order == ["f0", "f1", "f2", "f3"]
    spans = gp.link(inputs[:1], "out", link_args=["-shared"], grain=1).trace.spans
    assert sum(span.category == "codegen" for span in spans) > 4
    assert not link(*inputs).err
