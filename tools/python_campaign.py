"""Differential testing: Python passes by regions, beside the same passes with the whole merge.

A seed fixes a program, from csmith or from the campaign of meaning, and some counting passes at the
link's extension points. Both links must give the same records, and programs that print the same,
with the same counts. A case that fails keeps its folder, with `commands.sh`.

Some of the passes have a program analysis.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import campaign
from campaign import GRAPHPM, Case, Unfit
from link_campaign import OURS, same
from meaning_build import Build

PLUGIN = Path(__file__).resolve().with_name("counting_passes.py")
_EARLY = "full-link-time-optimization-early"
_POINTS = (
    _EARLY,
    "peephole",
    "vectorizer-start",
    "vectorizer-end",
    "full-link-time-optimization-last",
)
_RUNTIME = """#include <stdio.h>
unsigned long counted;
__attribute__((destructor)) static void counted_print(void) { printf("counted: %lu\\n", counted); }
"""


def _flags(case: Case, points: Sequence[str]) -> list[str]:
    """What depends on the inliner is counted only before it."""
    dice, passes = case.dice, {point: list[str]() for point in points}
    for _ in range(dice.randint(0, 2)):
        blocks = f"count-blocks<seed={dice.getrandbits(16)}{dice.choice(('', ';entries'))}>"
        passes[_EARLY].append(dice.choice((blocks, blocks, "function(count-trips)")))
    for point in dice.sample(points, min(len(points), dice.randint(1, 2))):
        passes[point].append("count-volatile")
    attached = (f"-passes-ep-{point}={','.join(own)}" for point, own in passes.items() if own)
    return [f"-load-pass-plugin={PLUGIN}", f"--grain={dice.choice((1, 1, 30, 300))}", *attached]


def _runtime(case: Case) -> str:
    (case.folder / "counted.c").write_text(_RUNTIME)
    case.clang("-O1", "-fPIC", case.dice.choice(("-flto", "-fno-lto")), "-c", "counted.c")
    return "counted.o"


def _how(case: Case) -> str | None:
    """Says if the link has fallen back, as it then tells nothing of regions."""
    spans = (
        one.get("args", {})
        for one in json.loads((case.folder / "t.json").read_text())["traceEvents"]
    )
    return "with the whole merge" if any(span.get("merge") == "whole" for span in spans) else None


def csmith(case: Case) -> str | None:
    case.level = case.dice.choice(("O2", "O3"))
    sources = campaign.generate(case, case.dice.randint(2, 5))
    objects = [*case.compiled(sources, case.dice.choice(("-flto", "-flto=thin"))), _runtime(case)]
    case.clang("-O0", *sources, "-o", "plain")
    checksum = case.peer("the program does not end", "./plain", seconds=1)
    flags, said = _flags(case, _POINTS), []
    for merge in ("whole", "regions"):
        words = (
            f"-{case.level}",
            *objects,
            *flags,
            f"--merge={merge}",
            "--trace=t.json",
            "-o",
            merge,
        )
        said.append(
            case.call(*GRAPHPM, "link", *words).splitlines() + case.call(f"./{merge}").splitlines()
        )
    same("the records and counts", *said)
    same("the checksums", checksum.splitlines(), said[1][-2:-1])
    return _how(case)


def meaning(case: Case) -> str | None:
    build = Build(case, ())
    build.objects.append(_runtime(case))
    build.link_with_lld("theirs")
    flags = _flags(case, _POINTS if int(build.program.level) > 1 else [_EARLY, _POINTS[-1]])
    said = []
    for merge in ("whole", "regions"):
        settings = "GRAPHPM_FLAGS=" + " ".join(
            f"'{one}'" for one in (*flags, f"--merge={merge}", "--trace=t.json")
        )
        link = case.peer if merge == "whole" else lambda _, *command: case.call(*command)
        records = link("the whole merge fails", "env", settings, *build.command(OURS)).splitlines()
        facts = build.examine(merge)
        said.append(
            [*sorted(records), *sorted(item for item in facts.items() if item[0][1] == "outputs")]
        )
    if not (case.folder / "t.json").exists():
        raise Unfit("it is left to lld")
    same("the records and outputs", *said)
    return _how(case)


KINDS = (csmith, meaning, meaning)

if __name__ == "__main__":
    campaign.main(KINDS, __doc__)
