//! Clock synchronisation: moves commands' profiling times from their device's clock to the host's.
//!
//! OpenCL relates the two only on some drivers, and they drift apart. But a command is queued at
//! some moment within the call that enqueues it, so each such call bounds the offset between the
//! clocks. The offset starts from the briefest call, and then moves only as far as each command's
//! bounds require. For a driver that uses the host's clock, it stays 0.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::{Command, CommandTimes, Process};

pub fn align(process: &mut Process) {
    let Process { commands, calls, queues, .. } = process;
    // The offsets, from the device's clock to the host's, that put a command's queueing in its
    // call.
    let bounds = |command: &Command| -> Option<RangeInclusive<i64>> {
        let call = &calls[command.call? as usize];
        let least = call.start.wrapping_sub(command.times?.queued).cast_signed();
        Some(least..=least.saturating_add_unsigned(call.duration))
    };
    let device = |command: &Command| queues[&command.queue].device.as_str();
    let width = |bounds: &RangeInclusive<i64>| bounds.end().abs_diff(*bounds.start());

    let mut tightest: HashMap<&str, RangeInclusive<i64>> = HashMap::new();
    for command in commands.iter() {
        let Some(bounds) = bounds(command) else { continue };
        let best = tightest.entry(device(command)).or_insert(bounds.clone());
        if width(&bounds) < width(best) {
            *best = bounds;
        }
    }
    let first_guess = |bounds: RangeInclusive<i64>| {
        if bounds.contains(&0) { 0 } else { bounds.start().midpoint(*bounds.end()) }
    };
    let mut offsets: HashMap<_, _> =
        tightest.into_iter().map(|(device, bounds)| (device, first_guess(bounds))).collect();

    let mut queue_ends = HashMap::new();
    for command in commands {
        let bounds = bounds(command);
        let times = command.times.take();
        let (Some(times), Some(offset)) = (times, offsets.get_mut(device(command))) else {
            continue;
        };
        if let Some(bounds) = bounds {
            *offset = (*offset).clamp(*bounds.start(), *bounds.end());
        }
        // Some drivers give 0 for the start of a command that does no work.
        let shift = |time: u64| time.max(times.queued).wrapping_add_signed(*offset);
        let mut times = CommandTimes {
            queued: shift(times.queued),
            started: shift(times.started),
            ended: shift(times.ended.max(times.started)),
        };
        // A move of the offset must not make neighbours in an in-order queue seem to overlap.
        if queues[&command.queue].in_order {
            let previous_end = queue_ends.insert(command.queue, times.ended).unwrap_or(0);
            if (times.started..=times.ended).contains(&previous_end) {
                times.started = previous_end;
            }
        }
        command.times = Some(times);
    }
}
