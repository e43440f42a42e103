//! Keeps the library in memory after `dlclose`, since its threads and handlers may still run.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
