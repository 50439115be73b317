"""The lld command line that clang would use, and what it means for code generation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from graphpm.errors import Error
from graphpm.llvm import toolchain
from graphpm.llvm.target import Target

_INPUTS = "--graphpm-inputs"
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"', re.DOTALL)

# lld's own LTO never runs, so an option for it would be lost without a word.
_FOR_LTO = re.compile(
    r"--?(lto-|thinlto-|plugin-opt|mllvm|load-pass-plugin|save-temps|opt-remarks|fat-lto-objects)"
)
_ALWAYS_SO = ("-function-sections", "-data-sections", "-debugger-tune=gdb")


@dataclass(frozen=True)
class LinkCommand:
    before: list[str]  # The start files, and clang's own options.
    after: list[str]  # The user's arguments, and the system's libraries.
    cpu: str
    features: str

    @classmethod
    def ask_clang(
        cls, triple: str, link_args: Sequence[str], level: int, scratch: Path, *, cxx: bool = False
    ) -> "LinkCommand":
        if any(argument == "-o" or argument.startswith("--output") for argument in link_args):
            raise Error("give the output to graphpm itself, and not among the link arguments")
        arguments = [
            *(["--driver-mode=g++"] if cxx else []),
            *([f"--target={triple}"] if triple else []),
            *("-###", "-fuse-ld=lld", f"-Wl,{_INPUTS}", *link_args, "-flto"),
        ]
        answer = toolchain.run("clang", arguments, scratch)
        lines = answer.stderr.splitlines()
        errors = [line for line in lines if re.match(r"clang\S*: (fatal )?error: ", line)]
        if errors or answer.returncode:
            raise Error("\n".join(errors) or answer.stderr.strip())
        jobs = [
            [re.sub(r"\\(.)", r"\1", word) for word in _QUOTED.findall(line)]
            for line in lines
            if line.startswith(' "')
        ]
        if len(jobs) != 1 or _INPUTS not in jobs[0]:
            raise Error("the link arguments ask clang for more than a link; compile sources first")
        if Path(jobs[0][0]).name != "ld.lld":
            raise Error(f"graphpm links with ld.lld, but clang would use {jobs[0][0]} for this")
        return cls._interpret(jobs[0][1:], level)

    @classmethod
    def _interpret(cls, words: list[str], level: int) -> "LinkCommand":
        kept, cpu, features = [], "", []
        for word in words:
            option = word.removeprefix("-plugin-opt=")
            if word.lstrip("-").startswith("dependency-file"):
                raise Error("lld's --dependency-file would name graphpm's temporary files")
            if not _FOR_LTO.match(word):
                kept.append(word)
            elif option.startswith("mcpu="):
                cpu = option.removeprefix("mcpu=")
            elif option.startswith("-mattr="):
                features.append(option.removeprefix("-mattr="))
            elif re.fullmatch(r"O\d", option):
                if option != f"O{level}":
                    raise Error(
                        f"the link arguments ask for -{option}: give that to graphpm itself"
                    )
            elif option.removesuffix("=1") not in _ALWAYS_SO:
                raise Error(f"the link arguments set lld's LTO option {word}, which graphpm lacks")
        place = kept.index(_INPUTS)
        return cls(kept[:place], kept[place + 1 :], cpu, ",".join(features))

    def has(self, *options: str) -> bool:
        """Whether any is given, with one dash or two."""
        given = (word.lstrip("-").partition("=")[0] for word in self._words if word[:1] == "-")
        return any(name in options for name in given)

    @property
    def _words(self) -> list[str]:
        return [*self.before, *self.after]

    @property
    def relocatable(self) -> bool:
        return self.has("r", "relocatable", "i")

    def target(self, level: int) -> Target:
        """What lld's LTO would generate code for."""
        pie = [word.lstrip("-") for word in self._words if re.fullmatch("--?(no-)?pie", word)]
        pic = self.has("shared", "Bshareable") or pie[-1:] == ["pie"]
        relocation = "" if self.relocatable else "pic" if pic else "static"
        return Target("", self.cpu, self.features, relocation, max(level, 2), sections=True)
