"""Recognizes a compile or a link from one build to the next.

Nothing about a job is sure to stay the same. Its output or its folder may be temporary, its source
may have the time in it, and a link's inputs change with the limits. Nor is anything sure to be its
alone: every probe of a configure script is conftest.c. So a job has several names, from the most
exact to the least, and two builds show which of them last.
"""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from graphpm.commands.bisection.limits import Record

_CLANGS_TEMPORARY = re.compile(r"-[0-9a-f]{6}\.o$")


def of_compile(
    source: str, output: str, flags: Sequence[str], bitcode: bytes, defined: Sequence[str]
) -> Record:
    """`flags` have no paths in them."""
    source, output = (str(Path(path).absolute()) for path in (source, output))
    content, symbols = hashlib.sha256(bitcode).hexdigest(), sorted(defined)
    names = _names(
        "compile",
        (source, output, flags, content),
        (source, output, flags, symbols),
        (source, flags, content),
        (source, output, symbols),
        (source, flags, symbols),
        (Path(source).name, Path(output).name, flags, symbols),
        (flags, symbols),
        (source, output),
        (symbols,),
    )
    return Record(names, source, output)


def of_link(output: str, inputs: Sequence[str]) -> Record:
    path = Path(output).absolute()
    # An archive's member is "lib.a(name.o at OFFSET)", and the offset changes with the limits.
    files = [re.sub(r" at \d+\)$", ")", _CLANGS_TEMPORARY.sub("", name)) for name in inputs]
    bare = [Path(name).name for name in files]
    names = _names(
        "link",
        (str(path), files),
        (str(path), bare),
        (str(path),),
        (str(Path.cwd()), files),
        (path.name, bare),
        (bare,),
        (path.name,),
    )
    return Record(names, "", str(path))


def _names(kind: str, *traits: object) -> list[str]:
    """The last is that of every job of its kind."""
    texts = (ascii((kind, rank, one)) for rank, one in enumerate((*traits, ())))
    return [hashlib.sha256(text.encode()).hexdigest()[:24] for text in texts]


@dataclass
class BuildJob:
    """All that runs under one limit: one job, or several that nothing lasting tells apart."""

    title: str
    names: set[str]


def title(record: Record) -> str:
    if record.source:
        return f"the compile of {shown(record.source)} for {shown(record.output)}"
    return f"the link of {shown(record.output)}"


def shown(path: str) -> str:
    short = os.path.relpath(path)
    return path if short.startswith("../../") else short


def matched(
    first: Sequence[Record], second: Sequence[Record]
) -> tuple[list[BuildJob], list[Record]]:
    """The jobs of both builds, with the links last, and the records of the first build alone."""
    groups: dict[str, list[Record]] = defaultdict(list)
    left = [list(first), list(second)]
    for rank in range(max((len(one.names) for one in first), default=0)):
        ours, theirs = ({name for one in side for name in one.names[rank:][:1]} for side in left)
        common = ours & theirs
        for side in left:
            for record in (one for one in side if not common.isdisjoint(one.names)):
                groups[record.names[rank]].append(record)
            side[:] = [one for one in side if common.isdisjoint(one.names)]

    # A name that has lasted twice may yet change, so a job keeps all that are its alone.
    every = {key: {name for one in group for name in one.names} for key, group in groups.items()}
    owners = Counter(name for names in every.values() for name in names)
    places = sorted(
        (not group[0].source, min(map(title, group)), key) for key, group in groups.items()
    )
    jobs = [
        BuildJob(text, {key} | {name for name in every[key] if owners[name] == 1})
        for _, text, key in places
    ]
    return jobs, sorted(left[0], key=title)


def records_of(job: BuildJob, jobs: Sequence[BuildJob], records: Sequence[Record]) -> list[Record]:
    """Those that have gone by its limit."""
    known = {name for one in jobs for name in one.names}
    return sorted(
        (one for one in records if next(filter(known.__contains__, one.names), "") in job.names),
        key=title,
    )
