"""What lld's options for link-time optimization mean to graphpm.

Each is honoured, or is named in `Settings.left_to_lld`, and then the link is left to lld's own LTO.
"""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from graphpm.api.options import Options
from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.compat import TIME_TRACE_SUFFIX
from graphpm.llvm.options import is_in_libllvm, parse_llvm_options
from graphpm.llvm.target import Target
from graphpm.lto.chosen import Chosen
from graphpm.lto.lld import Arguments, Request
from graphpm.observe.debug import Debug, option_in
from graphpm.pipeline.expansion import expand
from graphpm.pipeline.recipe import Recipe

# With these, lld does something other than compile every module for this link.
_LLDS_ALONE = (
    "thinlto-index-only",
    "thinlto-distributor",
    "thinlto-single-module",
    "thinlto-emit-index-files",
    "thinlto-emit-imports-files",
)
# LLVM's options for parts of LTO that graphpm does not have, by the starts of their names.
_NOT_HERE = ("lto-embed-bitcode", "enable-memprof-context-disambiguation")
# lld has read these into its configuration, or overrides them, or they tune ThinLTO's imports.
_HANDLED_BY_LLD = (
    *("mcpu", "mattr", "relocation-model", "function-sections", "data-sections"),
    *("thinlto-", "time-passes"),
)
TEMPS = ("resolution", "combinedindex", "preopt", "internalize", "opt", "precodegen")


class Settings:
    def __init__(self, arguments: Arguments, request: Request) -> None:
        self.arguments, self.config = arguments, request.config
        self._modules, self._missing = request.modules, request.missing
        self._words: list[str] = self.config["llvm_options"]
        self.output = arguments.last("o", "a.out")
        self.time_passes = any(_name(word) == "time-passes" for word in self._words)
        self.time_trace = ""  # The file that lld is to write for --time-trace.
        if arguments.named("time-trace"):
            self.time_trace = arguments.last("time-trace") or self.output + TIME_TRACE_SUFFIX
        asked = arguments.values("save-temps")
        self.temps = set(TEMPS if "" in asked else asked)

    @cached_property
    def left_to_lld(self) -> str:
        """What graphpm cannot do of this link, if anything."""
        return next(self._leftovers(), "")

    def _leftovers(self) -> Iterator[str]:
        config, arguments = self.config, self.arguments
        yield from (option.spelling for option in arguments.named(*_LLDS_ALONE))
        if config["stats_file"]:
            yield "a file of statistics"
        if config["remarks_file"] and config["remarks_format"] not in ("", "yaml"):
            yield f"remarks in the format {config['remarks_format']}"
        if config["remarks_threshold"] is None:
            yield "a hotness threshold of 'auto'"
        if config["unified"] and not all(map(_is_unified, self._modules)):
            yield "--lto= on bitcode that was made without -funified-lto"
        for word in (word for word in self._words if word not in config["plugin_options"]):
            name = _name(word)
            if option_in(word):
                usable = _succeeds(Debug.parse, [word])
            else:
                usable = name.startswith(_HANDLED_BY_LLD) or is_in_libllvm(name)
            if not usable or name.startswith(_NOT_HERE):
                yield f"LLVM's option {word}"

    @property
    def missing(self) -> tuple[str, ...]:
        """The functions to which a call that is left would fail the link."""
        named, last = self.arguments.named, self.arguments.last
        strict = named("no-undefined") or "defs" in self.arguments.values("z")
        lenient = last("unresolved-symbols") in ("ignore-all", "ignore-in-object-files")
        lenient |= bool(named("relocatable") or (named("shared") and not strict))
        return () if lenient else tuple(sorted(name for name in self._missing if "@" not in name))

    @property
    def linked_as(self) -> str:
        """As `Merge` has it. With `--lto=full`, lld itself would merge ThinLTO's modules."""
        if self.arguments.last("lto") == "full":
            return ""
        if self.arguments.named("relocatable"):
            return "relocatable"
        return "library" if self.arguments.named("shared") else "executable"

    def knows_cpu(self, triple: str) -> bool:
        """lld only warns of one that it does not know."""
        target = self.target._replace(triple=triple)
        return not target.cpu or _succeeds(expand, Recipe(""), target)

    @property
    def target(self) -> Target:
        config = self.config
        return Target(
            cpu=config["cpu"],
            features=",".join(config["features"]),
            relocation=config["relocation"],
            level=config["codegen_level"],
            sections=True,
            dwo=config["dwo_dir"] and str(Path(config["dwo_dir"], "0.dwo")),
        )

    def recipe(self, own: Recipe) -> Recipe:
        """With LLVM's options and the profile from lld's command line."""
        words = [
            w for w in self._words if not option_in(w) and not _name(w).startswith(_HANDLED_BY_LLD)
        ]
        options = (*own.llvm_options, *parse_llvm_options([*words, *self._implied()]))
        return own.fresh(role="link", llvm_options=options, profile=self._profile)

    def _implied(self) -> Iterator[str]:
        config = self.config
        yield from (f"-disable-builtin={name}" for name in config["unavailable_functions"])
        if config["block_sections"]:
            yield f"-basic-block-sections={config['block_sections']}"
        if config["block_address_map"]:
            yield "-basic-block-address-map"
        if config["unique_block_sections"]:
            yield "-unique-basic-block-section-names"
        if not config["warn_of_profile_mismatch"]:
            yield "-no-pgo-warn-mismatch"
        if config["aa_pipeline"]:
            yield f"-aa-pipeline={config['aa_pipeline']}"
        if not config["verify"]:
            yield "-disable-verify"
        if config["sample_profile"] and "enable-fs-discriminator" in map(_name, self._words):
            yield f"-fs-profile-file={config['sample_profile']}"

    @property
    def _profile(self) -> tuple[str, str]:
        """As optimizer.h has it. Of several, the one that lld would use."""
        if sample := self.config["sample_profile"]:
            return "sample", sample
        path = self.config["cs_profile"]
        if self.config["cs_profile_generate"]:
            return "cs-generate", path
        return path and ("use" if _native.is_plain_profile(path) else "cs-use"), path

    def options(self, own: Options) -> Options:
        """Those of graphpm's own that are given come first."""
        changes: dict[str, Any] = {"debug": [*own.debug, *self._debug()]}
        if not own.on_cluster:
            names = ("thinlto-jobs", "lto-partitions", "threads")
            counts = (int(text) for text in map(self.arguments.last, names) if text.isdecimal())
            changes["jobs"] = own.jobs or next(counts, 0) or None
        folder = own.cache_dir or self.arguments.last("thinlto-cache-dir") or None
        if folder and (policy := self.arguments.cache_policy):
            changes["cache_size"] = own.cache_size or _cache_size(Path(folder), policy)
            changes["_cache_limits"] = policy["files"], policy["seconds"]
        return replace(own, cache_dir=folder, **changes)

    def _debug(self) -> Iterator[str]:
        config = self.config
        yield from filter(option_in, self._words)
        if config["debug_pass_manager"]:
            yield "-debug-pass-manager"
        if config["remarks_file"]:
            yield f"-pass-remarks-output={config['remarks_file']}"
        if config["remarks_passes"]:
            yield f"-pass-remarks-filter={config['remarks_passes']}"
        if config["remarks_with_hotness"]:
            yield "-pass-remarks-with-hotness"
        if config["remarks_threshold"]:
            yield f"-pass-remarks-hotness-threshold={config['remarks_threshold']}"


def _is_unified(module: Chosen) -> bool:
    with (source := module.read()).as_bitcode():
        return _native.is_unified_bitcode(source.data)


def _name(word: str) -> str:
    return word.lstrip("-").partition("=")[0]


def _succeeds(action: Any, *arguments: object) -> bool:
    try:
        action(*arguments)
    except Error:
        return False
    return True


def _cache_size(folder: Path, policy: dict[str, int]) -> int:
    """The lesser of a policy's two limits. Zero is no limit."""
    place = folder.absolute()
    disk = shutil.disk_usage(next(path for path in (place, *place.parents) if path.exists()))
    share = disk.free * policy["percent"] // 100
    return min(filter(None, (policy["bytes"], share, disk.total)))
