//! Hands the compiler's version, its flags and the profile to the crate. They are recorded with results,
//! and another revision is built with them.

use std::env::var;
use std::process::Command;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let version = Command::new(var("RUSTC")?).arg("--version").output()?.stdout;
    println!("cargo::rustc-env=BUILT_BY={}", String::from_utf8(version)?.trim());
    println!("cargo::rustc-env=BUILT_AS={} -O{}", var("PROFILE")?, var("OPT_LEVEL")?);
    println!("cargo::rustc-env=BUILT_FOR={}", var("TARGET")?);
    println!("cargo::rustc-env=BUILT_WITH={}", var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default());
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
