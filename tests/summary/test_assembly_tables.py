"""Assembly means what it does in one object file, however its functions are split."""

from pathlib import Path

import pytest
from links import FULL, LLD, NATIVE, same_as_lld
from support import tool

from graphpm.summary.assembly import Assembly
from graphpm.summary.flags import DEFINED, FUNCTION, VARIABLE

pytestmark = pytest.mark.sampled(2)

APART = "__attribute__((noinline))"


@pytest.fixture(params=["regions", "whole"])
def split(request, cc, monkeypatch):
    monkeypatch.setenv("GRAPHPM_FLAGS", f"--merge={request.param} --grain=1")


def quoted(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def entry(body, flags=',"a"', section="t"):
    return f"1: .pushsection {section}{flags}; {body}; .popsection"


PLAIN = entry(".balign 4; .long 1b - .")


@pytest.mark.parametrize(
    ("first", "second", "of_module", "tied"),
    [
        (PLAIN, entry(".p2align 2; .long 1b - .; .balign 4; .long 0"), "", False),
        (PLAIN, entry(".align 4; .long 2", flags=""), entry(".balign 64; start:"), False),
        (entry(".byte 1", "", ".rodata"), entry(".byte 1; .balign 8", "", ".rodata"), "", False),
        (PLAIN, PLAIN.removeprefix("1:"), "", True),
        (PLAIN, entry(".balign 4; .long 2f - 3f; 3: 2:").removeprefix("1:"), "", True),
        (PLAIN, entry(".balign 8; .quad 1b"), "", True),
        (entry(".long 0"), entry(".byte 1; .balign 4; .long 1b - ."), "", True),
        (PLAIN, entry(".balign 4; .long 1b - .", ',1,"a"'), "", True),
        (PLAIN, PLAIN + " ", entry(".subsection 2; end:"), True),
        (
            entry("", "", ".data.t"),
            entry(".long 0", "", ".data.t"),
            entry("", ',"awR"', ".data.t"),
            True,
        ),
        ("movl $$${:uid}, $0", ".long ${:uid}", "", True),
        (".La${:uid}: jmp .La${:uid}", "${:uid}: jmp ${:uid}b", "", False),
    ],
)
def test_which_functions_must_add_to_a_section_from_one_object(first, second, of_module, tied):
    functions = ["f", "g"], [FUNCTION | DEFINED] * 2, [[], []]
    assembly = Assembly(*functions, of_module, [first, second], {0: [0], 1: [1]}, arch="x86_64")
    assert any({0, 1} <= {*tie} for tie in assembly.ties) == tied


def test_a_sections_variables_are_beside_the_assembly_that_adds_to_it():
    symbols = ["f", "end"], [FUNCTION | DEFINED, VARIABLE | DEFINED], [[], []]
    assert Assembly(*symbols, "", [PLAIN], {0: [0]}, sections={"t": [1]}).ties == [[0, 1]]


def table(entries, before=""):
    """A program whose functions each add an entry to `t`, and that prints the section's bytes."""
    made = (f"{APART} void f{n}() {{ __asm__({quoted(one)}); }}" for n, one in enumerate(entries))
    names = [f"f{n}" for n in range(len(entries))]
    return f"""{before} {"".join(made)} extern const char __start_t[], __stop_t[];
        void (*volatile odd[])() = {{ {",".join(names[1::2])} }};
        int main() {{ odd[0](); {"();".join(names[::2])}();
          for (const char *p = __start_t; p < __stop_t; p++) printf("%d", *p); }}"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (table([entry(f".byte {n}").removeprefix("1:") for n in range(5)]), "01234"),
        (table([entry(f".byte {n}; .balign 4; .byte 9") for n in (1, 2)]), "100092009"),
        (table([entry(".byte 1", ',1,"a"'), entry(".byte 2"), entry(".byte 2")]), "221"),
        (table([entry(".byte 1")] * 2, '__attribute__((used, section("t"))) const char z;'), "110"),
    ],
    ids=["order", "padding", "subsections", "a variable at the end"],
)
def test_a_table_has_llds_bytes(cc, split, text, expected):
    assert same_as_lld(cc("main.c", text, FULL)) == expected


def test_the_numbers_of_sites_are_distinct(cc, split):
    site = 'int n; __asm__ volatile("movl $%=, %0" : "=r"(n)); return n;'
    text = f"""{APART} int f() {{ {site} }} {APART} int g() {{ {site} }}
        int main() {{ printf("%d", f() != g()); }}"""
    assert same_as_lld(cc("main.c", text, FULL)) == "1"


def test_a_macro_whose_name_is_made_up_reaches_every_function(cc, split):
    macros = quoted(".irp name,incl,decl\n.macro \\name to\naddl $5, \\to\n.endm\n.endr")
    text = f"""__asm__({macros}); {APART} int f(int n) {{ __asm__("incl %0" : "+r"(n)); return n; }}
        int main(int n) {{ printf("%d", f(n)); }}"""
    assert same_as_lld(cc("main.c", text, FULL)) == "6"


def test_a_version_holds_for_a_function_that_has_an_inline_body(cc, split):
    versions = quoted(".symver one, value@A\n.symver two, value@@B")
    Path("l.c").write_text(f"int one() {{ return 1; }} int two() {{ return 2; }} asm({versions});")
    Path("versions").write_text("A {}; B {};")
    tool("clang", "-shared", LLD, "l.c", "-Wl,--version-script=versions", "-o", "l.so")
    text = f"""__asm__(".symver value, value@A");
        extern inline __attribute__((gnu_inline)) int value() {{ return 1; }}
        int (*volatile hook)(); {APART} void set() {{ hook = value; }}
        int main() {{ set(); printf("%d", hook()); }}"""
    assert same_as_lld(cc("main.c", text, FULL), "./l.so") == "1"


def test_assembly_can_be_unwound_beside_a_function_that_has_no_unwind_table(cc, split):
    relay = """.globl relay; relay: .cfi_startproc; push %rax; .cfi_adjust_cfa_offset 8
        call *%rdi; pop %rax; ret; .cfi_endproc; .set three, 3"""
    plain = f"""{APART} int get() {{ int n; __asm__ volatile("movl $three, %0" : "=r"(n));
        return n; }}"""
    main = f"""__asm__({quoted(relay)}); extern "C" int get(), relay(void (*)());
        int main() {{ try {{ relay([] {{ throw get(); }}); }}
          catch (int n) {{ __builtin_printf("%d", n); }} }}"""
    files = (
        cc("a.c", plain, FULL, "-g", "-fno-asynchronous-unwind-tables"),
        cc("main.cpp", main, FULL, "-g"),
    )
    assert same_as_lld(*files, driver="clang++") == "3"


def inlined_only_by_the_whole_merge(name, parameters, arguments):
    """A large static with two callers, one of which is dead."""
    return f"""volatile int sink;
        static double {name}({parameters}) {{ {"sink++;" * 100} return -n; }}
        double used(double n) {{ return {name}({arguments}); }}
        double dead(double n) {{ return {name}(-{arguments}); }}"""


@pytest.mark.parametrize("comment", ["", "fmod"])
def test_a_static_that_lld_deletes_takes_none_of_the_librarys_calls(cc, split, comment):
    static = inlined_only_by_the_whole_merge("fmod", "double n, double m", "n, n")
    static += f'__asm__("# {comment}");'
    library = f"{APART} double rest(double n) {{ return __builtin_fmod(n, 2); }}"
    main = """double used(double), rest(double);
        int main(int n) { printf("%g %g", used(n), rest(n + 4)); }"""
    files = cc("a.c", static, FULL, "-fno-builtin"), cc("b.c", library, FULL, "-fno-math-errno")
    assert same_as_lld(*files, cc("main.c", main, FULL), "-lm") == "-1 1"


def test_a_static_that_lld_deletes_takes_no_call_from_another_files_assembly(cc, split):
    static = cc("a.c", inlined_only_by_the_whole_merge("step", "double n", "n"), FULL)
    main = """__asm__(".globl relay; relay: jmp step"); int relay(void); double used(double);
        int main(int n) { printf("%g %d", used(n), relay()); }"""
    native = cc("step.c", "int step(void) { return 8; }", NATIVE)
    assert same_as_lld(static, cc("main.c", main, FULL), native) == "-1 8"
