//! Compiles the C++ shims, and links Clang and LLVM.

use std::path::Path;
use std::process::{Command, exit};

const INSTALL: &str = "sudo apt-get install clang-22 libclang-22-dev libclang-cpp22 llvm-22-dev \
    libzstd-dev zlib1g-dev";

const CLANG_PARTS: &str = "CodeGen Frontend Parse Serialization Sema Analysis \
    AnalysisLifetimeSafety APINotes Edit ASTMatchers AST Lex Options Support Basic";
const LLVM_PARTS: &str = "x86codegen nvptx passes irreader linker bitwriter coverage option \
    frontenddriver frontendhlsl frontendopenmp plugins";

fn main() {
    let (include, lib) = (llvm_config("--includedir"), llvm_config("--libdir"));
    let base_header = format!("{lib}/clang/22/include/opencl-c-base.h");
    if ![&base_header, &format!("{include}/clang")].iter().all(|path| Path::new(path).exists()) {
        missing("Clang");
    }
    println!("cargo::rustc-env=OPENCL_BASE_HEADER={base_header}");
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
    let rest = llvm.split_whitespace().chain(["z", "zstd", "stdc++"]).map(String::from);
    for library in clang.chain(rest) {
        println!("cargo::rustc-link-lib=static:-bundle={library}");
    }
    // At a fixed address, LLVM's many tables of pointers need no relocating at each start.
    println!("cargo::rustc-link-arg-bins=-no-pie");
}

fn missing(what: &str) -> ! {
    println!("cargo::error={what} 22 is not installed: run `{INSTALL}`");
    exit(0)
}

fn llvm_config(arguments: &str) -> String {
    let output = Command::new("llvm-config-22").args(arguments.split_whitespace()).output();
    let output = output.unwrap_or_else(|_| missing("LLVM"));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn compile_shims(include: &str) {
    let sources = ["src/clang/shim.cpp", "src/ir/extras.cpp", "src/ir/locations.cpp"];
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
