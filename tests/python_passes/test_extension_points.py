import logging
import re
from pathlib import Path

import pytest
from support import (
    BIN,
    LEVELS,
    ROOT,
    compile_text,
    graphpm,
    refusal,
    run,
    symbols,
    tool,
    unoptimized,
    without_alignment,
)

import graphpm as gp
from graphpm.ir import Builder
from graphpm.llvm.toolchain import MAJOR
from graphpm.passes.points import LINK_TIME, POINTS
from graphpm.passes.tree import leaves

pytestmark = pytest.mark.sampled(2)

LLVMS = {name: scope for name, (scope, _) in POINTS.items() if name != "pre-builtin-link"}
NOTHING = {
    scope: getattr(gp, f"{scope}_pass")(name=f"idle-{scope}")(lambda unit: gp.emit(None) or False)
    for scope in ("module", "cgscc", "function", "loop")
}


@pytest.mark.parametrize(
    "text", [*(f"default<{level}>" for level in LEVELS if level not in ("O1", "Oz")), "lto<O2>"]
)
@pytest.mark.parametrize("module", ["c_module", "cxx_module"])
def test_idle_python_passes_give_what_opts_no_op_passes_give(request, module, text):
    path = request.getfixturevalue(module)
    pipeline = gp.Pipeline(text).extended(**{name: NOTHING[s] for name, s in LLVMS.items()})
    flags = [f"-passes-ep-{name}=no-op-{scope}" for name, scope in LLVMS.items()]
    result = pipeline.run(path, schedule="serial")
    assert result.records
    theirs = tool("opt", f"-passes={text}", *flags, path, "-o", "-").stdout
    assert without_alignment(result.data) == without_alignment(theirs)


def test_the_manuals_table_is_true(tmp_path):
    rows = re.findall(r"^\| `([a-z-]+)` \| (\w+) \|.*\| (\d) \| (\d) \| (\d) \| (\d) \| (yes|no)",
                      (ROOT / "docs/extension-points.md").read_text(), re.M)  # fmt: skip
    assert [row[:2] for row in rows] == [(name, scope) for name, (scope, _) in POINTS.items()]
    modules = unoptimized("local_clash", tmp_path)
    for name, scope, *counts, whole in rows:
        for text, count in zip(
            ("default<O0>", "default<O2>", "lto-pre-link<O2>"), counts, strict=False
        ):
            expanded = gp.Pipeline(text).extended(**{name: NOTHING[scope]}).expand()
            assert sum(leaf.item.point == name for leaf in leaves(expanded)) == int(count), name

        @gp.module_pass
        def sees(module):
            gp.emit({"main", "other"} <= {f.name for f in module.functions if f.blocks})

        pipeline = gp.Pipeline("lto<O2>").extended(
            **{name: sees if scope == "module" else NOTHING[scope]}
        )
        result = gp.link(
            modules,
            emit="bc",
            passes=pipeline,
            pre_link_passes="lto-pre-link<O0>",
            link_args=["-rdynamic"],
        )
        in_link = int(counts[3]) + (MAJOR >= 23 and name == "cgscc-optimizer-late")
        assert sum(point == name for _, point in result.graph.nodes(data="point")) == in_link
        assert (True in result.records.get("sees", ())) == (whole == "yes"), name


@pytest.mark.parametrize(
    "text", ["lto<O0>", "lto<O1>", "lto<O3>", "", "sroa", "lto<O1>,lto<O2>,globaldce"]
)
def test_the_link_time_points_fire_once_on_the_whole_program(tmp_path, text):
    @gp.module_pass
    def mark(module, *, point: str):
        gp.emit(
            (point, module.name, bool(module.get("other").blocks and module.get("main").blocks))
        )

    pipeline = gp.Pipeline(text).extended(**{name: mark(point=name) for name in LINK_TIME})
    result = gp.link(
        unoptimized("local_clash", tmp_path), tmp_path / "program", passes=pipeline,
        pre_link_passes="lto-pre-link<O2>,lto<O0>", link_args=["-rdynamic"], grain=1,
    )  # fmt: skip
    assert result.records["mark"] == [(name, "ld-temp.o", True) for name in LINK_TIME]
    assert run(tmp_path / "program").out


@pytest.mark.parametrize("runtime_flags", [("-flto",), ()], ids=["bitcode", "native"])
def test_declared_runtime_symbols_survive_and_are_pulled_from_archives(
    tmp_path, runtime_flags, caplog
):
    text = 'int puts(const char *); void hello(void) { puts("hello"); }'
    runtime = compile_text(tmp_path, "rt.c", text, "-O2", *runtime_flags)
    tool("llvm-ar", "rcs", archive := tmp_path / "rt.a", runtime)
    main = compile_text(tmp_path, "main.c", "int main() {}", "-O2", "-flto")

    def link(inputs, **declared):
        """The functions that the pass saw, in a program that works."""

        @gp.function_pass(**declared)
        def greet(fn):
            gp.emit(fn.name)
            if fn.name == "main":
                Builder.at_start(fn.entry).call(fn.module.declare("hello", "void ()"))

        pipeline = gp.Pipeline("lto<O2>").extended(full_link_time_optimization_last=greet)
        result = gp.link(inputs, tmp_path / "program", passes=pipeline)
        assert run(tmp_path / "program").out == "hello\n"
        return result.records["greet"]

    for inputs in ([main, archive], [main, runtime]):
        assert ("hello" in link(inputs, symbols=["hello"])) == bool(runtime_flags)
    # Undeclared, an archive's member comes too late for the passes, and loose bitcode is dropped.
    assert link([main, archive]) == ["main"]
    if runtime_flags:
        with pytest.raises(gp.Error, match="undefined symbol: hello"):
            link([main, runtime])
    assert caplog.text.count("declare the pass with symbols=['hello']") == bool(runtime_flags)


def test_a_plugin_whose_passes_are_in_no_pipeline_is_reported(loops, tmp_path):
    (tmp_path / "p.py").write_text("import graphpm as gp\n@gp.module_pass\ndef idle(module): pass")
    words = (loops, "-load-pass-plugin=p.py", "-o", "out")
    assert "p.py: no pass of it" in graphpm("opt", "-O1", *words, cwd=tmp_path).err
    assert "p.py: no pass of it" in refusal("link", "-O1", *words, cwd=tmp_path)
    assert not graphpm("opt", "-passes=sroa", *words, cwd=tmp_path).err


def test_a_point_that_never_fires_is_reported(loops, caplog):
    flags = "-passes-ep-peephole=dce", "--passes-ep-full-link-time-optimization-last", "globaldce"
    assert graphpm("opt", "-O2", loops, *flags).err == (
        "graphpm: warning: 'globaldce' did not run: the extension point "
        "full-link-time-optimization-last never fires in 'default<O2>'\n"
    )
    pipeline = gp.Pipeline("lto<O2>").extended(optimizer_last="globaldce")
    with caplog.at_level(logging.WARNING, "graphpm"):
        gp.link([loops], emit="bc", passes=pipeline, pre_link_passes="lto-pre-link<O1>")
        assert not caplog.text
    with pytest.raises(gp.Error, match="optimizer-last never fires"):
        gp.link([loops], emit="bc", passes=pipeline)


def test_bad_attachments(loops):
    assert "did you mean 'peephole'" in refusal("opt", "-O2", loops, "-passes-ep-peep=dce")
    message = refusal("opt", "-O2", loops, "-passes-ep-peephole=globaldce")
    assert "'globaldce' is a module pass, and stands among function passes at peephole" in message


@pytest.fixture
def library(tmp_path):
    text = """int unused(void) { return 1; }
              __attribute__((noinline)) int inner(int n) { return n + 1; }
              int outer(int n) { return 2 * inner(n); }
              int late(int n) { return n; }"""
    return compile_text(tmp_path, "lib.c", text, "-O1", "-emit-llvm")


def test_builtins_are_linked_as_clang_links_them(library, tmp_path):
    text, raw = (
        "int outer(int); int main(int n) { return outer(n); }",
        ("-O1", "-Xclang", "-disable-llvm-passes", "-emit-llvm"),
    )
    clangs = compile_text(
        tmp_path, "theirs.c", text, *raw, "-Xclang", "-mlink-builtin-bitcode", "-Xclang", library
    )
    module = compile_text(tmp_path, "main.c", text, *raw)
    report = graphpm("opt", module, f"--link-builtin-bitcode={library}", "-o", tmp_path / "ours.bc",
                     "-passes-ep-pre-builtin-link=sroa", "-time-passes").err  # fmt: skip
    assert (
        symbols(tmp_path / "ours.bc")
        == symbols(clangs)
        == {"main": "T", "outer": "t", "inner": "t"}
    )
    assert "at pre-builtin-link" in report
    graphpm("link", module, f"--link-builtin-bitcode={library}", "-o", tmp_path / "program")
    assert run(tmp_path / "program", ok=False).returncode == 4


def test_the_builtin_link_can_be_moved_and_repeated(library, tmp_path):
    module = compile_text(
        tmp_path, "main.c", "int outer(int); int f() { return outer(1); }", "-O1", "-emit-llvm"
    )

    @gp.module_pass
    def add_call(module):
        gp.emit([fn.name for fn in module.functions if fn.blocks])
        Builder.at_start(module.get("f").entry).call(module.declare("late", "i32 (i32)"), [1])

    def defined(text):
        pipeline = gp.Pipeline(text, plugins=[add_call], builtin_bitcode=[library])
        result = pipeline.run(module)
        has_late = bool(re.search("define internal .*@late", str(result.module)))
        return sorted(result.records["add-call"][0]), has_late

    assert defined("add-call") == (["f", "inner", "outer"], False)
    assert defined("add-call,link-builtin-bitcode") == (["f"], True)
    assert defined("link-builtin-bitcode,add-call,link-builtin-bitcode") == (
        ["f", "inner", "outer"],
        True,
    )


def test_a_plugin_attaches_for_its_target_only(loops):
    passes = [
        gp.module_pass(name=arch, at="pre-builtin-link", triple=arch)(lambda m: gp.emit(m.triple))
        for arch in ("amdgcn", "nvptx64")
    ]
    module = gp.Module('target triple = "nvptx64-nvidia-cuda"')
    assert gp.Pipeline("", plugins=passes).run(module).records == {
        "nvptx64": ["nvptx64-nvidia-cuda"]
    }


def test_a_link_error_names_the_library(loops, tmp_path):
    arm = compile_text(tmp_path, "arm.c", "int f() { return 0; }", "-emit-llvm", "--target=aarch64")
    (tmp_path / "flags.ll").write_text(
        '!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"uwtable", i32 1}'
    )
    for library, cause in ((arm, "aarch64"), (tmp_path / "flags.ll", "uwtable")):
        message = refusal("opt", loops, f"--link-builtin-bitcode={library}")
        assert f"linking {library}: " in message
        assert cause in message
    assert "absent.bc: No such file" in refusal("opt", loops, "--link-builtin-bitcode=absent.bc")


@pytest.mark.parametrize("during", ["compile", "link"])
def test_a_pass_attaches_at_compile_time_or_at_link_time_alone(cc, monkeypatch, during):
    Path("p.py").write_text(
        "import graphpm as gp\n"
        f"@gp.function_pass(at='peephole', during='{during}', required=True)\n"
        "def say(fn): print('ran')"
    )
    Path("a.c").write_text("int main() {}")
    monkeypatch.setenv("GRAPHPM_FLAGS", "-load-pass-plugin=p.py")
    steps = {"compile": ["-c", "a.c"], "link": ["a.o"]}
    said = {step: run(BIN / "graphpm-cc", "-O2", "-flto", *words) for step, words in steps.items()}
    assert [step for step, done in said.items() if "ran" in done.out] == [during]
    assert [done.err for done in said.values()] == ["", ""]
    if during == "link":  # With no IR left for the link, the pass could not run.
        assert run(BIN / "graphpm-cc", "-O2", "a.c", ok=False).returncode
