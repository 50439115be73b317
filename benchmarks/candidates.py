"""A search for pass orders: random candidates by `run_candidates`, and by an `opt` for each.

Both sides are whole processes that write every result to a file, so graphpm's start is counted.
"""

import random
import sys
from collections.abc import Sequence
from pathlib import Path

from measure import Race, report
from programs import UNOPTIMIZED, call

from graphpm.llvm.toolchain import find

_MOVES = """
    function(adce) function(correlated-propagation) function(dse) function(early-cse) function(gvn)
    function(instcombine<no-verify-fixpoint>) function(jump-threading) function(mem2reg)
    function(reassociate) function(sccp) function(simplifycfg) function(sroa)
    function(loop(indvars)) function(loop(loop-rotate)) function(loop-mssa(licm))
    cgscc(function-attrs) cgscc(inline) globaldce globalopt ipsccp
""".split()
_LENGTH = 10
# It has 26,000 instructions.
_IMAGE = ("/usr/include/stb/stb_image.h", "-DSTB_IMAGE_IMPLEMENTATION", "-DSTBI_NO_SIMD")

_SEARCH = """
import sys, pathlib, graphpm
module, listed, folder = map(pathlib.Path, sys.argv[1:4])
results = graphpm.run_candidates(module, listed.read_text().split(), jobs=int(sys.argv[4]))
for number, result in enumerate(results):
    if isinstance(result, graphpm.Error):
        raise result
    (folder / f"{number}.bc").write_bytes(result.data)
"""


def _race(
    folder: Path, rounds: int, source: Sequence[object], count: int, jobs: int, target: float
) -> None:
    module, ours, theirs = folder / "module.bc", folder / "ours", folder / "theirs"
    ours.mkdir(parents=True)
    theirs.mkdir()
    call(find("clang"), *UNOPTIMIZED, "-w", "-emit-llvm", "-xc", "-c", *source, "-o", module)
    chance = random.Random(0)
    texts = [",".join(chance.choices(_MOVES, k=_LENGTH)) for _ in range(count)]
    (folder / "texts").write_text("\n".join(texts))
    words = (f"-passes={text}\n-o={theirs / f'{n}.bc'}\n" for n, text in enumerate(texts))
    (folder / "words").write_text("".join(words))

    peer = f"xargs -P{jobs} opt"
    commands = {
        "graphpm": [sys.executable, "-P", "-c", _SEARCH, module, folder / "texts", ours, jobs],
        peer: [
            "xargs",
            "-a",
            folder / "words",
            "-d",
            "\n",
            "-n2",
            f"-P{jobs}",
            find("opt"),
            module,
        ],
    }
    job = f"{count:,} candidates of {_LENGTH} passes, on {module.stat().st_size / 1000:.0f} KB"
    Race(commands, rounds).report_speed(job, "graphpm", peer, target)
    same = sum(path.read_bytes() == (ours / path.name).read_bytes() for path in theirs.iterdir())
    report("their outputs", peer, f"{same:,} of {count:,} the same", "the same", same == count)


def candidates(out: Path, rounds: int) -> None:
    table = Path(__file__).resolve().parent.parent / "examples/wordfreq/table.c"
    _race(out / "small", rounds, [table], count=1000, jobs=2, target=2)
    _race(out / "large", rounds, _IMAGE, count=100, jobs=2, target=1.1)


def few_candidates(out: Path, rounds: int) -> None:
    """One step of a search on one worker, where little work makes up for graphpm's start."""
    _race(out, rounds, _IMAGE, count=12, jobs=1, target=1.1)
