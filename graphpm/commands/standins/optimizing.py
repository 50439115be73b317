"""Runs, under `graphpm-cc`, the very pipeline that clang would have, with the user's passes."""

import logging
import re
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from logging.handlers import BufferingHandler
from typing import cast

from graphpm.api.pipeline import CompileArguments, Pipeline
from graphpm.api.result import Module
from graphpm.commands import execute
from graphpm.commands.arguments import has_pipeline
from graphpm.commands.standins.cc1 import SMALL, Compile, LeftToClang
from graphpm.commands.standins.surviving import FUSES_ALL
from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.options import parse_llvm_options
from graphpm.llvm.source import blame
from graphpm.llvm.target import LEVELS, Target
from graphpm.lto import receipts
from graphpm.observe.unused import may_be_skipped
from graphpm.passes.tree import Pass, leaves, parse
from graphpm.pipeline.expansion import expand, never_fired
from graphpm.pipeline.recipe import Extension, Recipe
from graphpm.python_passes.plugins import load

_ASSIGNMENT_TRACKING = Extension("pipeline-start", "declare-to-assign")
# clang's output passes, and what LLVM does not always print.
_NOT_COMPARED = re.compile(r"verify|print|invalidate|\w*(BitcodeWriter|PrintModule)Pass")


def optimize(
    cc1: Compile, flags: Namespace, bitcode: bytes, *, builtins: bool, has_passes: bool
) -> tuple[bytes, list[str]]:
    """The bitcode, and the warnings."""
    relocation = "static" if cc1.last("-mrelocation-model") == "static" else "pic"
    features = ",".join(cc1.values("-target-feature"))
    target = Target(cc1.last("-triple"), cc1.last("-target-cpu"), features, relocation)
    target = target._replace(level=LEVELS[cc1.level])
    # A C++ plugin also has a callback before code generation, which is clang's.
    native = [plugin.name for plugin in load(flags.load_pass_plugin)[1]]
    flags.load_pass_plugin += cc1.plugins
    flags.link_builtin_bitcode += cc1.builtins if builtins else []
    flags.llvm_options = cc1.values("-mllvm")
    clangs = _as_clang_has_it(cc1, target, flags)

    if cc1.lto:
        own = flags.pre_link_passes is not None
        recipe = execute.pipeline_of(flags, flags.pre_link_passes if own else cc1.pipeline)._recipe
    else:
        own, recipe = has_pipeline(flags), execute.chosen_pipeline(flags, cc1.pipeline)._recipe
    added = () if own else clangs.extensions
    recipe = replace(recipe, tuning=cc1.tuning, extensions=(*recipe.extensions, *added))
    link = replace(recipe, text=f"lto<{cc1.level}>", role="link", tuning=None, edits=())
    if len(bitcode) < SMALL and flags.schedule == "parallel" and not flags.grain:
        flags.schedule = "serial"  # So the output is the same as where clang is left to it.
    options: dict[str, object] = {
        **execute.run_arguments(flags, None),
        "cpu": target.cpu,
        "features": features,
        "relocation_model": relocation,
        "codegen_level": target.level,
    }

    if cc1.limit:
        options |= cc1.limit.options(flags.debug, flags.cache_dir)

    heard = BufferingHandler(sys.maxsize)
    logging.getLogger("graphpm").addHandler(heard)
    (result,) = Pipeline._of(recipe)._run_all(
        [Module(bitcode, cc1.source)],
        "bc",
        cast(CompileArguments, options),
        [link] if cc1.lto else [],
        in_build=True,
    )
    if cc1.limit:
        cc1.limit.ran(flags.load_pass_plugin)
    sys.stderr.write(execute.report(result.trace, flags, cc1.output))
    cc1.words[1:1] = (f"-fpass-plugin={path}" for path in native)
    ran = _passes_run(recipe, target, added, own=own) if has_passes else []
    return _for_back_end(result.data, cc1, ran), [record.getMessage() for record in heard.buffer]


def _passes_run(
    recipe: Recipe, target: Target, clangs: Sequence[Extension], *, own: bool
) -> list[str]:
    """The user's, as a receipt has them. It also has those that -O0 has rightly left out."""
    idle = never_fired([recipe], [target])
    not_theirs = (*(one for one in idle if not may_be_skipped(one, [recipe])), *clangs)
    return [
        *([receipts.of_pipeline(recipe)] if own else []),
        *(one.text for one in recipe.attached if one not in not_theirs),
        *map(receipts.of_plugin, recipe.native_plugins),
    ]


def _for_back_end(bitcode: bytes, cc1: Compile, ran: Sequence[str]) -> bytes:
    """With a receipt, and with what clang's back end does only if it has had the source."""
    with blame(cc1.source), closing(_native.read_own(bitcode, cc1.source)) as module:
        if ran:
            module.record_passes(receipts.written(ran), not cc1.emits_ir)
        if "-discard-value-names" in cc1.words:
            module.discard_value_names()
        if FUSES_ALL in cc1.words and not cc1.emits_ir:
            module.allow_fusion()
        return module.bitcode()


def _as_clang_has_it(cc1: Compile, target: Target, flags: Namespace) -> Recipe:
    """No table could keep up with clang's flags, so clang is asked for its passes."""
    load(flags.load_pass_plugin)  # A C++ plugin has options of its own.
    try:
        options = parse_llvm_options(flags.llvm_options)
        theirs = _names(parse(cc1.clangs_pipeline()))
    except Error as problem:
        raise LeftToClang(f"what graphpm lacks ({problem})") from None
    recipe = Recipe(cc1.pipeline, llvm_options=options, tuning=cc1.tuning)
    if _ASSIGNMENT_TRACKING.text in theirs:
        recipe = replace(recipe, extensions=(_ASSIGNMENT_TRACKING,))
    ours = _names(parse(",".join(map(str, expand(recipe, target)))))
    if ours != theirs:
        extra = [f"the pass {text}" for text in theirs if text not in ours]
        raise LeftToClang([*extra, "a flag that changes its passes"][0])
    return recipe


def _names(passes: Sequence[Pass]) -> list[str]:
    return [
        leaf.item.text for leaf in leaves(passes) if not _NOT_COMPARED.fullmatch(leaf.item.name)
    ]
