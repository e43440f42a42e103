//! Converts from the monotonic clock, by which a trace is recorded, to the wall clock, by which the
//! traces of different machines can be lined up.

use sluice_os::clock;

use crate::Time;

pub fn now() -> Time {
    clock::monotonic()
}

/// A monotonic `time` as nanoseconds since 1970. The clocks run at one rate, so this is right
/// unless the date has been set since.
pub fn by_wall_clock(time: Time) -> u64 {
    // The offset comes from a reading of the wall clock between two of the monotonic one, as in
    // Cristian's algorithm. The quickest of a few tries is the one that nothing interrupted.
    let tries = [(); 5].map(|()| {
        let (before, wall, after) = (now(), clock::wall(), now());
        (after - before, wall.wrapping_sub(before.midpoint(after)))
    });
    time.wrapping_add(tries.into_iter().min().unwrap_or_default().1)
}
