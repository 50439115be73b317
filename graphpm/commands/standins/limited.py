"""One compile under `graphpm bisect --build`.

graphpm numbers the optimizer's passes. Code generation is clang's, and so is all of a compile that
is left to clang. Those get what remains of the limit as LLVM's own option, and are counted from
the list that LLVM prints.
"""

import re
from argparse import Namespace
from collections.abc import Callable

from graphpm.commands.bisection import jobs
from graphpm.commands.bisection.limits import ALL, InClang, Limit, refuse_other_limits
from graphpm.commands.standins.cc1 import Compile, Finished
from graphpm.llvm import _native
from graphpm.llvm.source import Source
from graphpm.passes.facts import REMOVES_LIFETIMES

_LISTED = re.compile(rb"BISECT: (NOT )?running pass \((\d+)\) (.*?) on (.*)\n")
_BEFORE_A_FILE = (
    *("-o", "-dumpdir", "-main-file-name", "-MT", "-dependency-file", "-split-dwarf-file"),
    *("-split-dwarf-output", "-serialize-diagnostic-file", "-opt-record-file", "-stack-usage-file"),
)

_Part = Callable[[Compile], Finished]


class LimitedCompile(Compile):
    def __init__(self, words: list[str], flags: Namespace) -> None:
        super().__init__(words)
        refuse_other_limits([*flags.debug, *self.values("-mllvm")])

    def front_end(self, *, builtins: bool) -> tuple[Finished, bytes]:
        """Its output is a part of the job's identity."""
        front, bitcode = super().front_end(builtins=builtins)
        if not front.returncode:
            with Source(self.source, bitcode).as_bitcode():
                defined = _native.inspect_bitcode(bitcode).defined
            pairs = zip(self.words, self.words[1:-1], strict=False)
            flags = [word for last, word in pairs if last not in _BEFORE_A_FILE and "/" not in word]
            # Where one command compiles and links, the object is temporary, and this is not.
            output = self.last("-dumpdir").removesuffix("-") or self.output
            self.limit = Limit(jobs.of_compile(self.source, output, flags, bitcode, defined))
        return front, bitcode

    def whole(self, output: str | None = None) -> Finished:
        if output or (not self.limit and self.front_end(builtins=True)[0].returncode):
            return super().whole(output)  # Only its diagnostics are wanted.
        return self._counted(Compile.whole, ("-emit-llvm", "-S"))

    def back_end(self, bitcode: bytes, *, optimize: bool = False) -> Finished:
        if self.lto:  # It only writes the bitcode.
            return super().back_end(bitcode)
        return self._counted(lambda cc1: cc1.back_end(bitcode), ("-S",))

    def _counted(self, part: _Part, views: tuple[str, ...]) -> Finished:
        """`views` are the actions whose output may show what a pass has done."""
        assert self.limit
        limit, record = self.limit.passes, self.limit.record
        room = ALL if limit == ALL else max(0, limit - record.count)
        done = self._run(part, self.words, room)
        listed = _LISTED.findall(done.stderr)
        done.stderr = _LISTED.sub(b"", done.stderr)
        record.count += len(listed)
        if self.limit.captures and 0 < room <= len(listed):
            for action in views:
                words = self.printing(action)
                before, after = (self._run(part, words, n).stdout for n in (room - 1, room))
                if before != after:
                    break
            texts = (*listed[room - 1][2:], b".s" if action == "-S" else b".ll", before, after)
            record.found = InClang(*(text.decode(errors="surrogateescape") for text in texts))
        self.limit.save()
        return done

    def _run(self, part: _Part, words: list[str], limit: int) -> Finished:
        def under(option: str) -> Finished:
            cc1 = Compile([words[0], "-mllvm", option, *words[1:]])
            cc1._stdin = self._stdin
            return part(cc1)

        done = under(f"-opt-bisect-limit={limit}")
        # LLVM's own limit would skip the one pass that must follow instruction selection.
        for skipped, number, name, _ in _LISTED.findall(done.stderr) if done.returncode else ():
            if limit > 0 and skipped and name.decode() == REMOVES_LIFETIMES:
                return under(f"-opt-bisect=1-{limit},{number.decode()}")
        return done
