"""The `graphpm` command. It may start anew on another allocator, so it loads little before that."""

from typing import NoReturn

from graphpm.cli.allocator import restart_on_jemalloc


def main() -> NoReturn:
    restart_on_jemalloc()
    from graphpm.cli.main import run

    run()


if __name__ == "__main__":
    main()
