"""Gets the modules that lld chose ready for the merge, above all those compiled for ThinLTO.

ThinLTO modules that cannot share an object file go into separate groups, as `tasks/sharing.py`
decides. Each group is merged and optimized as a program of its own.
"""

import os
import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePath

from graphpm.frozen import frozen
from graphpm.llvm import _native
from graphpm.llvm.source import Source, blame
from graphpm.lto.lld import Input
from graphpm.serialization.envelope import Envelope
from graphpm.tasks.merge import NAME, Resolutions, envelope_of

_TYPE_TESTS = ("llvm.type.test", "llvm.public.type.test", "llvm.type.checked.load")


@frozen
class Chosen:
    """A module that is part of the link."""

    source: Source
    symbols: Resolutions
    thin: bool

    @cached_property
    def info(self) -> _native.BitcodeInfo:
        with self.source.as_bitcode():
            return _native.inspect_bitcode(self.source.data)

    @property
    def envelope(self) -> Envelope:
        return envelope_of(self.source.name, self.source.data, self.info)

    @property
    def has_type_tests(self) -> bool:
        """For CFI or devirtualization, which need all classes in one module."""
        return any(name.startswith(_TYPE_TESTS) for name in self.info.intrinsics)


def chosen(modules: Sequence[Input]) -> list[Chosen]:
    """ThinLTO's go last. That is where lld puts their code, and so their constructors."""
    found = (Chosen(Source(one.name, one.bitcode), one.symbols, one.thin) for one in modules)
    return sorted(found, key=lambda module: module.thin)


def singled_out(modules: Sequence[Chosen], scripts: Sequence[bytes], output: str) -> str:
    """Returns a pattern by which a linker script may pick the object file of a ThinLTO module, and
    not the one that graphpm makes for them all, or the other way round.

    Any word of a script is taken for a pattern. lld calls the object of `lib/a.o` in a link of
    `out` `lib/out.lto.a.o`, and that of full LTO `out.lto.o`.
    """
    words = {word for text in scripts for word in re.findall(r'[^\s(),;{}"]+', os.fsdecode(text))}
    patterns = sorted(word for word in words if re.search(r"[*?[]|\.lto\.", word))
    for module in modules if patterns else ():
        path = PurePath(module.source.name)
        base = path.name if path.name.endswith(")") else path.stem  # The first is in an archive.
        own = os.path.normpath(path.with_name(f"{PurePath(output).name}.lto.{base}.o"))
        for pattern in patterns if module.thin else ():
            if fnmatchcase(own, pattern) != fnmatchcase(f"{output}.lto.o", pattern):
                return pattern
    return ""


def resolutions_apart(
    modules: Sequence[Chosen], groups: Sequence[Sequence[int]]
) -> list[Resolutions]:
    """A symbol that two groups mention must stay, as if a native object used it. That excepts dead
    ones, which lld's ThinLTO drops: they may use symbols that nothing defines."""
    mentions = Counter(
        name for group in groups for name in {name for n in group for name, _ in modules[n].symbols}
    )
    with blame(NAME):
        dead = _native.dead_symbols([(m.source.name, m.source.data, m.symbols) for m in modules])
    shared = {name for name, count in mentions.items() if count > 1} - dead
    return [
        [(name, letters + "x" * (name in shared)) for name, letters in module.symbols]
        for module in modules
    ]
