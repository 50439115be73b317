"""The serial schedule writes what `opt` writes, and no output depends on how it was run."""

import os
import shutil

import pytest
from support import (
    LEVELS,
    body,
    compile_file,
    graphpm,
    run,
    shard_count,
    sources,
    tool,
)

import graphpm as gp

pytestmark = pytest.mark.sampled(3)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("module", ["c_module", "cxx_module"])
def test_default_pipelines(request, module, level):
    path = request.getfixturevalue(module)
    ours = gp.Pipeline(f"default<{level}>").run(path, schedule="serial")
    assert ours.data == tool("opt", f"-{level}", path, "-o", "-").stdout


@pytest.mark.parametrize(
    "passes",
    [
        f"lto-pre-link<{LEVELS[-2]}>",
        "lto<O3>",
        "thinlto-pre-link<O2>",
        "sroa,instcombine<no-verify-fixpoint>,simplifycfg<bonus-inst-threshold=3>",
        "licm,loop-rotate",
        "inline,function(sroa),function-attrs",
        "function(mem2reg,loop-mssa(licm),loop(indvars,loop-deletion)),globaldce",
        "cgscc(devirt<2>(inline,function<eager-inv>(sroa,early-cse<memssa>)))",
        "module(require<globals-aa>,function(sroa,gvn),invalidate<all>,function(dse))",
        "",
    ],
)
def test_written_pipelines(loops, passes):
    ours = gp.Pipeline(passes).run(loops, emit="ll", schedule="serial")
    assert body(ours.data) == body(tool("opt", "-S", f"-passes={passes}", loops).stdout)


def test_assembly_is_llcs(loops, tmp_path):
    tool("opt", "-O2", loops, "-o", tmp_path / "optimized.bc")
    theirs = tool("llc", "-O2", "-relocation-model=pic", tmp_path / "optimized.bc", "-o", "-")
    assert gp.Pipeline("").run(tmp_path / "optimized.bc", emit="asm").data == theirs.stdout


def test_a_targets_own_passes():
    text = b'target triple = "nvptx64-nvidia-cuda"\n@g = global i32 1\n'
    ours = gp.Pipeline("generic-to-nvvm").run(gp.Module(text), emit="ll").data
    assert b"addrspace(1)" in ours
    assert (
        ours.split(b"\n")[2:]
        == tool("opt", "-S", "-passes=generic-to-nvvm", stdin=text).stdout.split(b"\n")[2:]
    )


def test_bitcode_from_an_older_llvm(tmp_path):
    module = tmp_path / "old.bc"
    run("clang-14", "-O1", "-g", "-emit-llvm", "-c", *sources("loops"), "-o", module)
    ours = gp.Pipeline("default<O2>").run(module, schedule="serial")
    assert ours.data == tool("opt", "-O2", module, "-o", "-").stdout
    gp.link([module], tmp_path / "old", grain=1)
    tool("clang", *sources("loops"), "-o", tmp_path / "new")
    assert run(tmp_path / "old").out == run(tmp_path / "new").out


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
def test_bitcode_from_rustc(tmp_path):
    (tmp_path / "sum.rs").write_text("""
        #![no_std]
        #[no_mangle] pub extern "C" fn odd_squares(n: u32) -> u32 {
            (0..n).filter(|i| i & 1 == 1).fold(0, |sum: u32, i| sum.wrapping_add(i.wrapping_mul(i)))
        }""")
    module = tmp_path / "sum.bc"
    run("rustc", "--crate-type=lib", "-Copt-level=2", "-Cno-prepopulate-passes", "-Cpanic=abort",
        "--emit=llvm-bc", tmp_path / "sum.rs", "-o", module)  # fmt: skip
    ours = gp.Pipeline("default<O2>").run(module, schedule="serial")
    assert ours.data == tool("opt", "-O2", module, "-o", "-").stdout
    (tmp_path / "main.c").write_text("int odd_squares(int); int main() { return odd_squares(6); }")
    main = compile_file(tmp_path / "main.c", tmp_path / "main.o", "-O2", "-flto")
    gp.link([main, module], tmp_path / "both", pre_link_passes="lto-pre-link<O2>", grain=1)
    assert run(tmp_path / "both", ok=False).returncode == 1 + 9 + 25


@pytest.mark.parametrize("emit", ["bc", "obj", "exe"])
def test_output_is_the_same_however_it_is_run(cxx_module, tmp_path, emit):
    ways = [("-j1",), ("-j2",), ("-j8",), ("--scheduler=sync",), ("--scheduler=processes", "-j3")]
    outputs = set()
    for seed, way in enumerate(ways):
        command = ["opt", "-O1", "--emit", emit] if emit != "exe" else ["link", "-O1"]
        graphpm(
            *(*command, cxx_module, *way, "--grain=200", "-o", tmp_path / "out"),
            *(["--trace", tmp_path / "trace.json"] if seed % 2 else []),
            *(["--", "-r"] if emit == "exe" else []),
            env={**os.environ, "PYTHONHASHSEED": str(seed)},
        )
        outputs.add((tmp_path / "out").read_bytes())
    assert len(outputs) == 1
    assert (tmp_path / "trace.json").read_text().count('"extract"') > 8


def test_work_for_other_targets_changes_nothing(tmp_path):
    """Some back ends set their jump table limits for the whole process."""
    triples = ["avr", "x86_64-linux-gnu", "wasm32", "powerpc64le-linux-gnu", "x86_64-linux-gnu"]
    cases = "".join(f"case {n}: f({n} * n); " for n in range(12))
    (tmp_path / "a.c").write_text(f"void f(int); void g(int n) {{ switch (n) {{ {cases} }} }}")
    modules = [
        compile_file(tmp_path / "a.c", tmp_path / f"{n}.bc", "-O1", "-emit-llvm", f"--target={t}")
        for n, t in enumerate(triples)
    ]
    results = gp.Pipeline("").run_all(modules, emit="asm", relocation_model="static")
    for module, result in zip(modules, results, strict=True):
        assert result.data == tool("llc", "-relocation-model=static", module, "-o", "-").stdout


def test_small_modules_stay_whole_whatever_the_workers(loops):
    result = gp.Pipeline("default<O2>").run(loops, jobs=8)
    assert shard_count(result.trace) == 0
    assert result.data == tool("opt", "-O2", loops, "-o", "-").stdout


@pytest.mark.parametrize("level", ["Os", "Oz"])
def test_a_size_level_gives_what_clang_gives_at_that_level(tmp_path, c_module, level):
    """From LLVM 23 that is -O2 with attributes, which graphpm adds where clang has not."""
    flags = ("-xc", f"-{level}", "-Xclang", "-disable-llvm-passes", "-emit-llvm")
    sized = compile_file("/usr/include/stb/stb_vorbis.h", tmp_path / "sized.bc", *flags)
    ours = graphpm("opt", f"-{level}", "--schedule=serial", sized).stdout
    assert ours == tool("opt", f"-{level if level in LEVELS else 'O2'}", sized, "-o", "-").stdout
    small, fast = (gp.Pipeline(f"default<{n}>").run(c_module, emit="obj") for n in (level, "O2"))
    assert small.code_size < 0.9 * fast.code_size
