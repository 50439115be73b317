"""The `graphpm` command. It may start anew on another allocator, so it loads little before that."""

import os
import signal
import stat
import sys

from graphpm.allocator import collect_seldom, restart_on_jemalloc
from graphpm.errors import as_error

_SERVE = "--serve-lld="  # graphpm-ld starts the engine so, with its end of a socket pair.
_STAND_IN = "--stand-in="  # graphpm-cc hands over so, with its own path.
_SMALL_BYTES = 1 << 16  # Up to here, starting anew costs more than jemalloc saves.


def _is_small(words: list[str]) -> bool:
    """Whether it is `opt` on little input, as in a lit test. Any word may name an input."""
    if words[:1] != ["opt"] or any(word.startswith("@") for word in words):
        return False
    inputs = [word for before, word in zip(words, words[1:], strict=False) if before != "-o"]
    files = [os.stat(word) for word in inputs if os.path.exists(word)]
    try:
        files += [os.fstat(0)] if "-" in inputs or not files else []
    except OSError:
        return False
    regular = all(stat.S_ISREG(one.st_mode) for one in files)
    return regular and sum(one.st_size for one in files) < _SMALL_BYTES


def main() -> None:
    if "".join(sys.argv[1:2]).startswith(_STAND_IN):
        from graphpm.commands.standins import cc

        sys.argv[:2] = [sys.argv[1].removeprefix(_STAND_IN)]
        cc.main()
    if sys.argv[1:2] == ["cargo"]:  # The user's programs are not to run on our allocator.
        from graphpm.commands.standins import rustc, words

        words.start(lambda given: rustc.cargo(given[1:]))
    # Ctrl-C waits, even through the new start, until `conclude` is ready to answer it.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    if not _is_small(sys.argv[1:]):
        restart_on_jemalloc()
    collect_seldom()
    try:
        if len(sys.argv) == 2 and sys.argv[1].startswith(_SERVE):
            from graphpm.commands.standins.lto import serve

            serve(int(sys.argv[1].removeprefix(_SERVE)))
        from graphpm.commands.main import run

        run()
    except Exception as problem:  # Even an import can run out of memory or files.
        if not (error := as_error(problem)):
            raise
        sys.exit(f"graphpm: error: {error}")


if __name__ == "__main__":
    main()
