"""The tasks of a link in which envelopes meet, and become the whole program."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.source import Source
from graphpm.llvm.target import Target
from graphpm.observe.log import Log, TaskResult
from graphpm.pipeline.recipe import Recipe
from graphpm.python_passes.plugins import load_native
from graphpm.serialization.envelope import Envelope
from graphpm.summary.module import ModuleSummary
from graphpm.tasks import whole
from graphpm.tasks.context import TaskContext
from graphpm.tasks.job import Job

if TYPE_CHECKING:
    from graphpm.tasks.load.sharing import Needs

NAME = "the merged module"

Resolutions = Sequence[tuple[str, str]]
"""Each symbol of a module, with what lld has decided in the letters of its resolution file."""


class Unmergeable(Error):
    """The modules are sound, and do not fit into one. ThinLTO would not have tried."""


class MergeSettings(NamedTuple):
    """native/link/merge.h explains all but the last. Reproducers store them in this order."""

    level: int = 2
    whole_program_visibility: bool = False
    validate_type_infos: bool = False
    all_have_type_infos: bool = False
    keep_value_names: bool = False
    temps_prefix: str = ""
    temps: Sequence[str] = ()
    has_thin: bool = False
    relocatable: bool = False
    thin: bool = False  # Some module was compiled for ThinLTO, even under --lto=full.


class MergeInput(NamedTuple):
    name: str
    bitcode: bytes
    resolutions: Resolutions


@dataclass(frozen=True)
class Resolved:
    """What lld has decided about a link's inputs, and so what their merge must follow."""

    resolutions: Sequence[Resolutions]
    settings: MergeSettings
    linked_as: str = ""
    """One of "executable", "library" and "relocatable". Empty if the inputs are known to fit
    together."""


def with_symbols(envelope: Envelope) -> Envelope:
    """For an input that is to be stored. Tasks go by lld's resolutions, and need no such lists."""
    with Source(envelope.name, envelope.bitcode).as_bitcode():
        info = _native.inspect_bitcode(envelope.bitcode)
    return replace(envelope, defined=tuple(info.defined), undefined=tuple(info.undefined))


class Converted(NamedTuple):
    envelope: Envelope
    needs: "Needs"


def convert(_: TaskContext, thin: Envelope) -> TaskResult[Converted, None]:
    """Makes ThinLTO's bitcode fit to merge."""
    with (log := Log(thin.name)).span("pack", "io"):
        converted = mergeable(thin)
    return log.done(converted)


def mergeable(thin: Envelope) -> Converted:
    from graphpm.tasks.load import sharing

    with Source(thin.name, thin.bitcode).as_bitcode():
        bitcode, facts = _native.convert_thin_bitcode(thin.bitcode)
    return Converted(replace(thin, bitcode=bitcode), sharing.needs_of(facts))


def merge(
    context: TaskContext,
    job: Job,
    inputs: list[Envelope | Converted],
    resolved: Resolved,
    why: str,
) -> TaskResult[None, ModuleSummary]:
    """`why` is the reason that the link is not made of regions."""
    from graphpm.tasks.load import sharing  # `graphpm opt` starts sooner without it.

    envelopes = [one.envelope if isinstance(one, Converted) else one for one in inputs]
    needs = [one.needs if isinstance(one, Converted) else None for one in inputs]
    sharing.require_one_object(envelopes, needs, resolved.linked_as)
    context.free(log := Log(NAME))
    module = merged(job.recipe, envelopes, resolved, log)
    next(span for span in log.spans if span.name == "merge").details.update(merge="whole", why=why)
    outline = module.outline()
    passes = left_by_thin_lto(job.recipe, outline.intrinsics) if resolved.settings.thin else []
    lower(module, job.recipe, job.optimizer_target(outline.triple), passes, log)
    return whole.keep_on_worker(context, job, module, log)


def lower(
    module: _native.IRModule, recipe: Recipe, target: Target, passes: Sequence[str], log: Log
) -> None:
    """Runs the function passes that `left_by_thin_lto` has chosen."""
    if passes:
        with log.span("lower", "merge"):
            Recipe("", llvm_options=recipe.llvm_options).load(module, target)
            module.run_text(f"function({','.join(passes)})")
            module.unload_pipeline()


def linked(
    recipe: Recipe, envelopes: Sequence[Envelope], resolved: Resolved, log: Log
) -> _native.IRModule:
    """Merges and internalizes the modules, by LLVM's own LTO."""
    pairs, settings = zip(envelopes, resolved.resolutions, strict=True), resolved.settings
    inputs = [MergeInput(one.name, one.bitcode, resolutions) for one, resolutions in pairs]
    load_native(recipe.native_plugins)  # Their options are among the recipe's.
    with log.span("merge", "merge", modules=len(envelopes)):
        module, warnings = _native.merge(
            inputs, settings, envelopes[0].triple, recipe.library_options
        )
    # ThinLTO does not compare its modules' targets, and clang's and rustc's vendors differ.
    log.warnings += (w for w in warnings if not (settings.thin and "different target triples" in w))
    return module


def merged(
    recipe: Recipe, envelopes: Sequence[Envelope], resolved: Resolved, log: Log
) -> _native.IRModule:
    """As `linked`, and then verifies the result, and names the input at fault if it fails."""
    earlier = len(log.warnings)
    try:
        module = linked(recipe, envelopes, resolved, log)
        dropped = check_input(module, recipe, log)
        if dropped or any("'Debug Info Version'" in text for text in log.warnings[earlier:]):
            # That was of all the inputs, or of none. LLVM decides it for each by itself.
            module.close()
            del log.warnings[earlier:]
            sound = [_without_bad_debug_info(envelope, log) for envelope in envelopes]
            module = linked(recipe, sound, resolved, log)
            log.warnings += check_input(module, recipe, log)
    except Error as problem:
        # Verifying each input costs a second reading, so it is done only to find the culprit.
        for envelope in envelopes:
            Source(envelope.name, envelope.bitcode).verify_for_link()
        if resolved.settings.thin:
            raise Unmergeable(str(problem).removeprefix(f"{NAME}: ")) from None
        raise
    return module


def check_input(module: _native.IRModule, recipe: Recipe, log: Log, **details: object) -> list[str]:
    """Verifies the module if the recipe says so. In any case it drops debug info that is invalid or
    of an old version, and returns the warnings about that."""
    log.warnings += module.take_warnings()
    if recipe.verifies:
        with log.span("verify", "verify", **details):
            module.verify_input()
    else:
        module.drop_bad_debug_info()
    return module.take_warnings()


def _without_bad_debug_info(envelope: Envelope, log: Log) -> Envelope:
    with Source(envelope.name, envelope.bitcode).as_bitcode():
        bitcode, warnings = _native.without_bad_debug_info(envelope.bitcode, envelope.name)
    log.warnings += warnings
    return replace(envelope, bitcode=bitcode or envelope.bitcode)


def left_by_thin_lto(recipe: Recipe, intrinsics: Sequence[str]) -> list[str]:
    """The passes that come before the link in full LTO, and after it in ThinLTO."""
    options = dict(recipe.llvm_options)
    constants = ("llvm.is.constant", "llvm.objectsize")
    needed = {
        "lower-constant-intrinsics": any(name.startswith(constants) for name in intrinsics),
        "lower-matrix-intrinsics": "enable-matrix" in options,
        "inject-tli-mappings": "vector-library" in options,
    }
    return [name for name, wanted in needed.items() if wanted]
