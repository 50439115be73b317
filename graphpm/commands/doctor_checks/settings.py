"""Checks of what the user has set: plugins, the cache and the cluster."""

import os
import shlex
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from graphpm.commands.doctor_checks.finding import Finding, origin
from graphpm.commands.doctor_checks.installation import SAMPLE
from graphpm.commands.doctor_checks.trials import Failed, Trials, command
from graphpm.errors import Error

_SET_CACHE = 'export GRAPHPM_FLAGS="$GRAPHPM_FLAGS --cache-dir=$HOME/.cache/graphpm"'


def pipeline(trials: Trials, flags: Namespace) -> Iterator[Finding]:
    """Loads the plugins and builds the pipeline that GRAPHPM_FLAGS asks for, and runs no pass."""
    words = [f"-load-pass-plugin={name}" for name in flags.load_pass_plugin]
    words += (f"-passes-ep-{point}={text}" for point, text in flags.extensions)
    words += flags.llvm_options
    named = {"-passes": flags.passes, "--graph": flags.graph}
    chosen = [f"{option}={value}" for option, value in named.items() if value is not None]
    if not (words or chosen):
        return
    try:
        trials.run(command("graphpm"), "opt", "-print-pipeline-passes", *words,
                   *(chosen or ["-passes=lto<O2>"]), trials.write("sample.ll", SAMPLE),
                   here=True)  # fmt: skip
    except Failed as problem:
        yield Finding("FAULT", "options", f"GRAPHPM_FLAGS: {problem}", "unset GRAPHPM_FLAGS")
    else:
        yield Finding("ok", "options", f"built a pipeline with {shlex.join([*words, *chosen])}")


def cache(given: str | None) -> Iterator[Finding]:
    """Only a file of no name is written: a run might prune the cache to the default size."""
    if not given:
        text = "none is set. With one, a relink redoes only what has changed"
        yield Finding("note", "cache", text, _SET_CACHE)
        return
    folder = Path(given).absolute()
    from graphpm.serialization.cache import Store  # It loads LLVM, which is known to work by now.

    entries = (store := Store(folder)).entries
    nearest = next(path for path in (entries, *entries.parents) if os.path.lexists(path))
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(bytes(4096))
        sizes = [path.stat().st_size for path in entries.glob("*")]
    except OSError as problem:
        mine = f'sudo install -d -o "$USER" {shlex.quote(str(folder))} {shlex.quote(str(entries))}'
        remedy = mine if isinstance(problem, PermissionError) else _SET_CACHE
        yield Finding("FAULT", "cache", f"cannot write in {nearest}: {problem.strerror}", remedy)
        return
    text = f"{folder} can be written, and holds {sum(sizes) / 1e6:.1f} MB"
    if danger := store.danger():
        yield Finding("FAULT", "cache", f"{text}\nit is not used, as {danger[0]}", danger[1])
    else:
        yield Finding("ok", "cache", text)


def cluster(trials: Trials, address: str | None) -> Iterator[Finding]:
    # The schedulers load LLVM, which is known to work by now.
    from graphpm.schedulers.machine import available_cpus

    if not address or ":" not in address:
        yield Finding("ok", "cluster", f"none is set; this machine's CPUs: {available_cpus()}")
        return
    from graphpm.schedulers.cluster.connection import census

    try:
        place = urlsplit(address if "://" in address else f"//{address}")
        host, port = shlex.quote(place.hostname or "127.0.0.1"), place.port or 8786
    except ValueError:
        host, port = "127.0.0.1", 8786
    remedy = f"dask scheduler --host {host} --port {port} --no-dashboard"
    try:
        workers, threads = census(address)
        remedy = f"dask worker {shlex.quote(address)} --no-dashboard"
        if not workers:
            raise Failed("it has no workers")
        python = "python{}.{}".format(*sys.version_info)
        remedy = f"{python} -m pip install --force-reinstall {origin()}  # on each worker"
        trials.write("sample.ll", SAMPLE)
        words = (command("graphpm"), "opt", "-O2", "sample.ll", "-S", "--grain=1")
        if trials.run(*words, "--scheduler", address) != trials.run(*words):
            raise Failed("its workers give other IR than this machine does")
    except (Failed, Error) as problem:
        yield Finding("FAULT", "cluster", f"{address}\n{problem}", remedy)
    else:
        text = f"{address} (workers: {workers}, threads: {threads})"
        yield Finding("ok", "cluster", f"{text}\noptimized a module there, with the same result")
