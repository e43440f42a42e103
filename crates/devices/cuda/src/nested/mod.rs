//! Nested launches, whose kernels enqueue children with `enqueue_kernel`.
//!
//! The parent is an ordinary launch, which writes its children as records into a [`Store`], a
//! growable region of device memory. The program's [`Dispatcher`], a persistent kernel, follows it
//! on the stream and runs every descendant without the host. All that the host does meanwhile is
//! map more of the store when the device asks for *cells*, the store's fixed-size records. A
//! parent that is large beside the store is run by the dispatcher too: see [`parent`].
//!
//! `Nested` holds what a launch shares with its descendants: the device queues, the *cap* on the
//! memory for pending children, and the counts to report. A `CurrentContext` is proof that the CUDA
//! context is current on this thread.

mod growth;
mod limits;
mod parent;
mod range;
mod store;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use sluice_abi::gpu::{
    GPU_AT_CAP, GPU_CANCELLED, GPU_COMPLETE, GPU_NO_MEMORY, GPU_STALLED, GPU_STUCK,
};
use sluice_device::{Error, KernelLaunch, Nested};

use crate::context::{Context, CurrentContext, StreamHandle};
use crate::launch;
use crate::module::{Dispatcher, GpuModule};

use growth::ActiveStores;
use parent::DispatchedParent;
use store::Store;

/// How much memory idle stores keep between them, so that a large launch can be repeated cheaply.
const RETAINED_BYTES: u64 = 256 << 20;

/// A GPU's pool of stores. Each nested launch in flight has one to itself.
pub(crate) struct Stores {
    idle: Vec<Store>,
    active: Arc<ActiveStores>,
}

/// One nested launch in flight.
pub(crate) struct Run {
    /// The address of its store.
    store: u64,
    /// Whether all of it reached the stream. If not, the part that did still uses the store.
    launched: Result<(), Error>,
}

fn parts(launch: &KernelLaunch) -> (&Dispatcher, &Nested) {
    let dispatcher = GpuModule::of(&*launch.module).dispatcher();
    dispatcher.zip(launch.nested.as_deref()).expect("the kernel enqueues")
}

impl Stores {
    pub fn new(context: &'static Context) -> Self {
        Self { idle: Vec::new(), active: ActiveStores::new(context) }
    }

    /// Gives back the memory of every store. No launch is in flight.
    pub fn free(self, current: &CurrentContext) {
        self.idle.into_iter().for_each(|store| store.free(current));
    }

    /// Puts the parent on the stream, then whatever runs its descendants. `parent_ended` is called
    /// between the two, for profiling, or last if the dispatcher runs both.
    ///
    /// # Safety
    /// As for [`crate::launch::on_stream`].
    pub unsafe fn begin(
        &mut self,
        current: &CurrentContext,
        stream: StreamHandle,
        launch: &KernelLaunch,
        parent_ended: impl FnOnce() -> Result<(), Error>,
    ) -> Result<Run, Error> {
        let (dispatcher, nested) = parts(launch);
        let device = dispatcher.description;
        let setup = store::setup_for(
            nested,
            &launch.launch,
            dispatcher.cell_bytes,
            device.info.memory_bytes,
        );
        let parent = DispatchedParent::of(launch, &setup)?;
        let mut store = match self.idle.iter().rposition(|store| store.can_hold(&setup)) {
            Some(index) => self.idle.remove(index),
            None => Store::new(current, device.handle, &setup)?,
        };
        let prepared = store.prepare(current, stream, setup, parent.as_deref());
        let address = store.address();
        let added = self.active.add(store);
        // SAFETY: the caller vouches for the launch, and the store is kept until `end`.
        let launched = added.and(prepared).and_then(|()| unsafe {
            if parent.is_some() {
                dispatcher.launch(current, stream, address)?;
                return parent_ended();
            }
            launch::on_stream(current, stream, launch, address)?;
            parent_ended()?;
            dispatcher.launch(current, stream, address)
        });
        Ok(Run { store: address, launched })
    }

    /// Answers each kernel that is waiting for cells, and says whether any was.
    pub fn answer_requests(&self) -> bool {
        self.active.answer_requests()
    }

    /// Gives up the launches in flight, none of which will be ended.
    pub fn abandon(&self) {
        self.active.abandon();
    }

    /// Called once the stream has finished the launch.
    pub fn end(
        &mut self,
        current: &CurrentContext,
        run: Run,
        launch: &KernelLaunch,
    ) -> Result<(), Error> {
        let (mut store, launched) = (self.active.remove(run.store), run.launched);
        let report = store.report(current);
        // `GPU_STALLED` means that the dispatcher timed out. Like a failed launch, that may leave
        // the store's header in disorder, so the next launch zeroes it.
        if launched.is_err() || report.outcome == GPU_STALLED {
            store.start_afresh();
        }
        let retained: u64 = self.idle.iter().map(Store::mapped_bytes).sum();
        store.shrink(current, RETAINED_BYTES.saturating_sub(retained));
        self.idle.push(store);
        launched?;

        let (_, Nested { counts, memory_cap, .. }) = parts(launch);
        counts.total.store(report.total, Ordering::Relaxed);
        counts.peak.store(report.peak, Ordering::Relaxed);
        counts.refused.store(report.refused, Ordering::Relaxed);
        counts.ignored_refusal.store(-(report.ignored_refusal as i32), Ordering::Relaxed);
        let kernel = &launch.module.program().kernels[launch.kernel].name;
        match report.outcome {
            GPU_COMPLETE => Ok(()),
            GPU_AT_CAP => Err(Error::child_cap(kernel, *memory_cap)),
            GPU_STUCK => Err(Error::children_stuck(kernel, launch.module.program())),
            GPU_CANCELLED => Err(Error::children_cancelled(kernel)),
            GPU_NO_MEMORY => Err(Error::OutOfResources(format!(
                "the GPU has no memory left for the pending children of kernel `{kernel}`, so the \
                 launch was stopped"
            ))),
            _ => Err(Error::OutOfResources(format!(
                "the GPU's dispatcher made no progress with the children of kernel `{kernel}`, so \
                 the launch was stopped; this is a bug in Sluice"
            ))),
        }
    }
}
