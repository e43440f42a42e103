//! The bytes behind memory objects.
//!
//! A [`Storage`] has a copy in each of its context's memories (the host's, and each device's own),
//! allocated when first needed. Its [`Coherence`] directory says which bytes of each are current.
//! This module starts the transfers that the directory asks for, which are called migrations.
//!
//! A migration is made of *hops*, each a transfer to or from the host. A `Job` is a command as a
//! device's `backend` is given it, with the `Completion` that ends its event. `HostBytes` is a
//! range of the application's memory that is known to be valid, and `ForkSafe` is a lock that stays
//! usable in a forked child.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use opencl_sys::{CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR};
use sluice_device::{Allocation, Command, Job, Memory, Region, Transfer, Version};
use sluice_os::{ForkSafe, fill_once};
use sluice_sched::{Completion, Event};
use smallvec::SmallVec;

use super::Mem;
use super::coherence::{Coherence, Migration, Mode};
use super::in_flight::Hop;
use crate::error::failure_error;
use crate::index::{HOST, MemoryIndex, PerMemory};
use crate::ready::{Ready, Uses};
use crate::{Context, Error, HostAddress, HostBytes, Result};

/// Initial contents of this size go straight to a context's only GPU. Smaller ones stay on the
/// host, since copying them there is cheaper than waiting for a GPU that may still be starting.
const DIRECT_UPLOAD_BYTES: u64 = 1 << 20;

pub(crate) struct Storage {
    size: u64,
    /// The application's memory, if that serves as the host's copy.
    pub borrowed: Option<HostBytes>,
    /// Whether it is shared virtual memory, and so may hold pointers into itself.
    pub is_svm: bool,
    /// One for each of the context's memories.
    copies: PerMemory<OnceLock<Replica>>,
    /// `None` if the context has only the host's memory.
    coherence: Option<ForkSafe<Coherence>>,
    /// See [`Self::version`]. It is made when first asked for.
    version: OnceLock<Arc<Version>>,
    pub context: Arc<Context>,
}

/// The copy in one memory.
struct Replica {
    address: u64,
    _allocation: Arc<dyn Allocation>,
}

impl Storage {
    /// Host memory must be given exactly if the `cl_mem_flags` ask for it, and have `size` bytes.
    pub fn from_flags(
        context: Arc<Context>,
        flags: u64,
        size: u64,
        host: Option<HostBytes>,
    ) -> Result<Self> {
        assert!(host.is_none_or(|host| size <= host.length()));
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

    /// The application's bytes, used where they are.
    fn borrowing(context: Arc<Context>, size: u64, host: HostBytes) -> Self {
        Self { borrowed: Some(host), ..Self::current_at(context, size, Some(HOST)) }
    }

    /// A copy of the application's bytes.
    fn copying(context: Arc<Context>, size: u64, host: HostBytes) -> Result<Self> {
        let memory = match context.devices() {
            [only] if size >= DIRECT_UPLOAD_BYTES => context.memory_of(only),
            _ => HOST,
        };
        let storage = Self::current_at(context, size, Some(memory));
        let target = storage.region(memory, 0)?;
        if memory == HOST {
            let source = std::ptr::with_exposed_provenance::<u8>(host.address() as usize);
            let target = std::ptr::with_exposed_provenance_mut(target.address as usize);
            // SAFETY: `HostBytes` vouches for the source, and the target is new and this large.
            unsafe { source.copy_to_nonoverlapping(target, size as usize) };
        } else {
            let (event, completion) = Event::manual();
            let source = Region::linear(Memory::Host, host.address());
            let job = storage.transfer(source, target, size, completion);
            let device = &storage.context.memories[memory];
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
        let borrowed = HostAddress::new(address).map(|start| unsafe { start.bytes(size) });
        Self { borrowed, copies, is_svm: true, ..Self::new(context, size) }
    }

    /// A storage with no copy allocated yet, whose bytes count as current in `memory`, if that is
    /// given.
    fn current_at(context: Arc<Context>, size: u64, memory: Option<MemoryIndex>) -> Self {
        // Start the context's devices in the background, since they are likely to be used soon.
        context.warm_up();
        Self {
            size,
            borrowed: None,
            is_svm: false,
            copies: context.memories.iter().map(|_| OnceLock::new()).collect(),
            coherence: context
                .has_device_memory()
                .then(|| ForkSafe::new(Coherence::new(size, memory))),
            version: OnceLock::new(),
            context,
        }
    }

    /// The address of the copy in `memory`, which is allocated if need be.
    #[inline]
    pub fn address(&self, memory: MemoryIndex) -> Result<u64> {
        match (self.copies[memory].get(), self.borrowed) {
            (Some(copy), _) => Ok(copy.address),
            (None, Some(host)) if memory == HOST => Ok(host.address()),
            (None, _) => self.allocate(memory),
        }
    }

    #[cold]
    fn allocate(&self, memory: MemoryIndex) -> Result<u64> {
        let (size, devices) = (self.size as usize, self.context.devices());
        // Where no kernel uses the host's copy, it is there only to be mapped and transferred.
        let is_for_transfers =
            memory == HOST && devices.iter().all(|device| self.context.memory_of(device) != HOST);
        let special = if is_for_transfers { devices[0].backend.allocate_host(size) } else { None };
        let allocation =
            special.map_or_else(|| self.context.memories[memory].backend.allocate(size), Ok);
        let allocation = allocation.map_err(|error| self.context.explain(error))?;
        let copy = Replica { address: allocation.address(), _allocation: allocation };
        Ok(fill_once(&self.copies[memory], || copy).address)
    }

    /// What counts the writes to its bytes, from the first call on. A device that keeps a further
    /// copy of them can tell from it when that is stale.
    pub fn version(&self) -> Arc<Version> {
        fill_once(&self.version, Arc::default).clone()
    }

    /// The bytes from `offset` on, in the copy in `memory`.
    pub fn region(&self, memory: MemoryIndex, offset: u64) -> Result<Region> {
        let space = self.context.memories[memory].backend.memory();
        Ok(Region::linear(space, self.address(memory)? + offset))
    }

    fn transfer(&self, source: Region, target: Region, size: u64, completion: Completion) -> Job {
        let name = |region: Region| self.context.name_of(region.memory);
        log::debug!("moving {size} bytes from {} to {}", name(source), name(target));
        let command = Command::Transfer(Transfer { source, target, extent: [size, 1, 1] });
        Job { command, uses: SmallVec::new(), reporter: self.context.clone(), completion }
    }
}

impl Mem {
    /// Makes `range` of its storage current in `memory`, for a command that is ready. Adds to
    /// `waits` what must end before the command runs, and to `uses` what it must keep until its end.
    pub(crate) fn claim(
        self: &Arc<Self>,
        range: &Range<u64>,
        memory: MemoryIndex,
        mode: Mode,
        waits: &mut Vec<Event>,
        uses: &mut Uses,
    ) {
        let Some(coherence) = &self.storage.coherence else { return };
        if let Some(version) = self.storage.version.get()
            && mode != Mode::Read
            && !range.is_empty()
        {
            uses.push(Arc::new(version.begin_write()));
        }
        if range.is_empty() || coherence.read().is_only_at(range, memory) {
            return;
        }
        let migrations = coherence.write().claim(range, memory, mode, waits);
        migrations.into_iter().for_each(|migration| self.migrate(migration));
    }

    /// Has a device make one copy to or from the host, once the copies that it follows have ended.
    fn migrate(self: &Arc<Self>, Migration { hop, after, completion }: Migration) {
        let Hop { range, from, to } = hop;
        let region = |memory| self.storage.region(memory, range.start);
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
