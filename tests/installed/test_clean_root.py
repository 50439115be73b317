"""The wheel in a new Debian root file system that has only Python, and no network."""

import platform
import shutil

import pytest
from support import ROOT, UNOPTIMIZED, compile_text, run, tool

from graphpm.llvm.toolchain import MAJOR

ENTER = """mount --rbind /dev "$0/dev" && mount -t proc proc "$0/proc" &&
  exec chroot "$0" env -i -C /home PATH=/venv/bin:/usr/bin sh -ec "$1" """
PASS = """import graphpm as gp
@gp.function_pass(at="optimizer-last")
def count(fn): gp.emit(fn.name)
@count.finalizer
def say(module, records): print(*sorted(records))
"""
IDLE = "@gp.module_pass(at='full-link-time-optimization-last')\ndef idle(module): pass"


class Root:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "home"

    def sh(self, script, **settings):
        return run(
            "unshare", "--mount", "--net", "sh", "-c", ENTER, self.folder, script, **settings
        )


@pytest.fixture(scope="module")
def root(wheelhouse, loops, tmp_path_factory):
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    made = Root(tmp_path_factory.mktemp("root"))
    (packages := ROOT / "build/debootstrap").mkdir(parents=True, exist_ok=True)
    run("unshare", "--mount", "debootstrap", "--variant=minbase", "--include=python3-venv",
        f"--cache-dir={packages}", release, made.folder)  # fmt: skip
    shutil.copytree(wheelhouse, made.folder / "wheels")
    shutil.copy(loops, made.home / "loops.bc")
    (made.home / "count.py").write_text(PASS)
    made.sh("python3 -m venv /venv && /venv/bin/pip install --no-index -f /wheels /wheels/graphpm*")
    return made


def test_it_has_no_other_llvm_and_no_compiler(root):
    names = ("*llvm*", "*clang*", "cc", "gcc", "as", "ld", "ld.lld", "dot", "*jemalloc*")
    tests = " -o ".join(f"-iname '{name}'" for name in names)
    ours = "-path /venv -prune -o -path /wheels -prune"
    assert root.sh(rf"find / -xdev {ours} -o ! -type d \( {tests} \) -print").out == ""


def test_opt_writes_what_llvms_own_does(root):
    root.sh("graphpm opt -O2 loops.bc --schedule=serial -o ours.bc")
    theirs = tool("opt", "-O2", "loops.bc", "-o", "-", cwd=root.home).stdout
    assert (root.home / "ours.bc").read_bytes() == theirs


@pytest.mark.parametrize("scheduler", ["threads", "processes"])
def test_shards_compile_to_a_program_that_runs(root, loops, tmp_path, scheduler):
    root.sh(f"graphpm opt -O2 loops.bc --grain=1 --scheduler={scheduler} --emit=obj -o ours.o")
    tool("clang", root.home / "ours.o", "-o", tmp_path / "ours")
    tool("clang", loops, "-o", tmp_path / "theirs")
    assert run(tmp_path / "ours").out == run(tmp_path / "theirs").out != ""


def test_graphs(root):
    root.sh("for form in svg html json dot; do graphpm graph -O2 -o O2.$form; done")
    assert "<svg" in (root.home / "O2.svg").read_text()
    assert all("instcombine" in path.read_text() for path in root.home.glob("O2.*"))


@pytest.mark.parametrize("merge", ["whole", "regions"])
def test_graphpm_ld_links_bitcode(root, merge):
    compile_text(root.home, "a.c", "int g(int); int f(int n) { return g(n) + 2; }", "-O2", "-flto")
    compile_text(root.home, "b.c", "int g(int n) { return n * 8; }", "-O2", "-flto=thin")
    script = f"""GRAPHPM_FLAGS='--merge={merge} --grain=1' graphpm-ld -shared a.o b.o -o {merge}.so
      python -c "import ctypes; print(ctypes.CDLL('./{merge}.so').f(5))" """
    done = root.sh(script)
    assert (done.out, done.err) == ("42\n", "")


def test_a_python_pass_and_its_report(root):
    compile_text(root.home, "p.c", "int f() { return 1; } int g() { return 2; }",
                 *UNOPTIMIZED, "-emit-llvm")  # fmt: skip
    words = "-O2 p.o -load-pass-plugin=count.py --grain=1 --report=run.html --follow=f -o out.bc"
    assert root.sh(f"graphpm opt {words}").out == "f g\n"
    assert "<html" in (root.home / "run.html").read_text()


def test_the_jit(root):
    text = "define i32 @f(i32 %n) { %m = mul i32 %n, 7 ret i32 %m }"
    code = f"import graphpm as gp; print(gp.Module('{text}').jit()['f'](6))"
    assert root.sh(f'python -c "{code}"').out == "42\n"


def test_both_kinds_of_command_run_on_the_wheels_jemalloc(root):
    look = "print('libjemalloc' in open('/proc/self/maps').read())"
    (root.home / "maps.py").write_text(f"import graphpm as gp\n{look}\n{IDLE}")
    script = """graphpm passes -load-pass-plugin=maps.py | grep -x True
      graphpm-ld -shared loops.bc --load-pass-plugin=maps.py"""
    assert root.sh(script).out == "True\nTrue\n"


def test_what_needs_clang_says_how_to_get_it(root):
    for command in ("graphpm link loops.bc", "graphpm-cc -c a.c"):
        done = root.sh(command, ok=False)
        assert done.returncode == 1
        assert f"apt-get install clang-{MAJOR}" in done.err
        assert "Traceback" not in done.err
    done = root.sh("graphpm doctor", ok=False)
    assert (done.returncode, done.err) == (1, "graphpm: error: found 1 fault\n")
    assert "ok     LLVM" in done.out
    assert f"$ apt-get install clang-{MAJOR}" in done.out
