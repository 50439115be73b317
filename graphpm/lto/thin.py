"""Gets the modules that lld chose ready for the merge, above all those compiled for ThinLTO.

ThinLTO modules that cannot share an object file go into separate groups, as `tasks/load/sharing.py`
decides. Each group is merged and optimized as a program of its own.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import PurePath

from graphpm.llvm import _native
from graphpm.llvm.source import blame
from graphpm.lto.chosen import Chosen
from graphpm.pipeline.recipe import Recipe
from graphpm.summary.module import Outline
from graphpm.tasks.describe import outline_for
from graphpm.tasks.load.merge import NAME, MergeInput, Resolutions


def in_order(modules: Sequence[Chosen]) -> list[Chosen]:
    """ThinLTO's go last. That is where lld puts their code, and so their constructors."""
    return sorted(modules, key=lambda module: module.thin)


def glimpse(modules: Sequence[Chosen]) -> Outline:
    """What the modules' symbol tables tell of the program."""
    intrinsics = sorted({name for one in modules for name in one.intrinsics})
    return replace(outline_for(modules[0].triple), features=tuple(intrinsics))


def without_funnels(recipe: Recipe, modules: Sequence[Chosen]) -> Recipe:
    """Full LTO takes a branch funnel never to throw, and deletes handlers that ThinLTO keeps."""
    option = "wholeprogramdevirt-branch-funnel-threshold"
    if option in dict(recipe.llvm_options) or not any(m.thin and m.has_type_tests for m in modules):
        return recipe
    return recipe.fresh(llvm_options=(*recipe.llvm_options, (option, "0")))


def namesake(modules: Sequence[Chosen]) -> str:
    """A name in the source that several modules give to a static of their own, if there is one."""
    statics = Counter(name for module in modules for name in module.info.local)
    shared = (name for name, count in statics.items() if count > 1)
    return min((n for n in shared if "." not in n and not n.startswith("__")), default="")


def singled_out(modules: Sequence[Chosen], scripts: Sequence[bytes], output: str) -> str:
    """Returns a pattern of a linker script that would match something else in a merged link than
    under lld's ThinLTO, if there is one."""
    text = re.sub(r"(?s)/\*.*?\*/", " ", " ".join(map(os.fsdecode, scripts)))
    outside_lists = re.sub(r"\*\s*\([^()]*\)", " ", text)  # `*(...)` lists only sections.
    found = chain(
        _file_patterns(modules, _words(outside_lists), output),
        _sections_of_renamed_statics(modules, _words(text)),
    )
    return next(found, "") if scripts else ""


def _words(script: str) -> list[str]:
    return sorted(set(re.findall(r'[^\s(),;{}"]+', script)))


def _file_patterns(modules: Sequence[Chosen], words: Sequence[str], output: str) -> Iterator[str]:
    """In a link of `out`, lld calls the object of `lib/a.o` `lib/out.lto.a.o`, and that of a merged
    module `out.lto.o`. Yields the words that match only one of the two."""
    patterns = [word for word in words if re.search(r"[*?[]|\.lto\.", word)]
    for path in (PurePath(module.name) for module in modules if module.thin):
        base = path.name if path.name.endswith(")") else path.stem  # The first is in an archive.
        own = os.path.normpath(path.with_name(f"{PurePath(output).name}.lto.{base}.o"))
        yield from (p for p in patterns if fnmatchcase(own, p) != fnmatchcase(f"{output}.lto.o", p))


def _sections_of_renamed_statics(modules: Sequence[Chosen], words: Sequence[str]) -> Iterator[str]:
    """The merge renames a static `hook` if that name is taken, and with it `.data.hook`."""
    ends = {word[dot.end() :]: word for word in words for dot in re.finditer(r"\b\.", word)}
    infos = [module.info for module in modules]
    uses = Counter(n for i in infos for n in ends.keys() & {*i.local, *i.defined, *i.undefined})
    for info in infos:
        statics = sorted(ends.keys() & info.local)
        taken = _native.library_names(info.triple, statics) if statics else []
        yield from (ends[name] for name in statics if uses[name] > 1 or name in taken)


def resolutions_apart(
    modules: Sequence[Chosen], groups: Sequence[Sequence[int]]
) -> list[Resolutions]:
    """A symbol that two groups mention must stay, as if a native object used it. That excepts dead
    ones, which lld's ThinLTO drops: they may use symbols that nothing defines.

    If one of the modules defines it, it also gets an `o`, for the program's own. The
    definition gets an `h` if only the groups need it, so that it can be hidden.
    """
    mentions = Counter(
        name for group in groups for name in {name for n in group for name, _ in modules[n].symbols}
    )
    with blame(NAME):
        dead = _native.dead_symbols([MergeInput(m.name, bytes(m.held), m.symbols) for m in modules])
    shared = {name for name, count in mentions.items() if count > 1} - dead
    defined = {name for module in modules for name, letters in module.symbols if "p" in letters}

    def added(name: str, letters: str) -> str:
        is_private = "p" in letters and set(letters).isdisjoint("xr")
        return "x" + "o" * (name in defined) + "h" * is_private if name in shared else ""

    return [
        [(name, letters + added(name, letters)) for name, letters in module.symbols]
        for module in modules
    ]
