"""Two passes that prepare a GPU module for its libraries. README.md has the commands."""

import re

import graphpm as gp
from graphpm.ir import Builder, Function, Instruction, Value

_ATOMIC = re.compile(r"atomic_(add|sub|and|or|xor|xchg|min|max)\((unsigned )?")


@gp.function_pass(at="pre-builtin-link", triple="amdgcn", preserves=[gp.CFG], required=True)
def lower_printf(fn: Function) -> None:
    """Turns printf into calls to print_buffer.c, which the link then brings in."""
    module = fn.module
    for call in fn.instructions:
        if call.callee and call.callee.name == "printf":
            build, (text, *values) = Builder.before(call), call.arguments
            begin = module.declare("print_begin", "i32 (i64, i32)")
            append = module.declare("print_append", "i32 (i32, i64)")
            place = build.call(begin, [as_word(build, text), len(values)])
            for value in values:
                place = build.call(append, [place, as_word(build, value)])
            replace(call, module.constant("i32", 0))


@gp.function_pass(at="pre-builtin-link", triple="amdgcn", preserves=[gp.CFG], required=True)
def lower_atomics(fn: Function) -> None:
    """Turns OpenCL's atomic builtins into LLVM's instruction, so that no library need have them."""
    for call in fn.instructions:
        if call.callee and (found := _ATOMIC.match(call.callee.demangled_name)):
            operation, unsigned = found.groups()
            if unsigned and operation in ("min", "max"):
                operation = f"u{operation}"
            pointer, value = call.arguments
            build = Builder.before(call)
            replace(
                call, build.atomic(operation, pointer, value, ordering="monotonic", scope="agent")
            )


def as_word(build: Builder, value: Value) -> Value:
    if value.type.kind == "pointer":
        return build.cast("ptrtoint", value, "i64")
    if value.type.kind == "float":
        wide = value if value.type == "double" else build.cast("fpext", value, "double")
        return build.cast("bitcast", wide, "i64")
    return value if value.type == "i64" else build.cast("sext", value, "i64")


def replace(old: Instruction, new: Value) -> None:
    old.replace_all_uses_with(new)
    old.erase()
