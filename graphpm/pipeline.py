"""`Pipeline`: the public face of parsing, expanding, drawing and running."""

import os
from collections.abc import Iterable
from typing import Unpack

from graphpm.errors import Error
from graphpm.graph.build import Graph
from graphpm.llvm import _native
from graphpm.llvm.source import Source, StrPath
from graphpm.llvm.target import Target
from graphpm.passes import expansion
from graphpm.passes.tree import Pass, parse, unparse
from graphpm.run.job import Job, graph_of
from graphpm.run.modules import run_each
from graphpm.run.options import Options, RunArguments, check_choice
from graphpm.run.result import Module, Result


class CompileArguments(RunArguments, total=False):
    triple: str
    cpu: str
    features: str
    relocation_model: str | None
    codegen_level: int


class Pipeline:
    """An immutable pipeline of passes, written as for `opt -passes=`."""

    __slots__ = ("_passes",)

    def __init__(self, text: str) -> None:
        self._passes = parse(text)
        expansion.validate(str(self))

    @property
    def passes(self) -> tuple[Pass, ...]:
        """The tree as it was written: `default<O2>` is one node."""
        return self._passes

    def expand(self, triple: str | None = None) -> tuple[Pass, ...]:
        """The tree of individual passes that LLVM builds for a target, by default this machine."""
        return expansion.expand(str(self), _target(triple))

    def graph(self, triple: str | None = None) -> Graph:
        """The DAG of passes and analyses. Its edges say what may happen."""
        return graph_of(str(self), _target(triple))

    def run(
        self, module: Module | StrPath, *, emit: str = "bc", **options: Unpack[CompileArguments]
    ) -> Result:
        """Optimizes a module. docs/python.md lists the options."""
        return self.run_all([module], emit=emit, **options)[0]

    def run_all(
        self,
        modules: Iterable[Module | StrPath],
        *,
        emit: str = "bc",
        **options: Unpack[CompileArguments],
    ) -> list[Result]:
        """Optimizes each module alone, all on the same workers."""
        target = Target(
            _normalized(options.pop("triple", "")),
            options.pop("cpu", ""),
            options.pop("features", ""),
            options.pop("relocation_model", None) or "",
            options.pop("codegen_level", 2),
        )
        check_choice("emit", emit, ("bc", "ll", "obj", "asm"))
        check_choice("the relocation model", target.relocation or "pic", ("static", "pic"))
        check_choice("the code generation level", target.level, range(4))
        settings = Options(**options)  # type: ignore[misc]  # The other keys were popped.
        job = Job(str(self), emit, settings.schedule, settings.grain, target)
        inputs = as_inputs(modules)
        with settings.start() as run:
            run.expect("optimizing", len(inputs))
            return [
                Result(record.module, output.parts[0], job, output.triple, record.spans, run.trace)
                for output, record in run_each(run, job, inputs)
            ]

    def __str__(self) -> str:
        return unparse(self._passes)

    def __repr__(self) -> str:
        return f"Pipeline({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pipeline) and self._passes == other._passes

    def __hash__(self) -> int:
        return hash(self._passes)


def as_inputs(modules: Iterable[Module | StrPath]) -> list[Source | StrPath]:
    if isinstance(modules, str | os.PathLike | Module):
        raise Error(f"expected a list of inputs, not just {modules!r}")
    return [module._source if isinstance(module, Module) else module for module in modules]


def _normalized(triple: str) -> str:
    return _native.parse_triple(triple).normalized if triple else ""


def _target(triple: str | None) -> Target:
    return Target(_native.host_triple() if triple is None else _normalized(triple))
