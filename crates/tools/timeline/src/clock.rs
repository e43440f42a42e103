//! The host's two clocks: the steady one of recordings, and the wall clock that machines share.

use rustix::time::{ClockId, clock_gettime};

use crate::Time;

pub fn now() -> Time {
    read(ClockId::Monotonic)
}

/// Nanoseconds since 1970. The clocks run at one rate, so this is right unless the date was set.
pub fn by_wall_clock(time: Time) -> u64 {
    // The quickest of a few tries is the one that nothing interrupted.
    let tries = [(); 5].map(|()| {
        let (before, wall, after) = (now(), read(ClockId::Realtime), now());
        (after - before, wall.wrapping_sub(before.midpoint(after)))
    });
    time.wrapping_add(tries.into_iter().min().unwrap_or_default().1)
}

fn read(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
