//! Decides who runs a command on the CPU device: the submitting thread, one thread of the pool, or
//! a *team* of several. The thread that starts a team is its *leader*. A *job* is a command
//! together with the means to report its status to its event.
//!
//! Every job here came through `Device::submit`, whose caller promises that the command is valid
//! and that its addresses stay so until the job is finished.

use sluice_device::{Command, Job, KernelLaunch, PRINT_BUFFER_BYTES};

use crate::launch::{self, SharedLaunch};
use crate::memory::Buffer;
use crate::module::CpuModule;
use crate::nested::NestedLaunch;
use crate::pool::{Length, Outcome, Pool, ThreadContext};
use crate::transfer::{self, SharedTransfer};

/// The body of a worker's thread.
pub fn serve(pool: &'static Pool) {
    pool.serve(start);
}

/// Whether [`submit`] runs `command` before it returns.
pub fn runs_at_once(command: &Command) -> bool {
    transfer::cost(command).is_some_and(|cost| cost <= transfer::INLINE_COST)
}

/// Runs a small transfer or fill at once, and leaves anything else to the pool.
pub fn submit(pool: &'static Pool, job: Job) {
    if runs_at_once(&job.command) {
        job.completion.running();
        // SAFETY: the job is valid and unfinished.
        unsafe { transfer::run(&job.command) };
        job.finish(Ok(()));
    } else {
        pool.submit(job);
    }
}

/// Starts the job in `context`, and does as much of it as this thread can. Returns its outcome, or
/// `None` if other threads are still working on it.
pub fn start(pool: &'static Pool, context: &mut ThreadContext) -> Option<Outcome> {
    let job = context.job.as_mut()?;
    job.completion.running();
    if let Command::Launch(launch) = &mut job.command
        && launch.prints()
    {
        match Buffer::new(PRINT_BUFFER_BYTES) {
            // SAFETY: the buffer is new, aligned and of the right size.
            Ok(buffer) => unsafe { launch.print_into(Box::new(buffer)) },
            Err(error) => return Some(Err(error)),
        }
    }
    match &job.command {
        Command::Launch(launch) => match &launch.nested {
            // The kernel calls `enqueue_kernel`.
            Some(nested) => {
                log_launch(launch, false);
                // SAFETY: the team holds the job until its last member has left.
                let work = unsafe { NestedLaunch::new(pool, launch, nested.clone()) };
                pool.lead(context, work, Length::Long)
            }
            None if launch.launch.groups() > 1 && pool.cores() > 1 => {
                log_launch(launch, true);
                // SAFETY: as above.
                let shared = unsafe { SharedLaunch::new(launch, pool.cores()) };
                let length = shared.length();
                pool.lead(context, shared, length)
            }
            None => {
                log_launch(launch, false);
                // SAFETY: the job is valid and unfinished.
                Some(unsafe { launch::run(launch, &mut context.workspace) })
            }
        },
        large if transfer::cost(large).is_some_and(|cost| cost > transfer::SHARED_COST) => {
            // SAFETY: the team holds the job until its last member has left.
            let shared = unsafe { SharedTransfer::new(large, pool.cores()) };
            pool.lead(context, shared, Length::Long)
        }
        medium => {
            // SAFETY: the job is valid and unfinished.
            unsafe { transfer::run(medium) };
            Some(Ok(()))
        }
    }
}

/// Logs the vector width that a launch starts with. A kernel is compiled for several widths, and
/// groups too narrow for this one run a narrower one.
#[inline]
fn log_launch(launch: &KernelLaunch, is_autotuned: bool) {
    launch.log(|| {
        let module = CpuModule::of(launch);
        let kernel = module.kernel(launch.kernel);
        let tuned = module.code(launch.kernel).autotuner.best();
        match if is_autotuned { tuned } else { kernel.initial_width() } {
            1 => "scalar code".into(),
            width => {
                let dimension = kernel.cpu.lane_dimension;
                format!("vectors of up to {width} work-items along dimension {dimension}")
            }
        }
    });
}
