"""What a CGSCC stage needs from beyond a shard's direct callees. Each program is linked and run."""

import pytest
from cgscc import both, walks
from support import UNOPTIMIZED, compile_text, graphpm, run, tool, whole_reasons

import graphpm as gp

TO_IR = *UNOPTIMIZED, "-emit-llvm"


def printed(result, folder):
    (folder / "out.bc").write_bytes(result.data)
    tool("clang", "-w", "-fuse-ld=lld", folder / "out.bc", "-o", folder / "program")
    return run(folder / "program").out


TWICE = """int printf(const char *, ...), a(int);
    volatile int seen;
    #define TEN(x) x x x x x x x x x x
    extern inline __attribute__((always_inline, gnu_inline)) int twice(int x) { return 2 * BODY; }
"""
POINTERS = {
    "two tables": """
        struct ops { int (*f)(int); };  struct type { const struct ops *ops; };
        static const struct ops ops = {twice};  static const struct type type = {&ops};
        static inline int apply(const struct type *t, int x) { return t->ops->f(x); }
        int other(const struct type *t, int x) { return apply(t, x); }
        int main(int c) { printf("%d", apply(&type, c)); }""",
    "a large wrapper": """
        int pick(int slow, int (*f)(int), int x) {
          if (slow) { TEN(TEN(TEN(seen = 1;))) }
          return f(x); }
        int main(int c) { printf("%d", pick(0, twice, c)); }""",
    "a call back": """
        __attribute__((noinline)) int a(int n) {
          int (*table[2])(int);
          for (int i = 0; i < 2; i++) table[i] = twice;
          return n <= 0 ? 1 : table[1](n - 1); }
        int main(int c) { printf("%d", a(c)); }""",
}


@pytest.mark.parametrize("way", POINTERS)
def test_a_function_that_exists_only_to_be_inlined_is_found_through_any_pointer(tmp_path, way):
    body = "-DBODY=a(x)" if way == "a call back" else "-DBODY=x"
    module = compile_text(tmp_path, "a.c", TWICE + POINTERS[way], *TO_IR, body)
    result = gp.Pipeline("default<O2>").run(module, grain=1)
    assert printed(result, tmp_path) == "2"
    assert "every call to 'twice' must be found and inlined" in whole_reasons(result.trace)


def test_direct_calls_to_one_and_a_fortified_library_function_leave_the_walk_split(tmp_path):
    text = """long real_read(int, void *, unsigned long) __asm__("read2");
        extern inline __attribute__((always_inline, gnu_inline))
        long read(int f, void *p, unsigned long n) { return real_read(f, p, n); }
        void *reader(void) { return read; }
        int main(int c) { return twice(c); }"""
    both("default<O2>", compile_text(tmp_path, "a.c", TWICE + text, *TO_IR, "-DBODY=x"))


ASYNC = """target triple = "x86_64-unknown-linux-gnu"
    @pointer = {kind} <{{ i32, i32 }}> <{{ i32 0, i32 16 }}>
    @format = constant [4 x i8] c"%d \\00"
    declare i32 @printf(ptr, ...)
    define swiftcc void @apply(ptr %resume, ptr %context) {{
      tail call swiftcc void %resume(ptr %context, ptr null)  ret void }}
    define ptr @project(ptr %context) {attribute} {{ ret ptr %context }}
    define swiftcc void @co(ptr swiftasync %context, i32 %n) presplitcoroutine {{
      %id = call token @llvm.coro.id.async(i32 16, i32 16, i32 0, ptr @pointer)
      %frame = call ptr @llvm.coro.begin(token %id, ptr null)
      %resume = call ptr @llvm.coro.async.resume()
      call {{ptr, ptr}} (i32, ptr, ptr, ...) @llvm.coro.suspend.async(
        i32 0, ptr %resume, ptr @project, ptr @apply, ptr %resume, ptr %context)
      call i32 (ptr, ...) @printf(ptr @format, i32 %n)
      call void (ptr, i1, ...) @llvm.coro.end.async(ptr %frame, i1 false)
      unreachable }}
    define i32 @main() {{
      %size = load volatile i32, ptr getelementptr (i8, ptr @pointer, i64 4)
      call i32 (ptr, ...) @printf(ptr @format, i32 %size)
      %context = alloca [256 x i8], align 16
      call swiftcc void @co(ptr swiftasync %context, i32 42)
      ret i32 0 }}"""


@pytest.mark.parametrize(
    ("kind", "attribute"), [("constant", ""), ("global", ""), ("constant", "noinline")]
)
def test_an_async_coroutine_gets_the_size_of_its_context(tmp_path, kind, attribute):
    module = gp.Module(ASYNC.format(kind=kind, attribute=attribute))
    assert printed(gp.Pipeline("default<O2>").run(module, grain=1), tmp_path) == "32 42 "


@gp.function_pass
def announce(fn):
    if fn.name == "work":
        builder = gp.ir.Builder.before(next(iter(fn.instructions)))
        builder.call(fn.module.declare("puts", "i32 (ptr)"), [fn.module.add_string("entered")])


WORK = "__attribute__((const, noinline)) int work(int n) { return n * 2; }"
CALLEES = {
    "block address": """
        __attribute__((const, noinline)) int work(int n) {
          static void *const to[] = {&&x, &&y};  goto *to[n & 1];  x: return 1;  y: return 2; }
        static inline int drop(int x) { return 0; }
        int other(int n) { return n + 1; }
        int main(int c) { return drop(work(c)); }""",
    "two tables": f"""{WORK}
        struct ops {{ int (*f)(int); }};  struct type {{ const struct ops *ops; }};
        static const struct ops ops = {{work}};  static const struct type type = {{&ops}};
        static inline int apply(const struct type *t, int x) {{ return t->ops->f(x); }}
        int main(int c) {{ apply(&type, c); }}""",
    "a large table": f"""{WORK}
        static int (*const table[300])(int) = {{[0 ... 299] = work}};
        static inline int apply(int n) {{ return table[n](n); }}
        int main(int c) {{ apply(7); }}""",
    "a constructor": f"""{WORK}
        static inline int apply(int (*f)(int)) {{ return f(1); }}
        __attribute__((constructor)) static void start(void) {{ apply(work); }}
        int main(int c) {{}}""",
}


def callers_first(stage, module):
    return [unit.functions for unit in reversed(module.units)] if stage.scope == "cgscc" else None


@pytest.mark.parametrize("schedule", ["parallel", callers_first])
@pytest.mark.parametrize("callee", CALLEES)
def test_a_caller_waits_for_a_python_edit_to_any_function_that_it_comes_to_call(
    tmp_path, callee, schedule
):
    module = compile_text(tmp_path, "a.c", CALLEES[callee], *TO_IR)
    text = "cgscc(inline,function(sroa,instcombine,announce,instcombine,adce))"
    pipeline = gp.Pipeline(text, plugins=[announce])
    split = pipeline.run(module, grain=1, schedule=schedule, scheduler="threads")
    assert bool(walks(split)) == (callee != "block address")
    serial = pipeline.run(module, schedule="serial")
    assert printed(split, tmp_path) == printed(serial, tmp_path) == "entered\n"


def test_a_shard_with_an_unnamed_function_is_valid_after_each_pass(tmp_path):
    (tmp_path / "a.ll").write_text("""
        define internal i32 @0(i32 %n) noinline { %m = mul i32 %n, %n  ret i32 %m }
        define i32 @a(i32 %n) { %m = call i32 @0(i32 %n)  ret i32 %m }
        define i32 @b(i32 %n) { %m = call i32 @0(i32 %n)  ret i32 %m }""")
    common = "-passes=cgscc(inline,function(sroa))", "-verify-each", "-S", tmp_path / "a.ll"
    assert graphpm("opt", *common, "--grain=1").out == tool("opt", *common).out
