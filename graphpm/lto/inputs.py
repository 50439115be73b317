"""Gets the inputs of `link` ready for lld, which takes only files, and no IR as text."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from graphpm.api.options import Options
from graphpm.engine.modules import run_each
from graphpm.engine.run import Run
from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.source import Source, StrPath, blame
from graphpm.llvm.target import Target
from graphpm.observe.log import Log
from graphpm.pipeline.recipe import Recipe


@dataclass
class Inputs:
    arguments: list[str] = field(default_factory=list)
    """For lld, in the user's order."""
    files: dict[str, bytes] = field(default_factory=dict)
    """What lld is to read under some of those names."""
    triples: dict[str, str] = field(default_factory=dict)
    """By module."""
    undefined: set[str] = field(default_factory=set)
    """What the modules outside archives need, and no module has."""
    bitcode_bytes: int = 0
    """Of all the modules, with the archives' members that the link may not need."""
    logs: list[Log] = field(default_factory=list)
    run: Run | None = None


@dataclass
class _File:
    name: str
    modules: list[Source]  # Itself, or an archive's members.
    members: list[str] | None  # Their names within the archive.
    in_memory: bool


def prepare(given: Sequence[Source | StrPath], pre_link: Recipe, options: Options) -> Inputs:
    """Runs the pre-link pipeline, if there is one, and assembles text. That comes before symbols
    are resolved, as passes add and remove references."""
    files, inputs = list(_read(given)), Inputs()
    has_passes = bool(pre_link.text) or pre_link.prepares_modules
    pending = [
        (file, n)
        for file in files
        for n, module in enumerate(file.modules)
        if (has_passes if module.kind == "bitcode" else module.kind == "other" and not file.members)
    ]
    _survey(files, inputs)
    if pending:
        job = options.job(pre_link, "merge", Target())
        with options.start(last=False) as inputs.run:
            inputs.run.expect("pre-link", len(pending))
            finished = run_each(inputs.run, job, [file.modules[n] for file, n in pending])
        for (file, n), (output, log) in zip(pending, finished, strict=True):
            file.modules[n] = Source(log.module, _of_same_kind(output.data, file.modules[n]))
            file.in_memory = True
            inputs.logs.append(log)
        _survey(files, inputs)

    for file in files:
        inputs.arguments.append(file.name)
        contents = [module.data for module in file.modules]
        if file.in_memory and file.members is not None:
            contents = [_native.write_archive(list(zip(file.members, contents, strict=True)))]
        if file.in_memory:
            inputs.files[file.name] = contents[0]
    return inputs


def _of_same_kind(bitcode: bytes, original: Source) -> bytes:
    """A module that was compiled for ThinLTO is still owed an object file of its own."""
    thin = original.kind == "bitcode" and _native.is_thin_bitcode(original.data)
    return _native.mark_as_thin(bitcode) if thin else bitcode


def _read(given: Sequence[Source | StrPath]) -> Iterator[_File]:
    taken = {os.fspath(item) for item in given if not isinstance(item, Source)}
    for item in given:
        source = item if isinstance(item, Source) else Source.read(item)
        name = source.name
        if isinstance(item, Source):
            others = (f"{source.name} ({n})" for n in itertools.count(2))
            name = next(one for one in itertools.chain([name], others) if one and one not in taken)
            taken.add(name)
        name = f"./{name}" if name[0] in "-@=" else name
        in_memory = isinstance(item, Source) or not Path(item).is_file()
        if source.kind != "archive":
            yield _File(name, [source], None, in_memory)
            continue
        if in_memory:
            raise Error(f"{source.name}: an archive must be given as a file")
        with blame(source.name):
            members = _native.read_archive(source.name)
        modules = [Source(f"{source.name}({member.name})", member.data) for member in members]
        yield _File(name, modules, [member.name for member in members], in_memory=False)


def _survey(files: Sequence[_File], inputs: Inputs) -> None:
    bitcode = [(file, one) for file in files for one in file.modules if one.kind == "bitcode"]
    for _, module in bitcode:
        with module.as_bitcode():
            inputs.triples[module.name] = _native.bitcode_triple(module.data)
    _check_targets(inputs.triples)
    inputs.bitcode_bytes = sum(len(module.data) for _, module in bitcode)
    defined: set[str] = set()
    for file, module in bitcode:
        with module.as_bitcode():
            info = _native.inspect_bitcode(module.data)
        defined.update(info.defined)
        inputs.undefined.update(info.undefined if file.members is None else ())
    inputs.undefined -= defined


def _check_targets(triples: dict[str, str]) -> None:
    """clang is asked how to link for one target. Only the architecture matters to lld."""
    first: dict[str, str] = {}
    for name, triple in triples.items():
        if not triple:
            raise Error(f"{name}: it has no target triple, and a link needs one")
        if not triple.isprintable():
            raise Error(f"{name}: its target triple is corrupt: {triple!r}")
        parts = _native.parse_triple(triple)
        if parts.format != "elf":
            raise Error(f"{name}: it is for {triple}, and graphpm links only ELF programs")
        first.setdefault(parts.arch.replace("thumb", "arm"), name)
        if len(first) > 1:
            other = next(iter(first.values()))
            raise Error(f"mixed targets: {name} is for {triple}, but {other} for {triples[other]}")
