//! Compiles the C++ shims, and links Clang and LLVM.

use std::process::Command;

const INSTALL: &str = "sudo apt-get install clang-22 libclang-22-dev llvm-22-dev";

fn main() {
    let include = llvm_config(&["--includedir"]);
    shim("src/ir/extras.cpp", "extras", &include);
    println!("cargo::rustc-link-search=native={}", llvm_config(&["--libdir"]));
    println!("cargo::rustc-link-lib=dylib=LLVM-22");
}

fn llvm_config(arguments: &[&str]) -> String {
    let Ok(output) = Command::new("llvm-config-22").args(arguments).output() else {
        println!("cargo::error=LLVM 22 is not installed: run `{INSTALL}`");
        std::process::exit(0);
    };
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn shim(source: &str, name: &str, include: &str) {
    println!("cargo::rerun-if-changed={source}");
    cc::Build::new()
        .cpp(true)
        .compiler("clang++-22")
        .std("c++17")
        .flags(["-fno-exceptions", "-isystem", include])
        .debug(false)
        .file(source)
        .compile(name);
}
