//! The `out-of-bounds` check: counts and describes accesses outside their objects.
//!
//! Compiled code finds them, with fat pointers: each pointer carries an [`Extent`], its offset in
//! the object that it was made from and that object's size. It skips an access that does not fit,
//! and reports a [`Fault`] with its *site*, the compiler's number for its place in the source.
//!
//! `Findings` collects a launch's mistakes for `sluice check`, one for each *key*: a kind of
//! mistake and its lines of source. `CheckedProgram` is the compiler's table of the sites, and of
//! the *objects*: the arguments, variables and allocations.

use sluice_abi::checks::{Extent, NULL_OBJECT, Object, ObjectKind, SVM_OBJECT, UNKNOWN_OBJECT};
use sluice_abi::observe::Kind;

use super::findings::{CheckedProgram, Findings, Report, coordinates, counted};

/// A skipped read gives 0, so a search for a sentinel may never end. One thread's run of a kernel
/// is ended at this many faults.
const MOST_FAULTS: u64 = 1 << 26;

/// One access that is out of bounds.
pub struct Fault {
    pub site: u32,
    pub extent: Extent,
    pub bytes: u64,
    pub global_id: [u64; 3],
}

/// A thread's count of the faults at each site.
#[derive(Default)]
pub struct Faults {
    counts: Vec<u64>,
    total: u64,
}

impl Faults {
    pub fn is_empty(&self) -> bool {
        self.total == 0
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn is_endless(&self) -> bool {
        self.total >= MOST_FAULTS
    }

    /// Counts a fault. Returns whether it is the first at its site, which the caller reports.
    pub fn count(&mut self, site: u32) -> bool {
        self.total += 1;
        let site = site as usize;
        if site >= self.counts.len() {
            self.counts.resize(site + 1, 0);
        }
        self.counts[site] += 1;
        self.counts[site] == 1
    }

    /// Adds the faults after each site's first to the findings, and starts counting anew.
    pub fn report_counts(&mut self, findings: &mut Findings) {
        self.total = 0;
        for (site, count) in (0..).zip(self.counts.drain(..)).filter(|&(_, count)| count > 1) {
            findings.add_to(findings.key(Kind::OutOfBounds, [site; 2]), count - 1);
        }
    }
}

/// All the faults on one line are one mistake, such as a missing test of the work-item's id. The
/// report describes a write if there is one, since that does more harm than a read.
pub fn report(fault: &Fault, findings: &mut Findings) {
    let key = findings.key(Kind::OutOfBounds, [fault.site; 2]);
    let is_read = findings.message(key).is_some_and(|message| message.starts_with(verb(false)));
    if is_read && findings.checked.site(fault.site).mode.writes {
        findings.revise(key, describe(fault, &findings.checked));
    }
    findings.add(key, 1, |checked| describe(fault, checked));
}

pub fn report_endless(fault: &Fault, findings: &mut Findings) {
    let kernel = &findings.checked.site(fault.site).places[0].function;
    findings.notice(format!(
        "some work-items of `{kernel}` were ended after {MOST_FAULTS} accesses out of bounds"
    ));
}

fn verb(writes: bool) -> &'static str {
    if writes { "write" } else { "read" }
}

fn describe(fault: &Fault, checked: &CheckedProgram) -> Report {
    let Fault { extent: Extent { offset, size, object: number }, bytes, global_id, .. } = *fault;
    let (site, object) = (checked.site(fault.site), checked.object(number));
    let (verb, offset) = (verb(site.mode.writes), offset as i64);
    let name = match number as u32 as u64 {
        NULL_OBJECT => "a pointer".into(),
        UNKNOWN_OBJECT => "all memory".into(),
        SVM_OBJECT => "an SVM allocation".into(),
        _ if object.name.is_empty() => "a private variable".into(),
        _ => format!("`{}`", object.name),
    };
    let is_null = size == 0 && object.kind == ObjectKind::Buffer;
    // The report counts in elements if the access is of exactly one, and otherwise in bytes.
    let unit = Some(object.element_bytes).filter(|&unit| {
        unit > 0 && bytes == unit && size.is_multiple_of(unit) && offset % unit as i64 == 0
    });
    let (access, length) = match unit {
        Some(unit) => {
            (format!("element {}", offset / unit as i64), counted(size / unit, "element"))
        }
        None => (format!("{} at offset {offset}", counted(bytes, "byte")), counted(size, "byte")),
    };
    let message = if is_null {
        format!("{verb} through {name}, which is null")
    } else if offset < 0 {
        format!("{verb} before the start of {name}, which has {length}")
    } else {
        format!("{verb} past the end of {name}, which has {length}")
    };
    let item = coordinates(global_id);
    let label = format!("work-item {item} of `{}` {verb}s {access}", site.places[0].function);
    let callers = checked.callers(fault.site);
    let places = std::iter::once(checked.place(fault.site, label)).chain(callers).collect();
    Report { message, places, help: help(object, &name, is_null, offset < 0) }
}

fn help(object: &Object, name: &str, is_null: bool, is_before: bool) -> String {
    let larger = match object.kind {
        _ if is_null => return "give the pointer memory to point at, or test it first".into(),
        _ if is_before => return "test that the index is not negative before using it".into(),
        ObjectKind::Buffer => format!("make {name} larger; its size is given in bytes"),
        ObjectKind::LocalArgument => format!("ask for more bytes of local memory for {name}"),
        ObjectKind::Variable => format!("declare {name} larger"),
    };
    format!("test the index against the length before using it, or {larger}")
}
