//! The list of `sluice bench`'s cases, and the user's choice among them.
//!
//! A *case* is one row of the results. Its *probe* is the measurement that gives its figure.
//! Sluice's *peers* are the other drivers that it is compared with.
//!
//! A *workload* is a benchmark that is one file of OpenCL C. *Nested* kernels use device-side
//! enqueue, and the kernels that they enqueue are *children*. Two of Sluice's tools are measured
//! too: `sluice trace` records a timeline, and `sluice check` finds a program's mistakes as it
//! runs.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::device::{Kind, Tool};
use crate::probes::{Disturbance, Probe};
use crate::workload::Workload;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Group {
    /// Launches, callbacks, transfers and start-up
    Costs,
    /// Workloads whose kernels enqueue kernels
    Nested,
    /// Workloads of ordinary kernels
    Kernels,
    /// Work on several queues, and calls from several threads
    Overlap,
    /// Memory and time at millions of commands and children, and the cost of waiting
    Footprint,
    /// One kernel, from one core to all
    Scaling,
    /// What `sluice trace` adds to each command
    Trace,
    /// How much `sluice check` slows the kernel workloads
    Check,
    /// Every group
    All,
    /// The user's own workloads
    #[value(skip)]
    Files,
}

impl Group {
    pub fn title(self) -> &'static str {
        match self {
            Self::Costs => "Launches, transfers and start-up",
            Self::Nested => "Nested kernels",
            Self::Kernels => "Kernels",
            Self::Overlap => "Overlap",
            Self::Footprint => "Footprint",
            Self::Scaling => "Scaling",
            Self::Trace => "Under `sluice trace`",
            Self::Check => "Under `sluice check`",
            Self::All => "Everything",
            Self::Files => "Your workloads",
        }
    }

    /// For a group that measures what a tool costs, that tool. Sluice is then compared with itself
    /// under the tool, and not with its peers.
    pub fn tool(self) -> Option<Tool> {
        match self {
            Self::Trace => Some(Tool::Trace),
            Self::Check => Some(Tool::Check),
            _ => None,
        }
    }

    /// Whether its cases are alike enough for a mean to say something.
    pub fn has_mean(self) -> bool {
        matches!(self, Self::Costs | Self::Nested | Self::Kernels | Self::Files)
    }
}

pub struct Case {
    pub group: Group,
    pub name: String,
    pub probe: Probe,
    /// A figure that is worked out from this case and an earlier one.
    pub quotient: Option<Quotient>,
}

/// One case's figure over another's, on the same device.
pub struct Quotient {
    pub name: String,
    pub dividend: String,
    pub divisor: String,
}

impl Case {
    fn new(group: Group, name: &str, probe: Probe) -> Self {
        Self { group, name: name.to_owned(), probe, quotient: None }
    }

    /// Adds a row `name`: this case's figure over that of `other`.
    fn over(self, other: &str, name: &str) -> Self {
        let (name, dividend, divisor) = (name.into(), self.name.clone(), other.into());
        Self { quotient: Some(Quotient { name, dividend, divisor }), ..self }
    }

    /// Adds a row `name`: the figure of `other` over this case's.
    fn under(self, other: &str, name: &str) -> Self {
        let (name, dividend, divisor) = (name.into(), other.into(), self.name.clone());
        Self { quotient: Some(Quotient { name, dividend, divisor }), ..self }
    }

    pub fn suits(&self, kind: Kind) -> bool {
        match self.probe {
            _ if self.group == Group::Check => kind == Kind::Cpu,
            Probe::OnCores { .. } => kind == Kind::Cpu,
            Probe::WaitForKernel => kind == Kind::Gpu,
            _ => true,
        }
    }
}

/// The cases in `groups` whose names contain one of `texts`, and then those of the user's `files`.
pub fn select(groups: &[Group], texts: &[String], files: &[PathBuf]) -> Result<Vec<Case>> {
    let groups = match (groups, texts, files) {
        ([], [], []) => &[Group::Costs, Group::Nested],
        ([], _, []) => &[Group::All][..],
        _ => groups,
    };
    let mut cases = built_in();
    cases.retain(|case| groups.contains(&case.group) || groups.contains(&Group::All));
    for path in files {
        let name = sluice_text::printable(&path.to_string_lossy());
        cases.push(Case::new(Group::Files, &name, Probe::Workload(Workload::read(path)?)));
    }
    for text in texts {
        let is_found = cases.iter().any(|case| case.name.contains(text));
        ensure!(is_found, "no case has `{text}` in its name");
    }
    cases.retain(|case| texts.is_empty() || texts.iter().any(|text| case.name.contains(text)));
    Ok(cases)
}

fn built_in() -> Vec<Case> {
    let workload = |group| move |(name, it)| Case::new(group, name, Probe::Workload(it));
    let mut cases = Vec::from(launches(Group::Costs));
    cases.extend(transfers_and_start_up());
    cases.extend(Workload::nested().map(workload(Group::Nested)));
    cases.extend(Workload::kernels().map(workload(Group::Kernels)));
    cases.extend(overlap());
    cases.extend(footprint());
    cases.extend(scaling(std::thread::available_parallelism().map_or(1, usize::from)));
    cases.extend(launches(Group::Trace));
    cases.extend(Workload::kernels().map(workload(Group::Check)));
    cases
}

fn launches(group: Group) -> [Case; 4] {
    let case = |name, probe| Case::new(group, name, probe);
    [
        case("launch_then_finish", Probe::LaunchThenFinish),
        case("launch_then_callback", Probe::LaunchThenCallback),
        case("launch_in_a_stream", Probe::LaunchInAStream),
        case("chain_across_two_queues", Probe::ChainAcrossQueues),
    ]
}

fn transfers_and_start_up() -> [Case; 4] {
    let case = |name, probe| Case::new(Group::Costs, name, probe);
    [
        case("write_launch_read_4k", Probe::Exchange { bytes: 4 << 10 }),
        case("write_launch_read_256m", Probe::Exchange { bytes: 256 << 20 }),
        case("first_result_cold", Probe::FirstResult { cached: false }),
        case("first_result_cached", Probe::FirstResult { cached: true }),
    ]
}

fn overlap() -> [Case; 4] {
    let case = |name, probe| Case::new(Group::Overlap, name, probe);
    [
        case("pipeline_on_one_queue", Probe::Pipeline { queues: 1 }),
        case("pipeline_on_three_queues", Probe::Pipeline { queues: 3 })
            .under("pipeline_on_one_queue", "gain_from_three_queues"),
        case("longest_call_during_release", Probe::LongestCall(Disturbance::Release)),
        case("longest_call_during_build", Probe::LongestCall(Disturbance::Build)),
    ]
}

fn footprint() -> [Case; 9] {
    let case = |name, probe| Case::new(Group::Footprint, name, probe);
    [
        case("pending_command", Probe::PendingCommand),
        case("pending_child", Probe::PendingChild),
        case("growth_over_10m_launches", Probe::Growth { launches: 10_000_000 }),
        case("command_among_100k", Probe::Commands { count: 100_000 }),
        case("command_among_1m", Probe::Commands { count: 1_000_000 })
            .over("command_among_100k", "command_1m_over_100k"),
        case("child_among_100k", Probe::Children { count: 100_000 }),
        case("child_among_1m", Probe::Children { count: 1_000_000 })
            .over("child_among_100k", "child_1m_over_100k"),
        case("wait_for_user_event", Probe::WaitForUserEvent),
        case("wait_for_kernel", Probe::WaitForKernel),
    ]
}

/// `mandelbrot` on 1, 2, 4 and so on, up to `all` cores.
fn scaling(all: usize) -> impl Iterator<Item = Case> {
    const ON_ONE: &str = "mandelbrot_on_1_core";
    let (_, workload) = Workload::kernels()
        .find(|&(name, _)| name == "mandelbrot")
        .expect("`benchmarks/kernels` has `mandelbrot.cl`");
    let counts = (0..).map(|power| 1 << power).take_while(move |&cores| cores < all).chain([all]);
    counts.map(move |cores| {
        let probe = Probe::OnCores { cores, workload: workload.clone() };
        match cores {
            1 => Case::new(Group::Scaling, ON_ONE, probe),
            _ => Case::new(Group::Scaling, &format!("mandelbrot_on_{cores}_cores"), probe)
                .under(ON_ONE, &format!("gain_from_{cores}_cores")),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn groups_of(groups: &[Group], texts: &[&str]) -> Vec<Group> {
        let texts: Vec<_> = texts.iter().map(ToString::to_string).collect();
        let mut found: Vec<_> =
            select(groups, &texts, &[]).unwrap().iter().map(|case| case.group).collect();
        found.dedup();
        found
    }

    #[test]
    fn a_name_is_sought_in_every_group_unless_one_is_given() {
        assert_eq!(groups_of(&[], &[]), [Group::Costs, Group::Nested]);
        assert_eq!(groups_of(&[], &["mandelbrot"]), [Group::Kernels, Group::Scaling, Group::Check]);
        assert_eq!(groups_of(&[Group::Scaling], &["mandelbrot"]), [Group::Scaling]);
    }

    #[test]
    fn scaling_doubles_and_ends_on_all_cores() {
        let names = |all| scaling(all).map(|case| case.name[14..].to_owned()).collect::<Vec<_>>();
        assert_eq!(names(1), ["1_core"]);
        assert_eq!(names(4), ["1_core", "2_cores", "4_cores"]);
        assert_eq!(names(6), ["1_core", "2_cores", "4_cores", "6_cores"]);
    }
}
