//! Deferred freeing: a command's memory is freed by the thread that enqueues, not the one that ends
//! it.
//!
//! When one thread frees what another allocates, both take the allocator's lock each time, and
//! often sleep on it. So a queue keeps a reference to its recent commands, and drops an old one
//! just before it makes a new one. The new command then gets the same bytes from the allocator's
//! thread cache, with no lock.

use std::collections::VecDeque;

use crate::Event;

/// More than the number of pending commands at which back-pressure makes an enqueue pause.
const MOST_KEPT: usize = 5000;
/// The most that a queue keeps after `clFinish`.
const FEW_KEPT: usize = 256;

/// The last commands of a queue, oldest first.
#[derive(Default)]
pub(crate) struct Recent(VecDeque<Event>);

impl Recent {
    /// Makes a new command with `create`, and keeps it in place of up to two that have ended.
    #[inline]
    pub fn recycle(&mut self, create: impl FnOnce() -> Event) -> Event {
        for _ in 0..2 {
            self.0.pop_front_if(|oldest| oldest.is_ended());
        }
        let event = create();
        if self.0.len() < MOST_KEPT {
            self.0.push_back(event.clone());
        }
        event
    }

    /// Takes out all that it keeps, if that is much, for the caller to drop with no lock held.
    pub fn take_if_large(&mut self) -> Option<VecDeque<Event>> {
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
            recent.recycle(|| event);
        }
        assert_eq!(recent.0.len(), MOST_KEPT);
        drop(completions);
        (0..MOST_KEPT).for_each(|_| drop(recent.recycle(|| Event::manual().0)));
        assert_eq!(recent.0.len(), 1);
    }
}
