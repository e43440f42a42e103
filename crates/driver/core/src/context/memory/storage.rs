//! The bytes behind memory objects: a copy in each of a context's memories, made when first needed.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use opencl_sys::{CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR};
use sluice_device::{Allocation, Command, Job, Memory, Region, Transfer};
use sluice_sched::{Completion, Event, ForkSafe, fill_once};
use smallvec::SmallVec;

use super::arrivals::Hop;
use super::coherence::{Coherence, Migration, Mode};
use super::{HOST, HostAddress, Mem};
use crate::error::failure_error;
use crate::ready::Ready;
use crate::{Context, Error, Result};

/// Initial contents of this size go straight to a context's only GPU. Less is cheaper to keep on
/// the host than to wait for a GPU that may still be starting.
const DIRECT_UPLOAD_BYTES: u64 = 1 << 20;

pub(crate) struct Storage {
    size: u64,
    /// The application's memory, if that serves as the host's copy.
    pub borrowed: Option<HostAddress>,
    /// Whether it is shared virtual memory, and so may hold pointers into itself.
    pub is_shared: bool,
    /// One for each of the context's memories.
    copies: SmallVec<[OnceLock<Replica>; 2]>,
    /// `None` if the context has only the host's memory.
    coherence: Option<ForkSafe<Coherence>>,
    pub context: Arc<Context>,
}

struct Replica {
    address: u64,
    _allocation: Arc<dyn Allocation>,
}

impl Storage {
    /// A host pointer must be given exactly if the flags ask for one.
    pub fn as_flags_say(
        context: Arc<Context>,
        flags: u64,
        size: u64,
        host: Option<HostAddress>,
    ) -> Result<Self> {
        match (host, flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)) {
            (None, 0) => Ok(Self::new(context, size)),
            (Some(host), CL_MEM_USE_HOST_PTR) => Ok(Self::borrowing(context, size, host)),
            (Some(host), CL_MEM_COPY_HOST_PTR) => Self::copying(context, size, host),
            _ => Err(Error::InvalidHostPtr),
        }
    }

    /// Undefined bytes.
    pub fn new(context: Arc<Context>, size: u64) -> Self {
        Self::current_at(context, size, None)
    }

    /// The application's bytes, used in place.
    pub fn borrowing(context: Arc<Context>, size: u64, host: HostAddress) -> Self {
        Self { borrowed: Some(host), ..Self::current_at(context, size, Some(HOST)) }
    }

    /// A copy of the application's bytes.
    pub fn copying(context: Arc<Context>, size: u64, host: HostAddress) -> Result<Self> {
        let place = match context.devices() {
            [only] if size >= DIRECT_UPLOAD_BYTES => context.place_of(only),
            _ => HOST,
        };
        let storage = Self::current_at(context, size, Some(place));
        let target = storage.region(place, 0)?;
        if place == HOST {
            let source = std::ptr::with_exposed_provenance::<u8>(host.get() as usize);
            let target = std::ptr::with_exposed_provenance_mut(target.address as usize);
            // SAFETY: `HostAddress` vouches for the source, and the target is new and this large.
            unsafe { source.copy_to_nonoverlapping(target, size as usize) };
        } else {
            let (event, completion) = Event::manual();
            let source = Region::linear(Memory::Host, host.get());
            let job = storage.transfer(source, target, size, completion);
            let device = &storage.context.memories[place];
            // SAFETY: both ends have `size` bytes, and stay valid until the wait is over.
            unsafe { device.backend.submit(job) };
            device.wait(&event).map_err(failure_error)?;
        }
        Ok(storage)
    }

    /// Undefined bytes that are at `address`, within `allocation`, in every memory.
    pub fn at_one_address(
        context: Arc<Context>,
        size: u64,
        address: u64,
        allocation: &Arc<dyn Allocation>,
    ) -> Self {
        let copy = |_| Replica { address, _allocation: allocation.clone() }.into();
        let copies = context.memories.iter().map(copy).collect();
        // SAFETY: the copies keep the allocation alive.
        let borrowed = unsafe { HostAddress::new(address) };
        Self { borrowed, copies, is_shared: true, ..Self::new(context, size) }
    }

    fn current_at(context: Arc<Context>, size: u64, place: Option<usize>) -> Self {
        let places = context.memories.len();
        Self {
            size,
            borrowed: None,
            is_shared: false,
            copies: (0..places).map(|_| OnceLock::new()).collect(),
            coherence: (places > 1).then(|| ForkSafe::new(Coherence::new(size, place))),
            context,
        }
    }

    /// The address of the copy at `place`, which is allocated if need be.
    #[inline]
    pub fn address(&self, place: usize) -> Result<u64> {
        match (self.copies[place].get(), self.borrowed) {
            (Some(copy), _) => Ok(copy.address),
            (None, Some(host)) if place == HOST => Ok(host.get()),
            (None, _) => self.allocate(place),
        }
    }

    #[cold]
    fn allocate(&self, place: usize) -> Result<u64> {
        let allocation = self.context.memories[place].backend.allocate(self.size as usize);
        let allocation = allocation.map_err(|error| self.context.explain(error))?;
        let copy = Replica { address: allocation.address(), _allocation: allocation };
        Ok(fill_once(&self.copies[place], || copy).address)
    }

    /// The bytes from `offset` on, in the copy at `place`.
    pub fn region(&self, place: usize, offset: u64) -> Result<Region> {
        let memory = self.context.memories[place].backend.memory();
        Ok(Region::linear(memory, self.address(place)? + offset))
    }

    fn transfer(&self, source: Region, target: Region, size: u64, completion: Completion) -> Job {
        let command = Command::Transfer(Transfer { source, target, extent: [size, 1, 1] });
        Job { command, uses: SmallVec::new(), reporter: self.context.clone(), completion }
    }
}

impl Mem {
    /// Makes `range` of its storage current at `place`, for a command that is ready. Adds to
    /// `waits` what must end before the command runs.
    pub(crate) fn claim(
        self: &Arc<Self>,
        range: &Range<u64>,
        place: usize,
        mode: Mode,
        waits: &mut Vec<Event>,
    ) {
        let Some(coherence) = self.storage.coherence.as_ref().filter(|_| !range.is_empty()) else {
            return;
        };
        if coherence.read().is_only_at(range, place) {
            return;
        }
        let migrations = coherence.write().claim(range, place, mode, waits);
        migrations.into_iter().for_each(|migration| self.migrate(migration));
    }

    fn migrate(self: &Arc<Self>, Migration { hop, after, completion }: Migration) {
        let Hop { range, from, to } = hop;
        let region = |place| self.storage.region(place, range.start);
        match region(from).and_then(|source| Ok((source, region(to)?))) {
            Ok((source, target)) => {
                let device = &self.context().memories[if from == HOST { to } else { from }];
                let size = range.end - range.start;
                let mut job = self.storage.transfer(source, target, size, completion);
                job.uses.push(self.clone());
                Ready::Job(device.backend, job).run_after(&after);
            }
            Err(error) => drop(completion.finish(Err(error as i32))),
        }
    }
}
