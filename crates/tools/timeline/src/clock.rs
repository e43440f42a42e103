//! The host's two clocks: the steady one of recordings, and the wall clock that machines share.

use sluice_os::clock;

use crate::Time;

pub fn now() -> Time {
    clock::monotonic()
}

/// Nanoseconds since 1970. The clocks run at one rate, so this is right unless the date was set.
pub fn by_wall_clock(time: Time) -> u64 {
    // The quickest of a few tries is the one that nothing interrupted.
    let tries = [(); 5].map(|()| {
        let (before, wall, after) = (now(), clock::wall(), now());
        (after - before, wall.wrapping_sub(before.midpoint(after)))
    });
    time.wrapping_add(tries.into_iter().min().unwrap_or_default().1)
}
