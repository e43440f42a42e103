//! Writes the `log` crate's records to standard error, if `SLUICE_LOG` asks for them.
//!
//! The driver has its own copy of that crate, so this leaves an application's logger alone. With no
//! logger, a `log` macro costs one load and a branch, and does not evaluate its arguments.

use std::io::Write;

use log::{LevelFilter, Log, Metadata, Record};

struct StandardError;

/// Logs the records of `level` and above from here on.
pub fn start(level: LevelFilter) {
    if log::set_logger(&StandardError).is_ok() {
        log::set_max_level(level);
    }
}

impl Log for StandardError {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        // One write keeps the lines of different threads apart.
        let level = record.level().as_str().to_ascii_lowercase();
        let line = format!("sluice: {level}: {}\n", record.args());
        // Standard error has a lock, which a forked child must not inherit while it is held. So
        // other threads' forks wait until this guard is dropped.
        let _deferral = sluice_os::defer_forks();
        // Standard error may also be closed, which is no reason to fail a call.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }

    fn flush(&self) {}
}
