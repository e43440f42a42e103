//! Compiles the C++ shims, and links Clang and LLVM.

use std::process::Command;

use sluice_toolchain::STATIC_LIBRARIES;

const CLANG_PARTS: &str = "CodeGen Frontend Parse Serialization Sema Analysis \
    AnalysisLifetimeSafety APINotes Edit ASTMatchers AST Lex Options Support Basic";
const LLVM_PARTS: &str = "x86codegen nvptx passes irreader linker bitwriter coverage option \
    frontenddriver frontendhlsl frontendopenmp plugins";

fn main() {
    sluice_toolchain::require();
    let (include, lib) = (llvm_config("--includedir"), llvm_config("--libdir"));
    println!("cargo::rustc-env=OPENCL_BASE_HEADER={lib}/clang/22/include/opencl-c-base.h");
    compile_shims(&include);
    println!("cargo::rustc-link-search=native={lib}");
    // Shared libraries link faster, but a static program starts 20 ms sooner and runs anywhere.
    if std::env::var("PROFILE").is_ok_and(|name| name == "release") {
        link_statically();
    } else {
        println!("cargo::rustc-link-lib=dylib:+verbatim=libclang-cpp.so.22.1");
        println!("cargo::rustc-link-lib=dylib=LLVM-22");
        println!("cargo::rustc-link-lib=dylib=stdc++");
    }
}

/// Names only what Sluice uses. The linker then drops the code that needs Z3, libxml2 or libedit.
fn link_statically() {
    let clang = CLANG_PARTS.split_whitespace().map(|part| format!("clang{part}"));
    let llvm = llvm_config(&format!("--link-static --libs {LLVM_PARTS}")).replace("-l", "");
    let rest = llvm.split_whitespace().chain(STATIC_LIBRARIES).map(String::from);
    for library in clang.chain(rest) {
        println!("cargo::rustc-link-lib=static:-bundle={library}");
    }
    // At a fixed address, LLVM's many tables of pointers need no relocating at each start.
    println!("cargo::rustc-link-arg-bins=-no-pie");
}

fn llvm_config(arguments: &str) -> String {
    let output = Command::new("llvm-config-22").args(arguments.split_whitespace()).output();
    let output = output.expect("`llvm-config-22` runs");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn compile_shims(include: &str) {
    let sources = [
        "src/clang/shim.cpp",
        "src/ir/address_spaces.cpp",
        "src/ir/extras.cpp",
        "src/ir/handle.cpp",
        "src/ir/locations.cpp",
    ];
    sources.iter().for_each(|source| println!("cargo::rerun-if-changed={source}"));
    cc::Build::new()
        .cpp(true)
        .cpp_link_stdlib(None)
        .compiler("clang++-22")
        .std("c++17")
        .flags(["-fno-exceptions", "-DNDEBUG", "-isystem", include])
        .debug(false)
        .files(sources)
        .compile("shims");
}
