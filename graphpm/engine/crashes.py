"""Turns a module's failed run into a reproducer, and a reproducer back into a job.

The format takes its keys from fields, and its pickles hold those of Python passes. So renaming a
field needs a migration here.
"""

import logging
import os
import pickle
import re
import shlex
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, NoReturn

from graphpm.errors import Crash, Error
from graphpm.llvm import _native
from graphpm.llvm.source import Source, StrPath
from graphpm.llvm.target import Target
from graphpm.observe.instrumentation import Instrumentation
from graphpm.pipeline.editing import Edit
from graphpm.pipeline.recipe import Extension, Recipe
from graphpm.plan.scheduling.built_in import SCHEDULES
from graphpm.python_passes import declare, variables
from graphpm.python_passes.builtins import link_builtin_bitcode
from graphpm.python_passes.catalog import Catalog
from graphpm.python_passes.declare import Declared
from graphpm.python_passes.parameters import Option
from graphpm.python_passes.user_code import Portable
from graphpm.serialization import pickling, public_names, shapes
from graphpm.serialization import reproducer as stored_form
from graphpm.serialization.files import PRIVATE, write_file
from graphpm.serialization.versions import REPRODUCER
from graphpm.tasks.job import Job
from graphpm.tasks.load.merge import MergeSettings

_OF_RECIPE = ("text", "llvm_options", "role", "tuning", "profile")
_OF_JOB = ("emit", "grain", "audit")
_INTERNAL_NAMES = {  # The keys are in users' files.
    "Analysis": declare.Analysis,
    "Configured": declare.Configured,
    "Hooks": declare.Hooks,
    "Option": Option,
    "PythonPass": declare.PythonPass,
    "_Shape": type(declare.CFG),
    "with_cache": pickling.with_cache,
}
_NO_VETOER = [pickle.dumps(None, protocol) for protocol in range(2, pickle.HIGHEST_PROTOCOL + 1)]
_HARMLESS_VALUE = r"-?[\d.]*|true|false"  # Any other may name a program, or a file to write.
# These start a viewer or write files of their own accord.
_ACTING_OPTIONS = r"view|dot|load|exec|dump|file|path|dir|output|write"
_ACTING_PASSES = r"(?<![\w-])(view-[\w-]+|dot-[\w-]+|insert-gcov-profiling)"


@dataclass(frozen=True)
class Reproducer:
    """One module's run."""

    name: str
    job: Job
    inputs: Sequence[Any]  # See `ModuleInput.stored`.
    debug: Sequence[str]
    count: int  # Of the optional passes that were numbered before this module.
    timeout: float | None
    vetoer: Instrumentation | None

    def pack(self, message: str) -> bytes:
        job, recipe = self.job, self.job.recipe
        own = [name for name, function in SCHEDULES.items() if function is job.schedule.value]
        fields = {key: value for key, value in vars(self).items() if key != "job"}
        fields["job"] = {key: getattr(job, key) for key in _OF_JOB} | {"target": job.target}
        fields["pipeline"] = {key: getattr(recipe, key) for key in (*_OF_RECIPE, "edits")} | {
            key: list(map(astuple, getattr(recipe, key)))
            for key in ("extensions", "offered", "libraries", "native_plugins")
        }
        fields["schedule"] = own[0] if own else _pickled(job.schedule.value)
        members = [one for one in recipe.catalog.members if one is not link_builtin_bitcode]
        hooks = [dict(getattr(one, "hooks", ())) for one in members]
        fields["python"] = _pickled((members, hooks)) if members else b""
        fields["vetoer"] = _pickled(self.vetoer)
        about = {"message": message, "llvm": _native.LLVM_VERSION, "variables": self.variables}
        return stored_form.pack(fields | about)

    @property
    def variables(self) -> list[str]:
        """The names of the user's Python variables whose values it holds."""
        members = self.job.recipe.catalog.members
        hooks = (hook for one in members for hook in getattr(one, "hooks", {}).values() if hook)
        code = [*(one.function for one in members), *hooks, self.job.schedule.value]
        own = [
            one for one in code if not str(getattr(one, "__module__", "")).startswith("graphpm.")
        ]
        return variables.holding_data([*own, *filter(None, [self.vetoer])])

    @classmethod
    def unpack(cls, source: Source, plugins: Sequence[Declared], *, trust: bool) -> "Reproducer":
        """`plugins`, if any, stand in for the stored Python passes."""
        fields = stored_form.unpack(source)
        try:
            if not trust and (risk := _risk(fields, with_python=not plugins)):
                held = (
                    f" (with the variables {', '.join(fields['variables'])})"
                    if fields.get("variables")
                    else ""
                )
                raise Error(
                    f"{source.name}: it holds {risk}{held}, which could do anything that you can. "
                    f"If you trust whoever made it, add --trust"
                )
            if fields["llvm"] != _native.LLVM_VERSION:
                logging.getLogger("graphpm").warning(
                    "%s: it was made with LLVM %s, whose passes may differ",
                    source.name,
                    fields["llvm"],
                )
            stored, job, schedule = fields["pipeline"], fields["job"], fields["schedule"]
            members = plugins or _passes(fields["python"], source.name)
            recipe = Recipe(
                catalog=Catalog([*members, link_builtin_bitcode]),
                extensions=tuple(Extension(*one) for one in stored["extensions"]),
                offered=tuple(Extension(*one) for one in stored["offered"]),
                libraries=tuple(Source(*one) for one in stored["libraries"]),
                native_plugins=tuple(Source(*one) for one in stored["native_plugins"]),
                edits=tuple(Edit(*one) for one in stored["edits"]),
                **{key: stored[key] for key in _OF_RECIPE},
            )
            if schedule not in SCHEDULES:
                schedule = _unpickled(schedule, f"{source.name}: its schedule")
            job = Job(
                recipe,
                schedule=Portable(SCHEDULES.get(schedule, schedule)),
                target=Target(*job["target"]),
                **{key: job[key] for key in _OF_JOB},
            )
            inputs, debug, count, timeout = (
                fields[key] for key in ("inputs", "debug", "count", "timeout")
            )
            vetoer = _unpickled(fields["vetoer"], f"{source.name}: its instrumentation")
            shapes.require(job.target, Target)
            return cls(fields["name"], job, inputs, debug, count, timeout, vetoer)
        except (KeyError, TypeError, ValueError, AttributeError, IndexError):
            raise REPRODUCER.damaged(source.name) from None


def _risk(fields: dict[str, Any], *, with_python: bool = True) -> str:
    """What it holds that could run a program or write a file, if it holds any such thing."""
    pipeline, inputs = fields["pipeline"], fields["inputs"]
    options = pipeline["llvm_options"]
    with_text = [name for name, value in options if not re.fullmatch(_HARMLESS_VALUE, value)]
    with_text += (name for name, _ in options if re.search(_ACTING_OPTIONS, name))
    texts = repr([pipeline[key] for key in ("text", "extensions", "offered", "edits")])
    acting = re.search(_ACTING_PASSES, texts)
    risks = {
        "Python passes": with_python and fields["python"] != b"",
        "a C++ plugin": pipeline["native_plugins"],
        "a schedule in Python": fields["schedule"] not in SCHEDULES,
        "an instrumentation in Python": fields["vetoer"] not in _NO_VETOER,
        f"LLVM's option -{''.join(with_text[:1])}": with_text,
        f"the pass '{acting and acting[0]}'": acting,
        "a place for temporary files": len(inputs) > 2 and MergeSettings(*inputs[2]).temps,
    }
    return next((risk for risk, is_there in risks.items() if is_there), "")


def _pickled(value: object) -> bytes | None:
    """A pass that holds a lock or a file cannot be stored, and the rest is still worth having."""
    try:
        return public_names.dumps(value, _INTERNAL_NAMES)
    except Exception:
        return None


def _unpickled(data: bytes | None, what: str) -> Any:
    if data is None:
        raise Error(f"{what} could not be stored")
    try:
        return public_names.loads(data, _INTERNAL_NAMES)
    except Exception as problem:
        raise Error(f"{what} cannot be loaded here ({problem})") from None


def _passes(data: bytes | None, name: str) -> list[Declared]:
    try:
        members, hooks = ([], []) if data == b"" else _unpickled(data, f"{name}: its Python passes")
    except Error as problem:
        raise Error(f"{problem}; give their file with -load-pass-plugin") from None
    for member, own in zip(members, hooks, strict=True):
        getattr(member, "hooks", {}).update(own)
    return list(members)


@dataclass
class CrashHandler:
    """What a run does about a crash."""

    path: StrPath | None = None  # Of the reproducer.
    wanted: bool = True
    leave: Callable[[Crash], object] | None = None  # In place of the usual way out.

    def explained(self, crash: Crash, reproducer: Callable[[], Reproducer]) -> Crash:
        """Writes the reproducer, and adds its name to the message."""
        if not self.wanted:
            return crash
        default = Path(tempfile.gettempdir(), f"graphpm-crash-{os.urandom(4).hex()}.repro")
        path = os.fspath(self.path or default)
        try:
            case = reproducer()
            write_file(path, packed := case.pack(str(crash)), access=PRIVATE)
        except Error as problem:
            return Crash(f"{crash}\nno reproducer was written: {problem}")
        held = (
            f"\nits reproducer has the values of {', '.join(names)}"
            if (names := case.variables)
            else ""
        )
        trust = " --trust" if _risk(stored_form.unpack(Source(path, packed))) else ""
        explained = Crash(
            f"{crash}{held}\nto run it again: graphpm replay{trust} {shlex.quote(path)}"
        )
        explained.reproducer = path
        return explained

    def die(self, crash: Crash) -> NoReturn:
        """After a crash in this very process, whose memory can no longer be trusted."""
        if self.leave:
            self.leave(crash)
        with suppress(OSError):
            print(f"graphpm: error: {crash}", file=sys.stderr, flush=True)
            sys.stdout.flush()
        os._exit(1)
