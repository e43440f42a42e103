//! Where callbacks run.
//!
//! Invariant: a callback runs exactly once, with no lock held, and never inside a call that the
//! application made from outside a callback.
//!
//! The application may hold a lock of its own during any call, and its callback may take that
//! lock. So a device's thread runs due callbacks itself, which is quickest, and any other thread
//! passes them to one kept for the purpose. Callbacks that a callback makes due run after it
//! returns, so a long relay needs no stack.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, SendError, Sender};
use std::time::{Duration, Instant};

use crate::Status;

pub(crate) type Callback = Box<dyn FnOnce(Status) + Send>;
type Due = VecDeque<(Callback, Status)>;

/// How long the callback thread stays awake for more, since waking it costs a system call.
const LINGER: Duration = Duration::from_micros(30);

thread_local! {
    /// `Some` while this thread is running callbacks.
    static BACKLOG: RefCell<Option<Due>> = const { RefCell::new(None) };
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

    /// Takes over the callbacks of `other`.
    pub fn append(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }

    /// Runs them now. Only a thread that Sluice owns may, and only with no lock held.
    pub fn run(mut self) {
        if self.is_empty() || BACKLOG.with_borrow(Option::is_some) {
            return;
        }
        BACKLOG.set(Some(std::mem::take(&mut self.0)));
        while let Some((callback, status)) =
            BACKLOG.with_borrow_mut(|due| due.as_mut()?.pop_front())
        {
            let _ = catch_unwind(AssertUnwindSafe(|| callback(status)));
        }
        BACKLOG.set(None);
    }
}

impl Drop for Callbacks {
    fn drop(&mut self) {
        if !self.is_empty() {
            with_backlog(|backlog| backlog.append(&mut self.0));
            pass_on(std::mem::take(&mut self.0));
        }
    }
}

/// A callback is about to wait, perhaps for something that a later callback would bring about.
pub(crate) fn give_up_backlog() {
    let mut due = Due::new();
    with_backlog(|backlog| due = std::mem::take(backlog));
    pass_on(due);
}

/// Calls `edit` if this thread is running callbacks.
fn with_backlog(edit: impl FnOnce(&mut Due)) {
    let _ = BACKLOG.try_with(|backlog| backlog.borrow_mut().as_mut().map(edit));
}

fn pass_on(due: Due) {
    static THREAD: OnceLock<Sender<Due>> = OnceLock::new();
    if due.is_empty() {
        return;
    }
    let thread = THREAD.get_or_init(|| {
        let (sender, receiver) = mpsc::channel();
        let _ =
            std::thread::Builder::new().name("sluice-callback".into()).spawn(|| serve(receiver));
        sender
    });
    // With no thread to be had, running them here is better than losing them.
    if let Err(SendError(due)) = thread.send(due) {
        due.into_iter().for_each(|(callback, status)| callback(status));
    }
}

fn serve(receiver: Receiver<Due>) {
    while let Ok(due) = receiver.recv() {
        Callbacks(due).run();
        let mut idle_since = Instant::now();
        while idle_since.elapsed() < LINGER {
            match receiver.try_recv() {
                Ok(due) => {
                    Callbacks(due).run();
                    idle_since = Instant::now();
                }
                Err(_) => std::thread::yield_now(),
            }
        }
    }
}
