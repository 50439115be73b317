"""A followed function's history, and each pass's count of changes, against what is known by
construction and what LLVM's own tools say."""

import re
from collections import Counter

import pytest
from browsing import in_both_browsers
from links import FULL
from playwright.sync_api import expect
from support import UNOPTIMIZED, compile_text, in_the_long_run, symbols, tool

import graphpm as gp
from graphpm.report.history import histories
from graphpm.report.known_as import classes

WAYS = {
    "serial": {"merge": "whole", "schedule": "serial"},
    "shards": {"merge": "whole", "grain": 1},
    "regions": {"merge": "regions", "grain": 1},
}
APART = "__attribute__((noinline))"
FILES = {
    "a.c": f"""{APART} int apart(int n) {{ return printf("%d", n); }}
        {APART} int unreached(int n) {{ return printf("never %d", n); }}
        int small(int n) {{ return n * 3 + puts("small"); }}
        int through(int n, int k) {{ return k ? unreached(n) : apart(n); }}
        {APART} static int twin(int n) {{ return puts("a") * n; }}
        int calls_twin(int n) {{ return twin(n) + twin(n + 1); }}""",
    "b.c": f"""int small(int), through(int, int), calls_twin(int);
        {APART} static int twin(int n) {{ int s = 0; while (n--) s += puts("b"); return s; }}
        {APART} int left(int n) {{ return small(n) + through(n, 0); }}
        {APART} int right(int n) {{ return small(n + 1) * twin(n) + calls_twin(n); }}
        int main(int n) {{ return left(n) + right(n) + (n == 99 && through(n, n - 99)); }}""",
}
NOT_IN_GRAPH = "combine", "rejoin", "loop-simplify", "lcssa"
FOLLOWED = ["apart", "unreached", "small", "through", "twin"]


def linked(cc, way, **more):
    objects = [cc(name, text, FULL, *UNOPTIMIZED) for name, text in FILES.items()]
    return gp.link(objects, "out", follow=FOLLOWED, jobs=2, **WAYS[way], **more)


def callers(steps):
    return {caller for step in steps for caller in step.get("into", ())}


def is_the_end(step):
    return not (step.get("after") or "into" in step)


@pytest.mark.parametrize("way", WAYS)
def test_a_history_has_the_real_inlining_and_the_real_end(cc, way):
    result = linked(cc, way)
    found = {name: steps for (name, _), steps in histories(result.trace).items()}
    assert sorted(name.partition(".")[0] for name in found) == sorted([*FOLLOWED, "twin"])
    assert callers(found["small"]) == {"left", "right"}
    assert callers(found["through"]) == {"left", "main"}
    assert not any(callers(found[name]) for name in found.keys() - {"small", "through"})
    kept = {name.partition(".")[0] for name in symbols("out")}
    assert kept.isdisjoint({"small", "through"})
    for name, steps in found.items():
        ends = [step for step in steps if is_the_end(step)]
        assert ends == ([] if name.partition(".")[0] in kept else steps[-1:]), name
        for step in steps:
            assert step.get("node") in result.graph or step["name"] in NOT_IN_GRAPH
            assert "node" not in step or result.graph.nodes[step["node"]]["runs"]


@pytest.mark.parametrize("inliner", ["cgscc(inline)", "always-inline", "module-inline"])
def test_a_call_that_goes_with_a_dead_branch_was_not_inlined(inliner):
    module = gp.Module("""
        define internal void @apart() noinline { ret void }
        define internal void @inner() alwaysinline { call void @outside()  ret void }
        define internal void @outer(i1 %c) alwaysinline {
          br i1 %c, label %yes, label %no
        yes: call void @apart()  ret void
        no: call void @inner()  ret void }
        define void @top() { call void @outer(i1 false)  ret void }
        declare void @outside()""")
    text = f"{inliner},globaldce"
    trace = gp.Pipeline(text).run(module, follow=["apart", "inner", "outer"]).trace
    found = {name: steps for (name, _), steps in histories(trace).items()}
    flags = f"-passes={text}", "-pass-remarks=inline", "-disable-output"
    said = tool("opt", *flags, stdin=str(module).encode()).err
    pairs = {(name, caller) for name, steps in found.items() for caller in callers(steps)}
    assert pairs == set(re.findall(r"'(\w+)' inlined into '(\w+)'", said)) >= {("outer", "top")}
    assert all(is_the_end(steps[-1]) for steps in found.values())


def test_following_prints_no_remark_that_was_not_asked_for(cc, capfd):
    linked(cc, "serial", debug=["-pass-remarks=globalopt"])
    assert "inlined" not in capfd.readouterr().err


@pytest.mark.parametrize("way", [in_the_long_run("shards"), "regions"])
def test_work_that_is_done_twice_is_told_once(cc, way):
    def outline(trace):
        found = histories(trace).items()
        return {key: [step.get("node", step["name"]) for step in steps] for key, steps in found}

    assert outline(linked(cc, way, audit=True).trace) == outline(linked(cc, way).trace)
    main = cc("c.c", 'int main(int n) { asm("bogus"); return n * 2 + n; }', FULL, *UNOPTIMIZED)
    outlines = []
    for settings in (WAYS[way], WAYS["serial"]):
        with pytest.raises(gp.Error, match="bogus") as caught:
            gp.link([main], follow=["main"], **settings)
        outlines.append(outline(caught.value.trace))
    assert outlines[0] == outlines[1] != {}


@pytest.mark.sampled(2)
@in_both_browsers
def test_a_step_leads_to_its_pass_in_the_graph(cc, visit):
    result = linked(cc, "regions", pre_link_passes="function(sroa,instcombine)")
    page = visit(result, "IR changes")
    page.get_by_label("Function").select_option(label="small in the program")
    steps = page.get_by_role("listbox").get_by_role("option")
    steps.last.click()
    expect(page.locator(".heading")).to_contain_text("deleted the function")
    expect(page.locator(".fate").last).to_contain_text("inlined into left, right. It ends here.")
    steps.filter(has_text="inlined").click()
    (node,) = (
        n for n in result.graph if n.endswith(":inline") and result.graph.nodes[n]["changes"]
    )
    page.locator(".heading").get_by_role("link", name=node).click()
    expect(page.locator(".graph .panel h2")).to_have_text("inline")
    assert f"graph.node={node}" in page.url
    page.go_back()
    page.get_by_label("Function").select_option(label="small in a.o")
    page.locator(".heading").get_by_role("link", name="0:sroa").click()
    expect(page.locator(".graph .panel h2")).to_have_text("sroa")


LOOPS = """struct S { virtual int f(int) { return 1; } ~S(); };
    static int get(const int *p) { return *p; }
    int sum(int *a, int n, S &s) { S t; int r = 0;
      for (int i = 0; i < n; i++) for (int j = 0; j < 4; j++) r += n > 9 ? get(a + i) * j : s.f(j);
      return r; }
    int pick(int n) { switch (n) { case 1: return 4; case 2: return 9; case 3: return 7; }
      return 0; }
    void fill(char *p, int n) { while (n--) *p++ = 0; }"""


def changed_in_opt(path, pipeline):
    """A pass that has deleted its loop has changed it too."""
    flags = "-print-changed", "-print-loop-func-scope", "-disable-output"
    said = tool("opt", f"-passes={pipeline}", *flags, path).err
    changed = re.findall(r"^\*\*\* IR (?:Dump|Deleted) After (\w+) on (.*) \*\*\*$", said, re.M)
    found = Counter(name for name, where in changed if not where.endswith("no change"))
    return found + Counter(re.findall(r"^\*\*\* IR Pass (\w+Pass) invalidated", said, re.M))


@pytest.mark.parametrize("flags", [(), ("-g",)], ids=["plain", "debug"])
def test_changes_are_those_that_opt_prints(tmp_path, flags):
    path = compile_text(tmp_path, "a.cpp", LOOPS, *UNOPTIMIZED, "-emit-llvm", *flags)
    settings = {"schedule": "serial", "detail": True, "follow": ["sum", "pick", "fill"]}
    trace = gp.Pipeline("default<O3>").run(path, **settings).trace
    ours, theirs = Counter(), changed_in_opt(path, "default<O3>")
    for run in (run for span in trace.spans for run in span.passes):
        ours[classes().get(run.name, run.name)] += run.changes
    for hidden in ("LCSSAPass", "LoopSimplifyPass"):  # Loop adaptors run these too.
        assert ours.pop(hidden, 0) < theirs.pop(hidden)
    assert +ours == theirs
    for steps in histories(trace).values():
        texts = [re.sub(r"[#!]\d+", "", one[side]) for one in steps for side in ("before", "after")]
        assert texts[1:-1:2] == texts[2::2] != []


@pytest.mark.parametrize("detail", [False, True])
@pytest.mark.parametrize(
    "text",
    ["function(invalidate<aa>)", "cgscc(invalidate<all>)", "function(loop(invalidate<all>))"],
)
def test_to_invalidate_is_no_change(text, detail):
    module = gp.Module("define void @f() { br label %again\nagain: br label %again }")
    spans = gp.Pipeline(text).run(module, detail=detail).trace.spans
    (run,) = (run for span in spans for run in span.passes)
    assert (run.runs, run.claims, run.changes) == (1, 1, 0)
