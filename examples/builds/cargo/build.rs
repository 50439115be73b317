//! Compiles the C dependency with CC, CFLAGS and AR, as the `cc` crate would.
use std::{env, process::Command};

fn tool(variable: &str, default: &str) -> Command {
    Command::new(env::var(variable).unwrap_or(default.into()))
}

fn main() {
    let out = env::var("OUT_DIR").unwrap();
    let (object, archive) = (format!("{out}/adler.o"), format!("{out}/libadler.a"));
    let flags = env::var("CFLAGS").unwrap_or_default();
    let mut compile = tool("CC", "cc");
    compile.args(flags.split_whitespace()).args(["-fPIC", "-c", "src/adler.c", "-o", &object]);
    assert!(compile.status().unwrap().success());
    assert!(tool("AR", "ar").args(["rcs", &archive, &object]).status().unwrap().success());
    println!("cargo:rustc-link-search={out}");
    println!("cargo:rustc-link-lib=static=adler");
}
