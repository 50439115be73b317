"""A change to a Python variable that a worker would lose is an error, at any size of module."""

import collections
import enum
import functools
import sys

import pytest

import graphpm as gp

MODULE = gp.Module("define void @f() { ret void }\ndefine void @g() { ret void }", "m.ll")
PLUGIN = """import collections, random, graphpm as gp, helper
names, counts, total = [], collections.Counter(), 0
class Log:
    lines = []
    def __init__(self): self.last = None
log, ids, dice = Log(), iter(range(9)), random.Random(1)
def note(name, memory={{}}): memory[name] = 1
@gp.function_pass
def collect(fn):
    global total
    {}
"""


@pytest.mark.parametrize(
    ("statement", "variable"),
    [
        ("names.append(fn.name)", "names"),
        ("counts[fn.name] += 1", "counts"),
        ("total += 1", "total"),
        ("log.last = fn.name", "log"),
        ("Log.lines.append(fn.name)", "Log.lines"),
        ("note(fn.name)", "memory"),
        ("next(ids)", "ids"),
        ("dice.random()", "dice"),
        ("import unseen; unseen.found.add(fn.name)", "unseen.found"),
        ("helper.found.add(fn.name)", "helper.found"),
    ],
)
def test_the_variable_is_named(tmp_path, monkeypatch, statement, variable):
    monkeypatch.delitem(sys.modules, "helper", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("helper.py", "unseen.py"):
        (tmp_path / name).write_text("found = set()")
    (tmp_path / "p.py").write_text(PLUGIN.format(statement))
    with pytest.raises(gp.Error, match=f"pass 'collect': it changed the variable '{variable}'"):
        gp.Pipeline("collect", plugins=[tmp_path / "p.py"]).run(MODULE)


def test_a_change_is_allowed_just_where_it_is_kept():
    seen = []
    each = gp.function_pass(lambda fn: seen.append(fn.name), name="each")
    once = gp.module_pass(lambda module: seen.append("module"), name="once")
    gp.Pipeline(once).run(MODULE, grain=1)
    gp.Pipeline(each).run(MODULE, grain=1, scheduler="threads")
    assert sorted(seen) == ["f", "g", "module"]
    for one, options in ((each, {"grain": 1}), (once, {"scheduler": "processes"})):
        with pytest.raises(gp.Error, match="it changed the variable 'seen'"):
            gp.Pipeline(one).run(MODULE, **options)


def test_a_remembered_answer_is_no_change():
    upper, kind = functools.cache(lambda name: name.upper()), enum.Flag("Kind", "READ WRITE")

    @gp.function_pass
    def shout(fn):
        gp.emit(upper(fn.name) * (kind.READ | kind.WRITE).value)

    for grain in (None, 1):
        assert gp.Pipeline(shout).run(MODULE, grain=grain).records == {"shout": ["FFF", "GGG"]}


def test_a_state_and_an_analysis_are_read_only():
    stateful = gp.function_pass(lambda fn, state: state.append(fn.name), name="stateful")
    stateful.initializer(lambda module: [])
    table = gp.module_analysis(lambda module: collections.defaultdict(int), name="table")
    user = gp.function_pass(lambda fn, got: got.update(x=1), name="user", requires=[table])
    for one, what in ((stateful, "the state from"), (user, "the result of the analysis 'table'")):
        with pytest.raises(gp.Error, match=f"a pass changed {what}"):
            gp.Pipeline(one).run(MODULE, scheduler="sync")


def test_an_instrumentation_may_not_collect_in_a_copy_of_itself():
    class Depth(gp.Instrumentation):
        def __init__(self):
            self.open = []

        def before_pass(self, event):
            self.open.append(event.name)

    class Balanced(Depth):
        def after_pass(self, event, changed):
            self.open.pop()

    pipeline = gp.Pipeline("dce")
    pipeline.run(MODULE, instrumentation=Balanced(), scheduler="processes")
    pipeline.run(MODULE, instrumentation=(own := Depth()))
    assert own.open == ["dce", "dce"]
    with pytest.raises(gp.Error, match=r"instrumentation changed the variable 'Depth\.open'"):
        pipeline.run(MODULE, instrumentation=Depth(), scheduler="processes")
