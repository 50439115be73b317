"""pip compiles the bridge against the system's LLVM, from the source archive or from git."""

import sys

import pytest
from support import ROOT, run

BUILD = "import sys, scikit_build_core.build as backend; print(backend.build_sdist(sys.argv[1]))"


@pytest.mark.parametrize("origin", ["archive", "git"])
def test_it_installs_and_works(install, origin, tmp_path):
    given = f"git+{ROOT.as_uri()}"
    if origin == "archive":
        given = tmp_path / run(sys.executable, "-c", BUILD, tmp_path, cwd=ROOT).out.split()[-1]
    said = run(install(given) / "graphpm", "doctor", cwd=tmp_path).out
    assert "libLLVM" in said
    assert "ran a C program" in said
