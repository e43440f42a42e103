//! Has a sleeping thread wake on another processor than its waker's.
//!
//! Linux often puts a woken thread on its waker's processor, and in a virtual machine does so even
//! while others are idle. If the waker goes on working, the two then share that processor for
//! milliseconds. The sleeper cannot move itself, since it does not get to run. So the waker narrows
//! the sleeper's affinity, and the sleeper widens it again once it is running.

use std::sync::Mutex;

use rustix::thread::{Pid, gettid, sched_getaffinity, sched_getcpu, sched_setaffinity};

use super::Affinity;
use crate::lock;

/// Where one thread will wake.
pub struct WakePlacement {
    thread: Pid,
    /// The thread's own affinity, while it has a narrower one.
    own: Mutex<Option<Affinity>>,
}

impl WakePlacement {
    /// The placement of the calling thread.
    pub fn for_this_thread() -> Self {
        Self { thread: gettid(), own: Mutex::new(None) }
    }

    /// Keeps the thread off the caller's processor, if it has another and is not the caller.
    /// It must not have ended, and must [`restore`](Self::restore) before this is called again.
    pub fn avoid_this_processor(&self) {
        let Ok(own) = sched_getaffinity(Some(self.thread)) else { return };
        let (mut others, here) = (own, sched_getcpu());
        if self.thread != gettid()
            && own.count() > 1
            && here < super::MAX_PROCESSORS
            && own.is_set(here)
        {
            others.unset(here);
            if sched_setaffinity(Some(self.thread), &others).is_ok() {
                *lock(&self.own) = Some(Affinity(own));
            }
        }
    }

    /// Gives the thread all its processors back.
    pub fn restore(&self) {
        if let Some(own) = lock(&self.own).take() {
            own.bind(self.thread.as_raw_pid().cast_unsigned());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;
    use std::thread;

    use super::*;
    use crate::affinity::{keep_to_first, of};

    #[test]
    fn a_sleeper_loses_its_wakers_processor_until_it_restores_it() {
        let all = of(0).unwrap();
        let ((send, receive), (wake, sleep)) = (channel(), channel::<()>());
        let sleeper = thread::spawn(move || {
            send.send(WakePlacement::for_this_thread()).unwrap();
            sleep.recv().unwrap();
        });
        let placement = receive.recv().unwrap();
        let its_processors = || of(placement.thread.as_raw_pid().cast_unsigned()).unwrap();
        keep_to_first(1).unwrap();

        placement.avoid_this_processor();
        let lost = usize::from(all.len() > 1);
        assert_eq!(its_processors(), all.iter().copied().skip(lost).collect());
        placement.restore();
        assert_eq!(its_processors(), all);
        wake.send(()).unwrap();
        sleeper.join().unwrap();
    }
}
