"""`graphpm doctor` finds each fault, and the command that it gives mends it."""

import os
import re
import socket
from pathlib import Path

import pytest
from distributed import Client
from local_cluster import Cluster
from support import BIN, graphpm, in_the_long_run, refusal, run

from graphpm.commands.arguments import parse_flags
from graphpm.commands.doctor_checks import compilers, installation, settings
from graphpm.commands.doctor_checks.trials import Trials
from graphpm.llvm import _build, toolchain


@pytest.fixture
def fake(tmp_path, monkeypatch):
    """Puts a script of that name first on the PATH."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")

    def fake_(name, script):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    return fake_


def states(printed):
    return {subject: state for state, subject in re.findall(r"^(\w+) +(\S+)  ", printed, re.M)}


@pytest.mark.parametrize("rustc", ["absent", in_the_long_run("rustc")])
def test_a_sound_machine(tmp_path, rustc):
    (tmp_path / "p.py").write_text("import graphpm as gp\n@gp.module_pass(at='pipeline-start')\n"
                                   "def never(module): raise SystemExit")  # fmt: skip
    flags = "-load-pass-plugin=p.py --cache-dir=cache --trace=trace.json"
    path = f"{BIN}:{Path(toolchain.find('clang')).parent}:{os.environ['PATH']}"
    variables = {"PATH": path, "GRAPHPM_FLAGS": flags, "RUSTC": rustc}
    done = graphpm("doctor", cwd=tmp_path, env=os.environ | variables)
    fine = "graphpm LLVM allocator clang clang++ tools options cache cluster".split()
    assert states(done.out) == dict.fromkeys(fine, "ok") | {
        "rustc": "note" if rustc == "absent" else "ok"
    }
    assert f"{_build.LLVM_VERSION}, at {toolchain.find('clang')}" in done.out
    assert {path.name for path in tmp_path.iterdir()} - {"__pycache__"} == {"p.py"}


def test_faults_are_counted_and_end_in_failure(fake, tmp_path):
    fake("rustc", "echo 'release: 1.99.0'; echo 'LLVM version: 99.1.0'")
    fake("clang", "echo 99.1.3")
    fake("graphpm-cc", "")
    done = graphpm("doctor", ok=False, env=os.environ | {"GRAPHPM_FLAGS": "--grain=fine"})
    assert (done.returncode, done.err) == (1, "graphpm: error: found 4 faults\n")
    faults = re.findall(r"^FAULT +(\S+)(?:.*\n +)+?\$ (\w+)", done.out, re.M)
    assert faults == [
        ("graphpm", "export"),
        ("clang", "export"),
        ("rustc", "rustup"),
        ("options", "unset"),
    ]
    assert "1.99.0 with LLVM 99.1.0" in done.out
    assert f"graphpm's LLVM {_build.LLVM_VERSION} cannot read its bitcode" in done.out


def test_an_older_clang_fits_and_the_remedy_for_a_newer_one_works(fake, tmp_path):
    fake("clang", 'exec clang-14 "$@"')
    (found,) = compilers.default_clang(Trials(tmp_path))
    assert (found.state, "is 14." in found.text) == ("ok", True)
    fake("clang", "echo 99.1.3")
    (found,) = compilers.default_clang(Trials(tmp_path))
    assert run("sh", "-c", f"{found.remedy}; clang -dumpversion").out == f"{_build.LLVM_VERSION}\n"


def test_it_names_the_wheel_for_a_newer_compiler(fake, tmp_path, monkeypatch):
    monkeypatch.setattr(_build, "SUPPORTED", [toolchain.MAJOR, 99])
    fake("clang", "echo 99.1.3")
    fake("rustc", "echo 'release: 3.0.0'; echo 'LLVM version: 99.1.0'")
    trials = Trials(tmp_path)
    for (found,) in compilers.default_clang(trials), compilers.rustc(trials, can_link=True):
        assert found.state == "FAULT"
        assert found.remedy.startswith("pip install graphpm-*+llvm99-*.whl")


def test_a_clang_that_cannot_compile(tmp_path, monkeypatch):
    (tmp_path / "stdio.h").write_text("#error no C library here")
    monkeypatch.setenv("CPATH", str(tmp_path))
    (found,) = compilers.clang(Trials(tmp_path))
    assert found.state == "FAULT"
    assert "no C library here" in found.text
    assert "build-essential" in found.remedy


def test_a_bridge_that_does_not_load(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys; sys.modules['graphpm.llvm._native'] = None"
    )
    done = graphpm("doctor", ok=False, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert states(done.out)["LLVM"] == "FAULT"
    assert "pip install --force-reinstall" in done.out
    assert "Traceback" not in done.out + done.err


def test_the_wheel_finds_its_tools_beside_clang(fake, tmp_path, monkeypatch):
    real = toolchain.find("clang")
    fake("ccache", "")
    (tmp_path / f"bin/clang-{toolchain.MAJOR}").symlink_to("ccache")
    fake("clang", "echo 14")
    (tmp_path / "other").mkdir()
    (tmp_path / f"other/clang-{toolchain.MAJOR}").symlink_to(real)
    monkeypatch.setattr(_build, "BINDIR", "")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{tmp_path}/other")
    assert os.path.realpath(toolchain.find("clang")) == os.path.realpath(real)
    assert next(compilers.tools()).state == "ok"
    monkeypatch.setenv("PATH", str(tmp_path))
    (found,) = compilers.clang(Trials(tmp_path))
    assert (found.state, f"clang={toolchain.MAJOR}" in found.remedy) == ("FAULT", True)


def test_an_allocator_of_the_users_own(monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", "")
    assert next(installation.memory_allocator()).remedy == "unset LD_PRELOAD"


def test_caches(tmp_path):
    (tmp_path / "file").touch()
    (found,) = settings.cache(str(tmp_path / "file/cache"))
    assert (found.state, "Not a directory" in found.text) == ("FAULT", True)

    (folder := tmp_path / "it's $(shared)").mkdir()
    (folder / "graphpm-entries").mkdir()
    (folder / "graphpm-entries/entry").write_bytes(bytes(200_000))
    folder.chmod(0o777)
    (found,) = settings.cache(str(folder))
    assert found.state == "FAULT"
    run("sh", "-c", found.remedy)
    (found,) = settings.cache(str(folder))
    assert (found.state, "holds 0.2 MB" in found.text) == ("ok", True)


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("-load-pass-plugin=p.py", "no_such_package"),
        ("--cahce-dir=cache", "--cahce-dir"),
        ("-passes=sora", "did you mean 'sroa'"),
    ],
)
def test_options_that_would_fail_each_link(tmp_path, monkeypatch, flag, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.py").write_text("import no_such_package")
    (found,) = settings.pipeline(Trials(tmp_path), parse_flags([flag], "GRAPHPM_FLAGS"))
    assert (found.state, cause in found.text) == ("FAULT", True)


def test_a_scheduler_that_is_no_cluster_is_refused():
    assert "a cluster's address" in refusal("doctor", "--scheduler=threads")


@pytest.mark.long
def test_clusters(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        port = closed.getsockname()[1]
    (found,) = settings.cluster(Trials(tmp_path), f"tcp://127.0.0.1:{port}")
    assert found.state == "FAULT"
    assert found.remedy.startswith(f"dask scheduler --host 127.0.0.1 --port {port}")
    with Cluster(tmp_path) as cluster:
        (found,) = settings.cluster(Trials(tmp_path), cluster.address)
        assert (found.state, found.remedy.startswith("dask worker")) == ("FAULT", True)
        cluster.add("one")
        with Client(cluster.address, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=120)
        (found,) = settings.cluster(Trials(tmp_path), cluster.address)
        assert (found.state, "workers: 1, threads: 1" in found.text) == ("ok", True)
