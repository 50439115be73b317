import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import LEVELS, tool

import graphpm as gp
from graphpm.passes.tree import Pass, leaves, parse, unparse

names = st.from_regex(r"[a-z][a-z0-9-]{0,8}(<[a-z0-9=;]{1,6}>)?", fullmatch=True)
trees = st.recursive(
    st.builds(Pass, names),
    lambda inner: st.builds(Pass, names, st.lists(inner, min_size=1, max_size=3).map(tuple)),
    max_leaves=10,
)


@given(st.lists(trees, max_size=4).map(tuple))
def test_a_tree_survives_its_text(passes):
    assert parse(unparse(passes)) == passes


def test_the_tree_is_an_immutable_value():
    pipeline = gp.Pipeline(" function( sroa<modify-cfg>, loop(indvars) ), globaldce")
    assert {pipeline} == {gp.Pipeline("function(sroa<modify-cfg>,loop(indvars)),globaldce")}
    sroa = pipeline.passes[0].children[0]
    assert (sroa.name, sroa.parameters) == ("sroa", "modify-cfg")
    with pytest.raises(AttributeError):
        sroa.text = "gvn"


@pytest.mark.parametrize("family", ["default", "lto-pre-link", "lto"])
@pytest.mark.parametrize("level", LEVELS)
def test_expansion_has_the_passes_that_opt_prints(family, level):
    text, triple = f"{family}<{level}>", "x86_64-pc-linux-gnu"
    printed = tool("opt", f"-passes={text}", f"-mtriple={triple}", "-print-pipeline-passes",
                   "-disable-verify", "-disable-output", "/dev/null", ok=False).out  # fmt: skip
    ours = [leaf.item.text for leaf in leaves(gp.Pipeline(text).expand(triple))]
    # The inliner's wrapper runs this one, and leaves it out when it prints.
    ours = [text for text in ours if text != "invalidate<should-not-run-function-passes>"]
    assert ours == [leaf.item.text for leaf in leaves(parse(printed.strip()))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("instcombin", "unknown pass 'instcombin'; did you mean 'instcombine'"),
        ("function(sroa,gnv)", "unknown pass 'gnv'; did you mean 'gvn'"),
        ("defualt<O2>", "did you mean 'default'"),
        ("require<domtre>", "unknown analysis 'domtre'; did you mean 'domtree'"),
        ("function(globaldce)", "'globaldce' is a module pass"),
        ("default<O7>", "O7"),
        ("simplifycfg<nonsense>", "nonsense"),
        ("function(sroa", r"expected '\)'"),
        ("sroa)", "unmatched"),
        ("sroa,,gvn", "expected the name of a pass at character 6"),
        ("function(" * 100, "nested more than"),
    ],
)
def test_a_bad_pipeline_is_explained(text, message):
    with pytest.raises(gp.Error, match=message):
        gp.Pipeline(text)
