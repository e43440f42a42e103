//! Finds or compiles the *variants* of a program whose build left its code
//! [until launch](sluice_abi::program::Program::is_on_demand). Each is the code of one kernel, for
//! some facts of a launch.
//!
//! They are cached under the hash of the program's bitcode, so it does not matter whether that came
//! from source or from an application's own store of binaries. The cache also has a *catalogue* of
//! each kernel's variants, from which a run learns what earlier ones have compiled. That is only a
//! hint: it may lack a variant that is there, or list one that has been evicted.

use std::sync::{Arc, OnceLock};

use blake3::Hash;
use serde::{Deserialize, Serialize};
use sluice_abi::compile::{Goal, Response, Target, Variant};
use sluice_abi::facts::Facts;
use sluice_abi::program::{Executable, Kernel};
use sluice_os::fill_once;

use crate::binary::Binary;
use crate::builder::{Builder, link_request};
use crate::process::CompilerError;

/// Builds the variants of one program, for one target.
pub struct VariantBuilder<'a> {
    builder: &'a Builder,
    binary: Arc<Binary>,
    target: Target,
    bitcode_hash: OnceLock<Hash>,
}

/// Why a variant was compiled, and what came of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tier {
    /// A launch had no other code to run.
    Baseline,
    /// Another variant had run for long, and its launches had more in common than it assumed.
    Hot,
    /// It was hot, but turned out slower than the variant that it was to replace.
    Rejected,
}

/// One line of a kernel's catalogue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    /// What the variant assumes.
    pub facts: Facts,
    /// Why it exists.
    pub tier: Tier,
}

impl<'a> VariantBuilder<'a> {
    /// `binary` is what a build for `target` gave.
    pub fn new(builder: &'a Builder, binary: Arc<Binary>, target: Target) -> Self {
        Self { builder, binary, target, bitcode_hash: OnceLock::new() }
    }

    /// What it builds with.
    pub fn builder(&self) -> &'a Builder {
        self.builder
    }

    /// The variant, if the cache has it. This never waits for a compiler.
    pub fn find(&self, kernel: &Kernel, facts: &Facts) -> Option<Executable> {
        let variant = Variant::of(kernel, facts);
        let response = self.builder.cache()?.find(self.key("variant", &variant).ok()?)?;
        log::info!("found {} in the cache", describe(&variant));
        Some(self.builder.with_file(response.output?.executable?, &self.target))
    }

    /// Finds or compiles the variant. It is kept, and listed in that tier, if a `tier` is given. An
    /// error is a message for the user.
    pub fn make(
        &self,
        kernel: &Kernel,
        facts: &Facts,
        tier: Option<Tier>,
    ) -> Result<Executable, String> {
        let response = self.respond(Variant::of(kernel, facts), tier.is_some());
        let Response { log, output, .. } = response.map_err(|error| error.to_string())?;
        let executable = output.and_then(|output| output.executable).ok_or(log)?;
        let Some(tier) = tier else { return Ok(executable) };
        self.list(kernel, Listing { facts: facts.clone(), tier });
        Ok(self.builder.with_file(executable, &self.target))
    }

    /// The variants of `kernel` that have been kept, oldest first.
    pub fn catalogue(&self, kernel: &Kernel) -> Vec<Listing> {
        let read = || self.builder.cache()?.catalogue(self.key("catalogue", &kernel.name).ok()?);
        read().and_then(|bytes| postcard::from_bytes(&bytes).ok()).unwrap_or_default()
    }

    /// Adds to the catalogue of `kernel`, in place of any listing with the same facts.
    pub fn list(&self, kernel: &Kernel, listing: Listing) {
        let mut catalogue = self.catalogue(kernel);
        if catalogue.contains(&listing) {
            return;
        }
        catalogue.retain(|other| other.facts != listing.facts);
        catalogue.push(listing);
        if let Some(cache) = self.builder.cache()
            && let Ok(key) = self.key("catalogue", &kernel.name)
            && let Ok(bytes) = postcard::to_stdvec(&catalogue)
        {
            cache.set_catalogue(key, bytes);
        }
    }

    fn respond(&self, variant: Variant, is_kept: bool) -> Result<Response, CompilerError> {
        let key = is_kept.then(|| self.key("variant", &variant)).transpose()?;
        let product = describe(&variant);
        let mut request = link_request(&[&self.binary], Vec::new(), Some(&self.target));
        request.options.goal = Goal::Variant(variant);
        self.builder.load_or_compile(
            key,
            &postcard::to_stdvec(&request)?,
            request.is_for_gpu(),
            &product,
        )
    }

    /// The cache's key for a `kind` of file that is about `subject`.
    fn key(&self, kind: &str, subject: &impl Serialize) -> Result<Hash, CompilerError> {
        let bitcode = fill_once(&self.bitcode_hash, || blake3::hash(&self.binary.bitcode));
        let name = postcard::to_stdvec(&(kind, bitcode.as_bytes(), &self.target, subject))?;
        Ok(self.builder.identity()?.key(&name))
    }
}

fn describe(Variant { kernel, facts, .. }: &Variant) -> String {
    format!("`{kernel}` for {facts}")
}
