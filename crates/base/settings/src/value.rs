//! The types that settings have, and how each is parsed from an environment variable.

use std::ffi::OsStr;
use std::path::PathBuf;

use log::LevelFilter;
use sluice_abi::compile::Simd;
use sluice_abi::cpu::MAX_VECTOR_WIDTH;

/// A type that a setting can have.
pub(crate) trait Value: Sized {
    /// What a value must be. It ends the warning for a bad one, after the words "must be".
    const EXPECTED: &str;

    fn parse(text: &OsStr) -> Option<Self>;
}

/// `text` without regard to case, or to the `\r` that a file of settings from Windows leaves.
fn normalised(text: &OsStr) -> Option<String> {
    Some(text.to_str()?.trim().to_ascii_lowercase())
}

/// A kind of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    /// The processor.
    Cpu,
    /// The NVIDIA GPUs.
    Gpu,
}

impl Value for DeviceKind {
    const EXPECTED: &str = "`cpu` or `gpu`";

    fn parse(text: &OsStr) -> Option<Self> {
        match normalised(text)?.as_str() {
            "cpu" => Some(Self::Cpu),
            "gpu" => Some(Self::Gpu),
            _ => None,
        }
    }
}

/// Which GPUs a rank of an MPI job is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RankGpus {
    /// Its share of its machine's.
    Own,
    /// The same as a lone process would be.
    All,
}

impl Value for RankGpus {
    const EXPECTED: &str = "`own` or `all`";

    fn parse(text: &OsStr) -> Option<Self> {
        match normalised(text)?.as_str() {
            "own" => Some(Self::Own),
            "all" => Some(Self::All),
            _ => None,
        }
    }
}

impl Value for Simd {
    const EXPECTED: &str = "`sse`, `avx2` or `avx512`";

    fn parse(text: &OsStr) -> Option<Self> {
        match normalised(text)?.as_str() {
            "sse" => Some(Self::Sse),
            "avx2" => Some(Self::Avx2),
            "avx512" => Some(Self::Avx512),
            _ => None,
        }
    }
}

impl Value for LevelFilter {
    const EXPECTED: &str = "`off`, `info` or `debug`";

    /// The `log` crate's other levels are taken too, for those who are used to them.
    fn parse(text: &OsStr) -> Option<Self> {
        normalised(text)?.parse().ok()
    }
}

/// An amount of memory, which is not 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes(pub u64);

impl Value for Bytes {
    const EXPECTED: &str = "a whole number of bytes above 0, or of `K`, `M` or `G`, such as `512M`";

    fn parse(text: &OsStr) -> Option<Self> {
        let text = normalised(text)?;
        let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
        let count: u64 = text.strip_suffix(unit)?.parse().ok()?;
        let scale = match unit.trim_start() {
            "" | "b" => 1,
            "k" | "kb" | "kib" => 1 << 10,
            "m" | "mb" | "mib" => 1 << 20,
            "g" | "gb" | "gib" => 1 << 30,
            _ => return None,
        };
        count.checked_mul(scale).filter(|&bytes| bytes > 0).map(Self)
    }
}

/// A length of time, which is not 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seconds(pub u64);

impl Value for Seconds {
    const EXPECTED: &str = "a whole number of seconds above 0";

    fn parse(text: &OsStr) -> Option<Self> {
        normalised(text)?.parse().ok().filter(|&seconds| seconds > 0).map(Self)
    }
}

/// A number of threads, which is not 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threads(pub usize);

impl Value for Threads {
    const EXPECTED: &str = "a number from 1 to 1024";

    fn parse(text: &OsStr) -> Option<Self> {
        normalised(text)?.parse().ok().filter(|count| (1..=1024).contains(count)).map(Self)
    }
}

/// A number of SIMD lanes, which is a power of two and no more than the compiler can make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Width(pub u32);

impl Value for Width {
    const EXPECTED: &str = "1, 2, 4, 8, 16, 32 or 64";

    fn parse(text: &OsStr) -> Option<Self> {
        let lanes: u32 = normalised(text)?.parse().ok()?;
        (lanes.is_power_of_two() && lanes <= 64).then_some(Self(lanes.min(MAX_VECTOR_WIDTH)))
    }
}

impl Value for String {
    const EXPECTED: &str = "UTF-8 text";

    fn parse(text: &OsStr) -> Option<Self> {
        text.to_str().map(Self::from)
    }
}

impl Value for PathBuf {
    const EXPECTED: &str = "a path";

    fn parse(text: &OsStr) -> Option<Self> {
        Some(text.into())
    }
}
