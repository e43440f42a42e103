//! Simulated threads, futexes and condition variables, for the model checker `loom`.
//!
//! A short sleep ends by itself. One of [`IDLE_LIFE`], after which an idle thread would exit, ends
//! only when the *model* (the test being checked)
//! [lets time pass](let_time_pass), so it cannot hide a lost wake-up.

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, LockResult};
use std::time::Duration;

use loom::sync::MutexGuard;
use loom::sync::atomic::AtomicU32;
pub use loom::thread::yield_now;

use super::time::{self, Instant};
use crate::IDLE_LIFE;

const STACK_WORDS: usize = 16 << 10;

const AWAKE: u32 = 0;
const PARKED: u32 = 1;
const UNPARKED: u32 = 2;

thread_local! {
    static THREADS: RefCell<Vec<Thread>> = RefCell::default();
    /// The parking states of threads that are yet to start. They are made before any thread starts,
    /// so that all may use them.
    static SPARE_STATES: RefCell<Vec<Arc<AtomicU32>>> = RefCell::default();
    /// How many threads were started and have not ended.
    static LIVE: Cell<usize> = const { Cell::new(0) };
    /// The threads in [`sleep_while`], each with its futex word.
    static SLEEPERS: RefCell<Vec<(*const AtomicU32, Thread)>> = RefCell::default();
    static CONDVARS: RefCell<Vec<Arc<loom::sync::Condvar>>> = RefCell::default();
}

/// A handle that can unpark a thread. `loom`'s own would take an `unpark` as the end of any wait,
/// even one for a lock.
#[derive(Clone)]
pub struct Thread {
    thread: loom::thread::Thread,
    state: Arc<AtomicU32>,
}

impl Thread {
    pub fn unpark(&self) {
        if self.state.swap(UNPARKED, Release) == PARKED {
            self.thread.unpark();
        } else if self.thread.id() == loom::thread::current().id() {
            // A thread that wakes itself is polling.
            yield_now();
        }
    }
}

pub fn current() -> Thread {
    let id = loom::thread::current().id();
    let found = THREADS.with_borrow(|all| all.iter().find(|it| it.thread.id() == id).cloned());
    found.expect("`spawn` started it")
}

fn park() {
    let state = current().state;
    if state.swap(PARKED, Acquire) != UNPARKED {
        loom::thread::park();
    }
    state.swap(AWAKE, Acquire);
}

pub fn park_timeout(limit: Duration) {
    if limit < IDLE_LIFE { sleep(limit) } else { park() }
}

pub fn sleep(_: Duration) {
    yield_now();
}

pub fn spawn(_name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    let state = SPARE_STATES.with_borrow_mut(Vec::pop).expect("`loom` allows few threads");
    LIVE.set(LIVE.get() + 1);
    let handle = loom::thread::Builder::new().stack_size(STACK_WORDS).spawn(|| {
        body();
        LIVE.set(LIVE.get() - 1);
    })?;
    let thread = Thread { thread: handle.thread().clone(), state };
    THREADS.with_borrow_mut(|all| all.push(thread.clone()));
    Ok(thread)
}

/// Ends every long sleep.
pub fn let_time_pass() {
    time::advance(IDLE_LIFE);
    THREADS.with_borrow(|all| all[1..].to_vec()).iter().for_each(Thread::unpark);
    CONDVARS.with_borrow(Vec::clone).iter().for_each(|condvar| condvar.notify_all());
}

pub(super) fn reset() {
    THREADS.set(vec![Thread { thread: loom::thread::current(), state: Arc::default() }]);
    SPARE_STATES.set((1..loom::MAX_THREADS).map(|_| Arc::default()).collect());
    LIVE.set(0);
    SLEEPERS.take();
    CONDVARS.take();
}

/// Lets time pass until every thread has exited. The model fails if some thread never does.
pub(super) fn retire_all() {
    while LIVE.get() > 0 {
        let_time_pass();
        yield_now();
    }
}

pub fn sleep_while(word: &AtomicU32, value: u32, limit: Option<Duration>) {
    if let Some(limit) = limit {
        return sleep(limit);
    }
    // A real futex compares the newest value. In `loom` a load may give an older one, but an
    // exchange that fails does not.
    if word.compare_exchange(u32::MAX, u32::MAX, Relaxed, Relaxed) == Err(value) {
        SLEEPERS.with_borrow_mut(|all| all.push((word, current())));
        park();
    }
}

pub fn wake_all(word: &AtomicU32) {
    let woken: Vec<_> =
        SLEEPERS.with_borrow_mut(|all| all.extract_if(.., |it| it.0 == word).collect());
    woken.iter().for_each(|(_, thread)| thread.unpark());
}

#[derive(Default)]
pub struct Condvar(Arc<loom::sync::Condvar>);

impl Condvar {
    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    pub fn wait_timeout_while<'a, T>(
        &self,
        mut guard: MutexGuard<'a, T>,
        limit: Duration,
        mut condition: impl FnMut(&mut T) -> bool,
    ) -> LockResult<(MutexGuard<'a, T>, ())> {
        CONDVARS.with_borrow_mut(|all| all.push(self.0.clone()));
        let since = Instant::now();
        while condition(&mut guard) && since.elapsed() < limit {
            guard = self.0.wait(guard).expect("a panic ends the model");
        }
        Ok((guard, ()))
    }
}
