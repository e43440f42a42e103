//! Loading and unloading modules, which is done only when the GPU is idle.
//!
//! These driver calls wait for running kernels, and hold up other threads' calls while they do. So
//! a job (a submitted command) whose module is not loaded is held back while the GPU *drains*, and
//! no thread waits. That has two steps. New jobs are still issued until the present ones, which may
//! be long, have ended. Only then is there a *pause*, in which new jobs are held back too. If the GPU
//! does not drain, the job goes to a [spare context](super::spare).
//!
//! What is to be freed is deferred until the progress thread, which polls the GPU, finds it idle.
//!
//! The `Engine` is the state of one GPU. A job is *issued* when it is put on a stream, and *retired*
//! when it is taken off. In the engine's `State`, `operations` counts what is on the streams.

use std::time::{Duration, Instant};

use sluice_device::{Command, Job};
use sluice_os::{lock, unless_held};
use sluice_sched::Fence;

use super::spare::{self, MOST_SPARES};
use super::{Engine, Lease, State};
use crate::driver::cuda;
use crate::module::{GpuModule, Loader, ModuleHandle};
use crate::textures::Objects;

/// A long kernel may have been issued just before a pause. The drain then starts again.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// A job waits about as long as making a spare context takes, before it is given one.
const PATIENCE: Duration = Duration::from_millis(100);

/// A wait for the GPU to be idle.
pub(super) struct Drain {
    started: Instant,
    step: Step,
}

enum Step {
    /// It waits for the jobs up to these fences.
    Waiting(Vec<Fence>),
    /// It has held new jobs back since then.
    Paused(Instant),
}

/// What can be freed only while the GPU is idle.
pub(crate) enum Garbage {
    Module(ModuleHandle),
    Textures(Objects),
}

/// The module of `job`, if that is still to be loaded.
#[inline]
pub(super) fn unloaded_module(job: &Job) -> Option<&GpuModule> {
    let Command::Launch(launch) = &job.command else { return None };
    Some(GpuModule::of(&*launch.module)).filter(|module| !module.is_loaded())
}

impl State {
    pub(super) fn is_paused(&self) -> bool {
        matches!(self.drain, Some(Drain { step: Step::Paused(_), .. }))
    }

    /// Starts a drain, as for a job that has just been held back, unless one is under way.
    pub(super) fn start_drain(&mut self) {
        let step = || Step::Waiting(self.streams.ends());
        self.drain.get_or_insert_with(|| Drain { started: Instant::now(), step: step() });
    }

    /// Takes a held-back job that has waited too long for its module, and for nothing else.
    pub(super) fn take_for_spare(&mut self) -> Option<Box<Job>> {
        let is_overdue = self.drain.as_ref()?.started.elapsed() > PATIENCE;
        if !is_overdue || !self.may_use_spares || self.spare_launches == MOST_SPARES {
            return None;
        }
        let index = self.held_back.iter().position(|job| {
            unloaded_module(job).is_some()
                && spare::can_run(job)
                && job.completion.after().iter().all(|&at| self.streams.has_retired(at))
        })?;
        self.spare_launches += 1;
        self.held_back.remove(index)
    }
}

impl Loader for Lease {
    fn load_if_idle(&self, module: &GpuModule) -> bool {
        if self.description.is_inherited() || self.is_busy() {
            return false;
        }
        let Some(state) = unless_held(self.state.try_lock()) else { return false };
        state.operations == 0 && self.enter().and_then(|current| module.load(&current)).is_ok()
    }

    fn unload(&self, module: ModuleHandle) {
        self.discard(Garbage::Module(module));
    }
}

impl Engine {
    /// Takes any drain a step further. Once the GPU is idle, this loads the modules of all the jobs
    /// that are held back. A job whose module fails to load meets that error when it is issued.
    pub(super) fn advance_drain(&self, state: &mut State) {
        let State { drain: Some(Drain { step, .. }), streams, held_back, operations, .. } = state
        else {
            return;
        };
        let unloaded = || held_back.iter().filter_map(|job| unloaded_module(job));
        if *operations == 0
            && let Ok(current) = self.enter()
        {
            unloaded().for_each(|module| drop(module.load(&current)));
        }
        match step {
            _ if unloaded().next().is_none() => state.drain = None,
            Step::Waiting(ends) if ends.iter().all(|&end| streams.has_retired(end)) => {
                *step = Step::Paused(Instant::now());
            }
            Step::Paused(since) if since.elapsed() > LONGEST_PAUSE => {
                *step = Step::Waiting(streams.ends())
            }
            _ => {}
        }
    }

    /// Has the progress thread free `garbage` once the GPU is idle.
    pub fn discard(&'static self, garbage: Garbage) {
        self.free_later(|| lock(&self.state).garbage.push(garbage));
    }

    /// Whether so many textures wait to be freed that no more should be made. A GPU that is never
    /// idle would otherwise fill with them.
    pub(super) fn has_much_garbage(&self) -> bool {
        const MOST_BYTES: u64 = 1 << 30;
        // Even textures with no array take some of the driver's memory.
        const LEAST_BYTES: u64 = 64 << 10;
        let bytes = |garbage: &Garbage| match garbage {
            Garbage::Module(_) => 0,
            Garbage::Textures(objects) => objects.array_bytes.max(LEAST_BYTES),
        };
        lock(&self.state).garbage.iter().map(bytes).sum::<u64>() > MOST_BYTES
    }

    /// Gives back dropped memory, and other garbage if that would not wait. A GPU that was given up
    /// after a fault may still be using either, so it keeps them.
    pub(super) fn collect_garbage(&'static self) {
        let mut state = lock(&self.state);
        let has_work = !state.garbage.is_empty() || self.host_memory.has_released();
        let idle = (has_work && state.operations == 0).then(|| self.enter().ok()).flatten();
        if let Some(current) = &idle {
            // The streams cache CUDA graphs, which refer to the functions of modules.
            if state.garbage.iter().any(|garbage| matches!(garbage, Garbage::Module(_))) {
                state.streams.forget_kernels(current);
            }
            for garbage in state.garbage.drain(..) {
                match garbage {
                    // SAFETY: each launch held its module, and the lock keeps the GPU idle.
                    Garbage::Module(module) => drop(unsafe { cuda!(cuModuleUnload(module.0)) }),
                    Garbage::Textures(objects) => objects.destroy(current),
                }
            }
        }
        self.host_memory.trim(idle.as_ref(), false);
        drop((idle, state));
        self.free_released(false);
    }
}
