"""Makes a program print, as it exits, how often each of its functions was called.

clang -O2 -flto -c runtime.c && llvm-ar rcs libcount.a runtime.o
clang++ -O2 -g -flto -c shapes.cpp
graphpm link shapes.o libcount.a -load-pass-plugin=count_calls.py -o shapes
"""

import graphpm as gp
from graphpm.ir import Builder, Module


# `symbols` pulls the runtime out of its archive, although nothing calls it until this pass has run.
@gp.module_pass(
    at="full-link-time-optimization-last", symbols=["count_call"], preserves=[gp.CFG], required=True
)
def count_calls(module: Module) -> bool:
    """Counts the calls to each function that is left after optimization."""
    count = module.declare("count_call", "void (ptr)", "nounwind")
    for fn in module.functions:
        if fn.is_declaration or fn.name.startswith("count_") or "naked" in fn.attributes:
            continue
        # As in runtime.c: the name, the count, and the next counter in use.
        name = module.add_string(fn.demangled_name)
        counter = module.add_variable("counter", "{ ptr, i64, ptr }", [name, 0, None])
        Builder.at_start(fn.entry).call(count, [counter])
        fn.attributes.discard("memory")  # It writes to memory now, whatever LLVM had proved.
    return True
