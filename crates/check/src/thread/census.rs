//! Whether any of the program's threads can go on by itself.

use std::fs;

use super::{Side, Thread};
use crate::host::pages;

/// If none can, a number that changes whenever one wakes. `is_stuck_in_call` answers for the thread
/// of that id, which is inside an OpenCL call.
///
/// A thread that sleeps, computes, reads, or waits with a time limit can go on. So can one of which
/// the system says nothing.
pub fn all_stuck(is_stuck_in_call: impl Fn(u32) -> bool) -> Option<u64> {
    let mut wakings = 0;
    for id in ids()? {
        match Thread::side_of(id) {
            Side::Background => {}
            Side::Driver => is_stuck_in_call(id).then_some(())?,
            Side::Program | Side::Callback => wakings += wakings_if_stuck(id)?,
        }
    }
    Some(wakings)
}

/// Whether another of the program's threads is running, or waiting only for a processor.
pub fn is_another_running() -> bool {
    let own = Thread::current().id();
    let is_running = |id| status(id, "State:").is_some_and(|state| state.starts_with('R'));
    let mut others = ids().unwrap_or_default().into_iter().filter(|&id| id != own);
    others.any(|id| Thread::side_of(id) != Side::Background && is_running(id))
}

fn ids() -> Option<Vec<u32>> {
    let entries = fs::read_dir("/proc/self/task").ok()?;
    entries.map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect()
}

/// If a thread is in a plain sleep, a number that is the same throughout that sleep.
pub fn sleep_of(id: u32) -> Option<u64> {
    let (number, _) = system_call(id)?;
    [libc::SYS_nanosleep, libc::SYS_clock_nanosleep].contains(&number).then(|| wakings(id))?
}

fn wakings_if_stuck(id: u32) -> Option<u64> {
    // A main thread that has called `pthread_exit` stays listed.
    if status(id, "State:")?.starts_with('Z') {
        return Some(0);
    }
    let (number, [address, operation, _, time_limit]) = system_call(id)?;
    let is_private = operation & libc::FUTEX_PRIVATE_FLAG as u64 != 0;
    let another_process_may_wake = || {
        pages::permissions(|range, _| range.contains(&address)).is_none_or(|it| it.ends_with('s'))
    };
    if number != libc::SYS_futex || time_limit != 0 || !is_private && another_process_may_wake() {
        return None;
    }
    wakings(id)
}

fn wakings(id: u32) -> Option<u64> {
    status(id, "voluntary_ctxt_switches:")?.parse().ok()
}

/// The system call in which a thread is blocked, and its first arguments.
fn system_call(id: u32) -> Option<(i64, [u64; 4])> {
    let call = fs::read_to_string(format!("/proc/self/task/{id}/syscall")).ok()?;
    let mut words = call.split(' ');
    let number = words.next()?.parse().ok()?;
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    Some((number, [argument()?, argument()?, argument()?, argument()?]))
}

fn status(id: u32, field: &str) -> Option<String> {
    let bytes = fs::read(format!("/proc/self/task/{id}/status")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    text.lines().find_map(|line| Some(line.strip_prefix(field)?.trim().to_owned()))
}
