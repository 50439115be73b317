"""The cache changes what runs, and never what comes out."""

import errno
import os
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import GRAPHPM, compile_text, graphpm, run

import graphpm as gp
from graphpm.pipeline.identity import digest
from graphpm.serialization.cache import Store

pytestmark = pytest.mark.sampled(2)

COUNT = 12


def program(folder, edit="", *flags):
    """Many functions, each with a string, a struct type, a table and a local of one name."""
    inputs = []
    for half in (0, 1):
        text = "#include <stdio.h>\n#include <stdlib.h>\n"
        text += '__attribute__((noinline)) static int same(int n) { return printf("%d", n); }\n'
        for n in range(half, COUNT, 2):
            text += f"""__attribute__((noinline)) void *f{n}(int k) {{
                struct s {{ char pad[{n + 1}]; int v[3]; }} *p = calloc(k, 99);
                static int table[4]; {edit if n == 0 else ""} p[k].v[1] = same(table[k]++ + {n});
                printf("f{n} %d ", k); return p; }}\n"""
        if half:
            text += "".join(f"void *f{n}(int);" for n in range(COUNT))
            text += f"int main(int k) {{ {''.join(f'f{n}(k);' for n in range(COUNT))} }}"
        inputs.append(compile_text(folder, f"{half}.c", text, "-O2", "-flto", *flags))
    return inputs


def looked_up(result, outcome):
    """The shards, with None for the whole module."""
    spans = result.trace.spans
    return [span.details.get("shard") for span in spans if span.details.get("cache") == outcome]


def ran(result):
    return {name for span in result.trace.spans for name in (run.name for run in span.passes)}


def entries(folder):
    return sorted(folder.rglob("?" * 64))


@pytest.fixture
def cached(tmp_path):
    return {"cache_dir": tmp_path / "cache", "grain": 1}


def test_with_nothing_changed_nothing_runs(tmp_path, cached):
    inputs = program(tmp_path)
    cold, warm = (gp.link(inputs, **cached) for _ in range(2))
    assert cold.data == warm.data == gp.link(inputs, grain=1).data
    assert (looked_up(warm, "hit"), looked_up(warm, "miss"), ran(warm)) == ([None], [], set())
    assert not looked_up(cold, "hit")


@pytest.mark.parametrize("flags", [(), ("-g",)])
def test_an_edit_recompiles_its_own_shard(tmp_path, cached, flags):
    gp.link(program(tmp_path, "", *flags), **cached)
    edit = 'printf("new %d", k); ((struct s2 { int a[9], b; } *)p)[k].b = 1;'
    inputs = program(tmp_path, edit, *flags)
    warm = gp.link(inputs, tmp_path / "out", scheduler="processes", **cached)
    assert warm.data == gp.link(inputs, grain=1).data
    assert run(tmp_path / "out").out.startswith("new 1")
    spans = [span for span in warm.trace.spans if "shard" in span.details]
    redone = Counter(span.name for span in spans if span.category in ("function", "codegen"))
    # Debug info has the checksum of each function's file, and the remainder has them all.
    assert set(redone.values()) == ({COUNT // 2 + 1, COUNT // 2 + 3} if flags else {1})


@pytest.mark.parametrize(
    "change",
    [
        {"level": "O1"},
        {"link_args": ["-no-pie"]},
        {"link_args": ["-rdynamic"]},
        {"passes": gp.Pipeline("lto<O2>", llvm_options=["-align-all-functions=7"])},
        {"passes": gp.Pipeline("lto<O2>").without("instcombine")},
        {"emit": "ll"},
        {"grain": 30},
    ],
    ids=lambda change: next(iter(change)),
)
def test_the_key_covers(tmp_path, cached, change):
    inputs = program(tmp_path)
    gp.link(inputs, **cached)
    warm = gp.link(inputs, **cached | change)
    assert None in looked_up(warm, "miss")
    assert warm.data == gp.link(inputs, **{"grain": 1} | change).data


def test_cgscc_shards_and_warnings(c_module, tmp_path):
    @gp.module_pass
    def last(module):
        return False

    pipeline = gp.Pipeline("cgscc(inline,function(sroa,simplifycfg))", last)
    cold, warm = (pipeline.run(c_module, cache_dir=tmp_path, grain=2000) for _ in range(2))
    assert cold.data == warm.data
    assert ran(warm) == {"last"}


def test_a_file_that_assembly_includes(tmp_path, cached):
    text = f"""__asm__(".data\\n.globl text\\ntext: .incbin \\"{tmp_path}/text\\"\\n.byte 0");
        extern char text[]; int puts(char *); int main() {{ puts(text); }}"""
    (tmp_path / "text").write_text("")
    module = compile_text(tmp_path, "a.c", text, "-O2", "-flto")
    for grain in (1, None):
        for word in ("old", "new"):
            (tmp_path / "text").write_text(word)
            gp.link([module], tmp_path / "out", **cached | {"grain": grain})
            assert run(tmp_path / "out").out == f"{word}\n"


@pytest.mark.parametrize("opted", [False, True])
def test_python_passes_are_cached_if_they_opt_in(loops, cached, opted):
    def tagging(value):
        @gp.function_pass(cache=opted)
        def tag(fn):
            fn.attributes["tag"] = value
            gp.emit(fn.name)

        return gp.Pipeline(tag).run(loops, scheduler="threads", **cached)

    cold, warm, other = map(tagging, ("a", "a", "b"))
    assert ("tag" in ran(warm)) != opted
    assert (warm.data, warm.records) == (cold.data, cold.records)
    assert '"tag"="b"' in str(other.module)


def test_hooks_run_though_shards_are_cached(loops, cached):
    seen = []

    @gp.function_pass(cache=True)
    def names(fn):
        gp.emit(fn.name)

    names.finalizer(lambda module, records: seen.append(records))
    _, warm = (gp.Pipeline(names).run(loops, scheduler="threads", **cached) for _ in range(2))
    assert "main" in seen[0]
    assert seen == [seen[0]] * 2
    assert "names" not in ran(warm)


def test_a_plugins_key_is_its_code_in_any_process(loops, tmp_path):
    text = """import graphpm as gp, helper
class Kinds: wanted = {"add", "mul", "sub", "load"}
@gp.function_pass(cache=True)
def tag(fn):
    fn.attributes[helper.name()] = str(sum(i.opcode in Kinds.wanted for i in fn.instructions))"""
    (tmp_path / "tag.py").write_text(text)

    def outcome(seed, name):
        (tmp_path / "helper.py").write_text(f"def name(): return {name!r}")
        return graphpm("opt", loops, "-passes=tag", "-load-pass-plugin=tag.py", "--cache-dir=c",
                       "-time-passes", "-S", cwd=tmp_path,
                       env=os.environ | {"PYTHONHASHSEED": seed})  # fmt: skip

    outcome("1", "first")
    assert "Cache: 1 hits, 0 misses" in outcome("2", "first").err
    assert '"changed"=' in outcome("2", "changed").out


def test_the_audit_finds_a_false_promise(loops, cached, monkeypatch):
    @gp.function_pass(cache=True)
    def impure(fn):
        fn.attributes["tag"] = os.getenv("TAG")

    def audited(value):
        monkeypatch.setenv("TAG", value)
        return gp.Pipeline(impure).run(loops, audit=True, scheduler="sync", **cached)

    audited("a")
    assert looked_up(again := audited("a"), "hit")
    assert "impure" in ran(again)
    with pytest.raises(gp.Error, match=r"loops\.bc: the cache's result for shard \d+ is not"):
        audited("b")


def test_damaged_entries_are_misses(loops, cached):
    pipeline = gp.Pipeline("function(sroa,gvn)")
    cold = pipeline.run(loops, **cached)
    files = entries(cached["cache_dir"])
    for damage in (
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
        lambda data: b"\x07",
    ):
        for path in files:
            path.write_bytes(damage(path.read_bytes()))
        again = pipeline.run(loops, **cached)
        assert (again.data, looked_up(again, "hit")) == (cold.data, [])
    store = Store(cached["cache_dir"])
    files[0].replace(files[1])
    assert store.get(files[1].name) is None


def test_a_full_disk_costs_only_time(loops, cached, monkeypatch, caplog):
    def full(descriptor, mode):
        os.close(descriptor)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    expected = gp.Pipeline("sroa").run(loops, grain=1).data
    monkeypatch.setattr(os, "fdopen", full)
    assert gp.Pipeline("sroa").run(loops, scheduler="sync", **cached).data == expected
    assert caplog.text.count("not being cached: No space left") == 1
    assert not [path for path in cached["cache_dir"].rglob("*") if path.is_file()]


def test_the_least_recently_used_go_first(tmp_path):
    (tmp_path / "precious").write_bytes(bytes(9000))
    roomy, keys = Store(tmp_path), [digest(n) for n in range(5)]
    for age, key in enumerate(keys):
        roomy.put(key, bytes(1000))
        os.utime(roomy.path(key), (age, age))
    drafts = [roomy.path(f".graphpm-{name}") for name in ("killed", "writing")]
    for draft, age in zip(drafts, (0, time.time()), strict=True):
        draft.write_bytes(b"half")
        os.utime(draft, (age, age))
    assert roomy.get(keys[0]) == bytes(1000)
    Store(tmp_path, 3000).prune()
    assert [key for key in keys if roomy.get(key)] == [keys[0], keys[4]]
    assert [path.exists() for path in (*drafts, tmp_path / "precious")] == [False, True, True]


def test_concurrent_writers_a_kill_and_a_limit(tmp_path):
    inputs = program(tmp_path)
    command = [*GRAPHPM, "link", *inputs, "--grain=1", "--cache-dir=c", "--cache-size=60k", "-o"]
    victim = subprocess.Popen(
        [*command, "dead"], cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}
    )
    while victim.poll() is None and not entries(tmp_path):
        time.sleep(0.001)
    victim.kill()
    victim.wait()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: run(*command, name, cwd=tmp_path), "xyz"))
    assert {(tmp_path / name).read_bytes() for name in "xyz"} == {gp.link(inputs, grain=1).data}
    assert 0 < sum(path.stat().st_size for path in entries(tmp_path)) <= 60 << 10


def test_bad_settings(loops):
    with pytest.raises(gp.Error, match="is a file, and the cache needs a folder"):
        gp.Pipeline("sroa").run(loops, cache_dir=loops)
    with pytest.raises(gp.Error, match="a size, but no folder"):
        gp.Pipeline("sroa").run(loops, cache_size=9)


@pytest.mark.parametrize(
    ("top", "body"),
    [
        ("from helper import name\nclass Rule:\n    go = staticmethod(name)", "add(Rule().go())"),
        ("from helper import Base\nclass Rule(Base): pass", "add(Rule().name())"),
        ("", "import helper; add(helper.name())"),
        ("from package import rules", "add(rules.name())"),
        ("", "from package.rules import name; add(name())"),
        ("", "add(__import__('helper').name())"),
    ],
)
def test_a_cached_pass_sees_an_edit_to_any_code_that_it_reaches(tmp_path, monkeypatch, top, body):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    Path("package").mkdir()
    for name, text in {
        "a.ll": "define void @f() { ret void }",
        "package/__init__.py": "",
        "package/config.py": "NAME = 'cold'",
        "package/rules.py": "def name():\n    from .config import NAME\n    return NAME",
        "helper.py": "from package.rules import name\nclass Base:\n    name = staticmethod(name)",
        "plugin.py": f"import graphpm as gp\n{top}\n@gp.function_pass(cache=True)\n"
        f"def tag(fn):\n    add = fn.attributes.add\n    {body}",
    }.items():
        Path(name).write_text(text)
    words = ("opt", "a.ll", "-load-pass-plugin=plugin.py", "-passes=tag", "-S", "--cache-dir=cache")
    assert "{ cold }" in graphpm(*words).out
    again = graphpm(*words, "-time-passes").err
    assert ("'tag' is not cached" if "__import__" in body else "Cache: 1 hits") in again
    Path("package/config.py").write_text("NAME = 'nounwind'")
    assert "{ nounwind }" in graphpm(*words).out
