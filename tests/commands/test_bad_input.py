"""Bad input gets one message that names the file and the cause, and costs no earlier output."""

import codecs
from itertools import product

import pytest
from support import BIN, graphpm, refusal, run, tool

import graphpm as gp
from graphpm.llvm import _build, _native
from graphpm.llvm.toolchain import MAJOR

pytestmark = pytest.mark.sampled(2)

TRIPLE = """target triple = "x86_64-pc-linux-gnu"
target datalayout =
  "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
"""
UNDOMINATED = (
    TRIPLE
    + """define i32 @main() {
  %a = add i32 %b, 1
  %b = add i32 %a, 1
  ret i32 %a
}"""
)


NEXT = MAJOR + 1
NEWER_TEXT = b'declare void @f() novelty\n!0 = !{!"clang version %d.1.3"}' % NEXT


def from_the_future(bitcode):
    """The producer's name is in six-bit characters, so its last digit is found by trying."""
    for bit, flipped in product(range(64, 256), range(1, 64)):
        changed = (int.from_bytes(bitcode[:64], "little") ^ flipped << bit).to_bytes(64, "little")
        changed += bitcode[64:]
        try:
            if _native.bitcode_producer(changed) == f"LLVM{NEXT}{_build.LLVM_VERSION[2:]}":
                return changed
        except _native.LLVMError:
            continue
    raise AssertionError("no version in the bitcode")


CASES = {
    "missing": (None, "No such file"),
    "empty": (lambda _: b"", "empty"),
    "truncated": (lambda good: good[: len(good) // 2], "truncated or corrupt"),
    "just-magic": (lambda good: good[:4], "truncated or corrupt"),
    "prose": (lambda _: b"Dear reader,\n", "line 1, column 1"),
    "picture": (lambda _: b"\x89PNG\r\n\x1a\n\0\0\0\r", "not LLVM IR"),
    "invalid-text": (lambda _: UNDOMINATED.encode(), "in function 'main': Instruction does not"),
    "invalid-bitcode": (
        lambda _: tool("llvm-as", "-disable-verify", stdin=UNDOMINATED.encode()).stdout,
        "in function 'main': Instruction does not",
    ),
    "newer": (from_the_future, f"LLVM{NEXT}.1"),
    "newer-text": (
        lambda _: NEWER_TEXT,
        f"clang {NEXT}.1.3, which is newer than graphpm's LLVM {MAJOR}.",
    ),
}


@pytest.mark.parametrize("command", ["opt", "link"])
@pytest.mark.parametrize("case", CASES)
def test_bad_files(loops, tmp_path, command, case):
    make, cause = CASES[case]
    if make:
        (tmp_path / "input.bc").write_bytes(make(loops.read_bytes()))
    (tmp_path / "output").write_text("earlier")
    before = set(tmp_path.iterdir())
    message = refusal(command, "-O2", "input.bc", "-o", "output", cwd=tmp_path)
    assert message.startswith("graphpm: error: input.bc: ")
    assert cause in message
    assert (tmp_path / "output").read_text() == "earlier"
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("opens", [True, False])
def test_graphpm_ld_names_both_versions(loops, tmp_path, opens):
    """lld reads the symbols before the engine sees the file, and may fail there already."""
    newer = from_the_future(loops.read_bytes())
    (tmp_path / "new.o").write_bytes(newer if opens else newer[: len(newer) // 8 * 4])
    done = run(BIN / "graphpm-ld", "-shared", "new.o", ok=False, cwd=tmp_path)
    assert done.returncode == 1
    assert f"new.o: written by LLVM{NEXT}.1" in done.err
    assert f"newer than graphpm's LLVM {MAJOR}.1" in done.err
    assert (f"install graphpm-*+llvm{NEXT}-*.whl" in done.err) == (NEXT in _build.SUPPORTED)


def test_one_bad_module_among_several_leaves_no_output(loops, tmp_path):
    (tmp_path / "bad.ll").write_text("define")
    assert "bad.ll" in refusal("opt", "-O1", loops, tmp_path / "bad.ll", "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-j0"], "at least 1"),
        (["--grain=5", "--schedule=serial"], "no meaning"),
        (["-O2", "-passes=sroa"], "not both"),
        (["-passes=sora"], "did you mean 'sroa'"),
        (["-mcpu=z80"], "'z80' is not a processor"),
        (["-mtriple=pdp11-unknown-none"], "pdp11"),
        (["--frobnicate"], "--frobnicate"),
        (["-o", "/nowhere/out.bc"], "no folder /nowhere"),
    ],
)
def test_bad_options(loops, tmp_path, arguments, cause):
    assert cause in refusal("opt", loops, "-o", tmp_path / "out", *arguments)


@pytest.mark.parametrize("grain", [None, 1])
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ('call void asm "frobnicate", ""()', "frobnicate"),
        ("call void @llvm.arm.hint(i32 0)", "arm"),
    ],
)
def test_code_generations_errors_are_exceptions(grain, call, cause):
    text = f"{TRIPLE}define void @f() {{\n {call}\n ret void\n}}\ndefine void @g() {{ ret void }}"
    with pytest.raises(gp.Error, match=f"(?s)odd.ll: code generation: .*{cause}"):
        gp.Pipeline("").run(gp.Module(text, "odd.ll"), emit="obj", grain=grain)


def test_a_fatal_error_in_a_pass_names_the_module_pass_and_function(loops):
    with pytest.raises(gp.Error, match=r"loops.bc: pass 'instcombine.*' on function '\w+'"):
        gp.Pipeline("sroa,instcombine<max-iterations=0;verify-fixpoint>").run(loops)


def test_text_as_windows_saves_it(loops, tmp_path):
    clean = tool("llvm-dis", loops, "-o", "-").stdout
    saved = codecs.BOM_UTF8 + clean.replace(b"\n", b"\r\n")
    assert graphpm("opt", "-O1", stdin=saved).stdout == graphpm("opt", "-O1", stdin=clean).stdout


def test_a_plugin_and_a_response_file_as_windows_saves_them(loops, tmp_path):
    plugin = """import graphpm as gp
@gp.module_pass(at="full-link-time-optimization-last")
def greet(module):
    print("caf\N{LATIN SMALL LETTER E WITH ACUTE}")
    return False
"""
    outputs = []
    for name, start, end in (("clean", "", "\n"), ("r\xe9sum\xe9 s", "\ufeff", "\r\n")):
        folder = tmp_path / name
        folder.mkdir()
        words = f'"{loops}"\n--load-pass-plugin="{folder}/a.py"\n-shared\n-o\n"{folder}/a.so"\n'
        for file, text in (("a.py", plugin), ("a.rsp", words)):
            (folder / file).write_text(start + text, newline=end)
        assert run(BIN / "graphpm-ld", f"@{folder}/a.rsp").out == "caf\xe9\n"
        outputs.append((folder / "a.so").read_bytes())
    assert outputs[0] == outputs[1]


def test_an_error_that_quotes_a_name_which_is_not_utf_8():
    with pytest.raises(gp.Error, match=r"odd\.ll: .*undefined value '@caf\udce9'"):
        str(gp.Module(b'@a = global ptr @"caf\xe9"', "odd.ll"))
