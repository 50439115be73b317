"""lld's options for link-time optimization.

lld's own LTO never runs, so each is either honoured here or refused by name. None is dropped.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from graphpm.errors import Error
from graphpm.run.watch.debug import option_in

_FOR_LTO = re.compile(
    r"--?((no-)?lto-|lto(=|$)|thinlto-|plugin-opt|mllvm|load-pass-plugin|save-temps|opt-remarks"
    r"|fat-lto-objects|disable-verify)"
)
_TAKE_A_WORD = frozenset(
    """lto lto-newpm-passes lto-partitions lto-sample-profile lto-cs-profile-file thinlto-jobs
       thinlto-cache-dir thinlto-cache-policy plugin-opt mllvm load-pass-plugin
       opt-remarks-filename opt-remarks-format opt-remarks-hotness-threshold
       opt-remarks-passes""".split()
)
# What -plugin-opt calls them.
_ALIASES = {
    "cs-profile-generate": "lto-cs-profile-generate",
    "cs-profile-path": "lto-cs-profile-file",
    "emit-asm": "lto-emit-asm",
    "emit-llvm": "lto-emit-llvm",
    "jobs": "thinlto-jobs",
    "sample-profile": "lto-sample-profile",
}
_DEBUGGING = {
    "debug-pass-manager": "-debug-pass-manager",
    "lto-debug-pass-manager": "-debug-pass-manager",
    "opt-remarks-filename": "-pass-remarks-output",
    "opt-remarks-format": "-pass-remarks-format",
    "opt-remarks-hotness-threshold": "-pass-remarks-hotness-threshold",
    "opt-remarks-passes": "-pass-remarks-filter",
    "opt-remarks-with-hotness": "-pass-remarks-with-hotness",
}
# These ask for what graphpm does anyway, or for a saving that changes no output.
_ALREADY_SO = frozenset(
    """lto thinlto new-pass-manager disable-verify lto-pgo-warn-mismatch -function-sections
       -data-sections -fresolution -pass-through no-lto-basic-block-address-map
       no-lto-unique-basic-block-section-names no-lto-validate-all-vtables-have-type-infos
       no-lto-whole-program-visibility""".split()
)
# LLVM's options that act on the merge, or on a part of code generation that graphpm sets up.
_BEYOND_US = ("-whole-program-visibility", "-enable-fs-discriminator", "-emulated-tls")
TEMPS = ("resolution", "internalize", "prelink")


@dataclass
class LtoOptions:
    level: int | None = None
    cpu: str = ""
    features: list[str] = field(default_factory=list)
    llvm_options: list[str] = field(default_factory=list)
    beyond_target: list[str] = field(default_factory=list)
    """As they were spelt: the options that have set any of the fields below."""
    codegen_level: int | None = None
    passes: str | None = None
    plugins: list[str] = field(default_factory=list)
    debug: list[str] = field(default_factory=list)
    profiles: dict[str, str] = field(default_factory=dict)
    emit: str = "exe"
    temps: set[str] = field(default_factory=set)
    jobs: int | None = None
    cache_dir: str | None = None
    cache_size: int | None = None

    @classmethod
    def take_from(cls, words: Sequence[str]) -> tuple["LtoOptions", list[str]]:
        """The options, and the words that are left."""
        options, kept, stream = cls(), [], iter(words)
        for word in stream:
            if not _FOR_LTO.match(word):
                kept.append(word)
                continue
            spelt, name, value = _normalized(word, stream)
            try:
                if name in _ALREADY_SO or (name, value) == ("-debugger-tune", "gdb"):
                    continue
                if not options._set_target(name, value):
                    options._set(name, value)
                    options.beyond_target.append(spelt)
            except KeyError:
                raise Error(f"graphpm does not have lld's LTO option {spelt}") from None
            except ValueError:
                raise Error(f"{spelt}: '{value}' is not a value that it takes") from None
        return options, kept

    @property
    def profile(self) -> tuple[str, str]:
        """As optimizer.h has it. Of several, the one that lld would use."""
        if sample := self.profiles.get("lto-sample-profile"):
            return "sample", sample
        path = self.profiles.get("lto-cs-profile-file", "")
        generate = "lto-cs-profile-generate" in self.profiles
        return "cs-generate" if generate else "cs-use" if path else "", path

    def _set_target(self, name: str, value: str) -> bool:
        """These are the options that `link` takes too."""
        match name:
            case "lto-O":
                self.level = range(4).index(int(value))
            case "mcpu" | "-mcpu":
                self.cpu = value
            case "-mattr":
                self.features.append(value)
            case "no-lto-pgo-warn-mismatch":
                self.llvm_options.append("-no-pgo-warn-mismatch")
            # clang adds some by itself, such as -enable-tlsdesc for AArch64.
            case _ if name[:1] == "-" and name not in _BEYOND_US and not option_in(name):
                self.llvm_options.append(f"{name}={value}" if value else name)
            case _:
                return False
        return True

    def _set(self, name: str, value: str) -> None:
        match name:
            case "lto-CGO":
                self.codegen_level = range(4).index(int(value))
            case "lto-newpm-passes":
                self.passes = value or None
            case "load-pass-plugin":
                self.plugins.append(value)
            case "lto-sample-profile" | "lto-cs-profile-file" | "lto-cs-profile-generate":
                self.profiles[name] = value
            case "lto-emit-llvm" | "lto-emit-asm":
                self.emit = "bc" if name == "lto-emit-llvm" else "asm"
            case "save-temps" if value in ("", *TEMPS):
                self.temps.update([value] if value else TEMPS)
            case "thinlto-jobs":
                self.jobs = None if value == "all" else _count(value)
            case "lto-partitions":
                self.jobs = self.jobs or _count(value)
            case "thinlto-cache-dir":
                self.cache_dir = value
            case "thinlto-cache-policy" if re.fullmatch("cache_size_bytes=[^:]*", value):
                self.cache_size = size_in_bytes(value.partition("=")[2]) or None
            case _ if option_in(spelt := _DEBUGGING.get(name, name)):
                self.debug.append(f"{spelt}={value}" if value else spelt)
            case _:
                raise KeyError(name)


def _normalized(word: str, following: Iterator[str]) -> tuple[str, str, str]:
    """The option as it was spelt, its name and its value. LLVM's own keep one dash."""
    name, equals, value = word.lstrip("-").partition("=")
    if name in _TAKE_A_WORD and not equals:
        value = next(following, "")
        word = f"{word} {value}"
    if name in ("plugin-opt", "mllvm"):
        name, _, value = re.sub("^--", "-", value).partition("=")
        name = _ALIASES.get(name, name)
    if level := re.fullmatch(r"(?:lto-)?(O|CGO)(.*)", name):
        name, value = f"lto-{level[1]}", level[2]
    return word, name, value


def _count(text: str) -> int | None:
    """Zero leaves the choice to graphpm."""
    if not text.isdecimal():
        raise ValueError(text)
    return int(text) or None


def size_in_bytes(text: str) -> int:
    """As in `500m` or `2G`."""
    if not (size := re.fullmatch(r"(\d+)([kmg]?)", text.lower())):
        raise ValueError(text)
    return int(size[1]) << 10 * ("", "k", "m", "g").index(size[2])
