//! The results of `sluice bench` as tables for the terminal, with a column for Sluice and one for
//! each *peer*, another driver on the same kind of device.
//!
//! A *section* is one group of benchmarks, or *cases*, on one kind of device. Each figure is the
//! median of several runs, or *rounds*. A group with a *tool* compares Sluice with itself under
//! `sluice trace` or `sluice check`, and shows what that adds.

use sluice_text::align;

use super::{Content, Report, Section, quantity};
use crate::device::Kind;
use crate::probes::Unit;

pub fn table(report: &Report) -> String {
    let mut blocks = Vec::new();
    for kind in Kind::ALL {
        let sections: Vec<_> = report.sections.iter().filter(|it| it.kind == kind).collect();
        if !sections.is_empty() {
            blocks.push(heading(report, kind));
            blocks.extend(sections.into_iter().map(section));
        }
    }
    blocks.join("\n\n") + "\n"
}

fn heading(report: &Report, kind: Kind) -> String {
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
    lines.join("\n")
}

fn section(section: &Section) -> String {
    let has_ratios = section.cases.iter().any(|row| row.ratio.is_some());
    let mut header = vec![section.group.title().to_owned()];
    header.extend(section.cases[0].results.iter().map(|cell| cell.driver.clone()));
    header.extend(has_ratios.then(|| "speed-up".into()));
    if section.group.tool().is_some() {
        header.extend(["added".into(), "slowdown".into()]);
    }

    let mut grid = vec![header];
    grid.extend(section.cases.iter().map(|row| {
        let mut line = vec![format!("  {}", row.name)];
        line.extend(row.results.iter().map(|cell| cell.text(row.unit)));
        line.extend(row.ratio.map(|ratio| quantity(ratio, Unit::Factor)));
        if let Some(overhead) = row.overhead {
            line.extend([
                quantity(overhead.added, row.unit),
                quantity(overhead.slowdown, Unit::Factor),
            ]);
        }
        line
    }));
    let mut lines = align(&grid);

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
    lines.join("\n")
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
