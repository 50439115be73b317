"""The cache, and a process that lasts, never give what an earlier input or plugin gave."""

from pathlib import Path

import pytest
from support import tool

import graphpm as gp

MODULE = gp.Module("define void @f() { ret void }\ndefine void @g() { ret void }")


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def records(*steps, grain):
    """Of a run with each of three words in the file, and whether the last has had a hit."""
    seen = []
    for word in ("one", "two", "two"):
        Path("word").write_text(word)
        result = gp.Pipeline(*steps).run(MODULE, cache_dir="cache", grain=grain, scheduler="sync")
        seen += {*result.records["say"]}
    return seen, any(span.details.get("cache") == "hit" for span in result.trace.spans)


@pytest.mark.parametrize("grain", [None, 1])
@pytest.mark.parametrize("kind", [Path, str])
def test_a_file_that_an_option_names_is_in_the_key(kind, grain):
    @gp.function_pass(cache=True)
    def say(fn, *, file: kind):
        gp.emit(Path(file).read_text())

    assert records(say(file=kind("word")), grain=grain) == (["one", "two", "two"], True)


@pytest.mark.parametrize("grain", [None, 1])
@pytest.mark.parametrize("analysis", [gp.function_analysis, gp.module_analysis])
def test_an_analysis_that_has_not_opted_in_is_computed_again(analysis, grain):
    word = analysis(lambda unit: Path("word").read_text(), name="word")
    say = gp.function_pass(lambda fn, got: gp.emit(got), name="say", requires=[word], cache=True)
    assert records(say, grain=grain)[0] == ["one", "two", "two"]


def test_an_analysis_can_opt_in():
    size = gp.function_analysis(lambda fn: len(fn.blocks), name="size", cache=True)
    say = gp.function_pass(lambda fn, got: gp.emit(got), name="say", requires=[size], cache=True)
    assert records(say, grain=None) == ([1, 1, 1], True)


def test_a_plugin_is_loaded_again_when_its_helper_changes():
    Path("p.py").write_text(
        "import graphpm as gp, changing_helper\n"
        "@gp.function_pass\ndef say(fn): gp.emit(changing_helper.WORD)"
    )
    for word in ("one", "two"):
        Path("changing_helper.py").write_text(f"WORD = {word!r}")
        assert gp.Pipeline("say", plugins=["p.py"]).run(MODULE).records["say"] == [word] * 2


def test_a_rebuilt_cxx_plugin_is_refused(tmp_path):
    def build(name):
        text = f"""struct info {{ unsigned api; const char *name, *version; void *hooks[2]; }};
            struct info llvmGetPassPluginInfo(void) {{
                return (struct info){{2, "{name}", ""}}; }}"""
        tool("clang", "-shared", "-fPIC", "-xc", "-", "-o", "p.so", stdin=text.encode())
        return gp.Pipeline("dce", plugins=[tmp_path / "p.so"]).run(MODULE)

    build("old"), build("old")
    with pytest.raises(gp.Error, match=r"p\.so: it has changed since this process loaded it"):
        build("new")
