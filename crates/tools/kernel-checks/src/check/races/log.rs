//! One thread's buffer of memory accesses for the race detector, which coalesces them into ranges
//! so that the detector's lock is seldom taken.
//!
//! It works like a direct-mapped write-combining buffer. Each *site* (the compiler's number for a
//! place in the source) has one open range, which grows while the site touches adjacent bytes. A
//! second such cache finds a work-item's current *strand*: the stretch of its run since its last
//! enqueue or barrier. An *epoch* counts the barriers that it has passed.

use super::happens_before::{NodeId, StrandId};

/// How many ranges may be growing at once, and how many work-items' strands are remembered.
const SLOTS: usize = u64::BITS as usize;
/// The log is full with this many ranges that have stopped growing.
const CAPACITY: usize = 1024;

/// The bytes from `start` to `end` that one site touches, in the argument or variable with the
/// number `object`. `item` is the work-item, or `ANY_ITEM` where it does not matter which.
#[derive(Clone, Copy, Default)]
pub struct Access {
    pub site: u32,
    pub object: u32,
    pub item: u64,
    pub epoch: u64,
    pub start: u64,
    pub end: u64,
}

pub struct AccessLog {
    /// The running kernel, in the happens-before graph.
    node: NodeId,
    /// The latest range of each site, and a bit for each that is in use.
    open: [Access; SLOTS],
    is_open: u64,
    closed: Vec<Access>,
    strands: Strands,
}

/// The strands of the latest work-items, each with its item and epoch.
pub struct Strands {
    known: [(u64, u64, StrandId); SLOTS],
    is_known: u64,
}

impl Default for AccessLog {
    fn default() -> Self {
        let strands = Strands { known: [(0, 0, 0); SLOTS], is_known: 0 };
        Self { node: 0, open: [Access::default(); SLOTS], is_open: 0, closed: Vec::new(), strands }
    }
}

impl AccessLog {
    /// Turns to the kernel of `node`. The log must be empty.
    pub fn begin(&mut self, node: NodeId) {
        debug_assert!(self.is_empty());
        self.node = node;
        self.end_strands();
    }

    pub fn node(&self) -> NodeId {
        self.node
    }

    pub fn is_empty(&self) -> bool {
        self.is_open == 0
    }

    pub fn is_full(&self) -> bool {
        self.closed.len() >= CAPACITY
    }

    #[inline]
    pub fn add(&mut self, access: Access) {
        let slot = access.site as usize % SLOTS;
        let (open, bit) = (&mut self.open[slot], 1 << slot);
        if self.is_open & bit != 0 {
            let maker = |it: &Access| (it.site, it.object, it.item, it.epoch);
            if maker(open) == maker(&access) && access.start <= open.end && open.start <= access.end
            {
                (open.start, open.end) = (open.start.min(access.start), open.end.max(access.end));
                return;
            }
            self.closed.push(*open);
        }
        *open = access;
        self.is_open |= bit;
    }

    /// Gives `take` every range, in no order.
    pub fn drain(&mut self, mut take: impl FnMut(Access, &mut Strands)) {
        while self.is_open != 0 {
            self.closed.push(self.open[self.is_open.trailing_zeros() as usize]);
            self.is_open &= self.is_open - 1;
        }
        self.closed.drain(..).for_each(|access| take(access, &mut self.strands));
    }

    pub fn clear(&mut self) {
        self.drain(|_, _| ());
    }

    /// Gives later accesses new strands, to tell what comes after an enqueue from what came before.
    pub fn end_strands(&mut self) {
        self.strands.is_known = 0;
    }
}

impl Strands {
    /// The strand of `access`, which `make` makes if it has none.
    pub fn of(&mut self, access: &Access, make: impl FnOnce() -> StrandId) -> StrandId {
        let slot = access.item as usize % SLOTS;
        let (item, epoch, _) = self.known[slot];
        if self.is_known & 1 << slot == 0 || (item, epoch) != (access.item, access.epoch) {
            self.known[slot] = (access.item, access.epoch, make());
            self.is_known |= 1 << slot;
        }
        self.known[slot].2
    }
}
