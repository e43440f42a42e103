//! Demand mapping for *stores*, the device memory in which launches keep their child kernels. A
//! kernel that runs out of *cells*, a store's fixed-size records, asks through pinned memory and
//! spins. The host polls for such requests, and maps more.
//!
//! Invariant: while a launch with a store is in flight, there is a thread that answers its
//! requests, and that needs nothing which is held across a call that can wait for a kernel.
//!
//! A CUDA launch waits for running kernels if the driver must enlarge their stacks, and for its own
//! under `CUDA_LAUNCH_BLOCKING=1`. It does so under the lock of the GPU's streams, and maybe on the
//! progress thread, which polls them. So the stores in use have a lock and a thread of their own.
//! That thread looks only now and then, which spares a launch the cost of waking it. The progress
//! thread usually answers sooner.
//!
//! A `DriverGuard` keeps NVIDIA's driver from tearing itself down at process exit. `IDLE_LIFE` is
//! how long an idle thread lasts.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use sluice_device::{Error, catch_panic};
use sluice_os::{IDLE_LIFE, lock};

use super::store::Store;
use crate::context::Context;
use crate::driver::{self, DriverGuard};

const INTERVAL: Duration = Duration::from_millis(2);

/// The stores of the launches that are in flight.
pub(super) struct ActiveStores {
    context: &'static Context,
    /// Held only across mapping, which waits for no kernel.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    stores: Vec<Store>,
    has_thread: bool,
    /// Whether a store was added since the thread last looked.
    was_used: bool,
}

impl ActiveStores {
    pub fn new(context: &'static Context) -> Arc<Self> {
        Arc::new(Self { context, state: Mutex::default() })
    }

    /// Takes a store that is about to be used. After an error the store has still been added, and
    /// must be removed, but no launch may use it.
    pub fn add(self: &Arc<Self>, store: Store) -> Result<(), Error> {
        let mut state = lock(&self.state);
        debug_assert!(state.stores.iter().all(|other| other.address() != store.address()));
        state.stores.push(store);
        state.was_used = true;
        if !state.has_thread {
            let (active, guard) = (self.clone(), DriverGuard::acquire()?);
            sluice_os::spawn("sluice-gpu-grow", move || active.watch(&guard))
                .map_err(|cause| Error::no_thread(&cause))?;
            state.has_thread = true;
        }
        Ok(())
    }

    /// Takes back the store at `address`.
    pub fn remove(&self, address: u64) -> Store {
        let stores = &mut lock(&self.state).stores;
        let index = stores.iter().position(|store| store.address() == address);
        stores.swap_remove(index.expect("each run's store was added"))
    }

    /// Answers each kernel that is waiting for cells, and says whether any was.
    pub fn answer_requests(&self) -> bool {
        let stores = &mut lock(&self.state).stores;
        let mut has_answered = false;
        if !stores.is_empty()
            && let Ok(current) = self.context.enter()
        {
            stores.iter_mut().for_each(|store| has_answered |= store.answer_request(&current));
        }
        has_answered
    }

    /// Lets go of every store, and refuses all that their kernels may yet ask for.
    pub fn abandon(&self) {
        let stores = std::mem::take(&mut lock(&self.state).stores);
        if let Ok(guard) = DriverGuard::acquire() {
            stores.iter().for_each(|store| store.deny_all(&guard));
        }
    }

    /// The body of the thread that answers requests. The guard holds up an exit until this thread
    /// has refused all further requests, since no thread will be left to grant them. Later exit
    /// handlers, such as the CUDA runtime's, may wait for running kernels.
    fn watch(&self, guard: &DriverGuard) {
        let mut used_at = Instant::now();
        loop {
            thread::sleep(INTERVAL);
            if catch_panic(|| self.answer_requests()).is_err() {
                // A kernel whose request went unanswered would wait for ever.
                lock(&self.state).stores.iter().for_each(|store| store.deny_all(guard));
            }
            let mut state = lock(&self.state);
            if std::mem::take(&mut state.was_used) || !state.stores.is_empty() {
                used_at = Instant::now();
            }
            if driver::is_exiting() || state.stores.is_empty() && used_at.elapsed() >= IDLE_LIFE {
                state.stores.iter().for_each(|store| store.deny_all(guard));
                state.has_thread = false;
                return;
            }
        }
    }
}
