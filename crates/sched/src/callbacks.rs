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
//! that is stuck.

use std::cell::Cell;
use std::collections::VecDeque;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::sync::{AtomicBool, Condvar, Instant, Mutex, MutexGuard, lock, thread, thread_local};
use crate::{IDLE_LIFE, PerProcess, Status, spawn};

pub(crate) type Callback = Box<dyn FnOnce(Status) + Send>;
type Due = VecDeque<(Callback, Status)>;

const THREAD_NAME: &str = "sluice-callback";
/// How long the runner stays awake for more, since waking it costs a system call.
const LINGER: Duration = Duration::from_micros(if cfg!(models) { 0 } else { 30 });
/// A callback that takes this long is stuck. One that is merely slow keeps its turn.
const PATIENCE: Duration = Duration::from_millis(200);
/// With this many stuck, the rest wait.
const MAX_STUCK: usize = 64;

thread_local!(static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) });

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
        let line = Line::get();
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
            Line::get().join(&mut self.0);
        }
    }
}

fn call((callback, status): (Callback, Status)) {
    let was_in_callback = IS_IN_CALLBACK.replace(true);
    let _ = catch_unwind(AssertUnwindSafe(|| callback(status)));
    IS_IN_CALLBACK.set(was_in_callback);
}

/// The callbacks that wait for the runner.
#[derive(Default)]
struct Line {
    state: Mutex<State>,
    /// Tells a lingering runner, which holds no lock, that more have come.
    has_news: AtomicBool,
    alarm: Condvar,
}

#[derive(Default)]
struct State {
    due: Due,
    runner: Runner,
    /// How many callbacks have been taken. A runner that returns to find it changed was replaced.
    turn: u64,
    /// Replaced runners that are still in their callbacks.
    stuck: usize,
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
    fn get() -> &'static Self {
        static LINE: PerProcess<Line> = PerProcess::empty();
        LINE.get(Self::default)
    }

    fn join(&'static self, due: &mut Due) {
        let mut state = lock(&self.state);
        state.due.append(due);
        self.rouse(state);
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
            Runner::Asleep => {
                state.runner = Runner::Looking;
                drop(state);
                self.alarm.notify_one();
            }
            Runner::Absent if spawn(THREAD_NAME, || self.serve(lock(&self.state))).is_ok() => {
                state.runner = Runner::Looking;
            }
            // With no thread to be had, running them here is better than losing them.
            Runner::Absent => {
                let due = mem::take(&mut state.due);
                drop(state);
                due.into_iter().for_each(call);
            }
        }
    }

    /// Acts as the runner until it is replaced.
    fn serve(&'static self, mut state: MutexGuard<'static, State>) {
        loop {
            let Some(next) = state.due.pop_front() else {
                state = self.rest(state);
                if state.runner == Runner::Asleep {
                    state.runner = Runner::Absent;
                    return;
                }
                continue;
            };
            let turn = state.turn + 1;
            (state.turn, state.runner) = (turn, Runner::InCallback);
            if !state.due.is_empty() {
                self.keep_watch(&mut state);
            }
            drop(state);
            call(next);
            state = lock(&self.state);
            if state.turn != turn {
                state.stuck -= 1;
                return;
            }
        }
    }

    /// Lingers, then sleeps unless more have come. If none do, the runner is still `Asleep`.
    fn rest(&'static self, mut state: MutexGuard<'static, State>) -> MutexGuard<'static, State> {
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
        let woken =
            self.alarm.wait_timeout_while(state, IDLE_LIFE, |state| state.runner == Runner::Asleep);
        woken.unwrap_or_else(PoisonError::into_inner).0
    }

    fn keep_watch(&'static self, state: &mut State) {
        let turn = state.turn;
        state.is_watched = state.is_watched || spawn(THREAD_NAME, move || self.watch(turn)).is_ok();
    }

    /// Returns once callbacks have stopped coming, unless it has become the runner.
    fn watch(&'static self, mut turn: u64) {
        loop {
            thread::sleep(PATIENCE);
            let mut state = lock(&self.state);
            if mem::replace(&mut turn, state.turn) != state.turn {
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
            if state.runner == Runner::InCallback && state.stuck < MAX_STUCK {
                state.is_watched = false;
                state.stuck += 1;
                return self.serve(state);
            }
        }
    }
}
