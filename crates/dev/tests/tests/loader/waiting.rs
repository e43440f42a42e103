//! Waiting for changes of state that OpenCL has no event for, such as the end of a thread.

use std::time::Duration;
use std::{fs, thread};

/// Polls `condition` until it holds. If it never does, the test's time limit fails the test.
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    while !condition() {
        // This only leaves the processor to the threads that are being waited for.
        thread::sleep(Duration::from_millis(1));
    }
}

/// How many of the process's threads have one of these names.
pub fn threads_named(wanted: &[&str]) -> usize {
    let name = |task: fs::DirEntry| fs::read_to_string(task.path().join("comm")).ok();
    let names = fs::read_dir("/proc/self/task").unwrap().flatten().filter_map(name);
    names.filter(|name| wanted.contains(&name.trim())).count()
}
