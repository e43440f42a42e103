//! The threads on which kernels are compiled: one pool for the tasks that launches wait for, and a
//! smaller one for the rest, which therefore never hold up a launch.
//!
//! Each thread mostly waits for the compiler's process, and ends when its queue is empty. A forked
//! child has pools of its own.
//!
//! Loading code takes the dynamic loader's lock. The application holds that while a library's
//! constructor runs, and may launch a kernel there and wait for it. No other thread can then load
//! the kernel. So a waiting call does any load that has stalled, and any task that has no thread.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::{Arc, Mutex};
use std::thread::available_parallelism;
use std::time::{Duration, Instant};

use sluice_device::Error;
use sluice_os::{PerProcess, lock};
use sluice_sched::Event;

/// Work that has not moved for so long is taken to be held up by the loader.
const STALL: Duration = Duration::from_millis(100);

/// How soon a task's code is needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// A launch is waiting for it.
    Awaited,
    /// Launches will use it once it is there.
    Background,
    /// No launch has asked for it.
    Speculative,
}

/// A task compiles, and gives what is left to do. It is given an error, and must then do no work,
/// if no thread could be started for it.
type Task = Box<dyn FnOnce(Result<(), Error>) -> Option<Load> + Send>;

/// Loads what a task has compiled. A second thread may call it while the first is still inside.
pub type Load = Arc<dyn Fn() + Send + Sync>;

#[derive(Default)]
struct Pool {
    tasks: VecDeque<Task>,
    threads: usize,
    /// Those of `threads` that are in a task.
    compiling: usize,
    /// The loads that threads are in, and since when.
    loads: Vec<(Load, Instant)>,
}

impl Pool {
    fn has_work(&self) -> bool {
        !self.tasks.is_empty() || self.compiling > 0 || !self.loads.is_empty()
    }
}

static AWAITED: PerProcess<Mutex<Pool>> = PerProcess::empty();
static BACKGROUND: PerProcess<Mutex<Pool>> = PerProcess::empty();

/// How many cores a compiler can take beside one that a launch is waiting for.
pub fn spare_cores() -> usize {
    static CORES: PerProcess<usize> = PerProcess::empty();
    CORES.get(|| available_parallelism().map_or(1, NonZero::get)) - 1
}

/// Whether a launch is waiting for the compiler.
pub fn is_awaited() -> bool {
    AWAITED.existing().is_some_and(|pool| lock(pool).has_work())
}

/// Has `task`, and then the load that it gives, run on another thread.
pub fn run(
    urgency: Urgency,
    task: impl FnOnce(Result<(), Error>) -> Option<Load> + Send + 'static,
) {
    let (shared, most_threads) = match urgency {
        Urgency::Awaited => (AWAITED.get(Mutex::default), spare_cores() + 1),
        _ => (BACKGROUND.get(Mutex::default), spare_cores().max(1)),
    };
    let mut pool = lock(shared);
    match urgency {
        Urgency::Background => pool.tasks.push_front(Box::new(task)),
        _ => pool.tasks.push_back(Box::new(task)),
    }
    if pool.threads >= most_threads {
        return;
    }
    match sluice_os::spawn("sluice-compile", || serve(shared)) {
        Ok(_) => pool.threads += 1,
        Err(_) if pool.threads > 0 => {}
        Err(cause) => {
            let task = pool.tasks.pop_front().expect("a task was just added");
            drop(pool);
            task(Err(Error::no_thread(&cause)));
        }
    }
}

fn serve(shared: &Mutex<Pool>) {
    loop {
        let mut pool = lock(shared);
        let Some(task) = pool.tasks.pop_front() else {
            pool.threads -= 1;
            return;
        };
        pool.compiling += 1;
        drop(pool);
        let load = task(Ok(()));

        let mut pool = lock(shared);
        pool.compiling -= 1;
        let Some(load) = load else { continue };
        pool.loads.push((load.clone(), Instant::now()));
        drop(pool);
        load();
        lock(shared).loads.retain(|(other, _)| !Arc::ptr_eq(other, &load));
    }
}

/// For a thread that waits for `event`: sleeps while launches wait for code, and does a piece of
/// that work itself if it stalls. Returns whether it did.
pub fn do_stalled_task(event: &Event) -> bool {
    let Some(shared) = AWAITED.existing() else { return false };
    let start = Instant::now();
    let load = loop {
        let mut pool = lock(shared);
        if event.is_ended() || !pool.has_work() {
            return false;
        }
        if let Some(index) = pool.loads.iter().position(|(_, since)| since.elapsed() >= STALL) {
            break Some(pool.loads.remove(index).0);
        }
        let has_no_thread = pool.compiling + pool.loads.len() == 0 && start.elapsed() >= STALL;
        if let Some(task) = pool.tasks.pop_front_if(|_| has_no_thread) {
            drop(pool);
            break task(Ok(()));
        }
        drop(pool);
        event.sleep(Some(STALL));
    };
    load.inspect(|load| load());
    true
}
