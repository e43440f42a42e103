//! The threads on which kernels are compiled: a work queue with at most a thread for each core.
//!
//! Each thread mostly waits for the compiler's process, and ends when the queue is empty. A forked
//! child has a queue of its own.
//!
//! Loading code takes the dynamic loader's lock. The application holds that while a library's
//! constructor runs, and may launch a kernel there and wait for it. So a thread takes no task until
//! it has seen the lock free, and a waiting call does the tasks that no thread has come for.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::Mutex;
use std::thread::available_parallelism;
use std::time::{Duration, Instant};

use sluice_device::Error;
use sluice_os::{PerProcess, library, lock};
use sluice_sched::Event;

/// A thread that has not come for its task after so long is taken to be held up by the loader.
const STALL: Duration = Duration::from_millis(100);

/// Whether a launch is waiting for a task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Awaited,
    Background,
}

/// It is given an error, and must then do no work, if no thread could be started for it.
type Task = Box<dyn FnOnce(Result<(), Error>) + Send>;

struct Queue {
    awaited: VecDeque<Task>,
    background: VecDeque<Task>,
    threads: usize,
    /// Those of `threads` that are doing a task.
    busy: usize,
    most_threads: usize,
}

static QUEUE: PerProcess<Mutex<Queue>> = PerProcess::empty();

/// Has `task` run on another thread.
pub fn run(urgency: Urgency, task: impl FnOnce(Result<(), Error>) + Send + 'static) {
    let shared = QUEUE.get(|| {
        let most_threads = available_parallelism().map_or(1, NonZero::get);
        let (awaited, background) = Default::default();
        Mutex::new(Queue { awaited, background, threads: 0, busy: 0, most_threads })
    });
    let mut queue = lock(shared);
    // Only a task that a launch waits for gets the last thread, unless there is just one.
    let most_threads = match urgency {
        Urgency::Awaited => queue.most_threads,
        Urgency::Background => (queue.most_threads - 1).max(1),
    };
    let tasks =
        if urgency == Urgency::Awaited { &mut queue.awaited } else { &mut queue.background };
    tasks.push_back(Box::new(task));
    if queue.threads >= most_threads {
        return;
    }
    match sluice_os::spawn("sluice-compile", || serve(shared)) {
        Ok(_) => queue.threads += 1,
        Err(_) if queue.threads > 0 => {}
        Err(cause) => {
            let task = queue.next().expect("a task was just added");
            drop(queue);
            task(Err(Error::no_thread(&cause)));
        }
    }
}

fn serve(shared: &Mutex<Queue>) {
    loop {
        library::await_loader();
        let mut queue = lock(shared);
        let Some(task) = queue.next() else {
            queue.threads -= 1;
            return;
        };
        queue.busy += 1;
        drop(queue);
        task(Ok(()));
        lock(shared).busy -= 1;
    }
}

/// For a thread that waits for `event`: sleeps while tasks that launches wait for have no thread,
/// and does one itself if that lasts. Returns whether it did.
pub fn do_stalled_task(event: &Event) -> bool {
    let Some(shared) = QUEUE.existing() else { return false };
    let start = Instant::now();
    loop {
        let mut queue = lock(shared);
        if event.is_ended() || queue.busy > 0 || queue.awaited.is_empty() {
            return false;
        }
        let Some(left) = STALL.checked_sub(start.elapsed()) else {
            let task = queue.next().expect("a task is awaited");
            drop(queue);
            task(Ok(()));
            return true;
        };
        drop(queue);
        event.sleep(Some(left));
    }
}

impl Queue {
    fn next(&mut self) -> Option<Task> {
        self.awaited.pop_front().or_else(|| self.background.pop_front())
    }
}
