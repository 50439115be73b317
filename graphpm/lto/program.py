"""From lld's symbol resolution to the linked program, by way of the whole-program pipeline."""

import logging
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from graphpm.errors import Error
from graphpm.llvm.toolchain import quoted
from graphpm.lto import inputs as link_inputs
from graphpm.lto import merge
from graphpm.lto.lld import Linker
from graphpm.lto.resolution import Resolution
from graphpm.passes.recipe import Recipe
from graphpm.run import objects
from graphpm.run.driver import Run
from graphpm.run.job import Job
from graphpm.run.result import Result
from graphpm.run.steps import Log
from graphpm.run.watch.unused import report_never_fired
from graphpm.run.whole import Output

_logger = logging.getLogger("graphpm")


def keep_runtime(recipe: Recipe) -> list[str]:
    """Options with which lld keeps what the passes will call, and takes it from archives."""
    return [f"--undefined={name}" for one in recipe.python_passes for name in one.symbols]


@dataclass
class Program:
    run: Run
    linker: Linker
    resolution: Resolution
    inputs: link_inputs.Inputs
    scratch: Path

    def __post_init__(self) -> None:
        found = link_inputs.chosen(self.inputs, self.resolution.modules)
        # lld puts the code of ThinLTO's modules last, which decides the order of constructors.
        self._modules = sorted(found, key=lambda module: module.info.thin)
        self._symbols = [module.resolved.symbols for module in self._modules]
        self.objects: list[bytes] = []
        """Once it is built: the code that the bitcode has become."""

    @staticmethod
    def resolve(run: Run, linker: Linker) -> Resolution:
        run.expect("resolving symbols")
        with run.step("resolve", merge.NAME) as span:
            resolution = linker.resolve()
            span.details["without_ir"] = resolution.native
        return resolution

    def build(self, job: Job, emit: str, earlier: Recipe) -> Result:
        """`earlier` is the pipeline that the modules have been through."""
        self._check(job, emit)
        job = replace(job, emit="obj" if emit == "exe" else emit)
        if emit == "exe":
            job = replace(job, head_asm=self._claims(), relocatable=self.linker.command.relocatable)
        code, log = Output("", []), Log(merge.NAME)
        if self._modules:
            self.run.expect("optimizing the whole program")
            given = (self._symbols, *(module.source.data for module in self._modules))
            code, log = self.run.recall(merge.NAME, job, given, lambda: self._optimize(job))
            self.run.publish(log)
            report_never_fired([earlier, job.recipe], [job.optimizer_target(code.triple)])
        self.objects = code.parts
        self.run.expect("linking")
        with self.run.step("link", merge.NAME):
            data = self._link(code) if emit == "exe" else objects.combine(code.parts)
        logs = [*self.inputs.logs, log]
        return Result("ld-temp.o", data, job, code.triple, logs, self.run.trace)

    def merged(self) -> bytes:
        """The bitcode on which the pipeline starts."""
        return merge.merged(self._envelopes(), self._symbols, Log(merge.NAME)).bitcode()

    def _check(self, job: Job, emit: str) -> None:
        if emit != "exe" and not self._modules:
            raise Error(f"no input has any IR that the link needs, so there is no {emit} to emit")
        if not self._modules and (job.recipe.python_passes or job.recipe.attached):
            _logger.warning("no input has any IR, so no pass has run")
        if emit != "exe" and not any({"p", "x"} <= set(r) for s in self._symbols for _, r in s):
            _logger.warning(
                "a program would use none of these symbols, so all are dropped; "
                "to keep them, add the link argument -r or -shared"
            )

    def _envelopes(self) -> list[bytes]:
        return link_inputs.collect(self.run, self.inputs, self._modules)

    def _optimize(self, job: Job) -> tuple[Output, Log]:
        return self.run.module(merge.NAME, job, merge.merge, self._envelopes(), self._symbols)

    def _claims(self) -> str:
        """Assembly that tells the second link what the bitcode had told the first.

        It asks for the native archive members that bitcode asked for, as their constructors must
        run even if every use of them has been optimized away. And a symbol stays as hidden as any
        mention of it was, though that mention is gone.
        """
        resolution = self.resolution
        wanted = resolution.undefined().intersection(e.symbol for e in resolution.extractions)
        lines = [f".globl {quoted(name)}" for name in sorted(wanted)]
        for name, visibility in sorted(self._lost_visibility().items()):
            lines += [] if name in wanted else [f".weak {quoted(name)}"]
            lines.append(f".{visibility} {quoted(name)}")
        return "".join(f"{line}\n" for line in lines)

    def _lost_visibility(self) -> dict[str, str]:
        mentions: dict[str, set[str]] = defaultdict(set)
        own: dict[str, str | None] = {}  # That of a definition which stays, or None.
        for module in self._modules:
            visibility = module.info.visibility
            path, offset = module.resolved.place
            excluded = offset and {"ALL", Path(path).name} & self.linker.command.excluded
            for name, letters in module.resolved.symbols:
                if name in visibility:
                    mentions[name].add(visibility[name])
                if "p" in letters:
                    own[name] = visibility.get(name, "default") if "x" in letters else None
                    mentions[name].update(["hidden"] if excluded else [])
        strictest = {name: min(kinds) for name, kinds in mentions.items() if kinds}
        return {n: kind for n, kind in strictest.items() if own.get(n, "") not in (None, kind)}

    def _link(self, code: Output) -> bytes:
        if code.head is None:
            return self.linker.link(self.resolution, [], [], [])
        parts = [objects.combine(code.parts)] if self.linker.command.relocatable else code.parts
        head, *shards = objects.save([code.head.data, *parts], self.scratch)
        return self.linker.link(self.resolution, [head], shards, code.head.weak)
