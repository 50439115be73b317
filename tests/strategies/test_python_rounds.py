"""Python's passes do by regions what they do with the whole merge."""

from collections import Counter
from pathlib import Path

import pytest
from links import FULL, THIN
from support import graphpm, run, symbols, tool

import graphpm as gp

EARLY, LAST = "full_link_time_optimization_early", "full_link_time_optimization_last"
POINTS = [EARLY, "peephole", "vectorizer_start", "vectorizer_end", LAST]
APART = "__attribute__((noinline))"
RUNTIME = """static int counts[26];
    void count(const char *name) { counts[name[0] - 'a']++; }
    __attribute__((destructor)) void count_dump(void) {
      for (int n = 0; n < 26; n++) if (counts[n]) printf("%c=%d ", 'a' + n, counts[n]);
    }"""
A = f"""{APART} static int helper(int n) {{ return n * 3; }}
    int tiny(int n) {{ return n + 1; }}
    {APART} int pure(int n) {{ return helper(n) + helper(n + 2); }}"""
B = f"""int tiny(int), pure(int) __attribute__((const));
    {APART} static int helper(int n) {{ puts("b"); return n * 5; }}
    int main(int n) {{
      int sum = 0;
      for (int i = 0; i < 4 * n; i++) sum += tiny(i) + helper(i);
      printf("%d ", sum + pure(n));
    }}"""


def link(files, merge, *, passes="lto<O2>", output="out", **options):
    attached = {point: options.pop(point) for point in POINTS if point in options}
    pipeline = gp.Pipeline(passes).extended(**attached)
    result = gp.link(files, output, passes=pipeline, merge=merge, **{"grain": 1, **options})
    (how,) = {span.details["merge"] for span in result.trace.spans if "merge" in span.details} or {
        merge
    }
    assert how == merge
    return result


def reason(result):
    return [span.details["why"] for span in result.trace.spans if "why" in span.details][-1]


@gp.function_pass(symbols=["count"], cache=True)
def count_entries(fn):
    if not fn.name.startswith("count"):
        count = fn.module.declare("count", "void (ptr)")
        gp.ir.Builder.before(fn.entry.instructions[0]).call(count, [fn.module.add_string(fn.name)])
        gp.emit(fn.name)


@gp.function_pass
def describe(fn):
    seen = (op for inst in fn.instructions for op in inst.operands if isinstance(op, gp.ir.Global))
    others = {
        (op.name, op.linkage, op.is_declaration, op.section)
        for op in seen
        if op.linkage != "private"
    }
    gp.emit((fn.name, fn.linkage, sorted(others)))


@pytest.mark.parametrize("flags", [[FULL], [THIN], [FULL, "-g"]], ids=" ".join)
def test_an_early_pass_edits_each_function_once_and_imports_are_the_edited_bodies(cc, flags):
    files = [cc(f"{n}.c", text, *flags) for n, text in enumerate((A, B, RUNTIME))]
    outcomes = {}
    for merge in ("whole", "regions"):
        result = link(files, merge, audit=merge == "regions", **{EARLY: count_entries})
        outcomes[merge] = result.records, run("./out").out
    assert outcomes["regions"] == outcomes["whole"]
    assert outcomes["regions"][1].endswith("h=6 m=1 p=1 t=4 ")
    assert max(Counter(result.records["count-entries"]).values()) == 1
    assert "tiny" not in symbols("out")  # It is still inlined from the other region.
    assert sum(name.startswith("helper") for name in symbols("out")) == 2
    if "-g" in flags:
        tool("llvm-dwarfdump", "--verify", "out")


@pytest.mark.parametrize("debug", [[], ["-g"]], ids=["", "-g"])
@pytest.mark.parametrize("point", POINTS[1:])
def test_a_later_pass_counts_as_with_the_whole_merge(cc, point, debug):
    texts = (
        A.replace("int tiny", f"{APART} int tiny"),
        B,
        RUNTIME.replace("void count(", f"{APART} void count("),
    )
    files = [cc(f"{n}.c", text, FULL, *debug) for n, text in enumerate(texts)]
    whole = link(files, "whole", **{point: count_entries}).records, run("./out").out
    assert (link(files, "regions", **{point: count_entries}).records, run("./out").out) == whole
    assert "t=" in whole[1]
    if debug:
        tool("llvm-dwarfdump", "--verify", "out")


@pytest.mark.parametrize("point", POINTS)
def test_a_pass_sees_the_merged_modules_names_and_linkage(cc, point):
    data = f"int shared[4] = {{1}}; {APART} static int sqrt(int n) {{ return shared[n]++; }}"
    other = f"{data} {APART} int root(int n) {{ return sqrt(n); }}"
    other += "__attribute__((weak)) int soft() { return 1; }"
    user = B.replace("pure(n))", "pure(n) + root(n) + soft() + shared[n])")
    files = [
        cc("a.c", A, FULL),
        cc("b.c", "int root(int), soft(); extern int shared[];" + user, FULL),
    ]
    files.append(cc("c.c", other, FULL, "-fno-builtin"))
    whole, regions = (
        link(files, merge, **{point: describe}).records for merge in ("whole", "regions")
    )
    assert regions == whole
    assert len({name for name, _, _ in whole["describe"] if name.startswith("helper")}) == 2


def test_no_region_inlines_a_body_from_before_a_later_pass_edited_it(cc):
    @gp.function_pass
    def add_one(fn):
        if fn.name == "tiny":
            last = fn.blocks[-1].terminator
            last.operands[0] = gp.ir.Builder.before(last).binary("add", last.operands[0], 100)

    files = [
        cc("a.c", A, FULL),
        cc("b.c", "int tiny(int); int main(int n) { return tiny(n); }", FULL),
    ]
    passes = gp.Pipeline("globaldce", add_one, "cgscc(inline)")
    for merge in ("whole", "regions"):
        gp.link(files, "out", passes=passes, merge=merge, grain=1)
        assert run("./out", ok=False).returncode == 102


@pytest.mark.parametrize("before", ["", "globaldce"])
def test_attributes_are_mended_in_other_parts(cc, before):
    """`leaf` is pure until the pass, and so are its callers in two other files."""

    @gp.function_pass(symbols=["ticks"])
    def tick(fn):
        if fn.name == "leaf":
            ticks, build = (
                fn.module.declare_variable("ticks", "i32"),
                gp.ir.Builder.before(fn.entry.terminator),
            )
            build.store(build.binary("add", build.load("i32", ticks), 1), ticks)

    const = "__attribute__((const))"
    texts = (
        f"{APART} int leaf(int n) {{ return n * 2; }}",
        f"{const} int leaf(int); {APART} int middle(int n) {{ return leaf(n) + 1; }}",
        f"{const} int middle(int); int ticks;"
        f"int main(int n) {{ int m = middle(n); return n > 9 ? m : ticks; }}",
    )
    files = [
        cc(f"{n}.c", text, FULL, "-Xclang", "-disable-llvm-passes") for n, text in enumerate(texts)
    ]
    passes = gp.Pipeline(before, tick, "default<O2>")
    for merge in ("whole", "regions"):
        gp.link(files, "out", passes=passes, merge=merge, grain=1)
        assert run("./out", ok=False).returncode == 1


@pytest.mark.parametrize("point", [EARLY, LAST])
def test_each_part_may_add_locals_of_one_name(cc, point):
    @gp.function_pass(symbols=["show"])
    def own_counter(fn):
        if fn.name != "show":
            counter, build = (
                fn.module.add_variable("helper", "i32", 0),
                gp.ir.Builder.before(fn.entry.instructions[0]),
            )
            build.store(now := build.binary("add", build.load("i32", counter), 1), counter)
            build.call(fn.module.declare("show", "void (i32)"), [now])

    texts = A.replace("int tiny", f"{APART} int tiny"), B, 'void show(int n) { printf("%d", n); }'
    files = [cc(f"{n}.c", text, FULL) for n, text in enumerate(texts)]
    link(files, "whole", **{point: own_counter})
    whole = run("./out").out
    link(files, "regions", **{point: own_counter})
    assert run("./out").out == whole


@pytest.mark.parametrize("point", [EARLY, "peephole"])
def test_a_loop_pass(cc, point):
    @gp.loop_pass
    def loops(loop):
        gp.emit(loop.header.function.name)

    files = [cc("a.c", A, FULL), cc("b.c", B, FULL)]
    attached = {point: loops}
    assert (
        link(files, "regions", **attached).records == link(files, "whole", **attached).records != {}
    )


def test_what_only_the_merged_module_has_sends_the_link_there(cc, caplog):
    @gp.function_pass
    def contents(fn):
        for op in (op for inst in fn.instructions for op in inst.operands):
            if isinstance(op, gp.ir.Variable) and op.name == "table":
                try:
                    gp.emit(str(op.initializer)[:12])
                except gp.Error:
                    gp.emit("caught")

    files = [
        cc("a.c", "const int table[999] = {1, 2, [998] = 3};", FULL),
        cc("b.c", "extern const int table[]; int main(int n) { return table[n]; }", FULL),
    ]
    pipeline = gp.Pipeline("lto<O2>").extended(**{EARLY: contents})
    result = gp.link(files, passes=pipeline, merge="regions", grain=1)
    assert reason(result).endswith("Python has asked for the initializer of 'table'")
    assert result.records == gp.link(files, passes=pipeline, merge="whole").records
    assert "pass 'contents' may run a second time" in caplog.text


def test_a_last_pass_can_read_the_strings_of_a_function_that_its_region_has_inlined(cc):
    @gp.function_pass
    def strings(fn):
        for inst in fn.instructions:
            if inst.callee and inst.callee.name == "puts":
                gp.emit((fn.name, str(inst.operands[0].initializer)))

    files = [
        cc("a.c", 'void say(void) { puts("hi"); }', FULL),
        cc("b.c", "void say(); int main() { say(); }", FULL),
    ]
    assert link(files, "regions", **{LAST: strings}).records == {
        "strings": [("main", '[3 x i8] c"hi\\00"')]
    }


@pytest.mark.parametrize("point", [EARLY, LAST])
def test_a_pass_that_declares_another_files_static_gets_it(cc, point):
    @gp.function_pass
    def call_static(fn):
        if fn.name == "main":
            gp.ir.Builder.before(fn.entry.terminator).call(
                fn.module.declare("secret", "void ()"), []
            )

    secret = f'__attribute__((used)) {APART} static void secret(void) {{ puts("found"); }}'
    files = [cc("a.c", secret, FULL), cc("b.c", "int main() {}", FULL)]
    pipeline = gp.Pipeline("lto<O2>").extended(**{point: call_static})
    assert "declared 'secret'" in reason(
        gp.link(files, "out", passes=pipeline, merge="regions", grain=1)
    )
    assert run("./out").out == "found\n"


PLUGIN = """import graphpm as gp
@gp.function_pass(at="full-link-time-optimization-last", cache=True)
def names(fn): gp.emit(fn.name)
@names.finalizer
def report({parameters}): print(records)
"""


def test_only_a_finalizer_that_takes_the_module_needs_the_whole_merge(cc):
    files = [cc("a.c", A, FULL), cc("b.c", B, FULL)]
    words = ("link", *files, "-load-pass-plugin=p.py", "--grain=1", "--cache-dir=cache")
    Path("p.py").write_text(PLUGIN.format(parameters="module, records"))
    whole = graphpm(*words, "--merge=whole").out
    assert "the pass 'names' needs the whole" in graphpm(*words, "--merge=regions", ok=False).err
    Path("p.py").write_text(PLUGIN.format(parameters="records"))
    assert [graphpm(*words, f"--merge={m}").out for m in ("whole", "regions", "regions")] == [
        whole
    ] * 3
    assert "'main'" in whole


@pytest.mark.parametrize("point", [EARLY, LAST])
def test_a_relink_runs_a_cached_pass_only_on_what_was_edited(cc, point):
    def relink(factor, **options):
        texts = A, B.replace("n * 5", f"n * {factor}"), RUNTIME
        files = [cc(f"{n}.c", text, FULL) for n, text in enumerate(texts)]
        result = link(files, "regions", **{point: count_entries}, **options)
        runs = (
            one for span in result.trace.spans for one in span.passes if one.name == "count-entries"
        )
        return Path("out").read_bytes(), result.records, sum(one.runs for one in runs)

    *_, everything = relink(5, cache_dir="cache")
    *warm, again = relink(7, cache_dir="cache")
    assert 0 < again <= 2 < everything
    assert warm == list(relink(7)[:2])
    assert warm == list(relink(7, cache_dir="cache", audit=True)[:2])


def test_the_output_is_the_same_on_every_scheduler(cc):
    files = [cc(f"{n}.c", text, FULL) for n, text in enumerate((A, B, RUNTIME))]
    outputs = set()
    for scheduler in ("sync", "threads", "processes"):
        link(files, "regions", scheduler=scheduler, **{EARLY: count_entries, LAST: count_entries})
        outputs.add(Path("out").read_bytes())
    assert len(outputs) == 1


def test_a_failing_pass_is_an_error_and_no_reason_to_fall_back(cc):
    @gp.function_pass
    def broken(fn):
        raise ValueError("no")

    for point in (EARLY, LAST):
        with pytest.raises(gp.Error, match=r"pass 'broken' on function 'main'.*ValueError: no"):
            link([cc("a.c", "int main() {}", FULL)], "regions", **{point: broken})


@pytest.mark.parametrize("point", [EARLY, "vectorizer_start"])
def test_a_call_through_another_parts_alias_has_its_callee_and_is_mended(cc, point):
    @gp.function_pass(symbols=["ticks"])
    def tick(fn):
        gp.emit([inst.callee and inst.callee.name for inst in fn.instructions if inst.is_call])
        if fn.name == "leaf":
            ticks = fn.module.declare_variable("ticks", "i32")
            build = gp.ir.Builder.before(fn.entry.terminator)
            build.store(build.binary("add", fn.arguments[0], 6), ticks)

    leaf = f"{APART} static int leaf(int n) {{ return n * 2; }}"
    leaf += 'int other(int) __attribute__((weak, alias("leaf")));'
    main = "__attribute__((const)) int other(int); int ticks; volatile int sink;"
    main += "int main(int n) { ticks = 1; int m = other(n); sink = m; return ticks; }"
    unoptimized = ("-Xclang", "-disable-llvm-passes")
    files = [cc("a.c", leaf, FULL), cc("b.c", main, FULL, *unoptimized)]
    outcomes = []
    for merge in ("whole", "regions"):
        result = link(files, merge, link_args=["-rdynamic"], **{point: tick})
        outcomes.append((result.records, run("./out", ok=False).returncode))
    assert outcomes[0] == outcomes[1]
    assert outcomes[1][0]["tick"][1] and (point != EARLY or outcomes[1][1] == 7)


def both_ways(files, **options):
    """The exit status and the output of the program, which must not depend on the merge."""
    outcomes = []
    for merge in ("whole", "regions"):
        link(files, merge, **options)
        done = run("./out", ok=False)
        outcomes.append((done.returncode, done.out))
    assert outcomes[0] == outcomes[1]
    return outcomes[0]


def test_a_late_edit_reaches_callers_several_regions_away(cc):
    @gp.function_pass(symbols=["ticks"])
    def tick(fn):
        ticks = fn.module.declare_variable("ticks", "i32")
        if fn.name == "leaf":
            gp.ir.Builder.before(fn.entry.terminator).store(fn.arguments[0], ticks)
        if fn.name == "main" and not any(inst.opcode == "store" for inst in fn.instructions):
            call = next(inst for inst in fn.instructions if inst.callee)
            gp.ir.Builder.before(call).store(fn.module.constant("i32", 9), ticks)
            fn.entry.terminator.operands[0] = gp.ir.Builder.after(call).load("i32", ticks)

    texts = [f"{APART} int leaf(int n) {{ return n * n; }}"]
    for caller, callee in (("low", "leaf"), ("high", "low")):
        texts.append(
            f"int {callee}(int); {APART} int {caller}(int n) {{ return {callee}(n) ^ 5; }}"
        )
    texts.append('int high(int), ticks; int main(int n) { printf("%d", high(n)); }')
    files = [cc(f"{n}.c", text, FULL) for n, text in enumerate(texts)]
    assert both_ways(files, peephole=tick) == (1, "1")


def test_no_variable_is_constant_before_the_pass_that_would_find_it_so(cc):
    @gp.function_pass
    def set_level(fn):
        for load in [inst for inst in fn.instructions if inst.opcode == "load"]:
            gp.ir.Builder.before(load).store(fn.module.constant("i32", 42), load.operands[0])

    files = [cc("a.c", f"int level = 1; {APART} int get(void) {{ return level; }}", FULL)]
    files += [cc("b.c", "int get(void); int main() { return get(); }", FULL)]
    assert both_ways(files, **{EARLY: ["function(lower-switch)", set_level]}) == (42, "")


@pytest.mark.parametrize("point", [EARLY, LAST])
@pytest.mark.parametrize(
    "declare",
    [lambda m: m.declare_variable("mine", "i32"), lambda m: m.declare("other", "void ()")],
)
def test_a_declaration_must_agree_with_the_other_parts(cc, point, declare):
    @gp.function_pass
    def wrong(fn):
        if fn.name == "third":
            gp.ir.Builder.at_start(fn.entry).load("i8", declare(fn.module))

    texts = ["__thread int mine; int other(int n) { return n + mine++; }", "int main() {}"]
    files = [cc(f"{n}.c", text, FULL) for n, text in enumerate((*texts, "void third(void) {}"))]
    for merge in ("whole", "regions"):
        with pytest.raises(gp.Error, match=r"'mine'|'other'"):
            link(files, merge, link_args=["-rdynamic"], **{point: wrong})


def test_a_body_that_is_only_there_to_be_inlined_is_edited_too(cc):
    @gp.function_pass
    def trace(fn):
        if "traced" not in fn.attributes:
            fn.attributes.add('"traced"')
            puts = fn.module.declare("puts", "i32 (ptr)")
            gp.ir.Builder.at_start(fn.entry).call(puts, [fn.module.add_string(fn.name)])

    text = f"{APART} int deep(int n) {{ return n * 7; }} inline int f(int n) {{ return deep(n); }}"
    main = cc(
        "a.c", text + "int main(int n) { return f(n); }", FULL, "-Xclang", "-disable-llvm-passes"
    )
    files = [main, cc("b.c", "int f(int n) { return n * 7; }")]
    assert both_ways(files, peephole=trace) == (7, "main\nf\ndeep\n")


def test_a_second_early_round_sees_what_the_first_has_made_false(cc):
    @gp.function_pass(symbols=["ticks"])
    def tick(fn):
        if fn.name == "leaf":
            ticks = fn.module.declare_variable("ticks", "i32")
            gp.ir.Builder.at_start(fn.entry).store(fn.arguments[0], ticks)

    writes = gp.program_analysis(name="writes")(
        lambda fn: any(inst.may_write_memory for inst in fn.instructions)
    )
    show = gp.function_pass(name="show", requires=[writes])(lambda fn, w: gp.emit(w[fn.symbol]))
    main = "__attribute__((const)) int leaf(int); int ticks; int main(int n) { return leaf(n); }"
    files = [cc("a.c", "int leaf(int n) { return n; }", FULL), cc("b.c", main, FULL)]
    assert link(files, "regions", **{EARLY: [tick, show]}).records == {"show": [True, True]}


def test_statics_have_the_merges_numbers_beside_an_inline_variable(cc):
    shared = 'extern "C" int rand(); inline int once = rand(); static volatile int own; int h();'
    texts = "int h() { return own; }", "int main() { return own + h(); }"
    files = [cc(f"{n}.cpp", shared + text, FULL) for n, text in enumerate(texts)]
    whole, regions = (link(files, m, **{EARLY: describe}).records for m in ("whole", "regions"))
    assert "_ZL3own." in str(whole) and regions == whole
