"""A Python function decides for LLVM's inliners."""

import re

import pytest
from support import body, compile_text, run, tool, unoptimized, whole_reasons

import graphpm as gp

STEPS = "\n".join(f"store volatile i32 {n}, ptr %p" for n in range(100))
IR = f"""
define void @small(ptr %p) {{ store volatile i32 0, ptr %p  ret void }}
define void @large(ptr %p) {{ {STEPS}  ret void }}
define void @forced(ptr %p) alwaysinline {{ store volatile i32 1, ptr %p  ret void }}
define void @barred(ptr %p) noinline {{ store volatile i32 2, ptr %p  ret void }}
define void @main(ptr %p) {{
  call void @small(ptr %p)
  call void @forced(ptr %p)
  call void @barred(ptr %p)
  br label %again
again:
  call void @large(ptr %p)
  br label %again
}}"""


@gp.inlining_policy
def contrary(site):
    gp.emit((site.callee.name, site.callee_size, site.loop_depth, site.cost < site.threshold))
    return not site.advised


def callees(result):
    return re.findall(r"call void @(\w+)", str(result.module))


@pytest.mark.parametrize("passes", ["default<O2>", "lto<O2>", "cgscc(inline)", "module-inline"])
def test_it_is_obeyed_wherever_there_is_a_choice(passes):
    for pipeline in (gp.Pipeline(contrary, passes), gp.Pipeline(passes, contrary)):
        result = pipeline.run(gp.Module(IR), grain=1, scheduler="sync")
        assert callees(result) == ["small", "barred"]
        assert set(result.records["contrary"]) == {("small", 2, 0, True), ("large", 101, 1, False)}


def test_one_that_leaves_it_to_llvm_gives_opts_ir(tmp_path):
    @gp.inlining_policy
    def watch(site):
        gp.emit(site.advised)

    (module,) = unoptimized("recursion", tmp_path)
    pipeline = gp.Pipeline("default<O2>", plugins=[watch])
    result = pipeline.run(module, schedule="serial")
    assert any(result.records["watch"])
    assert body(str(result.module)) == body(tool("opt", "-O2", "-S", module).out)
    reasons = whole_reasons(pipeline.run(module, grain=1, scheduler="sync").trace)
    assert "the inlining policy 'watch' sees the whole module" in reasons


def test_it_decides_in_a_link(tmp_path):
    never = gp.inlining_policy(name="never")(lambda site: False)
    texts = {
        "a.c": "int f(int); int main(int n) { return f(n); }",
        "b.c": "int f(int n) { return n - 1; }",
    }
    inputs = [compile_text(tmp_path, name, text, "-O2", "-flto") for name, text in texts.items()]
    gp.link(inputs, tmp_path / "a", passes=gp.Pipeline("lto<O2>", plugins=[never]))
    run(tmp_path / "a")
    assert " t f\n" in tool("llvm-nm", tmp_path / "a").out


def test_candidates_keep_their_own_policies():
    candidates = [
        gp.Pipeline(contrary, "cgscc(inline)"),
        gp.Pipeline("cgscc(inline)"),
        gp.Pipeline("cgscc(inline)", contrary),
        gp.Pipeline(contrary, "cgscc(inline)", "globaldce"),
    ]
    found = [callees(one) for one in gp.run_candidates(gp.Module(IR), candidates)]
    assert found == [["small", "barred"], ["barred", "large"], *[["small", "barred"]] * 2]


def test_misuse_is_refused():
    edits = gp.inlining_policy(name="edits")(lambda site: site.call.erase())
    counts = gp.inlining_policy(name="counts")(lambda site: site.cost)
    for parts, message in (
        ((edits, "cgscc(inline)"), "policy 'edits' on a call from 'main': .*cannot edit"),
        ((counts, "cgscc(inline)"), "not whether to inline"),
        ((edits, counts, "cgscc(inline)"), "cannot both be"),
        ((contrary, "sroa"), "no inliner"),
    ):
        with pytest.raises(gp.Error, match=message):
            gp.Pipeline(*parts).run(gp.Module(IR))
    with pytest.raises(gp.Error, match="not requires="):
        gp.inlining_policy(requires=[gp.analyses.loops])
