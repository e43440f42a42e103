//! What is particular to Linux.

mod memory;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::mem::{MaybeUninit, zeroed};
use std::ops::Range;
use std::path::Path;
use std::ptr::null_mut;

pub use memory::{can_map, can_spare};

/// The processors that a thread may run on.
#[derive(Clone, Copy)]
pub struct Affinity(libc::cpu_set_t);

impl Affinity {
    /// The calling thread's, or the whole process's if it is OpenMP that binds threads.
    pub fn current() -> Self {
        Self::of(&sluice_mpi::processors())
    }

    /// The set of these processors, which [`processors`](Self::processors) gave.
    pub fn of(processors: &[usize]) -> Self {
        // SAFETY: zeros are the empty set, and `CPU_SET` indexes it with a check.
        unsafe {
            let mut set = zeroed();
            processors.iter().for_each(|&processor| libc::CPU_SET(processor, &mut set));
            Self(set)
        }
    }

    /// The numbers of its processors.
    pub fn processors(&self) -> Vec<usize> {
        // SAFETY: each number is within the set.
        (0..libc::CPU_SETSIZE as usize)
            .filter(|&it| unsafe { libc::CPU_ISSET(it, &self.0) })
            .collect()
    }

    fn apply(&self) {
        // SAFETY: the call only reads the set. If it fails, the thread keeps what it inherited.
        unsafe { libc::sched_setaffinity(0, size_of_val(&self.0), &self.0) };
    }
}

/// Starts a worker. It gets `affinity` even if the application has since pinned the calling thread.
pub fn spawn(affinity: Affinity, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let spawned = sluice_sched::spawn("sluice-cpu", move || {
        affinity.apply();
        body();
    });
    spawned.map(drop)
}

/// How much stack the caller has left. It is 0 on a stack of the application's own making.
pub fn stack_left() -> usize {
    thread_local!(static STACK: Range<usize> = stack_bounds());
    let marker = 0u8;
    let here = (&raw const marker).addr();
    STACK.with(|stack| if stack.contains(&here) { here - stack.start } else { 0 })
}

fn stack_bounds() -> Range<usize> {
    let mut attributes = MaybeUninit::uninit();
    let (mut start, mut size) = (null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only if the first call made them.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start.addr()..start.addr() + size
}

/// The system's id of this thread.
pub fn thread_id() -> u64 {
    // SAFETY: the call has no operands, and cannot fail.
    unsafe { libc::gettid() as u64 }
}

/// What the system says of the hardware. What it does not say is empty or 0.
pub struct Machine {
    pub name: String,
    pub vendor: String,
    pub clock_mhz: u32,
    pub memory_bytes: u64,
    pub cache_bytes: u64,
}

impl Machine {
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
        let installed = configured(libc::_SC_PHYS_PAGES) * configured(libc::_SC_PAGESIZE);
        Self {
            name: field("model name").into(),
            vendor: field("vendor_id").into(),
            clock_mhz: top_khz.map_or(current_mhz as u32, |khz| (khz / 1000) as u32),
            memory_bytes: memory::within_limits(installed),
            cache_bytes: configured(libc::_SC_LEVEL3_CACHE_SIZE)
                .max(configured(libc::_SC_LEVEL2_CACHE_SIZE)),
        }
    }
}

fn read_number(path: impl AsRef<Path>) -> Option<u64> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

fn configured(name: i32) -> u64 {
    // SAFETY: `sysconf` takes any name, and returns -1 for one that it does not know.
    unsafe { libc::sysconf(name) }.try_into().unwrap_or(0)
}
