"""A large region is cut into shards after the inliner, which gives the program that lld gives."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from links import FULL, THIN, same_as_lld, sections
from support import run, symbols, tool, unoptimized

import graphpm as gp
from graphpm.plan.parts import region_shards
from graphpm.report import reuse
from graphpm.summary.flags import DEFINED, FUNCTION
from graphpm.summary.symbols import Symbols

APART = "__attribute__((noinline))"
SCHEDULES = """
def one(stage, module): return [[name for unit in module.units for name in unit.functions]]
def two(stage, module):
    return [[name for unit in module.units[n::2] for name in unit.functions] for n in (0, 1)]
"""


def one_region(stage, module):
    return [[name for unit in module.units for name in unit.functions]]


SHARDED = {"merge": "regions", "schedule": one_region, "grain": 1}


@pytest.fixture(params=["one", "two"])
def _sharded(request, cc, monkeypatch):
    """Each function gets a shard. The link must not have been done over in another way."""
    Path("cut.py").write_text(SCHEDULES)
    flags = f"--merge=regions --grain=1 --schedule=cut.py:{request.param} --trace=trace.json"
    monkeypatch.setenv("GRAPHPM_FLAGS", flags)
    yield
    trace = gp.Trace.read("trace.json")
    assert compiled(trace) > 1 and not was_done_over(trace)


def was_done_over(trace):
    return "done over" in str([span.details for span in trace.spans])


def compiled(trace):
    """How many of the regions' shards the cache did not have."""
    coded = (trace.tasks[span.task] for span in trace.spans if span.category == "codegen")
    return sum(task.name.startswith("region-shard") for task in coded)


@pytest.mark.usefixtures("_sharded")
@pytest.mark.parametrize(
    ("program", "lto"),
    [("aliases", FULL), ("assembly", THIN), ("comdats", FULL), ("local_clash", THIN)],
)
def test_a_program_prints_what_llds_does(tmp_path, program, lto):
    same_as_lld(*unoptimized(program, tmp_path, lto, "-g"), driver="clang++")
    assert b"graphpm." not in Path("out").read_bytes().replace(bytes(tmp_path), b"")
    tool("llvm-dwarfdump", "--verify", "out")


@pytest.mark.usefixtures("_sharded")
def test_a_string_that_two_shards_name_has_one_address(cc):
    """`ipsccp` puts the literal into `rest`, and at -O0 lld merges no strings."""
    text = f"""{APART} static long rest(const char *start, const char *at) {{ return at - start; }}
        {APART} long NAME(int n) {{ const char *s = "a few words"; return rest(s, s + n); }}"""
    files = [cc(f"{name}.c", text, FULL, "-O1", f"-DNAME={name}") for name in "fg"]
    main = 'long f(int), g(int); int main(int n) { printf("%ld %ld", f(n), g(n + 3)); }'
    assert same_as_lld(*files, cc("main.c", main, FULL), "-Wl,-O0") == "1 4"
    assert not [name for name in (*symbols("out"), *sections()) if ".str." in name]


DIES_LATE = f"""static int calls;
    {APART} int other(int n) {{ return n * ++calls; }}
    {APART} int third(int n) {{ return n + ++calls; }}
    int start(int n) {{
        int sum = 0;
        for (int i = 0; i < 4; i++) sum += i * i;
        return sum == 14 ? other(n) + third(n) : rare(n) + rare(2);
    }}"""
"""The last use of `rare` goes when the loop is unrolled, which is after the cut."""
CUTS = SHARDED, {"merge": "regions", "grain": 1}, {"merge": "whole", "grain": 1}


@pytest.mark.parametrize(
    ("of_missing", "of_deep"),
    [("", ""), ('__attribute__((error("no")))', ""), ("", '__attribute__((section("own")))')],
)
def test_statics_go_if_passes_after_the_cut_remove_their_last_use(cc, of_missing, of_deep):
    text = f"""{of_missing} int missing(int);
        {of_deep} {APART} static int deep(int n) {{ return missing(n) + 1; }}
        {APART} static int rare(int n) {{ return deep(n) + deep(3); }} {DIES_LATE}"""
    files = [cc("a.c", text, FULL, "-Xclang", "-disable-llvm-passes")]
    result = gp.link(files, "out", link_args=["-shared"], **SHARDED)
    assert compiled(result.trace) > 1 and not was_done_over(result.trace)
    assert {"missing", "deep", "rare", "start"} & symbols("out").keys() == {"start"}


@pytest.mark.parametrize("how", CUTS)
def test_a_switch_table_goes_with_its_dead_function(cc, how):
    cases = "".join(f"case {n}: p = &missing{n}; break;" for n in range(4))
    text = f"""extern int missing0, missing1, missing2, missing3, missing4; int *volatile out;
        {APART} static int rare(int n) {{
            int *p; switch (n) {{ {cases} default: p = &missing4; }} out = p; return n;
        }} {DIES_LATE}
        int NAME(int n) {{ return KEPT; }}"""
    for kept, count in (("rare(n)", 5), ("n", 0)):
        flags = FULL, "-fPIC", "-Xclang", "-disable-llvm-passes", f"-DKEPT={kept}"
        result = gp.link([cc("a.c", text, *flags)], "out", link_args=["-shared", "-Wl,-q"], **how)
        assert not was_done_over(result.trace) and b"graphpm.added" not in result.data
        assert sum(name.startswith("missing") for name in symbols("out")) == count


@pytest.mark.parametrize("how", [CUTS[0], CUTS[2]])
@pytest.mark.parametrize(
    ("attribute", "body"),
    [
        ("", r'asm("1: nop\n.pushsection own, \"aw\"\n.quad 1b\n.popsection");'),
        ('__attribute__((section("own")))', 'asm("nop");'),
    ],
)
def test_a_dead_static_leaves_nothing_in_a_named_section(cc, how, attribute, body):
    text = f"{attribute} {APART} static int rare(int n) {{ {body} return n; }} {DIES_LATE}"
    files = [cc("a.c", text, FULL, "-Xclang", "-disable-llvm-passes")]
    result = gp.link(files, "out", link_args=["-shared"], **how)
    assert not was_done_over(result.trace) and "own" not in sections()


def many(cc, *flags, edited=""):
    """Twelve functions, of which the third has `edited` in it."""
    text = "volatile int sink;\n"
    for n in range(12):
        steps = "".join(f"  sink = n = n * {n + k + 3} ^ sink;\n" for k in range(6))
        steps += edited * (n == 2)
        text += f'{APART} int f{n}(int n) {{\n{steps}  return printf("f{n} %d\\n", n);\n}}\n'
    calls = "".join(f"f{n}(n);" for n in range(12))
    return [cc("many.c", f"{text} int main(int n) {{ {calls} }}", FULL, *flags)]


@pytest.mark.parametrize("flags", [(), ("-g",)])
def test_an_edit_compiles_only_its_own_shard_and_gives_a_cold_links_bytes(cc, flags):
    how = SHARDED | {"grain": 200}
    first = gp.link(many(cc, *flags), cache_dir="cache", **how)
    files = many(cc, *flags, edited='  printf("new %d", n);\n  sink = 5;\n')
    warm = gp.link(files, "out", cache_dir="cache", **how)
    assert (compiled(first.trace), compiled(warm.trace)) == (3, 1)
    assert warm.data == gp.link(files, **how).data
    assert "new" in run("./out").out
    assert "region 0 is new after the inliner" in str(reuse.describe(warm.trace))


def test_a_line_in_one_shard_spares_another_whose_code_runs_up_the_page(cc):
    """Its later lines get their own stand-ins first, which earlier ones have had in the region."""
    jumps = "".join(f"L{k:02}: n = n * sink + sink; goto L{k - 1:02};\n" for k in range(1, 20))
    for lines in (1, 2):
        stores = "  sink = n;\n" * lines
        text = f"""volatile int sink; {APART} int small(int n) {{\n{stores} return n + sink; }}
            {APART} int big(int n) {{ goto L19;\nL00: return n;\n{jumps} }}
            int main(int n) {{ return big(small(n)) + big(n); }}"""
        result = gp.link([cc("a.c", text, FULL, "-g")], cache_dir="cache", **SHARDED)
    assert compiled(result.trace) == 1


def test_the_shards_code_is_that_of_the_uncut_region(cc):
    def code(**how):
        result = gp.link(many(cc), "out", **SHARDED | how)
        text = tool("llvm-objdump", "-d", "--no-addresses", "--no-show-raw-insn", "out").out
        return compiled(result.trace), re.sub(r"0x\w+|#.*", "", text)

    (count, cut), (none, uncut) = code(), code(grain=10_000)
    assert (count > 9, none) == (True, 0) and cut == uncut


def test_the_call_graph_profile_has_a_static_that_another_shard_calls_through_a_pointer(cc):
    text = f"""{APART} static int far(int n) {{ return n * n; }}
        {APART} int cold(int n) {{ return n + 9; }}
        int (*volatile pointer)(int) = far;
        {APART} int near(int n) {{ return pointer(n) + 1; }}
        int main(int n) {{ for (int i = 0; i < 999; i++) n = near(n);
            return n == 7 && cold(n); }}"""
    tool("clang", cc("a.c", text, "-fprofile-generate"), "-fprofile-generate", "-o", "a")
    run("env", "LLVM_PROFILE_FILE=raw", "./a")
    tool("llvm-profdata", "merge", "raw", "-o", "counts")
    unpromoted = "-mllvm", "-disable-icp"
    files = [cc("a.c", text, FULL, "-fprofile-use=counts", *unpromoted)]
    words = ["-Wl,-mllvm,-disable-icp,--call-graph-profile-sort=hfsort,--print-symbol-order=order"]
    assert compiled(gp.link(files, "out", link_args=words, **SHARDED).trace) > 2
    assert "far" in Path("order").read_text().split()


def test_a_schedule_that_asks_for_the_program_whole_gets_no_shards(cc):
    whole = {"schedule": lambda stage, module: None}
    assert not compiled(gp.link(many(cc), **SHARDED | whole).trace)


@pytest.mark.parametrize("flag", ["-g", "-Rpass=nothing"])
def test_a_warning_from_a_shard_has_its_real_line(cc, caplog, flag):
    """With -Rpass a file has lines, and no debug info."""
    loop = "#pragma clang loop vectorize(enable)\nfor (int i = 0; i < n; i++) sink += i;\n"
    files = many(cc, flag, "-Xclang", "-disable-llvm-passes", edited=loop)
    files.append(cc("more.c", "__attribute__((used)) int more(int n) { return -n; }", FULL, "-g"))
    line = Path("many.c").read_text().splitlines().index(loop.splitlines()[1]) + 1
    result = gp.link(files, cache_dir="cache", **SHARDED)
    assert compiled(result.trace) and f"many.c:{line}:" in caplog.text


@pytest.mark.parametrize("cache_dir", [None, "cache"])
def test_lines_as_large_as_the_stand_ins_are_kept(cc, cache_dir):
    lines = 950_000_000, 1_900_000_001, 2_000_000_000
    edited = "".join(f"#line {line}\n  sink = n;\n" for line in lines)
    gp.link(many(cc, "-g", edited=edited), "out", cache_dir=cache_dir, **SHARDED)
    assert {*map(str, lines)} <= {*tool("llvm-dwarfdump", "--debug-line", "out").out.split()}


@given(st.lists(st.integers(1, 500), max_size=40), st.integers(1, 8))
def test_groups_have_every_unit_in_order_and_are_no_more_than_were_planned(sizes, count):
    names, none = [f"f{n}" for n in range(len(sizes))], [[] for _ in sizes]
    listed = Symbols(names, [FUNCTION | DEFINED] * len(sizes), sizes, [0] * len(sizes), none)
    groups = region_shards._in_groups(listed, [[n] for n in range(len(sizes))], count)
    assert [n for group in groups for n in group] == [*range(len(sizes))]
    assert 1 <= len(groups) <= count
    assert max(map(listed.size, groups)) <= 1.5 * sum(sizes) / count + max(sizes, default=1)
