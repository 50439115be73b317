"""What a run gives back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphpm import ir
from graphpm.engine.history import graph_from
from graphpm.errors import Error
from graphpm.graph.dag import Graph
from graphpm.llvm import _native
from graphpm.llvm.source import Source, StrPath, blame
from graphpm.observe.log import Log
from graphpm.passes.tree import Pass
from graphpm.pipeline.expansion import expand
from graphpm.python_passes.records import unpack
from graphpm.serialization.files import write_file
from graphpm.serialization.trace import Trace
from graphpm.tasks.job import Job
from graphpm.tasks.python.hooks import in_order

if TYPE_CHECKING:
    from graphpm.report.listing import Diff


class Module:
    """A module of LLVM IR, made from its text or its bitcode. `str()` gives its text.

    This is what goes into a run and comes out of one. Inside a pass, a module is an `ir.Module`.
    """

    def __init__(self, ir: str | bytes, /, name: str = "<module>") -> None:
        self._source = Source(name, ir.encode() if isinstance(ir, str) else ir)

    @classmethod
    def read(cls, path: StrPath) -> "Module":
        """The module in a file of text or bitcode."""
        source = Source.read(path)
        return cls(source.data, source.name)

    @property
    def name(self) -> str:
        """The name by which messages and traces know it. `read` takes it from the path."""
        return self._source.name

    @property
    def bitcode(self) -> bytes:
        """The module as LLVM bitcode."""
        source = self._source
        return source.data if source.kind == "bitcode" else source.parse().bitcode()

    def write(self, path: StrPath) -> None:
        """Writes the module as text if the path ends in `.ll`, and otherwise as bitcode."""
        text = Path(path).suffix == ".ll"
        write_file(path, self._source.parse().text() if text else self.bitcode)

    def open(self) -> ir.Module:
        """The module's IR as a module pass sees it, to read and edit outside any pass.

        Use it in a `with` statement. Leaving the block verifies the edits and keeps them in this
        module, and an exception drops them.
        """
        from graphpm.api.opened import open_source

        opened = self._source

        def keep(bitcode: bytes) -> None:
            if self._source is not opened:
                raise Error(
                    f"{self.name}: the edits are not kept, as it was opened twice, and the other "
                    "has edited it meanwhile"
                )
            self._source = Source(self.name, bitcode)

        return open_source(opened, keep)

    def jit(
        self, *, libraries: Iterable[StrPath] = (), symbols: Mapping[str, object] | None = None
    ) -> Mapping[str, Callable[..., Any]]:
        """Compiles the module as it is into this process, and gives its functions by name.

        What the module only declares is taken from `symbols`, which are ctypes functions and
        buffers, then from the shared `libraries`, and then from the C and C++ runtimes.

        You can call any function that the module defines, local ones too, unless it is variadic,
        has a type such as `fp128` that Python lacks, or needs a symbol that was not found. The
        module's constructors run at once, and its destructors never do.

        An integer is an `int`. A result is read as signed unless it is marked `zeroext`, and an
        `i1` comes back as a `bool`. A `half`, `float` or `double` is a `float`, and a struct, an
        array or a vector is a tuple. For a pointer, pass `bytes`, a writable buffer, a ctypes
        object or `None`. A pointer that is returned is an address, as an `int`.
        """
        from graphpm.api.jit import Compiled

        return Compiled(self._source, libraries, symbols or {})

    def diff(self, later: "Module", /) -> "Diff":
        """The unified diff from this module to a `later` one, to print or to show in a notebook."""
        from graphpm.report.listing import Diff

        if not isinstance(later, Module):
            raise Error(f"a module is compared with a module, and not with {later!r}")
        return Diff(str(self), str(later), (self.name, later.name))

    def _repr_html_(self) -> str:
        from graphpm.report import listing

        return listing.of_module(str(self))

    def __str__(self) -> str:
        return self._source.parse().text().decode(errors="surrogateescape")

    def __repr__(self) -> str:
        return f"<graphpm.Module {self.name!r}>"


class Result:
    """The output of a run, and the record of how it was made."""

    def __init__(
        self,
        name: str,
        data: bytes,
        job: Job,
        triple: str,
        logs: Sequence[Log],
        trace: Trace,
        *,
        _executable: bool = False,
    ) -> None:
        """The last of `logs` is this module's, and any others are of those merged into it."""
        self.data: bytes = data
        """The output's bytes, in the form that `emit` asked for."""
        self.trace: Trace = trace
        """The `Trace` of the run, which says what ran where and for how long."""
        self._name, self._job, self._triple = name, job, triple
        self._executable = _executable
        self._spans = logs[-1].spans
        self._records = [record for log in logs for record in in_order(log.records)]

    @cached_property
    def module(self) -> Module:
        """The output as a `Module`. It is an error to ask for it if `emit` gave machine code."""
        if self._job.emit not in ("bc", "ll"):
            raise Error(f"{self._name} was compiled to machine code: use the result's `data`")
        return Module(self.data, self._name)

    @property
    def code_size(self) -> int:
        """The bytes of machine code in an object file or a linked program, which is the size of its
        executable sections. It is an error to ask for it if `emit` gave IR or assembly."""
        return self._sizes[0]

    @property
    def loaded_size(self) -> int:
        """The bytes of all that is loaded: code, constants, unwind tables, data and zeroed data,
        but no debug info or symbol table. This is the total that `llvm-size` prints."""
        return self._sizes[1]

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        if self._job.emit != "obj":
            form = "assembly" if self._job.emit == "asm" else "IR"
            raise Error(
                f"{self._name}: the result is {form}, and only machine code has a size: "
                f'ask for emit="obj", or for emit="exe" in a link'
            )
        with blame(f"{self._name}: its size is not known"):
            return _native.object_sizes(self.data)

    @cached_property
    def graph(self) -> Graph:
        """The pipeline's graph with the edges that really occurred, and with each pass's time."""
        from graphpm.report import notebook  # This loads networkx, which a small run does without.

        return notebook.drawable(combined_graph([self]))

    @cached_property
    def records(self) -> dict[str, list[Any]]:
        """What each Python pass has sent with `emit`, by the pass's name. The records are in the
        order in which its finalizer gets them."""
        found: dict[str, list[Any]] = {}
        for record in self._records:
            found.setdefault(Pass(record.text).name, []).append(unpack(record.data))
        return found

    def write(self, path: StrPath) -> None:
        """Writes `data` to a file, whole or not at all. A linked program is made executable."""
        write_file(path, self.data, executable=self._executable)

    def _repr_html_(self) -> str:
        from graphpm.report import notebook

        return notebook.frame(self.trace)

    def __repr__(self) -> str:
        return f"<graphpm.Result for {self._name!r}, {len(self.data)} bytes>"


def combined_graph(results: Sequence[Result]) -> Graph:
    """The recorded graph of one pipeline over several modules."""
    first = results[0]
    job = first._job
    passes = expand(job.recipe, job.optimizer_target(first._triple))
    for result in results:
        if expand(job.recipe, job.optimizer_target(result._triple)) != passes:
            raise Error(f"{first._name} and {result._name} have targets with different pipelines")
    spans = (span for result in results for span in result._spans)
    return graph_from(job.recipe, job.optimizer_target(first._triple), spans)
