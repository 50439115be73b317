"""Builds Linux, which is full of assembly and of compile-time checks, and boots it."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

from measure import GRAPHPM, report
from programs import CPUS, call, once

from graphpm.llvm.toolchain import find

_OURS, _PEER = GRAPHPM.with_name("graphpm-ld"), "lld, full LTO"
_ENABLED = """64BIT PRINTK TTY SERIAL_8250 SERIAL_8250_CONSOLE MODULES UNWINDER_ORC KALLSYMS
    JUMP_LABEL BLK_DEV_INITRD BINFMT_ELF""".split()
_MODULE = """#include <linux/module.h>
#include <linux/slab.h>
static int __init start(void) {
  pr_info("%s\\n", kasprintf(GFP_KERNEL, "loaded %d", 42));
  return 0;
}
module_init(start);
MODULE_LICENSE("GPL");
"""
_INIT = """#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>
void _start(void) { syscall(SYS_finit_module, syscall(SYS_open, "/hello.ko", O_RDONLY), "", 0); }
"""


def _make(folder: Path, *words: object) -> str:
    """Returns what it has said on standard error."""
    command = ["make", f"-j{CPUS}", f"LLVM={Path(find('clang')).parent}/", *map(str, words)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{shlex.join(command)} failed:\n{done.stderr[-3000:]}")
    return done.stderr


@once
def linux(folder: Path, lto: str = "FULL") -> None:
    """x86-64's tinyconfig, with a console and modules. `warnings` has what lld's build has said."""
    call("tar", "xf", "/usr/src/linux-source-6.12.tar.xz", "--strip-components=1", "-C", folder)
    _make(folder, "tinyconfig")
    switches = (word for name in (*_ENABLED, f"LTO_CLANG_{lto}") for word in ("-e", name))
    call("scripts/config", *switches, "-d", "LTO_NONE", "-d", "UNWINDER_GUESS", cwd=folder)
    _make(folder, "olddefconfig")
    # The kernel rebuilds everything for another linker, so it is always given this one.
    (folder / "ld.lld").symlink_to(find("ld.lld"))
    (folder / "warnings").write_text(_make(folder, f"LD={folder}/ld.lld", "bzImage", "modules"))


def link_arguments(folder: Path) -> list[str]:
    """Of the link in which LTO happens, without the output. It runs in the kernel's folder."""
    saved = (folder / ".vmlinux.o.cmd").read_text()
    _, *words = shlex.split(saved.partition(":=")[2].partition(";")[0])
    place = words.index("-o")
    return [*words[:place], *words[place + 2 :]]


def boot(out: Path, rounds: int) -> None:
    folder = linux()
    linker, module = folder / "ld.lld", out / "module"
    module.mkdir()
    (module / "hello.c").write_text(_MODULE)
    (module / "Kbuild").write_text("obj-m := hello.o\n")
    try:
        linker.unlink()
        linker.symlink_to(_OURS)
        (folder / "vmlinux.o").unlink()
        said = _make(folder, f"LD={linker}", "bzImage", "modules")
        _make(folder, f"LD={linker}", f"M={module}")
    finally:
        linker.unlink()
        linker.symlink_to(find("ld.lld"))
    added = _objtool(said) - _objtool((folder / "warnings").read_text())
    report("objtool's warnings on it", _PEER, f"{len(added)} more", "no more", not added)

    (out / "init.c").write_text(_INIT)
    call(find("clang"), "-static", "-nostartfiles", out / "init.c", "-o", out / "init")
    shutil.copy(module / "hello.ko", out)
    call("sh", "-c", "ls init hello.ko | cpio -o -H newc > initrd", cwd=out)
    call(
        *("timeout", "120", "qemu-system-x86_64", "-nographic", "-no-reboot", "-nic", "none"),
        *("-kernel", folder / "arch/x86/boot/bzImage", "-initrd", out / "initrd"),
        *("-append", "console=ttyS0 panic=-1", "-monitor", "none", "-serial", f"file:{out}/said"),
    )
    works = "loaded 42" in (out / "said").read_text(errors="replace")
    report("it boots and loads a module", "", "yes" if works else "no", "yes", works)


def _objtool(said: str) -> set[str]:
    return set(re.findall(r"objtool: .*", re.sub(r"\+0x\w+", "", said)))
