"""`graphpm-llvm-ar` and `graphpm-llvm-ranlib`: LLVM's own, under the names that CMake looks for.

CMake takes the `graphpm-` of `graphpm-cc` for a cross compiler's prefix, and turns on LTO only if
it finds an archiver with that prefix.
"""

from typing import NoReturn

from graphpm.commands.standins.words import become, start
from graphpm.llvm import toolchain


def ar() -> NoReturn:
    start(lambda words: become(toolchain.find("llvm-ar"), words))


def ranlib() -> NoReturn:
    start(lambda words: become(toolchain.find("llvm-ranlib"), words))
