//! The devices that a test runs on.

/// What a test's context holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Devices {
    /// The CPU.
    Cpu,
    /// The first GPU.
    Gpu,
    /// The CPU, then every GPU. With no GPU, the test is ignored.
    Both,
}

impl Devices {
    pub(crate) const ALL: [Self; 3] = [Self::Cpu, Self::Gpu, Self::Both];

    pub(crate) fn name(self) -> &'static str {
        ["cpu", "gpu", "both"][self as usize]
    }
}
