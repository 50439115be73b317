"""Hands a context down through all of a program's local functions, as one more parameter.

graphpm link *.o -load-pass-plugin=context_parameter.py -o program

Here the context is a counter of calls, `call_count`, which the program may define and read. A
function that others may call keeps its signature, and starts from that variable.
"""

import graphpm as gp
from graphpm.ir import Builder, Function, Instruction, Module, Value


@gp.module_pass(at="full-link-time-optimization-early", required=True)
def context_parameter(module: Module) -> None:
    """Adds a `ptr context` to each function whose calls are all known."""
    root = module.get("call_count") or module.add_variable("call_count", "i64")
    widened = {
        old: old.clone(f"{old.name}.context", parameters=[*old.arguments, "ptr"])
        for old in module.functions
        if can_change(old)
    }
    for old in widened:
        old.delete_body()
    contexts: dict[Function, Value] = {new: new.arguments[-1] for new in widened.values()}
    for old, new in widened.items():
        for call in old.users:
            assert isinstance(call, Instruction)
            call.redirect(new, [*call.arguments, contexts.get(call.function, root)])
        name = old.name
        old.erase()
        new.name = name
        build = Builder.at_start(new.entry)
        build.atomic("add", contexts[new], module.constant("i64", 1), ordering="monotonic")
    for fn in module.functions:
        if not fn.is_declaration:
            forget_effects(fn)


def can_change(fn: Function) -> bool:
    def calls_it(user: Value, position: int) -> bool:
        return (
            isinstance(user, Instruction)
            and user.is_call
            and position == len(user.operands) - 1  # The callee, and not an argument.
            and user.signature == fn.value_type
            and "musttail" not in user.flags
        )

    return (
        fn.linkage == "internal"
        and not fn.value_type.is_variadic
        and "naked" not in fn.attributes
        and not any(block.is_address_taken for block in fn.blocks)
        and all(calls_it(*use) for use in fn.uses)
        and not any(one.is_call and "musttail" in one.flags for one in fn.instructions)
    )


def forget_effects(fn: Function) -> None:
    """Any function may write to the context now, itself or through those that it calls."""
    calls = [one for one in fn.users if isinstance(one, Instruction) and one.is_call]
    for attributes in (fn.attributes, *(call.attributes for call in calls)):
        attributes.discard("memory")
        attributes.discard("speculatable")
