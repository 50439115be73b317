"""The join goes by an object's structure, and a link that only the split fails is made again."""

import re
from pathlib import Path

import pytest
from links import FULL, LLD, NATIVE, link, same_as_lld, says_what_lld_says, sections
from support import BIN, run, symbols, tool, whole_reasons

import graphpm as gp

pytestmark = pytest.mark.sampled(3)

APART = "__attribute__((noinline))"
TINY = {"merge": "regions", "grain": 1}


@pytest.fixture(params=["regions", "whole"])
def split(request, cc, monkeypatch):
    """Sets the merge. What it returns tells whether the last link stayed split."""
    monkeypatch.setenv("GRAPHPM_FLAGS", f"--merge={request.param} --grain=1 --trace=trace.json")
    return lambda: "done over" not in Path("trace.json").read_text()


@pytest.fixture
def by_regions(cc, monkeypatch):
    monkeypatch.setenv("GRAPHPM_FLAGS", "--merge=regions --grain=1")


def test_a_section_has_nothing_to_do_with_a_symbol_that_its_name_ends_in(cc, split):
    text = r"""int hook(void) { return 1; }
        static void start(void) { printf("started "); }
        __attribute__((used, section(".init_array.hook"))) static void (*entry)(void) = start;
        __attribute__((used, retain, section(".log.str"))) static const char line[] = "a line";
        __asm__(".pushsection .table.hook, \"aR\"; .long 5; .popsection");"""
    main = 'int hook(void); int main() { printf("main\\n"); return hook() - 1; }'
    assert same_as_lld(cc("a.c", text, FULL), cc("main.c", main, FULL)) == "started main\n"
    assert {".log.str", ".table.hook"} <= {*sections()} and split()


@pytest.mark.parametrize("kind", ['\\"aGR\\",@progbits,key,comdat', '\\"aR\\",@note'])
def test_equal_entries_from_two_functions_are_both_kept(cc, split, kind):
    entry = f'__asm__ volatile("1: .pushsection marks,{kind}; .long 0, 0, 3; .popsection");'
    text = f"""extern const int __start_marks[], __stop_marks[];
        {APART} void first(void) {{ {entry} }} {APART} void second(void) {{ {entry} }}
        int main() {{ first(); second(); printf("%ld", __stop_marks - __start_marks); }}"""
    assert same_as_lld(cc("main.c", text, FULL)) == "6"
    assert split()


def test_a_section_of_an_unknown_type_sends_the_link_to_the_whole_merge_unsplit(cc):
    entry = '__asm__ volatile("1: .pushsection odd,\\"\\",@0x6fff1234; .long 1; .popsection");'
    text = f"{APART} void f(void) {{ {entry} }} int main() {{ f(); {entry} }}"
    trace = gp.link([cc("main.c", text, FULL)], "out", **TINY).trace
    (reason,) = whole_reasons(trace)
    assert "in regions several shards add to odd, a section of an unknown type" in reason
    assert "odd" in sections()


def test_a_function_gets_an_unwind_table_if_any_other_needs_one(cc, split):
    plain = f"{APART} int through(int (*call)(void)) {{ return call() + 1; }}"
    main = """int through(int (*)(void)), backtrace(void **, int);
        static int depth(void) { void *frames[9]; return backtrace(frames, 9); }
        int (*volatile hook)(void) = depth; int main() { printf("%d", through(hook) > 4); }"""
    without = cc("a.c", plain, FULL, "-g", "-fno-asynchronous-unwind-tables")
    assert same_as_lld(without, cc("main.c", main, FULL, "-g")) == "1"


def test_a_private_symbol_of_another_shard_has_its_own_entry_in_the_got(cc, split):
    text = """@first = private global i64 1, section "own"
        @second = private global i64 2, section "own"
        @llvm.compiler.used =
          appending global [1 x ptr] [ptr @second], section "llvm.metadata"
        define ptr @by_got() noinline {
          %p = call ptr asm "movq ${1:c}@GOTPCREL(%rip), $0", "=r,^Ws"(ptr @second)
          ret ptr %p }
        define ptr @before() noinline { ret ptr @first }"""
    main = 'long *by_got(), *before(); int main() { printf("%ld%ld", *before(), *by_got()); }'
    assert same_as_lld(cc("a.ll", text, FULL, "-O0"), cc("main.c", main, NATIVE)) == "12"
    assert split()


THROWS = (
    """struct Guard { ~Guard(); }; void fail(int);
    __attribute__((always_inline)) int gone(int n) { Guard guard;
      switch (n) { case 1: fail(4); case 2: fail(0); case 3: fail(7);
      case 4: fail(9); case 5: fail(8); } return n; }""",
    f"""struct Guard {{ ~Guard(); }}; int gone(int);
    {APART} Guard::~Guard() {{ __builtin_printf("unwound "); }}
    {APART} void fail(int n) {{ if (n) throw n; }}
    int main(int n, char **) {{
      try {{ gone(n); }} catch (int e) {{ __builtin_printf("%d", e); }} }}""",
)


@pytest.mark.parametrize("debug", ["-gdwarf-4", "-gdwarf-5"])
def test_a_dead_function_goes_with_its_tables(cc, by_regions, debug):
    files = [cc(f"{n}.cpp", text, FULL, debug) for n, text in enumerate(THROWS)]
    link(*files, "-Wl,--save-temps", driver="clang++")
    assert not [name for name in sections("out.lto.o") if "gone" in name]
    frames = tool("llvm-dwarfdump", "--eh-frame", "out.lto.o").out
    assert frames.count(" FDE ") == list(symbols("out.lto.o").values()).count("t") + 1
    tool("llvm-dwarfdump", "--verify", "out")
    assert run("./out").out == "unwound 4"


def test_a_script_that_gathers_sections_loses_none_to_dead_code(cc, by_regions):
    text = "static int add(int n) { return n + 3; } int f(int n) { return add(n); }"
    text += 'int main(int n) { printf("%d", add(f(n))); }'
    file = cc("a.c", text, FULL, "-Xclang", "-disable-llvm-passes")
    Path("gather").write_text("SECTIONS { .text : { *(.text .text.*) } }")
    run(BIN / "graphpm-ld", "-r", "-T", "gather", file, "-o", "r.o")
    assert "add" not in symbols("r.o")
    tool("clang", LLD, "r.o")
    assert run("./a.out").out == "7"


@pytest.mark.parametrize("grain", [3, 10, 20])
def test_an_unwind_table_without_its_dead_entries_leaves_no_gap_before_the_next(cc, grain):
    statics = "".join(f"static int add{n}(int n) {{ return n + {n}; }}" for n in range(5))
    users = "".join(f"int f{n}(int n) {{ return add{n % 5}(n); }}" for n in range(40))
    file = cc("a.c", statics + users, FULL, "-Xclang", "-disable-llvm-passes")
    main = cc("main.c", 'int f8(int); int main(int n) { printf("%d", f8(n)); }', NATIVE)
    flags = {"GRAPHPM_FLAGS": f"--merge=regions --grain={grain}"}
    run(BIN / "graphpm-ld", "-r", file, main, "-o", "r.o", "--lto-obj-path=own.o", env=flags)
    assert "add0" not in symbols("r.o")
    tool("llvm-objcopy", "--dump-section=.eh_frame=frames", "own.o")
    assert Path("frames").stat().st_size % 8 == 0
    tool("clang", LLD, "r.o")
    assert run("./a.out").out == "4"


def test_what_only_an_unwind_table_names_is_kept(cc, split):
    personality = 'int __gcc_personality_v0() { puts("asked"); return 8; }'
    main = f"""_Alignas(16) long thrown[8]; int _Unwind_RaiseException(void *);
        static void done(int *p) {{ puts("done"); }}
        {APART} void raise_it(void) {{
          int own __attribute__((cleanup(done))); _Unwind_RaiseException(thrown); }}
        int main() {{ int own __attribute__((cleanup(done))); raise_it(); }}"""
    for flags in (("-fno-pic", "-no-pie"), ("-fPIE", "-pie")):
        texts = enumerate((personality, main))
        files = [cc(f"{n}.c", text, FULL, "-fexceptions", flags[0]) for n, text in texts]
        assert same_as_lld(*files, flags[1], "-static-libgcc") == "asked\nasked\ndone\ndone\n"
        assert split()


def test_what_only_a_linked_section_names_is_kept(cc, by_regions):
    tables = "".join(f"long row{n}[2];" for n in range(70))
    main = "extern long row3[]; int main(int n) { return row3[n + 1]; }"
    flags = (FULL, "-fsanitize=address")
    link(cc("rows.c", tables, *flags), cc("main.c", main, *flags), *flags)
    said = run("./out", ok=False, env={"ASAN_OPTIONS": "symbolize=0"}).err
    assert re.search("global variable 'row3' defined in '[^']*rows.c'", said)


def needs_the_whole_program(cc, declaration):
    """Only the whole merge learns that `absent` is never used."""
    text = f"{declaration}; {APART} int pick(double n) {{ return n ? absent : 6; }}"
    main = 'int pick(double); int main() { printf("%d", pick(0)); }'
    return cc("a.c", text, FULL, "-fvisibility=hidden"), cc("main.c", main, FULL)


@pytest.mark.parametrize(
    ("declaration", "output"),
    [
        ("extern int absent", "-pie"),
        ("extern __thread int absent", "-pie"),
        ('extern __attribute__((visibility("hidden"))) int absent', "-shared"),
    ],
)
def test_a_link_that_only_the_split_fails_is_made_again(cc, by_regions, declaration, output):
    files = needs_the_whole_program(cc, declaration)
    done = says_what_lld_says(*files, output, "-Wl,--trace-symbol=pick,-z,unknown")
    assert done.returncode == 0 and done.err.count("warning") == 1
    assert "absent" not in symbols("out")


def test_the_trace_of_a_link_that_is_made_again_says_why(cc, monkeypatch):
    files = needs_the_whole_program(cc, "extern int absent")
    monkeypatch.setenv(
        "GRAPHPM_FLAGS", "--merge=regions --grain=1 --trace=t.json --cache-dir=cache"
    )
    link(*files)
    reason = "it is done over unsplit, as lld has said: undefined symbol: absent"
    for trace in (gp.Trace.read("t.json"), gp.link(files, "own", **TINY).trace):
        assert whole_reasons(trace) == {reason}
    link(*files)  # Both links are in the cache now.
    assert run("./out").out == run("./own").out == "6"


@pytest.mark.parametrize("count", [1, 30], ids=["one error", "more than lld's limit"])
def test_a_link_that_fails_anyway_gives_llds_errors_once(cc, by_regions, count):
    names = [f"absent{n}" for n in range(count)]
    text = f"extern int {', '.join(names)}; int main() {{ return {' + '.join(names)}; }}"
    done = says_what_lld_says(cc("main.c", text, FULL), "-Wl,--threads=1")
    assert len(re.findall("undefined symbol", done.err)) == min(count, 20)


@pytest.mark.parametrize("word", ["/dev/stdin", "@/dev/stdin"])
def test_the_second_link_has_what_the_first_has_read_from_a_pipe(cc, by_regions, word):
    files = needs_the_whole_program(cc, "extern int absent")
    extra = cc("extra.c", "int extra; int printf(const char *f, ...) { return 0; }", NATIVE)
    piped = extra.encode() if word.startswith("@") else Path(extra).read_bytes()
    run(BIN / "graphpm-ld", *files, word, "-e", "main", "-o", "out", stdin=piped)
    assert "extra" in symbols("out") and "absent" not in symbols("out")


def test_the_first_of_two_links_prints_no_map_and_runs_no_script(cc, by_regions):
    files = needs_the_whole_program(cc, "extern int absent")
    Path("handler").write_text("#!/bin/sh\necho $1 >>calls\n")
    Path("handler").chmod(0o755)
    options = "-Wl,-M,--error-handling-script=./handler"
    assert link(*files, options).out.count("VMA") == 1
    assert not Path("calls").exists()
    link(cc("real.c", "extern int absent; int main() { return absent; }", FULL), options, ok=False)
    assert Path("calls").read_text() == "undefined-symbol\n"
