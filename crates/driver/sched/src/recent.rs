//! Has a command's memory freed by the thread that enqueues, and not by the one that ends it.
//!
//! When one thread frees what another allocates, both take the allocator's lock each time, and
//! often sleep on it. So a queue keeps a reference to its recent commands, and drops an old one just
//! before it makes a new one, which then gets the same bytes with no lock.

use std::collections::VecDeque;

use crate::Event;

/// More than the lead at which [enqueueing pauses](crate::backlog).
const MOST_KEPT: usize = 5000;
/// What a queue that has been finished keeps.
const FEW_KEPT: usize = 256;

/// The last commands of a queue, oldest first.
#[derive(Default)]
pub(crate) struct Recent(VecDeque<Event>);

impl Recent {
    /// Makes a new command with `create`, and keeps it in place of up to two that have ended.
    #[inline]
    pub fn renew(&mut self, create: impl FnOnce() -> Event) -> Event {
        for _ in 0..2 {
            self.0.pop_front_if(|oldest| oldest.is_ended());
        }
        let event = create();
        if self.0.len() < MOST_KEPT {
            self.0.push_back(event.clone());
        }
        event
    }

    /// Takes out what a burst of commands has left, if that is much.
    pub fn shed(&mut self) -> Option<VecDeque<Event>> {
        (self.0.len() > FEW_KEPT).then(|| std::mem::take(&mut self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_bounded_and_shrinks_as_commands_end() {
        let (mut recent, mut completions) = (Recent::default(), Vec::new());
        for _ in 0..2 * MOST_KEPT {
            let (event, completion) = Event::manual();
            completions.push(completion);
            recent.renew(|| event);
        }
        assert_eq!(recent.0.len(), MOST_KEPT);
        drop(completions);
        (0..MOST_KEPT).for_each(|_| drop(recent.renew(|| Event::manual().0)));
        assert_eq!(recent.0.len(), 1);
    }
}
