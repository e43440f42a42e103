//! Finds commands that touch the same bytes with nothing to order them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use sluice_record::check::{Kind, Place};

use super::kernels::{Launch, Part};
use super::memory::{HOST, Storage};
use crate::Map;
use crate::command::IMAGE_PITCHES;
use crate::findings::{self, Report};
use crate::host::site::CallSite;
use crate::order::{HappensBefore, Id, Node, Nodes, VectorClock};
use crate::region::Region;

/// About how many unfinished touches of one storage are remembered.
const MOST_REMEMBERED: usize = 1024;
/// How far back a new touch looks for one that it replaces.
const RECENT: usize = 8;

#[derive(Clone, PartialEq)]
pub enum Touch {
    Exact {
        storage: Storage,
        region: Region,
        writes: bool,
    },
    Kernel {
        storage: Storage,
        launch: Arc<Launch>,
        argument: usize,
    },
    /// A native kernel may read or write any of these bytes, or none.
    Unknown {
        storage: Storage,
        region: Region,
    },
}

/// The touches of each storage that are not known to be complete.
#[derive(Default)]
pub struct History {
    storages: Map<Storage, Vec<ChainHistory>>,
    /// The number of storages at which to drop those that have no such touch.
    sweep_at: usize,
}

/// One chain's touches, oldest first.
struct ChainHistory {
    chain: Id,
    touches: VecDeque<(Arc<Node>, Touch)>,
    /// The last command whose touch there was no room to keep.
    forgotten: Id,
}

/// Two commands, the later first, and the first bytes that they share.
pub struct Race {
    sides: [(Arc<Node>, Touch, Part); 2],
    bytes: Range<u64>,
}

impl Touch {
    fn storage(&self) -> Storage {
        let (Self::Exact { storage, .. }
        | Self::Kernel { storage, .. }
        | Self::Unknown { storage, .. }) = self;
        *storage
    }

    fn find_part<R>(&self, mut test: impl FnMut(&Part) -> Option<R>) -> Option<R> {
        match *self {
            Self::Exact { region, writes, .. } => test(&Part::whole(region, writes)),
            Self::Unknown { region, .. } => test(&Part::whole(region, true)),
            Self::Kernel { ref launch, argument, .. } => {
                launch.parts(argument).iter().find_map(test)
            }
        }
    }

    fn conflict(&self, other: &Self, site: &CallSite) -> Option<(Part, Part, Range<u64>)> {
        let is_unknown = [self, other].iter().any(|touch| matches!(touch, Self::Unknown { .. }));
        self.find_part(|own| {
            other.find_part(|its| {
                own.mode.conflicts_with(its.mode).then_some(())?;
                let bytes = own.region.first_shared(&its.region)?;
                if is_unknown || !(own.is_met_by(its) && its.is_met_by(own)) {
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
    /// The races of a command that is to be placed at `clock`. That is then moved past each rival,
    /// as the fix would move it, so that one mistake gets one report.
    pub fn races(
        &self,
        order: &HappensBefore,
        node: &Arc<Node>,
        touches: &[Touch],
        clock: &mut VectorClock,
    ) -> Vec<Race> {
        let mut races = Vec::new();
        for touch in touches {
            for history in self.storages.get(&touch.storage()).into_iter().flatten() {
                let horizon = clock.on(history.chain).max(order.known_complete_on(history.chain));
                if history.forgotten > horizon {
                    let text = "too many commands were pending on one buffer to compare them all";
                    findings::notice(text, Some(&node.site));
                }
                let mut unordered =
                    history.touches.iter().rev().take_while(|(it, _)| it.id > horizon);
                races.extend(unordered.find_map(|(conflicting, other)| {
                    let (own, its, bytes) = touch.conflict(other, &node.site)?;
                    let sides = [
                        (node.clone(), touch.clone(), own),
                        (conflicting.clone(), other.clone(), its),
                    ];
                    Some(Race { sides, bytes })
                }));
            }
        }
        races.sort_by_key(|race| std::cmp::Reverse(race.sides[1].0.id));
        races.retain(|Race { sides: [_, (conflicting, ..)], .. }| {
            let is_unordered =
                conflicting.chain().is_some_and(|chain| clock.on(chain) < conflicting.id);
            order.advance(clock, conflicting);
            is_unordered
        });
        races
    }

    /// Remembers the touches of a command that has been placed.
    pub fn add(&mut self, order: &HappensBefore, node: &Arc<Node>, touches: Vec<Touch>) {
        let Some(chain) = node.chain() else { return };
        let prune = |histories: &mut Vec<ChainHistory>| {
            histories.retain_mut(|ChainHistory { chain, touches, .. }| {
                let known = order.known_complete_on(*chain);
                while touches.pop_front_if(|(node, _)| node.id <= known).is_some() {}
                !touches.is_empty()
            });
            !histories.is_empty()
        };
        if self.storages.len() > self.sweep_at {
            self.storages.retain(|_, histories| prune(histories));
            self.sweep_at = 2 * self.storages.len() + 64;
        }
        for touch in touches {
            let histories = self.storages.entry(touch.storage()).or_default();
            prune(histories);
            let room = (MOST_REMEMBERED / (histories.len() + 1)).max(RECENT);
            let index =
                histories.iter().position(|history| history.chain == chain).unwrap_or_else(|| {
                    histories.push(ChainHistory { chain, touches: VecDeque::new(), forgotten: 0 });
                    histories.len() - 1
                });
            let ChainHistory { touches, forgotten, .. } = &mut histories[index];
            if let Some(back) = touches.iter().rev().take(RECENT).position(|(_, old)| *old == touch)
            {
                touches.remove(touches.len() - 1 - back);
            }
            touches
                .drain(..touches.len().saturating_sub(room))
                .for_each(|(old, _)| *forgotten = old.id);
            touches.push_back((node.clone(), touch));
        }
    }

    /// The last commands to touch a storage.
    pub fn last_users(&self, storage: Storage) -> Nodes {
        let histories = self.storages.get(&storage).into_iter().flatten();
        histories.filter_map(|history| Some(history.touches.back()?.0.clone())).collect()
    }
}

impl Race {
    pub fn report(&self) {
        let [(later, ..), (earlier, ..)] = &self.sides;
        // In a loop, each of the two also races with the other's next turn.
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
        for ((node, touch, part), (queue, bytes)) in self.sides.iter().zip(details) {
            let (title, verb) =
                (node.title("the"), if part.mode.writes() { "writes" } else { "reads" });
            places.push((
                node.site.place(),
                format!("{title} is enqueued here{queue} and {verb} {bytes}"),
            ));
            if let Touch::Kernel { launch, .. } = touch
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
        let [(later, touch, _), (earlier, ..)] = &self.sides;
        let pair = match &later.kernel {
            _ if later.title("a") != earlier.title("a") => {
                format!("{} and {}", later.title("a"), earlier.title("a"))
            }
            Some(name) => format!("two launches of kernel `{name}`"),
            None => format!("two {} commands", later.noun()),
        };
        let argument = self.sides.iter().find_map(|(_, touch, _)| match touch {
            Touch::Kernel { launch, argument, .. } => launch.argument_name(*argument),
            Touch::Exact { .. } | Touch::Unknown { .. } => None,
        });
        let what = match argument {
            Some(name) => format!("bytes of `{name}`"),
            None if touch.storage() == HOST => "host memory".into(),
            None => "bytes".into(),
        };
        format!("nothing orders {pair}, which touch the same {what}")
    }

    /// Addresses, and the bytes of an image, have no numbers that the program would know.
    fn shared_bytes(&self) -> String {
        let [(_, touch, part), _] = &self.sides;
        if touch.storage() == HOST
            || part.region.rows.pitch == IMAGE_PITCHES[0]
            || part.region.width == u64::MAX
        {
            return "those bytes".into();
        }
        format!("bytes {} to {} of the buffer", self.bytes.start, self.bytes.end - 1)
    }
}
