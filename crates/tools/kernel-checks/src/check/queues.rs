//! The `unportable-queue-size` check: a launch that could have more children pending than its
//! device queue's `CL_QUEUE_SIZE` allows. Sluice ignores that size, but other drivers refuse such
//! children.
//!
//! A child is taken to need room from when it is enqueued until its parent kernel ends. Parents
//! that nothing orders could all be running at once, whatever this run did, so their children count
//! together. A *site* is the compiler's number for a place in the source.
//!
//! `Findings` collects the launch's mistakes for `sluice check`, one for each key. `Observed` is
//! what the driver tells of the launch, which includes the handle and size of each device queue.

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use sluice_abi::observe::Kind;
use sluice_device::Observed;

use super::findings::{CheckedProgram, FindingKey, Findings, Report, hash};

/// The room that a queue of fixed size is taken to need for a child, beside the variables that its
/// block captures.
const CHILD_BYTES: u64 = 64;
/// When there are more entries than this in `demands`, all are forgotten. That can only hide a
/// finding.
const MOST_DEMANDS: usize = 1 << 20;

/// A set of kernels that nothing orders, and so could all be running at once: they are equally far
/// below one kernel, and none on the way there waits for an event.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct Generation {
    /// The id of that kernel.
    ancestor: u64,
    /// How many enqueues lie between it and these.
    depth: u64,
}

impl Generation {
    /// The generation of this one's child with this `id`. A child that `waits` for an event is
    /// ordered after other kernels, so it becomes the ancestor of generations of its own.
    pub fn of_child(self, id: u64, waits: bool) -> Self {
        if waits { Self { ancestor: id, depth: 0 } } else { Self { depth: self.depth + 1, ..self } }
    }
}

/// The device queues of one launch.
pub struct Queues {
    kernel: String,
    queues: Vec<Queue>,
    /// What each generation has enqueued, to the queue with each name. A queue's name is its
    /// `queue_t`.
    demands: FxHashMap<(Generation, u64), Demand>,
}

struct Queue {
    name: u64,
    size: u64,
    /// The largest demand that does not fit, and the site that first overfilled the queue.
    worst: Option<(Demand, u32)>,
}

/// Some children, and the room that they take in a queue.
#[derive(Clone, Copy, Default)]
struct Demand {
    children: u64,
    bytes: u64,
}

impl Queues {
    pub fn new(kernel: &str, observed: &Observed) -> Self {
        let queue = |&(name, size): &(u64, u32)| Queue { name, size: size.into(), worst: None };
        let queues = observed.queues.iter().map(queue).collect();
        Self { kernel: kernel.into(), queues, demands: FxHashMap::default() }
    }

    /// Counts a child that a kernel of the generation `parent` has put in the queue with this
    /// `name`.
    pub fn add(
        &mut self,
        name: u64,
        parent: Generation,
        capture_bytes: u32,
        site: u32,
        findings: &mut Findings,
    ) {
        let Some(queue) = self.queues.iter_mut().find(|queue| queue.name == name) else { return };
        if self.demands.len() > MOST_DEMANDS {
            self.demands.clear();
        }
        let demand = self.demands.entry((parent, name)).or_default();
        demand.children += 1;
        demand.bytes += CHILD_BYTES + u64::from(capture_bytes);
        match &mut queue.worst {
            Some((worst, _)) if demand.bytes > worst.bytes => *worst = *demand,
            None if demand.bytes > queue.size => {
                queue.worst = Some((*demand, site));
                let describe =
                    |checked: &CheckedProgram| queue.describe(&self.kernel, *demand, site, checked);
                findings.add(queue.key(&self.kernel), 1, describe);
            }
            _ => {}
        }
    }

    /// Rewrites each report at the end of the launch, when the size that its queue would have
    /// needed is known.
    pub fn conclude(&self, findings: &mut Findings) {
        for queue in &self.queues {
            if let Some((demand, site)) = queue.worst {
                let report = queue.describe(&self.kernel, demand, site, &findings.checked);
                findings.revise(queue.key(&self.kernel), report);
            }
        }
    }
}

impl Queue {
    fn key(&self, kernel: &str) -> FindingKey {
        FindingKey(Kind::UnportableQueueSize, [hash(kernel), self.size])
    }

    fn describe(
        &self,
        kernel: &str,
        demand: Demand,
        site: u32,
        checked: &CheckedProgram,
    ) -> Report {
        let (Demand { children, bytes }, size) = (demand, self.size);
        Report {
            message: format!(
                "`{kernel}` could have {children} children pending, which take {bytes} bytes, but \
                 the device queue has {size}"
            ),
            places: vec![checked.place(site, "other drivers would drop children here")],
            help: format!(
                "create the device queue with a `CL_QUEUE_SIZE` of at least {bytes}, or enqueue \
                 fewer and wider children"
            ),
        }
    }
}
