//! Takes each benchmark's figure in several *rounds*, each in a new process. The drivers are
//! interleaved in a rotating order, so that drift in the machine's speed falls on all alike.
//!
//! A *case* is one benchmark, its *probe* is the measurement, and a *worker* is the process that
//! takes it. A group of cases with a *tool* compares Sluice with itself under `sluice trace` or
//! `sluice check`, and not with other drivers. A *nested* probe uses device-side enqueue.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::cases::Case;
use crate::device::Device;
use crate::no_figure::NoFigure;
use crate::probes::{Figure, Probe};
use crate::report::{Outcome, Report, Section, table};
use crate::worker;

const PROGRESS: &str = "{bar:30.cyan/dim} {percent:>3}%  {elapsed:>3}  {wide_msg}";

/// Each list in `devices` is of one kind, with Sluice first. The lines of the tables go to `print`
/// as they become known.
pub fn measure(
    cases: &[Case],
    devices: &[Vec<Device>],
    rounds: u16,
    time_limit: Duration,
    mut print: impl FnMut(&str),
) -> Report {
    let mut plan = Vec::new();
    for devices in devices {
        let sluice = &devices[0];
        let cases: Vec<_> = cases.iter().filter(|case| case.suits(sluice.place.kind)).collect();
        for group in cases.chunk_by(|one, next| one.group == next.group) {
            let with_tool = |tool| vec![sluice.clone(), sluice.under(tool)];
            plan.push((group.to_vec(), group[0].group.tool().map_or(devices.clone(), with_tool)));
        }
    }
    let cells: usize = plan.iter().map(|(cases, devices)| cases.len() * devices.len()).sum();
    let style = ProgressStyle::with_template(PROGRESS).expect("the template is valid");
    let progress = ProgressBar::new(cells as u64 * u64::from(rounds));
    progress.set_style(style.progress_chars("━╸─"));

    // The bar may be on the same terminal, so it makes way for each line.
    let mut print = |line: &str| progress.suspend(|| print(line));
    let (mut report, mut last_kind) = (Report::new(rounds, devices), None);
    for (cases, devices) in &plan {
        let kind = devices[0].place.kind;
        if last_kind != Some(kind) {
            if last_kind.replace(kind).is_some() {
                print("");
            }
            table::heading(&report, kind).iter().for_each(|line| print(line));
        }
        print("");
        let measure =
            |case: &Case| measure_in_rotation(case, devices, rounds, time_limit, &progress);
        report.sections.push(Section::measure(cases, devices, measure, &mut print));
    }
    progress.finish_and_clear();
    report
}

/// The outcome of `case` on each device. One that has failed is not tried again.
fn measure_in_rotation(
    case: &Case,
    devices: &[Device],
    rounds: u16,
    time_limit: Duration,
    progress: &ProgressBar,
) -> Vec<Outcome> {
    let mut outcomes: Vec<Outcome> = vec![Ok(Vec::new()); devices.len()];
    for round in 0..usize::from(rounds) {
        // No driver always goes first, or always follows the same one.
        for index in (0..devices.len()).map(|turn| (round + turn) % devices.len()) {
            let Device { label, place, .. } = &devices[index];
            progress.set_message(format!("{} on {label}, {}", case.name, place.kind.label()));
            if let Ok(figures) = &mut outcomes[index] {
                match take_figure(&case.probe, &devices[index], round, time_limit) {
                    Ok(figure) => figures.push(figure),
                    Err(why) => outcomes[index] = Err(why),
                }
            }
            progress.inc(1);
        }
    }
    outcomes
}

fn take_figure(
    probe: &Probe,
    device: &Device,
    round: usize,
    time_limit: Duration,
) -> Result<Figure, NoFigure> {
    // Ending the process does not always free the GPU, so a time limit is not enough.
    if probe.is_nested() && device.description.vendor.contains("NVIDIA") {
        return Err(NoFigure::NotRun("nested kernels can hang the GPU under this driver".into()));
    }
    let time_limit = if probe.is_long() { 10 * time_limit } else { time_limit };
    // This probe times start-up with the program in the driver's cache, so an extra run puts it
    // there.
    if round == 0 && *probe == (Probe::FirstResult { cached: true }) {
        worker::measure(device, probe, time_limit)?;
    }
    worker::measure(device, probe, time_limit)
}
