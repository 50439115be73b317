"""AFL's edge coverage, and a dictionary of the constants that the program compares with.

graphpm-cc -O2 -Xgraphpm=-load-pass-plugin=edge_coverage.py -c program.c
clang -O2 program.o runtime.c -o program
COVERAGE_MAP=map ./program

Each compile adds its constants to coverage.dict, which `afl-fuzz -x` reads.
"""

import zlib
from collections.abc import Iterator
from pathlib import Path

import graphpm as gp
from graphpm.ir import Builder, Constant, Function, Instruction, Module, Variable

MAP_SIZE = 1 << 16
COMPARERS = ("strcmp", "strncmp", "strcasecmp", "memcmp", "bcmp")


@gp.function_pass(at="optimizer-last", required=True)
def edge_coverage(fn: Function, *, dictionary: Path = Path("coverage.dict")) -> None:
    """Counts each edge in a shared map, at a place that its two blocks give."""
    if "naked" in fn.attributes:
        return
    for instruction in fn.instructions:
        for token in tokens(instruction):
            gp.emit(token)
    module = fn.module
    area = module.declare_variable("__afl_area_ptr", "ptr")
    previous = module.declare_variable("__afl_prev_loc", "i32", thread_local=True)
    of_this_thread = module.declare("llvm.threadlocal.address.p0", "ptr (ptr)")
    for number, block in enumerate(fn.blocks):
        here = zlib.crc32(f"{module.source_file} {fn.name} {number}".encode()) % MAP_SIZE
        build = Builder.at_start(block)
        last = build.call(of_this_thread, [previous])
        edge = build.binary("xor", build.load("i32", last), here)
        counter = build.gep("i8", build.load("ptr", area), [edge])
        count = build.binary("add", build.load("i8", counter), 1)
        # A counter that wraps skips zero, which would say that the edge was never taken.
        build.store(build.select(build.compare("eq", count, 0), 1, count), counter)
        build.store(module.constant("i32", here >> 1), last)
    fn.attributes.discard("memory")


def tokens(instruction: Instruction) -> Iterator[bytes]:
    if instruction.opcode == "switch":
        yield from both_orders(instruction.operands[0].type.size, *instruction.cases)
    elif instruction.opcode == "icmp" and instruction.predicate in ("eq", "ne"):
        right = instruction.operands[1]
        if isinstance(right, Constant) and isinstance(right.value, int):
            yield from both_orders(right.type.size, right.value)
    elif instruction.callee and instruction.callee.name in COMPARERS:
        for text in instruction.arguments[:2]:
            if isinstance(text, Variable) and text.linkage == "private" and text.is_constant:
                data = text.initializer and text.initializer.value
                if isinstance(data, bytes):
                    yield data.rstrip(b"\0")


def both_orders(size: int, *numbers: int) -> Iterator[bytes]:
    """A fuzzer finds small numbers by itself."""
    for number in numbers:
        if abs(number) > 0xFF:
            yield number.to_bytes(size, "little", signed=True)
            yield number.to_bytes(size, "big", signed=True)


@edge_coverage.finalizer
def _(module: Module, found: list[bytes], *, dictionary: Path = Path("coverage.dict")) -> None:
    def escaped(token: bytes) -> str:
        return "".join(chr(b) if bytes([b]).isalnum() else f"\\x{b:02x}" for b in token)

    with dictionary.open("a") as file:
        file.write("".join(f'"{escaped(token)}"\n' for token in sorted(set(found)) if token))
