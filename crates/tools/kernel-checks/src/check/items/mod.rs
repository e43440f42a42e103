//! The checks that compare the work-items of one kernel: `work-item-race`, `barrier-divergence` and
//! `uninitialised-read`. [`sluice_abi::item_checks`] is the contract with the compiler.
//!
//! A thread runs one group at a time, and its [`Group`] follows that. Each access leaves a *stamp*
//! in shadow memory, and is compared with those that are there. Local memory with no stamp of the
//! running group is uninitialised. One call reports for several *lanes*, which are consecutive
//! work-items, and a *site* is the compiler's number for a place in the source.
//!
//! One mistake often looks like another too. Accesses after a divergent barrier seem to race, and a
//! read that wins a race seems to be uninitialised. So a group's findings are kept until it ends,
//! and only those of the likeliest cause are reported.

mod access;
mod barriers;
mod detector;
mod global;
mod report;
mod runs;
mod shadow;
mod stamp;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use sluice_abi::cpu::MAX_LOCAL_BYTES;
use sluice_abi::item_checks::{GLOBAL_FENCE, LOCAL_FENCE, SharedAccess, WHOLE_GROUP};
use sluice_abi::launch::Launch;

use self::barriers::{Arrivals, Divergence};
use self::detector::{Races, Repeaters};
use self::global::Area;
pub use self::global::GlobalMemory;
use self::report::Reporter;
pub use self::runs::Digests;
use self::shadow::Shadow;
use self::stamp::{Clock, Stamp};
use super::findings::{CheckedKernel, Findings};
use super::regions::Regions;

/// How many interval numbers a group has for its local memory, one for each barrier.
const LOCAL_INTERVALS: u64 = 1 << 32;

/// The work-items of one call: `item + i` for each bit `i` of `mask`.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub mask: u32,
    pub item: u32,
    /// Lane `i` has the address `first + i * stride`.
    pub first: u64,
    pub stride: u64,
}

impl Lanes {
    #[inline]
    fn address(self, lane: u32) -> u64 {
        self.first.wrapping_add(self.stride.wrapping_mul(lane.into()))
    }
}

/// A use of a value that came from uninitialised memory.
struct UninitialisedUse {
    read: Stamp,
    site: u32,
    item: u32,
    count: u64,
}

/// A thread's view of the group that it is running.
#[derive(Default)]
pub struct Group {
    accesses: Arc<[SharedAccess]>,
    sub_group_size: u32,
    /// Its linear id.
    id: u64,
    local: Option<(Area, Shadow)>,
    local_clock: Clock,
    has_quiet_reads: bool,
    /// How many of the first cells of local memory are known to be initialised.
    settled_cells: usize,
    global: Option<Arc<GlobalMemory>>,
    global_clock: Clock,
    arrivals: Arrivals,
    divergence: Option<Divergence>,
    races: Races,
    repeaters: Repeaters,
    /// For an access and a work-item, the read to blame for what it last found uninitialised.
    blamed: FxHashMap<(u32, u32), Stamp>,
    /// By the access that is to blame.
    uses: FxHashMap<usize, UninitialisedUse>,
}

impl Group {
    /// The thread is about to run some groups of `kernel`, with its local memory at `local_memory`.
    pub fn prepare(
        &mut self,
        kernel: &CheckedKernel,
        local_memory: u64,
        global: Option<Arc<GlobalMemory>>,
    ) {
        (self.accesses, self.sub_group_size) = (kernel.accesses.clone(), kernel.sub_group_size);
        (self.global, self.has_quiet_reads) = (global, kernel.has_quiet_reads);
        let kept = self.local.take().map(|(_, shadow)| shadow);
        self.local = kernel.local.and_then(|usage| {
            let addresses = local_memory..local_memory + u64::from(MAX_LOCAL_BYTES);
            Some((Area { addresses, first_cell: 0, usage }, kept.or_else(new_local_shadow)?))
        });
    }

    pub fn begin(&mut self, launch: &Launch, id: u64) {
        (self.id, self.settled_cells) = (id, 0);
        self.repeaters.begin_group();
        self.arrivals.begin_group(group_shape(launch, id).1.iter().product::<u64>() as u32);
        if let Some((area, _)) = self.local.take_if(|(_, shadow)| !shadow.has_left(LOCAL_INTERVALS))
        {
            self.local = new_local_shadow().map(|shadow| (area, shadow));
        }
        let first = self.local.as_ref().map_or(0, |(_, shadow)| shadow.next_interval());
        self.local_clock = Clock::new(first, first..first + LOCAL_INTERVALS);
        if let Some(global) = &self.global {
            self.global_clock = global.clock(id);
        }
    }

    /// The lanes reach a barrier, whose flags are their address. If it opens, this moves
    /// `settled_end`, as the [`Context`](sluice_abi::checks::Context) describes it.
    #[inline]
    pub fn arrive(
        &mut self,
        site: u32,
        Lanes { mask, item, first, .. }: Lanes,
        settled_end: &mut u64,
    ) {
        let opened = match first & WHOLE_GROUP {
            0 => self.arrivals.arrive(site, mask, item, first),
            _ => Ok((item == 0).then_some(first)),
        };
        match opened {
            Ok(None) => {}
            Ok(Some(fences)) => {
                self.local_clock.pass_barrier(fences & LOCAL_FENCE != 0);
                self.global_clock.pass_barrier(fences & GLOBAL_FENCE != 0);
                self.repeaters.pass_barrier();
                *settled_end = self.settle();
            }
            Err(divergence) => _ = self.divergence.get_or_insert(divergence),
        }
    }

    /// The address up to which local memory is initialised, and visible to all work-items.
    fn settle(&mut self) -> u64 {
        let Some((area, shadow)) = &self.local else { return 0 };
        if !self.has_quiet_reads || !self.local_clock.is_fenced() {
            return area.addresses.start;
        }
        let [writes, _] = shadow.writes_and_digests(self.settled_cells..MAX_LOCAL_BYTES as usize);
        let unsettled =
            writes.iter().position(|it| !self.local_clock.is_published(Stamp(it.load(Relaxed))));
        self.settled_cells += unsettled.unwrap_or(writes.len());
        area.addresses.start + ((self.settled_cells as u64) << area.usage.granule)
    }

    /// `item` uses a value from its access `read`, perhaps by storing it in the `bytes` at
    /// `address`. In local memory the value may yet be dropped, so there it is only followed
    /// further.
    pub fn use_uninitialised(&mut self, site: u32, read: u32, item: u32, address: u64, bytes: u32) {
        let own = self.local_clock.stamp(item, read);
        let read = self.blamed.get(&(read, item)).copied().unwrap_or(own);
        match self.local.as_ref().filter(|(area, _)| area.addresses.contains(&address)) {
            Some((area, shadow)) => {
                let cells = area.cells(address, bytes);
                self.settled_cells = self.settled_cells.min(cells.start);
                detector::poison(shadow, cells, own, read);
            }
            None => {
                let found = UninitialisedUse { read, site, item, count: 0 };
                self.uses.entry(read.access()).or_insert(found).count += 1;
            }
        }
    }

    /// The group has ended, early if it `was_abandoned`. Returns whether there is anything to
    /// report.
    pub fn end(&mut self, was_abandoned: bool) -> bool {
        if let Some((_, shadow)) = &mut self.local {
            shadow.use_intervals(self.local_clock.stamp(0, 0).interval() + 1);
        }
        if self.divergence.is_none() && !was_abandoned {
            self.divergence = self.arrivals.end_group();
        }
        if !self.blamed.is_empty() {
            self.blamed.clear();
        }
        self.divergence.is_some()
            || !self.races.is_empty()
            || !self.uses.is_empty()
            || self.has_run_out()
    }

    /// Reports what the group that has ended did wrong.
    pub fn report(&self, launch: &Launch, regions: &Regions, findings: &mut Findings) {
        let (group, accesses, global) = (self.id, &*self.accesses, self.global.as_deref());
        let reporter = Reporter { launch, group, accesses, global, regions };
        if let Some(divergence) = &self.divergence {
            return reporter.divergence(divergence, findings);
        }
        // The first pair of accesses on two lines describes them, so the order must not be chance.
        let mut races: Vec<_> = self.races.iter().collect();
        races.sort_unstable_by_key(|([earlier, later], _)| (later.min(earlier), later));
        races.into_iter().for_each(|(_, race)| reporter.race(race, findings));
        if !self.races.values().any(|race| race.is_local) {
            self.uses.values().for_each(|found| reporter.uninitialised(found, findings));
        }
        if let Some(access) = accesses.first().filter(|_| self.has_run_out()) {
            let kernel = &findings.checked.site(access.site).places[0].function;
            findings.notice_once(format!(
                "groups of `{kernel}` passed too many barriers to be checked for races in global \
                 memory to their end"
            ));
        }
    }

    pub fn forget_findings(&mut self) {
        self.divergence = None;
        self.races.clear();
        self.uses.clear();
    }

    fn has_run_out(&self) -> bool {
        self.global.is_some() && self.global_clock.has_run_out()
    }
}

fn new_local_shadow() -> Option<Shadow> {
    Shadow::new(MAX_LOCAL_BYTES as usize, LOCAL_INTERVALS)
}

/// The id and the size, in each dimension, of the group with this linear id.
fn group_shape(launch: &Launch, mut linear: u64) -> ([u64; 3], [u64; 3]) {
    let id: [u64; 3] = launch.group_count.map(|count| {
        let id = linear % count;
        linear /= count;
        id
    });
    let size = std::array::from_fn(|dim| {
        let full = u64::from(launch.range.local_size[dim]);
        full.min(launch.range.global_size[dim] - id[dim] * full)
    });
    (id, size)
}
