"""Which of the user's passes have run on a link's inputs, as graphpm-cc has recorded in them.

A build gives the same options to its compiles and its links. So a link that is asked for a pass
which it cannot run looks here: if no input has had the pass either, it has been skipped.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.source import Source, blame
from graphpm.lto.lld import Request
from graphpm.pipeline.recipe import Recipe


def of_pipeline(recipe: Recipe) -> str:
    """What a receipt, and a message, calls a pipeline of the user's own."""
    return f"the pipeline '{recipe.text}'" + " with its edits" * bool(recipe.edits)


def of_plugin(plugin: Source) -> str:
    return f"the plugin {Path(plugin.name).name}"


def written(names: Iterable[str]) -> str:
    """The text of a receipt. A pass at an extension point goes by its own text."""
    return "".join(f"{json.dumps(name)}\n" for name in names)


def found(request: Request, wanted: Collection[str]) -> set[str]:
    """Those of the `wanted` that some input has been through."""
    missing = set(wanted)
    for file in _inputs(request) if missing else ():
        with blame(file.name):
            lines = _native.recorded_passes(file.data).splitlines()
        missing = {name for name in missing if json.dumps(name) not in lines}
        if not missing:
            break
    return set(wanted) - missing


def require(request: Request, wanted: Sequence[str], cause: str = "") -> None:
    present = found(request, wanted)
    if missing := [name for name in wanted if name not in present]:
        name = missing[0] if missing[0].startswith("the ") else f"'{missing[0]}'"
        raise Error(f"{name} did not run: {cause}graphpm-cc has not run it on any input")


def passed_on(request: Request, ran: Sequence[str], code: bytes) -> bytes:
    """For `-r`, whose output is a later link's input. lld itself keeps native objects' receipts."""
    of_bitcode = (_native.recorded_passes(module.read().data) for module in request.modules)
    text = "".join(dict.fromkeys([*of_bitcode, written(ran)]))
    return _native.with_receipt(code, text) if text else code


def native_triple(request: Request) -> str:
    """Of a link that has no IR. An object names only its architecture."""
    for file in _inputs(request):
        with suppress(_native.LLVMError):
            return f"{_native.object_architecture(file.data)}-unknown-linux-gnu"
    return ""


def _inputs(request: Request) -> Iterator[Source]:
    yield from (module.read() for module in request.modules)
    archives: dict[str, None] = {}
    for name in request.without_ir:
        if Path(name).is_file():
            yield Source.read(name)
        else:  # lld calls a member ARCHIVE(MEMBER).
            ends = (end for end, letter in enumerate(name) if letter == "(")
            archives |= dict.fromkeys(name[:end] for end in ends if Path(name[:end]).is_file())
    for archive in archives:
        with blame(archive):
            members = _native.read_archive(archive)
        yield from (Source(f"{archive}({one.name})", one.data) for one in members)
