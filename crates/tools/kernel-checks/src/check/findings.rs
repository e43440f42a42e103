//! Deduplicates what the checks find in one launch, and sends it to the *observer*: the loader
//! layer of `sluice check`.
//!
//! A mistake is identified by its kind and its lines of source. It is sent when it is first seen,
//! so that it survives a crash, and again at the end of the launch if its count or its text has
//! changed. A *site* is the compiler's number for a place in the source.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use sluice_abi::checks::{Checks, Object, Pointer, Site};
use sluice_abi::item_checks::{ItemChecks, SharedAccess, Target, Usage};
use sluice_abi::observe::{Finding, Kind, Message, Observer};
use sluice_abi::place::Place;
use sluice_abi::program::Kernel;
use sluice_device::Observed;

/// The compiler's description of a program's checks.
#[derive(Clone)]
pub struct CheckedProgram {
    checks: Arc<Checks>,
    /// A hash of each site's line.
    lines: Arc<[u64]>,
    items: Arc<[Option<CheckedKernel>]>,
}

/// One kernel's tables for comparing its work-items, in the form that its threads share.
pub struct CheckedKernel {
    pub accesses: Arc<[SharedAccess]>,
    /// How it uses local memory.
    pub local: Option<Usage>,
    pub has_quiet_reads: bool,
    pub sub_group_size: u32,
}

impl CheckedKernel {
    pub fn new(checks: &ItemChecks, sub_group_size: u32) -> Self {
        let local = checks.targets.iter().find(|it| it.0 == Target::Local).map(|it| it.1);
        Self {
            accesses: checks.accesses[..].into(),
            local,
            has_quiet_reads: checks.accesses.iter().any(|it| it.is_quiet),
            sub_group_size: sub_group_size.max(1),
        }
    }
}

impl Deref for CheckedProgram {
    type Target = Checks;

    fn deref(&self) -> &Checks {
        &self.checks
    }
}

impl CheckedProgram {
    pub fn new(checks: Checks, kernels: &[Kernel]) -> Self {
        let line = |site: &Site| match &site.places[0] {
            Place { line: 0, function, .. } => hash(function),
            Place { file, line, text, .. } => hash((file, line, text)),
        };
        let items = checks.kernels.iter().zip(kernels);
        let items =
            items.map(|(own, kernel)| Some(CheckedKernel::new(own.items.as_ref()?, kernel.width)));
        Self {
            lines: checks.sites.iter().map(line).collect(),
            items: items.collect(),
            checks: checks.into(),
        }
    }

    /// The pointers among a kernel's arguments.
    pub fn pointers(&self, kernel: usize) -> &[Pointer] {
        &self.kernels[kernel].pointers
    }

    pub fn site(&self, site: u32) -> &Site {
        &self.sites[site as usize]
    }

    /// The argument, variable or allocation with this number. The bits above the low 32 are flags.
    pub fn object(&self, object: u64) -> &Object {
        &self.objects[object as u32 as usize]
    }

    /// A place for a report, and what happens there.
    pub fn place(&self, site: u32, label: impl Into<String>) -> (Place, String) {
        (self.site(site).places[0].clone(), label.into())
    }

    /// The calls through which a site is reached, as further places for a report.
    pub fn callers(&self, site: u32) -> impl Iterator<Item = (Place, String)> {
        self.site(site).places[1..].iter().map(|place| (place.clone(), "reached from here".into()))
    }

    /// Present if the work-items of this kernel are compared with each other.
    pub fn items(&self, kernel: u32) -> Option<&CheckedKernel> {
        self.items[kernel as usize].as_ref()
    }
}

/// A hash that is the same in every process.
pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// What tells one mistake from another: its kind, and usually the hashes of two lines of source.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FindingKey(pub Kind, pub [u64; 2]);

/// The text of a finding.
pub struct Report {
    pub message: String,
    pub places: Vec<(Place, String)>,
    pub help: String,
}

/// What has been found in one launch.
pub struct Findings {
    pub checked: CheckedProgram,
    observer: &'static Observer,
    /// The id by which the observer knows the launch.
    command: u64,
    known: FxHashMap<FindingKey, Known>,
    notices: Vec<String>,
}

struct Known {
    /// Its `count` is of the occurrences that have not been sent to the observer yet.
    finding: Finding,
    has_changed: bool,
}

impl Findings {
    pub fn new(checked: CheckedProgram, &Observed { observer, command, .. }: &Observed) -> Self {
        Self { checked, observer, command, known: FxHashMap::default(), notices: Vec::new() }
    }

    /// The mistake of one kind on the lines of two sites, in either order, which may be the same.
    pub fn key(&self, kind: Kind, sites: [u32; 2]) -> FindingKey {
        let [one, other] = sites.map(|site| self.checked.lines[site as usize]);
        FindingKey(kind, [one.min(other), one.max(other)])
    }

    pub fn has(&self, key: FindingKey) -> bool {
        self.known.contains_key(&key)
    }

    /// Whether a mistake of this kind involves the line of `site`.
    pub fn has_any_at(&self, kind: Kind, site: u32) -> bool {
        let line = self.checked.lines[site as usize];
        self.known.keys().any(|key| key.0 == kind && key.1.contains(&line))
    }

    /// Counts a mistake. The first time, it is described and sent at once.
    pub fn add(
        &mut self,
        key: FindingKey,
        count: u64,
        describe: impl FnOnce(&CheckedProgram) -> Report,
    ) {
        if self.has(key) {
            return self.add_to(key, count);
        }
        let finding = Finding { count: 0, ..self.send(key, count, describe(&self.checked)) };
        self.known.insert(key, Known { finding, has_changed: false });
    }

    /// Sends what is a mistake only if it is never [withdrawn](Self::withdraw).
    pub fn add_provisionally(&self, key: FindingKey, report: Report) {
        self.send(key, 1, report);
    }

    pub fn withdraw(&self, key: FindingKey) {
        send(self.observer, &Message::Withdrawal(hash(key)));
    }

    fn send(
        &self,
        key: FindingKey,
        count: u64,
        Report { message, places, help }: Report,
    ) -> Finding {
        let (kind, command) = (key.0, self.command);
        let finding = Finding { kind, key: hash(key), count, command, message, places, help };
        send(self.observer, &Message::Finding(finding.clone()));
        finding
    }

    /// Counts a mistake that is known.
    pub fn add_to(&mut self, key: FindingKey, count: u64) {
        if let Some(known) = self.known.get_mut(&key).filter(|_| count > 0) {
            known.finding.count += count;
            known.has_changed = true;
        }
    }

    /// Replaces the text of a mistake that is known.
    pub fn revise(&mut self, key: FindingKey, Report { message, places, help }: Report) {
        if let Some(Known { finding, has_changed }) = self.known.get_mut(&key) {
            (finding.message, finding.places, finding.help) = (message, places, help);
            *has_changed = true;
        }
    }

    /// The message of a mistake that is known.
    pub fn message(&self, key: FindingKey) -> Option<&str> {
        Some(&self.known.get(&key)?.finding.message)
    }

    /// Says that something goes unchecked.
    pub fn notice(&self, text: String) {
        send(self.observer, &Message::Notice(text));
    }

    /// The same, for what each of many groups may say.
    pub fn notice_once(&mut self, text: String) {
        if !self.notices.contains(&text) {
            self.notices.push(text.clone());
            self.notice(text);
        }
    }

    /// Says something that is neither a mistake nor a reason why one may have been missed.
    pub fn remark(&self, text: String) {
        send(self.observer, &Message::Remark(text));
    }

    /// Sends each finding that has changed since it was first sent.
    pub fn conclude(&mut self) {
        for (_, known) in self.known.drain().filter(|(_, known)| known.has_changed) {
            send(self.observer, &Message::Finding(known.finding));
        }
    }
}

fn send(observer: &Observer, message: &Message) {
    if let (Some(send), Ok(bytes)) = (observer.tell, postcard::to_stdvec(message)) {
        // SAFETY: the bytes outlive the call.
        unsafe { send(bytes.as_ptr(), bytes.len()) };
    }
}

/// `count` and a noun, as in "1 byte" and "2 bytes".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// An id in up to three dimensions, without those at the end that are 0.
pub fn coordinates(id: [u64; 3]) -> String {
    match id {
        [x, 0, 0] => x.to_string(),
        [x, y, 0] => format!("({x}, {y})"),
        [x, y, z] => format!("({x}, {y}, {z})"),
    }
}
