"""What ipsccp, argpromotion and the inliner do to a local, they do to one that regions share."""

import re
from pathlib import Path

import pytest
from links import FULL, LLD, code, link, same_as_lld
from support import run, symbols, tool

APART = "__attribute__((noinline))"
PICK = f"""volatile int sink;
    {APART} int pick(int n) {{ if (n > 9) sink = 0x7777; return sink + n; }}"""


@pytest.fixture(autouse=True)
def _tiny_regions(cc, monkeypatch):
    monkeypatch.setenv("GRAPHPM_FLAGS", "--merge=regions --grain=1")


def test_a_parameter_has_the_range_of_what_all_regions_pass(cc, monkeypatch):
    main = f"""int pick(int); extern volatile int sink;
        {APART} int hand_on(int n) {{ return pick(n) + 1; }}
        {APART} int choose(int n) {{ return pick(n ? 2 : 9) + hand_on(4); }}
        int main(int n) {{ printf("%d", choose(n) + hand_on(3) + pick(1)); }}"""
    inputs = cc("pick.c", PICK, FULL), cc("main.c", main, FULL)
    assert same_as_lld(*inputs) == "12"
    assert "0x7777" not in code()
    monkeypatch.setenv("GRAPHPM_FLAGS", "--merge=regions --grain=1 --audit")
    assert "are the merged module's" in link(*inputs).err


@pytest.mark.parametrize(
    "other",
    [
        "int pick(int); int other(int n) { return pick(n + 9); }",
        "int pick(int); int (*volatile p)(int) = pick; int other(int n) { return p(10); }",
        "int pick(long); int other(int n) { return pick(10); }",
        f"int pick(int); {APART} int on(int n) {{ return pick(n); }}"
        "int other(int n) { return on(n + 9) + 0 * on(1); }",
        'int other(int n) { __asm__ volatile("mov $10, %%edi; call pick" : "=a"(n) :: "rdi", "rsi",'
        '"rdx", "rcx", "memory"); return n; }'
        " int pick(int); __attribute__((used)) void *kept = pick;",
    ],
)
def test_one_call_with_another_value_leaves_the_parameter_open(cc, other):
    main = 'int pick(int), other(int); int main(int n) { pick(1); printf("%d", other(n) > 99); }'
    inputs = cc("pick.c", PICK, FULL), cc("other.c", other, FULL), cc("main.c", main, FULL)
    assert same_as_lld(*inputs) == "1"


def test_an_edit_that_passes_another_value_reaches_the_callee(cc, monkeypatch):
    monkeypatch.setenv("GRAPHPM_FLAGS", "--merge=regions --grain=1 --cache-dir=cache")
    main = 'int pick(int); int main(void) { printf("%d", pick(1) + pick(N)); }'
    for number, printed in ((2, "3"), (10, str(0x7777 + 11))):
        link(cc("pick.c", PICK, FULL), cc("main.c", main, FULL, f"-DN={number}"))
        assert run("./out").out == printed


VTABLE = """
define i32 @through(ptr noalias readonly align 8 dereferenceable(16) %table, i32 %x0) {{
  %slot = getelementptr inbounds i8, ptr %table, i64 8
  %method = load ptr, ptr %slot
  {steps}
  %done = call i32 %method(i32 %x{last})
  ret i32 %done
}}
"""
USERS = """
@small = internal constant [2 x ptr] [ptr null, ptr @increment]
@large = internal constant [2 x ptr] [ptr null, ptr @kept]
@sink = global i32 0
declare i32 @through(ptr, i32)
define internal i32 @increment(i32 %x) { %y = add i32 %x, 1  ret i32 %y }
define internal i32 @kept(i32 %x) noinline { STORES ret i32 3 }
define i32 @first(i32 %n) noinline { %r = call i32 @through(ptr @small, i32 %n)  ret i32 %r }
define i32 @second(i32 %n) noinline { %r = call i32 @through(ptr @large, i32 %n)  ret i32 %r }
define i32 @third(i32 %n) noinline { %r = call i32 @through(ptr @large, i32 %n)  ret i32 %n }
""".replace("STORES", "store volatile i32 %x, ptr @sink " * 99)


def test_the_inliner_sees_the_method_of_a_constant_vtable(cc, monkeypatch):
    """`through` is too large to inline, but for the bonus that a small, known method gives."""
    step = "%v{0} = mul i32 %x{0}, %x{0}  %x{1} = xor i32 %x{0}, %v{0}\n"
    steps = "".join(step.format(n, n + 1) for n in range(38))
    text = VTABLE.format(steps=steps, last=38)
    for name, module in (("through.ll", text), ("users.ll", USERS)):
        Path(name).write_text(module)
        tool("clang", "-w", "-flto", "-O2", "-Xclang", "-disable-llvm-passes", "-c", name)
    main = "int first(int), second(int), third(int);"
    main += 'int main(int n) { n = first(n); n += second(n); printf("%d", n + third(n)); }'
    inputs = "through.o", "users.o", cc("main.c", main, FULL)

    def callers():
        bodies = re.findall(r"^<(\w+)>:\n(.*?)(?:\n\n|\Z)", code(), re.M | re.S)
        return sorted(name for name, body in bodies if "<through>" in body)

    link(*inputs, linker=LLD)
    theirs = callers()
    assert same_as_lld(*inputs) == "8"
    assert callers() == theirs == ["second", "third"]
    assert not [name for name in symbols("out") if "promoted" in name]
    monkeypatch.setenv("GRAPHPM_FLAGS", "--merge=regions --grain=1 -time-passes")
    assert (
        "Merge: regions" in link(*inputs, "-Xlinker", "--lto-newpm-passes=default<O2>,lto<O2>").err
    )


def test_the_only_call_of_a_local_is_inlined_in_an_import_too(cc):
    steps = "".join(f"sink = sink * {n} + x;" for n in range(3, 20))
    inner = f"volatile int sink; int inner(int x) {{ {steps} return sink; }}"
    outer = "int inner(int); int outer(int x) { return inner(x) + 1; }"
    main = f"""int outer(int); {APART} int again(int n) {{ return outer(n) * 3; }}
        int main(int n) {{ printf("%d", outer(n) != again(n)); }}"""
    inputs = cc("inner.c", inner, FULL), cc("outer.c", outer, FULL), cc("main.c", main, FULL)
    assert same_as_lld(*inputs) == "1"
    assert not [name for name in symbols("out") if name.startswith("inner")]


def test_a_function_that_cannot_be_inlined_is_never_copied(cc):
    inner = """int inner(int n, ...) { __builtin_va_list rest; __builtin_va_start(rest, n);
        return __builtin_va_arg(rest, int); }"""
    outer = "int inner(int, ...); int outer(int x) { return inner(1, x) + 1; }"
    main = 'int outer(int); int main(int n) { printf("%d", outer(n) + outer(n + 1)); }'
    inputs = cc("inner.c", inner, FULL), cc("outer.c", outer, FULL), cc("main.c", main, FULL)
    assert same_as_lld(*inputs) == "5"
    assert not [name for name in symbols("out") if name.endswith(".copy")]


def test_icf_folds_functions_whose_equal_strings_are_in_different_regions(cc):
    text = f"""static const char *const table[] = {{"the same", "in both"}};
        {APART} int NAME(int n) {{ return puts(table[n & 1]) + puts(table[n >> 1 & 1]); }}"""
    files = [cc(f"{name}.c", text, FULL, f"-DNAME={name}", "-fno-pic") for name in "fg"]
    main = cc("main.c", "int f(int), g(int); int main(int n) { f(n); g(n + 1); }", FULL)
    link(*files, main, "-Wl,--icf=all", "-no-pie")
    found = re.findall(r"(\w+) t [fg]$", tool("llvm-nm", "out").out, re.M)
    assert found == [found[0]] * 2
    assert run("./out").out.split("\n")[:4] == ["in both", "the same", "the same", "in both"]
