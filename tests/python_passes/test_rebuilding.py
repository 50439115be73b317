"""Nothing is missing from `graphpm.ir`: what compilers emit can be read, and built again."""

import os
import re
import sys
from pathlib import Path

import pytest
from copying import rebuilt
from support import compile_text, run, tool

import graphpm as gp

C = r"""
#include <stdarg.h>
#include <stdatomic.h>
#define STB_SPRINTF_IMPLEMENTATION
#include <stb/stb_sprintf.h>
typedef float Lanes __attribute__((vector_size(16)));
struct __attribute__((packed)) Big { char tag; long words[5]; };
_Thread_local int local __attribute__((tls_model("initial-exec"))) = 3;
__attribute__((section("mine"), visibility("protected"))) long double third = 1.0L / 3;
struct Big pass(struct Big), shared;
long *inside = &shared.words[2];
int twice(int n) { char a[n]; asm volatile("" : "+r"(n) : "m"(a[0]) : "memory"); return n + local; }
int other(int) __attribute__((alias("twice")));
Lanes mix(Lanes a, Lanes b, int i) {
  a[i] = -b[i];
  return __builtin_shufflevector(a, b, 7, -1, 0, 2);
}
struct Big forward(struct Big big) { big.tag++; return pass(big); }
int swap(_Atomic int *p, int n) {
  atomic_signal_fence(memory_order_acquire);
  atomic_compare_exchange_weak_explicit(p, &n, 1, memory_order_release, memory_order_relaxed);
  return atomic_fetch_xor(p, n) + atomic_load_explicit(p, memory_order_acquire);
}
int interpret(const char *code) {
  static void *const steps[] = {&&up, &&out};
  int n = 0;
up: n++; asm goto("" :::: out); goto *steps[*code++];
out: return n;
}
__attribute__((preserve_most)) void scale(double *restrict a, const double *b, int n) {
#pragma clang fp contract(fast)
  for (int i = 0; i < n; i++) a[i] = a[i] * b[i] + 0.5;
}
"""
CXX = """
#include <map>
#include <stdexcept>
#include <string>
struct Shape { virtual ~Shape(); virtual int area() const { return 1; } };
Shape::~Shape() {}
int count(const std::string &word, Shape &shape) try {
  static std::map<std::string, int> seen;
  if (word.empty()) throw std::runtime_error("empty");
  return seen[word + "s"] += shape.area();
} catch (const std::exception &) { return -1; } catch (...) { return -2; }
"""
FUNCLETS = """
struct Guard { ~Guard(); };
void risk();
int attempt() { try { Guard guard; risk(); } catch (int n) { risk(); return n; } return 0; }
"""
SCALABLE = "void add(int *a, int *b, long n) { for (long i = 0; i < n; i++) a[i] += b[i] + i; }"
RUST = """
use std::collections::BTreeMap;
pub fn count(text: &str) -> String {
    let mut seen = BTreeMap::new();
    for word in text.split(' ') { *seen.entry(word.len() as u128).or_insert(0.5f32) += 1.0; }
    format!("{:?}", seen)
}
"""
RARE = """
declare void @g()
define void @f(ptr %p, <2 x ptr> %v, half %h, i8 %n) {
  %a = va_arg ptr %p, i32
  %b = ptrtoaddr ptr %p to i64
  %c = addrspacecast ptr %p to ptr addrspace(3)
  %d = getelementptr nuw i8, <2 x ptr> %v, <2 x i64> <i64 1, i64 undef>
  %e = frem nnan half %h, 0xH7E01
  %f = fptoui half %h to i8
  %g = uitofp nneg i8 %n to double
  %h2 = fptrunc double %g to float
  %i = fpext float %h2 to fp128
  %j = fptosi float %h2 to i8
  %k = sitofp i8 %n to float
  %l = srem i8 %n, 3
  %m = sdiv exact i8 %n, 3
  %o = insertvalue { i8, [2 x i8] } undef, i8 %n, 1, 1
  %q = fcmp ueq half %h, %e
  %r = fsub half %h, %e
  %s = fdiv half %h, %e
  %t = bitcast half %h to i16
  %u = freeze i16 %t
  %w = inttoptr i16 %u to ptr
  %x = urem i8 %n, 3
  store atomic ptr dso_local_equivalent @g, ptr %p syncscope("wave") unordered, align 8
  store i64 sub (i64 ptrtoint (ptr no_cfi @g to i64), i64 1), ptr %p
  call void @g() [ "deopt"(i32 1, ptr %p) ]
  ret void
}
"""


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    (folder / "a.rs").write_text(RUST)
    run("rustc", "-O", "--crate-type=lib", "--emit=llvm-bc", "a.rs", cwd=folder)
    sources = {
        "plain.c": (C, "-O0"),
        "fast.c": (C, "-O2"),
        "classes.cpp": (CXX, "-O1"),
        "funclets.cpp": (FUNCLETS, "-O1", "--target=x86_64-pc-windows-msvc"),
        "scalable.c": (SCALABLE, "-O2", "--target=aarch64-linux-gnu", "-march=armv9-a+sve"),
    }
    paths = [compile_text(folder, name, *given, "-emit-llvm") for name, given in sources.items()]
    return [*map(gp.Module.read, [*paths, folder / "a.bc"]), gp.Module(RARE)]


def normal(module):
    """Without named metadata, whose nodes are numbered first, and the order of predecessors."""
    text = tool("opt", "-S", "-strip-named-metadata", stdin=module.bitcode).out
    return re.sub(r" *; (preds|ModuleID) = .*|source_filename.*", "", text).splitlines()


def test_real_modules_are_rebuilt_to_the_same_ir(modules):
    seen = set()
    for module in modules:
        assert normal(rebuilt(module)) == normal(module), module
        with module.open() as opened:
            seen |= {
                one.opcode.replace("_", "") for fn in opened.functions for one in fn.instructions
            }

    headers = Path(tool("llvm-config", "--includedir").out.strip())
    listed = re.findall(
        r"^HANDLE_\w+\( ?\d+, *(\w+)", (headers / "llvm/IR/Instruction.def").read_text(), re.M
    )
    assert {name.lower() for name in listed} - seen == {"atomiccmpxchg"}
    assert "cmpxchg" in seen


def test_a_handle_of_token_none_may_outlive_its_module(tmp_path):
    text = """declare token @llvm.coro.save(ptr) declare i8 @llvm.coro.suspend(token, i1)
      define void @f() { call i8 @llvm.coro.suspend(token none, i1 false) ret void }"""
    code = f"""import graphpm as gp
with gp.Module({text!r}).open() as module:
    kept = {{module.functions[-1].instructions[0].operands[0]}}
print(len(kept))"""
    freed_is_garbage = os.environ | {"MALLOC_PERTURB_": "165"}
    assert run(sys.executable, "-c", code, env=freed_is_garbage, cwd=tmp_path).out == "1\n"
