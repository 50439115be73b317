"""The table of what may not be split gives the reason that has really decided."""

from dataclasses import replace

import pytest
from links import FULL
from support import whole_reasons

import graphpm as gp
from graphpm.plan.goal import Goal, Merge
from graphpm.plan.legality import RULES, Case, Way, merge_for, refusal
from graphpm.summary.module import ModuleSummary, Outline
from graphpm.summary.symbols import Symbols

X86 = Outline(target="x86_64-linux", arch="x86_64", format="elf", functions=2)
LARGE = Goal("m", "obj", Merge("auto", code=1 << 30), pipeline="lto<O2>")


def against_code(outline=X86, **goal):
    module = ModuleSummary(outline, listed=Symbols([], [], [], [], []))
    refused = refusal(Way.CODE, Case(LARGE._replace(**goal), module=module))
    return refused and refused.reason


def test_an_option_counts_only_while_it_is_on():
    assert against_code() is None
    assert against_code(options={"enable-ipra": ""}) == "registers are allocated across functions"
    assert against_code(options={"enable-ipra": "false"}) is None


def test_the_outliner_is_blamed_only_on_targets_that_have_it():
    small = replace(X86, attributes=("minsize",))
    assert against_code(small) is None
    assert "outliner" in against_code(replace(small, arch="aarch64"))


@pytest.mark.parametrize(
    ("goal", "why"),
    [
        ({"profile": "sample"}, "the link has a sample profile"),
        ({"options": {"enable-ipra": ""}}, "registers are allocated across functions"),
        ({"native_plugins": ("count",)}, "the pass 'count' needs the whole program"),
    ],
)
def test_a_limit_turns_auto_to_the_whole_merge_and_is_an_error_under_regions(goal, why):
    assert merge_for(LARGE, tuple)[:2] == ("auto", "the program is large")
    assert merge_for(LARGE._replace(**goal), tuple)[:2] == ("whole", why)
    with pytest.raises(gp.Error, match=f"--merge regions cannot work, because {why}"):
        merge_for(LARGE._replace(merge=Merge("regions"), **goal), tuple)


def test_a_stage_that_would_have_paid_with_its_code_names_what_forbids_that(cc):
    lines = (f"int f{n}(volatile int *p) {{ {'*p += 1;' * 100} return *p; }}" for n in range(40))
    module = cc("a.c", "\n".join(lines), FULL)
    run = gp.Pipeline("function(gvn)", llvm_options=["-enable-ipra"]).run(module, emit="obj")
    assert all("registers are allocated across" in why for why in whole_reasons(run.trace))
    assert len(whole_reasons(run.trace)) == 2


def test_each_way_to_split_has_its_rules():
    assert [way for way in Way if not any(rule.forbids & way for rule in RULES)] == []
