"""A result's sizes are those that `llvm-size` gives."""

import re

import pytest
from support import compile_text, tool

import graphpm as gp

IR = """
@zeroed = global [100 x i8] zeroinitializer
@data = global i32 3
@constant = constant i64 3
define i32 @f(i32 %n) { ret i32 %n }
define i32 @g(i32 %n) section ".text.apart" { %m = mul i32 %n, %n  ret i32 %m }
"""
SOURCE = "char zeroed[999]; int data = 3; int main(int n) { return zeroed[n] + data; }"


def assert_as_llvm_size(result, path):
    result.write(path)
    code = re.findall(
        r"^\.(?:text\S*|init|fini|plt)\s+(\d+)", tool("llvm-size", "-A", path).out, re.M
    )
    assert result.code_size == sum(map(int, code)) > 0
    assert result.loaded_size == int(tool("llvm-size", path).out.splitlines()[1].split()[3])


@pytest.mark.parametrize(
    "triple", ["x86_64-linux-gnu", "armv7-linux-gnueabi", "x86_64-windows-msvc"]
)
def test_of_an_object(tmp_path, triple):
    result = gp.Pipeline("").run(gp.Module(IR), emit="obj", triple=triple)
    assert_as_llvm_size(result, tmp_path / "out.o")


@pytest.mark.parametrize("how", [{}, {"emit": "obj"}, {"link_args": ["-shared"]}], ids=str)
def test_of_a_link_with_debug_info(tmp_path, how):
    main = compile_text(tmp_path, "main.c", SOURCE, "-O2", "-flto", "-g", "-fPIC")
    assert_as_llvm_size(gp.link([main], **how), tmp_path / "out")


@pytest.mark.parametrize("emit", ["bc", "ll", "asm"])
def test_only_machine_code_has_one(emit):
    result = gp.Pipeline("").run(gp.Module(IR), emit=emit)
    for size in ("code_size", "loaded_size"):
        with pytest.raises(gp.Error, match='only machine code has a size: ask for emit="obj"'):
            getattr(result, size)
