//! Assigns the *slices* (spans of time) of one track of a timeline to *lanes*, rows within which
//! none overlap. This is greedy interval partitioning: first fit, in order of start.

use std::cmp::Reverse;

use crate::scene::{Slice, SliceId};

/// Puts each of the `members` in the first lane that is free, so that a call within a callback goes
/// below it. When `most` lanes are all busy, the slice is instead shortened, to start when the
/// first of them becomes free.
pub fn assign(slices: &mut [Slice], mut members: Vec<SliceId>, most: usize) -> Vec<Vec<SliceId>> {
    members.sort_by_key(|&id| (slices[id as usize].start, Reverse(slices[id as usize].end)));
    let (mut lanes, mut ends) = (Vec::<Vec<SliceId>>::new(), Vec::new());
    for id in members {
        let slice = &mut slices[id as usize];
        let lane = match ends.iter().position(|&end| end <= slice.start) {
            Some(free) => free,
            None if lanes.len() < most => {
                lanes.push(Vec::new());
                ends.push(0);
                lanes.len() - 1
            }
            None => (0..most).min_by_key(|&lane| ends[lane]).expect("there is a lane"),
        };
        slice.start = slice.start.max(ends[lane]);
        slice.end = slice.end.max(slice.start + 1);
        ends[lane] = slice.end;
        lanes[lane].push(id);
    }
    lanes
}
