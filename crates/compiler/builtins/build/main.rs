//! The build script. It compiles the OpenCL C built-in functions in `library/` into LLVM bitcode
//! modules, extracts more from libclc (LLVM's own library of them), and writes for each family of
//! targets an index from symbols to modules.

#[path = "../src/index.rs"]
mod index;
mod libclc;
mod module;
mod sources;

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs, thread};

use module::Module;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Targets that share a library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Family {
    /// Processors with no fused multiply-add and no half conversions.
    Sse,
    Avx,
    Avx512,
    Gpu,
}

impl Family {
    const ALL: &[Self] = &[Self::Sse, Self::Avx, Self::Avx512, Self::Gpu];

    fn name(self) -> String {
        format!("{self:?}").to_uppercase()
    }
}

fn main() {
    // This ends the build, with advice, if Clang or another tool is not installed.
    sluice_toolchain::require();
    if let Err(error) = build() {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    }
}

fn build() -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("`OUT_DIR` is not set")?);
    let mut modules = libclc::modules();
    modules.extend(sources::modules(&out)?);
    build_all(&modules, &out)?;

    let mut code = String::from("static MODULES: &[&[u8]] = &[\n");
    for module in &modules {
        writeln!(code, "include_bytes!({:?}),", module.bitcode_path(&out))?;
    }
    code += "];\n";
    for &family in Family::ALL {
        let name = family.name();
        let path = out.join(format!("{name}.index"));
        fs::write(&path, symbol_index(&modules, family, &out)?)?;
        writeln!(code, "static {name}_INDEX: &[u8] = include_bytes!({path:?});")?;
    }
    Ok(fs::write(out.join("modules.rs"), code)?)
}

fn build_all(modules: &[Module], out: &Path) -> Result<()> {
    let jobs: usize = env::var("NUM_JOBS")?.parse()?;
    let waiting = Mutex::new(modules.iter());
    let next = || waiting.lock().ok()?.next();
    let work = || std::iter::from_fn(next).try_for_each(|module| module.build_if_stale(out));
    thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().map_err(|_| "a job panicked")?)
    })
}

/// The index for one family: sorted records, each a hash of a symbol and then its module's number.
fn symbol_index(modules: &[Module], family: Family, out: &Path) -> Result<Vec<u8>> {
    let mut records = BTreeMap::new();
    for (number, module) in modules.iter().enumerate() {
        if !module.families.contains(&family) {
            continue;
        }
        for symbol in module.symbols(out)?.lines() {
            if let Some(other) = records.insert(index::key(symbol), u8::try_from(number)?) {
                let (first, second) = (&modules[usize::from(other)].name, &module.name);
                return Err(format!("both `{first}` and `{second}` define `{symbol}`").into());
            }
        }
    }
    Ok(records.into_iter().flat_map(|(key, number)| key.into_iter().chain([number])).collect())
}
