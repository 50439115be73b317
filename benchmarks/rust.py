"""The last step of a Rust program's build, in which LTO happens, beside rustc's own."""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from measure import (
    GRAPHPM,
    Race,
    executed,
    report,
    report_count,
    report_parallelism,
    text_size,
    traced,
)
from programs import call, once, unpack

_OURS, _FAT, _THIN = "graphpm", 'rustc, lto = "fat"', 'rustc, lto = "thin"'
_WAYS = {_OURS: "ours", _FAT: "fat", _THIN: "thin"}
_REGISTRY = Path("/usr/share/cargo/registry")
_CONFIG = f"""[source.crates-io]
replace-with = "debian"
[source.debian]
directory = "{_REGISTRY}"
[build]
rustflags = ["-Awarnings"]
[profile.release]
debug = false
"""
_OUTLINE = {
    "Cargo.toml": """[package]
name = "outline"
version = "0.1.0"
edition = "2021"
[dependencies]
regex = "*"
syn = { version = "1", features = ["full", "extra-traits"] }
""",
    "src/main.rs": """fn main() {
    let text = std::fs::read_to_string(std::env::args().nth(1).unwrap()).unwrap();
    let tree = format!("{:?}", syn::parse_file(&text).unwrap());
    let names = regex::Regex::new(r"(?i)ident\\(\\w+_\\w+\\)").unwrap();
    println!("{}", names.find_iter(&tree).count());
}
""",
}


def _configure(folder: Path, profile: str = "") -> None:
    """Takes the crates from Debian, whose versions are not those of the lock file."""
    (folder / ".cargo").mkdir(exist_ok=True)
    (folder / ".cargo/config.toml").write_text(_CONFIG + profile)
    (folder / "Cargo.lock").unlink(missing_ok=True)


def _without_tables(manifest: Path, start: str) -> None:
    manifest.write_text(re.sub(rf"(?ms)^\[({start}).*?(?=^\[|\Z)", "", manifest.read_text()))


@once
def outline(folder: Path) -> None:
    for name, text in _OUTLINE.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    _configure(folder)


@once
def ripgrep(folder: Path) -> None:
    """With the profile of its releases."""
    folder.rmdir()
    unpack("rust-ripgrep", folder)
    _without_tables(folder / "Cargo.toml", "target|dev-dependencies|features")
    _configure(folder, 'codegen-units = 1\npanic = "abort"\n')


@once
def bat(folder: Path) -> None:
    """Its own manifest has `codegen-units = 1`."""
    (source,) = _REGISTRY.glob("bat-[0-9]*")
    shutil.copytree(source, folder, dirs_exist_ok=True)
    _without_tables(folder / "Cargo.toml", "dev-dependencies|target.*dev-dependencies")
    _configure(folder, "strip = false\n")


@dataclass(frozen=True)
class Crate:
    folder: Callable[[], Path]
    program: str
    main: str
    arguments: tuple[str, ...]  # Before the name of a large file of Rust.

    def build(self, way: str, flags: str = "") -> list[object]:
        """Builds the program again, and none of its dependencies."""
        cargo = (GRAPHPM, "cargo") if way == "ours" else ("cargo",)
        settings = (
            f"GRAPHPM_FLAGS={flags}",
            f"CARGO_PROFILE_RELEASE_LTO={way.replace('ours', 'fat')}",
        )
        build = ("build", "--release", "--quiet", "--offline", f"--target-dir={way}")
        again = ("sh", "-c", f'touch {self.main} && exec "$@"', "-")
        return ["env", "-C", self.folder(), *settings, *again, *cargo, *build]

    def built(self, way: str) -> Path:
        return self.folder() / way / "release" / self.program

    def forget(self) -> None:
        shutil.rmtree(self.folder() / "ours/release/graphpm-cache", ignore_errors=True)


def _last_step(crate: Crate, out: Path, rounds: int) -> None:
    commands = {name: crate.build(way) for name, way in _WAYS.items()}
    for command in commands.values():  # The first time, this builds the dependencies.
        call(*command)
    race, job = Race(commands, rounds, crate.forget), f"{crate.program}'s last step"
    race.report_speed(job, _OURS, _FAT, 1.35)
    race.report_speed(job, _OURS, _THIN)

    (source,) = _REGISTRY.glob("syn-1*/src/expr.rs")
    sizes = {name: text_size(crate.built(way)) for name, way in _WAYS.items()}
    runs = {
        name: executed(shutil.copy(crate.built(way), out), *crate.arguments, source)
        for name, way in _WAYS.items()
    }
    report_count("its .text", _FAT, sizes[_OURS], sizes[_FAT], 0.005)
    report_count("instructions that it executes", _FAT, runs[_OURS][0], runs[_FAT][0], 0.005)
    larger, slower = sizes[_THIN] / sizes[_FAT] - 1, runs[_THIN][0] / runs[_FAT][0] - 1
    report("thin LTO's code", _FAT, f"{larger:+.2%} of .text, and {slower:+.2%} executed")
    same = runs[_OURS][1] == runs[_FAT][1]
    report("its output", _FAT, "the same" if same else "different", "the same", same)

    trace = out / "trace.json"
    tracing = crate.build("ours", f"--trace {trace}")
    report_parallelism(traced(tracing, trace, rounds, crate.forget), 12)
    _rebuild(crate, rounds)


def _rebuild(crate: Crate, rounds: int) -> None:
    """Each round gives `main` another first statement."""
    main, numbers = crate.folder() / crate.main, count(1000)
    text = main.read_text()

    def edit() -> None:
        line = f"fn main() {{\n    std::hint::black_box({next(numbers)});"
        main.write_text(text.replace("fn main() {", line))

    try:
        race = Race({name: crate.build(_WAYS[name]) for name in (_OURS, _FAT)}, rounds, edit)
    finally:
        main.write_text(text)
    race.report_speed("its rebuild after a one-line edit", _OURS, _FAT, 4)


OUTLINE = Crate(outline, "outline", "src/main.rs", ())
RIPGREP = Crate(ripgrep, "rg", "crates/core/main.rs", ("-j1", "-n", "-C1", r"(?i)\w+_\w{4,}\("))
BAT = Crate(bat, "bat", "src/bin/bat/main.rs", ("--color=always", "--line-range=:400"))


def cargo(out: Path, rounds: int) -> None:
    _last_step(OUTLINE, out, rounds)


def cargo_ripgrep(out: Path, rounds: int) -> None:
    _last_step(RIPGREP, out, rounds)


def cargo_bat(out: Path, rounds: int) -> None:
    _last_step(BAT, out, rounds)
