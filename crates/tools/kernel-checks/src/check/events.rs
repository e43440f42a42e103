//! The `device-event-misuse` check: a `clk_event_t` that is used after its last release, leaked, or
//! waited for and never set.
//!
//! The device silently ignores a handle that is not live, so this keeps a reference count of its
//! own for each event. A *site* is the compiler's number for a place in the source. A *node* is the
//! event's kernel or marker in the graph that races are judged by.
//!
//! `Findings` collects a launch's mistakes for `sluice check`, one for each *key*: a kind of
//! mistake and the hashes of two lines of source. `CheckedProgram` turns a site into its file and
//! line.

use rustc_hash::FxHashMap;
use sluice_abi::nested::NULL_EVENT;
use sluice_abi::observe::Kind;

use super::findings::{CheckedProgram, Findings, Report};
use super::races::NodeId;

/// At least this many released events are remembered, to say where they were released.
const REMEMBERED: usize = 1 << 19;

/// What a kernel does with an event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EventCall {
    Wait,
    SetStatus,
    Profile,
    Retain,
    Release,
}

/// The device events of one launch, by handle.
#[derive(Default)]
pub struct Events {
    live: FxHashMap<u64, Live>,
    /// The site of each released event's last release. New entries go in the first map. When that
    /// is full it becomes the second, whose old entries are forgotten.
    released: [FxHashMap<u64, u32>; 2],
    /// The user events that have not been set: where each was made, and waited for.
    unset: FxHashMap<u64, (u32, Option<u32>)>,
}

/// An event that has not had its last release.
struct Live {
    references: u32,
    node: NodeId,
    /// The sites that made it, and that last retained it.
    created: u32,
    retained: Option<u32>,
}

impl Events {
    pub fn create(&mut self, handle: u64, node: NodeId, site: u32) {
        self.live.insert(handle, Live { references: 1, node, created: site, retained: None });
    }

    pub fn create_user_event(&mut self, handle: u64, node: NodeId, site: u32) {
        self.create(handle, node, site);
        self.unset.insert(handle, (site, None));
    }

    /// The node of an event, if it is live.
    pub fn node(&self, handle: u64) -> Option<NodeId> {
        self.live.get(&handle).map(|event| event.node)
    }

    /// Applies a kernel's call to the event with this `handle`, and returns its node. If the event
    /// is not live, reports that instead.
    pub fn apply(
        &mut self,
        call: EventCall,
        handle: u64,
        site: u32,
        findings: &mut Findings,
    ) -> Option<NodeId> {
        if call == EventCall::SetStatus {
            self.unset.remove(&handle);
        }
        let Some(event) = self.live.get_mut(&handle) else {
            // Code that may have no event often passes a null one.
            if handle != 0 && handle != NULL_EVENT {
                let released = self.released.iter().find_map(|it| it.get(&handle).copied());
                let sites = [site, released.unwrap_or(site)];
                let key = findings.key(Kind::DeviceEventMisuse, sites);
                findings.add(key, 1, |checked| describe_dead(call, site, released, checked));
            }
            return None;
        };
        let node = event.node;
        match call {
            EventCall::Retain => {
                (event.references, event.retained) = (event.references + 1, Some(site))
            }
            EventCall::Release if event.references > 1 => event.references -= 1,
            EventCall::Release => self.retire(handle, site),
            EventCall::Wait => _ = self.unset.entry(handle).and_modify(|it| it.1 = Some(site)),
            EventCall::SetStatus | EventCall::Profile => {}
        }
        Some(node)
    }

    pub fn report_leaks(&self, findings: &mut Findings) {
        for event in self.live.values() {
            let sites = [event.created, event.retained.unwrap_or(event.created)];
            let mut key = findings.key(Kind::DeviceEventMisuse, sites);
            // The same lines may also use a released event, which must count as another mistake. So
            // one bit of a leak's key is flipped.
            key.1[0] ^= 1;
            findings.add(key, 1, |checked| describe_leak(event, checked));
        }
    }

    pub fn report_unset(&self, findings: &mut Findings) {
        for &(created, awaited) in self.unset.values() {
            let Some(awaited) = awaited else { continue };
            let key = findings.key(Kind::DeviceEventMisuse, [created, awaited]);
            findings.add(key, 1, |checked| Report {
                message: "a user event is waited for, but never set".into(),
                places: vec![
                    checked.place(created, "it is made here"),
                    checked.place(awaited, "it is waited for here"),
                ],
                help: "call `set_user_event_status` on every path, in a kernel that does not wait \
                       for the event"
                    .into(),
            });
        }
    }

    fn retire(&mut self, handle: u64, site: u32) {
        self.live.remove(&handle);
        if self.unset.get(&handle).is_some_and(|(_, awaited)| awaited.is_none()) {
            self.unset.remove(&handle);
        }
        if self.released[0].len() == REMEMBERED {
            self.released.swap(0, 1);
            self.released[0].clear();
        }
        self.released[0].insert(handle, site);
    }
}

fn describe_dead(
    call: EventCall,
    site: u32,
    released: Option<u32>,
    checked: &CheckedProgram,
) -> Report {
    let done = match call {
        EventCall::Wait => "waited for",
        EventCall::SetStatus => "set",
        EventCall::Profile => "profiled",
        EventCall::Retain => "retained",
        EventCall::Release => "released",
    };
    let (message, help) = match released {
        Some(_) if call == EventCall::Release => (
            "a device event is released twice".into(),
            "release each event once, and once more for each `retain_event`",
        ),
        Some(_) => (
            format!("a device event is {done} after its release"),
            "release the event after its last use; if a child uses it, let that child release it",
        ),
        None => (
            format!("a device event that is not live is {done}"),
            "use an event only if the call that makes it returned `CLK_SUCCESS`, and only in the \
             same launch until it is released",
        ),
    };
    let mut places = vec![checked.place(site, format!("it is {done} here"))];
    places.extend(released.map(|site| checked.place(site, "it was already released here")));
    Report { message, places, help: help.into() }
}

fn describe_leak(event: &Live, checked: &CheckedProgram) -> Report {
    let mut places = vec![checked.place(event.created, "it is made here")];
    places.extend(event.retained.map(|site| checked.place(site, "it is retained here")));
    Report {
        message: "a device event is leaked: the launch ends before its last release".into(),
        places,
        help: "call `release_event` once the event is in its last wait list, and once more for \
               each `retain_event`; or ask for no event"
            .into(),
    }
}
