//! One thread's latest accesses, merged into ranges so that few need the launch's lock.

use super::order::{NodeId, StrandId};

/// How many ranges may be growing at once, and how many work-items' strands are remembered.
const WAYS: usize = u64::BITS as usize;
const CAPACITY: usize = 1024;

/// Bytes that one site touches on behalf of one work-item, or of any if `item` does not matter.
#[derive(Clone, Copy, Default)]
pub struct Touch {
    pub site: u32,
    pub object: u32,
    pub item: u64,
    pub epoch: u64,
    pub start: u64,
    pub end: u64,
}

pub struct Log {
    node: NodeId,
    /// The latest range of each site, and a bit for each that is in use.
    open: [Touch; WAYS],
    is_open: u64,
    closed: Vec<Touch>,
    strands: Strands,
}

/// The strands of the latest work-items, each with its item and epoch.
pub struct Strands {
    known: [(u64, u64, StrandId); WAYS],
    is_known: u64,
}

impl Default for Log {
    fn default() -> Self {
        let strands = Strands { known: [(0, 0, 0); WAYS], is_known: 0 };
        Self { node: 0, open: [Touch::default(); WAYS], is_open: 0, closed: Vec::new(), strands }
    }
}

impl Log {
    /// Turns to the kernel of `node`. The log must be empty.
    pub fn begin(&mut self, node: NodeId) {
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
    pub fn add(&mut self, touch: Touch) {
        let way = touch.site as usize % WAYS;
        let (open, bit) = (&mut self.open[way], 1 << way);
        if self.is_open & bit != 0 {
            let maker = |it: &Touch| (it.site, it.object, it.item, it.epoch);
            if maker(open) == maker(&touch) && touch.start <= open.end && open.start <= touch.end {
                (open.start, open.end) = (open.start.min(touch.start), open.end.max(touch.end));
                return;
            }
            self.closed.push(*open);
        }
        *open = touch;
        self.is_open |= bit;
    }

    /// Gives `take` every range, in no order.
    pub fn drain(&mut self, mut take: impl FnMut(Touch, &mut Strands)) {
        while self.is_open != 0 {
            self.closed.push(self.open[self.is_open.trailing_zeros() as usize]);
            self.is_open &= self.is_open - 1;
        }
        self.closed.drain(..).for_each(|touch| take(touch, &mut self.strands));
    }

    pub fn clear(&mut self) {
        self.drain(|_, _| ());
    }

    /// What comes after an enqueue must be told from what came before.
    pub fn end_strands(&mut self) {
        self.strands.is_known = 0;
    }
}

impl Strands {
    /// The strand of `touch`, which `make` makes if it has none.
    pub fn of(&mut self, touch: &Touch, make: impl FnOnce() -> StrandId) -> StrandId {
        let way = touch.item as usize % WAYS;
        let (item, epoch, _) = self.known[way];
        if self.is_known & 1 << way == 0 || (item, epoch) != (touch.item, touch.epoch) {
            self.known[way] = (touch.item, touch.epoch, make());
            self.is_known |= 1 << way;
        }
        self.known[way].2
    }
}
