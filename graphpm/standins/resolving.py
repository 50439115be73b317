"""The start of a link that `graphpm-ld` has found bitcode in.

lld takes about as long to resolve the symbols as Python takes to load the rest of graphpm, so the
two go side by side.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from graphpm.cli.main import conclude
from graphpm.errors import Error
from graphpm.lto.command import LinkCommand
from graphpm.lto.lld import Linker
from graphpm.lto.options import LtoOptions
from graphpm.standins.words import expanded

if TYPE_CHECKING:
    from graphpm.run.timeline import Progress


def main(words: list[str]) -> NoReturn:
    conclude(partial(_link, words))


def _link(words: list[str], progress: "Progress | None") -> str:
    if any("rsp-quoting" in word and "posix" not in word for word in words):
        raise Error("graphpm reads response files with --rsp-quoting=posix only")
    options, kept = LtoOptions.take_from(list(expanded(words)))
    command = LinkCommand([], kept, options)
    with tempfile.TemporaryDirectory(prefix="graphpm-") as folder, ThreadPoolExecutor(1) as pool:
        linker = Linker(command, [], {}, Path(folder), command.output)
        linker.resolve_ahead(pool)
        from graphpm.standins import lto

        return lto.link(linker, Path(folder), progress)
