//! A command's last step before its device.
//!
//! Its dependencies have ended, but the bytes that it uses may still be *migrating*: being copied
//! from another device's memory, or the host's, to the memory where it needs them. It waits for
//! those copies, and a launch for its code to be compiled, and then goes to its device.
//!
//! A `Completion` is the one object that can end a command's event, and dropping it fails the
//! event. Finishing it returns the application's callbacks that are then due.

use std::sync::Arc;

use sluice_device::{Job, Reporter};
use sluice_sched::{Completion, Event, Work};
use smallvec::SmallVec;

use crate::code::{Compilation, PreparedLaunch};
use crate::device::Backend;

/// What keeps a command's addresses valid.
pub(crate) type Uses = SmallVec<[Arc<dyn Send + Sync>; 4]>;

/// A function of the application's, with its arguments.
pub(crate) type HostFunction = Box<dyn FnOnce() + Send>;

/// A launch that follows the compilation of its code.
pub(crate) struct WaitingLaunch {
    pub launch: PreparedLaunch,
    pub compilation: Arc<Compilation>,
    pub backend: Backend,
    pub reporter: Arc<dyn Reporter>,
}

/// A command that has started, and waits at most for migrations and the compiler. If one of those
/// fails, this is dropped, which fails the command.
#[expect(clippy::large_enum_variant, reason = "it is rarely more than a local")]
pub(crate) enum Ready {
    /// It has no work but the migrations, as with a map.
    Done(Uses, Completion),
    /// It is a launch, a copy or a fill (a *job*), for this device to run.
    Job(Backend, Job),
    Launch(Box<WaitingLaunch>, Uses, Completion),
    /// It calls a function of the application's, such as a native kernel.
    Call(HostFunction, Uses, Completion),
}

impl Ready {
    #[inline]
    pub fn run_after(self, migrations: &[Event]) {
        if migrations.is_empty() {
            self.run();
        } else {
            Event::spawn(self, migrations);
        }
    }

    #[inline]
    fn run(self) {
        match self {
            Self::Done(uses, completion) => {
                drop(uses);
                completion.finish(Ok(()));
            }
            // SAFETY: the command was checked when it was made, and it holds what it uses.
            Self::Job(backend, job) => unsafe { backend.submit(job) },
            Self::Launch(waiting, uses, completion) => {
                let WaitingLaunch { launch, compilation, backend, reporter } = *waiting;
                match compilation.result() {
                    Ok(module) => {
                        let command = launch.on(module, 0);
                        Self::Job(backend, Job { command, uses, reporter, completion }).run();
                    }
                    Err(error) => {
                        drop((launch, uses));
                        reporter.report(&error.to_string());
                        drop(reporter);
                        completion.finish(Err(error.code()));
                    }
                }
            }
            // The function may take any time, or block, so it gets a thread of its own. If none can
            // be started, dropping the completion fails the command.
            Self::Call(function, uses, completion) => {
                let _ = sluice_os::spawn("sluice-native", || {
                    completion.running();
                    function();
                    drop(uses);
                    completion.finish(Ok(())).run();
                });
            }
        }
    }
}

/// A command that has to wait becomes a further node of the dependency graph, behind its
/// migrations, and `start` is called when they have ended. `completion` is that node's, not the
/// command's.
impl Work for Ready {
    fn start(self, completion: Completion) {
        self.run();
        completion.finish(Ok(()));
    }
}
