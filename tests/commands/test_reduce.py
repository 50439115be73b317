"""`graphpm reduce` shrinks a module or a reproducer, and keeps its failure."""

import re
from pathlib import Path

import pytest
from support import compile_text, graphpm, refusal, tool

from graphpm.commands import reduce
from graphpm.commands.arguments import parse
from graphpm.commands.bisection import judges
from graphpm.commands.bisection.replaying import manner
from graphpm.errors import Error
from graphpm.llvm.source import Source

MODULE = """
define i32 @other(i32 %x) {
  ret i32 %x
}
define i32 @mix(i32 %x, i32 %y) {
  %a = add i32 %x, 1
  %b = xor i32 %a, %y
  ret i32 %b
}
"""
PICKY = """
import graphpm as gp

@gp.function_pass
def picky(function):
    opcodes = [i.opcode for block in function.blocks for i in block.instructions]
    if "xor" in opcodes:
        raise ValueError(f"{len(opcodes)} instructions")
    if function.name == "mix":
        raise ValueError("another fault, which a smaller module would slip into")
"""
NO_XOR = '! grep -q xor "$1"'


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.ll").write_text(MODULE)


def reduced(*words):
    reduce.execute(parse(["reduce", *words]), None)


def opcodes(path):
    return re.findall(r"^  (?:%\w+ = )?(\w+)", Path(path).read_text(), re.MULTILINE)


def test_text_shrinks_whatever_the_paths_and_the_input_stays(tmp_path, monkeypatch):
    (folder := tmp_path / """it's "a" $(folder)""").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    given = Path("in.ll").rename(folder / "in put.ll")
    test = 'grep -q xor "$1"; found=$?; rm "$1"; test $found != 0'
    done = graphpm("reduce", given, "--test", test, "-o", folder / "out put.ll")
    assert "from 4 instructions to 2 instructions" in done.out
    assert opcodes(folder / "out put.ll") == ["xor", "ret"]
    assert given.read_text() == MODULE
    assert {path.name for path in folder.iterdir()} == {"in put.ll", "out put.ll"}


def test_a_lone_program_gets_bitcode_as_bitcode():
    tool("llvm-as", "in.ll")
    Path("check.sh").write_text('head -c 2 "$1" | grep -q BC || exit 125; ! grep -aq mix "$1"')
    reduced("in.bc", "--test", "sh check.sh", "-o", "out.ll")
    assert "@mix" in Path("out.ll").read_text()
    assert "@other" not in Path("out.ll").read_text()


@pytest.mark.parametrize(
    ("with_add", "without", "kept"),
    [
        ("exit 1", "exit 127", True),
        ("exit 1", "exit 125", False),
        ("exit 1", "sleep 60", False),
        ("sleep 60", "sleep 60", True),
        ("sleep 60", "exit 1", False),
    ],
)
def test_a_hang_counts_only_if_the_input_hangs(with_add, without, kept):
    def written(data):
        Path("try.ll").write_bytes(data)
        return Path("try.ll")

    test = f'grep -q xor "$1" || exit 0; if grep -q add "$1"; then {with_add}; else {without}; fi'
    fails = judges.by_test(test, Source.read("in.ll"), written, 0.5)
    assert fails(MODULE.replace("add", "sub").encode()) == kept


def test_a_search_that_is_stopped_keeps_the_smallest_so_far():
    test = f'grep -q define "$1" && ! grep -q add "$1" && grep -q xor "$1" && kill $$; {NO_XOR}'
    with pytest.raises(Error, match="status 143, which stops the search"):
        reduced("in.ll", "--test", test, "-o", "out.ll")
    assert opcodes("out.ll") == ["add", "xor", "ret"]


def test_a_links_reproducer_keeps_its_python_pass_and_its_way_of_failing():
    Path("picky.py").write_text(PICKY)
    texts = {
        "main.c": "int mix(int, int); int main(int n) { return mix(n, 3); }",
        "mix.c": "int mix(int x, int y) { return (x + 1) ^ y; }",
    }
    modules = [compile_text(Path(), *item, "-O2", "-flto") for item in texts.items()]
    refusal("link", *modules, "-load-pass-plugin=picky.py", "-passes=picky", "--reproducer=a.repro")
    Path("picky.py").unlink()
    assert "replay --trust b.repro" in graphpm("reduce", "--trust", "a.repro", "-o", "b.repro").out
    assert "ValueError: 2 instructions" in refusal("replay", "--trust", "b.repro")


def test_a_crash_in_llvm_is_reduced_to_ir_that_replays():
    refusal("opt", "in.ll", "-passes=trigger-crash-function", "-o", "x", "--reproducer=a.repro")
    assert "a.repro --module=a.ll" in graphpm("reduce", "a.repro", "-o", "a.ll").out
    assert len(opcodes("a.ll")) == 1
    assert re.search("a.ll: pass .* SIGABRT", refusal("replay", "a.repro", "--module=a.ll"))

    Path("mended.py").write_text(PICKY.replace("raise ", ""))
    Path("picky.py").write_text(PICKY)
    flags = ("-load-pass-plugin=picky.py", "-passes=picky", "--reproducer=b.repro")
    refusal("opt", "in.ll", "-o", "x", *flags)
    mended = refusal("reduce", "b.repro", "-o", "b.ll", "-load-pass-plugin=mended.py")
    assert "b.repro: no pass fails in its replay" in mended
    with pytest.raises(Error, match=r"b\.repro: the test exited with 0"):
        reduced("--trust", "b.repro", "-o", "b.ll", "--test", 'grep -aq graphpm.reproducer "$1"')


def test_failures_are_alike_if_the_pass_and_the_cause_are():
    first = manner("a.bc: pass 'gvn' on function 'f': crashed with SIGSEGV")
    assert first == manner("a.bc: pass 'gvn' on function 'g': crashed with SIGSEGV")
    assert first != manner("a.bc: pass 'gvn' on function 'f': crashed with SIGABRT")
    assert first != manner("a.bc: pass 'licm' on function 'f': crashed with SIGSEGV")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["in.ll", "--test", "true"], "in.ll: the test exited with 0, so there is nothing"),
        (["in.ll", "--test", "./missing"], r"(?s)even on an empty module.*missing: not found"),
        (["in.ll", "--test", "cat in.ll"], 'as "\\$1", in place of in.ll'),
        (["in.ll", "--test", "cat | cat"], 'as "\\$1"'),
        (["in.ll", "--test", " "], "--test needs a command"),
        (["in.ll"], "in.ll: is no reproducer, so --test"),
        (["in.ll", "--test", NO_XOR, "-o", "link.ll"], "link.ll: is the input"),
        (["in.ll", "--test", NO_XOR, "-o", "a.repro"], "must be .ll or .bc"),
        (["in.ll", "--test", NO_XOR, "-o", "a.txt"], "a.txt: the name must end in"),
        (["in.ll", "--test", NO_XOR, "--timeout=0"], "more than 0 seconds"),
        (["in.ll", "--test", NO_XOR, "-load-pass-plugin=p.py"], "in the test's command"),
        (["bad.ll", "--test", NO_XOR], "bad.ll: not valid LLVM IR"),
    ],
)
def test_what_cannot_be_reduced_is_refused(words, message):
    Path("link.ll").symlink_to("in.ll")
    Path("bad.ll").write_text("xor")
    with pytest.raises(Error, match=message):
        reduced("-o", "out.ll", *words)
    assert not Path("out.ll").exists()
    assert Path("in.ll").read_text() == MODULE
