//! Caches what a device's own assembler makes of the compiler's code, as NVIDIA's driver makes a
//! cubin of PTX. An entry's key is the hash of that code and of the assembler's version.

use std::time::Duration;

use blake3::Hash;
use sluice_abi::compile::{Output, Response};
use sluice_abi::language::AssemblerOptions;
use sluice_abi::program::Executable;

use crate::builder::Builder;

/// How long to wait for another thread or process that is assembling the same code.
const PATIENCE: Duration = Duration::from_secs(60);

/// Code that is to be assembled.
#[derive(Clone, Copy)]
pub struct Assembly<'a> {
    /// What the compiler gave.
    pub code: &'a [u8],
    /// Tells the assembler from any that would give other machine code.
    pub assembler: &'a str,
    /// What the program asks of it.
    pub options: AssemblerOptions,
}

impl Assembly<'_> {
    fn key(self) -> Hash {
        let mut hasher = blake3::Hasher::new_derive_key("Sluice's assembled code");
        hasher.update(blake3::hash(self.assembler.as_bytes()).as_bytes());
        hasher.update(&[self.options.optimisation_level.unwrap_or(u8::MAX)]);
        hasher.update(self.code).finalize()
    }
}

impl Builder {
    /// The machine code, if the cache has it.
    pub fn find_assembled(&self, assembly: Assembly) -> Option<Vec<u8>> {
        code_of(self.cache()?.find(assembly.key())?)
    }

    /// The machine code from the cache, or else what `assemble` gives, which is then kept.
    pub fn assembled<E>(
        &self,
        assembly: Assembly,
        assemble: impl Fn() -> Result<Vec<u8>, E>,
    ) -> Result<Vec<u8>, E> {
        let Some(cache) = self.cache() else { return assemble() };
        let kept = cache.load_or_make(assembly.key(), PATIENCE, || assemble().map(response_of))?;
        code_of(kept).map_or_else(assemble, Ok)
    }
}

fn response_of(code: Vec<u8>) -> Response {
    let executable = Some(Executable { code, ..Executable::default() });
    let output = Some(Output { bitcode: Vec::new().into(), executable });
    Response { output, dependencies: Some(Vec::new()), ..Response::default() }
}

fn code_of(response: Response) -> Option<Vec<u8>> {
    Some(response.output?.executable?.code)
}
