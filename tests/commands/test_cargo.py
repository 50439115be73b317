"""`graphpm cargo` builds an unmodified workspace, with graphpm in place of rustc's LTO."""

import ctypes
import os

import pytest
from support import BIN, run

pytestmark = pytest.mark.sampled(2)

WORKSPACE = {
    "Cargo.toml": """[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"
        [dependencies]\ntwice = { path = "twice" }\nshared = { path = "shared" }
        [workspace]\n[profile.release]\nlto = "fat"\n""",
    "build.rs": 'fn main() { println!("cargo:rustc-env=BUILT=script"); }',
    "src/main.rs": """
        struct Guard;
        impl Drop for Guard { fn drop(&mut self) { print!("dropped "); } }
        fn main() {
            let caught = std::panic::catch_unwind(|| { let _guard = Guard; shared::half(3) });
            println!("{} {} {}", caught.is_err(), env!("BUILT"), twice::twice!(21));
        }
        #[test] #[should_panic] fn odd() { shared::half(3); }""",
    "twice/Cargo.toml": '[package]\nname = "twice"\nversion = "0.1.0"\nedition = "2021"\n'
    "[lib]\nproc-macro = true\n",
    "twice/src/lib.rs": """use proc_macro::TokenStream;
        #[proc_macro]
        pub fn twice(n: TokenStream) -> TokenStream { format!("2 * {n}").parse().unwrap() }""",
    "shared/Cargo.toml": '[package]\nname = "shared"\nversion = "0.1.0"\nedition = "2021"\n'
    '[lib]\ncrate-type = ["rlib", "cdylib"]\n',
    "shared/src/lib.rs": """
        pub fn half(n: i32) -> i32 { assert!(n % 2 == 0); n / 2 }
        #[no_mangle]
        pub extern "C" fn try_half(n: i32) -> i32 {
            std::panic::catch_unwind(|| half(n)).unwrap_or(-1)
        }""",
}
CENSUS = """import graphpm as gp
@gp.module_pass(at="full-link-time-optimization-early")
def census(module):
    names = {{f.name for f in module.functions if not f.is_declaration}}
    with open("{}", "a") as log:
        print("main" in names, any("rust_eh_personality" in name for name in names), file=log)
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def cargo(folder, *words, flags="", **settings):
    environment = os.environ | {"GRAPHPM_FLAGS": flags, "CARGO_NET_OFFLINE": "true"}
    return run(BIN / "graphpm", "cargo", *words, cwd=folder, env=environment, **settings)


@pytest.mark.long
def test_a_workspace(tmp_path):
    log = tmp_path / "census.txt"
    write(tmp_path, WORKSPACE | {"census.py": CENSUS.format(log)})
    load = f"-load-pass-plugin={tmp_path}/census.py"
    cargo(tmp_path, "build", "--release", "--workspace", flags=load)
    # The program and the library, each with the standard library in it.
    assert sorted(log.read_text().splitlines()) == ["False True", "True True"]
    library = ctypes.CDLL(str(tmp_path / "target/release/libshared.so"))
    assert [library.try_half(n) for n in (8, 3)] == [4, -1]

    log.unlink()
    assert cargo(tmp_path, "run", "--release", flags=load).out == "dropped true script 42\n"
    assert not log.exists()


@pytest.mark.long
def test_a_workspaces_own_tests(tmp_path):
    write(tmp_path, WORKSPACE)
    assert "1 passed" in cargo(tmp_path, "test", "--release").out


@pytest.mark.long
def test_a_changed_plugin_links_again(tmp_path):
    package = '[package]\nname = "app"\nversion = "0.1.0"\n'
    write(tmp_path, {"Cargo.toml": package, "src/main.rs": "fn main() {}"})
    for log in (tmp_path / "first", tmp_path / "second"):
        write(tmp_path, {"census.py": CENSUS.format(log)})
        flags = f"-load-pass-plugin={tmp_path}/census.py -time-passes"
        assert "timing report" in cargo(tmp_path, "build", "--release", flags=flags).err
        assert log.read_text() == "True True\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [("", "lib is left to rustc's own LTO"), ("-passes=globaldce", "passes cannot run")],
)
def test_a_static_library_has_no_link(tmp_path, flags, message):
    package = '[package]\nname = "lib"\nversion = "0.1.0"\n[lib]\ncrate-type = ["staticlib"]\n'
    write(tmp_path, {"Cargo.toml": package, "src/lib.rs": ""})
    done = cargo(tmp_path, "build", "--release", flags=flags, ok=False)
    assert (message in done.err, bool(done.returncode)) == (True, bool(flags))


@pytest.mark.parametrize(
    ("manifest", "variables", "cause"),
    [
        ("", {"CARGO_PROFILE_RELEASE_LTO": "false"}, "a profile without LTO"),
        ("", {"CARGO_PROFILE_RELEASE_LTO": "off"}, "a profile without LTO"),
        ('[lib]\ncrate-type = ["staticlib"]', {"CARGO_PROFILE_RELEASE_LTO": "false"}, "staticlib"),
        ('[lib]\ncrate-type = ["dylib"]', {}, "dylib"),
    ],
)
def test_a_build_that_would_skip_the_passes_fails(
    tmp_path, monkeypatch, manifest, variables, cause
):
    package = f'[package]\nname = "app"\nversion = "0.1.0"\n{manifest}\n'
    write(
        tmp_path, {"Cargo.toml": package, f"src/{'lib' if manifest else 'main'}.rs": "fn main() {}"}
    )
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    done = cargo(tmp_path, "build", "--release", flags="-passes=globaldce", ok=False)
    assert done.returncode
    assert "passes cannot run" in done.err
    assert cause in done.err


def test_a_package_outside_the_workspace_is_refused(tmp_path):
    package = '[package]\nname = "{}"\nversion = "0.1.0"\n'
    files = {"app/Cargo.toml": package.format("app") + '[dependencies]\nfar = { path = "../far" }'}
    files |= {"far/Cargo.toml": package.format("far"), "app/src/lib.rs": "", "far/src/lib.rs": ""}
    write(tmp_path, files)
    done = cargo(tmp_path / "app", "build", "-pfar", flags="-passes=globaldce", ok=False)
    assert "far: graphpm's passes cannot run on a package outside the workspace" in done.err
