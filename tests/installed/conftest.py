"""graphpm as users install it. These need root and take minutes, so `make wheel-test` runs them."""

import sys

import pytest
from support import ROOT, run

from graphpm.llvm.toolchain import MAJOR, wheel_for


@pytest.fixture(scope="session")
def wheel():
    (found,) = ROOT.glob(f"dist/{wheel_for(MAJOR)}")
    return found


@pytest.fixture(scope="session")
def wheelhouse(wheel, tmp_path_factory):
    """The wheel, with those of its dependencies. None of them may need a compiler."""
    folder = tmp_path_factory.mktemp("wheelhouse")
    run(sys.executable, "-m", "pip", "download", "--only-binary=:all:", "-d", folder, wheel)
    return folder


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    """Installs in a new virtual environment, and gives its folder of commands."""

    def install_(*words, name="venv"):
        folder = tmp_path_factory.mktemp("installed") / name
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin/python", "-m", "pip", "install", *words)
        return folder / "bin"

    return install_
