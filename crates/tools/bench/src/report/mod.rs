//! The results of `sluice bench`, and the ratios that are worked out from them. The names of the
//! fields are those that `--json` writes.
//!
//! A row is one benchmark, or *case*, with a cell for Sluice and one for each *peer*, another
//! driver on the same kind of device. A cell has the median of several *rounds*. A *digest* is a
//! checksum of a kernel's output.
//!
//! A case's *probe* is the measurement that gives its figure, and a *workload* is a probe that
//! times a file of OpenCL C. A *quotient* is a further row: one case's figure over another's. A
//! group with a *tool* compares Sluice with itself under `sluice trace` or `sluice check`, in its
//! first two columns.

mod chart;
pub mod table;

use serde::Serialize;

pub use self::chart::chart;
use self::table::Table;
use crate::cases::{Case, Group, Quotient};
use crate::device::{Description, Device, Kind};
use crate::no_figure::NoFigure;
use crate::probes::{Figure, Probe, Unit};
use crate::statistics::{geometric_mean, median};

/// A figure from each round, or why there is none.
pub type Outcome = Result<Vec<Figure>, NoFigure>;

#[derive(Serialize)]
pub struct Report {
    version: &'static str,
    rounds: u16,
    devices: Vec<ReportedDevice>,
    pub sections: Vec<Section>,
}

#[derive(Serialize)]
struct ReportedDevice {
    kind: Kind,
    driver: String,
    #[serde(flatten)]
    description: Description,
}

/// One group of cases on one kind of device.
#[derive(Serialize)]
pub struct Section {
    kind: Kind,
    group: Group,
    cases: Vec<Row>,
    summary: Option<Summary>,
}

#[derive(Serialize)]
struct Summary {
    geometric_mean: f64,
    worst: f64,
    worst_case: String,
    /// How many of the cases have a ratio.
    compared: usize,
}

#[derive(Serialize)]
pub struct Row {
    name: String,
    unit: Unit,
    /// Sluice's first.
    results: Vec<Cell>,
    best_peer: Option<String>,
    /// The best peer's figure over Sluice's.
    ratio: Option<f64>,
    /// What a tool costs, where Sluice is compared with itself under one.
    #[serde(flatten)]
    overhead: Option<Overhead>,
    remark: Option<String>,
}

#[derive(Clone, Copy, Serialize)]
struct Overhead {
    added: f64,
    slowdown: f64,
}

#[derive(Serialize)]
struct Cell {
    driver: String,
    #[serde(flatten)]
    content: Content,
}

#[derive(Clone, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
enum Content {
    Ok {
        value: f64,
        rounds: Vec<f64>,
    },
    #[serde(untagged)]
    Missing(NoFigure),
}

impl Report {
    /// One with no sections yet.
    pub fn new(rounds: u16, devices: &[Vec<Device>]) -> Self {
        let reported = |device: &Device| ReportedDevice {
            kind: device.place.kind,
            driver: device.label.clone(),
            description: device.description.clone(),
        };
        let devices = devices.iter().flatten().map(reported).collect();
        Self { version: env!("CARGO_PKG_VERSION"), rounds, devices, sections: Vec::new() }
    }

    pub fn failed_on_sluice(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for Section { group, cases, .. } in &self.sections {
            let own_columns = 1 + usize::from(group.tool().is_some());
            let has_failed = |row: &&Row| row.results[..own_columns].iter().any(Cell::has_failed);
            names.extend(cases.iter().filter(has_failed).map(|row| row.name.as_str()));
        }
        names
    }

    /// Sluice's device of that kind, and then its peers.
    fn devices_of(&self, kind: Kind) -> impl Iterator<Item = &ReportedDevice> {
        self.devices.iter().filter(move |reported| reported.kind == kind)
    }
}

impl Section {
    /// Has `measure` give the outcome on each device of each of `cases`, which are of one group.
    /// Each line of their table goes to `print` as soon as it is known.
    pub fn measure(
        cases: &[&Case],
        devices: &[Device],
        mut measure: impl FnMut(&Case) -> Vec<Outcome>,
        mut print: impl FnMut(&str),
    ) -> Self {
        let (group, table) = (cases[0].group, Table::new(cases, devices));
        print(&table.header());
        let mut rows = Vec::new();
        for case in cases {
            let printed = rows.len();
            rows.push(Row::measured(case, devices, &measure(case)));
            rows.extend(case.quotient.as_ref().and_then(|it| Row::quotient(it, &rows)));
            rows[printed..].iter().for_each(|row| print(&table.line(row)));
        }
        let summary = Summary::of(&rows).filter(|_| group.has_mean());
        let section = Self { kind: devices[0].place.kind, group, cases: rows, summary };
        table::footer(&section).iter().for_each(|line| print(line));
        section
    }
}

impl Summary {
    fn of(rows: &[Row]) -> Option<Self> {
        let (ratios, names): (Vec<f64>, Vec<&String>) =
            rows.iter().filter_map(|row| Some((row.ratio?, &row.name))).unzip();
        let (&worst, name) = ratios.iter().zip(names).min_by(|a, b| a.0.total_cmp(b.0))?;
        let (geometric_mean, compared) = (geometric_mean(&ratios), ratios.len());
        Some(Self { geometric_mean, worst, worst_case: name.clone(), compared })
    }
}

impl Row {
    fn new(name: &str, unit: Unit, results: Vec<Cell>) -> Self {
        Self {
            name: name.to_owned(),
            unit,
            results,
            best_peer: None,
            ratio: None,
            overhead: None,
            remark: None,
        }
    }

    fn measured(case: &Case, devices: &[Device], outcomes: &[Outcome]) -> Self {
        let cell = |(device, outcome): (&Device, &Outcome)| Cell {
            driver: device.label.clone(),
            content: match outcome {
                Ok(figures) => Content::of(figures.iter().map(|figure| figure.value).collect()),
                Err(why) => Content::Missing(why.clone()),
            },
        };
        let cells = devices.iter().zip(outcomes).map(cell).collect();
        let mut row = Self::new(&case.name, case.probe.unit(), cells);

        let (is_comparable, remark) = compare_digests(&case.probe, outcomes);
        row.remark = remark;
        if case.group.tool().is_some() {
            let both = row.results[0].value().zip(row.results[1].value());
            row.overhead =
                both.map(|(bare, under)| Overhead { added: under - bare, slowdown: under / bare });
        } else if is_comparable && row.unit == Unit::Microseconds {
            // Only times get a ratio, since memory and idle time can be zero.
            let best = row.best_peer().map(|(cell, value)| (cell.driver.clone(), value));
            row.ratio = best.as_ref().zip(row.results[0].value()).map(|(best, ours)| best.1 / ours);
            row.best_peer = best.map(|(driver, _)| driver);
        }
        row
    }

    fn quotient(quotient: &Quotient, rows: &[Self]) -> Option<Self> {
        let cells_of = |name: &str| Some(&rows.iter().find(|row| row.name == name)?.results);
        let divide = |(dividend, divisor): (&Cell, &Cell)| Cell {
            driver: dividend.driver.clone(),
            content: match (&dividend.content, &divisor.content) {
                (Content::Ok { rounds: tops, .. }, Content::Ok { rounds: bottoms, .. }) => {
                    Content::of(
                        tops.iter().zip(bottoms).map(|(top, bottom)| top / bottom).collect(),
                    )
                }
                (missing @ Content::Missing(_), _) | (_, missing) => missing.clone(),
            },
        };
        let pairs = cells_of(&quotient.dividend)?.iter().zip(cells_of(&quotient.divisor)?);
        Some(Self::new(&quotient.name, Unit::Factor, pairs.map(divide).collect()))
    }

    fn best_peer(&self) -> Option<(&Cell, f64)> {
        let peers = self.results[1..].iter().filter_map(|cell| Some((cell, cell.value()?)));
        peers.min_by(|a, b| a.1.total_cmp(&b.1))
    }
}

/// For a workload that states no digest: whether all runs gave the same one, and words on that.
fn compare_digests(probe: &Probe, outcomes: &[Outcome]) -> (bool, Option<String>) {
    let mut digests = outcomes.iter().flatten().flatten().filter_map(|figure| figure.digest);
    match (probe, digests.next()) {
        (Probe::Workload(workload), Some(first)) if workload.expected.is_none() => {
            match digests.find(|&other| !workload.digests_agree(other, first)) {
                Some(other) => (false, Some(format!("the digests differ: {first} and {other}"))),
                None => (true, Some(format!("no `expect`; every run gave the digest {first}"))),
            }
        }
        _ => (true, None),
    }
}

impl Content {
    fn of(rounds: Vec<f64>) -> Self {
        Self::Ok { value: median(&rounds).expect("there is at least one round"), rounds }
    }
}

impl Cell {
    fn value(&self) -> Option<f64> {
        match self.content {
            Content::Ok { value, .. } => Some(value),
            Content::Missing(_) => None,
        }
    }

    fn has_failed(&self) -> bool {
        !matches!(self.content, Content::Ok { .. } | Content::Missing(NoFigure::NotRun(_)))
    }

    fn text(&self, unit: Unit) -> String {
        match &self.content {
            Content::Ok { value, .. } => quantity(*value, unit),
            Content::Missing(why) => why.status().to_owned(),
        }
    }
}

fn quantity(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Microseconds => sluice_text::time(value * 1e3),
        Unit::Bytes => sluice_text::bytes(value),
        Unit::PercentOfACore => sluice_text::number(value) + "%",
        Unit::Factor => sluice_text::number(value) + "×",
    }
}

#[cfg(test)]
mod tests;
