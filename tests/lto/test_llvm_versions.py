"""What LLVM's versions do differently. `make test LLVM=23` runs these on the other one."""

import json
from pathlib import Path

import pytest
from links import FULL, LD, THIN, link, same_as_lld
from support import UNOPTIMIZED, graphpm, refusal, run, tool

import graphpm as gp
from graphpm.cache import keys
from graphpm.llvm import _build, _native
from graphpm.llvm.toolchain import MAJOR
from graphpm.passes import registry, usage

APART = "__attribute__((noinline))"
from_23 = pytest.mark.skipif(MAJOR < 23, reason="it needs LLVM 23")


@pytest.fixture(params=["whole", "regions"])
def split(request, cc, monkeypatch):
    monkeypatch.setenv("GRAPHPM_FLAGS", f"--merge={request.param} --grain=1")
    return request.param


def test_the_table_of_observed_passes_is_of_this_llvm():
    table = json.loads(Path(usage.__file__).with_name(f"observed-{MAJOR}.json").read_text())
    assert table["llvm"].partition(".")[0] == str(MAJOR)
    assert usage.observed().requires.keys() <= registry.passes().keys()
    graph = gp.Pipeline("default<O3>,lto<O3>").graph()
    used = {about["name"] for about in graph.nodes.values() if about["kind"] == "pass"}
    assert used - usage.observed().requires.keys() <= {"require", "invalidate"}
    for major in _build.SUPPORTED:
        assert Path(usage.__file__).with_name(f"observed-{major}.json").exists()


@from_23
@pytest.mark.parametrize("kind", [FULL, THIN])
def test_bitcode_of_both_versions_in_one_link(cc, split, kind):
    shared = "inline int twice(int n) { return 2 * n; }"
    shared += f"{APART} static int own(int n) {{ return n + K; }}"
    Path("old.cpp").write_text(shared + "int old(int n) { return twice(own(n)); }")
    run("clang-22", "-O2", "-g", kind, "-DK=1", "-c", "old.cpp")
    main = (
        'int old(int); int main(int n, char **) { __builtin_printf("%d", old(n) + twice(own(n))); }'
    )
    assert same_as_lld(cc("new.cpp", shared + main, kind, "-g", "-DK=10"), "old.o") == "26"


def test_a_stored_pass_that_this_llvm_lacks_is_named(loops, tmp_path):
    graphpm("graph", "-passes=function(sroa,gvn)", "-o", tmp_path / "g.json")
    text = (tmp_path / "g.json").read_text()
    (tmp_path / "g.json").write_text(text.replace("gvn", "long-gone"))
    assert "'long-gone'" in refusal("opt", "--graph", tmp_path / "g.json", loops)


@from_23
def test_no_call_is_added_to_a_library_function_that_is_left_in_an_archive(cc, split):
    """`printf("hi\\n")` would become `puts`, whose weak default would not be overridden."""
    weak = "__attribute__((weak)) int mode = 1; int puts(const char *s) { return mode; }"
    Path("puts.c").write_text(weak)
    tool("clang", "-O2", FULL, "-fno-builtin", "-c", "puts.c")
    tool("llvm-ar", "rc", "libmy.a", "puts.o")
    main = cc("main.c", 'int mode = 2; int main() { printf("hi\\n"); }', FULL, *UNOPTIMIZED)
    assert same_as_lld(main, "libmy.a") == "hi\n"


@pytest.mark.parametrize("how", ["rename", "clone", "export"])
def test_a_definition_that_a_pass_has_given_another_name_is_found(cc, split, how):
    @gp.module_pass
    def provide(module):
        if fn := module.get("first"):
            new = fn.clone("second") if how == "clone" else fn
            new.name, new.linkage = "second", "external"

    static = "__attribute__((used)) static" * (how == "export")
    files = [cc("a.c", f"{static} int first(int n) {{ return n + 6; }}", FULL)]
    files += [cc("b.c", "int second(int); int main(int n) { return second(n); }", FULL)]
    gp.link(files, "out", pre_link_passes=gp.Pipeline(provide), merge=split, grain=1)
    assert run("./out", ok=False).returncode == 7


def test_what_a_library_function_calls_in_another_group_is_alive(cc, monkeypatch):
    monkeypatch.setenv("GRAPHPM_FLAGS", "--merge=regions --grain=1")
    main = """asm(".altmacro"); char a[99], b[99] = "abc"; volatile int size = 50;
        void copy(volatile char *to, const char *from, long n) { while (n--) *to++ = *from++; }
        int main() { __builtin_memcpy(a, b, size); puts(a); }"""
    Path("m.c").write_text("""asm("nop"); void copy(volatile char *, const char *, long);
        void *memcpy(void *to, const void *from, unsigned long n) {
          copy(to, from, n); return to; }""")
    tool("clang", "-O2", THIN, "-fno-builtin", "-fvisibility=hidden", "-c", "m.c")
    assert same_as_lld(cc("main.c", main, THIN), "m.o") == "abc\n"


def test_the_static_of_a_function_that_several_parts_inline_has_its_location(cc, split):
    text = f"""static int next(int n) {{ static int total = 3; return total += n; }}
        {APART} int one(int n) {{ return next(n); }}
        {APART} int two(int n) {{ return next(n * n); }}
        int main(int n) {{ return one(n) + two(n) + next(n); }}"""
    link(cc("a.c", text, FULL, "-g"), linker=LD)
    said = tool("llvm-dwarfdump", "--name=total", "out").out
    assert (said.count("DW_TAG_variable"), said.count("DW_AT_location")) == (1, 1)


def test_an_unfinished_block_is_an_error_and_no_crash():
    text = "define i32 @f() { entry: br label %done done: %n = phi i32 [1, %entry] ret i32 %n }"
    for misuse in "edge", "phi":
        with pytest.raises(gp.Error, match=r"no edge|terminator"), gp.Module(text).open() as module:
            entry, done = module.function("f").blocks
            entry.terminator.erase()
            entry.split_edge(done) if misuse == "edge" else done.instructions[0].demote()


def test_a_branchs_operands_have_one_order():
    text = "define void @f(i1 %c) { br i1 %c, label %a, label %b a: ret void b: ret void }"
    with gp.Module(text).open() as module:
        branch, yes = (fn := module.function("f")).entry.terminator, fn.blocks[1]
        assert [one.name for one in branch.operands] == ["c", "b", "a"]
        assert (branch.operands[2], list(yes.uses)) == (yes, [(branch, 2)])


def test_a_cache_serves_nothing_to_another_llvm(cc, monkeypatch):
    def hits():
        keys.this_build.cache_clear()
        trace = gp.link([main], "out", cache_dir="cache", merge="regions").trace
        return sum(span.details.get("cache") == "hit" for span in trace.spans)

    main = cc("main.c", "int main(void) {}", FULL)
    assert [hits(), hits()] == [0, 1]
    with monkeypatch.context() as patch:
        patch.setattr(_native, "LLVM_VERSION", f"{MAJOR + 1}.1.0")
        assert hits() == 0
    assert hits() == 1
