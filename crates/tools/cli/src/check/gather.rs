//! Merges the *journals*, the files in which each of the program's processes recorded its mistakes,
//! into one report for each mistake.
//!
//! The records come from the *layer*, the library that `sluice check` puts between the program and
//! the driver, and from the checks that Sluice's CPU device runs inside kernels.

use std::collections::{BTreeMap, HashMap};
use std::io;

use sluice_record::check::{self, Kind, Record};
use sluice_record::journal::Journal;

use super::lines::{Location, Symbols};

/// All that a run of `sluice check` has to report.
#[derive(Default)]
pub struct Outcome {
    pub findings: Vec<Finding>,
    pub notices: Vec<Notice>,
    /// The processes that did not call `exit`, and so may have left something unchecked.
    pub unfinished: Vec<u32>,
}

/// One mistake, however often it was made.
pub struct Finding {
    pub kind: Kind,
    pub message: String,
    /// The main one first, each with what happens there.
    pub locations: Vec<(Location, String)>,
    pub help: String,
    pub count: i64,
}

/// Something that went unchecked, or another remark of the summary.
pub struct Notice {
    pub text: String,
    pub location: Option<Location>,
    /// Whether a mistake may have been missed.
    pub is_gap: bool,
}

/// What makes two findings one mistake: the key that Sluice's CPU device gave it, or else its kind
/// and its source lines. Addresses would not do, since one line may compile to many.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Given(u64),
    Lines(Kind, Vec<String>),
}

impl Outcome {
    pub fn of(journals: &[Journal]) -> io::Result<Self> {
        let (mut outcome, mut symbols) = (Self::default(), Symbols::default());
        let mut indices = HashMap::new();
        for journal in journals {
            // A journal describes each finding once, under an id. Later records add to its count,
            // or take from it if the layer learns that it was no mistake after all.
            let mut counted = BTreeMap::<u64, (Option<check::Finding>, i64)>::new();
            let mut has_exited = false;
            for record in journal.records() {
                match record? {
                    Record::Finding(id, finding) => {
                        counted.entry(id).or_default().0 = Some(finding)
                    }
                    Record::Count(id, change) => counted.entry(id).or_default().1 += change,
                    Record::Notice(text, _) | Record::Remark(text)
                        if outcome.notices.iter().any(|it| it.text == text) => {}
                    Record::Notice(text, place) => {
                        let location = place.map(|place| symbols.locate(place));
                        outcome.notices.push(Notice { text, location, is_gap: true });
                    }
                    Record::Remark(text) => outcome.add_remark(text),
                    Record::Exit => has_exited = true,
                }
            }
            if !has_exited {
                outcome.unfinished.push(journal.process);
            }
            for (finding, count) in counted.into_values() {
                // A count of 0 withdraws a finding. If it is of a kind that is never withdrawn, the
                // process crashed before the count was recorded.
                let Some(finding) = finding.filter(|it| count > 0 || !it.kind.may_be_withdrawn())
                else {
                    continue;
                };
                let check::Finding { kind, key, message, places, help } = finding;
                let locations: Vec<_> = places
                    .into_iter()
                    .map(|(place, label)| (symbols.locate(place), label))
                    .collect();
                let mut lines: Vec<_> =
                    locations.iter().map(|(it, _)| it.line.to_string()).collect();
                lines.sort();
                let identity = key.map_or(Identity::Lines(kind, lines), Identity::Given);
                let index = *indices.entry(identity).or_insert_with(|| {
                    outcome.findings.push(Finding { kind, message, locations, help, count: 0 });
                    outcome.findings.len() - 1
                });
                outcome.findings[index].count += count.max(1);
            }
        }
        Ok(outcome)
    }

    /// Adds a reason why a mistake may have been missed.
    pub fn add_gap(&mut self, text: String) {
        self.notices.push(Notice { text, location: None, is_gap: true });
    }

    pub fn add_remark(&mut self, text: String) {
        self.notices.push(Notice { text, location: None, is_gap: false });
    }

    /// Whether the whole run was checked.
    pub fn is_complete(&self) -> bool {
        !self.notices.iter().any(|notice| notice.is_gap)
    }
}
