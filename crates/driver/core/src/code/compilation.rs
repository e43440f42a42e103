//! One attempt to compile a *variant*, the code of one kernel for some facts of its launch, and to
//! load it on the device.
//!
//! It runs in the background, and has an event. Launches that need the code follow that event in
//! the dependency graph, so no call waits for the compiler.

use std::sync::{Arc, OnceLock};

use sluice_abi::compile::Variant;
use sluice_abi::facts::Facts;
use sluice_abi::program::Program;
use sluice_device::{Error, Module, catch_panic};
use sluice_os::{Process, fill_once};
use sluice_program_cache::{Binary, Builder};
use sluice_sched::Event;

use super::threads::{self, Urgency};
use super::trace;
use crate::device::Backend;

/// What a program's variants are compiled from, and for.
pub struct Source {
    pub builder: &'static Builder,
    pub backend: Backend,
    pub binary: Arc<Binary>,
    /// As the build described it.
    pub program: Program,
}

pub(crate) struct Compilation {
    /// Completes once `result` is set, even to an error.
    event: Event,
    result: OnceLock<Result<Arc<dyn Module>, Error>>,
    /// The process whose thread is doing it.
    process: Process,
}

impl Compilation {
    /// Starts to compile the kernel at this index for `facts`.
    pub(super) fn start(
        source: &Arc<Source>,
        kernel: usize,
        facts: &Facts,
        urgency: Urgency,
    ) -> Arc<Self> {
        let (event, completion) = Event::manual();
        let this = Arc::new(Self { event, result: OnceLock::new(), process: Process::current() });
        // Neither is kept alive for a compilation that nothing is waiting for any more.
        let (compilation, source, facts) = (Arc::downgrade(&this), source.clone(), facts.clone());
        threads::run(urgency, move |thread| {
            if let Some(compilation) = compilation.upgrade() {
                let result = thread.and_then(|()| catch_panic(|| source.compile(kernel, facts))?);
                fill_once(&compilation.result, || result);
            }
            drop(source);
            completion.finish(Ok(()));
        });
        this
    }

    pub fn event(&self) -> &Event {
        &self.event
    }

    /// How it ended.
    ///
    /// # Panics
    /// If its event has not completed.
    pub fn result(&self) -> Result<&Arc<dyn Module>, &Error> {
        self.result.get().expect("the compilation has ended").as_ref()
    }

    /// The code, if it is ready.
    pub(super) fn module(&self) -> Option<&Arc<dyn Module>> {
        self.result.get()?.as_ref().ok()
    }

    /// Whether it will never give code: it has failed, or was left behind by a `fork`.
    pub(super) fn is_lost(&self) -> bool {
        self.result.get().map_or(self.process != Process::current(), Result::is_err)
    }
}

impl Source {
    fn compile(&self, kernel: usize, facts: Facts) -> Result<Arc<dyn Module>, Error> {
        let kernel = &self.program.kernels[kernel];
        let sub_group_size = kernel.sees_sub_groups.then_some(kernel.width);
        let variant = Variant { kernel: kernel.name.clone(), facts, sub_group_size };
        let compiled = self.builder.variant(&self.binary, &self.backend.target(), variant.clone());
        let executable = compiled.map_err(|cause| Error::not_compiled(&kernel.name, &cause))?;
        // SAFETY: the builder was given this device's target.
        unsafe { trace::load(self.backend, &executable, Some(variant)) }
    }
}
