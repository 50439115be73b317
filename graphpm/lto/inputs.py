"""Gets a link's inputs ready for lld, and then the modules that lld chose ready for the merge."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.source import Source, StrPath
from graphpm.lto.resolution import Resolved, members_by_offset, sources
from graphpm.run.driver import Run
from graphpm.run.job import Job
from graphpm.run.modules import run_each
from graphpm.run.steps import Done, Log
from graphpm.run.whole import envelope_for_merge, envelope_of
from graphpm.schedulers.scheduler import Task
from graphpm.serialization.envelope import Envelope


@dataclass
class Inputs:
    arguments: list[str] = field(default_factory=list)
    """For lld, in the user's order."""
    names: dict[str, str] = field(default_factory=dict)
    """The user's name for each temporary file."""
    envelopes: dict[str, bytes] = field(default_factory=dict)
    """For those temporary files that hold IR."""
    triples: dict[str, str] = field(default_factory=dict)
    """By module."""
    logs: list[Log] = field(default_factory=list)


def prepare(run: Run, given: Sequence[Source | StrPath], pre_link: Job, scratch: Path) -> Inputs:
    """Runs the pre-link pipeline, if there is one, and assembles text. That comes before symbols
    are resolved, as passes add and remove references."""
    inputs = Inputs()
    pending: dict[str, Source] = {}
    has_passes = bool(pre_link.recipe.text) or pre_link.recipe.prepares_modules

    def needs_passes(source: Source) -> bool:
        return source.kind == "other" or (source.kind == "bitcode" and has_passes)

    def stand_in(source: Source) -> str:
        path = str(scratch / f"input-{len(inputs.names)}.o")
        inputs.names[path] = source.name
        if needs_passes(source):
            pending[path] = source
        else:
            Path(path).write_bytes(source.data)
        return path

    for item in given:
        source = item if isinstance(item, Source) else Source.read(item)
        in_file = not isinstance(item, Source) and Path(item).is_file()
        if source.kind == "archive" and not in_file:
            raise Error(f"{source.name}: an archive must be given as a file")
        members = [*members_by_offset(source.name).values()] if source.kind == "archive" else []
        for module in members or [source]:
            if module.kind == "bitcode":
                with module.as_bitcode():
                    inputs.triples[module.name] = _native.bitcode_triple(module.data)
        if has_passes and any(member.kind == "bitcode" for member in members):
            objects = [member for member in members if member.kind != "other"]
            inputs.arguments += ["--start-lib", *map(stand_in, objects), "--end-lib"]
        elif needs_passes(source) or not in_file:
            inputs.arguments.append(stand_in(source))
        else:
            inputs.arguments.append(f"./{source.name}" if source.name[0] in "-@=" else source.name)
    check_targets(inputs.triples)

    run.expect("pre-link", len(pending))
    job = replace(pre_link, emit="merge")
    for path, (output, log) in zip(pending, run_each(run, job, [*pending.values()]), strict=True):
        inputs.logs.append(log)
        inputs.triples[log.module] = output.triple
        inputs.envelopes[path] = output.parts[0]
        Path(path).write_bytes(Envelope.unpack(output.parts[0]).bitcode)
    check_targets(inputs.triples)
    return inputs


def check_targets(triples: dict[str, str]) -> None:
    """Vendors may differ, as clang's and rustc's do."""
    first: dict[tuple[str, ...], str] = {}
    for name, triple in triples.items():
        if not triple:
            raise Error(f"{name}: it has no target triple, and a link needs one")
        if not triple.isprintable():
            raise Error(f"{name}: its target triple is corrupt: {triple!r}")
        parts = _native.parse_triple(triple)
        if parts.format != "elf":
            raise Error(f"{name}: it is for {triple}, and graphpm links only ELF programs")
        first.setdefault((parts.arch.replace("thumb", "arm"), parts.os), name)
        if len(first) > 1:
            other = next(iter(first.values()))
            raise Error(f"mixed targets: {name} is for {triple}, but {other} for {triples[other]}")


@dataclass(frozen=True)
class Chosen:
    """A module that is part of the link."""

    resolved: Resolved
    source: Source
    info: _native.BitcodeInfo


def chosen(inputs: Inputs, modules: Sequence[Resolved]) -> list[Chosen]:
    def inspect(module: Resolved, source: Source) -> Chosen:
        with source.as_bitcode():
            return Chosen(module, source, _native.inspect_bitcode(source.data))

    return list(map(inspect, modules, sources(modules, inputs.names)))


def collect(run: Run, inputs: Inputs, modules: Sequence[Chosen]) -> list[bytes]:
    """An envelope for each. Only ThinLTO's bitcode needs enough work to be worth a task."""
    log = Log("")
    missing = [module for module in modules if module.resolved.label not in inputs.envelopes]
    tasks = [Task(m.resolved.label, _pack, (m.source,)) for m in missing if m.info.thin]
    keys = [task.key for task in tasks]
    converted = zip(keys, run.compute(tasks, keys, log), strict=True)
    run.publish(log)
    known = inputs.envelopes | {key: done.value for key, done in converted}
    return [
        known.get(m.resolved.label) or envelope_of(m.source.name, m.source.data, m.info)
        for m in modules
    ]


def _pack(source: Source) -> Done[bytes]:
    log = Log(source.name)
    with log.span("pack", "io"), source.as_bitcode():
        envelope = envelope_for_merge(source.name, source.data)
    return log.done(envelope)
