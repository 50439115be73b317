"""What a check finds, and the commands that mend the usual faults."""

import json
import os
import shlex
import shutil
import sys
from importlib.metadata import distribution
from typing import Literal, NamedTuple


class Finding(NamedTuple):
    state: Literal["ok", "note", "FAULT"]  # A note is of something that is absent, but optional.
    subject: str
    text: str
    remedy: str = ""  # A command for the shell.


def install(debian: str, conda: str) -> str:
    """conda-forge has each of these packages for any Linux."""
    if not shutil.which("apt-get"):
        return f"conda install -c conda-forge {conda}"
    return f"{'sudo ' if os.geteuid() else ''}apt-get install {debian}"


def reinstall() -> str:
    return f"{shlex.quote(sys.executable)} -m pip install --force-reinstall {origin()}"


def origin() -> str:
    """The wheel, folder or URL that pip installed graphpm from, as a word for the shell."""
    record = json.loads(distribution("graphpm").read_text("direct_url.json") or "{}")
    if vcs := record.get("vcs_info"):
        return shlex.quote(f"{vcs['vcs']}+{record['url']}@{vcs['commit_id']}")
    return shlex.quote(record.get("url", "graphpm-*.whl"))
