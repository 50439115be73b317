"""A job with nothing to schedule never imports the libraries that scheduling takes."""

import os

import pytest
from links import FULL, NATIVE, THIN, link
from support import graphpm, run

F = "int f(void) { return 0; }"
LISTING = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}


def heavy_imports(done):
    names = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert "graphpm.engine.loop" in names
    return {name.partition(".")[0] for name in names} & {"dask", "distributed", "networkx"}


@pytest.mark.parametrize("emit", ["bc", "obj"])
def test_small_modules_with_a_plugin(loops, tmp_path, emit):
    (tmp_path / "p.py").write_text(
        "import graphpm as gp\n@gp.function_pass(at='optimizer-last')\ndef look(fn): pass\n"
        "@look.finalizer\ndef end(module, records): print('end')"
    )
    (tmp_path / "other.bc").write_bytes(loops.read_bytes())
    words = ("opt", "-O2", loops, "other.bc", f"--emit={emit}", "-load-pass-plugin=p.py", "-o", "o")
    done = graphpm(*words, cwd=tmp_path, env=LISTING)
    assert (done.out, heavy_imports(done)) == ("end\nend\n", set())
    assert "dask" in heavy_imports(graphpm(*words, "--grain=1", cwd=tmp_path, env=LISTING))


@pytest.mark.parametrize("form", [FULL, THIN, NATIVE])
def test_a_small_link(cc, form):
    objects = cc("a.c", "int f(void); int main() { return f(); }", form), cc("b.c", F, form)
    assert not heavy_imports(graphpm("link", *objects, env=LISTING))
    run("./a.out")


def test_a_link_that_the_cache_answers(cc):
    main = cc("a.c", "int main() { puts(0); }", FULL)
    environment = LISTING | {"GRAPHPM_FLAGS": "--grain=1 --cache-dir=cache"}
    assert "dask" in heavy_imports(link(main, env=environment))
    assert not heavy_imports(link(main, env=environment))
