"""One link under `graphpm bisect --build`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from graphpm.api.options import Options
from graphpm.commands.bisection import jobs
from graphpm.commands.bisection.limits import InGraphpm, Limit, refuse_other_limits
from graphpm.errors import Error
from graphpm.llvm.source import Source
from graphpm.lto import thin
from graphpm.lto.driver import Built, Link

_MOST_ORIGINS = 3


def build_under_limit(link: Link, own: Options, plugins: Sequence[str]) -> Built:
    refuse_other_limits([*own.debug, *link.settings.config["llvm_options"]])
    modules = link.request.modules
    if not modules:
        return link.build(own)
    limit = Limit(jobs.of_link(link.settings.output, [one.name for one in modules]))
    built = link.build(replace(own, **limit.options(own.debug, own.cache_dir)))
    if built.leftover:
        limit.record.unlimited = f"which is left to lld's own LTO because of {built.leftover}"
    elif any(span.details.get("merge") == "regions" for span in built.run.trace.spans):
        limit.record.unlimited = "whose regions rely on summaries at any limit: try --merge whole"
    limit.ran(plugins)
    if isinstance(found := limit.record.found, InGraphpm) and found.capture.functions:
        limit.record.origins = _origins(found.capture.functions[0], thin.chosen(modules))
        limit.save()
    return built


def _origins(function: str, modules: Sequence[thin.Chosen]) -> list[str]:
    """The files that may have defined it. The merge adds a suffix to a static whose name is taken,
    and passes add one to a copy."""
    owners = [
        one
        for one in modules
        if any(name == function and "p" in letters for name, letters in one.symbols)
    ]
    for name in (function, function.partition(".")[0]):
        owners = owners or [one for one in modules if name in (*one.info.local, *one.info.defined)]
    return [_source_of(one.source) for one in owners] if len(owners) <= _MOST_ORIGINS else []


def _source_of(module: Source) -> str:
    with suppress(Error):  # Bitcode for CFI is two modules, and cannot be read as one.
        if named := re.search(rb'^source_filename = "(.*)"', module.parse().text(), re.MULTILINE):
            raw = re.sub(rb"\\(\\|\w\w)", _unescaped, named[1])
            return raw.decode(errors="replace")
    return module.name


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return escape[1] if escape[1] == b"\\" else bytes.fromhex(escape[1].decode())
