//! The native code of a built program, and the choice of it for one launch.
//!
//! A build may give code for the whole program, which the device loads as one *module*. Or it only
//! describes the kernels, and each is compiled just in time, when it is launched. It then has a few
//! *variants*, each a module of its own, which is specialised for some [facts](sluice_abi::facts)
//! of a launch. Devices see only modules, so this serves any of them.

mod ahead;
mod budget;
mod compilation;
mod profile;
mod site;
mod source;
pub(crate) mod trace;
mod variants;

use std::sync::Arc;

use sluice_abi::facts::KnownArgument;
use sluice_abi::grid::GridLaunch;
use sluice_abi::launch::{Launch, Range};
use sluice_abi::program::{Executable, Program};
use sluice_device::{
    ArgumentBlock, Command, Error, ImageTextures, KernelLaunch, Module, Nested, Observed,
};
use sluice_program_cache::{Binary, Builder, VariantBuilder};

pub(crate) use self::compilation::Compilation;
use self::site::Site;
use self::source::{Source, assemble};
use self::variants::Variants;
use crate::device::Backend;

/// A program's executable on one device.
#[derive(Clone)]
pub(crate) enum Code {
    Whole(Arc<dyn Module>),
    OnDemand(Arc<OnDemand>),
}

/// A program whose kernels are compiled when they are launched.
pub(crate) struct OnDemand {
    source: Arc<Source>,
    /// For each kernel.
    variants: Vec<Variants>,
}

/// The code that a launch is to run.
pub(crate) enum Selected<'a> {
    /// A module, and the kernel's index there.
    Loaded(&'a Arc<dyn Module>, usize),
    /// The first kernel of the module that this will give.
    Compiling(Arc<Compilation>),
}

/// A [`KernelLaunch`] that has no code yet.
pub(crate) struct PreparedLaunch {
    /// A local size of zeros is left to the device, whose choice depends on the code.
    pub range: Range,
    pub default_queue: u64,
    pub arguments: ArgumentBlock,
    pub local_bytes: u32,
    pub are_buffers_apart: bool,
    pub textures: Option<Box<ImageTextures>>,
    pub nested: Option<Arc<Nested>>,
    pub observed: Option<Box<Observed>>,
    /// The id by which `sluice trace` knows it.
    pub traced: Option<u64>,
}

impl Code {
    /// Loads `executable`, and if its kernels have no code yet, prepares to compile them from
    /// `binary`.
    ///
    /// # Safety
    /// `executable` must be the compiler's output for the target of `backend`.
    pub unsafe fn new(
        builder: &'static Builder,
        backend: Backend,
        binary: &Arc<Binary>,
        mut executable: Executable,
        log: &mut String,
    ) -> Result<Self, Error> {
        if !executable.program.is_on_demand {
            let executable = assemble(builder, backend, executable)?;
            // SAFETY: the caller vouches for the code.
            return unsafe { trace::load(backend, &executable, None) }.map(Self::Whole);
        }
        let bare =
            Program { variable_bytes: executable.program.variable_bytes, ..Program::default() };
        let program = std::mem::replace(&mut executable.program, bare);
        let (trial, mut variables) = (std::mem::take(&mut executable.trial), None);
        if !executable.code.is_empty() {
            // SAFETY: the caller vouches for the code, which holds only the program's variables.
            variables = Some(unsafe { backend.load(&assemble(builder, backend, executable)?) }?);
        }
        let builder = VariantBuilder::new(builder, binary.clone(), backend.target());
        let source = Arc::new(Source { builder, backend, program, variables });
        source.check(trial)?;
        *log += &source.report()?;
        let kernels = 0..source.program.kernels.len();
        let variants = kernels.map(|kernel| Variants::new(source.clone(), kernel)).collect();
        Ok(Self::OnDemand(Arc::new(OnDemand { source, variants })))
    }

    /// What is in it. Kernels are named by their index here.
    pub fn program(&self) -> &Program {
        match self {
            Self::Whole(module) => module.program(),
            Self::OnDemand(code) => &code.source.program,
        }
    }

    /// Notes that `kernel` has been given an argument, and so is likely to be launched.
    #[inline]
    pub fn expect(&self, kernel: usize) {
        if let Self::OnDemand(code) = self
            && code.variants[kernel].becomes_expected()
        {
            ahead::expect(code, kernel);
        }
    }

    /// Notes that the application has asked about the groups of `kernel`. That is a weaker sign of a
    /// launch. So it counts only for a kernel that takes a tenth of a second or more to compile, on a
    /// device that leaves the host's cores idle.
    pub fn expect_if_large(&self, kernel: usize) {
        const FEWEST_INSTRUCTIONS: u32 = 1000;
        if let Self::OnDemand(code) = self
            && code.source.backend.memory() != sluice_device::Memory::Host
            && code.source.program.kernels[kernel].instructions >= FEWEST_INSTRUCTIONS
        {
            self.expect(kernel);
        }
    }

    /// Finds code for a launch of `kernel` whose images have these `formats`, or starts to compile
    /// some. This never waits for the compiler.
    #[inline]
    pub fn select(
        &self,
        kernel: usize,
        launch: &PreparedLaunch,
        formats: &[KnownArgument],
    ) -> Selected<'_> {
        match self {
            Self::Whole(module) => Selected::Loaded(module, kernel),
            Self::OnDemand(code) => {
                let site = launch.site(&code.source, kernel, formats);
                match code.variants[kernel].select(&site) {
                    Ok(module) => Selected::Loaded(module, 0),
                    Err(compilation) => Selected::Compiling(compilation),
                }
            }
        }
    }
}

impl PreparedLaunch {
    #[inline]
    fn site<'a>(
        &'a self,
        source: &'a Source,
        kernel: usize,
        formats: &'a [KnownArgument],
    ) -> Site<'a> {
        let &Self { ref range, local_bytes, are_buffers_apart, .. } = self;
        let kernel = &source.program.kernels[kernel];
        let geometry =
            source.backend.geometry(&GridLaunch { kernel, range, local_bytes, are_buffers_apart });
        let block = bytemuck::cast_slice(&self.arguments);
        Site { kernel, dimensions: range.work_dim, geometry, block, formats }
    }

    /// The command that runs it with the kernel at this index of `module`.
    #[inline]
    pub fn on(self, module: &Arc<dyn Module>, kernel: usize) -> Command {
        let Self { mut range, arguments, local_bytes, textures, nested, observed, .. } = self;
        if range.local_size == [0; 3] {
            range.local_size = module.choose_local_size(kernel, range.global_size);
        }
        if let Some(command) = self.traced {
            trace::dispatched(command, module, range.local_size);
        }
        Command::Launch(KernelLaunch {
            module: module.clone(),
            kernel,
            launch: Launch::new(range, self.default_queue),
            arguments,
            local_bytes,
            textures,
            nested,
            printed: None,
            observed,
        })
    }
}
