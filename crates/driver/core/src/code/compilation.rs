//! One attempt to compile a *variant*, the code of one kernel for some facts of its launch, and to
//! load it on the device.
//!
//! It runs in the background, and has an event. Launches that need the code follow that event in
//! the dependency graph, so no call waits for the compiler.

use std::sync::{Arc, Mutex, OnceLock};

use sluice_abi::facts::Facts;
use sluice_abi::program::Executable;
use sluice_device::{Error, Module, catch_panic};
use sluice_os::{Process, fill_once, lock};
use sluice_program_cache::Tier;
use sluice_sched::{Completion, Event};

use super::source::Source;
use crate::compile_threads::{self, Load, Urgency};

/// Which variant to compile.
pub(super) struct Order {
    /// The kernel's index in its program.
    pub kernel: usize,
    pub facts: Facts,
    /// How the disk cache is to list it, or `None` if that is not to keep it.
    pub tier: Option<Tier>,
}

pub(crate) struct Compilation {
    /// Completes once `result` is set, even to an error.
    event: Event,
    result: OnceLock<Result<Arc<dyn Module>, Error>>,
    /// The process whose thread is doing it.
    process: Process,
}

/// A compilation whose result is still to be given.
struct Unfinished {
    compilation: Arc<Compilation>,
    source: Arc<Source>,
    completion: Completion,
}

impl Unfinished {
    /// What loads `executable`. If two threads call that, the first to end gives the result.
    fn load(self, kernel: usize, facts: Facts, executable: Executable) -> Load {
        let shared = Mutex::new(Some(self));
        Arc::new(move || {
            let Some(source) = lock(&shared).as_ref().map(|it| it.source.clone()) else { return };
            let result = catch_panic(|| source.load(kernel, &facts, &executable)).flatten();
            drop(source);
            let first = lock(&shared).take();
            if let Some(first) = first {
                first.finish(result);
            }
        })
    }

    fn finish(self, result: Result<Arc<dyn Module>, Error>) {
        let Self { compilation, source, completion } = self;
        fill_once(&compilation.result, || result);
        // An application that has seen the end may expect its program to go when it is released.
        drop((compilation, source));
        completion.finish(Ok(()));
    }
}

impl Compilation {
    pub(super) fn start(source: Arc<Source>, order: Order, urgency: Urgency) -> Arc<Self> {
        let (event, completion) = Event::manual();
        let this = Arc::new(Self { event, result: OnceLock::new(), process: Process::current() });
        // A compilation that nothing is waiting for any more is skipped.
        let (compilation, Order { kernel, facts, tier }) = (Arc::downgrade(&this), order);
        compile_threads::run(urgency, move |thread| {
            let Some(compilation) = compilation.upgrade() else {
                drop(source);
                completion.finish(Ok(()));
                return None;
            };
            let compiled =
                thread.and_then(|()| catch_panic(|| source.compile(kernel, &facts, tier))?);
            let unfinished = Unfinished { compilation, source, completion };
            match compiled {
                Ok(executable) => Some(unfinished.load(kernel, facts, executable)),
                Err(error) => {
                    unfinished.finish(Err(error));
                    None
                }
            }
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
