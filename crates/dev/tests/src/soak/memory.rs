//! The soak test's check for leaks. It samples the memory of the process and of the GPUs through a
//! long run, and compares the median of late samples with that of early ones.

use std::fs;
use std::process::Command;

use crate::Cl;
use crate::sys::*;

const MIB: f64 = (1 << 20) as f64;

/// One way of measuring memory, in MiB.
struct Metric {
    name: &'static str,
    read: fn() -> f64,
    /// How much it may rise with no leak, as pools fill and empty.
    slack: f64,
    readings: Vec<f64>,
}

/// What the process has taken, over time.
pub struct Memory(Vec<Metric>);

impl Memory {
    pub(super) fn new(cl: &Cl) -> Self {
        let metric = |name, read, slack| Metric { name, read, slack, readings: Vec::new() };
        let mut metrics = vec![metric("resident", resident as _, 16.0), metric("heap", heap, 1.0)];
        let kind = |device| info!(u64, clGetDeviceInfo(device, CL_DEVICE_TYPE));
        let has_gpu = cl.devices.iter().any(|&device| kind(device) & CL_DEVICE_TYPE_GPU != 0);
        if has_gpu && used_on_gpus().is_some() {
            metrics.push(metric("GPU", || used_on_gpus().expect("`nvidia-smi` answers"), 64.0));
        } else if has_gpu {
            println!("the GPU's memory is not measured, since `nvidia-smi` does not give it");
        }
        Self(metrics)
    }

    /// Reads each metric, and describes what they show.
    pub(super) fn measure(&mut self) -> String {
        let measure = |metric: &mut Metric| {
            let reading = (metric.read)();
            metric.readings.push(reading);
            format!("{} {reading:.1} MiB", metric.name)
        };
        self.0.iter_mut().map(measure).collect::<Vec<_>>().join(", ")
    }

    /// Compares the last quarter of the run with the second, which leaves the first for warming
    /// up. Prints a line for each metric, and returns whether none grew.
    pub fn judge(&self) -> bool {
        let mut is_flat = true;
        for Metric { name, slack, readings, .. } in &self.0 {
            let quarter = readings.len() / 4;
            let [early, late] = [1, 3].map(|n| median(&readings[n * quarter..][..quarter]));
            let has_grown = late > early + slack;
            let verdict = if has_grown { "it grows" } else { "flat" };
            println!("{name}: from {early:.1} to {late:.1} MiB, with {slack} allowed: {verdict}");
            is_flat &= !has_grown;
        }
        is_flat
    }
}

fn median(readings: &[f64]) -> f64 {
    let mut sorted = readings.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

/// The resident set size. It leaves out the pages that `malloc` could give back, which vary by tens
/// of MiB.
fn resident() -> f64 {
    // SAFETY: this changes no memory that is in use.
    unsafe { libc::malloc_trim(0) };
    let status = fs::read_to_string("/proc/self/status").expect("the process's status");
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
    line.and_then(|kib| kib.trim().parse::<f64>().ok()).expect("a resident size") / 1024.0
}

/// What `malloc` has handed out. It shows a leak that is too small to show in the resident size.
fn heap() -> f64 {
    // SAFETY: this only reads the allocator's counts.
    let counts = unsafe { libc::mallinfo2() };
    (counts.uordblks + counts.hblkhd) as f64 / MIB
}

fn used_on_gpus() -> Option<f64> {
    let query = ["--query-gpu=memory.used", "--format=csv,noheader,nounits"];
    let output = Command::new("nvidia-smi").args(query).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let used = text.lines().map(|line| line.trim().parse::<f64>().ok()).sum();
    output.status.success().then_some(used)?
}
