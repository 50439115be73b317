"""`graphpm cargo`, and `graphpm-rustc`, which it has Cargo put in front of rustc.

Cargo is told to use fat LTO, so it compiles every crate to bitcode. Where rustc would then merge
and optimize that bitcode, it is told to hand it to the linker, which is graphpm. The standard
library joins in, as its objects carry their bitcode.
"""

import json
import os
import shutil
import subprocess
import tempfile
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from graphpm.commands.standins import cargo_config, identity
from graphpm.commands.standins.rustc_call import Call, beside, expanded
from graphpm.commands.standins.words import (
    FROM_RUSTC,
    asks_for_passes,
    become,
    notice,
    own_flags,
    start,
)
from graphpm.errors import Error

_USERS_WRAPPER = "_GRAPHPM_RUSTC_WRAPPER"
_DIGEST = "_GRAPHPM_ID"


def cargo(words: list[str]) -> NoReturn:
    named = os.environ.get("CARGO", "cargo")
    if not (program := shutil.which("cargo" if Path(named).name == "graphpm-cargo" else named)):
        raise Error("cargo is not on the PATH")
    flags, wrapper = own_flags(), beside("graphpm-rustc")
    if (users := cargo_config.workspace_wrapper(words)) != wrapper:
        os.environ[_USERS_WRAPPER] = users
    # Cargo keeps what is built with a workspace wrapper apart from the rest.
    os.environ.update({cargo_config.VARIABLE: wrapper, _DIGEST: identity.digest(flags)})
    os.environ["CARGO"] = program  # Only with this does sccache take a wrapper for a Rust compiler.
    if asks_for_passes(flags):
        _require_members(program, words)
    for profile in ("RELEASE", "DEV") if asks_for_passes(flags) else ("RELEASE",):
        os.environ.setdefault(f"CARGO_PROFILE_{profile}_LTO", "fat")
    become(program, words)


def _require_members(cargo: str, words: Sequence[str]) -> None:
    """Cargo calls graphpm only for a workspace's own packages, but `-p` can name any other."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-p", "--package", action="append", nargs="?", default=[])
    parser.add_argument("--manifest-path", nargs="?")
    given, others = parser.parse_known_args(words)
    if not {"build", "b", "rustc"}.intersection(others):  # The rest take only members.
        return

    def ask(*question: str) -> bytes:
        where = [f"--manifest-path={given.manifest_path}"] if given.manifest_path else []
        return subprocess.run([cargo, *question, *where], capture_output=True).stdout

    for name in filter(None, given.package):
        about = json.loads(ask("metadata", "--format-version=1") or "{}")
        own = os.fsdecode(ask("pkgid", name)).strip()
        if about and own and own not in about["workspace_members"]:
            raise Error(f"{name}: graphpm's passes cannot run on a package outside the workspace")


def cargo_main() -> NoReturn:
    """`graphpm-cargo`, for tools such as maturin, which take one word from the variable CARGO."""
    start(cargo)


def main() -> NoReturn:
    start(_wrap)


def _wrap(command: list[str]) -> int:
    if not command:
        raise Error("graphpm-rustc is for Cargo to run: use `graphpm cargo`")
    command[:0] = filter(None, [os.environ.get(_USERS_WRAPPER)])
    if not (program := shutil.which(command[0])):
        raise Error(f"{command[0]} is not on the PATH")
    call = Call(given := list(expanded(command[1:])))
    if asks_for_passes(own_flags()) and call.is_final and (obstacle := call.against_passes):
        raise Error(f"{call.crate}: graphpm's passes cannot run, because of {obstacle}")
    if not (call.is_final and call.links):
        become(program, command[1:])
    if call.wants_lto and call.obstacle:
        notice(f"{call.crate} is left to rustc's own LTO, because of {call.obstacle}")
    elif call.wants_lto:
        os.environ[FROM_RUSTC] = "1"
        given = call.for_graphpm()
    with tempfile.NamedTemporaryFile(prefix="graphpm-") as file:
        if any(word.startswith("@") for word in command[1:]):  # They did not fit a command line.
            before = given[: bool(os.environ.get(_USERS_WRAPPER))]  # That one needs rustc's name.
            file.write(os.fsencode("\n".join(given[len(before) :])))
            file.flush()
            given = [*before, f"@{file.name}"]
        status = subprocess.run([program, *given], close_fds=False, check=False).returncode
    if call.packs_debug_info:
        shutil.rmtree(call.dwo_folder, ignore_errors=True)
    if not status and call.dependencies.is_file():
        # So a changed option or plugin builds it again, even if graphpm has had no part this time.
        with call.dependencies.open("a") as dependencies:
            dependencies.write(f"\n# env-dep:{_DIGEST}={os.environ.get(_DIGEST, '')}\n")
    return status
