//! Builds the main workspace, and lists its products (the programs and libraries) for
//! `include_bytes!`.

use std::error::Error;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const PRODUCTS: [&str; 4] = ["sluice", "sluice-compiler", "libsluice_icd.so", "libsluice_check.so"];

/// Names a directory of products that are built already.
const PREBUILT: &str = "SLUICE_TEST_PRODUCTS";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    // Without Clang and LLVM, this stops the build and says how to install them.
    sluice_toolchain::require();
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("`OUT_DIR` is not set")?);
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    let products = match env::var_os(PREBUILT) {
        Some(directory) => directory.into(),
        None => build_workspace(&out.join("target"))?,
    };

    let (mut list, mut hasher) = (String::new(), DefaultHasher::new());
    for name in PRODUCTS {
        let path = products.join(name);
        println!("cargo::rerun-if-changed={}", path.display());
        hasher.write(&fs::read(&path).map_err(|cause| format!("`{}`: {cause}", path.display()))?);
        writeln!(list, "({name:?}, include_bytes!({path:?})),")?;
    }
    fs::write(out.join("products.rs"), format!("&[{list}]"))?;
    println!("cargo::rustc-env=PRODUCTS_DIGEST={:016x}", hasher.finish());
    Ok(())
}

/// Runs `cargo build` with this package's profile, and gives the directory of its products.
fn build_workspace(target: &Path) -> Result<PathBuf> {
    // A build script starts in its package's directory.
    let root = Path::new("../..").canonicalize()?;
    println!("cargo::rerun-if-changed={}", root.display());
    let (profile, triple) = (env::var("PROFILE")?, env::var("TARGET")?);
    let status = Command::new(env::var_os("CARGO").ok_or("`CARGO` is not set")?)
        .current_dir(root)
        .args(["build", "--locked", "--target", &triple])
        .args((profile == "release").then_some("--release"))
        // The Cargo that runs this script holds the lock of any directory that the user has chosen.
        .env("CARGO_TARGET_DIR", target)
        .env("CARGO_BUILD_BUILD_DIR", target)
        .env("CARGO_PROFILE_RELEASE_STRIP", "true")
        .status()?;
    if !status.success() {
        return Err("cannot build Sluice's workspace".into());
    }
    Ok(target.join(triple).join(profile))
}
