//! The OpenCL C built-in functions, as LLVM bitcode for the `nvptx64` triple.
//!
//! The library is many small modules, so that a build reads little more than it uses. Every
//! function is `linkonce_odr` and is defined in one module only. Modules call each other, so link
//! the [module that defines](Library::module_defining) each undefined function until none is left
//! but *primitives*: the functions in `library/primitives.h`, whose calls each back end replaces.

mod index;

use std::collections::BTreeSet;

use sluice_abi::compile::{Simd, Target};

// The build script writes `MODULES`, the bitcode, and an index for each family of targets. An index
// is sorted records of 8 bytes: a hash of a symbol, then its module's number.
include!(concat!(env!("OUT_DIR"), "/modules.rs"));

/// The built-in functions for one family of targets.
#[derive(Clone, Copy)]
pub struct Library {
    index: &'static [u8],
}

impl Library {
    /// The library to link into code for `target`.
    pub fn new(target: &Target) -> Self {
        let index = match target {
            Target::Cpu { simd: Simd::Sse, .. } => SSE_INDEX,
            Target::Cpu { simd: Simd::Avx2, .. } => AVX_INDEX,
            Target::Cpu { simd: Simd::Avx512, .. } => AVX512_INDEX,
            Target::Gpu { .. } => GPU_INDEX,
        };
        Self { index }
    }

    /// The bitcode of the module that defines the function with this linker name.
    pub fn module_defining(&self, symbol: &str) -> Option<&'static [u8]> {
        let (records, _) = self.index.as_chunks::<8>();
        let key = index::key(symbol);
        let found = records.binary_search_by_key(&key, |&[key @ .., _]| key).ok()?;
        let [.., module] = records[found];
        Some(MODULES[usize::from(module)])
    }

    /// The bitcode of every module.
    pub fn modules(&self) -> impl Iterator<Item = &'static [u8]> {
        let (records, _) = self.index.as_chunks::<8>();
        let numbers: BTreeSet<u8> = records.iter().map(|&[.., module]| module).collect();
        numbers.into_iter().map(|module| MODULES[usize::from(module)])
    }
}
