//! Counts a group's work-items in at each barrier, to learn when it opens, and to find
//! `barrier-divergence`. A *site* is the compiler's number for a place in the source.

use sluice_abi::cpu::MAX_GROUP_ITEMS;

/// A bit for each work-item, and a word more, which a vector's lanes may reach into.
const WORDS: usize = MAX_GROUP_ITEMS as usize / 64 + 1;

/// The work-items that wait at a barrier.
pub struct Arrivals {
    items: [u64; WORDS],
    count: u32,
    group_size: u32,
    site: u32,
    /// The flags that all of them gave.
    fences: u64,
}

/// A barrier that only part of a group has reached. Work-items are known by local linear id.
pub struct Divergence {
    pub site: u32,
    pub count: u32,
    pub group_size: u32,
    pub present: u32,
    pub absent: u32,
    /// The barrier that the absent one has reached instead.
    pub other_site: Option<u32>,
}

impl Default for Arrivals {
    fn default() -> Self {
        Self { items: [0; WORDS], count: 0, group_size: 0, site: 0, fences: 0 }
    }
}

impl Arrivals {
    pub fn begin_group(&mut self, size: u32) {
        if self.count > 0 {
            self.clear();
        }
        self.group_size = size;
    }

    /// The work-items `item + i` arrive, for each bit `i` of `lanes`. If they are the last, returns
    /// the barrier's flags.
    #[inline]
    pub fn arrive(
        &mut self,
        site: u32,
        lanes: u32,
        item: u32,
        fences: u64,
    ) -> Result<Option<u64>, Divergence> {
        if self.count == 0 {
            (self.site, self.fences) = (site, fences);
        }
        let (word, bits) = (item as usize / 64, u128::from(lanes) << (item % 64));
        let (low, high) = (bits as u64, (bits >> 64) as u64);
        if self.items[word] & low | self.items[word + 1] & high != 0 {
            return Err(self.divergence());
        }
        if site != self.site {
            let absent = item + lanes.trailing_zeros();
            return Err(Divergence { absent, other_site: Some(site), ..self.divergence() });
        }
        self.items[word] |= low;
        self.items[word + 1] |= high;
        self.count += lanes.count_ones();
        self.fences &= fences;
        if self.count < self.group_size {
            return Ok(None);
        }
        self.clear();
        Ok(Some(self.fences))
    }

    /// All the group's work-items have ended.
    pub fn end_group(&self) -> Option<Divergence> {
        (self.count > 0).then(|| self.divergence())
    }

    fn clear(&mut self) {
        self.count = 0;
        self.items[..=self.group_size as usize / 64].fill(0);
    }

    #[cold]
    fn divergence(&self) -> Divergence {
        let first = |has_arrived: bool| {
            let is_wanted = |item: &u32| {
                (self.items[*item as usize / 64] >> (item % 64) & 1 != 0) == has_arrived
            };
            (0..self.group_size).find(is_wanted).unwrap_or(0)
        };
        let Self { site, count, group_size, .. } = *self;
        Divergence {
            site,
            count,
            group_size,
            present: first(true),
            absent: first(false),
            other_site: None,
        }
    }
}
