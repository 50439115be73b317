"""One link under `graphpm bisect --build`."""

from collections.abc import Sequence
from dataclasses import replace

from graphpm.api.options import Options
from graphpm.commands.bisection import jobs
from graphpm.commands.bisection.limits import InGraphpm, Limit, refuse_other_limits
from graphpm.lto import thin
from graphpm.lto.chosen import Chosen
from graphpm.lto.driver import Link, ProgramCode

_MOST_ORIGINS = 3


def build_under_limit(link: Link, own: Options, plugins: Sequence[str]) -> ProgramCode:
    refuse_other_limits([*own.debug, *link.settings.config["llvm_options"]])
    modules = link.request.modules
    if not modules:
        return link.build(own)
    limit = Limit(jobs.of_link(link.settings.output, [one.name for one in modules]))
    built = link.build(replace(own, **limit.options(own.debug, own.cache_dir)))
    if built.left_to_lld:
        limit.record.unlimited = f"which is left to lld's own LTO because of {built.left_to_lld}"
    elif any(span.details.get("merge") == "regions" for span in built.run.trace.spans):
        limit.record.unlimited = "whose regions rely on summaries at any limit: try --merge whole"
    limit.ran(plugins)
    if isinstance(found := limit.record.found, InGraphpm) and found.capture.functions:
        limit.record.origins = _origins(found.capture.functions[0], thin.in_order(modules))
        limit.save()
    return built


def _origins(function: str, modules: Sequence[Chosen]) -> list[str]:
    """The files that may have defined it. The merge adds a suffix to a static whose name is taken,
    and passes add one to a copy."""
    owners = [
        one
        for one in modules
        if any(name == function and "p" in letters for name, letters in one.symbols)
    ]
    for name in (function, function.partition(".")[0]):
        owners = owners or [one for one in modules if name in (*one.info.local, *one.info.defined)]
    return [one.info.source or one.name for one in owners] if len(owners) <= _MOST_ORIGINS else []
