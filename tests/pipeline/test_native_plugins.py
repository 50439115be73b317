"""C++ plugins and LLVM's own options work as in `opt`."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support import graphpm, native_plugin, refusal, tool

import graphpm as gp


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return native_plugin("greet", tmp_path_factory.mktemp("plugin"))


def test_a_plugin_with_its_options_and_extension_points(plugin, loops, tmp_path):
    for flags in (["-passes=function(sroa,greet)"], ["-O2", "-greeting=hej"]):
        common = (f"-load-pass-plugin={plugin}", *flags, loops, "-o")
        theirs = tool("opt", *common, tmp_path / "theirs.bc").out
        assert "main" in theirs
        for scheduler in ("threads", "processes"):
            assert (
                graphpm("opt", *common, tmp_path / "ours.bc", "--scheduler", scheduler).out
                == theirs
            )
            assert (tmp_path / "ours.bc").read_bytes() == (tmp_path / "theirs.bc").read_bytes()

    for passes in ("lto<O2>", "globaldce"):
        linked = graphpm(
            "link", loops, f"-load-pass-plugin={plugin}", f"-passes={passes}", "-o", tmp_path / "a"
        )
        assert linked.out.count("hello main\n") == 1 + (passes == "lto<O2>")  # vectorizer-start too


def test_what_is_no_plugin(loops, tmp_path):
    tool("clang", "-shared", "-xc", "-", "-o", tmp_path / "empty.so", stdin=b"")
    assert "entry point not found" in refusal(
        "opt", loops, "-load-pass-plugin=empty.so", cwd=tmp_path
    )
    assert "a .py file or a shared library" in refusal("opt", loops, f"-load-pass-plugin={loops}")


def test_a_plugin_with_another_llvm_is_refused(loops, tmp_path):
    tool("clang", "-shared", "-xc", "-", "-Wl,--no-as-needed", "-lLLVM-19", "-o", "old.so",
         stdin=b"", cwd=tmp_path)  # fmt: skip
    said = refusal("opt", loops, "-load-pass-plugin=old.so", cwd=tmp_path)
    assert "old.so: it brings an LLVM of its own" in said


def test_llvms_options_belong_to_their_job(loops):
    choices = [
        [],
        ["-unroll-threshold=0", "-force-vector-width=2"],
        ["-disable-licm-promotion", "-slp-threshold=99"],
    ] * 2

    def ours(options):
        return gp.Pipeline("default<O2>", llvm_options=options).run(loops).data

    with ThreadPoolExecutor(len(choices)) as pool:
        outputs = list(pool.map(ours, choices))
    assert outputs == [tool("opt", "-O2", *options, loops, "-o", "-").stdout for options in choices]
    assert len(set(outputs)) == 3


def test_bad_llvm_options(loops):
    assert "did you mean -inline-threshold" in refusal("opt", loops, "-inline-treshold=5")
    assert "no effect" in refusal("opt", loops, "-stats")
    assert "-polly" in refusal("opt", loops, "-O3", "-polly")  # Its passes would never run.
    assert "'lots' is no value" in graphpm("opt", loops, "-inline-threshold=lots", ok=False).err
