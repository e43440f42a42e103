//! The `endless-loop` check. Compiled code calls in now and then from each loop that goes on for
//! long, and says whether its last trip was *idle*: changed nothing that could end it.
//!
//! No one can tell an endless loop from a long one in general. So a loop that a work-item has been
//! in for a while is reported at once, and the report is withdrawn if the loop ends. It remains
//! only if the process is ended first. But once every thread that runs a kernel has been idle for a
//! while, none is left to end the others' loops, and the hang is certain.
//!
//! A *site* is the compiler's number for a place in the source.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use sluice_abi::checks::SPIN_PERIOD;
use sluice_abi::observe::Kind;

use super::findings::{CheckedProgram, FindingKey, Findings, Report};

/// How long a work-item is in a loop before that is reported.
const SUSPECT_NANOS: u64 = 1_000_000_000;
/// How long a thread is idle before it counts as stuck.
const STUCK_NANOS: u64 = 3_000_000_000;

/// The process's threads that are running checked kernels, and those of them that are stuck. A
/// thread that jumps out of a failed launch stays counted as running, which only makes hangs less
/// certain.
static RUNNING: AtomicU64 = AtomicU64::new(0);
static STUCK: AtomicU64 = AtomicU64::new(0);

/// One call from a loop.
#[derive(Clone, Copy)]
pub struct Spin {
    pub site: u32,
    /// The work-item's first global id.
    pub item: u64,
    /// Its local linear id.
    pub local_id: u32,
    /// It wraps.
    pub trips: u32,
    pub is_idle: bool,
}

/// What a call from a loop shows.
#[derive(PartialEq, Eq)]
pub enum Verdict {
    Nothing,
    /// The loop has become suspect.
    Suspect,
    /// A loop that was suspect has ended.
    Ended,
    /// No thread can go on.
    Hung,
}

/// What one thread knows of the loops that it is running.
#[derive(Default)]
pub struct Loops {
    /// For each site, the one work-item that is followed.
    witnesses: FxHashMap<u32, Witness>,
    /// When it was last seen to get anywhere.
    progressed: u64,
    is_stuck: bool,
}

struct Witness {
    last: Spin,
    since: u64,
    is_suspect: bool,
}

impl Loops {
    pub fn begin(&mut self) {
        RUNNING.fetch_add(1, Relaxed);
    }

    /// Returns the sites of the loops that were suspect.
    pub fn end(&mut self) -> Vec<u32> {
        self.set_stuck(false);
        RUNNING.fetch_sub(1, Relaxed);
        self.witnesses.drain().filter(|(_, it)| it.is_suspect).map(|(site, _)| site).collect()
    }

    pub fn spin(&mut self, spin: Spin, now: u64) -> Verdict {
        let new = || Witness { last: spin, since: now, is_suspect: false };
        let witness = self.witnesses.entry(spin.site).or_insert_with(new);
        let ahead = spin.trips.wrapping_sub(witness.last.trips) as i32;
        let is_witness = spin.local_id == witness.last.local_id;
        let mut verdict = Verdict::Nothing;
        // The witness has left the loop if it has started it again, or if others have overtaken it.
        if is_witness && ahead <= 0 || !is_witness && ahead > SPIN_PERIOD as i32 {
            if std::mem::replace(witness, new()).is_suspect {
                verdict = Verdict::Ended;
            }
        } else if is_witness {
            witness.last = spin;
            if !witness.is_suspect && now - witness.since >= SUSPECT_NANOS {
                (witness.is_suspect, verdict) = (true, Verdict::Suspect);
            }
        }
        let (is_suspect, since) = (witness.is_suspect, witness.since);
        self.progressed = self.progressed.max(if spin.is_idle { since } else { now });
        self.set_stuck(now - self.progressed >= STUCK_NANOS);
        let are_all_stuck = self.is_stuck && STUCK.load(Relaxed) == RUNNING.load(Relaxed);
        if verdict == Verdict::Nothing && is_suspect && are_all_stuck {
            Verdict::Hung
        } else {
            verdict
        }
    }

    fn set_stuck(&mut self, is_stuck: bool) {
        match (std::mem::replace(&mut self.is_stuck, is_stuck), is_stuck) {
            (false, true) => _ = STUCK.fetch_add(1, Relaxed),
            (true, false) => _ = STUCK.fetch_sub(1, Relaxed),
            _ => {}
        }
    }
}

/// A suspicion has a key of its own, so that withdrawing it leaves a certain hang reported.
fn suspicion_key(site: u32, findings: &Findings) -> FindingKey {
    let FindingKey(kind, [line, _]) = findings.key(Kind::EndlessLoop, [site; 2]);
    FindingKey(kind, [line, 0])
}

pub fn suspect(spin: Spin, findings: &mut Findings) {
    let report = describe(spin, "was still in a loop when the program ended", &findings.checked);
    findings.add_provisionally(suspicion_key(spin.site, findings), report);
}

pub fn withdraw(site: u32, findings: &Findings) {
    findings.withdraw(suspicion_key(site, findings));
}

pub fn report_hang(spin: Spin, findings: &mut Findings) {
    findings.add(findings.key(Kind::EndlessLoop, [spin.site; 2]), 1, |checked| {
        describe(spin, "can never leave a loop, so it was ended", checked)
    });
}

fn describe(spin: Spin, what: &str, checked: &CheckedProgram) -> Report {
    let place = checked.place(spin.site, format!("work-item {} spins here", spin.item));
    let help = if spin.is_idle {
        "nothing in the loop changes its condition; if it waits for another work-item, see that \
         one makes the write, and that it is not in another group, which may not have started"
    } else {
        "see that the loop's condition can become false, or else let the program run for longer"
    };
    Report {
        message: format!("`{}` {what}", place.0.function),
        places: std::iter::once(place).chain(checked.callers(spin.site)).collect(),
        help: help.into(),
    }
}
