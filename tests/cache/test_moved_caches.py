"""A cache serves another checkout, another installation, and a link whose inputs have moved."""

import os
import random
import shutil
from pathlib import Path

import pytest
from links import FULL
from support import compile_text, run

import graphpm as gp
from graphpm.cache import keys
from graphpm.llvm import _build
from graphpm.llvm.toolchain import MAJOR
from graphpm.plan.parts import slices
from graphpm.tasks.load import summaries

APART = "__attribute__((noinline))"
TINY = {"merge": "regions", "grain": 1}


def compiled(result):
    return sum(span.category == "codegen" for span in result.trace.spans)


@pytest.mark.xfail(MAJOR >= 23, reason="statics have a !guid of their path", strict=True)
def test_a_checkout_in_another_folder_compiles_nothing(tmp_path):
    def link(name):
        files = []
        for number, folder in enumerate((tmp_path / name / "a", tmp_path / name / "b")):
            folder.mkdir(parents=True)
            text = f"""int puts(const char *), f1(int);
                {APART} static int twice(int n) {{ return puts("{number}") * n; }}
                int {("main", "f1")[number]}(int n) {{ return twice(n) + {number} ? 0 : f1(n); }}"""
            flags = "-O2", "-g", FULL, f"-ffile-prefix-map={tmp_path / name}=."
            files.append(compile_text(folder, "util.c", text, *flags))
        return gp.link(files, cache_dir=tmp_path / "cache", **TINY)

    first, second = link("first"), link("second")
    assert compiled(first) > 2 and compiled(second) == 0
    assert second.data == first.data


def test_a_copy_of_llvm_with_another_date_is_the_same_build(tmp_path, monkeypatch):
    def build_with(library):
        monkeypatch.setattr(_build, "LIBRARY", str(library))
        return keys.this_build.__wrapped__()

    usual = keys.this_build()
    shutil.copyfile(_build.LIBRARY, copy := tmp_path / "libLLVM.so")
    os.utime(copy, (0, 0))
    assert build_with(copy) == usual != build_with(_build.LLD)


def test_a_new_input_before_the_others_leaves_their_summaries(cc, monkeypatch):
    twice = cc("twice.c", '__attribute__((constructor)) static void f() { puts("hi"); }', FULL)
    files = [twice, shutil.copy(twice, "again.o"), cc("main.c", "int main() {}", FULL)]
    gp.link(files, cache_dir="cache", **TINY)
    made, real = [], summaries.summary_of
    monkeypatch.setattr(summaries, "summary_of", lambda *given: made.append(1) or real(*given))
    files.insert(0, cc("new.c", "int new;", FULL))
    warm = gp.link(files, "out", cache_dir="cache", **TINY)
    assert len(made) == 1 and run("./out").out == "hi\nhi\n"
    assert warm.data == gp.link(files, **TINY).data


@pytest.mark.parametrize(("seed", "flags"), [(1, ()), (2, ("-g",))])
def test_after_random_edits_a_cached_link_gives_a_cold_links_bytes(cc, monkeypatch, seed, flags):
    monkeypatch.setattr(slices, "_READERS", 3)
    monkeypatch.setattr(slices, "_SMALL", 0)
    dice, files = random.Random(seed), range(4)

    def function(file, number):
        callee = f"f{dice.randrange(file)}_{dice.randrange(4)}(n)" if file else "n"
        own = dice.choice(("count++", f'puts("{dice.randrange(3)}")', "table[n & 1]", "helper(n)"))
        start = dice.choice(("", "\n")) + dice.choice((APART, ""))
        return f"{start} int f{file}_{number}(int n) {{ return {callee} + {own}; }}"

    bodies = {(file, n): function(file, n) for file in files for n in range(4)}
    declared = "".join(f"int f{file}_{n}(int);" for file, n in bodies)
    statics = f"""static int count, table[] = {{3, 5}};
        {APART} static int helper(int n) {{ return n * 7; }}"""

    def compile_(file):
        text = "\n".join([declared, statics, *(bodies[file, n] for n in range(4))])
        return cc(f"{file}.c", text, FULL, *flags)

    calls = " + ".join(f"f{file}_{n}(n)" for file, n in bodies if file > 1)
    main = cc("main.c", f'{declared} int main(int n) {{ printf("%d", {calls}); }}', FULL, *flags)
    inputs, reused = [main, *map(compile_, files)], 0
    for _ in range(8):
        warm, cold = (gp.link(inputs, cache_dir=where, **TINY) for where in (Path("cache"), None))
        assert warm.data == cold.data
        reused += compiled(cold) - compiled(warm)
        file, number = dice.choice(list(bodies))
        bodies[file, number] = function(file, number)
        compile_(file)
        if dice.random() < 0.3:
            dice.shuffle(inputs)
    assert reused > 20
