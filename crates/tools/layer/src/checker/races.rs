//! A happens-before race detector for commands: finds two that touch the same bytes, at least one
//! of them to write, with nothing to order them.
//!
//! Commands lie on *chains*, along which each happens before the next, and each has a vector clock
//! over those. For each *storage* (a buffer with its sub-buffers, an image, or host memory), the
//! history keeps the uses by each chain that the program does not know to be complete. A new
//! command, or [`Node`], is compared with those that its clock does not cover.
//!
//! A `Region` is a strided set of bytes, and an `Accessed` is one with whether it is read or
//! written. A *notice* tells the user that something went unchecked.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use sluice_record::check::{Kind, Place};

use super::kernels::{Accessed, Launch};
use super::memory::{HOST, Storage};
use crate::Map;
use crate::call_site::CallSite;
use crate::command::IMAGE_PITCHES;
use crate::findings::{self, Report};
use crate::order::{HappensBefore, Id, Node, Nodes, VectorClock};
use crate::region::Region;

/// About how many unfinished uses of one storage are remembered.
const MOST_REMEMBERED: usize = 1024;
/// How far back a new use looks for an equal one, which it replaces.
const RECENT: usize = 8;

/// One command's use of one storage.
#[derive(Clone, PartialEq)]
pub enum MemoryUse {
    /// A transfer, whose bytes are known.
    Exact { storage: Storage, region: Region, writes: bool },
    /// A kernel's argument, whose bytes are worked out only if they have to be compared.
    Kernel { storage: Storage, launch: Arc<Launch>, argument: usize },
    /// A native kernel may read or write any of these bytes, or none.
    Unknown { storage: Storage, region: Region },
}

/// The uses of each storage that are not known to be complete.
#[derive(Default)]
pub struct History {
    storages: Map<Storage, Vec<ChainHistory>>,
    /// The number of storages at which to drop those that have no such use.
    sweep_at: usize,
}

/// One chain's uses of one storage, oldest first.
struct ChainHistory {
    chain: Id,
    uses: VecDeque<(Arc<Node>, MemoryUse)>,
    /// The last command whose use was dropped for want of room.
    forgotten: Id,
}

/// Two commands, the later first, and the first bytes that they share.
pub struct Race {
    sides: [(Arc<Node>, MemoryUse, Accessed); 2],
    bytes: Range<u64>,
}

impl MemoryUse {
    fn storage(&self) -> Storage {
        let (Self::Exact { storage, .. }
        | Self::Kernel { storage, .. }
        | Self::Unknown { storage, .. }) = self;
        *storage
    }

    /// Shows `test` each set of bytes that this use may touch, until it returns something.
    fn find_accessed<R>(&self, mut test: impl FnMut(&Accessed) -> Option<R>) -> Option<R> {
        match *self {
            Self::Exact { region, writes, .. } => test(&Accessed::whole(region, writes)),
            Self::Unknown { region, .. } => test(&Accessed::whole(region, true)),
            Self::Kernel { ref launch, argument, .. } => {
                launch.accessed(argument).iter().find_map(test)
            }
        }
    }

    /// The first pair of conflicting accesses, and the bytes that they share. A kernel's bytes may
    /// be overestimated, so a pair that is not sure to overlap is not reported as a race. It gives
    /// a notice that cites `site`, the call which enqueued the new command.
    fn conflict(&self, other: &Self, site: &CallSite) -> Option<(Accessed, Accessed, Range<u64>)> {
        let is_unknown = [self, other].iter().any(|it| matches!(it, Self::Unknown { .. }));
        self.find_accessed(|own| {
            other.find_accessed(|its| {
                if !own.mode.conflicts_with(its.mode) {
                    return None;
                }
                let bytes = own.region.first_shared(&its.region)?;
                if is_unknown || !(own.surely_overlaps(its) && its.surely_overlaps(own)) {
                    let text = "it is not known which bytes of a buffer a kernel touches, so a \
                                missing dependency may have been missed";
                    findings::notice(text, Some(site));
                    return None;
                }
                Some((*own, *its, bytes))
            })
        })
    }
}

impl History {
    /// The races of a new command whose vector clock is `clock`. The clock is then moved past each
    /// command that it races with, as the fix would move it, so that one mistake gets one report.
    pub fn races(
        &self,
        order: &HappensBefore,
        node: &Arc<Node>,
        uses: &[MemoryUse],
        clock: &mut VectorClock,
    ) -> Vec<Race> {
        let mut races = Vec::new();
        for memory_use in uses {
            for history in self.storages.get(&memory_use.storage()).into_iter().flatten() {
                // The chain's commands up to this one happen before the new one.
                let horizon = clock.on(history.chain).max(order.known_complete_on(history.chain));
                if history.forgotten > horizon {
                    let text = "too many commands were pending on one buffer to compare them all";
                    findings::notice(text, Some(&node.site));
                }
                let mut unordered = history.uses.iter().rev().take_while(|(it, _)| it.id > horizon);
                races.extend(unordered.find_map(|(conflicting, other)| {
                    let (own, its, bytes) = memory_use.conflict(other, &node.site)?;
                    let sides = [
                        (node.clone(), memory_use.clone(), own),
                        (conflicting.clone(), other.clone(), its),
                    ];
                    Some(Race { sides, bytes })
                }));
            }
        }
        // Ordering it after the newest conflict may settle older ones too.
        races.sort_by_key(|race| std::cmp::Reverse(race.sides[1].0.id));
        races.retain(|Race { sides: [_, (conflicting, ..)], .. }| {
            let is_unordered =
                conflicting.chain().is_some_and(|chain| clock.on(chain) < conflicting.id);
            order.advance(clock, conflicting);
            is_unordered
        });
        races
    }

    /// Remembers the uses of a command that has been put on a chain.
    pub fn add(&mut self, order: &HappensBefore, node: &Arc<Node>, uses: Vec<MemoryUse>) {
        let Some(chain) = node.chain() else { return };
        let prune = |histories: &mut Vec<ChainHistory>| {
            histories.retain_mut(|ChainHistory { chain, uses, .. }| {
                let known = order.known_complete_on(*chain);
                while uses.pop_front_if(|(node, _)| node.id <= known).is_some() {}
                !uses.is_empty()
            });
            !histories.is_empty()
        };
        if self.storages.len() > self.sweep_at {
            self.storages.retain(|_, histories| prune(histories));
            self.sweep_at = 2 * self.storages.len() + 64;
        }
        for memory_use in uses {
            let histories = self.storages.entry(memory_use.storage()).or_default();
            prune(histories);
            let room = (MOST_REMEMBERED / (histories.len() + 1)).max(RECENT);
            let index = histories.iter().position(|it| it.chain == chain).unwrap_or_else(|| {
                histories.push(ChainHistory { chain, uses: VecDeque::new(), forgotten: 0 });
                histories.len() - 1
            });
            let ChainHistory { uses, forgotten, .. } = &mut histories[index];
            if let Some(back) =
                uses.iter().rev().take(RECENT).position(|(_, old)| *old == memory_use)
            {
                uses.remove(uses.len() - 1 - back);
            }
            uses.drain(..uses.len().saturating_sub(room)).for_each(|(old, _)| *forgotten = old.id);
            uses.push_back((node.clone(), memory_use));
        }
    }

    /// The last commands to touch a storage.
    pub fn last_users(&self, storage: Storage) -> Nodes {
        let histories = self.storages.get(&storage).into_iter().flatten();
        histories.filter_map(|history| Some(history.uses.back()?.0.clone())).collect()
    }
}

impl Race {
    pub fn report(&self) {
        let [(later, ..), (earlier, ..)] = &self.sides;
        // In a loop, each of the two also races with the other's next iteration, which is the same
        // mistake.
        let sites = [(&later.site).min(&earlier.site), (&later.site).max(&earlier.site)];
        findings::report(Kind::MissingDependency, &sites, || self.describe());
    }

    fn describe(&self) -> Report {
        let [(later, ..), (earlier, ..)] = &self.sides;
        let is_same_queue = later.queue == earlier.queue;
        let queue = if is_same_queue { "the same out-of-order queue" } else { "another queue" };
        let details =
            [(String::new(), self.shared_bytes()), (format!(", on {queue},"), "them".into())];

        let mut places = Vec::new();
        for ((node, memory_use, part), (queue, bytes)) in self.sides.iter().zip(details) {
            let (title, verb) =
                (node.title("the"), if part.mode.writes() { "writes" } else { "reads" });
            places.push((
                node.site.place(),
                format!("{title} is enqueued here{queue} and {verb} {bytes}"),
            ));
            if let MemoryUse::Kernel { launch, .. } = memory_use
                && let Some(place) = launch.place(part)
            {
                places.push((Place::Kernel(place), format!("it {verb} them here")));
            }
        }
        let remedy =
            if is_same_queue { "put a barrier between them" } else { "use one in-order queue" };
        let help = format!("put the first one's event in the wait list of the second, or {remedy}");
        Report { message: self.message(), places, help }
    }

    fn message(&self) -> String {
        let [(later, memory_use, _), (earlier, ..)] = &self.sides;
        let pair = match &later.kernel {
            _ if later.title("a") != earlier.title("a") => {
                format!("{} and {}", later.title("a"), earlier.title("a"))
            }
            Some(name) => format!("two launches of kernel `{name}`"),
            None => format!("two {} commands", later.noun()),
        };
        let argument = self.sides.iter().find_map(|(_, memory_use, _)| match memory_use {
            MemoryUse::Kernel { launch, argument, .. } => launch.argument_name(*argument),
            MemoryUse::Exact { .. } | MemoryUse::Unknown { .. } => None,
        });
        let what = match argument {
            Some(name) => format!("bytes of `{name}`"),
            None if memory_use.storage() == HOST => "host memory".into(),
            None => "bytes".into(),
        };
        format!("nothing orders {pair}, which touch the same {what}")
    }

    /// Addresses, and the bytes of an image, have no numbers that the program would know. An image
    /// is recognised by the made-up pitches, or the unlimited width, that the checker gives it.
    fn shared_bytes(&self) -> String {
        let [(_, memory_use, part), _] = &self.sides;
        if memory_use.storage() == HOST
            || part.region.rows.pitch == IMAGE_PITCHES[0]
            || part.region.width == u64::MAX
        {
            return "those bytes".into();
        }
        format!("bytes {} to {} of the buffer", self.bytes.start, self.bytes.end - 1)
    }
}
