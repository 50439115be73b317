"""Gets the modules that lld chose ready for the merge, above all those compiled for ThinLTO.

ThinLTO gives each module an object file, so its assembly has names to itself: labels, macros, and
the static functions that it calls. In one module these would clash, or be renamed behind its back.
Such modules go into separate groups, each of which is merged and optimized as a program of its own.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from graphpm.engine.run import Run
from graphpm.frozen import frozen
from graphpm.llvm import _native
from graphpm.llvm.source import Source
from graphpm.lto.lld import Input
from graphpm.plan import memory
from graphpm.plan.task import Task
from graphpm.tasks.merge import Resolutions, envelope_of

_WORTH_SPREADING = 1 << 19  # Bytes of bitcode. Less is converted before Dask could be imported.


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
    def has_type_tests(self) -> bool:
        """For CFI or devirtualization, which need all classes in one module."""
        return any(name in self.source.data for name in (b".type.test", b"llvm.type.checked.load"))


@frozen
class Packed:
    envelope: Any  # An `Envelope`, or on a cluster what stands for one.
    private: set[str]  # The names that its assembly needs to itself.


def chosen(modules: Sequence[Input]) -> list[Chosen]:
    """ThinLTO's go last. That is where lld puts their code, and so their constructors."""
    found = (Chosen(Source(one.name, one.bitcode), one.symbols, one.thin) for one in modules)
    return sorted(found, key=lambda module: module.thin)


def pack(run: Run, modules: Sequence[Chosen]) -> list[Packed]:
    """Only ThinLTO's bitcode needs enough work to be worth a task."""
    thin = {n: module.source for n, module in enumerate(modules) if module.thin}
    in_turn = sum(len(source.data) for source in thin.values()) < _WORTH_SPREADING
    tasks: list[Task] = []
    for n, source in thin.items():
        before = tasks[-1].key if tasks and in_turn else None
        size = memory.of_module(len(source.data)).likely
        tasks.append(Task("convert", n, (), (f"thin {n}",), (), before, "anywhere", memory=size))
    given = {task.inputs[0]: source for task, source in zip(tasks, thin.values(), strict=True)}
    envelopes, private = run.compute(tasks, given, {task.key for task in tasks})
    converted = dict(zip(thin, map(Packed, envelopes.values(), private), strict=True))
    return [
        converted.get(n) or Packed(envelope_of(one.source.name, one.source.data, one.info), set())
        for n, one in enumerate(modules)
    ]


def groups(modules: Sequence[Chosen], packed: Sequence[Packed]) -> list[range]:
    """Runs of modules within which no private name clashes. Usually there is one."""
    starts = [0]
    private: set[str] = set()
    named: set[str] = set()
    for n, (module, own) in enumerate(zip(modules, packed, strict=True)):
        names = {*module.info.local, *module.info.defined, *module.info.undefined, *own.private}
        if own.private & named or private & names:
            starts.append(n)
            private, named = set(), set()
        private |= own.private
        named |= names
    return [range(*ends) for ends in zip(starts, [*starts[1:], len(modules)], strict=True)]


def resolutions_apart(modules: Sequence[Chosen], apart: Sequence[range]) -> list[Resolutions]:
    """A symbol that two groups mention must stay, as if a native object used it."""
    mentions = Counter(
        name for group in apart for name in {name for n in group for name, _ in modules[n].symbols}
    )
    return [
        [(name, letters + "x" * (mentions[name] > 1)) for name, letters in module.symbols]
        for module in modules
    ]
