//! Runs the application's callbacks: a FIFO queue with one consumer thread, and a watchdog.
//!
//! Invariant: a callback runs exactly once, with no lock held, and never inside a call that the
//! application made.
//!
//! The application may hold a lock of its own during any call, and its callback may take that lock.
//! So only Sluice's threads run callbacks. A device's thread may run a lone callback itself, which
//! is quickest. All others are queued for one thread, the *runner*, which takes them in order, so a
//! long chain of callbacks that trigger each other needs no stack. While the runner sleeps, a
//! device's idle thread may run one in its place, as a [`DeferredCallback`], which saves waking it.
//!
//! A callback may block, perhaps for something that a later one would bring about. So while any
//! callbacks wait behind one that is running, a *watchdog* thread looks on, and becomes the runner
//! if that callback outlasts a timeout. If one callback has blocked, later ones may block too, so
//! the timeout halves each time, until the queue is empty.
//!
//! The system may refuse a thread just when a callback is due. So a callback is accepted only with
//! a [`Reservation`], which starts the runner and keeps it alive.
//!
//! A runner with no reservation ends when it has been idle for `IDLE_LIFE`. A `PerProcess` value is
//! made anew in a forked child, which has none of its parent's threads. `run_as_callback` marks the
//! thread as being in a callback, and catches panics. `cfg(models)` is the build for the model
//! checker `loom`.

use std::collections::VecDeque;
use std::io;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use sluice_os::process::has_main_thread_ended;
use sluice_os::sync::{AtomicBool, AtomicU64, Condvar, Instant, Mutex, MutexGuard, lock, thread};
use sluice_os::{IDLE_LIFE, PerProcess, spawn};

use crate::Status;
use crate::in_callback::{is_in_callback, run_as_callback};

pub(crate) type Callback = Box<dyn FnOnce(Status) + Send>;
type Due = VecDeque<(Callback, Status)>;

const THREAD_NAME: &str = "sluice-callback";
/// How long the runner stays awake for more, since waking it costs a system call.
const POLL_TIME: Duration = Duration::from_micros(if cfg!(models) { 0 } else { 30 });
/// A callback that takes this long is stuck. One that is merely slow is waited for.
const TIMEOUT: Duration = Duration::from_millis(200);
/// The timeout halves at most this often, to about 100 µs.
const MAX_HALVINGS: u32 = 11;

/// Callbacks that are due. Dropping this passes them to another thread.
#[derive(Default)]
pub struct Callbacks(Due);

impl Callbacks {
    pub(crate) fn push(&mut self, callback: Callback, status: Status) {
        self.0.push_back((callback, status));
    }

    /// Whether there is nothing to run.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Runs a lone callback now, and passes on several, since one could hold up the rest. Only a
    /// thread that Sluice owns may call this, and only with no lock held.
    pub fn run(mut self) {
        if self.0.len() == 1 && !is_in_callback() {
            self.0.drain(..).for_each(call);
        }
    }

    /// Takes a lone callback for another of Sluice's threads to run, if it would otherwise wait for
    /// the runner to wake. In any other case the callbacks go to the runner.
    pub fn into_deferred(mut self) -> Option<DeferredCallback> {
        if self.0.len() != 1 {
            return None;
        }
        let queue = CallbackQueue::of_events();
        let mut state = lock(&queue.state);
        if state.is_deferred_pending || !matches!(state.runner, Runner::Absent | Runner::Asleep) {
            drop(state);
            return None;
        }
        (state.sequence, state.is_deferred_pending) = (state.sequence + 1, true);
        Some(DeferredCallback { queue, sequence: state.sequence, callback: self.0.pop_front() })
    }
}

/// A callback that is next in order, and is to be run by a thread other than the runner. Later ones
/// wait for it. If it is dropped unrun, it goes back to the front of the queue.
pub struct DeferredCallback {
    queue: &'static CallbackQueue,
    sequence: u64,
    callback: Option<(Callback, Status)>,
}

impl DeferredCallback {
    /// Runs it. Only a thread that Sluice owns may call this, and only with no lock held.
    pub fn run(mut self) {
        self.callback.take().into_iter().for_each(call);
    }
}

impl Drop for DeferredCallback {
    fn drop(&mut self) {
        let mut state = lock(&self.queue.state);
        // The watchdog may have stopped waiting for this one, and another may have begun.
        state.is_deferred_pending &= state.sequence != self.sequence;
        if let Some(callback) = self.callback.take() {
            state.due.push_front(callback);
        }
        if !state.due.is_empty() {
            self.queue.ensure_progress(state);
        }
    }
}

impl Drop for Callbacks {
    fn drop(&mut self) {
        if !self.is_empty() {
            CallbackQueue::of_events().push_all(self.0.drain(..));
        }
    }
}

/// Keeps a thread ready for a callback that is not due yet. The callback should own it.
pub struct Reservation(&'static CallbackQueue);

impl Reservation {
    /// For a callback of an [`Event`](crate::Event). Fails if there is no thread to be had.
    pub fn for_event() -> io::Result<Self> {
        CallbackQueue::of_events().reserve()
    }

    /// The same for a callback that will be given to [`notify`](crate::notify).
    pub fn for_notification() -> io::Result<Self> {
        CallbackQueue::of_notifications().reserve()
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.reservations_ended.0.fetch_add(1, SeqCst);
    }
}

/// A count in a cache line of its own, so that the thread which raises it slows no other.
#[derive(Default)]
#[repr(align(128))]
struct PaddedCounter(AtomicU64);

fn call((callback, status): (Callback, Status)) {
    run_as_callback(|| callback(status));
}

/// The callbacks that wait for the runner.
#[derive(Default)]
pub(crate) struct CallbackQueue {
    state: Mutex<State>,
    /// Tells a polling runner, which holds no lock, that more have come.
    has_new_callbacks: AtomicBool,
    wake_runner: Condvar,
    /// Spares a reservation the lock. As in Dekker's algorithm, each side stores and then loads
    /// what the other stores, so either the reservation sees that the runner has gone, or the
    /// runner sees the reservation.
    has_runner: AtomicBool,
    reservations_made: PaddedCounter,
    reservations_ended: PaddedCounter,
}

#[derive(Default)]
struct State {
    due: Due,
    runner: Runner,
    /// How many callbacks have been taken. A runner that returns to find it changed was replaced.
    sequence: u64,
    /// How many callbacks were found stuck since the queue was last empty, up to [`MAX_HALVINGS`].
    halvings: u32,
    has_watchdog: bool,
    /// Whether later callbacks are waiting for a [`DeferredCallback`]. The runner is then absent or
    /// asleep.
    is_deferred_pending: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Runner {
    /// There is no such thread.
    #[default]
    Absent,
    Asleep,
    /// It is awake, and will look at the queue before it sleeps.
    Polling,
    InCallback,
}

impl CallbackQueue {
    fn of_events() -> &'static Self {
        static QUEUE: PerProcess<CallbackQueue> = PerProcess::empty();
        QUEUE.get(Self::default)
    }

    /// The queue for callbacks that belong to no event, such as those for destruction and builds.
    /// API calls wait for these, so they must not queue behind the callbacks of events.
    pub fn of_notifications() -> &'static Self {
        static QUEUE: PerProcess<CallbackQueue> = PerProcess::empty();
        QUEUE.get(Self::default)
    }

    pub fn push_all(&'static self, due: impl IntoIterator<Item = (Callback, Status)>) {
        let mut state = lock(&self.state);
        state.due.extend(due);
        if !state.due.is_empty() {
            self.ensure_progress(state);
        }
    }

    fn reserve(&'static self) -> io::Result<Reservation> {
        self.reservations_made.0.fetch_add(1, SeqCst);
        let reservation = Reservation(self);
        if !self.has_runner.load(SeqCst) {
            self.ensure_runner(&mut lock(&self.state))?;
            self.push_all([]);
        }
        Ok(reservation)
    }

    fn ensure_runner(&'static self, state: &mut State) -> io::Result<()> {
        if state.runner == Runner::Absent {
            spawn(THREAD_NAME, || self.act_as_runner(lock(&self.state)))?;
            state.runner = Runner::Asleep;
            self.has_runner.store(true, SeqCst);
        }
        Ok(())
    }

    /// Sees to it that the callbacks which are due will run.
    fn ensure_progress(&'static self, mut state: MutexGuard<'static, State>) {
        match state.runner {
            _ if state.is_deferred_pending => self.ensure_watchdog(&mut state),
            Runner::Polling => {
                drop(state);
                self.has_new_callbacks.store(true, Relaxed);
            }
            Runner::InCallback => self.ensure_watchdog(&mut state),
            // With no thread to be had, callbacks that have no reservation stay for a later try.
            Runner::Absent | Runner::Asleep => {
                if self.ensure_runner(&mut state).is_ok() {
                    state.runner = Runner::Polling;
                    drop(state);
                    self.wake_runner.notify_one();
                }
            }
        }
    }

    /// Acts as the runner until it is replaced, or has long had nothing to do.
    fn act_as_runner(&'static self, mut state: MutexGuard<'static, State>) {
        loop {
            while state.runner == Runner::Asleep {
                let is_asleep = |state: &mut State| state.runner == Runner::Asleep;
                let woken = self.wake_runner.wait_timeout_while(state, IDLE_LIFE, is_asleep);
                state = woken.unwrap_or_else(PoisonError::into_inner).0;
                if state.runner == Runner::Asleep && self.may_exit() {
                    state.runner = Runner::Absent;
                    return;
                }
            }
            let Some(next) = state.due.pop_front() else {
                state = self.poll(state);
                continue;
            };
            let sequence = state.sequence + 1;
            (state.sequence, state.runner) = (sequence, Runner::InCallback);
            if state.due.is_empty() {
                state.halvings = 0;
            } else {
                self.ensure_watchdog(&mut state);
            }
            drop(state);
            call(next);
            state = lock(&self.state);
            // The watchdog has taken over as the runner.
            if state.sequence != sequence {
                return;
            }
        }
    }

    /// Polls for a moment. Unless more callbacks come, the runner is then `Asleep`.
    fn poll(&'static self, mut state: MutexGuard<'static, State>) -> MutexGuard<'static, State> {
        state.runner = Runner::Polling;
        self.has_new_callbacks.store(false, Relaxed);
        drop(state);
        let start = Instant::now();
        while !self.has_new_callbacks.load(Relaxed) && start.elapsed() < POLL_TIME {
            thread::yield_now();
        }
        let mut state = lock(&self.state);
        if state.due.is_empty() {
            state.runner = Runner::Asleep;
        }
        state
    }

    /// Returns whether an idle runner may end. A callback that never becomes due must not keep the
    /// process alive after `pthread_exit` from `main`, so reservations do not count from then on.
    fn may_exit(&self) -> bool {
        self.has_runner.store(false, SeqCst);
        let ended = self.reservations_ended.0.load(SeqCst);
        let may_end = ended == self.reservations_made.0.load(SeqCst) || has_main_thread_ended();
        self.has_runner.store(!may_end, SeqCst);
        may_end
    }

    fn ensure_watchdog(&'static self, state: &mut State) {
        let (sequence, timeout) = (state.sequence, state.timeout());
        state.has_watchdog = state.has_watchdog
            || spawn(THREAD_NAME, move || self.watchdog(sequence, timeout)).is_ok();
    }

    /// The watchdog's thread. It acts when no callback has been taken for a whole `timeout`: it
    /// ends if none waits, and otherwise stops waiting for the one that is stuck.
    fn watchdog(&'static self, mut sequence: u64, mut timeout: Duration) {
        loop {
            thread::sleep(timeout);
            let mut state = lock(&self.state);
            let has_progressed = state.sequence != sequence;
            let has_timeout_grown = state.timeout() > timeout;
            (sequence, timeout) = (state.sequence, state.timeout());
            if has_progressed || has_timeout_grown {
                continue;
            }
            if state.due.is_empty() {
                state.has_watchdog = false;
                return;
            }
            if state.is_deferred_pending {
                (state.has_watchdog, state.is_deferred_pending) = (false, false);
                return self.ensure_progress(state);
            }
            if state.runner == Runner::InCallback {
                state.has_watchdog = false;
                state.halvings = MAX_HALVINGS.min(state.halvings + 1);
                return self.act_as_runner(state);
            }
        }
    }
}

impl State {
    fn timeout(&self) -> Duration {
        TIMEOUT / (1 << self.halvings)
    }
}
