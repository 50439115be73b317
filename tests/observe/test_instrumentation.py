from collections import Counter

import pytest
from support import BIN, PROGRAMS, compile_file, graphpm, refusal, run

import graphpm as gp


class Diary(gp.Instrumentation):
    def before_pass(self, event):
        gp.emit(("before", event.name, event.scope, event.functions))

    def after_pass(self, event, changed):
        gp.emit(("after", event.name, changed, event.functions))

    def skipped(self, event, reason):
        gp.emit(("skipped", event.name, reason, event.functions))

    def analysis_computed(self, event):
        gp.emit(("computed", event.name, event.scope, event.functions))

    def analysis_invalidated(self, event):
        gp.emit(("invalidated", event.name, event.scope, event.functions))

    def finish(self, records):
        self.records = records


def diary_of(pipeline, module, kind=Diary, **options):
    diary = kind()
    result = pipeline.run(module, instrumentation=diary, **options)
    return diary.records, result


@gp.function_analysis
def blocks(function):
    return len(function.blocks)


@gp.module_analysis
def functions(module):
    return len(module.functions)


@gp.module_pass(requires=[functions])
def on_module(module, count):
    gp.emit("module")


@gp.cgscc_pass
def on_scc(members):
    gp.emit(len(members))


@gp.function_pass(requires=[blocks])
def on_function(function, count):
    gp.emit(function.name)


@gp.loop_pass
def on_loop(loop):
    gp.emit("loop")


@gp.function_pass(required=True)
def always(function):
    gp.emit(function.name)


EVERY_SCOPE = gp.Pipeline(
    "on-module,cgscc(on-scc,inline),function(on-function,sroa,loop(on-loop,loop-rotate)),globalopt",
    plugins=[on_module, on_scc, on_function, on_loop],
)


def test_every_pass_at_every_scope_is_announced_as_often_as_it_runs(loops):
    records, result = diary_of(EVERY_SCOPE, loops)
    ran = Counter()
    for span in result.trace.spans:
        for one in span.passes:
            ran[one.name] += one.runs
    assert Counter(name for kind, name, *_ in records if kind == "before") == +ran
    assert Counter(name for kind, name, *_ in records if kind == "after") == +ran
    assert {name: scope for kind, name, scope, _ in records if kind == "before"} == {
        **{"on-module": "module", "on-scc": "cgscc", "on-function": "function", "on-loop": "loop"},
        **{"globalopt": "module", "inline": "cgscc", "sroa": "function", "loop-rotate": "loop"},
    }
    assert ("after", "sroa", True, ("gcd",)) in records
    assert ("after", "on-function", False, ("gcd",)) in records


def test_analyses_of_both_languages_are_announced(loops):
    records, _ = diary_of(EVERY_SCOPE, loops)
    for name, scope, where in (
        ("blocks", "function", ("sort",)),
        ("scalar-evolution", "function", ("sort",)),
        ("functions", "module", ()),
    ):
        computed = records.index(("computed", name, scope, where))
        assert ("invalidated", name, scope, where) in records[computed:]


def test_the_records_are_the_same_on_every_scheduler(loops):
    pipeline = gp.Pipeline("default<O2>").extended(peephole=on_function)
    runs = [
        diary_of(pipeline, loops, grain=1, **way)
        for way in ({"scheduler": "sync"}, {"scheduler": "threads", "jobs": 8}, {"jobs": 2})
    ]
    assert len(runs[0][0]) > 1000
    assert runs[0][0] == runs[1][0] == runs[2][0]
    assert {result.data for _, result in runs} == {pipeline.run(loops, grain=1).data}


class Veto(Diary):
    def should_run(self, event):
        return event.functions != ("gcd",)


def test_a_veto_stops_optional_passes_only(loops):
    records, result = diary_of(gp.Pipeline("sroa", on_function, always), loops, Veto)
    assert [r for r in records if r[0] == "skipped"] == [
        ("skipped", name, "vetoed", ("gcd",)) for name in ("sroa", "on-function")
    ]
    assert set(result.records["always"]) - set(result.records["on-function"]) == {"gcd"}
    bodies = str(result.module).split("\ndefine ")[1:]
    assert ["@gcd(" in b.partition("\n")[0] for b in bodies if " = alloca i32" in b] == [True]


def test_the_unit_can_be_read_and_not_edited(loops):
    class Sizes(gp.Instrumentation):
        def before_pass(self, event):
            gp.emit(sum(len(block.instructions) for block in event.unit.blocks))

        def after_pass(self, event, changed):
            self.before_pass(event)

        def finish(self, records):
            self.records = records

    sizes, result = diary_of(gp.Pipeline("sroa"), loops, Sizes, detail=True)
    growth = sum(one.growth for span in result.trace.spans for one in span.passes)
    assert sum(sizes[1::2]) - sum(sizes[::2]) == growth < 0

    class Meddler(gp.Instrumentation):
        def before_pass(self, event):
            event.unit.blocks[0].instructions[-1].erase()

    with pytest.raises(gp.Error, match=r"Meddler.before_pass, at 'sroa': .*cannot edit the IR"):
        gp.Pipeline("sroa").run(loops, instrumentation=Meddler())


@pytest.fixture
def at_o0(tmp_path):
    return compile_file(PROGRAMS / "loops.c", tmp_path / "a.bc", "-O0", "-emit-llvm")


@pytest.mark.parametrize("grain", [None, 1])
def test_optnone_keeps_optional_passes_away_and_a_users_pass_says_so(at_o0, caplog, grain):
    pipeline = gp.Pipeline(on_scc, on_function, on_loop, always, "sroa")
    records, result = diary_of(pipeline, at_o0, grain=grain)
    assert list(result.records) == ["always"]
    assert {reason for kind, _, reason, _ in records if kind == "skipped"} == {"optnone"}
    count = len(result.records["always"])
    caplog.clear()
    pipeline.run(at_o0, grain=grain)
    scc, function, loop = caplog.messages
    assert f"in {at_o0}, pass 'on-function' ran on 0 of {count} functions: optnone" in function
    assert f"0 of {count} SCCs" in scc
    assert "loops: optnone" in loop


def test_the_warning_reaches_the_user_of_graphpm_cc(tmp_path):
    (tmp_path / "p.py").write_text(
        "import graphpm as gp\n@gp.function_pass(at='pipeline-start')\ndef mine(function): pass"
    )
    done = run(BIN / "graphpm-cc", "-c", PROGRAMS / "loops.c", "-fpass-plugin=p.py", cwd=tmp_path)
    assert "pass 'mine' ran on 0 of 6 functions: optnone" in done.err


def test_from_the_command_line(loops, tmp_path):
    (file := tmp_path / "count.py").write_text(
        "import graphpm as gp\n"
        "class Count(gp.Instrumentation):\n"
        "    def after_pass(self, event, changed): gp.emit(changed)\n"
        "    def finish(self, records): print(sum(records), 'changed')\n"
        "class Vague(gp.Instrumentation):\n"
        "    def should_run(self, event): pass\n"
        "class Exits(gp.Instrumentation):\n"
        "    def before_pass(self, event): raise SystemExit(0)\n"
        "class Needy(gp.Instrumentation):\n"
        "    def __init__(self, argument): pass\n"
    )
    command = ("opt", loops, "-passes=sroa", "--scheduler=processes", "-o", "/dev/null")
    assert graphpm(*command, f"--instrumentation={file}:Count").out == "7 changed\n"
    assert "SystemExit" in refusal(*command, f"--instrumentation={file}:Exits")
    assert "Needy: TypeError" in refusal(*command, f"--instrumentation={file}:Needy")
    assert "Vague.should_run, at 'sroa': TypeError: it returned None" in refusal(
        *command, f"--instrumentation={file}:Vague"
    )


def test_promoting_an_argument_is_measured_and_followed_into_the_caller():
    module = gp.Module(
        "define internal i32 @get(ptr %p) {\n %v = load i32, ptr %p\n ret i32 %v\n}\n"
        "define i32 @caller(ptr %p) {\n %v = call i32 @get(ptr %p)\n ret i32 %v\n}"
    )
    spans = gp.Pipeline("argpromotion").run(module, detail=True, follow=["caller"]).trace.spans
    (change,) = (change for span in spans for change in span.changes)
    assert change.name == "argpromotion"
    assert "load i32" in change.after
    assert sum(one.growth for span in spans for one in span.passes) == -1


def test_pythons_analyses_are_timed(loops):
    spans = EVERY_SCOPE.run(loops, detail=True).trace.spans
    timed = {name for span in spans for one in span.passes for name in one.analysis_seconds}
    assert {"blocks", "functions", "domtree"} <= timed


def test_what_a_loop_adaptor_adds_is_not_charged_to_a_later_pass():
    module = gp.Module("""
        define i32 @f(i1 %c) {
        entry:
          br i1 %c, label %loop, label %end
        loop:
          %n = phi i32 [0, %entry], [%next, %loop]
          %next = add i32 %n, 1
          %more = icmp ult i32 %next, 9
          br i1 %more, label %loop, label %end
        end:
          %last = phi i32 [0, %entry], [%next, %loop]
          %same = add i32 %last, 0
          ret i32 %same
        }""")
    result = gp.Pipeline("function(dce,loop(no-op-loop),instnamer,early-cse)").run(
        module, detail=True
    )
    assert result.graph.nodes["3:early-cse"]["growth"] < 0
