//! The results of `sluice bench` as tables for the terminal, with a column for Sluice and one for
//! each *peer*, another driver on the same kind of device.
//!
//! A *section* is one group of benchmarks, or *cases*, on one kind of device. Each figure is the
//! median of several runs, or *rounds*. A group with a *tool* compares Sluice with itself under
//! `sluice trace` or `sluice check`, and shows what that adds.
//!
//! Rows are printed as they are measured, so the columns are laid out before there is any figure.

use sluice_text::Columns;

use super::{Content, Report, Row, Section, quantity};
use crate::cases::Case;
use crate::device::{Device, Kind};
use crate::probes::Unit;

/// The lines that go before the sections of one kind of device.
pub fn heading(report: &Report, kind: Kind) -> Vec<String> {
    let mut lines = vec![match report.rounds {
        1 => format!("{}, one round", kind.label()),
        rounds => format!("{}, the median of {rounds} rounds", kind.label()),
    }];
    lines.extend(report.devices_of(kind).map(|reported| {
        let (driver, it) = (&reported.driver, &reported.description);
        format!("  {driver} {}: {}, {} units", it.driver_version, it.device, it.compute_units)
    }));
    if report.devices_of(kind).count() == 1 {
        lines.push("  No other driver has such a device. `--peer` adds one.".into());
    }
    lines
}

/// The layout of one section's table.
pub struct Table {
    header: Vec<String>,
    columns: Columns,
}

impl Table {
    /// The cases are of one group.
    pub fn new(cases: &[&Case], devices: &[Device]) -> Self {
        let group = cases[0].group;
        let mut header = vec![group.title().to_owned()];
        header.extend(devices.iter().map(|device| device.label.clone()));
        let has_times = cases.iter().any(|case| case.probe.unit() == Unit::Microseconds);
        if group.tool().is_some() {
            header.extend(["added".into(), "slowdown".into()]);
        } else if devices.len() > 1 && has_times {
            header.push("speed-up".into());
        }
        let quotients = cases.iter().filter_map(|case| Some(&case.quotient.as_ref()?.name));
        let names = cases.iter().map(|case| &case.name).chain(quotients);
        let rows = names.map(|name| vec![format!("  {name}")]).chain([header.clone()]);
        Self { columns: Columns::fitting(&Vec::from_iter(rows)), header }
    }

    pub fn header(&self) -> String {
        self.columns.line(&self.header)
    }

    pub fn line(&self, row: &Row) -> String {
        let mut cells = vec![format!("  {}", row.name)];
        cells.extend(row.results.iter().map(|cell| cell.text(row.unit)));
        cells.extend(row.ratio.map(|ratio| quantity(ratio, Unit::Factor)));
        if let Some(overhead) = row.overhead {
            cells.extend([
                quantity(overhead.added, row.unit),
                quantity(overhead.slowdown, Unit::Factor),
            ]);
        }
        self.columns.line(&cells)
    }
}

/// The lines that go below a section's last row.
pub fn footer(section: &Section) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(summary) = section.summary.as_ref().filter(|summary| summary.compared > 1) {
        lines.push(format!(
            "  {} the best peer (geometric mean of {}); worst {}, in `{}`",
            quantity(summary.geometric_mean, Unit::Factor),
            summary.compared,
            quantity(summary.worst, Unit::Factor),
            summary.worst_case,
        ));
    }
    lines.extend(notes(section));
    lines
}

/// Why figures are missing, with each driver's reason given once.
fn notes(section: &Section) -> Vec<String> {
    let mut reasons: Vec<(String, Vec<&str>)> = Vec::new();
    for row in section.cases.iter().filter(|row| row.unit != Unit::Factor) {
        let missing = row.results.iter().filter_map(|cell| match &cell.content {
            Content::Ok { .. } => None,
            Content::Missing(why) => Some(format!("{} {why}", cell.driver)),
        });
        for reason in missing.chain(row.remark.clone()) {
            match reasons.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, names)) => names.push(&row.name),
                None => reasons.push((reason, vec![&row.name])),
            }
        }
    }
    let note = |(reason, names): (String, Vec<&str>)| match names[..] {
        [name] => format!("  In `{name}`, {reason}"),
        _ => format!("  In {} cases, {reason}", names.len()),
    };
    reasons.into_iter().map(note).collect()
}
