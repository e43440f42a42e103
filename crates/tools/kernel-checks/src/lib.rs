//! What `sluice check` and `sluice trace` see inside kernels that run on the CPU. Either tool
//! installs an *observer* in the driver: a table of functions that takes findings and timings.
//!
//! This crate works by interposition, so the CPU device calls it in only two places:
//!
//! - [`intercept`], when a program is loaded, replaces its kernels' entry points with a wrapper.
//! - [`attach`], when the host submits a launch, gives that a `Monitor`, and puts in front of its
//!   arguments a `Tag` that points to the monitor.
//!
//! The wrapper runs the real entry point with its own table of `enqueue_kernel` and the event
//! functions. Those tell the monitor, tag each child in turn, and then call the device's. So
//! children run on the usual threads, in the usual order.
//!
//! Invariant: a tag's monitor is alive whenever its kernel runs. The host's launch reaches the
//! device as a *job*, which holds the monitor, and ends after all the launch's descendants.

mod check;
mod invocation;
mod trace;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use sluice_abi::checks::Extent;
use sluice_abi::cpu::Entry;
use sluice_abi::program::Program;
use sluice_device::{Command, Job, KernelLaunch};
use sluice_os::lock;

use self::check::{CheckedProgram, Checker, Outcome};
use self::invocation::Invocation;
use self::trace::Tracer;

const TAG_WORDS: usize = size_of::<Tag>() / 8;

/// What the wrapper needs to run a program's kernels as they were compiled.
pub struct InterceptedProgram {
    kernels: Vec<OriginalKernel>,
    /// Present if it was compiled with checks.
    checked: Option<CheckedProgram>,
}

struct OriginalKernel {
    entry: Entry,
    name: String,
    argument_words: usize,
}

/// Which kernel of which launch this is. In an argument block, the arguments follow it, and then in
/// checked code the *extent* of each pointer among them: its offset in its object, and that
/// object's size.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
struct Tag {
    /// The address of the [`Monitor`].
    monitor: usize,
    /// 0 for the host's launch, and then one more for each child.
    id: u64,
    parent: u64,
    /// When it was enqueued, or 0 if it is left out of the trace.
    enqueued: u64,
    /// Shared by kernels that could all be filling a device queue at once.
    generation: check::Generation,
    kernel: u32,
    /// Its node in the happens-before graph that races are judged by.
    node: u32,
}

/// The state of the checks and the trace for one launch of the host's, and all its descendants.
struct Monitor {
    program: Arc<InterceptedProgram>,
    tracer: Option<Tracer>,
    checker: Option<Checker>,
    /// How many children have been enqueued.
    children: AtomicU64,
    /// The kernels that have not run to their end, the host's included.
    unfinished: AtomicU64,
    /// The calls of entries that have not returned.
    running: AtomicU64,
    /// The kernels of which only some groups have run.
    partly_run: Mutex<FxHashMap<u64, Progress>>,
    spare_invocations: Mutex<Vec<Box<Invocation>>>,
}

/// How many of a kernel's work-groups have run, and when the first started.
#[derive(Clone, Copy)]
struct Progress {
    groups: u64,
    started: u64,
}

/// If the process has an observer, replaces the entry points of the kernels that are checked,
/// enqueue children or are children, and makes room for a tag in the arguments of each block (the
/// kernel that an `enqueue_kernel` call runs). Every launch of the program must then go through
/// [`attach`].
///
/// `entries` has two for each kernel: its own, and the one that runs many small children in a call.
/// The latter is removed, so that each child is seen.
pub fn intercept<'a>(
    program: &mut Program,
    entries: impl Iterator<Item = (&'a mut Entry, &'a mut Option<Entry>)>,
) -> Option<Arc<InterceptedProgram>> {
    sluice_device::observer()?;
    let checked = program.checks.take().map(|it| CheckedProgram::new(it, &program.kernels));
    let mut kernels = Vec::new();
    for (index, (kernel, (entry, batch))) in program.kernels.iter_mut().zip(entries).enumerate() {
        let (name, argument_words) = (kernel.display_name(), kernel.argument_bytes as usize / 8);
        kernels.push(OriginalKernel { entry: *entry, name, argument_words });
        if checked.is_some() || kernel.enqueues || kernel.is_block {
            (*entry, *batch) = (invocation::enter, None);
        }
        if kernel.is_block {
            let extents = checked.as_ref().map_or(0, |checked| checked.pointers(index).len());
            kernel.argument_bytes += (size_of::<Tag>() + extents * size_of::<Extent>()) as u32;
        }
    }
    Some(Arc::new(InterceptedProgram { kernels, checked }))
}

/// Readies a job for the wrapper, if it is a launch that is being observed. `program_of` finds what
/// [`intercept`] returned for the launch's program.
#[cold]
pub fn attach(job: &mut Job, program_of: fn(&KernelLaunch) -> Option<Arc<InterceptedProgram>>) {
    let Command::Launch(launch) = &mut job.command else { return };
    let (Some(observed), Some(program)) = (launch.observed.take(), program_of(launch)) else {
        return;
    };
    let kernel = &launch.module.program().kernels[launch.kernel];
    if program.checked.is_none() && !kernel.enqueues {
        return;
    }
    let checked = program.checked.as_ref();
    let (checker, extents) = checked.map(|it| Checker::new(it, launch, kernel, &observed)).unzip();
    let tracer = if kernel.enqueues { Tracer::new(&observed) } else { None };
    let monitor = Arc::new(Monitor {
        program: program.clone(),
        tracer,
        checker,
        children: AtomicU64::new(0),
        unfinished: AtomicU64::new(1),
        running: AtomicU64::new(0),
        partly_run: Mutex::default(),
        spare_invocations: Mutex::default(),
    });
    let address = Arc::as_ptr(&monitor).expose_provenance();
    let tag = Tag { monitor: address, kernel: launch.kernel as u32, ..Tag::default() };
    launch.arguments.insert_from_slice(0, tag.words());
    launch.arguments.extend(extents.into_iter().flatten().flat_map(check::words));
    // The job keeps whatever is in `uses` alive until it ends.
    job.uses.push(monitor);
}

impl Tag {
    fn words(&self) -> &[u64; TAG_WORDS] {
        bytemuck::cast_ref(self)
    }
}

impl Monitor {
    fn original(&self, tag: &Tag) -> &OriginalKernel {
        &self.program.kernels[tag.kernel as usize]
    }

    /// Notes that some of a kernel's groups have run. If they were the last, returns when the first
    /// started.
    fn finish_groups(&self, tag: &Tag, done: Progress, all_groups: u64) -> Option<u64> {
        let mut total = done;
        if done.groups < all_groups {
            let mut partly_run = lock(&self.partly_run);
            if let Some(Progress { groups, started }) = partly_run.remove(&tag.id) {
                total =
                    Progress { groups: groups + done.groups, started: started.min(done.started) };
            }
            if total.groups < all_groups {
                partly_run.insert(tag.id, total);
                return None;
            }
        }
        self.unfinished.fetch_sub(1, Relaxed);
        Some(total.started)
    }
}

/// The launch's job drops the monitor before its event ends, so all findings are sent by then.
impl Drop for Monitor {
    fn drop(&mut self) {
        if let Some(tracer) = &self.tracer {
            tracer.conclude();
        }
        let outcome = match (self.unfinished.load(Relaxed), self.running.load(Relaxed)) {
            (0, _) => Outcome::Complete,
            (_, 0) => Outcome::Deadlocked,
            _ => Outcome::Aborted,
        };
        if let Some(checker) = &self.checker {
            checker.conclude(outcome);
        }
    }
}
