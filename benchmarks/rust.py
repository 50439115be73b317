"""The last step of a Rust program's build, in which LTO happens, beside rustc's own."""

from pathlib import Path

from measure import GRAPHPM, Race, executed, report_count, report_parallelism, text_size
from programs import call, once

import graphpm as gp

_FAT, _THIN = 'rustc, lto = "fat"', 'rustc, lto = "thin"'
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


def cargo_command(folder: Path, way: str, flags: str = "") -> list[object]:
    """Builds the program again, and none of its dependencies. `way` is "fat" or "thin" for rustc's
    own LTO, and otherwise graphpm's `--merge`."""
    cargo = ("cargo",) if way in ("fat", "thin") else (GRAPHPM, "cargo")
    setting = f"GRAPHPM_FLAGS=--merge={way} {flags}"
    setting = f"CARGO_PROFILE_RELEASE_LTO={way}" if cargo == ("cargo",) else setting
    build = ("build", "--release", "--quiet", "--offline", f"--target-dir={way}")
    again = ("sh", "-c", 'touch src/main.rs && exec "$@"', "-")
    return ["env", "-C", folder, setting, *again, *cargo, *build]


@once
def outline(folder: Path) -> None:
    for name, text in _FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    call(*cargo_command(folder, "fat"))


def cargo(out: Path, rounds: int) -> None:
    folder, ways = outline(), {"auto": "auto", "regions": "regions", _FAT: "fat", _THIN: "thin"}
    commands = {name: cargo_command(folder, way) for name, way in ways.items()}
    for way in ways.values():
        if not (folder / way).exists():
            call(*cargo_command(folder, way))
    race = Race(commands, rounds)
    (source,) = Path("/usr/share/cargo/registry").glob("syn-1*/src/expr.rs")
    peers, expected = executed(theirs := folder / "fat/release/outline", source)
    for way, job in (("auto", "a Rust program's last step"), ("regions", "with --merge regions")):
        race.report_speed(job, way, _FAT)
        race.report_speed(job, way, _THIN)
        mine, printed = executed(ours := folder / way / "release/outline", source)
        if printed != expected:
            raise SystemExit(f"{ours} prints {printed!r}, and not {expected!r}")
        report_count("its .text", _FAT, text_size(ours), text_size(theirs), 0.005)
        report_count("instructions that it executes", _FAT, mine, peers, 0.005)
        call(*cargo_command(folder, way, f"--trace {out / 'trace.json'}"))
        scaling = gp.Trace.read(out / "trace.json").scaling()
        report_parallelism(scaling.work, scaling.critical_path, 10)
