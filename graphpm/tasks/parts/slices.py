"""The task that cuts a large input into slices, one for each region: see native/parts/slice.h.

Slices are cached, so a relink does not open an input that has not changed, such as Rust's standard
library. After an edit, a region whose slices are the same is found in the cache by their digests.
"""

from dataclasses import dataclass

from graphpm.cache.keys import OF_SUMMARIES, derive
from graphpm.llvm import _native
from graphpm.observe.log import Log, TaskResult
from graphpm.pipeline.identity import digest
from graphpm.plan.parts.region_inputs import RegionInput
from graphpm.serialization.envelope import Envelope
from graphpm.tasks.context import TaskContext
from graphpm.tasks.job import Job
from graphpm.tasks.load.summaries import SummarizedInput


@dataclass(frozen=True)
class Slice:
    bitcode: bytes = b""
    digest: str = ""  # If there is a cache.
    failure: str = ""  # Why there is no bitcode, for its region to report.

    @property
    def nbytes(self) -> int:
        return len(self.bitcode)


def bitcode_of(source: Envelope | SummarizedInput | Slice) -> bytes:
    """A summary stands for its input's excerpt."""
    return source.summary.excerpt if isinstance(source, SummarizedInput) else source.bitcode


def slice_input(
    context: TaskContext,
    job: Job,
    source: Envelope | SummarizedInput,
    wanted: tuple[RegionInput, ...],
) -> TaskResult[list[Slice], None]:
    log, cache = Log(context.module), job.cache_for(OF_SUMMARIES)
    with log.span("slice", "split", slices=len(wanted)) as span:
        key = (
            derive(wanted[0].digest, [(one.statics, one.taken) for one in wanted]) if cache else ""
        )
        found = cache.read_note(key) if cache and not job.audit else None
        span.details["cut"] = 0 if found else len(wanted)
        if not found:
            try:
                made = _native.slice_input(bitcode_of(source), wanted)
            except _native.LLVMError as problem:
                return log.done([Slice(failure=str(problem))] * len(wanted))
            found = [(bitcode, digest(bitcode) if cache else "") for bitcode in made]
            if cache:
                cache.replace_note(key, found, f"slices of {source.name}")
        return log.done([Slice(*one) for one in found])
