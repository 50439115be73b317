"""An lld command line, such as clang would use, and what it means for code generation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from graphpm.errors import Error
from graphpm.llvm import toolchain
from graphpm.llvm.target import Target
from graphpm.lto.options import LtoOptions

_INPUTS = "--graphpm-inputs"
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"', re.DOTALL)


@dataclass(frozen=True)
class LinkCommand:
    before: list[str]  # The start files, and clang's own options.
    after: list[str]  # The user's arguments, and the system's libraries.
    lto: LtoOptions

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
        if len(jobs) != 1:
            raise Error("the link arguments ask clang for more than a link; compile sources first")
        if Path(jobs[0][0]).name != "ld.lld" or _INPUTS not in jobs[0]:
            target = triple or "this"
            raise Error(f"graphpm links with ld.lld, but clang would use {jobs[0][0]} for {target}")
        lto, kept = LtoOptions.take_from(jobs[0][1:])
        if lto.level not in (None, level):
            raise Error(f"the link arguments ask for level {lto.level}: give -O to graphpm itself")
        if lto.beyond_target:
            raise Error(
                f"the link arguments set lld's LTO option {lto.beyond_target[0]}: give graphpm "
                f"its own option, or link with graphpm-ld"
            )
        place = kept.index(_INPUTS)
        return cls(kept[:place], kept[place + 1 :], lto)

    def values(self, name: str) -> list[str]:
        """Of an option, whether after an equals sign or as the next word."""
        pairs = zip(self._words, [*self._words[1:], ""], strict=False)
        found = ((re.fullmatch(f"--?{name}(?:=(.*))?", word, re.S), then) for word, then in pairs)
        return [then if option[1] is None else option[1] for option, then in found if option]

    @property
    def output(self) -> str:
        """Only two dashes start another option whose name begins with an o."""
        words = [re.sub("^-o(?=.)", "--output=", word) for word in self._words]
        return ["a.out", *LinkCommand([], words, self.lto).values("o(?:utput)?")][-1]

    @property
    def threads(self) -> int | None:
        counts = (int(n) for n in self.values("threads")[::-1] if n.isdecimal())
        return next(counts, 0) or None

    @cached_property
    def excluded(self) -> set[str]:
        """The archives whose symbols are not to be exported."""
        return {name for names in self.values("exclude-libs") for name in re.split("[,:]", names)}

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
        lto = self.lto
        level = max(level, 2) if lto.codegen_level is None else lto.codegen_level
        return Target("", lto.cpu, ",".join(lto.features), relocation, level, sections=True)
