"""The task in which envelopes meet and become the whole program."""

from collections.abc import Sequence

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.source import Source
from graphpm.lto.inputs import check_targets
from graphpm.run import whole
from graphpm.run.job import Job
from graphpm.run.steps import Done, Log
from graphpm.serialization.envelope import Envelope

NAME = "the merged module"
Resolutions = Sequence[list[tuple[str, str]]]


def merge(
    home: str, job: Job, packed: Sequence[bytes], resolutions: Resolutions
) -> Done[whole.Step]:
    log = Log(NAME)
    return whole.settle(home, job, merged(packed, resolutions, log), log)


def merged(packed: Sequence[bytes], resolutions: Resolutions, log: Log) -> _native.Module:
    envelopes = [Envelope.unpack(data) for data in packed]
    check_targets({envelope.name: envelope.triple for envelope in envelopes})
    try:
        with log.span("merge", "merge", modules=len(envelopes)):
            module, warnings = _native.merge(
                [(e.name, e.bitcode, r) for e, r in zip(envelopes, resolutions, strict=True)]
            )
        with log.span("verify", "verify"):
            module.verify_input()
    except Error:
        # Verifying each input costs a second reading, so it is done only to find the culprit.
        for envelope in envelopes:
            Source(envelope.name, envelope.bitcode).verify_for_link()
        raise
    # Only the vendors can differ by now.
    log.warnings += (text for text in warnings if "different target triples" not in text)
    return module
