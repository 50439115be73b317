"""The tasks of a link in which envelopes meet, and become the whole program."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.source import Source
from graphpm.pipeline.recipe import Recipe
from graphpm.python_passes.plugins import load_native
from graphpm.serialization.envelope import Envelope
from graphpm.tasks import whole
from graphpm.tasks.context import TaskContext
from graphpm.tasks.job import Job
from graphpm.tasks.log import Log, TaskResult

NAME = "the merged module"

Resolutions = Sequence[tuple[str, str]]
"""Each symbol of a module, with what lld has decided in the letters of its resolution file."""

_SYMBOL = r"[A-Za-z_.$][\w.$]*"
_DEFINITION = rf"(?m)(?:^|;)\s*({_SYMBOL})\s*[:=]|\.(?:macro|set|equ)\s+({_SYMBOL})"


class Unmergeable(Error):
    """The modules are sound, and do not fit into one. ThinLTO would not have tried."""


class MergeSettings(NamedTuple):
    """All but the last are as in merge.h."""

    level: int = 2
    whole_program_visibility: bool = False
    validate_type_infos: bool = False
    all_have_type_infos: bool = False
    keep_value_names: bool = False
    temps_prefix: str = ""
    temps: Sequence[str] = ()
    thin: bool = False  # Some of the modules were compiled for ThinLTO.


def envelope_of(name: str, bitcode: bytes, info: _native.BitcodeInfo) -> Envelope:
    return Envelope(name, info.triple, tuple(info.defined), tuple(info.undefined), bitcode)


def convert(_: TaskContext, source: Source) -> TaskResult[Envelope]:
    """Makes ThinLTO's bitcode fit to merge. Its summary is the names that its assembly needs to
    itself."""
    log = Log(source.name)
    with log.span("pack", "io"), source.as_bitcode():
        info = _native.inspect_bitcode(source.data)
        bitcode, assembly = _native.convert_thin_bitcode(source.data)
    private = {label or macro for label, macro in re.findall(_DEFINITION, assembly)}
    private |= set(re.findall(_SYMBOL, assembly)).intersection(info.local)
    return log.done(envelope_of(source.name, bitcode, info), summary=private - set(info.defined))


def merge(
    context: TaskContext,
    resolutions: Sequence[Resolutions],
    how: MergeSettings,
    job: Job,
    *envelopes: Envelope,
) -> TaskResult[None]:
    context.free(log := Log(NAME))
    module = merged(job.recipe, envelopes, resolutions, how, log)
    if how.thin and (passes := _left_by_thin_lto(job.recipe, module.outline())):
        with log.span("lower", "merge"):
            lowering = Recipe("", llvm_options=job.recipe.llvm_options)
            lowering.load(module, job.optimizer_target(module.outline().triple))
            module.run_text(f"function({','.join(passes)})")
            module.unload_pipeline()
    return whole.settle(context, job, module, log)


def merged(
    recipe: Recipe,
    envelopes: Sequence[Envelope],
    resolutions: Sequence[Resolutions],
    settings: MergeSettings,
    log: Log,
) -> _native.IRModule:
    inputs = [(e.name, e.bitcode, r) for e, r in zip(envelopes, resolutions, strict=True)]
    for plugin in recipe.native_plugins:  # Their options are among the recipe's.
        load_native(plugin)
    try:
        with log.span("merge", "merge", modules=len(envelopes)):
            module, warnings = _native.merge(
                inputs, settings[:-1], envelopes[0].triple, recipe.library_options
            )
        if recipe.verifies:
            with log.span("verify", "verify"):
                module.verify_input()
    except Error as problem:
        # Verifying each input costs a second reading, so it is done only to find the culprit.
        for envelope in envelopes:
            Source(envelope.name, envelope.bitcode).verify_for_link()
        if settings.thin:
            raise Unmergeable(str(problem).removeprefix(f"{NAME}: ")) from None
        raise
    # ThinLTO does not compare its modules' targets, and clang's and rustc's vendors differ.
    log.warnings += (w for w in warnings if not (settings.thin and "different target triples" in w))
    return module


def _left_by_thin_lto(recipe: Recipe, outline: _native.Outline) -> list[str]:
    """The passes that come before the link in full LTO, and after it in ThinLTO."""
    options = dict(recipe.llvm_options)
    constants = ("llvm.is.constant", "llvm.objectsize")
    needed = {
        "lower-constant-intrinsics": any(name.startswith(constants) for name in outline.intrinsics),
        "lower-matrix-intrinsics": "enable-matrix" in options,
        "inject-tli-mappings": "vector-library" in options,
    }
    return [name for name, wanted in needed.items() if wanted]
