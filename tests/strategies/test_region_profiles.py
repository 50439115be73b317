"""A link with a profile goes by regions, and does with the profile what lld's full LTO does."""

import re
from pathlib import Path

import pytest
from links import FULL, LD, LLD, THIN, code, link
from support import run, tool

APART = "__attribute__((noinline))"
STEPS = "".join(f"x = x * {n} + (x >> {n % 7 + 1});" for n in range(3, 123, 2))
FILES = {
    "callees.c": f"""volatile unsigned sink;
        unsigned large(unsigned x) {{ if (sink == 1) {{ {STEPS} }} return x * 3; }}
        unsigned seldom(unsigned x) {{
          for (int n = 0; n < 12; ++n) sink = sink * x + n; return x; }}
        static unsigned small(unsigned x) {{ return x ^ 0x5a5a; }}
        {APART} static unsigned kept(unsigned x) {{ return sink += x; }}
        {APART} static unsigned rare(unsigned x) {{ return sink -= x; }}
        unsigned (*volatile hooks[])(unsigned) = {{small, kept, rare, large, seldom}};""",
    "main.c": f"""unsigned large(unsigned), seldom(unsigned);
        extern unsigned (*volatile hooks[])(unsigned);
        {APART} unsigned work(unsigned x) {{
          for (int n = 0; n < 100000; ++n) x = hooks[n % 50 ? 1 : 2](hooks[0](large(x)));
          return x; }}
        {APART} unsigned unused(unsigned x) {{ return seldom(x) + 1; }}
        int main(int n) {{ printf("%u", n > 5 ? unused(n) : work(n)); }}""",
}


@pytest.fixture
def trained(cc, monkeypatch):
    """Builds FILES with a profile of their own run, and gives the words for their link."""

    def train(*flags, generate="-fprofile-generate"):
        link(
            *(cc(name, text, FULL, generate) for name, text in FILES.items()), generate, linker=LLD
        )
        monkeypatch.setenv("LLVM_PROFILE_FILE", "run.profraw")
        run("./out")
        tool("llvm-profdata", "merge", "run.profraw", "-o", "run.profdata")
        monkeypatch.setenv("GRAPHPM_FLAGS", "--merge=regions --grain=1")
        use = "-fprofile-use=run.profdata"
        return [*(cc(name, text, *(flags or [FULL]), use) for name, text in FILES.items()), use]

    return train


def calls_of(function):
    (body,) = re.findall(rf"^<{function}>:\n(.*?)(?:\n\n|\Z)", code(), re.M | re.S)
    return sorted(set(re.findall(r"(?:callq|jmp)\s+\w+ <(\w+)>", body)))


def placed():
    """The section of each of the program's functions, and the call-graph profile's edges."""
    table = tool("llvm-objdump", "-t", "out").out
    homes = re.findall(r"F (\.text\S*)\s+\w+\s+(?:\.hidden )?([a-z]+)$", table, re.M)
    listed = tool("llvm-readobj", "--cg-profile", "lto.o").out
    return sorted(homes), sorted(
        re.findall(r"From: (\S+).*\n.*To: (\S+).*\n.*Weight: (\d+)", listed)
    )


@pytest.mark.parametrize("flags", [[FULL], [FULL, "-g"]])
def test_calls_are_inlined_promoted_and_ordered_as_by_lld(trained, flags):
    words = *trained(*flags), "-Wl,-z,keep-text-section-prefix,--lto-obj-path=lto.o"
    seen = []
    for linker in (LLD, LD):
        assert not link(*words, linker=linker).err
        homes, edges = placed()
        own = [home for home in homes if home[1] in ("work", "unused", "kept", "seldom")]
        seen.append((run("./out").out, calls_of("work"), calls_of("unused"), own, edges))
    assert seen[1] == seen[0]
    _, of_work, of_unused, homes, edges = seen[1]
    assert (of_work, of_unused) == (["kept"], ["seldom"])
    assert {(".text.hot", "work"), (".text.unlikely", "unused")} <= {*homes}
    assert {("work", "kept"), ("work", "rare")} <= {edge[:2] for edge in edges}


@pytest.mark.parametrize("lto", [FULL, THIN])
def test_a_front_ends_profile_and_the_audit(trained, monkeypatch, lto):
    words = trained(lto, generate="-fprofile-instr-generate")
    link(*words, linker=LLD)
    expected = run("./out").out, calls_of("work")
    monkeypatch.setenv("GRAPHPM_FLAGS", "--merge=regions --grain=1 --audit -time-passes")
    said = link(*words).err
    assert "Merge: regions" in said
    assert "are the merged module's" in said
    assert (run("./out").out, calls_of("work")) == expected


def test_a_cold_call_imports_nothing_that_it_would_not_inline(trained, monkeypatch):
    words = trained()
    monkeypatch.setenv("GRAPHPM_FLAGS", "--merge=regions --grain=1 -print-before=ipsccp")
    printed = link(*words).err
    assert re.search(r"define available_externally .*@large\(", printed)
    assert not re.search(r"define available_externally .*@seldom\(", printed)


def test_other_kinds_of_profile_keep_the_whole_merge_and_say_why(cc, trained):
    def refusal(*words):
        return link(*words, ok=False).err

    *objects, use = trained()
    assert "context-sensitive" in refusal(*objects, use, "-fcs-profile-generate")
    again = use, "-fcs-profile-generate"
    link(
        *(cc(f"cs-{name}", text, FULL, *again) for name, text in FILES.items()), *again, linker=LLD
    )
    run("./out")
    tool("llvm-profdata", "merge", "run.profraw", "run.profdata", "-o", "both.profdata")
    assert "context-sensitive" in refusal(*objects, "-fprofile-use=both.profdata")

    Path("samples").write_text("main:100:1\n 0: 100\n")
    sampled = cc("s.c", "int main(void) {}", FULL, "-g", "-fprofile-sample-use=samples")
    assert "sample profile" in refusal(sampled)
    assert "sample profile" in refusal(*objects, "-fprofile-sample-use=samples")
