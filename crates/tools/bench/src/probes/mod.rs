//! The *probes*: the measurements that `sluice bench` can take. Each runs once, in a process of its
//! own, and checks what the device computed.

mod costs;
mod footprint;
mod overlap;
mod process;
mod programs;
mod workload;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::footprint::CHILD_MEMORY;
use crate::cl::Context;
use crate::device::DeviceLocation;
use crate::workload::Workload;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Probe {
    LaunchThenFinish,
    LaunchThenCallback,
    LaunchInAStream,
    ChainAcrossQueues,
    Exchange { bytes: usize },
    FirstResult { cached: bool },
    Pipeline { queues: usize },
    LongestCall(Disturbance),
    PendingCommand,
    PendingChild,
    Growth { launches: usize },
    Commands { count: usize },
    Children { count: usize },
    WaitForUserEvent,
    WaitForKernel,
    Workload(Workload),
    OnCores { cores: usize, workload: Workload },
}

/// What another thread does while a long kernel runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Disturbance {
    Release,
    Build,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Microseconds,
    Bytes,
    PercentOfACore,
    Factor,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Figure {
    pub value: f64,
    /// The checksum of a workload's output.
    pub digest: Option<f64>,
}

impl Probe {
    pub fn run(&self, place: DeviceLocation) -> Result<Figure> {
        let open = || Context::open(place);
        let value = match *self {
            Self::LaunchThenFinish => costs::launch_then_finish(&open()?),
            Self::LaunchThenCallback => costs::launch_then_callback(&open()?),
            Self::LaunchInAStream => costs::launch_in_a_stream(&open()?),
            Self::ChainAcrossQueues => costs::chain_across_queues(&open()?),
            Self::Exchange { bytes } => costs::exchange(&open()?, bytes),
            Self::FirstResult { cached } => costs::first_result(place, cached),
            Self::Pipeline { queues } => overlap::pipeline(&open()?, place.kind, queues),
            Self::LongestCall(disturbance) => overlap::longest_call(&open()?, disturbance),
            Self::PendingCommand => footprint::pending_command(&open()?),
            Self::PendingChild => footprint::pending_child(&open()?, place.kind),
            Self::Growth { launches } => footprint::growth(&open()?, launches),
            Self::Commands { count } => footprint::commands(&open()?, count),
            Self::Children { count } => footprint::children(&open()?, count),
            Self::WaitForUserEvent => footprint::wait_for_user_event(&open()?),
            Self::WaitForKernel => footprint::wait_for_kernel(&open()?),
            Self::Workload(ref workload) => return workload::time(&open()?, workload),
            Self::OnCores { cores, ref workload } => {
                sluice_os::affinity::keep_to_first(cores)?;
                return workload::time(&open()?, workload);
            }
        }?;
        Ok(Figure { value, digest: None })
    }

    pub fn unit(&self) -> Unit {
        match self {
            Self::PendingCommand | Self::PendingChild | Self::Growth { .. } => Unit::Bytes,
            Self::WaitForUserEvent | Self::WaitForKernel => Unit::PercentOfACore,
            _ => Unit::Microseconds,
        }
    }

    pub fn is_nested(&self) -> bool {
        match self {
            Self::PendingChild | Self::Children { .. } => true,
            Self::Workload(workload) | Self::OnCores { workload, .. } => workload.is_nested(),
            _ => false,
        }
    }

    /// Whether a sound driver may take minutes.
    pub fn is_long(&self) -> bool {
        match *self {
            Self::Growth { launches: count }
            | Self::Commands { count }
            | Self::Children { count } => count >= 1_000_000,
            _ => false,
        }
    }
}
