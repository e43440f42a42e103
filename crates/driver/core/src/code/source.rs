//! Where a program's variants come from: the disk cache or the compiler, and then the device, which
//! loads each as a *module*.

use std::sync::Arc;
use std::time::Instant;

use sluice_abi::compile::Variant;
use sluice_abi::facts::Facts;
use sluice_abi::program::{Executable, Kernel, Program, Trial};
use sluice_device::{Assembler, Error, Module};
use sluice_program_cache::{Assembly, Builder, Listing, Tier, VariantBuilder};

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
        let mut executable = self.builder.find(&self.program.kernels[kernel], facts)?;
        if let Some(assembler) = self.backend.assembler() {
            executable.code =
                self.builder.builder().find_assembled(assembly(assembler, &executable))?;
        }
        self.load(kernel, facts, &executable).ok()
    }

    /// Compiles and assembles a variant. The disk cache keeps it if it has a `tier`.
    pub fn compile(
        &self,
        kernel: usize,
        facts: &Facts,
        tier: Option<Tier>,
    ) -> Result<Executable, Error> {
        let described = &self.program.kernels[kernel];
        let compiled = self.builder.make(described, facts, tier);
        let compiled = compiled.map_err(|cause| Error::not_compiled(&described.name, &cause))?;
        // Inline assembly may stop assembling once a loop around it is unrolled.
        assemble(self.builder.builder(), self.backend, compiled).or_else(|error| {
            let general = Facts::default();
            if *facts == general { Err(error) } else { self.compile(kernel, &general, tier) }
        })
    }

    /// Makes the last check of a build. An error is for its log.
    pub fn check(&self, trial: Trial) -> Result<(), Error> {
        let assembled = |executable| assemble(self.builder.builder(), self.backend, executable);
        match trial {
            Trial::None => return Ok(()),
            Trial::Probe(probe) => {
                if assembled(Executable { code: probe.into(), ..Executable::default() }).is_ok() {
                    return Ok(());
                }
            }
            Trial::Kernels => {}
        }
        self.program
            .kernels
            .iter()
            .try_for_each(|kernel| assembled(self.general(kernel)?).map(drop))
    }

    /// What the assembler says of the kernels whose options ask for that, for the build log.
    pub fn report(&self) -> Result<String, Error> {
        let Some(assembler) = self.backend.assembler() else { return Ok(String::new()) };
        let report = |kernel: &Kernel| {
            let (_, report) = assembler.assemble(&self.general(kernel)?.code, kernel.assembler)?;
            Ok(format!("{}\n", report.trim_end()))
        };
        self.program.kernels.iter().filter(|it| it.assembler.is_verbose).map(report).collect()
    }

    /// Compiles the variant of `kernel` that assumes nothing, during the build.
    fn general(&self, kernel: &Kernel) -> Result<Executable, Error> {
        let message = |log: String| log.trim().trim_start_matches("error: ").to_owned();
        let general = self.builder.make(kernel, &Facts::default(), Some(Tier::Baseline));
        general.map_err(|log| Error::OutOfResources(message(log)))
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

/// Has the device's assembler, if there is one, make the machine code of `executable`.
pub fn assemble(
    builder: &Builder,
    backend: Backend,
    mut executable: Executable,
) -> Result<Executable, Error> {
    let Some(assembler) = backend.assembler() else { return Ok(executable) };
    let (assembly @ Assembly { code, options, .. }, started) =
        (assembly(assembler, &executable), Instant::now());
    executable.code = builder.assembled(assembly, || {
        let assembled = assembler.assemble(code, options).map(|(code, _report)| code);
        log::info!("assembling {} bytes took {} ms", code.len(), started.elapsed().as_millis());
        assembled
    })?;
    executable.compile_time = executable.compile_time.map(|time| time + started.elapsed());
    Ok(executable)
}

fn assembly<'a>(assembler: &'a dyn Assembler, executable: &'a Executable) -> Assembly<'a> {
    let options =
        executable.program.kernels.first().map(|kernel| kernel.assembler).unwrap_or_default();
    Assembly { code: &executable.code, assembler: assembler.version(), options }
}
