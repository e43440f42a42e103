//! Decides who runs a command: the submitting thread, one thread of the pool, or a team.
//!
//! Every job here came through `Device::submit`, whose caller promises that the command is valid
//! and that its addresses stay so until the job is finished.

use sluice_device::{Command, Error, Job, PRINT_BUFFER_BYTES};

use crate::launch::{self, SharedLaunch};
use crate::memory::Buffer;
use crate::nested::Family;
use crate::pool::{Pace, Pool};
use crate::transfer::{self, SharedTransfer};
use crate::workspace::Workspace;

/// A job whose work is over, and whose event has yet to be told.
pub struct Done {
    pub job: Job,
    pub result: Result<(), Error>,
}

/// Runs a small transfer or fill at once, and leaves anything else to the pool.
pub fn submit(pool: &'static Pool, job: Job) {
    if transfer::cost(&job.command).is_some_and(|cost| cost <= transfer::INLINE_COST) {
        job.completion.running();
        // SAFETY: the job is valid and unfinished.
        unsafe { transfer::run(&job.command) };
        job.finish(Ok(()));
    } else {
        pool.submit(job);
    }
}

/// Starts `job` and does as much of it as this thread can. Returns `None` if other threads are
/// still at it, in which case the last of them gets the job.
pub fn start(pool: &'static Pool, mut job: Job, workspace: &mut Workspace) -> Option<Done> {
    job.completion.running();
    if let Command::Launch(launch) = &mut job.command
        && launch.prints()
    {
        match Buffer::new(PRINT_BUFFER_BYTES) {
            // SAFETY: the buffer is new, aligned and of the right size.
            Ok(buffer) => unsafe { launch.print_into(Box::new(buffer)) },
            Err(error) => return Some(Done { job, result: Err(error) }),
        }
    }
    let result = match &job.command {
        Command::Launch(launch) => match &launch.nested {
            Some(nested) => {
                // SAFETY: the team holds the job until its last member has left.
                let family = unsafe { Family::new(pool, launch, nested.clone()) };
                return pool.lead(job, family, Pace::Long, workspace);
            }
            None if launch.launch.groups() > 1 && pool.cores() > 1 => {
                // SAFETY: as above.
                let shared = unsafe { SharedLaunch::new(launch, pool.cores()) };
                let pace = shared.pace();
                return pool.lead(job, shared, pace, workspace);
            }
            // SAFETY: the job is valid and unfinished.
            None => unsafe { launch::run(launch, workspace) },
        },
        large if transfer::cost(large) > Some(transfer::SHARED_COST) => {
            // SAFETY: the team holds the job until its last member has left.
            let shared = unsafe { SharedTransfer::new(large, pool.cores()) };
            return pool.lead(job, shared, Pace::Long, workspace);
        }
        medium => {
            // SAFETY: the job is valid and unfinished.
            unsafe { transfer::run(medium) };
            Ok(())
        }
    };
    Some(Done { job, result })
}
