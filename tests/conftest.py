import os
import tempfile
from collections import defaultdict
from zlib import crc32

import pytest
from browsing import browser, launch, show, visit  # noqa: F401
from hypothesis import settings
from support import GOOGLETEST, UNOPTIMIZED, compile_file, compile_text, unoptimized

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def c_module(tmp_path_factory):
    """A real C module: stb's Ogg Vorbis decoder."""
    output = tmp_path_factory.mktemp("c") / "vorbis.bc"
    return compile_file("/usr/include/stb/stb_vorbis.h", output, "-xc", *UNOPTIMIZED, "-emit-llvm")


@pytest.fixture(scope="session")
def cxx_module(tmp_path_factory):
    """A real C++ module: googletest's value printers."""
    source = GOOGLETEST / "src/gtest-printers.cc"
    output = tmp_path_factory.mktemp("cxx") / "printers.bc"
    includes = (f"-I{GOOGLETEST}", f"-I{GOOGLETEST}/include")
    return compile_file(source, output, *UNOPTIMIZED, "-emit-llvm", *includes)


@pytest.fixture(scope="session")
def loops(tmp_path_factory):
    """A small whole program."""
    return unoptimized("loops", tmp_path_factory.mktemp("loops"))[0]


@pytest.fixture(autouse=True, scope="session")
def _own_temporary_folder(tmp_path_factory):
    """Passes that fail on purpose leave their reproducers there."""
    tempfile.tempdir = os.environ["TMPDIR"] = str(tmp_path_factory.mktemp("tmp"))


@pytest.fixture
def cc(tmp_path, monkeypatch):
    """Compiles text in the test's folder, where graphpm-ld gives each function a shard."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAPHPM_FLAGS", "--grain=1")

    def compile_(name, text, *flags):
        prelude = "int puts(const char *), printf(const char *, ...);\n" * name.endswith(".c")
        return compile_text(tmp_path, name, prelude + text, "-O2", "-fPIC", *flags).name

    return compile_


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test that is marked `sampled(n)`, all but every nth case are `long`."""
    matrices = defaultdict(list)
    for item in items:
        if item.get_closest_marker("sampled") and not item.get_closest_marker("long"):
            matrices[item.function].append(item)
    for cases in matrices.values():
        cases.sort(key=lambda case: crc32(case.name.encode()))  # Not along one side of the matrix.
        step = cases[0].get_closest_marker("sampled").args[0]
        for case in (case for number, case in enumerate(cases) if number % step):
            case.add_marker(pytest.mark.long)
