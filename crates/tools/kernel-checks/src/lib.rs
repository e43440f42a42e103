//! What `sluice check` and `sluice trace` see of kernels.
//!
//! The rest of the device knows nothing of this. An observed kernel's entry is replaced by
//! [`run::enter`], and its argument block gains a [`Tag`] in front. That entry runs the real one
//! with calls of its own, which tell the [`Watch`] and then pass on to the device's.
//!
//! Invariant: a tag's watch is alive whenever its kernel runs. The host's job holds the watch, and
//! ends after all the launch's descendants.

mod check;
mod run;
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
use sluice_sched::lock;

use self::check::{Checked, Checker, Ending};
use self::run::Run;
use self::trace::Tracer;

const TAG_WORDS: usize = size_of::<Tag>() / 8;

/// What an observed module keeps of its kernels as they were compiled.
pub struct Originals {
    kernels: Vec<Original>,
    checked: Option<Checked>,
}

struct Original {
    entry: Entry,
    name: String,
    argument_words: usize,
}

/// Which kernel of which launch this is. The arguments follow it, and then their extents.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
struct Tag {
    /// The address of the [`Watch`].
    watch: usize,
    /// 0 for the host's launch, and then one more for each child.
    id: u64,
    parent: u64,
    /// When it was enqueued, or 0 if it gets no slice.
    enqueued: u64,
    generation: check::Generation,
    kernel: u32,
    /// Its place in the order that races are judged by.
    node: u32,
}

/// What observes one launch of the host's, and all its descendants.
struct Watch {
    originals: Arc<Originals>,
    tracer: Option<Tracer>,
    checker: Option<Checker>,
    children: AtomicU64,
    /// The kernels that have not run to their end, the host's included.
    unfinished: AtomicU64,
    /// The calls of entries that have not returned.
    running: AtomicU64,
    /// The kernels of which only some groups have run.
    begun: Mutex<FxHashMap<u64, Progress>>,
    spare_runs: Mutex<Vec<Box<Run>>>,
}

#[derive(Clone, Copy)]
struct Progress {
    groups: u64,
    started: u64,
}

/// If the process has an observer, puts it between the device and the kernels that concern it.
/// `entries` has each kernel's own, and that for its batches.
pub fn intercept<'a>(
    program: &mut Program,
    entries: impl Iterator<Item = (&'a mut Entry, &'a mut Option<Entry>)>,
) -> Option<Arc<Originals>> {
    sluice_device::observer()?;
    let checked = program.checks.take().map(Checked::new);
    let mut kernels = Vec::new();
    for (index, (kernel, (entry, batch))) in program.kernels.iter_mut().zip(entries).enumerate() {
        let (name, argument_words) = (kernel.display_name(), kernel.argument_bytes as usize / 8);
        kernels.push(Original { entry: *entry, name, argument_words });
        if checked.is_some() || kernel.enqueues || kernel.is_block {
            (*entry, *batch) = (run::enter, None);
        }
        if kernel.is_block {
            let extents = checked.as_ref().map_or(0, |checked| checked.pointers(index).len());
            kernel.argument_bytes += (size_of::<Tag>() + extents * size_of::<Extent>()) as u32;
        }
    }
    Some(Arc::new(Originals { kernels, checked }))
}

/// Gives an observed launch its watch and its tag.
#[cold]
pub fn attach(job: &mut Job, originals_of: fn(&KernelLaunch) -> Option<Arc<Originals>>) {
    let Command::Launch(launch) = &mut job.command else { return };
    let (Some(observed), Some(originals)) = (launch.observed.take(), originals_of(launch)) else {
        return;
    };
    let kernel = &launch.module.program().kernels[launch.kernel];
    if originals.checked.is_none() && !kernel.enqueues {
        return;
    }
    let checked = originals.checked.as_ref();
    let (checker, extents) = checked.map(|it| Checker::new(it, launch, kernel, &observed)).unzip();
    let watch = Arc::new(Watch {
        originals: originals.clone(),
        tracer: kernel.enqueues.then(|| Tracer::new(&observed)).flatten(),
        checker,
        children: AtomicU64::new(0),
        unfinished: AtomicU64::new(1),
        running: AtomicU64::new(0),
        begun: Mutex::default(),
        spare_runs: Mutex::default(),
    });
    let address = Arc::as_ptr(&watch).expose_provenance();
    let tag = Tag { watch: address, kernel: launch.kernel as u32, ..Tag::default() };
    launch.arguments.insert_from_slice(0, tag.words());
    launch.arguments.extend(extents.into_iter().flatten().flat_map(check::words));
    job.uses.push(watch);
}

impl Tag {
    fn words(&self) -> &[u64; TAG_WORDS] {
        bytemuck::cast_ref(self)
    }
}

impl Watch {
    fn original(&self, tag: &Tag) -> &Original {
        &self.originals.kernels[tag.kernel as usize]
    }

    /// Counts off some of a kernel's groups. If they were the last, says when the first started.
    fn count_off(&self, tag: &Tag, done: Progress, all_groups: u64) -> Option<u64> {
        let mut total = done;
        if done.groups < all_groups {
            let mut begun = lock(&self.begun);
            if let Some(Progress { groups, started }) = begun.remove(&tag.id) {
                total =
                    Progress { groups: groups + done.groups, started: started.min(done.started) };
            }
            if total.groups < all_groups {
                begun.insert(tag.id, total);
                return None;
            }
        }
        self.unfinished.fetch_sub(1, Relaxed);
        Some(total.started)
    }
}

/// The job lets go of the watch before its event ends.
impl Drop for Watch {
    fn drop(&mut self) {
        self.tracer.as_ref().inspect(|tracer| tracer.conclude());
        let ending = match (self.unfinished.load(Relaxed), self.running.load(Relaxed)) {
            (0, _) => Ending::Complete,
            (_, 0) => Ending::Stuck,
            _ => Ending::Stopped,
        };
        self.checker.as_ref().inspect(|checker| checker.conclude(ending));
    }
}
