//! A job in flight: an OpenCL command from when it is *issued* to a CUDA stream until it is
//! *retired*, once the host has seen that the stream has finished it.
//!
//! Issuing puts the command's operations on the stream, and records a completion action, which is
//! the host's part of the work. Retiring performs that action, and reads the profiling times.
//!
//! A *slot* is a piece of pinned memory through which a small transfer is staged. A *nested* launch
//! is one whose kernel enqueues children. A `Job` holds its command and its `completion`, the
//! handle on its event, which is *watched* if the application has that event or blocks on it. A
//! `CurrentContext` is proof that the CUDA context is current on this thread.

use std::ops::Range;

use sluice_device::{Command, Error, Job, KernelLaunch, Memory, Transfer};
use smallvec::SmallVec;

use crate::context::{Context, CurrentContext, StreamHandle};
use crate::copy_kernel::{CopyKernel, CopyLaunch};
use crate::module::GpuModule;
use crate::pinned::{Slot, Slots};
use crate::print::PrintBuffers;
use crate::timing::{Clock, Timestamp};
use crate::{copy, launch, nested};

/// The pools from which jobs borrow while they are in flight.
pub(crate) struct JobPools {
    /// Pieces of pinned memory, through which small transfers are staged.
    pub slots: Slots,
    /// CUDA events, for profiling.
    pub clock: Clock,
    pub print_buffers: PrintBuffers,
    /// Device memory for a launch's child kernels.
    pub stores: nested::Stores,
}

impl JobPools {
    pub fn new(context: &'static Context) -> Self {
        let (slots, clock, print_buffers) = Default::default();
        Self { slots, clock, print_buffers, stores: nested::Stores::new(context) }
    }
}

/// A job that has been issued and not yet retired.
pub(crate) struct InFlightJob {
    pub job: Box<Job>,
    /// How many entries of the driver's queue it takes.
    pub operations: usize,
    /// Whether an update of the stream's counter of finished jobs follows it. If so, no later job
    /// on the stream starts before the counter shows that this one has ended.
    pub is_signalled: bool,
    action: CompletionAction,
    /// Present if it is a transfer that the copy kernel does.
    pub copy: Option<Box<CopyLaunch>>,
    /// If it is profiled: its start, its kernel's own end if that enqueues children, and its end.
    pub stamps: SmallVec<[Timestamp; 3]>,
    /// If it is timed to estimate its kernel's run time, how many launches it stands for.
    sample: Option<u64>,
}

/// How a job is carried out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    /// By operations on a stream alone.
    Stream,
    /// The same, but it is a launch, and any times that it needs are stored by kernels.
    SelfTimed,
    /// It is a transfer by the copy kernel, with this unit. Its host memory is reached through a slot.
    CopyKernel(CopyKernel, u64),
    /// It is a small transfer from or to pageable memory, and goes through a slot. The driver would
    /// wait for the stream if it were given that memory.
    Slot,
    /// By the threads that do large transfers.
    Staging,
}

/// What the host must do once the stream has finished a job.
enum CompletionAction {
    Nothing,
    /// An upload went through this pinned slot.
    FreeSlot(Slot),
    /// A download has reached this pinned slot, and the transfer takes it on to its target.
    CopyFromSlot(Slot, Transfer),
    /// Hand it to the threads that do large transfers. It only waited here for its predecessors.
    Stage,
    /// Collect the outcome of a launch that enqueues child kernels.
    EndNested(nested::Run),
    /// Some of its operations may be on the stream, so its memory and any slot are held until they have
    /// finished.
    Fail(Error, Option<Slot>),
}

/// What becomes of a job that has left its stream.
pub(crate) enum Retired {
    /// Its event is to be ended with this result.
    Ended(Box<Job>, Result<(), Error>),
    /// It goes on to the threads that do large transfers.
    ToStage(Box<Job>),
}

/// The grid of a job that is one CUDA launch, and needs nothing else on its stream or afterwards.
#[inline]
pub(crate) fn only_grid(job: &Job) -> Option<launch::Grid<'_>> {
    let Command::Launch(launch) = &job.command else { return None };
    if launch.nested.is_some() || launch.prints() {
        return None;
    }
    Some(launch::Grid::new(launch, launch::single_grid_shape(launch)?))
}

impl InFlightJob {
    /// A job that has nothing on its stream yet.
    #[inline]
    pub fn new(job: Box<Job>) -> Self {
        let sample = match &job.command {
            Command::Launch(launch) => GpuModule::of(&*launch.module).sampler.count_launch(),
            _ => None,
        };
        let (action, stamps) = (CompletionAction::Nothing, SmallVec::new());
        Self { job, operations: 1, is_signalled: false, action, copy: None, stamps, sample }
    }

    /// Its shape if it is *simple*: it is one grid, which can take any times that are wanted. For a
    /// transfer, this does the host's part of issuing.
    #[inline]
    pub fn prepare_simple(
        &mut self,
        current: &CurrentContext,
        route: Route,
        slots: &mut Slots,
    ) -> Option<launch::Shape> {
        let (Route::CopyKernel(kernel, unit), &Command::Transfer(transfer)) =
            (route, &self.job.command)
        else {
            let needs_events = self.is_timed() && route != Route::SelfTimed;
            return only_grid(&self.job).filter(|_| !needs_events).map(|grid| grid.shape);
        };
        // SAFETY: the job keeps the transfer valid until it is retired.
        match unsafe { through_slot(current, transfer, slots) } {
            Ok((action, rest)) => {
                (self.action, self.copy) = (action, Some(Box::new(kernel.launch(rest, unit))));
            }
            Err(error) => self.fail(error),
        }
        self.copy.as_ref().map(|copy| copy.shape)
    }

    /// The grid of a simple job, which has this `shape`.
    #[inline]
    pub fn grid(&self, shape: launch::Shape) -> launch::Grid<'_> {
        match &self.copy {
            Some(copy) => copy.grid(),
            None => launch::Grid::new(self.launch().expect("it is simple"), shape),
        }
    }

    pub fn is_timed(&self) -> bool {
        self.sample.is_some() || self.job.completion.is_profiled()
    }

    /// Puts the operations of a job that is not simple on a stream.
    pub fn issue(
        &mut self,
        current: &CurrentContext,
        stream: StreamHandle,
        route: Route,
        pools: &mut JobPools,
    ) {
        self.action = match route {
            Route::Staging => CompletionAction::Stage,
            // It would have been simple, if it had not failed.
            Route::CopyKernel(..) => return,
            _ => self
                .add_operations(current, stream, route, pools)
                .unwrap_or_else(|error| CompletionAction::Fail(error, None)),
        };
    }

    /// Makes the driver calls for [`Self::issue`].
    fn add_operations(
        &mut self,
        current: &CurrentContext,
        stream: StreamHandle,
        route: Route,
        JobPools { slots, clock, print_buffers, stores }: &mut JobPools,
    ) -> Result<CompletionAction, Error> {
        if let Command::Launch(launch) = &mut self.job.command
            && launch.prints()
        {
            print_buffers.lend(current, launch)?;
        }
        let is_timed = self.is_timed();
        let mut stamp = || {
            if is_timed {
                self.stamps.push(clock.stamp(current, stream)?);
            }
            Ok(())
        };
        stamp()?;
        // SAFETY: `Device::submit` requires a valid command, and `self` holds the job, which
        // keeps its addresses valid, until the stream has finished it.
        let (action, operations) = unsafe {
            match &self.job.command {
                // At most two operations prepare its memory, and then come the parent and the
                // kernel that runs its children.
                Command::Launch(launch) if launch.nested.is_some() => (
                    CompletionAction::EndNested(stores.begin(current, stream, launch, &mut stamp)?),
                    4,
                ),
                Command::Launch(launch) => {
                    (CompletionAction::Nothing, launch::on_stream(current, stream, launch, 0)?)
                }
                Command::Fill(fill) => {
                    (CompletionAction::Nothing, copy::fill(current, stream, fill)?)
                }
                Command::Transfer(transfer) if route == Route::Slot => {
                    let (action, rest) = through_slot(current, *transfer, slots)?;
                    copy::on_stream(current, stream, rest)?;
                    (action, 1)
                }
                Command::Transfer(transfer) => {
                    copy::on_stream(current, stream, *transfer)?;
                    (CompletionAction::Nothing, 1)
                }
            }
        };
        stamp()?;
        self.operations = operations + self.stamps.len();
        Ok(action)
    }

    /// Whether successors may follow it on the GPU at once. A download qualifies, since those that
    /// use [its host memory](Self::downloaded) are held back.
    pub fn needs_no_host(&self) -> bool {
        use CompletionAction::*;
        // Output must appear in the order of its launches.
        let prints = self.launch().is_some_and(KernelLaunch::prints);
        !prints && matches!(self.action, Nothing | FreeSlot(_) | CopyFromSlot(..))
    }

    /// The host memory that it fills, if it is a download that successors may follow.
    #[inline]
    pub fn downloaded(&self) -> Option<Range<u64>> {
        let Command::Transfer(Transfer { target, extent, .. }) = self.job.command else {
            return None;
        };
        (target.memory == Memory::Host && self.needs_no_host()).then(|| copy::span(target, extent))
    }

    /// Whether the host must hear of its end promptly, and not just with a later job's.
    pub fn is_urgent(&self) -> bool {
        self.job.completion.is_watched() || !self.needs_no_host() || self.downloaded().is_some()
    }

    pub fn launch(&self) -> Option<&KernelLaunch> {
        match &self.job.command {
            Command::Launch(launch) => Some(launch),
            _ => None,
        }
    }

    /// Says that a job whose launch was put off, to be batched with others, could not be launched.
    pub fn fail(&mut self, error: Error) {
        use CompletionAction::*;
        let slot = match std::mem::replace(&mut self.action, Nothing) {
            FreeSlot(slot) | CopyFromSlot(slot, _) => Some(slot),
            _ => None,
        };
        self.action = Fail(error, slot);
    }

    /// Performs the completion action, once the stream has finished the job.
    pub fn retire(self, current: &CurrentContext, pools: &mut JobPools) -> Retired {
        let Self { job, action, stamps, sample, .. } = self;
        let result = match (action, &job.command) {
            (CompletionAction::Stage, _) => return Retired::ToStage(job),
            (CompletionAction::Fail(error, slot), _) => {
                slot.into_iter().for_each(|slot| pools.slots.give_back(slot));
                Err(error)
            }
            (CompletionAction::EndNested(run), Command::Launch(launch)) => {
                pools.stores.end(current, run, launch)
            }
            (CompletionAction::FreeSlot(slot), _) => {
                pools.slots.give_back(slot);
                Ok(())
            }
            (CompletionAction::CopyFromSlot(slot, rest), _) => {
                // SAFETY: the slot is this job's, and the job keeps its target valid.
                unsafe { copy::on_host(rest) };
                pools.slots.give_back(slot);
                Ok(())
            }
            (CompletionAction::Nothing | CompletionAction::EndNested(_), _) => Ok(()),
        };
        let times: Result<SmallVec<[u64; 3]>, Error> =
            stamps.into_iter().map(|stamp| pools.clock.read(current, stamp)).collect();
        if let Ok(times @ &[started, ended, ..]) = times.as_deref() {
            let completed = times[times.len() - 1];
            if job.completion.is_profiled() {
                job.completion.set_times(started, ended, completed);
            }
            if let (Some(launches), Command::Launch(launch)) = (sample, &job.command) {
                let items = launch.launch.range.global_size.into_iter().product();
                let nanos = completed.saturating_sub(started);
                GpuModule::of(&*launch.module).sampler.record(launches, nanos, items);
            }
        }
        Retired::Ended(job, result)
    }
}

/// Puts a slot between a small transfer and any host memory that it has, and fills that for an upload.
/// Gives the action that ends the transfer, and the part that is left for the stream.
///
/// # Safety
/// The transfer must be valid.
unsafe fn through_slot(
    current: &CurrentContext,
    transfer: Transfer,
    slots: &mut Slots,
) -> Result<(CompletionAction, Transfer), Error> {
    let is_upload = transfer.source.memory == Memory::Host;
    if !is_upload && transfer.target.memory != Memory::Host {
        return Ok((CompletionAction::Nothing, transfer));
    }
    let slot = slots.take(current, transfer.extent.iter().product())?;
    let (inward, outward) = copy::by_way_of(slot.address, transfer);
    if !is_upload {
        return Ok((CompletionAction::CopyFromSlot(slot, outward), inward));
    }
    // SAFETY: the slot is large enough, and is not reused until the job is retired.
    unsafe { copy::on_host(inward) };
    Ok((CompletionAction::FreeSlot(slot), outward))
}
