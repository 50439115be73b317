"""The larger examples, each on a real program: stb's image decoder and encoder."""

import os
import re

import pytest
from support import BIN, ROOT, UNOPTIMIZED, compile_text, graphpm, run, tool

import graphpm as gp

EXAMPLES = ROOT / "examples"
PROGRAM = r"""
#define STB_IMAGE_STATIC
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNG
#define STBI_NO_SIMD
#define STB_IMAGE_WRITE_STATIC
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
long call_count;
int main(int count, char **words) {
  unsigned char pixels[32 * 32 * 3];
  int size, width, height, channels;
  unsigned sum = 0;
  for (int i = 0; i < sizeof pixels; i++)
    pixels[i] = i * i / 7;
  unsigned char *png = stbi_write_png_to_mem(pixels, 0, 32, 32, 3, &size);
  if (count > 1 && !strcmp(words[1], "truncated"))
    size = 40;
  unsigned char *again = stbi_load_from_memory(png, size, &width, &height, &channels, 3);
  for (int i = 0; again && i < sizeof pixels; i++)
    sum = sum * 31 + again[i];
  printf("%d %u\n", size, sum);
  fprintf(stderr, "%ld", call_count);
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Its bitcode, and what it prints."""
    folder = tmp_path_factory.mktemp("png")
    module = compile_text(folder, "png.c", PROGRAM, *UNOPTIMIZED, "-flto")
    tool("clang", "-w", folder / "png.c", "-lm", "-o", folder / "plain")
    return module, run(folder / "plain").out


def optimized(program, example, folder):
    """What the pass prints, and the IR, once that has been seen to work."""
    load = f"-load-pass-plugin={EXAMPLES / example}"
    said = graphpm("opt", "-O2", load, program[0], "-S", "-o", folder / "out.ll").out
    tool("clang", folder / "out.ll", "-lm", "-o", folder / "out")
    assert run(folder / "out").out == program[1]
    return said, (folder / "out.ll").read_text()


def test_edge_coverage_tells_inputs_apart_and_finds_the_formats_words(program, tmp_path):
    load = f"-Xgraphpm=-load-pass-plugin={EXAMPLES}/coverage/edge_coverage.py"
    run(BIN / "graphpm-cc", "-O1", "-w", load, "-c", program[0].with_suffix(".c"), cwd=tmp_path)
    tool("clang", "png.o", EXAMPLES / "coverage/runtime.c", "-lm", cwd=tmp_path)

    def edges(*words):
        said = run("./a.out", *words, cwd=tmp_path, env={**os.environ, "COVERAGE_MAP": "map"}).out
        assert (said == program[1]) != bool(words)
        return {place for place, count in enumerate((tmp_path / "map").read_bytes()) if count}

    whole, truncated = edges(), edges("truncated")
    assert edges() == whole
    assert len(whole - truncated) > 50
    assert truncated - whole
    words = (tmp_path / "coverage.dict").read_text().split()
    assert {'"IHDR"', '"PLTE"', '"IEND"', '"truncated"'} <= set(words)


def test_the_context_reaches_every_local_function(program, tmp_path):
    load = f"-load-pass-plugin={EXAMPLES}/context_parameter.py"
    graphpm("link", "-O0", program[0], load, "-o", tmp_path / "out", "--", "-lm")
    done = run(tmp_path / "out")
    assert done.out == program[1]
    assert int(done.err) > 1000


def test_unroll_hints_are_followed(program, tmp_path):
    said, _ = optimized(program, "unroll_hints.py", tmp_path)
    assert "main: 3072 trips, unrolled by 16" in said
    with gp.Module.read(tmp_path / "out.ll").open() as module:
        main = module.get("main")
        evolution = gp.analyses.evolution(main)
        counts = [evolution.trip_count(loop) for loop in gp.analyses.loops(main)]
        assert 3072 // 16 in [count.value for count in counts if count]


def test_the_inlining_policy_overrules_llvm_both_ways(program, tmp_path):
    said, _ = optimized(program, "inlining_policy.py", tmp_path)
    assert all(map(int, re.fullmatch(r".*: (\d+) inlined, (\d+) not\n", said).groups()))


def linked_with(example, *inputs, output):
    """What the example prints, which must be the same with the whole merge and by regions."""
    words = ("link", *inputs, f"-load-pass-plugin={EXAMPLES / example}", "-o", output)
    return [
        graphpm(*words, *how, "--", "-lm").out
        for how in (["--merge=whole"], ["--merge=regions", "--grain=900"])
    ]


@pytest.fixture(scope="module")
def for_lto(tmp_path_factory):
    return compile_text(tmp_path_factory.mktemp("lto"), "png.c", PROGRAM, "-O1", "-flto")


def test_stack_depth_follows_pointers_by_their_types(cc):
    body = "{{ volatile char a[{}]; a[n] = 1; return a[1]{}; }}"
    frame = ("__attribute__((noinline)) {} {}({} n) " + body).format
    table = frame("int", "near", "int", 100, "") + frame("int", "far", "int", 2000, "")
    table += frame("long", "other", "long", 9000, "")
    table += "int (*volatile table[])(int) = {near, far}; long (*volatile unused)(long) = other;"
    main = "extern int (*volatile table[])(int); extern long (*volatile unused)(long);"
    main += frame("int", "main", "int", 8000, " + table[n](n) + !unused")
    said = linked_with(
        "stack_depth.py", cc("a.c", table, "-flto"), cc("b.c", main, "-flto"), output="out"
    )
    assert said == ["10016 bytes: main > far\n"] * 2


def test_stack_depth_of_a_real_program(for_lto, tmp_path):
    for said in linked_with("stack_depth.py", for_lto, output=tmp_path / "out"):
        assert re.match(r"\d{4,} bytes.*: main > ", said)


def test_null_checks_are_left_out_only_where_no_call_passes_null(cc):
    reader = "__attribute__((noinline)) int {}(volatile int *p) {{ return {}; }}".format
    a = reader("safe", "*p") + reader("risky", "*p") + reader("relay", "risky(p)")
    b = """int safe(int *), relay(int *); int v = 2, *volatile maybe = &v;
        int main(int n) { if (n > 1) maybe = 0; return safe(&v) + relay(maybe) - 4; }"""
    said = linked_with("null_checks.py", cc("a.c", a, "-flto"), cc("b.c", b, "-flto"), output="out")
    assert said == ["1 accesses are checked, and 1 need no check\n"] * 2
    assert [run("./out", *words, ok=False).returncode for words in ([], ["null"])] in (
        [0, -4],
        [0, -5],
    )


def test_null_checks_on_a_real_program(program, for_lto, tmp_path):
    whole, regions = linked_with("null_checks.py", for_lto, output=tmp_path / "out")
    assert whole == regions
    assert all(int(count) > 0 for count in re.findall(r"\d+", whole))
    assert run(tmp_path / "out").out == program[1]
