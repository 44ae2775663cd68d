//! Lays the executable out so that a launch pages in little of it.

use std::env::var;
use std::process::Command;

const FIRST_GLIBC_WITH_PACKING: (u32, u32) = (2, 36);

fn main() {
    println!("cargo::rerun-if-changed=hot.ld");
    // A linker that the builder chose may take neither option.
    let flags = var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    if var("HOST") != var("TARGET") || var("RUSTC_LINKER").is_ok() || flags.contains("link") {
        return;
    }
    let Some(glibc) = glibc_version() else { return };
    if glibc >= FIRST_GLIBC_WITH_PACKING {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    if var("PROFILE").as_deref() == Ok("release")
        && let Ok(folder) = var("CARGO_MANIFEST_DIR")
    {
        println!("cargo::rustc-link-arg-bins=-T{folder}/hot.ld");
    }
}

/// `None` with any other C library.
fn glibc_version() -> Option<(u32, u32)> {
    let output = Command::new("getconf")
        .arg("GNU_LIBC_VERSION")
        .output()
        .ok()?;
    let text = str::from_utf8(&output.stdout).ok()?;
    let (major, minor) = text.trim().strip_prefix("glibc ")?.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}
