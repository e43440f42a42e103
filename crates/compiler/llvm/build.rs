//! Compiles the C++ parts of this crate, a safe wrapper of LLVM, and links LLVM.

use sluice_toolchain::{CXX, STATIC_LIBRARIES, cxx_flags, links_statically, llvm_config};

const SOURCES: [&str; 4] =
    ["src/address_spaces.cpp", "src/extras.cpp", "src/handle.cpp", "src/locations.cpp"];

/// Only what the compiler and Clang use. The linker then drops the code that needs Z3, libxml2 or
/// libedit.
const COMPONENTS: &str = "x86codegen nvptx passes irreader linker bitwriter coverage option \
    frontenddriver frontendhlsl frontendopenmp plugins";

fn main() {
    // This ends the build, saying what to install, if Clang, LLVM or another package is missing.
    sluice_toolchain::require();
    SOURCES.iter().for_each(|source| println!("cargo::rerun-if-changed={source}"));
    let mut build = cc::Build::new();
    build.cpp(true).cpp_link_stdlib(None).compiler(CXX).flags(cxx_flags()).debug(false);
    // `handle.cpp` runs for every value that LLVM returns to Rust, so even a debug build optimises
    // it.
    build.opt_level(2).files(SOURCES).compile("sluice_llvm_extras");

    println!("cargo::rustc-link-search=native={}", llvm_config("--libdir"));
    if links_statically() {
        let llvm = llvm_config(&format!("--link-static --libs {COMPONENTS}")).replace("-l", "");
        for library in llvm.split_whitespace().chain(STATIC_LIBRARIES) {
            println!("cargo::rustc-link-lib=static:-bundle={library}");
        }
    } else {
        println!("cargo::rustc-link-lib=dylib=LLVM-22");
        println!("cargo::rustc-link-lib=dylib=stdc++");
    }
}
