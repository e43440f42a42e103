//! What Sluice's OpenCL loader layer records inside the user's program, and the files, called
//! *journals*, that carry it to `sluice check` and `sluice trace`.
//!
//! The command and the layer always come from one release, so these formats may change freely.

pub mod check;
pub mod journal;
pub mod trace;

/// The file name of the layer.
pub const LAYER_NAME: &str = "libsluice_check.so";

/// The environment variable that holds the path of the one driver that the program is shown.
pub const DRIVER_VARIABLE: &str = "SLUICE_LAYER_DRIVER";

/// What the layer does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It writes [`check::Record`]s.
    Check,
    /// It writes [`trace::Record`]s.
    Trace,
}

impl Mode {
    /// Every mode.
    pub const ALL: [Self; 2] = [Self::Check, Self::Trace];

    /// The environment variable that chooses it, by naming the directory for the journals.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Check => "SLUICE_LAYER_CHECK",
            Self::Trace => "SLUICE_LAYER_TRACE",
        }
    }
}
