//! Where callbacks run.
//!
//! Invariant: a callback runs exactly once, with no lock held, and never inside a call that the
//! application made.
//!
//! The application may hold a lock of its own during any call, and its callback may take that
//! lock. So a device's thread may run a lone callback itself, which is quickest, and all others
//! go to one thread, the *runner*, which takes them in order. A long relay then needs no stack.
//! While the runner sleeps, a device's idle thread may stand in for it on an [`Errand`].
//!
//! A callback may block, perhaps for something that a later one would bring about. So while any
//! wait behind one that is running, a second thread keeps *watch*, and takes the runner's place if
//! that is stuck. Where one has blocked more may, so its patience halves each time, until none wait.
//!
//! The system may refuse a thread just when a callback is due. So a callback is accepted only with a
//! [`Reservation`], which starts the runner and keeps it.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::PoisonError;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;
use std::{io, mem};

use crate::process::has_main_thread_ended;
use crate::sync::{
    AtomicBool, AtomicU64, Condvar, Instant, Mutex, MutexGuard, lock, thread, thread_local,
};
use crate::{IDLE_LIFE, PerProcess, Status, spawn};

pub(crate) type Callback = Box<dyn FnOnce(Status) + Send>;
type Due = VecDeque<(Callback, Status)>;

const THREAD_NAME: &str = "sluice-callback";
/// How long the runner stays awake for more, since waking it costs a system call.
const LINGER: Duration = Duration::from_micros(if cfg!(models) { 0 } else { 30 });
/// A callback that takes this long is stuck. One that is merely slow keeps its turn.
const PATIENCE: Duration = Duration::from_millis(200);
/// The patience halves at most this often, to about 100 µs.
const MAX_HALVINGS: u32 = 11;

thread_local!(static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) });

/// Whether this thread is running a callback.
pub(crate) fn is_in_callback() -> bool {
    IS_IN_CALLBACK.get()
}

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
        if self.0.len() == 1 && !IS_IN_CALLBACK.get() {
            self.0.drain(..).for_each(call);
        }
    }

    /// Claims the turn of a lone callback, if it would otherwise wait for the runner to wake.
    pub fn into_errand(mut self) -> Option<Errand> {
        if self.0.len() != 1 {
            return None;
        }
        let line = Line::of_events();
        let mut state = lock(&line.state);
        if state.is_lent || !matches!(state.runner, Runner::Absent | Runner::Asleep) {
            drop(state);
            return None;
        }
        (state.turn, state.is_lent) = (state.turn + 1, true);
        Some(Errand { line, turn: state.turn, callback: self.0.pop_front() })
    }
}

/// A callback that has its turn, so later ones wait for it. If it is dropped, the runner has it.
pub struct Errand {
    line: &'static Line,
    turn: u64,
    callback: Option<(Callback, Status)>,
}

impl Errand {
    /// Only a thread that Sluice owns may call this, and only with no lock held.
    pub fn run(mut self) {
        self.callback.take().into_iter().for_each(call);
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        let mut state = lock(&self.line.state);
        // The watch may have stopped waiting for this one, and another may have begun.
        state.is_lent &= state.turn != self.turn;
        if let Some(callback) = self.callback.take() {
            state.due.push_front(callback);
        }
        if !state.due.is_empty() {
            self.line.rouse(state);
        }
    }
}

impl Drop for Callbacks {
    fn drop(&mut self) {
        if !self.is_empty() {
            Line::of_events().join(self.0.drain(..));
        }
    }
}

/// Keeps a thread ready for a callback that is not due yet. The callback should own it.
pub struct Reservation(&'static Line);

impl Reservation {
    /// For a callback of an [`Event`](crate::Event). Fails if there is no thread to be had.
    pub fn for_event() -> io::Result<Self> {
        Line::of_events().reserve()
    }

    /// The same for a callback that will be given to [`notify`](crate::notify).
    pub fn for_notification() -> io::Result<Self> {
        Line::of_notifications().reserve()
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
struct Counter(AtomicU64);

fn call((callback, status): (Callback, Status)) {
    let was_in_callback = IS_IN_CALLBACK.replace(true);
    let _ = catch_unwind(AssertUnwindSafe(|| callback(status)));
    IS_IN_CALLBACK.set(was_in_callback);
}

/// The callbacks that wait for the runner.
#[derive(Default)]
pub(crate) struct Line {
    state: Mutex<State>,
    /// Tells a lingering runner, which holds no lock, that more have come.
    has_news: AtomicBool,
    alarm: Condvar,
    /// Spares a reservation the lock. Each side stores and then loads what the other stores, so
    /// either the reservation sees that the runner has gone, or the runner sees the reservation.
    has_runner: AtomicBool,
    reservations_made: Counter,
    reservations_ended: Counter,
}

#[derive(Default)]
struct State {
    due: Due,
    runner: Runner,
    /// How many callbacks have been taken. A runner that returns to find it changed was replaced.
    turn: u64,
    /// How many callbacks were found stuck since none last waited, up to [`MAX_HALVINGS`].
    halvings: u32,
    is_watched: bool,
    /// Whether an errand has the turn. The runner is then absent or asleep.
    is_lent: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Runner {
    #[default]
    Absent,
    Asleep,
    Looking,
    InCallback,
}

impl Line {
    fn of_events() -> &'static Self {
        static LINE: PerProcess<Line> = PerProcess::empty();
        LINE.get(Self::default)
    }

    /// Calls wait for notifications, so those must not queue behind the callbacks of events.
    pub fn of_notifications() -> &'static Self {
        static LINE: PerProcess<Line> = PerProcess::empty();
        LINE.get(Self::default)
    }

    pub fn join(&'static self, due: impl IntoIterator<Item = (Callback, Status)>) {
        let mut state = lock(&self.state);
        state.due.extend(due);
        if !state.due.is_empty() {
            self.rouse(state);
        }
    }

    fn reserve(&'static self) -> io::Result<Reservation> {
        self.reservations_made.0.fetch_add(1, SeqCst);
        let reservation = Reservation(self);
        if !self.has_runner.load(SeqCst) {
            self.require_runner(&mut lock(&self.state))?;
            self.join([]);
        }
        Ok(reservation)
    }

    fn require_runner(&'static self, state: &mut State) -> io::Result<()> {
        if state.runner == Runner::Absent {
            spawn(THREAD_NAME, || self.serve(lock(&self.state)))?;
            state.runner = Runner::Asleep;
            self.has_runner.store(true, SeqCst);
        }
        Ok(())
    }

    /// Sees to it that the callbacks which are due will run.
    fn rouse(&'static self, mut state: MutexGuard<'static, State>) {
        match state.runner {
            _ if state.is_lent => self.keep_watch(&mut state),
            Runner::Looking => {
                drop(state);
                self.has_news.store(true, Relaxed);
            }
            Runner::InCallback => self.keep_watch(&mut state),
            // With no thread to be had, callbacks that have no reservation stay for a later try.
            Runner::Absent | Runner::Asleep => {
                if self.require_runner(&mut state).is_ok() {
                    state.runner = Runner::Looking;
                    drop(state);
                    self.alarm.notify_one();
                }
            }
        }
    }

    /// Acts as the runner until it is replaced, or has long had nothing to do.
    fn serve(&'static self, mut state: MutexGuard<'static, State>) {
        loop {
            while state.runner == Runner::Asleep {
                let is_asleep = |state: &mut State| state.runner == Runner::Asleep;
                let woken = self.alarm.wait_timeout_while(state, IDLE_LIFE, is_asleep);
                state = woken.unwrap_or_else(PoisonError::into_inner).0;
                if state.runner == Runner::Asleep && self.retire() {
                    state.runner = Runner::Absent;
                    return;
                }
            }
            let Some(next) = state.due.pop_front() else {
                state = self.linger(state);
                continue;
            };
            let turn = state.turn + 1;
            (state.turn, state.runner) = (turn, Runner::InCallback);
            if state.due.is_empty() {
                state.halvings = 0;
            } else {
                self.keep_watch(&mut state);
            }
            drop(state);
            call(next);
            state = lock(&self.state);
            if state.turn != turn {
                return;
            }
        }
    }

    /// Polls for a moment. Unless more callbacks come, the runner is then `Asleep`.
    fn linger(&'static self, mut state: MutexGuard<'static, State>) -> MutexGuard<'static, State> {
        state.runner = Runner::Looking;
        self.has_news.store(false, Relaxed);
        drop(state);
        let start = Instant::now();
        while !self.has_news.load(Relaxed) && start.elapsed() < LINGER {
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
    fn retire(&self) -> bool {
        self.has_runner.store(false, SeqCst);
        let ended = self.reservations_ended.0.load(SeqCst);
        let may_end = ended == self.reservations_made.0.load(SeqCst) || has_main_thread_ended();
        self.has_runner.store(!may_end, SeqCst);
        may_end
    }

    fn keep_watch(&'static self, state: &mut State) {
        let (turn, patience) = (state.turn, state.patience());
        state.is_watched =
            state.is_watched || spawn(THREAD_NAME, move || self.watch(turn, patience)).is_ok();
    }

    /// Returns once callbacks have stopped coming, unless it has become the runner.
    fn watch(&'static self, mut turn: u64, mut patience: Duration) {
        loop {
            thread::sleep(patience);
            let mut state = lock(&self.state);
            let was_long_enough = mem::replace(&mut patience, state.patience()) >= patience;
            if mem::replace(&mut turn, state.turn) != state.turn || !was_long_enough {
                continue;
            }
            if state.due.is_empty() {
                state.is_watched = false;
                return;
            }
            if state.is_lent {
                (state.is_watched, state.is_lent) = (false, false);
                return self.rouse(state);
            }
            if state.runner == Runner::InCallback {
                state.is_watched = false;
                state.halvings = MAX_HALVINGS.min(state.halvings + 1);
                return self.serve(state);
            }
        }
    }
}

impl State {
    fn patience(&self) -> Duration {
        PATIENCE / (1 << self.halvings)
    }
}
