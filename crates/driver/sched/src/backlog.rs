//! Keeps an application from running far ahead of its device.
//!
//! Enqueueing a small command is quicker than running it, so a loop that never waits would fill
//! memory. A thread that is thousands of commands ahead therefore pauses for a moment. It never
//! depends on earlier work: a pause is short whatever happens, and one in which nothing ended
//! doubles the lead that is allowed. So a queue behind a user event or a long kernel takes any
//! number of commands, with a few pauses in all.

use std::collections::VecDeque;
use std::time::Duration;

use crate::Event;

/// One command in this many is kept as a *mark*, and stands for them all.
const COMMANDS_PER_MARK: u64 = if cfg!(models) { 1 } else { 16 };
/// The lead that is always allowed, in marks.
const FREE_MARKS: usize = if cfg!(models) { 2 } else { 256 };
/// The longest pause. It is about a scheduler's time slice, in case the device's thread needs one.
const PAUSE: Duration = Duration::from_millis(4);

/// A sample of the commands of a queue that have not ended.
#[derive(Default)]
pub(crate) struct Backlog {
    marks: VecDeque<Event>,
    /// How many marks are allowed beyond [`FREE_MARKS`].
    extra: usize,
}

/// What a thread must sit out, with no lock held.
pub(crate) struct Pause {
    oldest: Event,
    /// The pause is over when this has ended. The device then still has work in hand.
    middle: Event,
    marks: usize,
}

impl Backlog {
    /// Takes note of the command at `position` in the queue.
    #[inline]
    pub fn note(&mut self, position: u64, event: &Event) -> Option<Pause> {
        position.is_multiple_of(COMMANDS_PER_MARK).then(|| self.mark(event)).flatten()
    }

    /// Allows twice the lead at which `pause` began.
    pub fn relent(&mut self, pause: &Pause) {
        self.extra = self.extra.max((2 * pause.marks).saturating_sub(FREE_MARKS));
    }

    fn mark(&mut self, event: &Event) -> Option<Pause> {
        while self.marks.pop_front_if(|mark| mark.is_ended()).is_some() {}
        if self.marks.is_empty() {
            self.extra = 0;
        }
        self.marks.push_back(event.clone());
        if self.marks.len() <= FREE_MARKS + self.extra {
            return None;
        }
        // Out of order, an old command may stay while those behind it end.
        self.marks.retain(|mark| !mark.is_ended());
        let marks = self.marks.len();
        (2 * marks > FREE_MARKS + self.extra).then(|| Pause {
            oldest: self.marks[0].clone(),
            middle: self.marks[marks / 2].clone(),
            marks,
        })
    }
}

impl Pause {
    /// Returns whether the queue moved.
    pub fn sit_out(&self) -> bool {
        self.middle.sleep(Some(PAUSE));
        self.middle.is_ended() || self.oldest.is_ended()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Completion;

    /// Enqueues commands, and lets `device` end some in each pause. Returns how many pauses there
    /// were, and the most commands that were pending.
    fn run(commands: u64, device: impl Fn(&mut VecDeque<Completion>)) -> (usize, usize) {
        let (mut backlog, mut pending) = (Backlog::default(), VecDeque::new());
        let (mut pauses, mut most) = (0, 0);
        for position in 1..=commands {
            let (event, completion) = Event::manual();
            pending.push_back(completion);
            most = most.max(pending.len());
            if let Some(pause) = backlog.note(position, &event) {
                pauses += 1;
                device(&mut pending);
                if !pause.sit_out() {
                    backlog.relent(&pause);
                }
            }
        }
        (pauses, most)
    }

    #[test]
    fn a_queue_that_moves_stays_short() {
        let (_, most) = run(100_000, |pending| drop(pending.drain(..3000)));
        assert!(most < 4200, "{most}");
    }

    #[test]
    fn so_it_does_behind_a_command_that_stays() {
        let (_, most) = run(100_000, |pending| drop(pending.drain(100..3000)));
        assert!(most < 4200, "{most}");
    }

    #[test]
    fn a_queue_that_is_held_up_pauses_seldom() {
        assert_eq!(run(100_000, |_| ()), (5, 100_000));
    }
}
