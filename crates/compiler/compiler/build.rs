//! Compiles the C++ that drives Clang, and links Clang. `sluice-llvm` links LLVM.

use sluice_toolchain::{CXX, cxx_flags, links_statically, llvm_config};

/// The C++ that gives Clang a C interface for Rust to call.
const SHIM: &str = "src/clang/shim.cpp";

/// Only the libraries that the shim needs.
const CLANG_PARTS: &str = "CodeGen Frontend Parse Serialization Sema Analysis \
    AnalysisLifetimeSafety APINotes Edit ASTMatchers AST Lex Options Support Basic";

fn main() {
    // This ends the build, with advice, if Clang or another tool is not installed.
    sluice_toolchain::require();
    let lib = llvm_config("--libdir");
    println!("cargo::rustc-env=OPENCL_BASE_HEADER={lib}/clang/22/include/opencl-c-base.h");
    println!("cargo::rerun-if-changed={SHIM}");
    let mut build = cc::Build::new();
    build.cpp(true).cpp_link_stdlib(None).compiler(CXX).flags(cxx_flags()).debug(false);
    build.file(SHIM).compile("sluice_clang_shim");

    println!("cargo::rustc-link-search=native={lib}");
    if links_statically() {
        for part in CLANG_PARTS.split_whitespace() {
            println!("cargo::rustc-link-lib=static:-bundle=clang{part}");
        }
        // At a fixed address, LLVM's many tables of pointers need no relocating at each start.
        println!("cargo::rustc-link-arg-bins=-no-pie");
    } else {
        println!("cargo::rustc-link-lib=dylib:+verbatim=libclang-cpp.so.22.1");
    }
}
