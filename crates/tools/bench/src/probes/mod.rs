//! The *probes*: the measurements that `sluice bench` can take. Each runs once, in a process of its
//! own, and checks what the device computed.
//!
//! A *workload* is a benchmark that is one file of OpenCL C. A *nested* probe uses device-side
//! enqueue, and the kernels that it enqueues are *children*.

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
    /// The time for one launch and `clFinish`.
    LaunchThenFinish,
    /// The time from a launch until its callback has woken the thread.
    LaunchThenCallback,
    /// The time for each of many launches in one queue.
    LaunchInAStream,
    /// The time for each launch in a chain that alternates between two queues.
    ChainAcrossQueues,
    /// The time for a write, a launch and a read.
    Exchange { bytes: usize },
    /// The time from start-up to a kernel's result, with or without the program in a cache.
    FirstResult { cached: bool },
    /// The time to upload, process and download several chunks.
    Pipeline { queues: usize },
    /// The longest enqueue while another thread releases a buffer or builds a program.
    LongestCall(Disturbance),
    /// The memory for each pending launch.
    PendingCommand,
    /// The memory for each pending child.
    PendingChild,
    /// The memory that the process gains over many launches.
    Growth { launches: usize },
    /// The time for each launch, when `count` are pending at once.
    Commands { count: usize },
    /// The time for each child, when `count` are pending at once.
    Children { count: usize },
    /// The processor time used while waiting behind a user event.
    WaitForUserEvent,
    /// The processor time used while waiting for a long kernel.
    WaitForKernel,
    /// The time of a workload's kernel.
    Workload(Workload),
    /// The same, with the process kept to this many cores.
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
