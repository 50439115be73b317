"""What the cache gives for a region is what a cold link gives, and `--audit` checks that."""

import hashlib
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
from links import FULL
from support import graphpm, run, tool

import graphpm as gp
from graphpm.llvm import _native
from graphpm.report import reuse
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


@pytest.mark.parametrize("stale", ["summary of", "merge of", "key for region", "result for shard"])
def test_an_audit_fails_on_each_kind_of_stale_entry(cc, monkeypatch, stale):
    files = [cc("main.c", 'int main() { puts("hi"); }', FULL, "-g")]
    gp.link(files, cache_dir="cache", **TINY)
    gp.link(files, cache_dir="cache", audit=True, **TINY)
    home, name, spoil = {
        "summary of": (skeletons, "summary_of", lambda made: made._replace(source="other.c")),
        "merge of": (_native, "region_names", lambda made: [f"{name}_" for name in made]),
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


def line_table(program):
    """Each row's address, line, column and file name."""
    return tool("llvm-objdump", "-dl", "--no-show-raw-insn", program).out.split(":", 1)[1]


def declared_lines(program):
    dump = tool("llvm-dwarfdump", "--debug-info", program).out
    return sorted(re.findall(r"DW_AT_(decl|call)_line\s+\((\d+)\)", dump))


SHAPES = {
    "shapes.h": [
        "#pragma once",
        "struct Box { int w, h; };",
        "enum Kind { FLAT, TALL };",
        "static inline int area(struct Box b) {",
        "  return b.w * b.h;",
        "}",
        "int grow(int), classify(struct Box *);",
    ],
    "shapes.c": [
        '#include "shapes.h"',
        "static int calls;",
        "int grow(int n) {",
        "  calls++;",
        "  return n * 3 + calls;",
        "}",
        f"{APART} int classify(struct Box *b) {{",
        "  int sum = 0;",
        "again:",
        "  for (int i = 0; i < b->w; i++)",
        "    sum += grow(i) ^ area(*b);",
        "  if (sum < 0 && b->w--) goto again;",
        "  return sum > 9 ? TALL : FLAT;",
        "}",
    ],
    "main.c": [
        '#include "shapes.h"',
        "int main(int n) {",
        "  struct Box b = {grow(n), n};",
        "  if (area(b) > 7)",
        "    return classify(&b);",
        "  return grow(area(b));",
        "}",
    ],
}


def with_comments(cc, seed, *flags):
    """The program above, with comments of up to 70,000 lines among its own."""
    chance, texts = random.Random(seed), {}
    for name, lines in SHAPES.items():
        gaps = chance.choices([0, 1, 2, 20, 300, 70_000], [9, 4, 2, 2, 1, 0.3], k=len(lines))
        texts[name] = "".join(
            "\n" * gap + f"{line}\n" for gap, line in zip(gaps, lines, strict=True)
        )
    Path("shapes.h").write_text(texts.pop("shapes.h"))
    return [cc(name, text, FULL, *flags) for name, text in texts.items()]


@pytest.mark.parametrize(
    ("arch", "version"), [("x86_64", 5), ("x86_64", 4), ("i386", 5), ("aarch64", 5), ("riscv64", 5)]
)
def test_lines_that_have_only_moved_compile_nothing(cc, arch, version):
    target = f"--target={arch}-linux-gnu"
    how = {"link_args": [target, "-nostdlib", "-Wl,-e,main"], **TINY}
    for seed in range(4):
        files = with_comments(cc, seed, f"-gdwarf-{version}", target)
        warm = gp.link(files, cache_dir="cache", **how)
        assert bool(compiled(warm)) == (seed == 0)
        assert warm.data == gp.link(files, **how).data


@pytest.mark.parametrize("seed", range(3))
def test_moved_lines_are_llds(cc, seed):
    how = {"link_args": ["-nostdlib", "-Wl,-e,main"], "merge": "regions", "cache_dir": "cache"}
    gp.link(with_comments(cc, 99, "-g"), **how)
    files = with_comments(cc, seed, "-g")
    assert compiled(gp.link(files, "ours", **how)) == 0
    tool("clang", "-O2", "-flto", "-fuse-ld=lld", *how["link_args"], *files, "-o", "theirs")
    assert line_table("ours") == line_table("theirs")
    assert {*declared_lines("ours")} == {*declared_lines("theirs")}


def test_a_cached_warning_has_the_line_that_its_function_has_now(cc, caplog):
    text = "int main(int n) { volatile char big[9000]; big[1] = 1; return big[n]; }"
    for line in (1, 40):
        Path("main.c").write_text("\n" * (line - 1) + text)
        tool("clang", "-c", "-O2", FULL, "-g", "-Wframe-larger-than=99", "main.c")
        caplog.clear()
        linked = gp.link(["main.o"], cache_dir="cache", **TINY)
        assert f"main.c:{line}:0: stack frame size" in caplog.text
    assert compiled(linked) == 0


@pytest.mark.parametrize("merge", ["regions", "whole"])
def test_a_warning_has_the_name_that_its_input_has_now(cc, caplog, merge):
    main = cc("main.c", "int f(int); int main(int n) { return f(n); }", FULL)
    other = Path(cc("f.c", "int f(int n) { return n; }", FULL, "--target=x86_64-foo-linux-gnu"))
    for name in ("old.o", "new.o"):
        other = other.rename(name)
        caplog.clear()
        gp.link([main, name], cache_dir="cache", merge=merge)
        assert f"different target triples: '{name}'" in caplog.text


def test_a_debug_counter_counts_through_the_whole_program_every_time(cc):
    text = "\n".join(f"int f{n}(int x) {{ return x + x + x + {n}; }}" for n in range(8))
    unoptimized = FULL, "-Xclang", "-disable-llvm-passes"
    inputs = [cc("a.c", text, *unoptimized), "--cache-dir=cache", "--grain=1", "-o", "a.so"]
    counter = "-Wl,-mllvm,-debug-counter=instcombine-visit=0-20"
    graphpm("link", *inputs, "--trace=trace.json", "--", "-shared", counter)
    spans = gp.Trace.read("trace.json").spans
    assert not any("shard" in span.details or "cache" in span.details for span in spans)


def test_the_code_generators_remarks_have_real_lines(cc):
    main = cc("main.c", "\nint main() {}", FULL, "-g")
    asked = "-pass-remarks-analysis=prologepilog", "-pass-remarks-output=remarks.yaml"
    assert "main.c:3:0: " in graphpm("link", main, "--merge=regions", *asked).err
    assert {*re.findall(r"Line: (\d+)", Path("remarks.yaml").read_text())} == {"3"}


def test_inline_assembly_that_has_only_moved_compiles_nothing(cc, caplog):
    text = 'int main() { asm volatile("nop" ::: "sp"); }'
    words = ["--target=aarch64-linux-gnu", "-nostdlib", "-Wl,-e,main"]
    for comment in ("", "/* A remark. */"):
        main = cc("main.c", comment + text, FULL, words[0])
        caplog.clear()
        linked = gp.link([main], cache_dir="cache", link_args=words, **TINY)
        theirs = tool("clang", "-flto", "-fuse-ld=lld", *words, main).err
        assert re.findall(r"at line \d+", theirs)[0] in caplog.text
    assert compiled(linked) == 0


def merges(result):
    """Whether the skeletons were merged in order to plan the link."""
    (merge,) = (span for span in result.trace.spans if span.name == "merge")
    return "reused" not in merge.details


@pytest.mark.parametrize(
    ("old", "new", "is_merged"),
    [
        ("* 3", "* 5", False),
        ("n > 2", "n > 2 && n != 77", False),
        ("return n * 3;", "return n * 3 + (n >> 3) * n - n / 7;", False),
        ("return n * 3;", "return other(n) * 3;", True),
        ("return n * 3;", "return total = n * 3;", True),
        ("other(4)", "other(9)", True),
        ("static int total", "int total", True),
    ],
)
def test_an_edit_that_leaves_the_skeletons_alone_merges_nothing(
    cc, monkeypatch, old, new, is_merged
):
    text = f"""static int total; int other(int);
        int scale(int n) {{ return n * 3; }}
        {APART} int pick(int n) {{ total += n; return n > 2 ? other(4) : total; }}"""
    main = f"""int scale(int), pick(int); {APART} int other(int n) {{ return n * n + 1; }}
        int main(int n) {{ printf("%d %d", scale(n), pick(n + 4)); }}"""
    files = [cc("main.c", main, FULL, "-g"), cc("scale.c", text, FULL, "-g")]
    assert merges(gp.link(files, cache_dir="cache", **TINY))
    cc("scale.c", text.replace(old, new), FULL, "-g")
    cold, made, real = gp.link(files, **TINY), [], _native.merge
    monkeypatch.setattr(_native, "merge", lambda *given: made.append(1) or real(*given))
    warm = gp.link(files, cache_dir="cache", **TINY)
    assert (merges(warm), bool(made), warm.data) == (is_merged, is_merged, cold.data)


def with_refused_import(cc, first, *flags):
    """Each `use` imports `mix`, and none inlines it."""
    steps = "".join(f"n = (n ^ n >> {k % 13 + 1}) * {2 * k + 3};" for k in range(25))
    callee = f"""int seen; {APART} static void note(const char *text) {{ puts(text); }}
        unsigned mix(unsigned n) {{ {first} {steps} return n; }}"""
    users = [
        f'{APART} int use{n}(int n) {{ return printf("use {n}\\n") + mix(n) + mix(n + seen); }}'
        for n in range(4)
    ]
    main = f"""unsigned mix(unsigned); extern int seen; {" ".join(users)}
        int main(int n) {{ seen = n; printf("%d", use0(n) + use1(n) + use2(n) + use3(n)); }}"""
    return [cc("mix.c", callee, FULL, *flags), cc("main.c", main, FULL, *flags)]


def second_look_ups(result):
    found = (span.details.get("after_inlining") for span in result.trace.spans)
    return sorted(filter(None, found))


@pytest.mark.parametrize(
    ("edited", "flags"),
    [('n += 9; puts("a");', ["-g"]), ('n += 9; puts("a");', []), ('puts("a"); note("new");', [])],
)
def test_an_edit_to_an_import_that_is_not_inlined_generates_no_code_for_its_callers(
    cc, edited, flags
):
    gp.link(with_refused_import(cc, 'n += 7; puts("a");', *flags), cache_dir="cache", **TINY)
    files = with_refused_import(cc, edited, *flags)
    warm = gp.link(files, cache_dir="cache", **TINY)
    assert second_look_ups(warm).count("hit") == 4
    assert compiled(warm) == second_look_ups(warm).count("miss") <= 2
    assert warm.data == gp.link(files, **TINY).data
    assert "its code is reused" in str(reuse.describe(warm.trace))


def test_saved_ir_is_never_taken_from_after_the_inliner(cc):
    how = {"cache_dir": "cache", "link_args": ["-Wl,--save-temps"], **TINY}
    assert not second_look_ups(gp.link(with_refused_import(cc, "", "-gdwarf-4"), "out", **how))


def test_callers_are_compiled_again_if_such_an_edit_changes_what_they_know(cc):
    """They may no longer load `seen` before the first call."""
    gp.link(with_refused_import(cc, ""), cache_dir="cache", **TINY)
    files = with_refused_import(cc, "seen += 5;")
    warm = gp.link(files, "warm", cache_dir="cache", **TINY)
    assert "hit" not in second_look_ups(warm)
    tool("clang", "-O2", FULL, "-fuse-ld=lld", *files, "-o", "lld")
    assert run("./warm").out == run("./lld").out


def test_a_new_cut_of_remembered_skeletons_gives_a_cold_links_bytes(cc):
    """A function grows too large to import, and its skeleton does not show that."""
    main = cc("main.c", "int mix(int); int main(int n) { return mix(n) + mix(n + 7); }", FULL)
    for steps in (3, 200):
        body = "".join(f"n = (n ^ n >> {k % 13 + 1}) * {2 * k + 3};" for k in range(steps))
        files = [main, cc("mix.c", f"int mix(int n) {{ {body} return n; }}", FULL)]
        warm = gp.link(files, cache_dir="cache", **TINY)
        assert warm.data == gp.link(files, **TINY).data
    assert not merges(warm)


def test_an_option_that_hashes_lines_is_given_the_real_ones(cc):
    text = f"""{APART} int sum(int *p, int n) {{ int s = 0; while (n--) s += *p++ ?: n; return s; }}
        int main(int n, char **p) {{ return sum((int *)*p, n); }}"""
    main = cc("main.c", text, FULL, "-g", "-fdebug-info-for-profiling")
    words = ["-nostdlib", "-Wl,-e,main,-mllvm,-enable-fs-discriminator"]
    gp.link([main], "ours", merge="regions", cache_dir="cache", link_args=words)
    tool("clang", "-O2", "-flto", "-fuse-ld=lld", *words, main, "-o", "theirs")
    ours, theirs = (
        re.findall(r"(?m)^0x.*", tool("llvm-dwarfdump", "--debug-line", side).out)
        for side in ("ours", "theirs")
    )
    assert ours == theirs
    assert any(int(row.split()[5]) >= 256 for row in ours)  # The bits below are not such hashes.


@pytest.mark.parametrize("cache", [[], ["--cache-dir=cache"]])
def test_a_fatal_error_of_the_code_generator_has_real_lines(cc, cache):
    text = """typedef char v __attribute__((vector_size(16))); volatile v a, b;
        int main() { a = __builtin_ia32_pshufb128(a, b); }"""
    ir = tool("llvm-dis", cc("main.c", text, FULL, "-g", "-mssse3"), "-o", "-").out
    Path("main.ll").write_text(re.sub(r",?\+ssse3", "", ir))
    said = graphpm("link", "main.ll", "--merge=regions", *cache, ok=False).err
    assert re.search(r"Cannot select: .*main\.c:3:", said)


def test_nothing_that_an_included_file_of_assembly_bears_on_is_remembered(cc):
    text = rf"""asm(".include \"macros.s\""); __attribute__((used)) static int two = 2;
        {APART} int get(void) {{ int r = 1; asm volatile("pause" : "+a"(r)); return r; }}
        int main() {{ printf("%d", get()); }}"""
    for macros, printed in (("", "1"), (".macro pause\nmovl two(%rip), %eax\n.endm\n", "2")):
        Path("macros.s").write_text(macros)
        files = [cc("main.c", text, FULL)]
        warm = gp.link(files, "out", cache_dir="cache", **TINY)
        assert (run("./out").out, warm.data) == (printed, gp.link(files, **TINY).data)
        assert merges(warm)


def test_a_late_merge_gives_the_views_that_an_early_one_does(cc):
    """Looking up the targets of a profile's indirect calls adds a kind of metadata."""
    text = """__attribute__((callback(1, 2), weak)) void later(int (*)(int), int);
        int f(int x) { return x * 3; } int g(int x) { return x + 7; } int (*volatile p)(int) = f;
        int main(int n) { if (later) later(g, n); for (int i = 0; i < 99999; i++) n += p(i); }"""
    tool("clang", cc("main.c", text, "-fprofile-instr-generate"), "-fprofile-instr-generate")
    run("./a.out")
    tool("llvm-profdata", "merge", "default.profraw", "-o", "counts")
    files = [cc("main.c", text, FULL, "-fprofile-instr-use=counts")]
    gp.link(files, merge="regions", cache_dir="cache")
    late = gp.link(files, cache_dir="cache", **TINY)
    assert not merges(late)
    assert gp.link(files, cache_dir="cache", audit=True, **TINY).data == late.data
