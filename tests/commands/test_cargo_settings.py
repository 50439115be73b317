"""`graphpm cargo` honours what Cargo and rustc were told, or leaves the LTO to rustc."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import BIN, run, tool

import graphpm as gp
from graphpm.commands.standins.cargo_config import workspace_wrapper
from graphpm.commands.standins.rustc_call import Call

PACKAGE = '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"\n'
# Without the standard library, a link takes no time.
BARE = """#![no_std]
#![no_main]
#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
#[no_mangle] pub extern "C" fn _start() -> ! { core::hint::black_box(second as fn())(); loop {} }
#[inline(never)] fn second() { core::hint::black_box(2); }
"""
PROGRAM = "target/release/demo"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.fixture(autouse=True)
def _in_a_crate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CARGO_NET_OFFLINE", "true")
    monkeypatch.delenv("RUSTC_WORKSPACE_WRAPPER", raising=False)
    write("Cargo.toml", PACKAGE + '[profile.release]\npanic = "abort"\n')
    write("src/main.rs", BARE)


def build(*words, rustflags="-Clink-arg=-nostartfiles", **variables):
    environment = os.environ | {"RUSTFLAGS": rustflags, **variables}
    return run(BIN / "graphpm", "cargo", "build", "-q", "--release", *words, env=environment).err


def test_llvm_args_reach_the_code_generator():
    assert not build(rustflags="-Clink-arg=-nostartfiles -Cllvm-args=-align-all-functions=10")
    addresses = re.findall(r"(\w+) [tT] \S*(?:_start|second)", tool("llvm-nm", PROGRAM).out)
    assert [int(address, 16) % 1024 for address in addresses] == [0, 0]


def test_unreachable_code_traps_as_under_rustc():
    never = "unsafe { core::hint::unreachable_unchecked() }"
    write("src/main.rs", BARE.replace("black_box(2); }", f"black_box(2); {never} }}"))
    build()
    assert "ud2" in tool("llvm-objdump", "-d", PROGRAM).out


@pytest.mark.parametrize("kind", ["packed", "unpacked"])
def test_split_debug_info(kind):
    assert not build(CARGO_PROFILE_RELEASE_DEBUG="true", CARGO_PROFILE_RELEASE_SPLIT_DEBUGINFO=kind)
    assert "dwo_name" in tool("llvm-dwarfdump", PROGRAM).out
    pieces = list(Path("target").rglob("*_dwo/*.dwo"))
    assert bool(pieces) == (kind == "unpacked")
    assert '"second"' in tool("llvm-dwarfdump", *(pieces or [f"{PROGRAM}.dwp"])).out


def test_a_configured_wrapper_is_called():
    write("tools/wrapper", f'#!/bin/sh\ntouch "{Path.cwd()}/called"\nexec "$@"\n')
    Path("tools/wrapper").chmod(0o755)
    write(".cargo/config.toml", '[build]\nrustc-workspace-wrapper = "tools/wrapper"\n')
    build()
    assert Path("called").exists()


def test_the_wrapper_is_found_in_cargos_order(tmp_path, monkeypatch):
    def setting(name):
        return f'build.rustc-workspace-wrapper = "{name}"\n'

    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "home"))
    monkeypatch.chdir("src")
    assert workspace_wrapper([]) == ""
    write("../home/config.toml", setting("at-home"))
    assert workspace_wrapper([]) == "at-home"
    write("../.cargo/config.toml", 'include = ["more.toml"]')
    write("../.cargo/more.toml", "\ufeff" + setting("bin/above"))
    assert workspace_wrapper([]) == str(tmp_path / "bin/above")
    monkeypatch.setenv("CARGO_BUILD_RUSTC_WORKSPACE_WRAPPER", "variable")
    assert workspace_wrapper(["run", "--", "--config", setting("programs")]) == "variable"
    words = ["--config", setting("first"), f"--config={setting('last')}"]
    assert workspace_wrapper(words) == "last"
    monkeypatch.setenv("RUSTC_WORKSPACE_WRAPPER", "")
    assert workspace_wrapper(words) == ""


@pytest.mark.parametrize(
    ("words", "obstacle"),
    [
        (["-C", "passes=sroa"], "-Cpasses"),
        (["-Z", "function_sections=no"], "-Zfunction-sections"),
        (["--emit", "link,asm"], "--emit=asm"),
        (["-Ctarget-cpu=native", "--codegen", "profile-use=a", "-Zthreads=2"], ""),
    ],
)
def test_an_option_that_graphpm_would_lose_leaves_the_lto_to_rustc(words, obstacle):
    assert Call(["--emit=link", "-Clto", *words]).obstacle == obstacle


@pytest.mark.skipif(not shutil.which("sccache"), reason="Debian's sccache is too old")
def test_under_sccache(tmp_path):
    settings = {"SCCACHE_DIR": f"{tmp_path}/sccache", "SCCACHE_SERVER_UDS": f"{tmp_path}/socket"}
    try:
        said = build(RUSTC_WRAPPER="sccache", GRAPHPM_FLAGS="-time-passes", **settings)
    finally:
        run("sccache", "--stop-server", env=os.environ | settings)
    assert "Merge:" in said


@pytest.mark.long
def test_a_rebuild_compiles_only_what_the_edit_reaches_and_a_profile_works():
    text = """fn main() {{ let numbers: Vec<u64> = (0..{}).collect();
        println!("{{:?}}", std::hint::black_box(numbers).iter().sum::<u64>()); }}"""
    compiled, flags = [], {"GRAPHPM_FLAGS": f"--trace={Path.cwd()}/trace.json"}
    for count in (1000, 2000):
        write("src/main.rs", text.format(count))
        build(rustflags="", **flags)
        assert run(PROGRAM).out == f"{sum(range(count))}\n"
        compiled.append(sum(s.category == "codegen" for s in gp.Trace.read("trace.json").spans))
    assert 0 < 3 * compiled[1] < compiled[0]

    build(rustflags=f"-Cprofile-generate={Path.cwd()}/counts")
    run(PROGRAM)
    tool("llvm-profdata", "merge", "counts", "-o", "all.profdata")
    said = build(rustflags=f"-Cprofile-use={Path.cwd()}/all.profdata", GRAPHPM_FLAGS="-time-passes")
    assert "Merge: regions" in said
    assert run(PROGRAM).out == f"{sum(range(2000))}\n"


def test_a_tool_that_takes_cargo_from_the_environment():
    settings = {"CARGO": str(BIN / "graphpm-cargo"), "GRAPHPM_FLAGS": "-time-passes"}
    environment = os.environ | settings | {"RUSTFLAGS": "-Clink-arg=-nostartfiles"}
    assert "Merge:" in run(settings["CARGO"], "build", "--release", env=environment).err
