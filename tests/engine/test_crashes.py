"""A pass that crashes, hangs or raises is named, and leaves one reproducer and nothing else."""

import os
import re
import threading

import msgpack
import pytest
from support import ROOT, graphpm, native_plugin, refusal, unoptimized

import graphpm as gp

pytestmark = pytest.mark.sampled(3)

ENDINGS = {
    "segv": "crashed with SIGSEGV",
    "overflow": "crashed with SIGSEGV",
    "fatal": "on purpose",
    "hang": "it was stopped after 0.5 seconds",
}


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    return native_plugin("faults", tmp_path_factory.mktemp("faults"))


@pytest.mark.parametrize(
    ("how", "way"),
    [
        *(("segv", f"--scheduler={name}") for name in ("threads", "sync", "processes")),
        ("overflow", "--scheduler=threads"),
        ("fatal", "--scheduler=threads"),
        ("fatal", "--scheduler=processes"),
        ("hang", "--timeout=0.5"),
    ],
)
def test_a_fault_in_a_link_is_named_and_replayed(faults, loops, tmp_path, how, way):
    (scratch := tmp_path / "tmp").mkdir()
    (tmp_path / "a.out").write_text("old")
    environment = os.environ | {"TMPDIR": str(scratch), "TALLY": str(tmp_path / "tally")}
    command = ("link", loops, f"-load-pass-plugin={faults}", f"-passes=sroa,fault-{how}", way)
    first, second = refusal(*command, "--grain=1", cwd=tmp_path, env=environment).splitlines()
    assert first == (
        f"graphpm: error: the merged module: pass 'fault-{how}' on function 'gcd': {ENDINGS[how]}"
    )
    (left,) = scratch.iterdir()
    assert second == f"to run it again: graphpm replay --trust {left}"
    assert (tmp_path / "a.out").read_text() == "old"
    assert (tmp_path / "tally").read_text() == "x"
    assert refusal("replay", "--trust", left, env=environment) == f"{first}\n"
    assert list(scratch.iterdir()) == [left]


@pytest.mark.parametrize("way", ["--scheduler=threads", "--scheduler=processes", "--timeout=0.5"])
def test_what_was_printed_before_the_fault_is_shown(faults, loops, way):
    fault = "fault-hang" if "timeout" in way else "fault-segv"
    flags = (f"-load-pass-plugin={faults}", f"-passes=sroa,{fault}", "-filter-print-funcs=gcd")
    done = graphpm("opt", loops, *flags, "-print-before-all", "--grain=1", way, ok=False)
    assert len(re.findall(r"IR Dump Before .* on gcd", done.err)) == 2
    assert done.stdout == b""


def test_the_interpreter_survives_on_processes(faults, loops, tmp_path):
    pipeline = gp.Pipeline("fault-segv", plugins=[faults])
    with pytest.raises(gp.Crash, match="on function 'gcd': crashed") as raised:
        pipeline.run_all([loops] * 4, scheduler="processes", reproducer=tmp_path / "r")
    assert raised.value.reproducer == str(tmp_path / "r")
    assert msgpack.unpackb((tmp_path / "r").read_bytes())["inputs"][1] == loops.read_bytes()
    assert gp.Pipeline("sroa").run(loops, scheduler="processes").data


def test_verify_each_names_the_pass_that_breaks_the_ir(faults, loops, tmp_path):
    flags = (f"-load-pass-plugin={faults}", "-passes=sroa,fault-invalid,gvn", "-verify-each")
    message = refusal("opt", loops, *flags, "--reproducer", tmp_path / "r")
    assert "pass 'fault-invalid' on function 'gcd' left invalid IR" in message
    assert refusal("replay", "--trust", tmp_path / "r").splitlines()[0] == message.splitlines()[0]


def test_code_generation_names_its_pass(tmp_path):
    module = gp.Module(
        'target triple = "x86_64-linux-gnu"\n'
        "define i32 @f() { %x = call i32 @llvm.amdgcn.workitem.id.x()\n ret i32 %x }"
    )
    with pytest.raises(gp.Crash, match=r"Instruction Selection' on function 'f': Cannot select"):
        gp.Pipeline("").run(module, emit="obj")


PLUGIN = """
import graphpm as gp

@gp.function_pass(at="peephole")
def fragile(function, divisor):
    while function.name == "gcd" and {hangs}:
        pass
    return function.name == "gcd" and 1 / divisor == 2

@fragile.initializer
def _(module):
    return {divisor}
"""


def test_a_python_pass_replays_without_its_file_or_with_a_mended_one(loops, tmp_path):
    (file := tmp_path / "p.py").write_text(PLUGIN.format(hangs=False, divisor=0))
    load = f"-load-pass-plugin={file}"
    message = refusal("opt", "-O2", loops, load, "--grain=1", "--reproducer", tmp_path / "r")
    first = message.splitlines()[0]
    assert first.endswith(
        f"'fragile' on function 'gcd': {file}:8: ZeroDivisionError: division by zero"
    )
    file.unlink()
    assert refusal("replay", "--trust", tmp_path / "r") == f"{first}\n"
    shown = graphpm("replay", "--trust", tmp_path / "r", "-print-before=fragile", ok=False).err
    assert "IR Dump Before fragile on gcd" in shown
    file.write_text(PLUGIN.format(hangs=False, divisor=1))
    assert "no pass failed this time" in graphpm("replay", tmp_path / "r", load).err


def test_a_python_pass_that_hangs_is_stopped(loops, tmp_path):
    (file := tmp_path / "p.py").write_text(PLUGIN.format(hangs=True, divisor=1))
    message = refusal("opt", "-O2", loops, f"-load-pass-plugin={file}", "--timeout=1")
    assert "pass 'fragile' on function 'gcd': it was stopped after 1 seconds" in message


def test_a_limit_replays_from_the_modules_own_number(faults, tmp_path, loops):
    before = unoptimized("last_call", tmp_path)
    flags = (f"-load-pass-plugin={faults}", "-passes=sroa,fault-fatal", "-opt-bisect-limit=-1")
    files = ("-o", tmp_path / "out", "--reproducer", tmp_path / "r")
    ran, replayed = (
        [line for line in graphpm(*command, ok=False).err.splitlines() if "BISECT" in line]
        for command in (
            ("opt", *before, loops, *flags, *files),
            ("replay", "--trust", tmp_path / "r"),
        )
    )
    assert 0 < len(replayed) < len(ran)
    assert ran[-len(replayed) :] == replayed


def test_a_pass_that_cannot_be_stored_asks_for_its_file(loops):
    lock = threading.Lock()

    @gp.module_pass
    def locked(module):
        raise ValueError(lock)

    with pytest.raises(gp.Crash) as raised:
        gp.Pipeline(locked).run(loops)
    assert "give their file with -load-pass-plugin" in refusal(
        "replay", "--trust", raised.value.reproducer
    )


def test_a_pass_that_ends_its_process_is_named(loops):
    leave = gp.function_pass(name="leave")(lambda function: os._exit(3))
    with pytest.raises(gp.Crash, match="'leave' on function 'main': crashed with exit status 3"):
        gp.Pipeline(leave).run(loops, scheduler="processes")


def test_a_veto_is_part_of_the_reproducer(loops):
    class NoSroa(gp.Instrumentation):
        def should_run(self, event):
            return event.name != "sroa"

    @gp.function_pass
    def picky(function):
        assert function.name != "gcd" or "alloca" not in str(function), "in memory"

    with pytest.raises(gp.Crash) as raised:
        gp.Pipeline("sroa", picky).run(loops, instrumentation=NoSroa())
    assert "in memory" in refusal("replay", "--trust", raised.value.reproducer)


def test_crashes_at_once_give_one_message(loops, tmp_path):
    command = ("link", *[loops] * 8, "--pre-link-passes=trigger-crash-function", "-j8")
    assert refusal(*command, cwd=tmp_path).count("graphpm: error") == 1


def test_bad_input_is_no_crash(loops, tmp_path):
    with pytest.raises(gp.Error) as raised:
        gp.Pipeline("sroa").run(gp.Module("define"), reproducer=tmp_path / "r")
    assert not isinstance(raised.value, gp.Crash)
    assert not (tmp_path / "r").exists()
    assert "a timeout needs processes" in refusal("opt", loops, "--timeout=1", "--scheduler=sync")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not a graphpm reproducer"),
        ((ROOT / "LICENSE").read_bytes(), "not a graphpm reproducer"),
        (msgpack.packb({"format": "graphpm.reproducer", "version": 9}), "of version 9, and"),
        (msgpack.packb({"format": "graphpm.reproducer", "version": 1}), "a damaged one"),
    ],
    ids=range(4),
)
def test_a_bad_reproducer_is_refused(tmp_path, data, message):
    (tmp_path / "r").write_bytes(data)
    assert re.search(f"{tmp_path}/r: .*{message}", refusal("replay", tmp_path / "r"))
