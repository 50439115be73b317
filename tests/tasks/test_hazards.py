"""Each program in tests/programs is built around one thing that splitting could get wrong.
Cut as finely as possible, it must behave as clang's own build of it does."""

import re
from functools import cache

import pytest
from support import (
    PROGRAMS,
    compiled_in_shards,
    in_the_long_run,
    lld_link,
    run,
    shard_count,
    sources,
    symbols,
    tool,
    unoptimized,
    whole_reasons,
)

import graphpm as gp

pytestmark = pytest.mark.sampled(6)

NAMES = sorted(path.stem for path in PROGRAMS.iterdir())


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @cache
    def build(name, debug):
        folder = tmp_path_factory.mktemp(name)
        modules = unoptimized(name, folder, debug)
        standard = ["-std=c++20"] if sources(name)[0].suffix == ".cpp" else ["-xc"]
        return modules, run(lld_link(folder / "expected", *standard, *sources(name))).out

    return build


every_program = pytest.mark.parametrize("name", NAMES)


def link_natively(folder, results, suffix):
    paths = [folder / f"{number}{suffix}" for number in range(len(results))]
    for path, result in zip(paths, results, strict=True):
        result.write(path)
    tool("clang++", "-fuse-ld=lld", "-O2", "-Xclang", "-disable-llvm-passes", "-w", *paths,
         "-o", folder / "program")  # fmt: skip
    return folder / "program"


@every_program
@pytest.mark.parametrize(
    ("emit", "debug"),
    [("bc", "-g"), ("obj", "-g0"), in_the_long_run("bc", "-g0"), in_the_long_run("obj", "-g")],
)
def test_each_module_alone(built, tmp_path, name, debug, emit):
    modules, expected = built(name, debug)
    results = gp.Pipeline("default<O3>").run_all(modules, emit=emit, grain=1)
    assert shard_count(results[0].trace) > 2
    assert run(link_natively(tmp_path, results, {"bc": ".bc", "obj": ".o"}[emit])).out == expected


@every_program
@pytest.mark.parametrize("debug", ["-g", in_the_long_run("-g0")])
def test_whole_program(built, tmp_path, name, debug):
    modules, expected = built(name, debug)
    program = tmp_path / "program"
    result = gp.link(modules, program, pre_link_passes="lto-pre-link<O2>", grain=1)
    assert run(program).out == expected
    assert compiled_in_shards(result.trace)
    if debug == "-g":
        tool("llvm-dwarfdump", "--verify", program)


def test_promoted_locals_are_local_again(built, tmp_path):
    modules, _ = built("local_clash", "-g0")
    gp.Pipeline("default<O2>").run(modules[1], emit="obj", grain=1).write(tmp_path / "split.o")
    tool("clang", "-O2", "-c", modules[1], "-o", tmp_path / "whole.o")
    assert symbols(tmp_path / "split.o") == symbols(tmp_path / "whole.o")


def test_a_shared_library_exports_what_lld_would(tmp_path):
    modules = unoptimized("local_clash", tmp_path, "-fPIC")
    gp.link(modules, tmp_path / "ours.so", link_args=["-shared"], grain=1)
    tool("clang", "-O2", "-flto", "-fuse-ld=lld", "-shared", *modules, "-o", tmp_path / "lld.so")
    assert symbols(tmp_path / "ours.so", "-D") == symbols(tmp_path / "lld.so", "-D")


def test_splicing_keeps_types_and_debug_info_single(built):
    (module,), _ = built("types", "-g")
    pipeline = gp.Pipeline("function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>)")
    split = str(pipeline.run(module, grain=1).module)
    whole = str(pipeline.run(module, schedule="serial").module)
    for pattern in (r"^%.* = type .*", r"distinct !DI\w+", r"!DICompositeType"):
        found = sorted(re.findall(pattern, split, re.M))
        assert found
        assert found == sorted(re.findall(pattern, whole, re.M))


def test_shards_are_given_the_whole_modules_alias_facts(tmp_path):
    module = gp.Module("""
        @private = internal global i32 0
        @escapes = internal global i32 0
        @handle = global ptr null
        define void @leak() {
          store ptr @escapes, ptr @handle
          ret void
        }
        define i32 @reads_private(ptr %p) {
          store i32 1, ptr @private
          store i32 2, ptr %p
          %v = load i32, ptr @private
          ret i32 %v
        }
        define i32 @reads_escaping(ptr %p) {
          store i32 1, ptr @escapes
          store i32 2, ptr %p
          %v = load i32, ptr @escapes
          ret i32 %v
        }""")
    result = gp.Pipeline("require<globals-aa>,function(gvn)").run(module, grain=1)
    assert shard_count(result.trace) == 3
    assert re.findall(r"ret i32 (\S+)", str(result.module)) == ["1", "%v"]


def passes_fused_with_code(result):
    spans = result.trace.spans
    last = max(span.start for span in spans if span.name == "partition")
    return {run.name for span in spans if span.start > last for run in span.passes}


def test_a_link_goes_on_shards_from_just_after_the_inliner(built):
    modules, _ = built("globals_aa", "-g0")
    fused = passes_fused_with_code(gp.link(modules, pre_link_passes="lto-pre-link<O2>", grain=1))
    assert {"tailcallelim", "function-attrs", "gvn"} <= fused
    assert not {"inline", "argpromotion"} & fused


def build_and_run(tmp_path, result):
    result.write(tmp_path / "a.o")
    tool("clang", "-no-pie", tmp_path / "a.o", "-o", tmp_path / "a")
    return run(tmp_path / "a", ok=False).returncode


def test_alias_facts_are_not_taken_before_a_pass_that_lets_an_address_escape(tmp_path):
    """instcombine makes a phi of the two addresses, and reg2mem stores them."""
    module = gp.Module("""
        @a = internal global i32 0
        @b = internal global i32 0
        define i32 @pick(i1 %c) noinline {
          br i1 %c, label %left, label %right
        left:
          store i32 7, ptr @a
          call void asm sideeffect "", "~{memory}"()
          %x = load i32, ptr @a
          br label %end
        right:
          %y = load i32, ptr @b
          br label %end
        end:
          %v = phi i32 [%x, %left], [%y, %right]
          store i32 1, ptr @a
          ret i32 %v
        }
        define i32 @main() {
          %v = call i32 @pick(i1 true)
          ret i32 %v
        }""")
    late = "require<globals-aa>,function(invalidate<aa>,dse,gvn)"
    early = "instcombine<no-verify-fixpoint>"
    for passes, fused in ((early, True), (f"{early},reg2mem", False)):
        result = gp.Pipeline(f"function({passes}),{late}").run(module, emit="obj", grain=1)
        assert ("instcombine" in passes_fused_with_code(result)) == fused
        assert build_and_run(tmp_path, result) == 7


def test_attributes_are_refined_on_shards_but_not_first_found_there_nor_from_a_stand_in(tmp_path):
    module = gp.Module("""
        @count = global i32 0
        @other = alias void (), ptr @bump
        define void @bump() noinline {
          %old = load i32, ptr @count
          %new = add i32 %old, 1
          store i32 %new, ptr @count
          ret void
        }
        define i32 @main() {
          call void @bump()
          call void @other()
          %v = load i32, ptr @count
          ret i32 %v
        }""")
    rest = "function(sroa),cgscc(function-attrs),function(simplifycfg,gvn,adce)"
    for text, fused in ((rest, False), (f"cgscc(function-attrs),{rest}", True)):
        result = gp.Pipeline(text).run(module, emit="obj", grain=1)
        assert ("function-attrs" in passes_fused_with_code(result)) == fused
        assert build_and_run(tmp_path, result) == 2


@pytest.mark.parametrize("first", ["table", "other"])
def test_no_shard_counts_on_more_alignment_than_a_variables_own_gives_it(tmp_path, first):
    """To do without the copy, instcombine would raise the table's alignment. The table is too
    large for this shard to read, and is a definition there only because an alias leads to it."""
    module = gp.Module(f"""
        @before = constant i8 1, align 16
        @table = dso_local constant [20000 x i8] c"{"a" * 20000}", align 1
        @other = weak alias i8, ptr @table
        @sink = global ptr null
        define i8 @reads(i64 %i) noinline {{
          %copy = alloca [20000 x i8], align 16
          store volatile ptr @{first}, ptr @sink
          call void @llvm.memcpy(ptr align 16 %copy, ptr @table, i64 20000, i1 false)
          %at = getelementptr <16 x i8>, ptr %copy, i64 %i
          %row = load <16 x i8>, ptr %at, align 16
          store volatile <16 x i8> %row, ptr @room
          store volatile ptr @other, ptr @sink
          %byte = extractelement <16 x i8> %row, i32 0
          ret i8 %byte
        }}
        @room = global <16 x i8> zeroinitializer
        define i32 @main() {{
          %byte = call i8 @reads(i64 1)
          %status = zext i8 %byte to i32
          ret i32 %status
        }}""")
    result = gp.Pipeline("instcombine<no-verify-fixpoint>").run(module, emit="obj", grain=1)
    assert build_and_run(tmp_path, result) == ord("a")


def test_the_last_call_to_a_local_is_inlined_and_no_other(built):
    (module,), _ = built("last_call", "-g0")
    text = str(gp.Pipeline("default<O2>").run(module, grain=1).module)
    assert "@called_twice" in text
    assert "@called_once" not in text


def test_a_local_that_code_generation_calls_by_name_is_found_in_another_shard(tmp_path):
    module = gp.Module("""
        @llvm.used = appending global [1 x ptr] [ptr @__udivti3], section "llvm.metadata"
        define internal i128 @__udivti3(i128 %a, i128 %b) { ret i128 %a }
        define i128 @divide(i128 %a, i128 %b) {
          %q = udiv i128 %a, %b
          ret i128 %q
        }""")
    result = gp.Pipeline("").run(module, emit="obj", grain=1)
    result.write(tmp_path / "a.o")
    assert compiled_in_shards(result.trace)
    assert symbols(tmp_path / "a.o") == {"__udivti3": "t", "divide": "T"}


def test_a_target_that_lowers_across_functions_generates_code_whole(tmp_path):
    (tmp_path / "kernel.ll").write_text("""
        target triple = "amdgcn-amd-amdhsa"
        @shared = internal addrspace(3) global [64 x i32] poison
        define void @helper(i32 %n) noinline {
          store volatile i32 %n, ptr addrspace(3) @shared
          ret void
        }
        define amdgpu_kernel void @kernel(i32 %n) {
          call void @helper(i32 %n)
          ret void
        }""")
    result = gp.Pipeline("default<O2>").run(
        tmp_path / "kernel.ll", emit="obj", cpu="gfx90a", grain=1
    )
    assert any("not known to be safe" in reason for reason in whole_reasons(result.trace))
    result.write(tmp_path / "kernel.o")
    notes = tool("llvm-readelf", "--notes", tmp_path / "kernel.o").out
    assert ".group_segment_fixed_size: 256" in notes


@pytest.mark.parametrize("triple", ["aarch64-linux-gnu", "riscv64-linux-gnu", "i686-linux-gnu"])
def test_other_targets_define_the_same_symbols_as_llc(tmp_path, triple):
    source = sources("local_clash")[1]
    module = tmp_path / "other.bc"
    tool("clang", f"--target={triple}", "-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm",
         "-c", source, "-o", module)  # fmt: skip
    result = gp.Pipeline("default<O2>").run(module, emit="obj", grain=1)
    result.write(tmp_path / "split.o")
    tool("clang", f"--target={triple}", "-O2", "-c", module, "-o", tmp_path / "whole.o")
    assert compiled_in_shards(result.trace)
    ours, theirs = (
        {name: kind for name, kind in symbols(tmp_path / file).items() if name[:2] != ".L"}
        for file in ("split.o", "whole.o")
    )
    assert ours == theirs
    flags = [re.search("Flags:.*", tool("llvm-readelf", "-h", tmp_path / name).out)[0]
             for name in ("split.o", "whole.o")]  # fmt: skip
    assert flags[0] == flags[1]
