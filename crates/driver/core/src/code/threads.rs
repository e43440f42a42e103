//! The threads on which kernels are compiled: a work queue with at most a thread for each core.
//!
//! Each thread mostly waits for the compiler's process, and ends when the queue is empty. A forked
//! child has a queue of its own.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::Mutex;
use std::thread::available_parallelism;

use sluice_device::Error;
use sluice_os::{PerProcess, lock};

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
    most_threads: usize,
}

static QUEUE: PerProcess<Mutex<Queue>> = PerProcess::empty();

/// Has `task` run on another thread.
pub fn run(urgency: Urgency, task: impl FnOnce(Result<(), Error>) + Send + 'static) {
    let shared = QUEUE.get(|| {
        let most_threads = available_parallelism().map_or(1, NonZero::get);
        let (awaited, background) = Default::default();
        Mutex::new(Queue { awaited, background, threads: 0, most_threads })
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
        let mut queue = lock(shared);
        let Some(task) = queue.next() else {
            queue.threads -= 1;
            return;
        };
        drop(queue);
        task(Ok(()));
    }
}

impl Queue {
    fn next(&mut self) -> Option<Task> {
        self.awaited.pop_front().or_else(|| self.background.pop_front())
    }
}
