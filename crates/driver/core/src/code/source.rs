//! Where a program's variants come from: the disk cache or the compiler, and then the device, which
//! loads each as a *module*.

use std::sync::Arc;

use sluice_abi::compile::Variant;
use sluice_abi::facts::Facts;
use sluice_abi::program::{Executable, Program};
use sluice_device::{Error, Module};
use sluice_program_cache::{Listing, Tier, VariantBuilder};

use super::trace;
use crate::device::Backend;

/// Makes the variants of one program for one device. Kernels are named by their index in `program`.
pub struct Source {
    /// It is for the target of `backend`.
    pub builder: VariantBuilder<'static>,
    pub backend: Backend,
    /// As the build described it.
    pub program: Program,
    /// What holds the program-scope variables, if there are any.
    pub variables: Option<Arc<dyn Module>>,
}

impl Source {
    /// The variants of `kernel` that the disk cache has kept.
    pub fn catalogue(&self, kernel: usize) -> Vec<Listing> {
        self.builder.catalogue(&self.program.kernels[kernel])
    }

    /// Loads a variant, if the disk cache has it. This never waits for the compiler.
    pub fn find(&self, kernel: usize, facts: &Facts) -> Option<Arc<dyn Module>> {
        self.load(kernel, facts, &self.builder.find(&self.program.kernels[kernel], facts)?).ok()
    }

    /// Compiles a variant. The disk cache keeps it if it has a `tier`.
    pub fn compile(
        &self,
        kernel: usize,
        facts: &Facts,
        tier: Option<Tier>,
    ) -> Result<Executable, Error> {
        let kernel = &self.program.kernels[kernel];
        let compiled = self.builder.make(kernel, facts, tier);
        compiled.map_err(|cause| Error::not_compiled(&kernel.name, &cause))
    }

    /// Says that a hot variant is slow. If the disk cache `has_kept` it, later runs leave it alone.
    pub fn reject(&self, kernel: usize, facts: &Facts, has_kept: bool) {
        let kernel = &self.program.kernels[kernel];
        log::info!("dropped `{}` for {facts}, which was slower", kernel.name);
        if has_kept {
            self.builder.list(kernel, Listing { facts: facts.clone(), tier: Tier::Rejected });
        }
    }

    /// About how long a variant takes to compile. It is not measured, since one from the cache
    /// takes no time.
    pub fn compile_nanos(&self, kernel: usize) -> u64 {
        const FIXED_NANOS: u64 = 15_000_000;
        const INSTRUCTION_NANOS: u64 = 100_000;
        FIXED_NANOS + INSTRUCTION_NANOS * u64::from(self.program.kernels[kernel].instructions)
    }

    /// Loads a variant that this has found or compiled.
    pub(super) fn load(
        &self,
        kernel: usize,
        facts: &Facts,
        executable: &Executable,
    ) -> Result<Arc<dyn Module>, Error> {
        let variant = Variant::of(&self.program.kernels[kernel], facts);
        // SAFETY: the builder was given this device's target.
        let module = unsafe { trace::load(self.backend, executable, Some(variant)) }?;
        if let Some(owner) = &self.variables {
            // SAFETY: both come from one build, and nothing else has the new module yet.
            unsafe { module.bind_variables(owner) }?;
        }
        Ok(module)
    }
}
