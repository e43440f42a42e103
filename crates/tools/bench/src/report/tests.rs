//! Tests of the arithmetic and the wording of the results of `sluice bench`, from figures that are
//! made up.
//!
//! A *case* is one benchmark, and a *peer* is another driver. An *outcome* is a driver's figure
//! from each run of a case, or the reason why it has none. A *quotient* is a row that divides one
//! case's figure by another's. A *digest* is a checksum of a kernel's output. A *tool* is `sluice
//! trace` or `sluice check`, under which Sluice is compared with itself.

use std::cell::RefCell;

use super::*;
use crate::cases::{self, Group};
use crate::device::{DeviceLocation, Tool};

fn devices() -> Vec<Device> {
    let device = |label: &str| Device {
        label: label.into(),
        library: "".into(),
        place: DeviceLocation { platform: 0, kind: Kind::Cpu },
        description: Description { device: "<R&D>".into(), ..Default::default() },
        tool: None,
    };
    ["Sluice", "Slow", "Quick"].map(device).into()
}

fn figures(values: &[f64]) -> Outcome {
    Ok(values.iter().map(|&value| Figure { value, digest: Some(value) }).collect())
}

/// The report and the table, if as many of `cases` as there are `outcomes` have those.
fn report(cases: &[Case], devices: &[Device], outcomes: Vec<Vec<Outcome>>) -> (Report, String) {
    let cases = Vec::from_iter(&cases[..outcomes.len()]);
    let (mut outcomes, mut table) = (outcomes.into_iter(), String::new());
    let print = |line: &str| table += &format!("{line}\n");
    let section = Section::measure(&cases, devices, |_| outcomes.next().unwrap(), print);
    (Report { sections: vec![section], ..Report::new(3, &[devices.into()]) }, table)
}

fn costs() -> (Report, String) {
    let hung = || Err(NoFigure::Hung("no result in 1 s".into()));
    let outcomes = vec![
        vec![figures(&[1.0, 9.0, 2.0]), figures(&[64.0]), figures(&[16.0])],
        vec![figures(&[8.0]), figures(&[4.0]), hung()],
        vec![hung(), figures(&[4.0]), hung()],
    ];
    report(&cases::select(&[Group::Costs], &[], &[]).unwrap(), &devices(), outcomes)
}

#[test]
fn ratios_are_to_the_best_peer_that_has_a_figure() {
    let (report, _) = costs();
    let Section { cases, summary, .. } = &report.sections[0];
    let ratios: Vec<_> = cases.iter().map(|row| (row.ratio, row.best_peer.as_deref())).collect();
    assert_eq!(
        ratios,
        [(Some(8.0), Some("Quick")), (Some(0.5), Some("Slow")), (None, Some("Slow"))]
    );
    let summary = summary.as_ref().unwrap();
    assert!((summary.geometric_mean - 2.0).abs() < 1e-12 && summary.worst == 0.5);
    assert_eq!(report.failed_on_sluice(), ["launch_in_a_stream"]);
}

#[test]
fn the_table_gives_each_reason_once() {
    let expected = "\
Launches, transfers and start-up     Sluice       Slow      Quick   speed-up
  launch_then_finish                2.00 µs    64.0 µs    16.0 µs      8.00×
  launch_then_callback              8.00 µs    4.00 µs       hung      0.50×
  launch_in_a_stream                   hung    4.00 µs       hung
  2.00× the best peer (geometric mean of 2); worst 0.50×, in `launch_then_callback`
  In 2 cases, Quick hung: no result in 1 s
  In `launch_in_a_stream`, Sluice hung: no result in 1 s
";
    let (_, table) = costs();
    assert!(table == expected, "{table}");
}

#[test]
fn a_row_is_printed_before_the_next_case_is_measured() {
    let cases = cases::select(&[Group::Costs], &[], &[]).unwrap();
    let steps = RefCell::new(Vec::new());
    let measure = |_: &Case| {
        steps.borrow_mut().push("measure");
        vec![figures(&[1.0]); 3]
    };
    let print = |_: &str| steps.borrow_mut().push("print");
    Section::measure(&[&cases[0], &cases[1]], &devices(), measure, print);
    assert_eq!(steps.take(), ["print", "measure", "print", "measure", "print", "print"]);
}

#[test]
fn the_chart_has_a_bar_for_each_ratio_and_keeps_text_as_text() {
    let chart = chart(&costs().0);
    assert_eq!(chart.matches("<rect class='gain'").count(), 1);
    assert_eq!(chart.matches("<rect class='loss'").count(), 1);
    assert!(chart.contains("&lt;R&amp;D&gt;") && !chart.contains("NaN"), "{chart}");
    assert!(chart.contains(">0.5×<") && chart.contains(">10×<") && !chart.contains(">20×<"));
}

#[test]
fn a_quotient_follows_its_cases() {
    let cases = cases::select(&[], &["command_among".into()], &[]).unwrap();
    let crashed = Err(NoFigure::Crashed("signal 9".into()));
    let outcomes = vec![
        vec![figures(&[2.0]), figures(&[1.0]), figures(&[1.0])],
        vec![figures(&[3.0]), figures(&[4.0]), crashed],
    ];
    let (report, _) = report(&cases, &devices(), outcomes);
    let row = &report.sections[0].cases[2];
    let texts: Vec<_> = row.results.iter().map(|cell| cell.text(row.unit)).collect();
    assert_eq!(texts, ["1.50×", "4.00×", "crashed"]);
}

#[test]
fn with_no_stated_digest_drivers_are_compared_only_if_they_agree() {
    let mut cases = cases::select(&[Group::Nested], &[], &[]).unwrap();
    for case in &mut cases {
        let Probe::Workload(workload) = &mut case.probe else { unreachable!() };
        workload.expected = None;
    }
    let outcomes =
        [[5.0, 5.0, 5.0], [5.0, 5.0, 6.0]].map(|row| row.map(|it| figures(&[it])).into());
    let (report, _) = report(&cases, &devices(), outcomes.into());
    let [same, different] = &report.sections[0].cases[..] else { unreachable!() };
    assert_eq!((same.ratio, different.ratio), (Some(1.0), None));
    assert_eq!(different.remark.as_deref(), Some("the digests differ: 5 and 6"));
}

#[test]
fn a_tool_is_shown_by_what_it_adds() {
    let cases = cases::select(&[Group::Trace], &[], &[]).unwrap();
    let devices = [devices()[0].clone(), devices()[0].under(Tool::Trace)];
    let crashed = Err(NoFigure::Crashed("signal 11".into()));
    let outcomes = [vec![figures(&[1.0]), figures(&[1.5])], vec![figures(&[1.0]), crashed]];
    let (report, table) = report(&cases, &devices, outcomes.into());
    assert!(table.contains("1.00 µs    1.50 µs     500 ns      1.50×\n"));
    assert_eq!(report.failed_on_sluice(), ["launch_then_callback"]);
}
