"""The `graphpm` command. It may start anew on another allocator, so it loads little before that."""

import sys
from typing import NoReturn

from graphpm.allocator import restart_on_jemalloc

_SERVE = "--serve-lld="  # graphpm-ld starts the engine so, with its end of a socket pair.


def main() -> NoReturn:
    if sys.argv[1:2] == ["cargo"]:  # The user's programs are not to run on our allocator.
        from graphpm.standins import rustc, words

        words.start(lambda given: rustc.cargo(given[1:]))
    restart_on_jemalloc()
    if len(sys.argv) == 2 and sys.argv[1].startswith(_SERVE):
        from graphpm.standins.lto import serve

        serve(int(sys.argv[1].removeprefix(_SERVE)))
    from graphpm.cli.main import run

    run()


if __name__ == "__main__":
    main()
