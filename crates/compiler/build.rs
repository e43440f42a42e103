//! Compiles the C++ shims, and links Clang and LLVM.

use std::path::Path;
use std::process::{Command, exit};

const INSTALL: &str = "sudo apt-get install clang-22 libclang-22-dev libclang-cpp22 llvm-22-dev";

fn main() {
    let (include, lib) = (llvm_config("--includedir"), llvm_config("--libdir"));
    let base_header = format!("{lib}/clang/22/include/opencl-c-base.h");
    if ![&base_header, &format!("{include}/clang")].iter().all(|path| Path::new(path).exists()) {
        missing("Clang");
    }
    println!("cargo::rustc-env=OPENCL_BASE_HEADER={base_header}");
    compile_shims(&include);
    println!("cargo::rustc-link-search=native={lib}");
    println!("cargo::rustc-link-lib=dylib:+verbatim=libclang-cpp.so.22.1");
    println!("cargo::rustc-link-lib=dylib=LLVM-22");
}

fn missing(what: &str) -> ! {
    println!("cargo::error={what} 22 is not installed: run `{INSTALL}`");
    exit(0)
}

fn llvm_config(arguments: &str) -> String {
    let output = Command::new("llvm-config-22").args(arguments.split(' ')).output();
    let output = output.unwrap_or_else(|_| missing("LLVM"));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn compile_shims(include: &str) {
    let sources = ["src/clang/shim.cpp", "src/ir/extras.cpp"];
    sources.iter().for_each(|source| println!("cargo::rerun-if-changed={source}"));
    cc::Build::new()
        .cpp(true)
        .compiler("clang++-22")
        .std("c++17")
        .flags(["-fno-exceptions", "-DNDEBUG", "-isystem", include])
        .debug(false)
        .files(sources)
        .compile("shims");
}
