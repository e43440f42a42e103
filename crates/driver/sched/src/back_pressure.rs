//! Back-pressure: keeps an application from enqueueing far ahead of its device.
//!
//! Enqueueing a small command is quicker than running it, so a loop that never waits would fill
//! memory. A thread that is thousands of commands ahead therefore pauses for a moment. It must not
//! block until there is room, since the queue may be waiting for that very thread to set a user
//! event. So a pause is short whatever happens, and one in which no command ended doubles the
//! limit. A queue behind a user event or a long kernel then takes any number of commands, with few
//! pauses.
//!
//! To keep enqueueing cheap, pending commands are counted by sampling.

use std::collections::VecDeque;
use std::time::Duration;

use crate::Event;

/// One command in this many is kept as a sample, and stands for them all. Under `cfg(models)`, the
/// build for the model checker `loom`, the numbers are small enough to explore.
const COMMANDS_PER_SAMPLE: u64 = if cfg!(models) { 1 } else { 16 };
/// How many samples may always be pending.
const BASE_LIMIT: usize = if cfg!(models) { 2 } else { 256 };
/// The longest pause. It is about a scheduler's time slice, in case the device's thread needs one.
const PAUSE: Duration = Duration::from_millis(4);

/// A sample of the commands of a queue that have not ended.
#[derive(Default)]
pub(crate) struct BackPressure {
    samples: VecDeque<Event>,
    /// How many samples are allowed beyond [`BASE_LIMIT`].
    extra: usize,
}

/// A pause that the enqueueing thread must make, once it holds no lock.
pub(crate) struct Pause {
    oldest: Event,
    /// The pause is over when this has ended. The device then still has work in hand.
    middle: Event,
    /// How many samples were pending when it began.
    samples: usize,
}

impl BackPressure {
    /// Takes note of the command at `position` in the queue. Gives a pause if too many are pending.
    #[inline]
    pub fn note(&mut self, position: u64, event: &Event) -> Option<Pause> {
        if position.is_multiple_of(COMMANDS_PER_SAMPLE) { self.sample(event) } else { None }
    }

    /// Allows twice as many pending commands as there were when `pause` began.
    pub fn double_limit(&mut self, pause: &Pause) {
        self.extra = self.extra.max((2 * pause.samples).saturating_sub(BASE_LIMIT));
    }

    fn sample(&mut self, event: &Event) -> Option<Pause> {
        while self.samples.pop_front_if(|sample| sample.is_ended()).is_some() {}
        if self.samples.is_empty() {
            self.extra = 0;
        }
        self.samples.push_back(event.clone());
        if self.samples.len() <= BASE_LIMIT + self.extra {
            return None;
        }
        // In an out-of-order queue, an old command may stay pending while those behind it end.
        self.samples.retain(|sample| !sample.is_ended());
        let samples = self.samples.len();
        (2 * samples > BASE_LIMIT + self.extra).then(|| Pause {
            oldest: self.samples[0].clone(),
            middle: self.samples[samples / 2].clone(),
            samples,
        })
    }
}

impl Pause {
    /// Sleeps through the pause, and returns whether the queue has made progress.
    pub fn wait(&self) -> bool {
        self.middle.sleep(Some(PAUSE));
        self.middle.is_ended() || self.oldest.is_ended()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Completion;

    /// Enqueues commands, and lets `device` end some in each pause, by dropping the `Completion` of
    /// each. Returns how many pauses there were, and the most commands that were pending.
    fn run(commands: u64, device: impl Fn(&mut VecDeque<Completion>)) -> (usize, usize) {
        let (mut back_pressure, mut pending) = (BackPressure::default(), VecDeque::new());
        let (mut pauses, mut most) = (0, 0);
        for position in 1..=commands {
            let (event, completion) = Event::manual();
            pending.push_back(completion);
            most = most.max(pending.len());
            if let Some(pause) = back_pressure.note(position, &event) {
                pauses += 1;
                device(&mut pending);
                if !pause.wait() {
                    back_pressure.double_limit(&pause);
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
