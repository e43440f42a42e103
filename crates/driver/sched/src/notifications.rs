//! *Notifications*: the callbacks that belong to no event, which are those for destruction, for
//! errors and for builds.
//!
//! Invariant: a notification runs on a thread of Sluice's, with no lock held, after those that
//! were made before it have returned or have blocked for so long that they are passed over.
//!
//! Most drivers run these callbacks inside the application's API call, so many programs expect them
//! to be over when a release, a build or a wait returns. Others hold a lock during that call and
//! take it in the callback. To suit both, the call waits for the callback, but with a timeout. The
//! timeout adapts by additive increase and multiplicative decrease.
//!
//! A `CallbackQueue` runs callbacks in order on a thread of its own, and `Callbacks` is a list of
//! an event's callbacks that are due. A `PerProcess` value is made anew in a forked child.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use sluice_os::{PerProcess, lock};

use crate::callbacks::CallbackQueue;
use crate::in_callback::is_in_callback;
use crate::{Callbacks, Stage, Status};

/// The limit on a wait starts at `LONGEST_WAIT`. Each wait that runs out halves it, and each other
/// wait adds `SHORTEST_WAIT`, below which it never falls. So a program whose callbacks always block
/// until the call returns loses little time in all.
const LONGEST_WAIT: Duration = Duration::from_millis(200);
const SHORTEST_WAIT: Duration = Duration::from_micros(100);

/// With more calls of [`Callbacks::hand_over_and_wait`] than this pending, the thread that makes
/// them is outrunning the callbacks.
const MAX_BACKLOG: usize = 64;

/// What a callback that takes no status is given.
const NO_STATUS: Status = Status::Reached(Stage::Ended);

thread_local! {
    static IS_IN_NOTIFICATION: Cell<bool> = const { Cell::new(false) };
    /// Whether this thread has made a notification since it last waited for them.
    static HAS_NOTIFIED: Cell<bool> = const { Cell::new(false) };
}

/// Has another thread call `callback`. The caller may hold any lock.
pub fn notify(callback: impl FnOnce() + Send + 'static) {
    let pending = notifications().add();
    HAS_NOTIFIED.set(true);
    let call = move |_| {
        IS_IN_NOTIFICATION.set(true);
        callback();
        // Dropping what the callback held may have made further notifications, which count by now.
        drop(pending);
    };
    CallbackQueue::of_notifications().push_all([(Box::new(call) as _, NO_STATUS)]);
}

/// Gives the notifications that are pending a limited time to return.
#[inline]
pub fn await_notifications() {
    let pending = notifications();
    if !pending.is_zero() && !IS_IN_NOTIFICATION.get() {
        // If there was no thread for them, there may be one now.
        CallbackQueue::of_notifications().push_all([]);
        pending.wait();
    }
}

/// The same, but only if this thread has made a notification since it last did this.
#[inline]
pub fn await_own_notifications() {
    if !notifications().is_zero() && HAS_NOTIFIED.take() {
        await_notifications();
    }
}

impl Callbacks {
    /// Passes them to another thread, and gives them a limited time to return. A loop that does
    /// nothing but make callbacks due would otherwise outrun that thread, and fill memory.
    pub fn hand_over_and_wait(mut self) {
        static HANDED_OVER: PerProcess<WaitGroup> = PerProcess::empty();
        if self.is_empty() || is_in_callback() {
            return;
        }
        let handed_over = HANDED_OVER.get(WaitGroup::default);
        let pending = handed_over.add();
        self.push(Box::new(move |_| drop(pending)), NO_STATUS);
        drop(self);
        handed_over.wait();
        handed_over.wait_out_backlog();
    }
}

#[inline]
fn notifications() -> &'static WaitGroup {
    static NOTIFICATIONS: PerProcess<WaitGroup> = PerProcess::empty();
    NOTIFICATIONS.get(WaitGroup::default)
}

/// A count of callbacks that have not returned, with a limited wait for it to reach zero.
#[derive(Default)]
struct WaitGroup {
    pending: AtomicUsize,
    state: Mutex<State>,
    reached_zero: Condvar,
}

struct State {
    /// How often the count has reached zero. A waiter that wakes late can still tell that it did.
    rounds: u64,
    limit: Duration,
    /// Whether a wait has run out in this round. A callback that blocks costs only that one wait.
    is_overdue: bool,
}

impl Default for State {
    fn default() -> Self {
        Self { rounds: 0, limit: LONGEST_WAIT, is_overdue: false }
    }
}

/// Counts as one in a [`WaitGroup`], until it is dropped.
struct Pending(&'static WaitGroup);

impl WaitGroup {
    fn add(&'static self) -> Pending {
        self.pending.fetch_add(1, Relaxed);
        Pending(self)
    }

    #[inline]
    fn is_zero(&self) -> bool {
        self.pending.load(Acquire) == 0
    }

    fn wait(&self) {
        let state = lock(&self.state);
        if self.is_zero() || state.is_overdue {
            return;
        }
        let (round, limit) = (state.rounds, state.limit);
        let woken = self.reached_zero.wait_timeout_while(state, limit, |it| it.rounds == round);
        let mut state = woken.unwrap_or_else(PoisonError::into_inner).0;
        if state.rounds != round {
            state.limit = LONGEST_WAIT.min(state.limit + SHORTEST_WAIT);
        } else if !state.is_overdue {
            state.is_overdue = true;
            state.limit = SHORTEST_WAIT.max(state.limit / 2);
        }
    }

    /// Back-pressure for callbacks that are slow, which [`wait`](Self::wait) gives up on as if they
    /// had blocked. Those that do block are passed over, so the backlog clears in their case too.
    fn wait_out_backlog(&self) {
        if self.pending.load(Relaxed) > MAX_BACKLOG {
            let state = lock(&self.state);
            drop(self.reached_zero.wait_timeout_while(state, LONGEST_WAIT, |_| !self.is_zero()));
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        if self.0.pending.fetch_sub(1, Release) == 1 {
            state.rounds += 1;
            state.is_overdue = false;
            drop(state);
            self.0.reached_zero.notify_all();
        }
    }
}
