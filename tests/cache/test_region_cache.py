"""What the cache gives for a region is what a cold link gives, and `--audit` checks that."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path

import pytest
from links import FULL
from support import run, tool

import graphpm as gp
from graphpm.llvm import _native
from graphpm.tasks.load import summaries as skeletons
from graphpm.tasks.parts import compile as compiling

APART = "__attribute__((noinline))"
TINY = {"merge": "regions", "grain": 1}


def compiled(result):
    return sum(span.category == "codegen" for span in result.trace.spans)


def md5(name):
    return hashlib.md5(Path(name).read_bytes()).hexdigest()


@pytest.mark.parametrize("form", ["bytes", "text"])
def test_data_that_equals_a_checksum_is_left_alone(cc, form):
    text = "extern const char sum[32]; long write(int, const void *, long);"
    text += "int main(int n) { write(1, sum + n - 1, 32); }"
    main = cc("main.c", text, FULL, "-g")
    data = bytes.fromhex(md5("main.c")) * 2 if form == "bytes" else md5("main.c").encode()
    table = f"const char sum[32] = {{{', '.join(map(str, data))}}};"
    manifest = cc("manifest.c", table, FULL, "-g")
    for edit in ("", "/* A remark. */"):
        cc("main.c", text + edit, FULL, "-g")
        gp.link([main, manifest], "out", merge="regions", cache_dir="cache")
        assert run("./out").stdout == data


@pytest.mark.parametrize("arch", ["x86_64", "i386", "riscv64"])
def test_line_tables_get_the_checksums_of_the_edited_files(cc, arch):
    def version(edit):
        other = f"""int small(int n) {{ return n * 3; }}
            {APART} int loop(volatile int *p) {{ again: while (*p) if (p[1]) goto again; }}"""
        main = f"int small(int); {APART} int f(int n) {{ return small(n); }}"
        texts = {"other.c": other + edit, "main.c": main + edit * 2}
        flags = FULL, "-g", f"--target={arch}-linux-gnu", "-fPIC"
        return [cc(name, text, *flags) for name, text in texts.items()]

    how = {"link_args": [f"--target={arch}-linux-gnu", "-shared", "-nostdlib"], **TINY}
    gp.link(version(""), cache_dir="cache", **how)
    warm = gp.link(files := version("/* A remark. */"), "out", cache_dir="cache", **how)
    assert compiled(warm) == 0
    assert warm.data == gp.link(files, **how).data
    dump = tool("llvm-dwarfdump", "--debug-line", "out").out
    listed = set(
        re.findall(r'name: "(?:.*/)?(\w+\.c)"\s+dir_index: \d+\s+md5_checksum: (\w+)', dump)
    )
    assert listed == {(name, md5(name)) for name in ("main.c", "other.c")}


def test_files_that_were_equal_get_their_own_checksums_after_an_edit(cc):
    text = f"{APART} int NAME(void) {{ return puts(__func__); }}"
    main = cc("main.c", "int a(void), b(void); int main() { a(); b(); }", FULL, "-g")
    for edit in ("", "/* A remark. */"):
        files = [cc("a.c", text, FULL, "-g", "-DNAME=a"), main]
        files.append(cc("b.c", text + edit, FULL, "-g", "-DNAME=b"))
        warm = gp.link(files, merge="regions", cache_dir="cache")
        assert warm.data == gp.link(files, merge="regions").data


def test_saved_ir_has_the_real_checksums(cc):
    for edit in ("", "/* A remark. */"):
        main = cc("main.c", "int main() {}" + edit, FULL, "-g")
        gp.link([main], "out", cache_dir="cache", link_args=["-Wl,--save-temps"], **TINY)
        assert md5("main.c") in tool("llvm-dis", "out.0.5.precodegen.bc", "-o", "-").out


@pytest.mark.parametrize("stale", ["summary of", "key for region", "result for shard"])
def test_an_audit_fails_on_each_kind_of_stale_entry(cc, monkeypatch, stale):
    files = [cc("main.c", 'int main() { puts("hi"); }', FULL, "-g")]
    gp.link(files, cache_dir="cache", **TINY)
    gp.link(files, cache_dir="cache", audit=True, **TINY)
    home, name, spoil = {
        "summary of": (skeletons, "summary_of", lambda made: made._replace(source="other.c")),
        "key for region": (_native, "assemble_region", lambda made: (made[0], [*made[1], 1])),
        "result for shard": (
            compiling,
            "_compile",
            lambda made: replace(made, value=replace(made.value, exports=["other"])),
        ),
    }[stale]
    real = getattr(home, name)
    monkeypatch.setattr(home, name, lambda *given: spoil(real(*given)))
    with pytest.raises(gp.Error, match=f"the cache's {stale}"):
        gp.link(files, cache_dir="cache", audit=True, **TINY)
