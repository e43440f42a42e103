//! What the CPU device needs of the operating system.

use std::io;

pub use sluice_os::affinity::Affinity;
pub use sluice_os::machine::Machine;
pub use sluice_os::memory::{can_map, can_spare};
pub use sluice_os::thread::stack_left;

/// Starts a worker. It gets `affinity` even if the application has since pinned the calling thread.
pub fn spawn(affinity: Affinity, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let spawned = sluice_os::spawn("sluice-cpu", move || {
        affinity.bind(0);
        body();
    });
    spawned.map(drop)
}
