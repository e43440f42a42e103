//! What the system says of the host: its processor, its memory and its name.

use std::fs::File;
use std::io::{BufRead, BufReader};

use crate::file::read_number;
use crate::memory;

/// The hardware. What the system does not say is empty or 0.
pub struct Machine {
    /// The processor's model.
    pub name: String,
    /// The processor's maker.
    pub vendor: String,
    /// Its highest frequency, or failing that its present one.
    pub clock_mhz: u32,
    /// The memory that is installed, or the container's limit if that is less.
    pub memory_bytes: u64,
    /// The size of the last-level cache.
    pub cache_bytes: u64,
}

impl Machine {
    /// Asks the system, which means reading several files.
    pub fn probe() -> Self {
        // Only the first processor's entry is read, since each one costs the kernel time.
        let lines = File::open("/proc/cpuinfo").into_iter().flat_map(|f| BufReader::new(f).lines());
        let entry: Vec<_> = lines.map_while(Result::ok).take_while(|l| !l.is_empty()).collect();
        let field = |name: &str| {
            let value = entry.iter().find_map(|line| line.strip_prefix(name)?.split_once(':'));
            value.map_or("", |(_, value)| value.trim())
        };
        let top_khz = read_number("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq");
        let current_mhz = field("cpu MHz").parse::<f64>().unwrap_or(0.0);
        let installed = sysconf(libc::_SC_PHYS_PAGES) * sysconf(libc::_SC_PAGESIZE);
        Self {
            name: field("model name").into(),
            vendor: field("vendor_id").into(),
            clock_mhz: top_khz.map_or(current_mhz as u32, |khz| (khz / 1000) as u32),
            memory_bytes: memory::within_limits(installed),
            cache_bytes: sysconf(libc::_SC_LEVEL3_CACHE_SIZE)
                .max(sysconf(libc::_SC_LEVEL2_CACHE_SIZE)),
        }
    }
}

/// The name of this machine on its network.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

fn sysconf(name: i32) -> u64 {
    // SAFETY: `sysconf` takes any name, and returns -1 for one that it does not know.
    unsafe { libc::sysconf(name) }.try_into().unwrap_or(0)
}
