//! Writes the checker's findings to its *journal*, the file that `sluice check` reads at the end.
//!
//! A mistake is described once, and then only counted. One on the host is identified by its kind
//! and its call stacks. One inside a kernel comes with a key from Sluice's CPU device, which is the
//! same each time that mistake is made. A *notice* says that something went unchecked, and a
//! *remark* is any other line for the summary.
//!
//! Invariant: no other lock is taken, and the C library's allocator is not used, while this
//! module's lock is held. So a signal handler may report.

use std::sync::Mutex;

use sluice_abi::observe::{self, Message};
use sluice_os::PerProcess;
use sluice_record::check::{Finding, Kind, Place, Record};

use crate::Map;
use crate::call_site::CallSite;
use crate::linux::signals::critical::Guard;
use crate::output::Output;

/// One mistake, however often it is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mistake(u64);

/// What to say of a mistake.
pub struct Report {
    pub message: String,
    pub places: Vec<(Place, String)>,
    pub help: String,
}

/// What makes two findings the same mistake.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Host(Kind, Vec<CallSite>),
    Kernel(u64),
}

#[derive(Default)]
struct Findings {
    output: Output,
    mistakes: Map<Key, Mistake>,
    notices: Vec<String>,
    /// Where kernels were launched. Sluice's CPU device knows each by its index here.
    launches: Vec<CallSite>,
    launch_indices: Map<CallSite, u64>,
}

/// A forked child gets its own, and so starts a journal of its own.
static FINDINGS: PerProcess<Mutex<Findings>> = PerProcess::for_preloaded_code();

/// Takes the lock. The guard also defers the program's signal handlers until it is dropped.
fn findings() -> Guard<Findings> {
    Guard::lock(FINDINGS.get_or_default())
}

/// Starts the journal.
pub fn open() {
    drop(findings());
}

/// Says in the journal, if the process has one, that it has been checked to its end.
pub fn close() {
    if let Some(findings) = FINDINGS.existing() {
        Guard::lock(findings).output.append(&Record::Exit);
    }
}

impl Findings {
    /// The mistake that `key` stands for, and whether it is new.
    fn mistake(&mut self, key: Key) -> (Mistake, bool) {
        let next = Mistake(self.mistakes.len() as u64);
        let mistake = *self.mistakes.entry(key).or_insert(next);
        (mistake, mistake == next)
    }
}

/// Counts the mistake of this kind at these sites. `describe` is called the first time only.
pub fn report(kind: Kind, sites: &[&CallSite], describe: impl FnOnce() -> Report) -> Mistake {
    let mut findings = findings();
    let (mistake, is_new) =
        findings.mistake(Key::Host(kind, sites.iter().copied().cloned().collect()));
    if is_new {
        let Report { message, places, help } = describe();
        let finding = Finding { kind, key: None, message, places, help };
        findings.output.append(&Record::Finding(mistake.0, finding));
    }
    findings.output.append(&Record::Count(mistake.0, 1));
    mistake
}

impl Mistake {
    pub fn count_again(self) {
        findings().output.append(&Record::Count(self.0, 1));
    }

    /// Takes back one count. A suspected mistake is reported at once, in case the process ends, and
    /// is withdrawn if the suspicion proves false.
    pub fn withdraw(self) {
        findings().output.append(&Record::Count(self.0, -1));
    }
}

/// Says in the summary that something went unchecked, and the first place where it did.
pub fn notice(text: &str, site: Option<&CallSite>) {
    let mut findings = findings();
    if !findings.notices.iter().any(|given| given == text) {
        findings.notices.push(text.into());
        findings.output.append(&Record::Notice(text.into(), site.map(CallSite::place)));
    }
}

/// The id by which Sluice's CPU device is to refer to a launch from `site`.
pub fn name_launch(site: &CallSite) -> u64 {
    let Findings { launches, launch_indices, .. } = &mut *findings();
    *launch_indices.entry(site.clone()).or_insert_with(|| {
        launches.push(site.clone());
        launches.len() as u64 - 1
    })
}

/// Records what Sluice's CPU device has found.
pub fn relay(message: Message) {
    let observe::Finding { kind, key, count, command, message, places, help } = match message {
        Message::Finding(finding) => finding,
        Message::Notice(text) => return notice(&text, None),
        Message::Remark(text) => return findings().output.append(&Record::Remark(text)),
        Message::Withdrawal(key) => {
            let (mistake, _) = findings().mistake(Key::Kernel(key));
            return mistake.withdraw();
        }
    };
    let mut findings = findings();
    let launch = findings.launches.get(command as usize);
    let launch = launch.map(|site| (site.place(), "the host launched the kernel here".to_owned()));
    let places = places.into_iter().map(|(place, label)| (Place::Kernel(place), label));
    let places = places.chain(launch).collect();
    let finding = Finding { kind: Kind::Kernel(kind), key: Some(key), message, places, help };
    let (Mistake(id), _) = findings.mistake(Key::Kernel(key));
    findings.output.append(&Record::Finding(id, finding));
    findings.output.append(&Record::Count(id, count as i64));
}
