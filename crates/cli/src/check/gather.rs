//! Merges the journals of every process into one report for each mistake.

use std::collections::{BTreeMap, HashMap};
use std::io;

use sluice_record::check::{self, Kind, Record};
use sluice_record::journal::Journal;

use super::lines::{Location, Symbols};

#[derive(Default)]
pub struct Outcome {
    pub findings: Vec<Finding>,
    pub notices: Vec<Notice>,
}

pub struct Finding {
    pub kind: Kind,
    pub message: String,
    /// The main one first, each with what happens there.
    pub locations: Vec<(Location, String)>,
    pub help: String,
    pub count: i64,
}

/// Something that went unchecked.
pub struct Notice {
    pub text: String,
    pub location: Option<Location>,
}

/// What makes two findings one mistake. A line may be at many addresses, and have many callers.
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
            let mut counted = BTreeMap::<u64, (Option<check::Finding>, i64)>::new();
            for record in journal.records() {
                match record? {
                    Record::Finding(id, finding) => {
                        counted.entry(id).or_default().0 = Some(finding)
                    }
                    Record::Count(id, change) => counted.entry(id).or_default().1 += change,
                    Record::Notice(text, _) if outcome.notices.iter().any(|it| it.text == text) => {
                    }
                    Record::Notice(text, place) => {
                        let location = place.map(|place| symbols.locate(place));
                        outcome.notices.push(Notice { text, location });
                    }
                }
            }
            for (finding, count) in counted.into_values() {
                // The CPU device never withdraws one, though a crash may come before its count.
                let Some(finding) = finding.filter(|it| count > 0 || it.key.is_some()) else {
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
}
