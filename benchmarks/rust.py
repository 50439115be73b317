"""The last step of a Rust program's build, in which LTO happens, beside rustc's own."""

import os
from pathlib import Path

from measure import GRAPHPM, Race, executed, report_count, text_size
from programs import call, once

_PEER = 'rustc, lto = "fat"'
_FILES = {
    "Cargo.toml": """[package]
name = "outline"
version = "0.1.0"
edition = "2021"
[dependencies]
regex = "*"
syn = { version = "1", features = ["full", "extra-traits"] }
[profile.release]
lto = "fat"
""",
    ".cargo/config.toml": """[source.crates-io]
replace-with = "debian"
[source.debian]
directory = "/usr/share/cargo/registry"
""",
    "src/main.rs": """fn main() {
    let text = std::fs::read_to_string(std::env::args().nth(1).unwrap()).unwrap();
    let tree = format!("{:?}", syn::parse_file(&text).unwrap());
    let names = regex::Regex::new(r"(?i)ident\\(\\w+_\\w+\\)").unwrap();
    println!("{}", names.find_iter(&tree).count());
}
""",
}


def cargo_command(folder: Path, *, ours: bool) -> list[object]:
    """Builds the program again, and none of its dependencies."""
    cargo = (GRAPHPM, "cargo") if ours else ("cargo",)
    build = (
        "build",
        "--release",
        "--quiet",
        "--offline",
        f"--target-dir={'ours' if ours else 'fat'}",
    )
    return ["env", "-C", folder, "sh", "-c", 'touch src/main.rs && exec "$@"', "-", *cargo, *build]


@once
def outline(folder: Path) -> None:
    for name, text in _FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    call(*cargo_command(folder, ours=False))


def cargo(out: Path, rounds: int) -> None:
    folder = outline()
    commands = {
        "graphpm": cargo_command(folder, ours=True),
        _PEER: cargo_command(folder, ours=False),
    }
    call(*commands["graphpm"])
    Race(commands, rounds).report_speed("a Rust program's last step", "graphpm", _PEER, 1.5)
    ours, theirs = (folder / name / "release/outline" for name in ("ours", "fat"))
    report_count("its .text", _PEER, text_size(ours), text_size(theirs), 0.005)
    source = max(Path("/usr/share/cargo/registry").glob("syn-1*/src/expr.rs"), key=os.fspath)
    (mine, printed), (peers, expected) = executed(ours, source), executed(theirs, source)
    if printed != expected:
        raise SystemExit(f"{ours} prints {printed!r}, and not {expected!r}")
    report_count("instructions that it executes", _PEER, mine, peers, 0.005)
