"""Gets the modules that lld chose ready for the merge, above all those compiled for ThinLTO.

ThinLTO gives each module an object file, so its assembly has names to itself: labels, macros, and
the static functions that it calls. In one module these would clash, or be renamed behind its back.
Such modules go into separate groups, each of which is merged and optimized as a program of its own.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from graphpm.engine.run import Run
from graphpm.llvm import _native
from graphpm.llvm.source import Source
from graphpm.lto.lld import Input, Symbols
from graphpm.schedulers.scheduler import Task
from graphpm.tasks.log import Log, TaskResult
from graphpm.tasks.whole import envelope_of

_NAME = r"[A-Za-z_.$][\w.$]*"
_DEFINITION = re.compile(rf"(?:^|;)\s*({_NAME})\s*[:=]|\.(?:macro|set|equ)\s+({_NAME})", re.M)


@dataclass(frozen=True)
class Chosen:
    """A module that is part of the link."""

    source: Source
    symbols: Symbols
    info: _native.BitcodeInfo

    @property
    def has_type_tests(self) -> bool:
        """For CFI or devirtualization, which need all classes in one module."""
        return any(name in self.source.data for name in (b".type.test", b"llvm.type.checked.load"))


@dataclass(frozen=True)
class Packed:
    envelope: bytes
    private: set[str]  # The names that its assembly needs to itself.


def chosen(modules: Sequence[Input]) -> list[Chosen]:
    """ThinLTO's go last. That is where lld puts their code, and so their constructors."""

    def inspect(module: Input) -> Chosen:
        source = Source(module.name, module.bitcode)
        with source.as_bitcode():
            return Chosen(source, module.symbols, _native.inspect_bitcode(source.data))

    return sorted(map(inspect, modules), key=lambda module: module.info.thin)


def pack(run: Run, modules: Sequence[Chosen]) -> list[Packed]:
    """Only ThinLTO's bitcode needs enough work to be worth a task."""
    log = Log("")
    thin = {n: module.source for n, module in enumerate(modules) if module.info.thin}
    tasks = [Task(f"pack {n}", _convert, (source,)) for n, source in thin.items()]
    converted = dict(zip(thin, run.compute(tasks, [task.key for task in tasks], log), strict=True))
    run.publish(log)
    return [
        converted[n].value
        if n in converted
        else Packed(envelope_of(module.source.name, module.source.data, module.info), set())
        for n, module in enumerate(modules)
    ]


def _convert(source: Source) -> TaskResult[Packed]:
    log = Log(source.name)
    with log.span("pack", "io"), source.as_bitcode():
        info = _native.inspect_bitcode(source.data)
        bitcode, assembly = _native.convert_thin_bitcode(source.data)
    private = {label or macro for label, macro in _DEFINITION.findall(assembly)}
    private |= set(re.findall(_NAME, assembly)).intersection(info.local)
    packed = Packed(envelope_of(source.name, bitcode, info), private - set(info.defined))
    return log.done(packed)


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


def resolutions_apart(modules: Sequence[Chosen], apart: Sequence[range]) -> list[Symbols]:
    """A symbol that two groups mention must stay, as if a native object used it."""
    mentions = Counter(
        name for group in apart for name in {name for n in group for name, _ in modules[n].symbols}
    )
    return [
        [(name, letters + "x" * (mentions[name] > 1)) for name, letters in module.symbols]
        for module in modules
    ]
