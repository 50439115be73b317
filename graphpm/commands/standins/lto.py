"""The engine that `graphpm-ld` starts once it has come to bitcode."""

import os
import socket
from functools import partial
from typing import NoReturn

from graphpm.api.options import Options
from graphpm.commands import execute
from graphpm.commands.arguments import has_pipeline, parse_flags
from graphpm.commands.main import conclude
from graphpm.commands.standins.words import FLAGS, FROM_CC, FROM_RUSTC, LIMITS, own_flags
from graphpm.engine.timeline import Progress
from graphpm.errors import Error
from graphpm.lto import receipts
from graphpm.lto.driver import Link
from graphpm.lto.lld import Ended, Lld
from graphpm.pipeline.recipe import Recipe


def serve(descriptor: int) -> NoReturn:
    os.set_inheritable(descriptor, False)
    conclude(partial(_serve, Lld(socket.socket(fileno=descriptor))))


def _serve(lld: Lld, progress: Progress | None) -> str:
    try:
        return _link(lld, progress)
    except Ended:  # Whoever started lld hears of that from lld.
        return ""


def _link(lld: Lld, progress: Progress | None) -> str:
    arguments = lld.arguments()
    flags = parse_flags(own_flags(), FLAGS)
    compiled = FROM_CC in os.environ
    if (flags.pre_link_passes or flags.link_builtin_bitcode) and not compiled:
        raise Error("--pre-link-passes and --link-builtin-bitcode need graphpm-cc as the compiler")
    flags.link_builtin_bitcode = []
    flags.load_pass_plugin += arguments.values("load-pass-plugin")

    level, passes = int(arguments.last("lto-O", "2")), arguments.last("lto-newpm-passes")
    if passes and has_pipeline(flags):
        own = "--graph" if flags.passes is None else "-passes"
        raise Error(f"give --lto-newpm-passes, or {own} in {FLAGS}, but not both")
    pipeline = execute.chosen_pipeline(flags, passes or f"lto<O{level}>")
    if not passes:
        execute.check_plugins_are_used(flags, pipeline, in_build=True)
    recipe = pipeline._recipe.fresh(role="link")
    flags.cache_dir = flags.cache_dir or arguments.last("thinlto-cache-dir") or None
    options = Options(**execute.run_arguments(flags, progress))

    link = Link(lld, arguments, recipe, flags.merge, for_rustc=FROM_RUSTC in os.environ)
    if flags.pre_link_passes is not None:
        receipts.require(link.request, [receipts.of_pipeline(Recipe(flags.pre_link_passes))])
    with execute.reporting_failure(flags, link.settings.output):
        if os.environ.get(LIMITS):
            from graphpm.commands.standins.limited_link import build_under_limit

            built = build_under_limit(link, options, flags.load_pass_plugin)
        else:
            built = link.build(options)
        flags.time_passes |= link.settings.time_passes and not built.left_to_lld
        if not (flags.time_passes or flags.trace or flags.report or link.settings.time_trace):
            link.answer(built, last=True)
            return ""
        link.finish(built)
    return execute.report(built.run.trace, flags, link.settings.output)
