"""IR from other front ends, for other targets, or instrumented: cut finely, it behaves as when
clang and lld build it."""

import os
import re
import shutil

import pytest
from support import (
    BIN,
    UNOPTIMIZED,
    compile_file,
    compile_text,
    compiled_in_shards,
    lld_link,
    refusal,
    run,
    shard_count,
    sources,
    tool,
)

import graphpm as gp

pytestmark = pytest.mark.sampled(2)

LTO = ("-O2", "-flto")


def objects(program, folder, *flags):
    return [compile_file(one, folder / f"{one.stem}.o", *LTO, *flags) for one in sources(program)]


def both(folder, inputs, *link_args):
    """graphpm's program and lld's."""
    result = gp.link(inputs, folder / "ours", grain=1, link_args=link_args)
    assert compiled_in_shards(result.trace)
    return folder / "ours", lld_link(folder / "theirs", *inputs, *link_args)


RUST = """
use std::{collections::BTreeMap, panic, thread};
fn main() {
    let mut counts = BTreeMap::new();
    for word in "b a c a b a".split(' ') { *counts.entry(word).or_insert(0) += 1; }
    let sum = thread::spawn(|| (1..=100u32).sum::<u32>()).join().unwrap();
    let caught = panic::catch_unwind(|| vec![1][std::env::args().count()]).is_err();
    println!("{counts:?} {sum} {caught}");
}"""


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
@pytest.mark.long
def test_rust_with_its_standard_library_merged_by_fat_lto(tmp_path):
    (tmp_path / "a.rs").write_text(RUST)
    run("rustc", "-Copt-level=1", "-Clto=fat", "-Cstrip=debuginfo", "--emit=llvm-bc,link", "a.rs",
        cwd=tmp_path)  # fmt: skip
    result = gp.link([tmp_path / "a.bc"], tmp_path / "ours")
    assert compiled_in_shards(result.trace)
    expected = '{"a": 3, "b": 2, "c": 1} 5050 true\n'
    assert run(tmp_path / "ours").out == run(tmp_path / "a").out == expected


OPENMP = """
int printf(const char *, ...);
static int calls;
#pragma omp threadprivate(calls)
static long fib(int n) {
  long a, b;
  if (n < 2) return n;
#pragma omp task shared(a)
  a = fib(n - 1);
  b = fib(n - 2);
#pragma omp taskwait
  return a + b;
}
int main(void) {
  long sum = 0, total = 0, f;
#pragma omp parallel num_threads(3)
  {
#pragma omp for reduction(+ : sum) schedule(dynamic)
    for (int i = 0; i < 1000; i++) sum += i, calls++;
#pragma omp critical
    total += calls;
#pragma omp single
    f = fib(12);
  }
  printf("%ld %ld %ld", sum, total, f);
}"""


def test_openmp(tmp_path):
    flags = (*LTO, "-fopenmp", "-Xclang", "-disable-llvm-passes")
    module = compile_text(tmp_path, "a.c", OPENMP, *flags)
    gp.link([module], tmp_path / "a", pre_link_passes="lto-pre-link<O2>", grain=1,
            link_args=["-fopenmp"])  # fmt: skip
    assert run(tmp_path / "a").out == "499500 1000 144"


FAULTS = """
#include <stdlib.h>
#define APART __attribute__((noinline))
int table[4];
APART int peek(int *from, int at) { return from[at]; }
APART int next(int n) { return n + 1; }
int main(int n, char **words) {
  int *heap = malloc(16);
  switch (words[1][0]) {
  case 'g': return peek(table, n + 2);
  case 'h': return peek(heap, n + 2);
  case 'o': return next(0x7ffffffd + n);
  }
  free(heap);
  return next(peek(table, n)) - 1;
}"""


@pytest.mark.parametrize(
    ("sanitizer", "faults"),
    [
        ("address", {"global": "global variable 'table'", "heap": "heap-buffer-overflow"}),
        ("undefined", {"overflow": "signed integer overflow"}),
    ],
)
def test_sanitizers_find_each_fault_and_no_other(tmp_path, sanitizer, faults):
    flag = f"-fsanitize={sanitizer}"
    module = compile_text(tmp_path, "a.c", FAULTS, *LTO, "-g", flag)
    # The leak checker needs ptrace, which containers often forbid.
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0:symbolize=0"}
    for program in both(tmp_path, [module], flag):
        assert run(program, "none", env=environment).err == ""
        for fault, report in faults.items():
            assert report in run(program, fault, ok=False, env=environment).err


def profile_of(program):
    raw, merged = program.with_suffix(".profraw"), program.with_suffix(".profdata")
    run(program, env=os.environ | {"LLVM_PROFILE_FILE": str(raw)})
    tool("llvm-profdata", "merge", raw, "-o", merged)
    return merged


@pytest.mark.parametrize(
    "flags", [["-fprofile-generate"], ["-fprofile-instr-generate", "-fcoverage-mapping"]]
)
def test_instrumented_programs_count_as_llds_do(tmp_path, flags):
    reports = []
    for program in both(tmp_path, objects("comdats", tmp_path, *flags), *flags):
        profile = profile_of(program)
        reports.append(tool("llvm-profdata", "merge", "--text", profile, "-o", "-").out)
        if "-fcoverage-mapping" in flags:
            reports[-1] += tool("llvm-cov", "report", program, f"-instr-profile={profile}").out
    assert re.search(r"^main$", reports[0], re.M)
    assert reports[0] == reports[1]


def test_a_profile_guided_build_through_the_stand_ins(tmp_path):
    def build(name, flag):
        environment = os.environ | {"GRAPHPM_FLAGS": "--grain 1"}
        run(BIN / "graphpm-cc", *LTO, flag, "-w", *sources("loops"), "-o", tmp_path / name,
            "-Wl,-z,keep-text-section-prefix", env=environment)  # fmt: skip
        return tmp_path / name

    guide = f"-fprofile-use={profile_of(build('training', '-fprofile-generate'))}"
    ours = build("ours", guide)
    theirs = lld_link(
        tmp_path / "theirs", "-xc", *sources("loops"), guide, "-Wl,-z,keep-text-section-prefix"
    )
    assert run(ours).out == run(theirs).out
    sections = [set(re.findall(r"\.text\.\w+", tool("llvm-size", "-A", one).out))
                for one in (ours, theirs)]  # fmt: skip
    assert sections[0] == sections[1] != set()


@pytest.mark.parametrize("clang", ["clang-14", "clang-19"])
@pytest.mark.parametrize("lto", ["-flto", "-flto=thin"])
def test_cxx_from_older_clangs(tmp_path, clang, lto):
    run(clang, "-O2", "-g", lto, "-std=c++17", "-w", "-c", *sources("comdats"), cwd=tmp_path)
    ours, theirs = both(tmp_path, sorted(tmp_path.glob("*.o")))
    assert run(ours).out == run(theirs).out != ""


@pytest.mark.parametrize("arch", ["aarch64", "riscv64"])
@pytest.mark.parametrize("program", ["loops", "module_state", "order", "runtime_calls"])
def test_programs_for_other_processors_run(tmp_path, arch, program):
    target = f"--target={arch}-linux-gnu"
    inputs = objects(program, tmp_path, target)
    assert compiled_in_shards(
        gp.link(inputs, tmp_path / "ours", grain=1, link_args=["-static"]).trace
    )
    tool("clang", target, *LTO, "-static", "-fuse-ld=lld", *inputs, "-o", tmp_path / "theirs")
    ours, theirs = (run(f"qemu-{arch}", tmp_path / name).out for name in ("ours", "theirs"))
    assert ours == theirs != ""


def test_thread_locals_get_the_model_that_clang_asks_lld_for(tmp_path):
    flags = ("--target=riscv64-linux-gnu", "-fPIC", "-mtls-dialect=desc")
    text = "extern _Thread_local int n; int get(void) { return n; }"
    module = compile_text(tmp_path, "a.c", text, *LTO, *flags)
    assert b"%tlsdesc_hi" in gp.link([module], emit="asm", link_args=["-shared", *flags]).data
    assert b"%tlsdesc_hi" not in gp.link([module], emit="asm", link_args=["-shared"]).data


WASM = """
static int collatz(unsigned n) { return n == 1 ? 0 : 1 + collatz(n & 1 ? 3 * n + 1 : n / 2); }
static volatile int start = 27;
int steps(void) { return collatz(start); }"""


def test_webassembly_is_compiled_and_its_link_refused(tmp_path):
    module = compile_text(tmp_path, "a.c", WASM, "--target=wasm32", "-emit-llvm", *UNOPTIMIZED)
    result = gp.Pipeline("default<O2>").run(module, emit="obj", grain=1)
    assert shard_count(result.trace) > 1
    result.write(tmp_path / "ours.o")
    tool("wasm-ld", "--no-entry", "--export=steps", "ours.o", "-o", "a.wasm", cwd=tmp_path)
    assert "steps() => i32:111" in run("wasm-interp", "--run-all-exports", tmp_path / "a.wasm").out
    assert "links only ELF" in refusal("link", module, "-o", tmp_path / "a")
