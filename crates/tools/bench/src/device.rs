//! A device that `sluice bench` measures: its driver's library, which of that driver's platforms
//! has it, and what the driver says of it. Each measurement is taken in a process of its own,
//! called a *worker*.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Cpu,
    Gpu,
}

impl Kind {
    pub const ALL: [Self; 2] = [Self::Cpu, Self::Gpu];

    pub fn label(self) -> &'static str {
        match self {
            Self::Cpu => "CPU",
            Self::Gpu => "GPU",
        }
    }
}

/// The first device of one kind on one of a driver's platforms.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DeviceLocation {
    pub platform: usize,
    pub kind: Kind,
}

/// What a driver says of itself and of a device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub platform: String,
    pub vendor: String,
    pub driver_version: String,
    pub device: String,
    pub compute_units: u32,
}

#[derive(Clone)]
pub struct Device {
    /// A short name, which no other device of its kind has.
    pub label: String,
    pub library: PathBuf,
    pub place: DeviceLocation,
    pub description: Description,
    pub tool: Option<Tool>,
}

/// A command of `sluice` under which a worker runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    /// `sluice trace`, which records a timeline of commands.
    Trace,
    /// `sluice check`, which finds a program's mistakes as it runs.
    Check,
}

impl Device {
    /// The same device, as a program meets it under `tool`.
    pub fn under(&self, tool: Tool) -> Self {
        let label = match tool {
            Tool::Trace => "traced",
            Tool::Check => "checked",
        };
        Self { label: label.into(), tool: Some(tool), ..self.clone() }
    }
}
