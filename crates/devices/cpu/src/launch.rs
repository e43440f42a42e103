//! Runs the work-groups of a kernel that enqueues no child kernels.
//!
//! Either one thread runs them all, or several share them by guided self-scheduling: each takes
//! chunks from a common counter, and the chunks shrink toward the end. The thread that started the
//! launch, its *leader*, also times it. That tunes the kernel's vector width, and predicts whether
//! its next launch is long enough to be worth waking other threads for.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use sluice_abi::launch::Launch;
use sluice_device::{ArgumentBlock, Error, KernelLaunch, RunTime};
use sluice_os::now;
use sluice_sched::Completion;

use crate::arch;
use crate::module::{Code, CpuModule};
use crate::pool::{GuidedSchedule, Length, Role, SHORT_NANOS, SharedWork};
use crate::workspace::Workspace;

/// Runs every group on this thread. `workspace` is the thread's memory for a group's local
/// variables and large private arrays. It is lent to the kernel in a `worker`, the per-thread state
/// that compiled code is passed.
///
/// # Safety
/// The launch must be valid, and so must every address among its arguments.
pub unsafe fn run(command: &KernelLaunch, workspace: &mut Workspace) -> Result<(), Error> {
    let KernelLaunch { kernel, launch, arguments, local_bytes, .. } = command;
    let module = CpuModule::of(command);
    let mut worker = workspace.lend(module.kernel(*kernel), &launch.range, *local_bytes)?;
    let Code { entry, stopwatch, .. } = module.code(*kernel);
    // SAFETY: the caller vouches for the launch, and the worker has room for one of its groups.
    stopwatch.measure(items(launch), || unsafe {
        entry(arguments.as_ptr().cast(), launch, &mut worker, 0, launch.groups())
    });
    Ok(())
}

/// How many work-items it has, if partial groups count as full.
fn items(launch: &Launch) -> u64 {
    launch.groups().saturating_mul(launch.range.group_items())
}

/// A launch whose groups several threads may run.
pub struct SharedLaunch {
    module: Arc<CpuModule>,
    kernel: usize,
    launch: Launch,
    arguments: ArgumentBlock,
    local_bytes: u32,
    groups: GuidedSchedule,
    cores: usize,
    failure: OnceLock<Error>,
}

impl SharedLaunch {
    /// # Safety
    /// As for [`run`], for as long as any thread takes part.
    pub unsafe fn new(command: &KernelLaunch, cores: usize) -> Self {
        Self {
            module: CpuModule::shared(command),
            kernel: command.kernel,
            launch: command.launch,
            arguments: ArgumentBlock::from_slice(&command.arguments),
            local_bytes: command.local_bytes,
            groups: GuidedSchedule::new(command.launch.groups(), cores),
            cores,
            failure: OnceLock::new(),
        }
    }

    /// Whether it is likely to end before a second thread could help, going by the rate of the
    /// kernel's last launch.
    pub fn length(&self) -> Length {
        let short_items = self.module.code(self.kernel).short_items.load(Relaxed);
        if self.items() <= short_items { Length::Short } else { Length::Long }
    }

    fn items(&self) -> u64 {
        items(&self.launch)
    }

    /// Returns how many groups this thread ran.
    fn run_groups(&self, role: Role, workspace: &mut Workspace) -> Result<u64, Error> {
        let Self { module, kernel, launch, arguments, .. } = self;
        let mut worker = workspace.lend(module.kernel(*kernel), &launch.range, self.local_bytes)?;
        // Results that are too large for the cache are written with non-temporal stores.
        worker.streams = module.should_stream(*kernel, self.items());
        let (Code { entry, autotuner, .. }, mut ran) = (module.code(*kernel), 0);
        // The kernel is compiled for several vector widths. This runs some groups at the largest
        // that is no more than `widest`.
        let mut run = |widest, Range { start, end }| {
            worker.widest = widest;
            // SAFETY: `new`'s caller vouches for the launch, and the worker has room for a group.
            unsafe { entry(arguments.as_ptr().cast(), launch, &mut worker, start, end) };
            ran += end - start;
        };
        if role == Role::Leader {
            autotuner.tune(&self.groups, self.cores as u64, |widest, slice| {
                let started = now();
                run(widest, slice);
                now() - started
            });
        }
        while let Some(chunk) = self.groups.next() {
            run(autotuner.best(), chunk);
        }
        if worker.streams {
            arch::end_streaming();
        }
        Ok(ran)
    }
}

impl SharedWork for SharedLaunch {
    fn helpers_wanted(&self) -> u64 {
        self.groups.remaining()
    }

    fn participate(&self, role: Role, workspace: &mut Workspace) {
        let started = (role == Role::Leader).then(now);
        match (self.run_groups(role, workspace), started) {
            (Ok(groups), Some(started)) => {
                let items = groups.saturating_mul(self.launch.range.group_items());
                let (code, nanos) = (self.module.code(self.kernel), (now() - started).max(1));
                // At this rate, that many work-items would make a short launch.
                code.short_items.store(items.saturating_mul(SHORT_NANOS) / nanos, Relaxed);
                code.autotuner.count_run_time(nanos);
                code.stopwatch.add(RunTime { nanos, items: self.items() });
            }
            (Ok(_), None) => {}
            (Err(error), _) => {
                self.failure.get_or_init(|| error);
                self.groups.cancel();
            }
        }
    }

    fn conclude(&self, _: &Completion) -> Result<(), Error> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}
