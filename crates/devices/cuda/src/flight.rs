//! One job's stay on a stream: what is put there for it, and what is left to do afterwards.

use sluice_device::{Command, Error, Job, KernelLaunch, Memory, Transfer};
use smallvec::SmallVec;

use crate::context::{Context, Current, StreamHandle};
use crate::pinned::{LARGEST_SLOT, Slot, Slots};
use crate::print::PrintBuffers;
use crate::timing::{Clock, Stamp};
use crate::{copy, launch, nested};

/// What jobs borrow while they are in flight.
pub(crate) struct Supplies {
    pub slots: Slots,
    pub clock: Clock,
    pub print_buffers: PrintBuffers,
    pub stores: nested::Stores,
}

impl Supplies {
    pub fn new(context: &'static Context) -> Self {
        let (slots, clock, print_buffers) = Default::default();
        Self { slots, clock, print_buffers, stores: nested::Stores::new(context) }
    }
}

pub(crate) struct Flight {
    pub job: Job,
    /// How much of the driver's queue it takes.
    pub operations: usize,
    /// Whether a signal follows it, so that nothing behind it runs until it is seen to have ended.
    pub is_signalled: bool,
    sequel: Sequel,
    /// If profiled: its start, its parent kernel's end if it is nested, and its end.
    stamps: SmallVec<[Stamp; 3]>,
}

/// What remains once the stream has passed a job.
enum Sequel {
    Nothing,
    Uploaded(Slot),
    Downloaded(Slot, Transfer),
    /// The job only waited here for its predecessors.
    Stage,
    Nested(nested::Run),
    /// Some of its operations may be on the stream, so its memory is held until they are passed.
    Failed(Error),
}

/// Where a job goes from its stream.
pub(crate) enum Landing {
    Over(Job, Result<(), Error>),
    ToStage(Job),
}

/// Whether a job is a transfer for the staging threads.
pub(crate) fn needs_staging(job: &Job) -> bool {
    let Command::Transfer(transfer) = &job.command else { return false };
    match (transfer.source.memory, transfer.target.memory) {
        (Memory::Host, Memory::Host) => true,
        (Memory::Device(_), Memory::Device(_)) => false,
        _ => transfer.extent.iter().product::<u64>() > LARGEST_SLOT,
    }
}

/// The grid of a job that needs nothing else, on its stream or afterwards.
pub(crate) fn plain_grid(job: &Job) -> Option<launch::Grid<'_>> {
    let Command::Launch(launch) = &job.command else { return None };
    let is_plain = launch.nested.is_none() && !launch.prints() && !job.completion.is_profiled();
    is_plain
        .then(|| launch::only_shape(launch))
        .flatten()
        .map(|shape| launch::Grid::new(launch, shape))
}

impl Flight {
    /// The flight of a job that the caller puts on the stream, or has failed to.
    pub fn plain(job: Job, launched: Result<(), Error>) -> Self {
        let sequel = launched.map_or_else(Sequel::Failed, |()| Sequel::Nothing);
        Self { job, operations: 1, is_signalled: false, sequel, stamps: SmallVec::new() }
    }

    /// Puts a job's operations on a stream.
    pub fn depart(
        current: &Current,
        stream: StreamHandle,
        job: Job,
        supplies: &mut Supplies,
    ) -> Self {
        let mut flight = Self {
            job,
            operations: 1,
            is_signalled: false,
            sequel: Sequel::Stage,
            stamps: SmallVec::new(),
        };
        if !needs_staging(&flight.job) {
            flight.sequel = flight.put(current, stream, supplies).unwrap_or_else(Sequel::Failed);
        }
        flight
    }

    fn put(
        &mut self,
        current: &Current,
        stream: StreamHandle,
        Supplies { slots, clock, print_buffers, stores }: &mut Supplies,
    ) -> Result<Sequel, Error> {
        if let Command::Launch(launch) = &mut self.job.command
            && launch.prints()
        {
            print_buffers.lend(current, launch)?;
        }
        let mut stamp = || {
            if self.job.completion.is_profiled() {
                self.stamps.push(clock.stamp(current, stream)?);
            }
            Ok(())
        };
        stamp()?;
        // SAFETY: `Device::submit` requires a valid command, and the flight holds the job, which
        // keeps its addresses valid, until the stream has passed it.
        let (sequel, operations) = unsafe {
            match &self.job.command {
                Command::Launch(launch) if launch.nested.is_some() => {
                    (Sequel::Nested(stores.begin(current, stream, launch, &mut stamp)?), 4)
                }
                Command::Launch(launch) => {
                    (Sequel::Nothing, launch::on_stream(current, stream, launch, 0)?)
                }
                Command::Fill(fill) => (Sequel::Nothing, copy::fill(current, stream, fill)?),
                Command::Transfer(transfer) => {
                    (small_transfer(current, stream, *transfer, slots)?, 1)
                }
            }
        };
        stamp()?;
        self.operations = operations + self.stamps.len();
        Ok(sequel)
    }

    /// Whether the stream does all that successors wait for. A download does not qualify, which is
    /// what lets an upload read host memory as soon as it is submitted: no earlier command can
    /// still be about to fill that memory.
    pub fn needs_no_host(&self) -> bool {
        // Output must appear in the order of its launches.
        let prints = self.launch().is_some_and(KernelLaunch::prints);
        !prints && matches!(self.sequel, Sequel::Nothing | Sequel::Uploaded(_))
    }

    /// Whether the host must hear of its end promptly, and not just with a later job's.
    pub fn is_urgent(&self) -> bool {
        !self.needs_no_host() || self.job.completion.is_watched()
    }

    pub fn launch(&self) -> Option<&KernelLaunch> {
        match &self.job.command {
            Command::Launch(launch) => Some(launch),
            _ => None,
        }
    }

    /// Says that a job which waited to be put on its stream could not be.
    pub fn fail(&mut self, error: Error) {
        self.sequel = Sequel::Failed(error);
    }

    /// Does what remains, once the stream has passed the job.
    pub fn land(self, current: &Current, supplies: &mut Supplies) -> Landing {
        let Self { job, sequel, stamps, .. } = self;
        let result = match (sequel, &job.command) {
            (Sequel::Stage, _) => return Landing::ToStage(job),
            (Sequel::Failed(error), _) => Err(error),
            (Sequel::Nested(run), Command::Launch(launch)) => {
                supplies.stores.end(current, run, launch)
            }
            (Sequel::Uploaded(slot), _) => {
                supplies.slots.give_back(slot);
                Ok(())
            }
            (Sequel::Downloaded(slot, rest), _) => {
                // SAFETY: the slot is this job's, and the job keeps its target valid.
                unsafe { copy::on_host(rest) };
                supplies.slots.give_back(slot);
                Ok(())
            }
            (Sequel::Nothing | Sequel::Nested(_), _) => Ok(()),
        };
        let times: Result<SmallVec<[u64; 3]>, Error> =
            stamps.into_iter().map(|stamp| supplies.clock.read(current, stamp)).collect();
        match times.as_deref() {
            Ok(&[started, ended]) => job.completion.set_times(started, ended, ended),
            Ok(&[started, ended, completed]) => job.completion.set_times(started, ended, completed),
            _ => {}
        }
        Landing::Over(job, result)
    }
}

/// The driver waits for the stream when given ordinary host memory, so that goes through a slot.
///
/// # Safety
/// The transfer must be valid until the stream has passed it.
unsafe fn small_transfer(
    current: &Current,
    stream: StreamHandle,
    transfer: Transfer,
    slots: &mut Slots,
) -> Result<Sequel, Error> {
    let is_upload = transfer.source.memory == Memory::Host;
    if !is_upload && transfer.target.memory != Memory::Host {
        // SAFETY: both boxes are device memory.
        return unsafe { copy::on_stream(current, stream, transfer) }.map(|()| Sequel::Nothing);
    }
    let slot = slots.take(current, transfer.extent.iter().product())?;
    let (inward, outward) = copy::by_way_of(slot.address, transfer);
    // SAFETY: the slot is pinned, large enough, and not reused until the job lands.
    unsafe {
        if is_upload {
            copy::on_host(inward);
            copy::on_stream(current, stream, outward).map(|()| Sequel::Uploaded(slot))
        } else {
            copy::on_stream(current, stream, inward).map(|()| Sequel::Downloaded(slot, outward))
        }
    }
}
