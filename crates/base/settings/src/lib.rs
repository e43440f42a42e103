//! The `SLUICE_*` environment settings.
//!
//! The one table below yields the parser, `docs/settings.md`, `--help` and the man page. Users rely
//! on the names, so those must not change. An entry `field: Type = NAME` becomes an optional field
//! of `Settings`, read from `SLUICE_NAME`. A *child kernel* is one that another kernel enqueues.

#[macro_use]
mod table;
pub mod unknown;
mod value;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;
use std::sync::OnceLock;

use log::LevelFilter;
use sluice_abi::compile::Simd;

pub use table::{BadValue, Setting, manual};
pub use value::{Bytes, DeviceKind, RankGpus, Seconds, Threads, Width};

settings! {
    /// Shows programs only this kind of device, and has it answer a request for any type. The CPU then reports that it is a GPU, unless the program asks for a CPU.
    device: DeviceKind = DEVICE, default "every device";

    /// The platform's name, for programs that pick their vendor by name.
    platform_name: String = PLATFORM_NAME, default "`Sluice`";

    /// Where compiled programs are kept. It is always safe to delete.
    cache_dir: PathBuf = CACHE_DIR, default "`$XDG_CACHE_HOME/sluice`, or `~/.cache/sluice`";

    /// The most that the cache holds. What has gone unused for longest makes room.
    cache_size: Bytes = CACHE_SIZE, default "`1G`";

    /// How long the compiler may take over one program, or one kernel at its launch. A build or a launch that needs longer fails.
    build_seconds: Seconds = BUILD_SECONDS, default "`600`";

    /// The most memory that the compiler may use for one program, or one kernel at its launch. A build or a launch that needs more fails.
    build_memory: Bytes = BUILD_MEMORY, default "`8G`";

    /// The most memory that a device reports, for programs that take all that they are offered.
    memory: Bytes = MEMORY, default "half of the host's for the CPU, and nearly all of a GPU's";

    /// The most memory that pending child kernels may need. A launch that needs more fails. A GPU, which runs more of them at once, may also use a reserve beyond it.
    child_memory: Bytes = CHILD_MEMORY, default "a quarter of the device's memory, at most `4G`";

    /// How many threads run kernels on the CPU.
    threads: Threads = THREADS, default "one for each processor that the process may use, shared out among MPI ranks";

    /// Which GPUs an MPI rank is shown: its `own` share of its machine's, or `all` of them.
    rank_gpus: RankGpus = RANK_GPUS, default "`own`";

    /// How many work-items the CPU runs side by side. `1` gives scalar code, and `64` the widest that there is, 32.
    vector_width: Width = VECTOR_WIDTH, default "chosen for each kernel";

    /// The newest vector instructions to use. What the processor lacks is never used.
    simd: Simd = SIMD, default "the best that the processor has";

    /// What the driver logs to standard error: `info` for builds and cache hits, and `debug` also for launches and data moved between memories.
    log: LevelFilter = LOG, default "`off`";
}

/// Set where Sluice, and not the user, has chosen the CPU on a machine with no GPU. The CPU then
/// reports its own type until the program asks for a GPU.
pub const CPU_BY_DEFAULT: &str = "SLUICE_INTERNAL_CPU_BY_DEFAULT";

/// This process's settings, read once. A bad value gets one warning, and the default.
pub fn get() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        let (settings, bad_values) = Settings::read(std::env::var_os);
        bad_values.iter().for_each(|bad| warn(format_args!("{bad}; using the default")));
        unknown::warn();
        settings
    })
}

fn warn(message: impl Display) {
    // The application's standard error may be closed, and `eprintln` would then panic.
    let _ = std::io::stderr().write_all(format!("sluice: {message}\n").as_bytes());
}

impl Settings {
    /// The cap on the memory of pending child kernels (those that kernels enqueue), in bytes, for a
    /// device with `device_memory` bytes.
    pub fn child_memory_cap(&self, device_memory: u64) -> u64 {
        self.child_memory.map_or((device_memory / 4).min(4 << 30), |Bytes(cap)| cap)
    }

    /// The vector instructions to use on a processor whose best are `available`.
    pub fn simd_within(&self, available: Simd) -> Simd {
        self.simd.map_or(available, |limit| limit.min(available))
    }

    /// The compiler's limit on time, in seconds.
    pub fn build_time_cap(&self) -> u64 {
        self.build_seconds.map_or(600, |Seconds(cap)| cap)
    }

    /// The compiler's limit on memory, in bytes.
    pub fn build_memory_cap(&self) -> u64 {
        self.build_memory.map_or(8 << 30, |Bytes(cap)| cap)
    }

    /// The most that the cache holds, in bytes.
    pub fn cache_cap(&self) -> u64 {
        self.cache_size.map_or(1 << 30, |Bytes(cap)| cap)
    }

    /// The cache's absolute path, or `None` for a user with no home.
    pub fn cache_path(&self) -> Option<PathBuf> {
        match &self.cache_dir {
            Some(directory) => std::path::absolute(directory).ok(),
            None => default_cache(std::env::var_os("XDG_CACHE_HOME"), std::env::home_dir()),
        }
    }
}

fn default_cache(xdg_cache_home: Option<OsString>, home: Option<PathBuf>) -> Option<PathBuf> {
    // The XDG specification says to ignore a relative path.
    let candidates = [xdg_cache_home.map(PathBuf::from), home.map(|home| home.join(".cache"))];
    Some(candidates.into_iter().flatten().find(|path| path.is_absolute())?.join("sluice"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_cache_follows_xdg() {
        let home = || Some(PathBuf::from("/home/a b"));
        assert_eq!(default_cache(Some("/x".into()), home()), Some("/x/sluice".into()));
        for unusable in [None, Some("".into()), Some("relative".into())] {
            assert_eq!(default_cache(unusable, home()), Some("/home/a b/.cache/sluice".into()));
        }
        assert_eq!(default_cache(None, None), None);
    }
}
