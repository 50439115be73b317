"""Declaring, loading and running Python passes, and what each scope may touch."""

import os
import sys
from pathlib import Path
from typing import Literal

import pytest
from support import graphpm, refusal, run, shard_count, tool, unoptimized

import graphpm as gp
from graphpm.ir import Builder

TWO = """
@table = constant [2 x i32] [i32 3, i32 4]
@state = global i32 0
define internal i32 @leaf.1(i32 %n) {
  %slot = getelementptr i32, ptr @table, i32 %n
  %v = load i32, ptr %slot
  store i32 %v, ptr @state
  ret i32 %v
}
define i32 @root(i32 %n) {
  %v = call i32 @leaf.1(i32 %n)
  ret i32 %v
}
"""
WAYS = [{"schedule": "serial"}, {"grain": 1, "scheduler": "threads"}, {"grain": 1}]
every_way = pytest.mark.parametrize("way", WAYS, ids=["serial", "threads", "processes"])


@gp.function_pass
def tuned(
    fn, *, limit: int = 5, loud=False, mode: Literal["a", "b"] = "a", out: Path | None = None
):
    """Says how it was called."""
    gp.emit((limit, loud, mode, out))


def test_options_are_typed():
    pipeline = gp.Pipeline("tuned<limit=3;loud;mode=b>", "tuned<no-loud>", tuned(out="a, (b)>;%20"))
    assert pipeline.run(gp.Module(TWO)).records["tuned"][::2] == [
        (3, True, "b", None),
        (5, False, "a", None),
        (5, False, "a", Path("a, (b)>;%20")),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tuned<limt=3>", "no option 'limt'; its options are limit, loud, mode, out"),
        ("tuned<limit=many>", "'limit=many' is not of the form limit=int"),
        ("tuned<mode=c>", r"mode=a\|b"),
        ("tuned<limit>", "limit=int"),
        ("tunde", "did you mean 'tuned'"),
        ("loop(tuned)", "'tuned' is a function pass, and stands among loop passes"),
    ],
)
def test_bad_uses_are_explained(text, message):
    with pytest.raises(gp.Error, match=message):
        gp.Pipeline(text, plugins=[tuned])


def test_bad_declarations_are_explained():
    with pytest.raises(gp.Error, match="must take 2 positional"):
        gp.function_pass(name="p", requires=[gp.analyses.loops])(lambda fn: None)
    with pytest.raises(gp.Error, match="preserve= is none of"):
        gp.function_pass(name="p", preserve=[])(lambda fn: None)
    with pytest.raises(gp.Error, match="LLVM has its own pass 'gvn'"):
        gp.Pipeline(gp.function_pass(name="gvn")(lambda fn: None))
    with pytest.raises(gp.Error, match="unknown pass 'tuned'"):
        gp.Pipeline("tuned")  # Declaring it registered nothing.


def test_each_scope_gets_its_unit(loops):
    passes = [
        gp.module_pass(name="m")(lambda module: gp.emit(module.source_file[-7:])),
        gp.cgscc_pass(name="c")(lambda scc: gp.emit([fn.name for fn in scc])),
        gp.function_pass(name="f")(lambda fn: gp.emit(fn.name)),
        gp.loop_pass(name="l")(lambda loop: gp.emit((loop.function.name, loop.depth))),
    ]
    records = gp.Pipeline("m,function(sroa,f,l),c,globaldce", plugins=passes).run(loops).records
    assert records["m"] == ["loops.c"]
    assert records["f"] == ["add4", "gcd", "main", "multiply", "putchar", "sieve", "sort"]
    assert records["c"] == [[name] for name in records["f"]]
    assert [depth for name, depth in records["l"] if name == "multiply"] == [3, 2, 1]


@every_way
def test_a_function_pass_sees_the_same_under_every_schedule(way):
    @gp.function_pass
    def look(fn):
        for inst in fn.instructions:
            if callee := inst.callee:
                gp.emit((callee.name, callee.linkage, callee.is_declaration, str(callee)))
            if inst.opcode == "getelementptr":
                gp.emit([c.value for c in inst.operands[0].initializer.value])

    result = gp.Pipeline(look).run(gp.Module(TWO), **way)
    assert result.records["look"] == [[3, 4], ("leaf.1", "internal", False, "ptr @leaf.1")]
    assert shard_count(result.trace) == (2 if "grain" in way else 0)


TRESPASSES = {
    "body of another function": lambda fn, i: i.callee and i.callee.blocks,
    "list of symbols": lambda fn, i: fn.module.functions,
    "list of a global's uses": lambda fn, i: fn.users,
    "any initializer": lambda fn, i: i.opcode == "store" and i.operands[1].initializer,
    "cannot change another symbol": lambda fn, i: i.callee and i.callee.attributes.add("cold"),
    "cannot rename": lambda fn, i: setattr(fn, "name", "other"),
}


@pytest.mark.parametrize("way", WAYS[:2], ids=["serial", "split"])
@pytest.mark.parametrize("message", TRESPASSES)
def test_a_function_pass_keeps_to_its_function(way, message):
    @gp.function_pass
    def nosy(fn):
        for inst in fn.instructions:
            TRESPASSES[message](fn, inst)

    with pytest.raises(gp.Error, match=f"pass 'nosy' on function '.*{message}.*use a module pass"):
        gp.Pipeline(nosy).run(gp.Module(TWO), **way)


@pytest.mark.parametrize("way", WAYS[::2], ids=["serial", "processes"])
def test_an_exception_names_the_module_pass_function_and_line(way):
    broken = gp.function_pass(name="broken")(lambda fn: fn.name == "root" and 1 / 0)
    with pytest.raises(gp.Error) as caught:
        gp.Pipeline(broken).run(gp.Module(TWO, "two.ll"), **way)
    line = broken.function.__code__.co_firstlineno
    assert str(caught.value).splitlines()[0] == (
        f"two.ll: pass 'broken' on function 'root': {__file__}:{line}: "
        "ZeroDivisionError: division by zero"
    )


def test_a_pass_must_not_lie_about_its_edits():
    liar = gp.function_pass(name="liar")(lambda fn: bool(fn.attributes.add("cold")))
    with pytest.raises(gp.Error, match="edited the IR and returned False"):
        gp.Pipeline(liar).run(gp.Module(TWO))

    @gp.function_pass(preserves=[gp.CFG])
    def splitter(fn):
        fn.entry.split(fn.entry.terminator)

    with pytest.raises(gp.Error, match="claims to preserve the CFG"):
        gp.Pipeline(splitter).run(gp.Module(TWO))


def tick(inst):
    Builder.before(inst).call(inst.module.declare("putchar", "i32 (i32)"), [ord("~")])


@pytest.mark.parametrize(
    "text",
    [
        "function(sroa,loop-mssa(licm,per-loop,licm)),default<O2>",
        "function(sroa,loop(per-loop,loop-rotate,indvars)),default<O2>",
        "function(sroa),cgscc(per-scc,inline,function(instcombine<no-verify-fixpoint>)),lto<O2>",
        "function(sroa),cgscc(inline,function(per-function,gvn))",
    ],
)
@pytest.mark.parametrize("way", WAYS[:2], ids=["serial", "split"])
def test_edits_at_each_scope_survive_llvms_passes(loops, tmp_path, text, way):
    def before_return(fn):
        if fn.name == "main":
            tick(fn.blocks[-1].terminator)

    def in_loop(loop):
        if loop.function.name == "sort" and loop.depth == 1:
            tick(loop.latch.terminator)

    passes = [
        gp.loop_pass(name="per-loop")(in_loop),
        gp.cgscc_pass(name="per-scc")(lambda scc: before_return(scc[0])),
        gp.function_pass(name="per-function")(before_return),
    ]
    gp.Pipeline(text, plugins=passes).run(loops, emit="obj", **way).write(tmp_path / "a.o")
    tool("clang", tmp_path / "a.o", "-o", tmp_path / "ours")
    tool("clang", loops, "-o", tmp_path / "plain")
    output = run(tmp_path / "ours").out
    assert output.replace("~", "") == run(tmp_path / "plain").out
    assert output.count("~") == (23 if "per-loop" in text else 1)


def test_edits_that_llvms_walks_could_not_follow_are_refused(loops):
    @gp.loop_pass
    def splitter(loop):
        loop.header.split(loop.header.terminator)

    with pytest.raises(gp.Error, match="loop pass cannot change control flow"):
        gp.Pipeline(splitter).run(loops)

    @gp.function_pass
    def upward(fn):
        Builder.at_end(fn.entry).call(fn.module.declare("root", "i32 (i32)"), [0])

    with pytest.raises(gp.Error, match="cannot add a use of 'root'"):
        gp.Pipeline("cgscc(function(upward))", plugins=[upward]).run(gp.Module(TWO))


@pytest.mark.parametrize("way", WAYS[:2], ids=["serial", "split"])
@pytest.mark.parametrize("between", [",", "),cgscc(no-op-cgscc),function("])
def test_llvms_alias_facts_do_not_outlive_a_python_edit(way, between):
    """The pass lets the address of a private variable escape, so the load must stay."""
    text = """
        @private = internal global i32 0
        @handle = global ptr null
        define void @other() { ret void }
        define i32 @f() {
          store i32 1, ptr @private
          %p = load volatile ptr, ptr @handle
          store i32 2, ptr %p
          %v = load i32, ptr @private
          ret i32 %v
        }"""

    @gp.function_pass
    def leak(fn):
        if fn.name == "f":
            store, load = fn.instructions[:2]
            Builder.before(store).store(store.operands[1], load.operands[0])

    pipeline = gp.Pipeline(f"require<globals-aa>,function(leak{between}gvn)", plugins=[leak])
    assert "ret i32 %v" in str(pipeline.run(gp.Module(text), **way).module)


def test_python_passes_on_shards_go_to_processes_by_default(capsys):
    where = gp.function_pass(name="where")(lambda fn: gp.emit(os.getpid()) or print(fn.name))
    pipeline, here = gp.Pipeline(where), os.getpid()
    assert here not in pipeline.run(gp.Module(TWO), grain=1).records["where"]
    assert sorted(capsys.readouterr().out.split()) == ["leaf.1", "root"]
    assert pipeline.run(gp.Module(TWO)).records["where"] == [here, here]


def test_a_pass_that_cannot_travel_says_so(tmp_path):
    with (tmp_path / "log").open("w") as log:
        chatty = gp.function_pass(name="chatty")(lambda fn: print(fn.name, file=log))
        with pytest.raises(gp.Error, match="'chatty' cannot be sent to a worker"):
            gp.Pipeline(chatty).run(gp.Module(TWO), grain=1)


def test_optnone_functions_get_only_required_passes():
    module = gp.Module("define void @f() optnone noinline { ret void }")
    passes = [
        gp.function_pass(name=name, required=name == "must")(lambda fn: gp.emit(1))
        for name in ("may", "must")
    ]
    assert gp.Pipeline(*passes).run(module).records == {"must": [1]}


PLUGIN = '''
from dataclasses import dataclass
import graphpm as gp
import sibling

@dataclass
class Size:
    blocks: int

@gp.function_analysis(reads=gp.CFG)
def size(fn):
    return Size(len(fn.blocks))

@gp.function_pass(requires=[size])
def mark_big(fn, size, *, limit: int = 5):
    """Marks big functions."""
    if size.blocks > limit:
        fn.attributes[sibling.KEY] = str(size.blocks)
'''


def test_a_plugin_file_reaches_every_worker(loops, tmp_path):
    (tmp_path / "sibling.py").write_text("KEY = 'big'")
    (tmp_path / "plug in.py").write_bytes(b"\xef\xbb\xbf" + PLUGIN.replace("\n", "\r\n").encode())
    load = f"-load-pass-plugin={tmp_path / 'plug in.py'}"
    outputs = {
        graphpm("opt", loops, load, "-passes=mark-big<limit=9>", "-S", "--grain=1", way).out
        for way in ("--scheduler=processes", "--scheduler=sync", "-j2")
    }
    assert len(outputs) == 1
    assert outputs.pop().count('"big"=') == 2
    listing = graphpm("passes", load).out
    for row in (
        "mark-big",
        "Marks big functions. <limit=int (default 5)>",
        "peephole",
        "gvn",
        "domtree",
    ):
        assert row in listing


def test_an_installed_plugin_is_found_by_its_name(loops, tmp_path):
    (tmp_path / "sibling.py").write_text("KEY = 'big'")
    (tmp_path / "marking.py").write_text(PLUGIN)
    info = tmp_path / "marking-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: marking\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[graphpm.passes]\nmark-big = marking:mark_big\n")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert (
        '"big"='
        in graphpm("opt", loops, "-passes=mark-big", "-S", "--grain=1", env=environment).out
    )


def test_a_scripts_own_pass_reaches_processes(loops, tmp_path):
    (tmp_path / "sibling.py").write_text("KEY = 'big'")
    script = f"print(str(gp.Pipeline(mark_big).run({str(loops)!r}, grain=1).module))"
    (tmp_path / "script.py").write_text(PLUGIN + script)
    assert '"big"=' in run(sys.executable, tmp_path / "script.py").out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def f(:", "x.py:1: SyntaxError"),
        ("\nimport absent", "x.py:2: ModuleNotFoundError"),
        ("", "no pass"),
    ],
)
def test_a_broken_plugin_file(loops, tmp_path, text, message):
    (tmp_path / "x.py").write_text(text)
    assert message in refusal("opt", loops, "-load-pass-plugin=x.py", cwd=tmp_path)


@pytest.mark.parametrize("way", [*WAYS, {"scheduler": "processes", "grain": 1}])
def test_lifecycle(tmp_path, way):
    events = []

    @gp.function_pass
    def sizes(fn, prefix, *, scale: int = 1):
        gp.emit((prefix + fn.name, scale))

    @sizes.initializer
    def _(module, *, scale):
        events.append(("start", len(module.functions), scale))
        return "fn:"

    @sizes.finalizer
    def _(module, records, prefix):
        events.append(("end", [fn.name for fn in module.functions], records, prefix))

    pipeline = gp.Pipeline(sizes(scale=2), "inline", "globaldce", sizes(scale=2))
    pipeline.run(gp.Module(TWO), emit="obj", **way)
    records = [("fn:leaf.1", 2), ("fn:root", 2), ("fn:root", 2)]
    assert events == [("start", 2, 2), ("end", ["root"], records, "fn:")]


def test_hooks_run_once_for_each_module_and_around_all_runs(tmp_path):
    events = []
    passes = [gp.module_pass(name=n)(lambda m: events.append("run")) for n in "ab"]
    for declared in passes:
        declared.initializer(lambda module: events.append("start"))
        declared.finalizer(lambda module, records: events.append("end"))
    gp.Pipeline(*passes).run_all(unoptimized("local_clash", tmp_path), scheduler="sync")
    assert events == ["start", "start", "run", "run", "end", "end"] * 2


@pytest.mark.parametrize("kind", ["initializer", "finalizer"])
def test_a_hook_cannot_edit(kind):
    declared = gp.function_pass(name="p")(lambda fn: None)
    getattr(declared, kind)(lambda module: module.add_string("x"))
    with pytest.raises(gp.Error, match=f"the {kind} of 'p'.*use a module pass"):
        gp.Pipeline(declared).run(gp.Module(TWO))
