//! Helps build scripts find Clang, LLVM and the other packages that building Sluice needs beside
//! Rust.
//!
//! Each build script that uses LLVM asks here first. So whichever runs first, the user gets one
//! command that installs all that is missing.

use std::env;
use std::path::Path;
use std::process::Command;

/// Each Debian package, and one thing that it holds: a program on the `PATH`, or a file.
pub const PACKAGES: [(&str, &str); 8] = [
    ("clang-22", "clang-22"),
    ("libclang-22-dev", "/usr/lib/llvm-22/lib/libclangAST.a"),
    ("libclang-cpp22", "/usr/lib/llvm-22/lib/libclang-cpp.so.22.1"),
    ("libclc-22", "/usr/lib/clc/nvptx64--.bc"),
    ("libzstd-dev", "/usr/include/zstd.h"),
    ("llvm-22", "llvm-config-22"),
    ("llvm-22-dev", "/usr/lib/llvm-22/lib/libLLVMCore.a"),
    ("zlib1g-dev", "/usr/include/zlib.h"),
];

/// The system's libraries that a release build of the compiler holds, beside Clang's and LLVM's.
pub const STATIC_LIBRARIES: [&str; 3] = ["z", "zstd", "stdc++"];

/// Ends a build script, with an error that says what to install, if anything is missing.
pub fn require() {
    if let Some(complaint) = complaint(is_present) {
        complaint.lines().for_each(|line| println!("cargo::error={line}"));
        std::process::exit(0);
    }
}

/// What `llvm-config` prints for these arguments.
pub fn llvm_config(arguments: &str) -> String {
    let output = Command::new("llvm-config-22").args(arguments.split_whitespace()).output();
    let output = output.expect("`llvm-config-22` runs");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

/// The compiler for C++ that includes LLVM's headers.
pub const CXX: &str = "clang++-22";

/// Its flags, which agree with how Debian builds LLVM.
pub fn cxx_flags() -> [String; 5] {
    let include = llvm_config("--includedir");
    ["-std=c++17", "-fno-exceptions", "-DNDEBUG", "-isystem", &include].map(String::from)
}

/// Whether the build script that asks should link LLVM's or Clang's static libraries. Shared ones
/// link faster, but a static program starts 20 ms sooner and runs where they are not installed.
pub fn links_statically() -> bool {
    env::var("PROFILE").is_ok_and(|name| name == "release")
}

fn is_present(thing: &str) -> bool {
    let search_path = env::var_os("PATH").unwrap_or_default();
    match Path::new(thing) {
        file if file.is_absolute() => file.exists(),
        program => env::split_paths(&search_path).any(|place| place.join(program).exists()),
    }
}

/// The error that says what to install, if anything is missing.
fn complaint(is_present: impl Fn(&str) -> bool) -> Option<String> {
    let (packages, things): (Vec<_>, Vec<_>) =
        PACKAGES.into_iter().filter(|(_, thing)| !is_present(thing)).unzip();
    Some(format!(
        "building Sluice needs Clang and LLVM 22, but `{}` is missing\n\
         on Debian 12, run `sudo apt-get update && sudo apt-get install {}`",
        things.first()?,
        packages.join(" ")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_command_installs_just_what_is_missing() {
        assert_eq!(complaint(is_present), None);
        let text = complaint(|thing| !thing.contains("/clc/") && thing != "clang-22").unwrap();
        assert!(text.contains("`clang-22` is missing"), "{text}");
        assert!(text.ends_with("apt-get install clang-22 libclc-22`"), "{text}");
    }
}
