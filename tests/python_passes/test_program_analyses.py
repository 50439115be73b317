"""A program analysis gives one result, however the program is cut, and is redone only as needed."""

from collections import Counter
from pathlib import Path

import pytest
from links import FULL
from support import graphpm, tool

import graphpm as gp

EARLY, LAST = "full_link_time_optimization_early", "full_link_time_optimization_last"
APART = "__attribute__((noinline))"
A = f"""{APART} static void helper(void) {{ puts("a"); }}
    {APART} void first(void) {{ helper(); helper(); }}
    {APART} void unused(void) {{ helper(); }}
    static void pointed(void) {{ puts("p"); }} void (*volatile hooks[])(void) = {{pointed}};"""
B = f"""void first(void), third(void); extern void (*volatile hooks[])(void);
    {APART} static void helper(void) {{ puts("b"); }}
    int main() {{ first(); helper(); hooks[0](); third(); }}"""
C = f'{APART} void third(void) {{ puts("c"); }}'
WAYS = [{"merge": "whole"}, {"merge": "whole", "grain": 1}, {"merge": "regions", "grain": 1}]


@gp.program_analysis
def fan_in(fn):
    return [inst.callee.symbol for inst in fn.instructions if inst.callee]


@fan_in.variables
def addresses(variable):
    return [op.symbol for op in variable.initializer.parts if isinstance(op, gp.ir.Function)]


@fan_in.reducer
def count(uses):
    return dict(Counter(used for own in uses.values() for used in own))


@gp.function_pass(requires=[fan_in], cache=True)
def note(fn, counts):
    gp.emit((fn.name.partition(".")[0], counts.get(fn.symbol, 0)))


NOTED = [("first", 1), ("helper", 2), ("helper", 1), ("main", 0), ("pointed", 1), ("third", 1)]


@pytest.fixture
def files(cc):
    return [cc(f"{n}.c", text, FULL) for n, text in enumerate((A, B, C))]


def at(point, own):
    return gp.Pipeline("lto<O2>").extended(**{point: own})


def ran(result, name):
    return sum(one.runs for span in result.trace.spans for one in span.passes if one.name == name)


def mapped(result):
    return sum(span.name == "map fan-in" for span in result.trace.spans)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("way", WAYS, ids=str)
@pytest.mark.parametrize("point", [EARLY, "vectorizer_start", LAST])
def test_it_tells_statics_apart_and_sees_variables(files, point, way):
    assert gp.link(files, passes=at(point, note), **way).records == {"note": NOTED}


@pytest.mark.parametrize("options", [{}, {"grain": 1, "scheduler": "processes"}], ids=str)
def test_on_one_module(files, options):
    tool("llvm-link", *files, "-o", "all.bc")
    records = gp.Pipeline(note).run("all.bc", **options).records["note"]
    assert records == [NOTED[0], ("helper", 3), *NOTED[2:], ("unused", 0)]
    with gp.Module.read("all.bc").open() as module:
        assert fan_in(module)[module.get("helper").symbol] == 3


@pytest.mark.parametrize("way", WAYS, ids=str)
@pytest.mark.parametrize("preserves", [False, True])
@pytest.mark.parametrize("before", ["", "globaldce"])
def test_it_is_computed_again_unless_a_pass_preserves_it(files, before, preserves, way):
    @gp.function_pass(requires=[fan_in], preserves=[fan_in] * preserves)
    def call_twice(fn, _):
        for inst in fn.instructions:
            if inst.callee and inst.callee.name == "third":
                gp.ir.Builder.before(inst).call(inst.callee, [])

    result = gp.link(files, passes=gp.Pipeline(before, call_twice, note), **way)
    assert ("third", 1 if preserves else 2) in result.records["note"]
    nodes = [n for n, about in result.graph.nodes.items() if about["name"] == "fan-in"]
    assert [result.graph.nodes[n]["scope"] for n in nodes] == ["program"] * (1 if preserves else 2)


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_one_may_require_another_and_a_function_analysis(files, way):
    @gp.program_analysis(requires=[fan_in, gp.analyses.dominators])
    def weight(fn, counts, _):
        return counts.get(fn.symbol, 0) * 10

    @weight.reducer
    def total(weights, counts):
        return {"all": sum(weights.values()), "puts": counts[gp.ir.Symbol("puts")]}

    results = []
    weight.finalizer(results.append)

    @gp.function_pass(requires=[weight])
    def look(fn, known):
        gp.emit(known["all"])

    assert set(gp.link(files, passes=at(EARLY, look), **way).records["look"]) == {60}
    assert results == [{"all": 60, "puts": 4}]


def test_a_relink_maps_the_edited_input_and_runs_passes_where_an_entry_has_changed(cc, files):
    def relink(**options):
        return gp.link(files, passes=at(EARLY, note), merge="regions", grain=1, **options)

    cold = relink(cache_dir="cache")
    assert (mapped(cold), ran(cold, "note")) == (3, 6)
    cc("1.c", B.replace("third(); }", "third(); third(); }"), FULL)
    warm = relink(cache_dir="cache")
    assert (mapped(warm), ran(warm, "note")) == (1, 3)  # Those of 1.c, and `third`.
    assert (warm.records, warm.data) == (relink().records, relink().data)
    assert ("third", 2) in warm.records["note"]


def test_a_pass_that_lists_the_result_depends_on_all_of_it(cc, files):
    @gp.function_pass(requires=[fan_in], cache=True)
    def everything(fn, counts):
        gp.emit(sum(counts.values()))

    def sums():
        pipeline = at(EARLY, everything)
        return set(
            gp.link(files, passes=pipeline, merge="regions", cache_dir="cache").records[
                "everything"
            ]
        )

    assert sums() == {10}
    cc("2.c", C.replace('puts("c");', 'puts("c"); puts("d");'), FULL)
    assert sums() == {11}


REPORT = """import graphpm as gp, os
@gp.program_analysis{settings}
def sizes(fn): return os.environ["WORD"]
@sizes.reducer
def both(words): return {{symbol.name: word + os.environ["WORD"] for symbol, word in words.items()}}
@sizes.finalizer
def show(result): print(result["main"], len(result))
"""


@pytest.mark.sampled(2)
@pytest.mark.parametrize(("settings", "second"), [("", "ab"), ("(cache=False)", "bb")])
def test_an_analysis_alone_writes_a_report_and_changes_no_byte(
    files, monkeypatch, settings, second
):
    Path("p.py").write_text(REPORT.format(settings=settings))
    words = ("link", *files, "--merge=regions", "--grain=1", "--cache-dir=cache")
    for word, expected in (("a", "aa"), ("b", second)):
        monkeypatch.setenv("WORD", word)
        assert graphpm(*words, "-load-pass-plugin=p.py", "-o", "with").out == f"{expected} 6\n"
    graphpm(*words, "-o", "without")
    assert Path("with").read_bytes() == Path("without").read_bytes()
    assert graphpm("link", *files, "-load-pass-plugin=p.py").out == "bb 6\n"
    said = graphpm("opt", files[1], "-passes=require<sizes>", "-load-pass-plugin=p.py", "-o", "o")
    assert (said.out, said.err) == ("bb 2\n", "")


@pytest.mark.parametrize("way", WAYS[::2], ids=str)
@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        (lambda fn: fn.attributes.add("cold"), "an analysis cannot edit the IR"),
        (lambda fn: fn.module.functions, "the list of symbols is out of reach"),
        (lambda fn: fn, "IR cannot leave its task"),
        (lambda fn: None, "the reducer of 'wrong'.*returned a list, and not a mapping"),
    ],
)
def test_misuse(files, step, complaint, way):
    wrong = gp.program_analysis(name="wrong")(step)
    wrong.reducer(lambda values: [])
    user = gp.function_pass(name="user", requires=[wrong])(lambda fn, _: None)
    with pytest.raises(gp.Error, match=complaint):
        gp.link(files, passes=at(EARLY, user), **way)


@pytest.mark.parametrize("point", ["peephole", "scalar_optimizer_late", "loop_optimizer_end"])
@pytest.mark.parametrize("grain", [None, 1])
def test_a_preserved_module_analysis_inside_the_inliners_pipeline(loops, point, grain):
    @gp.module_analysis
    def names(module):
        return [fn.name for fn in module.functions]

    def attach(**settings):
        declare = gp.loop_pass if "loop" in point else gp.function_pass
        look = declare(name="look", requires=[names], **settings)(
            lambda _, known: gp.emit("main" in known)
        )
        return gp.Pipeline("default<O2>").extended(**{point: look})

    assert set(attach(preserves=[names]).run(loops, grain=grain).records["look"]) == {True}
    with pytest.raises(gp.Error, match="add it to the pass's preserves="):
        attach().run(loops)
