"""What graphpm stores is for its owner alone, and reading it runs nobody's code unasked."""

import os
import pickle
import stat
from collections import Counter, defaultdict, deque
from pathlib import Path

import msgpack
import pytest
from support import graphpm, refusal

import graphpm as gp
from graphpm.pipeline.identity import digest
from graphpm.python_passes.records import is_plain
from graphpm.serialization.cache import Store

TEXT = "define void @f() { ret void }"


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("f.ll").write_text(TEXT)
    usual = os.umask(0o022)
    yield
    os.umask(usual)


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


class Planted:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def crash(pipeline):
    with pytest.raises(gp.Crash) as raised:
        pipeline.run("f.ll", scheduler="processes", reproducer="r.repro")
    return str(raised.value)


def test_a_reproducer_is_private_and_names_the_variables_in_it():
    token = "hunter2"
    Path("r.repro").touch(0o644)
    said = crash(gp.Pipeline(gp.function_pass(lambda fn: int(token), name="leak")))
    assert "has the values of token\nto run it again: graphpm replay --trust r.repro" in said
    assert mode("r.repro") == 0o600
    assert "Python passes (with the variables token)" in refusal("replay", "r.repro")
    assert "invalid literal" in refusal("replay", "--trust", "r.repro")


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        ("python", pickle.dumps(Planted()), "Python passes"),
        ("schedule", pickle.dumps(Planted()), "a schedule in Python"),
        ("vetoer", pickle.dumps(Planted()), "an instrumentation"),
        ("pipeline.native_plugins", [["p.so", b"\x7fELF"]], "a C++ plugin"),
        ("pipeline.llvm_options", [["info-output-file", "ran"]], "-info-output-file"),
        ("pipeline.text", "dot-cfg", "the pass 'dot-cfg'"),
    ],
)
def test_stored_code_needs_trust(place, value, cause):
    assert "replay r.repro" in crash(gp.Pipeline("trigger-crash-module"))
    stored = msgpack.unpackb(Path("r.repro").read_bytes())
    outer, _, key = place.rpartition(".")
    (stored[outer] if outer else stored)[key] = value
    Path("r.repro").write_bytes(msgpack.packb(stored))
    for command in (["replay"], ["reduce", "-o", "small.ll"]):
        said = refusal(*command, "r.repro")
        assert cause in said
        assert "add --trust" in said
    assert sorted(os.listdir()) == ["f.ll", "r.repro"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("folder", "entries", "entry"), [(None, 0o700, 0o600), (0o770, 0o2770, 0o660)]
)
def test_the_cache_is_for_its_owner_or_its_group(folder, entries, entry):
    if folder:
        os.mkdir("cache"), os.chmod("cache", folder)  # noqa: PTH101, PTH102
    gp.Pipeline("dce").run("f.ll", cache_dir="cache")
    assert mode("cache") == (folder or 0o700)
    assert mode("cache/graphpm-entries") == entries
    assert {mode(path) for path in Path("cache/graphpm-entries").iterdir()} == {entry}


@pytest.mark.parametrize("opened", ["", "graphpm-entries", f"graphpm-entries/{digest(1)}"])
def test_what_anyone_could_have_written_is_not_read(tmp_path, opened):
    store = Store(tmp_path / "cache")
    store.put(digest(1), "value")
    assert store.get(digest(1)) == "value"
    (tmp_path / "cache" / opened).chmod(0o777)
    assert store.get(digest(1)) is None


def test_an_open_cache_is_left_alone_with_a_warning():
    Path("cache").mkdir(), Path("cache").chmod(0o1777)
    said = graphpm("opt", "-O1", "f.ll", "--cache-dir=cache", "-disable-output").err
    assert "the cache is not used, as any user can write" in said
    assert not list(Path("cache").iterdir())


def test_a_record_that_would_run_code_is_not_cached(caplog):
    assert is_plain(pickle.dumps({"a": [1.5, (b"", None)], "b": {Path("p")}}))
    assert is_plain(pickle.dumps([Counter("ab"), deque([1]), gp.ir.Symbol("f"), defaultdict(list)]))
    assert not is_plain(pickle.dumps([Planted()]))
    sets_an_attribute = b"ccollections\nCounter\n(N}Vplanted\nI1\nstb."
    assert not is_plain(sets_an_attribute) and not hasattr(Counter, "planted")
    assert not Path("ran").exists()
    emitter = gp.function_pass(lambda fn: gp.emit(ValueError()), name="emitter", cache=True)
    for _ in range(2):
        spans = gp.Pipeline(emitter).run("f.ll", cache_dir="cache").trace.spans
    assert "hit" not in {span.details.get("cache") for span in spans}
    assert "'emitter' is not cached, as reading its records back would run code" in caplog.text


@pytest.mark.parametrize("old", [0o600, 0o640, 0o755])
def test_an_output_keeps_its_mode(old):
    Path("out").touch(), Path("out").chmod(old)
    gp.Pipeline("dce").run("f.ll").write("out")
    assert (mode("out"), Path("out").read_bytes()[:2]) == (old, b"BC")
